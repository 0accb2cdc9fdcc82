"""What a block has started and not yet seen complete: the phases of its `mbarrier`s, and groups of operations."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from .values import Array


@dataclass
class Mbarrier:
    """A phase is complete when all its arrivals have come, and all the bytes that they said to expect."""

    expected: int
    stamp: Array  # its 8 bytes in shared memory, which nothing else may change
    missing: int  # arrivals
    bytes_missing: int = 0
    phase: int = 0
    arrived: Array | None = None  # the clocks of all arrivals so far
    released: Array | None = None  # those up to the last complete phase
    copying: list[int] = field(default_factory=list)  # the proxy's operations in this phase
    copied: list[int] = field(default_factory=list)  # those of the last complete phase that had any

    def release(self, clock: Array) -> None:
        self.arrived = clock if self.arrived is None else np.maximum(self.arrived, clock)

    def settle(self) -> None:
        if self.missing or self.bytes_missing:
            return
        self.phase += 1
        self.missing = self.expected
        self.released = self.arrived
        if self.copying:
            self.copied = self.copying
            self.copying = []


@dataclass
class Groups:
    """Operations of the proxy, as one warp or thread has committed them."""

    open: list[int] = field(default_factory=list)
    committed: list[list[int]] = field(default_factory=list)

    def commit(self) -> None:
        self.committed.append(self.open)
        self.open = []

    def wait(self, keep: int) -> list[int]:
        """Those that are complete once only the latest `keep` groups are pending."""
        count = max(len(self.committed) - keep, 0)
        done = [operation for group in self.committed[:count] for operation in group]
        del self.committed[:count]
        return done


@dataclass
class Pending:
    mbarriers: dict[int, Mbarrier] = field(default_factory=dict)  # by address
    initialisations: int = 0
    products: defaultdict[int, Groups] = field(default_factory=lambda: defaultdict(Groups))  # by warp
    stores: defaultdict[int, Groups] = field(default_factory=lambda: defaultdict(Groups))  # by thread
    unacquired: set[int] = field(default_factory=set)  # the addresses of tensor maps that it has written
