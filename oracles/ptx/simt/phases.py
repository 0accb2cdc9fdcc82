"""The uses of a block's numbered barriers. Warps arrive whole."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .blocks import Blocks
from .errors import Fault, Unknown
from .steps import Array, Barrier

BARRIERS = 16


class Arrival(NamedTuple):
    warp: int
    address: int
    barrier: Barrier
    clock: Array


@dataclass
class Phase:
    """One use of one barrier, from its first arrival to its last."""

    count: int | None
    arrivals: list[Arrival] = field(default_factory=list)

    def is_complete(self, live_warps: set[int], block: Blocks) -> bool:
        """A barrier that waits only for threads that have exited is released."""
        if block.warp * len(self.arrivals) == self.count:
            return True
        return (self.count or 0) <= block.threads and live_warps <= {arrival.warp for arrival in self.arrivals}


def _same_in_warp(values: Array, what: str) -> int:
    if (values != values[0]).any():
        raise Unknown(f"a barrier whose {what} differs within a warp")
    return int(values[0])


def arrive(phases: dict[int, Phase], block: Blocks, lanes: Array, address: int, barrier: Barrier) -> None:
    """`lanes` are those of one warp that have not exited."""
    warp = int(lanes[0]) // block.warp
    number = _same_in_warp(barrier.number(block)[lanes], "number")
    count = None if barrier.threads is None else _same_in_warp(barrier.threads(block)[lanes], "count")
    if number >= BARRIERS:
        raise Unknown(f"barrier {number}")
    if count is not None and (count == 0 or count % block.warp):
        raise Unknown(f"a barrier for {count} threads")
    phase = phases.setdefault(number, Phase(count))
    if (phase.count or block.threads) != (count or block.threads):
        raise Unknown(f"barrier {number} with different counts, which is undefined")
    for earlier in phase.arrivals:
        if earlier.warp == warp:
            raise Unknown(f"a warp that arrives twice at barrier {number}, which is undefined")
        if earlier.address != address and count is None and barrier.aligned and earlier.barrier.aligned:
            raise Fault("divergent-barrier", "the warps of a block wait at different barrier instructions")
        if earlier.address != address and (barrier.reduce or earlier.barrier.reduce):
            raise Unknown("a reduction across different barrier instructions")
    phase.arrivals.append(Arrival(warp, address, barrier, block.shared.clocks.release([warp])))
