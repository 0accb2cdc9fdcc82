"""Kernels whose threads and programs hand data to each other, as plain data and as `@triton.jit` source.

Their meaning is that of their TTIR, and whether one is free of races is for the race oracle to say.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

Protocol = Literal["exchange", "stages", "lock", "chain", "last", "rendezvous", "scatter"]
PROTOCOLS: tuple[Protocol, ...] = get_args(Protocol)
Permutation = Literal["reverse", "rotate", "swap", "none"]
PERMUTATIONS: tuple[Permutation, ...] = get_args(Permutation)


@dataclass(frozen=True)
class Phase:
    """One hand-over of the tile `v`, through a data buffer and a flag buffer of its own.

    | protocol | who hands what to whom |
    | --- | --- |
    | exchange | a program's threads to each other, through one tile, across barriers |
    | stages | the same, through another tile on each trip |
    | lock | each program adds to one tile under a lock |
    | chain | each program waits for its neighbour's flag, and reads its tile |
    | last | the program that counts itself last adds up all tiles |
    | rendezvous | all programs wait for a counter, and then read each other's tiles |
    | scatter | tile atomics on shared elements |
    """

    protocol: Protocol
    permutation: Permutation = "reverse"
    trips: int = 1  # 1: no loop
    stages: int | None = None  # of that loop
    poll: Literal["cas", "add", "or", "max", "xchg"] = "cas"
    operation: Literal["add", "max", "min", "or", "and", "xor"] = "add"  # of `scatter`
    acquire: Literal["acquire", "acq_rel", "relaxed"] = "acquire"
    release: Literal["release", "acq_rel", "relaxed"] = "release"
    scope: Literal["gpu", "sys", "cta"] = "gpu"
    masked: bool = False
    reread: bool = False  # It loads the tile before the hand-over too, which tempts a compiler to merge the two.
    backwards: bool = False  # A chain starts at the last program.


@dataclass(frozen=True)
class SyncCase:
    phases: tuple[Phase, ...]
    block: Literal[32, 64, 128, 256, 512, 1024] = 128
    programs: Literal[1, 2, 3, 4] = 2
    dtype: Literal["int32", "int64"] = "int32"
    warps: Literal[1, 2, 4, 8] = 4
    stages: Literal[1, 2, 3, 4] = 3
    arch: Literal[80, 90] = 80
    without: str | None = None
    rewrite: str | None = None
    setup: str | None = None


MAX_PHASES, MAX_TRIPS = 4, 8


def _lines(phase: Phase, data: str, flags: str, block: int) -> list[str]:
    moved = {
        "reverse": f"{block - 1} - r",
        "rotate": f"(r + {block // 4 + 1}) % {block}",
        "swap": f"r ^ {block // 2}",
        "none": "r",
    }
    mask, scope = ", mask=r < n, other=0" * phase.masked, f'scope="{phase.scope}"'
    take, give = f'sem="{phase.acquire}", {scope}', f'sem="{phase.release}", {scope}'
    barrier, mine = "tl.debug_barrier()", f"{data} + p * {block}"

    def load(tile: str) -> str:
        return f"tl.load({tile} + ({moved[phase.permutation]}){mask})"

    def poll(flag: str) -> str:
        """Reads a flag that is never negative, and leaves it as it is."""
        name = "add" if phase.poll == "xchg" else phase.poll
        return f"tl.atomic_{name}({flag}, {'-1, -1' if name == 'cas' else '0'}, {take})"

    def repeated(*body: str) -> list[str]:
        if phase.trips == 1:
            return ["i = 0", *body] if any("i *" in each or "(i " in each for each in body) else [*body]
        loop = (
            f"tl.range(0, {phase.trips} + n % 2, num_stages={phase.stages})"
            if phase.stages
            else f"range({phase.trips})"
        )
        return [f"for j in {loop}:", "    i = j", *(f"    {each}" for each in body)]

    match phase.protocol:
        case "exchange":
            early = [f"v += {load(mine)}", barrier] * phase.reread
            return repeated(*early, f"tl.store({mine} + r, v)", barrier, f"v += {load(mine)}", barrier)
        case "stages":
            tile = f"{data} + (p * {MAX_TRIPS + 2} + i * 1) * {block}"
            return repeated(f"v += {load(tile)}", f"tl.store({tile} + {block} + r, v)", barrier)
        case "lock":
            attempt = (
                f"tl.atomic_xchg({flags}, 1, {take})"
                if phase.poll == "xchg"
                else f"tl.atomic_cas({flags}, 0, 1, {take})"
            )
            update = (
                f"w = {load(data)} + v",
                barrier,
                f"tl.store({data} + ({moved[phase.permutation]}), w{', mask=r < n' * phase.masked})",
            )
            return repeated(
                f"while {attempt} != 0:", "    pass", barrier, *update, barrier, f"tl.atomic_xchg({flags}, 0, {give})"
            )
        case "chain":
            other, waits = ("p + 1", "p + 1 < tl.num_programs(0)") if phase.backwards else ("p - 1", "p > 0")
            wait = f"if {waits}:", f"    while {poll(f'{flags} + {other}')} == 0:", "        pass", f"    {barrier}"
            read = f"    v += {load(f'{data} + ({other}) * {block}')}"
            return [*wait, read, f"tl.store({mine} + r, v)", barrier, f"tl.atomic_xchg({flags} + p, 1, {give})"]
        case "last":
            count = f'if tl.atomic_add({flags}, 1, sem="acq_rel", {scope}) == tl.num_programs(0) - 1:'
            loop = f"tl.range(0, tl.num_programs(0), num_stages={phase.stages or 1})"
            total = (
                f"    {barrier}",
                "    w = v * 0",
                f"    for k in {loop}:",
                f"        w += {load(f'{data} + k * {block}')}",
            )
            return [f"tl.store({mine} + r, v)", barrier, count, *total, f"    tl.store({data} + {4 * block} + r, w)"]
        case "rendezvous":
            tile = f"{data} + (i * 4 + {{}}) * {block}"
            arrive = f"tl.store({tile.format('p')} + r, v)", barrier, f"tl.atomic_add({flags}, 1, {give})"
            wait = f"while {poll(flags)} < (i + 1) * tl.num_programs(0):", "    pass", barrier
            return repeated(*arrive, *wait, f"v += {load(tile.format('(p + 1) % tl.num_programs(0)'))}")
        case _:
            semantics = take if phase.reread else give
            place = f"{data} + ({moved[phase.permutation]}){' // 2' * phase.backwards}"
            return repeated(f"tl.atomic_{phase.operation}({place}, v{', mask=r < n' * phase.masked}, {semantics})")


def _buffers(case: SyncCase) -> list[tuple[str, str]]:
    return [(f"data{at}", f"flags{at}") for at in range(len(case.phases))]


def source(case: SyncCase) -> str:
    lines = [f"p, r = tl.program_id(0), tl.arange(0, {case.block})", f"v = tl.load(x + p * {case.block} + r)"]
    for phase, (data, flags) in zip(case.phases, _buffers(case), strict=True):
        lines += _lines(phase, data, flags, case.block)
    lines.append(f"tl.store(out + p * {case.block} + r, v)")
    return f"@triton.jit\ndef kernel({', '.join(arguments(case))}):\n" + "".join(f"    {line}\n" for line in lines)


def initial(name: str, case: SyncCase) -> tuple[int, str, int]:
    """A buffer's length and type, and a period: element i starts as `i % period`."""
    if name.startswith("flags"):
        return 4, "int32", 1
    return case.block * (4 * (MAX_TRIPS + 2) if name.startswith("data") else 4), case.dtype, 1009 if name == "x" else 3


def arguments(case: SyncCase) -> dict[str, NDArray[np.generic] | int]:
    """Fresh ones, in the kernel's order."""
    names = ["x", "out", *(name for pair in _buffers(case) for name in pair)]
    specified = {name: initial(name, case) for name in names}
    arrays = {name: (np.arange(length) % period).astype(dtype) for name, (length, dtype, period) in specified.items()}
    return {**arrays, "n": case.block - 3}
