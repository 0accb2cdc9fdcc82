"""The order in which the blocks of a launch take turns."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .blocks import Blocks
from .errors import Fault, Unknown
from .memory import GlobalMemory
from .steps import Array, Code, Position, Source
from .threads import Apart, Budget, Threads
from .together import Journal

MAX_STEPS = 1_000_000
BARRIER_OPCODES = ("bar", "barrier")
_LANES_AT_ONCE = 4096  # NumPy's cost for a call is small beside that of so many elements, and they stay in a cache.


class Touch(NamedTuple):
    """A barrier of a whole block, or what one instruction of a block did to one buffer. `offsets` are in bytes."""

    block: tuple[int, ...]
    instruction: Any  # a `Source`, of the machine's own type
    buffer: str = ""
    size: int = 0
    offsets: Array = np.zeros(0, np.int64)
    warps: Array = np.zeros(0, np.int64)
    changed: Array = np.zeros(0, bool)


Watch = Callable[[Touch], None] | None


def extents_of(grid: Sequence[int]) -> Position:
    return (*grid, 1, 1)[:3]


def positions_of(grid: Sequence[int], chosen: Sequence[Position] | None) -> Iterator[Position]:
    if chosen is not None:
        return iter(chosen)
    width, height, depth = extents_of(grid)
    return ((x, y, z) for z in range(depth) for y in range(height) for x in range(width))


class Grid:
    """`start` makes the state of the blocks at some positions, to run as one."""

    def __init__(
        self,
        code: Code,
        start: Callable[[Sequence[Position]], Blocks],
        memory: GlobalMemory,
        threads: int,
        max_steps: int,
    ) -> None:
        self._code = code
        self._start = start
        self._memory = memory
        self._threads = threads
        self._budget = Budget(max_steps)

    def run(self, positions: Iterator[Position], watch: Watch, seed: int | None) -> None:
        if seed is not None:
            self._run_interleaved(positions, watch, seed)
        elif watch or self._code.synchronises:
            self._run_in_turn(positions, watch)
        else:
            self._run_together(positions)

    def _turns(self, position: Position, watch: Watch) -> Iterator[None]:
        """One block, which pauses before each access to global memory."""
        block = self._start([position])
        for instruction in Threads(self._code, block, self._budget).run():
            if instruction is None:
                yield
            elif watch:
                for touch in self._touches(position, instruction, block.warp):
                    watch(touch)

    def _touches(self, position: Position, instruction: Source, warp: int) -> Iterator[Touch]:
        if instruction.opcode in BARRIER_OPCODES:
            yield Touch(position, instruction)
        while self._memory.log:
            access = self._memory.log.pop(0)
            changed = np.zeros(len(access.rows), bool)
            if access.before is not None:
                changed = (access.table()[access.rows] != access.before).any(1)
            if not access.buffer.is_private:
                warps = access.lanes // warp
                yield Touch(position, instruction, access.buffer.name, access.size, access.offsets, warps, changed)

    def _run_in_turn(self, positions: Iterable[Position], watch: Watch) -> None:
        self._memory.log = [] if watch else None
        for position in positions:
            for _ in self._turns(position, watch):
                pass

    def _run_interleaved(self, positions: Iterable[Position], watch: Watch, seed: int) -> None:
        self._memory.log = [] if watch else None
        running = [self._turns(position, watch) for position in positions]
        order = random.Random(seed)
        while running:
            turn = order.randrange(len(running))
            if next(running[turn], running) is running:
                del running[turn]

    def _run_together(self, positions: Iterator[Position]) -> None:
        """The same as running them in turn, with many blocks at once for as long as that cannot be told from it."""
        while batch := list(itertools.islice(positions, _LANES_AT_ONCE // self._threads)):
            if len(batch) == 1 or not self._try_together(batch):
                self._run_in_turn(itertools.chain(batch, positions), None)

    def _try_together(self, batch: Sequence[Position]) -> bool:
        """Leaves no trace if it fails. A fault is then found again, by the first block that has one."""
        steps = self._budget.steps
        journal = Journal(self._threads)
        log = self._memory.log = []
        try:
            for _ in Threads(self._code, self._start(batch), self._budget).run():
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
