"""A thread's groups of `cp.async`."""

from typing import NamedTuple

import numpy as np

from .simt.history import Rows
from .simt.shared import SharedMemory
from .values import Array


class _Copy(NamedTuple):
    accesses: Rows
    changed: Array
    group: Array | int


class Copies:
    """The `cp.async` that have not been waited for. Each thread numbers its own groups; an int stands for all."""

    def __init__(self, shared: SharedMemory) -> None:
        self._shared = shared
        self._pending: list[_Copy] = []
        self._committed: Array | int = 0

    def start(self, addresses: Array, data: Array, lanes: Array) -> None:
        self._pending.append(_Copy(*self._shared.start_copy(addresses, data, lanes), self._committed))

    def commit(self, mask: Array | None) -> None:
        self._committed = self._committed + (1 if mask is None else mask.astype(np.int64))

    def wait(self, keep: int, mask: Array | None) -> None:
        """Until no more than the latest `keep` groups are pending."""
        pending = []
        for copy in self._pending:
            due = copy.group < self._committed - keep
            if mask is not None:
                due = due & mask
            if isinstance(due, np.ndarray):
                due = due[copy.accesses.lanes]
                if due.any():
                    self._shared.land(copy.accesses.where(due), copy.changed[due])
                if not due.all():
                    pending.append(_Copy(copy.accesses.where(~due), copy.changed[~due], copy.group))
            elif due:
                self._shared.land(copy.accesses, copy.changed)
            else:
                pending.append(copy)
        self._pending = pending
