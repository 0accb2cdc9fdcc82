"""Which threads of a block run next.

Threads that diverge form groups. The one at the lowest address runs first, which brings them together again. Groups
that wait, at a collective, a barrier or for a condition, are looked at when no other can run. Warps that have gone
round a loop many times give way to the others, so that one which spins cannot starve the one that it waits for.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .blocks import Blocks
from .errors import Fault, Unknown
from .phases import Phase, arrive
from .steps import Array, Barrier, Code, Mask, Source, Step

_SPARSE = 8  # With fewer than one block in so many at work, running them as one costs more than it saves.
_MOST_SPARSE_JUMPS = 256
_TRIPS_IN_A_TURN = 64
_MOST_TIME_OUTS = 8  # in a row, of threads that wait for a condition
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


def ballot(flags: Array) -> Array:
    """For each lane, the flags of its warp of 32 as a word."""
    return np.packbits(flags, bitorder="little").view(np.uint32).repeat(32)


class Threads:
    def __init__(self, program: Code, block: Blocks, budget: Budget) -> None:
        self._program = program
        self._block = block
        self._budget = budget
        self._blocks = len(block.lanes) // block.threads
        self._everyone = np.ones(len(block.lanes), bool)
        self._live = self._everyone
        self._ready: dict[int, Array] = {0: self._everyone}
        self._waiting: dict[int, Array] = {}
        self._postponed: dict[int, Array] = {}
        self._trips = 0
        self._time_outs = 0
        self._phases: dict[int, Phase] = {}  # by barrier, with the warps that have arrived there
        self._sparse_jumps = 0
        self._address = 0  # of the instruction that an error is laid to

    def run(self) -> Iterator[Source | None]:
        """Yields None before each access to global memory. After it, or a barrier of all, yields the instruction."""
        try:
            while self._ready or self._live.any():
                if self._ready:
                    address = min(self._ready)
                    yield from self._advance(address, self._ready.pop(address))
                elif not self._release_collective():
                    yield from self._wake()
        except Fault as fault:
            fault.where = f", in `{self._program.instruction(self._address).text}`"
            raise
        except _ILL_TYPED as cause:
            raise Unknown(f"instruction {self._program.instruction(self._address).name}") from cause

    def _wake(self) -> Iterator[Source]:
        """No thread is ready."""
        self._release_waits()
        if not self._ready:
            yield from self._release_barriers()
        if self._ready:
            self._time_outs = 0
        elif self._postponed:
            self._ready, self._postponed = self._postponed, {}
        elif not self._time_out():
            raise self._deadlock()

    def _as_mask(self, lanes: Array) -> Mask:
        return None if np.count_nonzero(lanes) == len(lanes) else lanes

    def _advance(self, address: int, lanes: Array) -> Iterator[Source | None]:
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
            if flow == "plain" or self._need_not_wait(step, mask):
                step.action(block, mask)
            elif flow == "global":
                yield None
                step.action(block, mask)
                yield program.instruction(address)
            elif flow == "branch" and mask is group:
                self._count_jump(cost)
                is_trip = step.targets[0] <= address
                address = step.targets[0]
                if is_trip and group is not None and self._turn_is_over():
                    self._postpone(address, lanes)
                    return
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

    def _need_not_wait(self, step: Step, mask: Mask) -> bool:
        if step.flow == "collective":
            return mask is None or np.count_nonzero(mask) == self._block.warp * len(self._block.warps_in(mask))
        if step.flow != "wait" or step.selector is None:
            return False
        done = step.selector(self._block)
        return bool((done if mask is None else done[mask]).all())

    def _turn_is_over(self) -> bool:
        """Blocks that run as one have no code that waits for another thread."""
        self._trips += 1
        return self._blocks == 1 and self._trips % _TRIPS_IN_A_TURN == 0

    def _postpone(self, address: int, lanes: Array) -> None:
        """With the other threads of their warps, which must stay in step with them."""
        _join(self._ready, address, lanes)
        mates = self._lanes_of(self._block.warps_in(lanes))
        ready, self._ready = self._ready, {}
        for place, group in ready.items():
            _join(self._postponed, place, group & mates)
            _join(self._ready, place, group & ~mates)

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
                if step.selector:
                    complete = here & (step.selector(self._block) & ballot(self._live & ~here) == 0)
                else:
                    complete = here.reshape(-1, self._block.warp).all(1).repeat(self._block.warp)
                if complete.any():
                    self._go_on(address, step, complete)
                    return True
        return False

    def _go_on(self, address: int, step: Step, lanes: Array) -> None:
        self._stop_waiting(address, lanes)
        step.action(self._block, self._as_mask(lanes))
        _join(self._ready, address + 1, lanes)

    def _release_waits(self) -> None:
        for address in sorted(self._waiting):
            step = self._step(address)
            if step.flow == "wait" and step.selector:
                done = self._waiting[address] & step.selector(self._block)
                if done.any():
                    self._go_on(address, step, done)

    def _time_out(self) -> bool:
        """Threads give up waiting for a condition. They most often try again at once."""
        self._time_outs += 1
        if self._time_outs <= _MOST_TIME_OUTS:
            for address in sorted(self._waiting):
                step = self._step(address)
                if step.flow == "wait":
                    self._go_on(address, step, self._waiting[address])
        return bool(self._ready)

    def _meet(self, address: int, barrier: Barrier, mask: Mask) -> Source:
        """All threads that have not exited are at one barrier."""
        self._block.shared.barrier()
        if barrier.reduce:
            barrier.reduce(self._block, mask)
        return self._program.instruction(address)

    def _release_barriers(self) -> Iterator[Source]:
        if len(self._waiting) == 1 and not self._phases and not self._postponed:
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

    def _lanes_of(self, warps: list[int]) -> Array:
        chosen = np.zeros(len(self._live) // self._block.warp, bool)
        chosen[warps] = True
        return chosen.repeat(self._block.warp) & self._live

    def _arrive(self, address: int, barrier: Barrier) -> Iterator[Source]:
        here = self._waiting[address].reshape(-1, self._block.warp)
        whole = here.any(1) & (here == self._live.reshape(here.shape)).all(1)
        for warp in np.flatnonzero(whole).tolist():
            lanes = self._lanes_of([warp])
            self._stop_waiting(address, lanes)
            arrive(self._phases, self._block, np.flatnonzero(lanes), address, barrier)
            if not barrier.waits:
                _join(self._ready, address + 1, lanes)
            yield from self._complete_phases()

    def _complete_phases(self) -> Iterator[Source]:
        live_warps = set(self._block.warps_in(self._live))
        for number, phase in list(self._phases.items()):
            if not phase.is_complete(live_warps, self._block):
                continue
            del self._phases[number]
            sleepers = [arrival for arrival in phase.arrivals if arrival.barrier.waits]
            warps = [arrival.warp for arrival in sleepers]
            for arrival in sleepers:
                _join(self._ready, arrival.address + 1, self._lanes_of([arrival.warp]))
            if not sleepers:
                continue
            first = sleepers[0]
            self._block.shared.clocks.acquire(warps, np.max([arrival.clock for arrival in phase.arrivals], 0))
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
        for address in sorted(self._waiting):
            if self._step(address).flow == "wait":
                return Fault("divergent-barrier", "threads wait for a phase of a barrier that never completes")
        for number, phase in self._phases.items():
            if not steps and phase.arrivals[-1].barrier.waits:
                self._address = phase.arrivals[-1].address
                expected = phase.count or self._block.threads
                arrived = self._block.warp * len(phase.arrivals)
                return Fault("divergent-barrier", f"only {arrived} of {expected} threads reach barrier {number}")
        return Fault("divergent-barrier", "threads wait for others that wait elsewhere")
