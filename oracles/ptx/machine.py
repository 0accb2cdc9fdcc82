"""A launch: its arguments, and the order in which its blocks take turns."""

import functools
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .buffers import Span
from .errors import Fault, Unknown
from .memory import GlobalMemory
from .parser import parse
from .program import Program
from .state import Block, Launch, Registers, filled
from .syntax import Instruction, Kernel, Variable
from .threads import Apart, Budget, Threads
from .together import Journal
from .values import Array

Position = tuple[int, ...]

_MAX_STEPS = 1_000_000
_LANES_AT_ONCE = 4096  # NumPy's cost for a call is small beside that of so many elements, and they stay in a cache.
_MOST_SHARED = 1 << 24

_parsed = functools.lru_cache(maxsize=8)(parse)


class Touch(NamedTuple):
    """A barrier of a whole block, or what one instruction of a block did to one buffer. `offsets` are in bytes."""

    block: tuple[int, ...]
    instruction: Instruction
    buffer: str = ""
    size: int = 0
    offsets: Array = np.zeros(0, np.int64)
    warps: Array = np.zeros(0, np.int64)
    changed: Array = np.zeros(0, bool)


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


class _Grid:
    def __init__(self, program: Program, common: Launch, extents: Position, budget: Budget) -> None:
        self._program = program
        self._launch = common
        self._extents = extents
        self._budget = budget
        self._memory = common.global_memory

    def _start(self, positions: Sequence[Position]) -> Iterator[Instruction | None]:
        """These blocks, as one."""
        threads = self._launch.threads
        lanes = threads * len(positions)
        fresh = self._program.fresh
        if (threads, lanes) not in fresh:
            fresh[threads, lanes] = dict(_thread_registers(threads, lanes))
        registers = Registers(self._program.initial, fresh[threads, lanes], lanes)
        coordinates = np.array(positions, np.uint32).T.repeat(threads, 1)
        for axis, here, extent in zip("xyz", coordinates, self._extents, strict=True):
            registers[f"%ctaid.{axis}"] = registers[f"%clusterid.{axis}"] = here
            registers[f"%nctaid.{axis}"] = registers[f"%nclusterid.{axis}"] = _word(extent, lanes)
        registers["%dynamic_smem_size"] = _word(self._launch.dynamic_shared, lanes)
        return Threads(self._program, Block(self._launch, np.arange(lanes), registers), self._budget).run()

    def _turns(self, position: Position, watch: Callable[[Touch], None] | None) -> Iterator[None]:
        """One block, which pauses before each access to global memory."""
        for instruction in self._start([position]):
            if instruction is None:
                yield
            elif watch:
                for touch in self._touches(position, instruction):
                    watch(touch)

    def _touches(self, position: Position, instruction: Instruction) -> Iterator[Touch]:
        if instruction.opcode in ("bar", "barrier"):
            yield Touch(position, instruction)
        while self._memory.log:
            access = self._memory.log.pop(0)
            changed = np.zeros(len(access.rows), bool)
            if access.before is not None:
                changed = (access.table()[access.rows] != access.before).any(1)
            if not access.buffer.constant:
                warps = access.lanes >> 5
                yield Touch(position, instruction, access.buffer.name, access.size, access.offsets, warps, changed)

    def run_in_turn(self, positions: Iterable[Position], watch: Callable[[Touch], None] | None) -> None:
        self._memory.log = [] if watch else None
        for position in positions:
            for _ in self._turns(position, watch):
                pass

    def run_interleaved(self, positions: Iterable[Position], watch: Callable[[Touch], None] | None, seed: int) -> None:
        self._memory.log = [] if watch else None
        running = [self._turns(position, watch) for position in positions]
        order = random.Random(seed)
        while running:
            turn = order.randrange(len(running))
            if next(running[turn], running) is running:
                del running[turn]

    def run_together(self, positions: Iterator[Position]) -> None:
        """The same as `run_in_turn`, with many blocks at once for as long as that cannot be told from it."""
        while batch := list(itertools.islice(positions, _LANES_AT_ONCE // self._launch.threads)):
            if len(batch) == 1 or not self._try_together(batch):
                self.run_in_turn(itertools.chain(batch, positions), None)

    def _try_together(self, batch: Sequence[Position]) -> bool:
        """Leaves no trace if it fails. A fault is then found again, by the first block that has one."""
        steps = self._budget.steps
        journal = Journal(self._launch.threads)
        log = self._memory.log = []
        try:
            for _ in self._start(batch):
                if log:
                    journal.take(log)
                    journal.trim()
            journal.check()
        except (Apart, Fault, Unknown):
            journal.take(log)
            journal.undo()
            self._budget.steps = steps
            return False
        return True


def _argument_bytes(parameter: Variable, value: Any) -> Array:
    size = parameter.size
    is_float = isinstance(value, float | np.floating)
    if size not in ((2, 4, 8) if is_float else (1, 2, 4, 8)):
        raise Unknown(f"parameter {parameter.name} of {size} bytes")
    if is_float:
        return np.array([value], f"f{size}").view(np.uint8)
    return np.array([int(value) % (1 << 8 * size)], f"u{size}").view(np.uint8)


def _bind(
    kernel: Kernel,
    arguments: Mapping[str, Any],
    buffers: Mapping[str, Array],
    skews: Mapping[str, int],
    memory: GlobalMemory,
) -> dict[str, Array]:
    """Triton appends pointers to scratch space, which are null here."""
    parameters = kernel.entry.parameters
    if len(arguments) > len(parameters):
        raise ValueError(f"{kernel.name} takes {len(parameters)} arguments, not {len(arguments)}")
    starts = {name: memory.allocate(name, array, 0) for name, array in buffers.items()}
    bound = {}
    for parameter, (name, value) in zip(
        parameters, itertools.chain(arguments.items(), itertools.repeat(("", 0))), strict=False
    ):
        if isinstance(value, np.ndarray):
            value = memory.allocate(name, value, skews.get(name, 0))
        elif isinstance(value, tuple):
            value = starts[value[0]] + value[1]
        bound[parameter.name] = _argument_bytes(parameter, value)
    return bound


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
    max_steps: int = _MAX_STEPS,
    buffers: Mapping[str, Array] | None = None,
    blocks: Sequence[tuple[int, ...]] | None = None,
    watch: Callable[[Touch], None] | None = None,
    in_place: bool = True,
) -> dict[str, list[Span]]:
    """Run a kernel. Raises `Fault` if it misbehaves, and `Unknown` if the machine cannot say.

    `arguments` are in the kernel's order, and named for messages. An array is a buffer of its own, and is updated in
    place; `skews` puts one so many bytes past a 16-byte boundary. `shared` is the size of dynamic shared memory.
    Blocks run one after the other, or with a `seed` in a random interleaving at their accesses to global memory.

    An argument may also be a pair: the name of one of `buffers`, and a byte offset into it. Number n of those is at
    address (n + 1) << 48. `blocks` are the (x, y, z) of those to run, if not all. `watch` is told of each barrier, and
    of each access to global memory.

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
    extents = (*grid, 1, 1)[:3]
    if blocks is None:
        positions = ((x, y, z) for z in range(extents[2]) for y in range(extents[1]) for x in range(extents[0]))
    else:
        positions = iter(blocks)
    with np.errstate(all="ignore"):
        bound = _bind(kernel, arguments, buffers or {}, skews or {}, memory)
        running = _Grid(program, Launch(program.layout, bound, memory, threads, shared), extents, Budget(max_steps))
        if seed is not None:
            running.run_interleaved(positions, watch, seed)
        elif watch or program.synchronises:
            running.run_in_turn(positions, watch)
        else:
            running.run_together(positions)
    return memory.finish(in_place)
