"""Which threads of a block run next.

Threads that diverge form groups. The one at the lowest address runs first, which brings them together again. Groups
that wait, at a collective or a barrier, are looked at when no other can run.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from . import barriers
from .entries import unknown
from .errors import Fault, Unknown
from .program import Program, Step
from .state import Block, Mask
from .syntax import Instruction
from .values import Array
from .warps import WHOLE_WARP, ballot

_SPARSE = 8  # With fewer than one block in so many at work, running them as one costs more than it saves.
_MOST_SPARSE_JUMPS = 256
# What NumPy raises for an operation on types that it makes no sense for, as in `and.f32`.
_ILL_TYPED = (TypeError, ValueError, LookupError, OverflowError)


class Apart(Exception):
    """Blocks that run as one must run one at a time."""


@dataclass
class Budget:
    steps: int  # that are left. An instruction costs one for each block that executes it.


def _join(groups: dict[int, Array], address: int, lanes: Array) -> None:
    if np.count_nonzero(lanes):
        groups[address] = groups[address] | lanes if address in groups else lanes


class Threads:
    def __init__(self, program: Program, block: Block, budget: Budget) -> None:
        self._program = program
        self._block = block
        self._budget = budget
        self._blocks = len(block.lanes) // block.launch.threads
        self._everyone = np.ones(len(block.lanes), bool)
        self._live = self._everyone
        self._ready: dict[int, Array] = {0: self._everyone}
        self._waiting: dict[int, Array] = {}
        self._phases: dict[int, barriers.Phase] = {}  # by barrier, with the warps that have arrived there
        self._sparse_jumps = 0
        self._address = 0  # of the instruction that an error is laid to

    def run(self) -> Iterator[Instruction | None]:
        """Yields None before each access to global memory. After it, or a barrier of all, yields the instruction."""
        try:
            while self._ready or self._live.any():
                if self._ready:
                    address = min(self._ready)
                    yield from self._advance(address, self._ready.pop(address))
                elif not self._release_collective():
                    yield from self._release_barriers()
        except Fault as fault:
            fault.where = f", in `{self._program.instruction(self._address).text}`"
            raise
        except _ILL_TYPED as cause:
            raise unknown(self._program.instruction(self._address)) from cause

    def _as_mask(self, lanes: Array) -> Mask:
        return None if np.count_nonzero(lanes) == len(lanes) else lanes

    def _advance(self, address: int, lanes: Array) -> Iterator[Instruction | None]:
        """Runs one group until it splits, waits, ends, or reaches another."""
        program, block, budget = self._program, self._block, self._budget
        steps = program.steps
        group = self._as_mask(lanes)
        size = np.count_nonzero(lanes)
        cost = self._blocks
        if group is not None and cost > 1:
            cost = int(np.count_nonzero(group.reshape(cost, -1).any(1)))
        next_group = min(self._ready, default=len(steps))
        while address < next_group:
            self._address = address
            budget.steps -= cost
            if budget.steps < 0:
                raise Fault("runaway", "the kernel does not end")
            step = steps[address] or program.decode(address)
            mask = group
            if step.guard is not None:
                guarded = step.guard(block) if group is None else step.guard(block) & group
                count = np.count_nonzero(guarded)
                if not count:
                    address += 1
                    continue
                if count < size:
                    mask = guarded
            flow = step.flow
            if flow == "plain" or (flow == "collective" and mask is None):
                step.action(block, mask)
            elif flow == "global":
                yield None
                step.action(block, mask)
                yield program.instruction(address)
            elif flow == "branch" and mask is group:
                self._count_jump(cost)
                address = step.targets[0]
                continue
            elif mask is None and step.barrier and step.barrier.is_plain and not self._phases:
                yield self._meet(address, step.barrier, None)
            else:
                self._count_jump(cost)
                self._leave(address, step, lanes if mask is None else mask)
                if mask is not None and mask is not group:
                    _join(self._ready, address + 1, lanes & ~mask)
                return
            address += 1
        _join(self._ready, address, lanes)

    def _count_jump(self, working: int) -> None:
        if working * _SPARSE < self._blocks:
            self._sparse_jumps += 1
            if self._sparse_jumps > _MOST_SPARSE_JUMPS:
                raise Apart

    def _leave(self, address: int, step: Step, lanes: Array) -> None:
        """These lanes do not simply go on to the next instruction."""
        if step.flow == "exit":
            self._live = self._live & ~lanes
        elif step.flow == "branch":
            _join(self._ready, step.targets[0], lanes)
        elif step.flow == "table" and step.selector:
            indices = step.selector(self._block)
            for index in np.unique(indices[lanes]).tolist():
                if index >= len(step.targets):
                    raise Fault("out-of-bounds", f"a branch to entry {index} of a table of {len(step.targets)}")
                _join(self._ready, step.targets[index], lanes & (indices == index))
        else:
            _join(self._waiting, address, lanes)

    def _step(self, address: int) -> Step:
        self._address = address
        return self._program.steps[address] or self._program.decode(address)

    def _stop_waiting(self, address: int, lanes: Array) -> None:
        _join(self._waiting, address, self._waiting.pop(address) & ~lanes)

    def _release_collective(self) -> bool:
        """Runs the first at which some threads have all their members. Those that have exited are not waited for."""
        for address in sorted(self._waiting):
            step = self._step(address)
            if step.flow == "collective":
                here = self._waiting[address]
                needed = step.selector(self._block) & ballot(self._live) if step.selector else WHOLE_WARP
                complete = here & (needed & ~ballot(here) == 0)
                if complete.any():
                    self._stop_waiting(address, complete)
                    step.action(self._block, self._as_mask(complete))
                    _join(self._ready, address + 1, complete)
                    return True
        return False

    def _meet(self, address: int, barrier: barriers.Barrier, mask: Mask) -> Instruction:
        """All threads that have not exited are at one barrier."""
        self._block.shared.barrier()
        if barrier.reduce:
            barrier.reduce(self._block, mask)
        return self._program.instruction(address)

    def _release_barriers(self) -> Iterator[Instruction]:
        if len(self._waiting) == 1 and not self._phases:
            ((address, lanes),) = self._waiting.items()
            barrier = self._step(address).barrier
            if barrier and barrier.is_plain:
                self._waiting.clear()
                self._ready[address + 1] = lanes
                yield self._meet(address, barrier, self._as_mask(lanes))
                return
        if self._blocks > 1:
            raise Apart
        yield from self._complete_phases()
        for address in sorted(self._waiting):
            barrier = self._step(address).barrier
            if barrier:
                yield from self._arrive(address, barrier)
        if not self._ready:
            raise self._deadlock()

    def _lanes_of(self, warps: list[int]) -> Array:
        return np.isin(self._block.lanes >> 5, warps) & self._live

    def _arrive(self, address: int, barrier: barriers.Barrier) -> Iterator[Instruction]:
        here = self._waiting[address].reshape(-1, 32)
        whole = here.any(1) & (here == self._live.reshape(-1, 32)).all(1)
        for warp in np.flatnonzero(whole).tolist():
            lanes = self._lanes_of([warp])
            self._stop_waiting(address, lanes)
            barriers.arrive(self._phases, self._block, np.flatnonzero(lanes), address, barrier)
            if not barrier.waits:
                _join(self._ready, address + 1, lanes)
            yield from self._complete_phases()

    def _complete_phases(self) -> Iterator[Instruction]:
        live_warps = set(np.flatnonzero(self._live.reshape(-1, 32).any(1)).tolist())
        for number, phase in list(self._phases.items()):
            if not phase.is_complete(live_warps, self._block.launch.threads):
                continue
            del self._phases[number]
            sleepers = [arrival for arrival in phase.arrivals if arrival.barrier.waits]
            warps = [arrival.warp for arrival in sleepers]
            for arrival in sleepers:
                _join(self._ready, arrival.address + 1, self._lanes_of([arrival.warp]))
            if not sleepers:
                continue
            first = sleepers[0]
            self._block.shared.acquire(warps, [arrival.clock for arrival in phase.arrivals])
            if set(warps) == live_warps and len(sleepers) == len(phase.arrivals):
                yield self._meet(first.address, first.barrier, self._as_mask(self._live))
            elif first.barrier.reduce:
                first.barrier.reduce(self._block, self._lanes_of(warps))

    def _deadlock(self) -> Fault | Unknown:
        """Threads of a warp may also meet at different instructions of one kind, which is not modelled."""
        steps = [self._step(address) for address in sorted(self._waiting)]
        if any(step.flow == "collective" and step.selector is None for step in steps):
            return Unknown("a warp-wide instruction in part of a warp")
        collectives = [step for step in steps if step.flow == "collective"]
        unaligned = [step for step in steps if step.barrier and not step.barrier.aligned]
        if len(collectives) > 1 or len(unaligned) > 1:
            return Unknown("threads of a warp that meet at different instructions")
        for number, phase in self._phases.items():
            if not steps and phase.arrivals[-1].barrier.waits:
                self._address = phase.arrivals[-1].address
                expected = phase.count or self._block.launch.threads
                return Fault(
                    "divergent-barrier", f"only {32 * len(phase.arrivals)} of {expected} threads reach barrier {number}"
                )
        return Fault("divergent-barrier", "threads wait for others that wait elsewhere")
