"""A launch: its arguments, and the values with which its workgroups start."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..ptx.simt.buffers import Span
from ..ptx.simt.errors import Fault, Unknown
from ..ptx.simt.grid import MAX_STEPS, Grid, Touch, extents_of, positions_of
from ..ptx.simt.memory import GlobalMemory
from ..ptx.simt.steps import Position
from ..ptx.values import Array
from .decoding import SPECIAL
from .program import Program, parameters_of
from .reader import Module, parse
from .state import WAVE, Block
from .types import Type, from_float

_MOST_THREADS = 1024

_parsed = functools.lru_cache(maxsize=8)(parse)


def _argument(value: Any, type_: Type) -> Array:
    if type_.length != 1 or type_.members:
        raise Unknown("a parameter that is no scalar")
    if isinstance(value, float | np.floating):
        return from_float(np.array([[value]], np.float64), type_) if type_.kind != "int" else _bits(value, type_)
    return np.array([[int(value) % (1 << type_.bits)]], f"u{type_.dtype.itemsize}").view(type_.dtype)


def _bits(value: float | np.floating, type_: Type) -> Array:
    return np.array([[value]], f"f{type_.size}").view(type_.dtype)


def _bind(module: Module, values: Sequence[Any]) -> dict[str, Any]:
    """Triton appends pointers to scratch space, which are null here."""
    try:
        parameters = parameters_of(module.entry)
    except (LookupError, ValueError):
        raise Unknown(f"the parameters of {module.entry.name}") from None
    if len(values) > len(parameters):
        raise ValueError(f"{module.entry.name} takes {len(parameters)} arguments, not {len(values)}")
    padded = itertools.chain(values, itertools.repeat(0))
    return {name: _argument(value, type_) for (name, type_), value in zip(parameters, padded, strict=False)}


def _dispatch_data(extents: Position, threads: int, memory: GlobalMemory) -> dict[str, Array]:
    """The start of the hidden arguments of code object version 5, and of HSA's dispatch packet."""
    group = np.array([threads, 1, 1], np.uint16)
    counts = np.array(extents, np.uint32)
    tables = {
        "amdgcn.implicitarg.ptr": [counts, group, np.zeros(3, np.uint16)],
        "amdgcn.dispatch.ptr": [np.zeros(2, np.uint16), group, np.zeros(1, np.uint16), counts * group],
    }
    found = {}
    for name, fields in tables.items():
        data = np.concatenate([field.view(np.uint8) for field in fields])
        found[name] = np.array([[memory.allocate(name, data, 0, is_scratch=True)]], np.uint64)
    return found


def _start(
    common: Mapping[str, Any], memory: GlobalMemory, threads: int, shared: int, positions: Sequence[Position]
) -> Block:
    values = dict(common)
    values["amdgcn.workitem.id.x"] = np.tile(np.arange(threads, dtype=np.uint32), len(positions))[:, None]
    values["amdgcn.workitem.id.y"] = values["amdgcn.workitem.id.z"] = np.zeros((1, 1), np.uint32)
    for axis, here in zip("xyz", np.array(positions, np.uint32).T, strict=True):
        values[f"amdgcn.workgroup.id.{axis}"] = here.repeat(threads if len(here) > 1 else 1)[:, None]
    return Block(len(positions), threads, memory, shared, values)


def launch(
    module: Module | str,
    grid: Sequence[int],
    arguments: Mapping[str, Any],
    *,
    threads: int,
    shared: int = 0,
    skews: Mapping[str, int] | None = None,
    seed: int | None = None,
    max_steps: int = MAX_STEPS,
    buffers: Mapping[str, Array] | None = None,
    blocks: Sequence[tuple[int, ...]] | None = None,
    watch: Callable[[Touch], None] | None = None,
    in_place: bool = True,
) -> dict[str, list[Span]]:
    """Run a kernel, as `ptx.launch` does. `threads` are those of a workgroup."""
    module = _parsed(module) if isinstance(module, str) else module
    if not 0 < threads <= _MOST_THREADS or threads % WAVE:
        raise Unknown("a workgroup that is not 1 to 16 whole waves")
    if max(grid[0] * threads, *grid) >> 32:
        raise Unknown("a grid of 2^32 threads along an axis, which no dispatch packet can hold")
    if module.decoded is None:
        module.decoded = Program(module)
    memory = GlobalMemory()
    place = memory.placer(buffers or {}, skews or {})
    with np.errstate(all="ignore"):
        common = _bind(module, [place(name, value) for name, value in arguments.items()])
        common |= _dispatch_data(extents_of(grid), threads, memory)
        start = functools.partial(_start, common, memory, threads, shared)
        try:
            Grid(module.decoded, start, memory, threads, max_steps).run(positions_of(grid, blocks), watch, seed)
        except Fault as fault:
            if fault.buffer in SPECIAL:  # Only the start of each table is here. `printf` needs more.
                raise Unknown(f"byte {fault.byte} at {fault.buffer}") from None
            raise
    return memory.finish(in_place)
