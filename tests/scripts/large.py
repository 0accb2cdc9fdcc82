"""Launches too large to execute block by block. Usage: large.py CASE [planted]

A planted fault is in one block, far from the edges of the grid unless only the last block can have it.
"""

import sys

import numpy as np
import triton
import triton.language as tl

BLOCKS = 20_000
ODD = 12_345
WIDTH = 64


@triton.jit
def bump_narrow(x, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(x + at, tl.load(x + at) + 1)


@triton.jit
def bump_wide(x, WIDTH: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * WIDTH + tl.arange(0, WIDTH)
    tl.store(x + at, tl.load(x + at) + 1)


def offset(planted):
    """The last row starts at 2^31. No page of the tensor is touched here."""
    x = np.zeros(((1 << 19) + 1, 4096), np.int8)
    (bump_narrow if planted else bump_wide)[(len(x),)](x, WIDTH=4096)


@triton.jit
def move_rows(source, target, sources, targets, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    row = tl.load(source + tl.load(sources + tl.program_id(0)) * WIDTH + columns)
    tl.store(target + tl.load(targets + tl.program_id(0)) * WIDTH + columns, row)


def shuffled():
    return np.random.default_rng(0).permutation(BLOCKS).astype(np.int32)


def moved(sources, targets):
    source = np.arange(BLOCKS * WIDTH, dtype=np.float32).reshape(BLOCKS, WIDTH)
    target = np.zeros_like(source)
    move_rows[(BLOCKS,)](source, target, sources, targets, WIDTH=WIDTH)
    return source, target


def gather(planted):
    sources = shuffled()
    if planted:
        sources[ODD] = -1
    source, target = moved(sources, np.arange(BLOCKS, dtype=np.int32))
    assert planted or (target == source[sources]).all()


def scatter(planted):
    targets = shuffled()
    if planted:
        targets[ODD] = targets[77]
    source, target = moved(np.arange(BLOCKS, dtype=np.int32), targets)
    assert planted or (target[targets] == source).all()


def chain(planted):
    """The second launch takes its indices from the outputs of the first."""
    sources = np.arange(BLOCKS, dtype=np.int32) - 1
    if planted:
        sources[ODD] = BLOCKS - 1
    bump_narrow[(BLOCKS // 2,)](sources, WIDTH=2)
    source, target = moved(sources, np.arange(BLOCKS, dtype=np.int32))
    assert planted or (target == source).all()


@triton.jit
def place(target, places, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(target + tl.load(places + at), at)


def lanes(planted):
    places = np.arange(BLOCKS * WIDTH, dtype=np.int32) ^ 5
    if planted:
        places[ODD * WIDTH + 40] = places[ODD * WIDTH + 3]
    place[(BLOCKS,)](np.zeros_like(places), places, WIDTH=WIDTH)


@triton.jit
def peak(x, lengths, peaks, WIDTH: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, WIDTH)
    tl.store(peaks + row, tl.max(tl.load(x + row * WIDTH + columns, mask=columns < tl.load(lengths + row))))


def ragged(planted):
    lengths = np.full(BLOCKS, WIDTH, np.int32)
    if planted:
        lengths[ODD] = 10
    peak[(BLOCKS,)](np.full((BLOCKS, WIDTH), -1, np.float32), lengths, np.zeros(BLOCKS, np.float32), WIDTH=WIDTH)


@triton.jit
def peak_of_head(x, lengths, peaks, HEAD: tl.constexpr, WIDTH: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, WIDTH)
    values = tl.load(x + row * WIDTH + columns, mask=columns < tl.load(lengths + row))
    tl.store(peaks + row, tl.max(tl.where(columns < HEAD, values, -2)))


def shortest(planted):
    """Every row is masked in part, and only one is shorter than the head."""
    lengths = np.random.default_rng(0).integers(20, WIDTH, BLOCKS, np.int32)
    if planted:
        lengths[ODD] = 10
    x = np.full((BLOCKS, WIDTH), -1, np.float32)
    peak_of_head[(BLOCKS,)](x, lengths, np.zeros(BLOCKS, np.float32), HEAD=20, WIDTH=WIDTH)


@triton.jit
def share(x, counts, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(x + at, tl.load(x + at) // tl.load(counts + tl.program_id(0)))


def divisor(planted):
    counts = np.full(BLOCKS, 3, np.int32)
    if planted:
        counts[ODD] = 0
    share[(BLOCKS,)](np.full((BLOCKS, WIDTH), 7, np.int32), counts, WIDTH=WIDTH)


@triton.jit
def fill_some(x, wanted, WIDTH: tl.constexpr):
    if tl.load(wanted + tl.program_id(0)) != 0:
        tl.store(x + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH), 1)


def hole(planted):
    wanted = np.ones(BLOCKS, np.int32)
    if planted:
        wanted[ODD] = 0
    x = np.empty((BLOCKS, WIDTH), np.int32)
    fill_some[(BLOCKS,)](x, wanted, WIDTH=WIDTH)
    bump_narrow[(BLOCKS,)](x, WIDTH=WIDTH)


@triton.jit
def hashed(table, found, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(found + at, tl.load(table + (at * 0x1E3779B1 >> 8 & 255)))


def hashing(planted):
    """The product wraps on purpose."""
    hashed[(BLOCKS,)](np.arange(256, dtype=np.int32), np.zeros((BLOCKS, WIDTH), np.int32), WIDTH=WIDTH)


@triton.jit
def sum_by_the_last(parts, arrived, total, SIZE: tl.constexpr):
    blocks = tl.num_programs(0)
    tl.store(parts + tl.program_id(0), 1)
    tl.debug_barrier()
    tl.atomic_add(arrived, 1)
    if tl.program_id(0) == blocks - 1:
        while tl.atomic_add(arrived, 0) < blocks:
            pass
        at = tl.arange(0, SIZE)
        tl.store(total, tl.sum(tl.load(parts + at, mask=at < blocks, other=0)))


def waiting(planted):
    """The last block waits for all the others, so no sample of them can finish."""
    sum_by_the_last[(4096,)](np.empty(4096, np.int32), np.zeros(1, np.int32), np.zeros(1, np.int32), SIZE=4096)


@triton.jit
def append(queue, length):
    tl.store(queue + tl.atomic_add(length, 1), tl.program_id(0))


def queue(planted):
    """Its addresses come from an atomic, which the survey cannot follow."""
    append[(BLOCKS,)](np.zeros(BLOCKS - planted, np.int32), np.zeros(1, np.int32))


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2:] == ["planted"])
