"""Whether blocks that ran as one did what they would have done one after the other, and undoing them if not.

They did if no byte of global memory that one of them wrote was used by another.
"""

import numpy as np

from .buffers import Buffer
from .memory import Access, put
from .steps import Array
from .threads import Apart

_MOST_ACCESSES = 1 << 22


class Journal:
    """Takes over the entries of a global memory's log."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._accesses: dict[Buffer, list[Access]] = {}
        self._written: set[Buffer] = set()
        self._forgotten: set[Buffer] = set()  # those whose loads were dropped, since nothing had written them
        self._count = 0

    def take(self, log: list[Access]) -> None:
        for access in log:
            self._accesses.setdefault(access.buffer, []).append(access)
            self._count += len(access.rows)
            if access.before is not None:
                self._written.add(access.buffer)
        log.clear()

    def trim(self) -> None:
        if self._count > _MOST_ACCESSES:
            self._forgotten |= self._accesses.keys() - self._written
            self._accesses = {buffer: self._accesses[buffer] for buffer in self._written}
            self._count = sum(len(access.rows) for accesses in self._accesses.values() for access in accesses)
            if self._count > _MOST_ACCESSES // 2:
                raise Apart

    def check(self) -> None:
        if self._written & self._forgotten or any(map(self._is_shared, self._written)):
            raise Apart

    def _is_shared(self, buffer: Buffer) -> bool:
        accesses = self._accesses[buffer]
        grain = min(access.size for access in accesses)
        owners = np.zeros(len(buffer.storage) // grain, np.uint8)  # 1 more than the number of a block that wrote there

        def blocks_of(access: Access) -> Array:
            return (access.lanes // self._threads + 1).astype(np.uint8)[:, None]

        for access in accesses:
            if access.before is not None:
                owners.reshape(-1, access.size // grain)[access.rows] = blocks_of(access)
        for access in accesses:
            found = owners.reshape(-1, access.size // grain).take(access.rows, 0)
            if ((found != blocks_of(access)) & (found != 0)).any():
                return True
        return False

    def undo(self) -> None:
        for buffer in self._written:
            for access in reversed(self._accesses[buffer]):
                if access.before is not None:
                    put(access.table(), access.rows, access.before)
