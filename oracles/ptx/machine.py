"""A launch of PTX: its arguments, and the registers with which its blocks start."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .parser import parse
from .program import Program
from .simt.buffers import Span
from .simt.errors import Unknown
from .simt.grid import MAX_STEPS, Grid, Touch, extents_of, positions_of
from .simt.memory import GlobalMemory
from .simt.steps import Position, filled
from .state import Block, Launch, Registers
from .syntax import Kernel, Variable
from .tensor_maps import TensorMap
from .values import Array

_MOST_SHARED = 1 << 24

_parsed = functools.lru_cache(maxsize=8)(parse)


def _word(value: int, lanes: int) -> Array:
    return filled(np.array(value % (1 << 32), np.uint32), lanes)


@functools.lru_cache(maxsize=64)
def _thread_registers(threads: int, lanes: int) -> dict[str, Array]:
    """The special registers that are the same in every launch. A block is a row of threads, and a cluster one block."""
    numbers = np.arange(lanes, dtype=np.uint32) % np.uint32(threads)
    own = np.uint32(1) << (numbers & 31)
    below = own - np.uint32(1)
    zeros = ("%tid.y", "%tid.z", "%cluster_ctarank", *(f"%cluster_ctaid.{axis}" for axis in "xyz"))
    ones = ("%ntid.y", "%ntid.z", "%cluster_nctarank", *(f"%cluster_nctaid.{axis}" for axis in "xyz"))
    return {
        "%tid.x": numbers,
        "%ntid.x": _word(threads, lanes),
        "%laneid": numbers & 31,
        "%warpid": numbers >> 5,
        "%lanemask_eq": own,
        "%lanemask_lt": below,
        "%lanemask_le": below | own,
        "%lanemask_ge": ~below,
        "%lanemask_gt": ~(below | own),
        **dict.fromkeys(zeros, _word(0, lanes)),
        **dict.fromkeys(ones, _word(1, lanes)),
    }


def _start(program: Program, common: Launch, extents: Position, positions: Sequence[Position]) -> Block:
    """These blocks, as one."""
    threads = common.threads
    lanes = threads * len(positions)
    if (threads, lanes) not in program.fresh:
        program.fresh[threads, lanes] = dict(_thread_registers(threads, lanes))
    registers = Registers(program.initial, program.fresh[threads, lanes], lanes)
    coordinates = np.array(positions, np.uint32).T.repeat(threads, 1)
    for axis, here, extent in zip("xyz", coordinates, extents, strict=True):
        registers[f"%ctaid.{axis}"] = registers[f"%clusterid.{axis}"] = here
        registers[f"%nctaid.{axis}"] = registers[f"%nclusterid.{axis}"] = _word(extent, lanes)
    registers["%dynamic_smem_size"] = _word(common.dynamic_shared, lanes)
    return Block(common, len(positions), registers)


def _argument_bytes(parameter: Variable, value: Any) -> Array:
    size = parameter.size
    if isinstance(value, np.ndarray) and value.nbytes == size:
        return value
    is_float = isinstance(value, float | np.floating)
    if size not in ((2, 4, 8) if is_float else (1, 2, 4, 8)):
        raise Unknown(f"parameter {parameter.name} of {size} bytes")
    if is_float:
        return np.array([value], f"f{size}").view(np.uint8)
    return np.array([int(value) % (1 << 8 * size)], f"u{size}").view(np.uint8)


def _bind(kernel: Kernel, values: Sequence[Any]) -> dict[str, Array]:
    """Triton appends pointers to scratch space. Those that are not given are null."""
    parameters = kernel.entry.parameters
    if len(values) > len(parameters):
        raise ValueError(f"{kernel.name} takes {len(parameters)} arguments, not {len(values)}")
    padded = itertools.chain(values, itertools.repeat(0))
    return {each.name: _argument_bytes(each, value) for each, value in zip(parameters, padded, strict=False)}


def _block_size(kernel: Kernel, threads: int | None) -> int:
    declared = kernel.threads
    threads = threads or declared
    if not threads or threads % 32 or threads > 1024:
        raise Unknown("a block that is not 1 to 32 whole warps")
    if declared and threads != declared and not (kernel.entry.fewer_threads and threads < declared):
        raise Unknown(f"a block of {threads} threads for a kernel that declares {declared}")
    return threads


def launch(
    kernel: Kernel | str,
    grid: Sequence[int],
    arguments: Mapping[str, Any],
    *,
    shared: int = 0,
    threads: int | None = None,
    skews: Mapping[str, int] | None = None,
    seed: int | None = None,
    max_steps: int = MAX_STEPS,
    buffers: Mapping[str, Array] | None = None,
    blocks: Sequence[tuple[int, ...]] | None = None,
    watch: Callable[[Touch], None] | None = None,
    in_place: bool = True,
    scratch: int = 0,
) -> dict[str, list[Span]]:
    """Run a kernel. Raises `Fault` if it misbehaves, and `Unknown` if the machine cannot say.

    `arguments` are in the kernel's order, and named for messages. An array is a buffer of its own, and is updated in
    place; `skews` puts one so many bytes past a 16-byte boundary. `shared` is the size of dynamic shared memory.
    Blocks run one after the other, or with a `seed` in a random interleaving at their accesses to global memory.

    An argument may also be a pair: the name of one of `buffers`, and a byte offset into it. Number n of those is at
    address (n + 1) << 48. `blocks` are the (x, y, z) of those to run, if not all. `watch` is told of each barrier, and
    of each access to global memory.

    An argument may be a `TensorMap`. With `scratch`, the parameter after the arguments points to so many bytes for
    each block, in which Triton keeps the tensor maps that a kernel makes.

    Returns the changed pages of each buffer. Unless `in_place`, the arrays themselves are only read.
    """
    kernel = _parsed(kernel) if isinstance(kernel, str) else kernel
    threads = _block_size(kernel, threads)
    if kernel.decoded is None:
        kernel.decoded = Program(kernel)
    program: Program = kernel.decoded
    if program.layout.static_shared + shared > _MOST_SHARED:
        raise Unknown(f"{program.layout.static_shared + shared} bytes of shared memory")
    memory = GlobalMemory(program.layout.by_space["global"])
    place = memory.placer(buffers or {}, skews or {})
    values = [
        value.encoded(place(name, value.base)) if isinstance(value, TensorMap) else place(name, value)
        for name, value in arguments.items()
    ]
    if scratch:
        values.append(memory.allocate("scratch", np.zeros(scratch * math.prod(grid), np.uint8), 0, is_scratch=True))
    with np.errstate(all="ignore"):
        common = Launch(program.layout, _bind(kernel, values), memory, threads, shared, program.has_proxy)
        start = functools.partial(_start, program, common, extents_of(grid))
        Grid(program, start, memory, threads, max_steps).run(positions_of(grid, blocks), watch, seed)
    return memory.finish(in_place)
