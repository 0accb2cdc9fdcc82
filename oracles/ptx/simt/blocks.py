"""The state that running blocks have on any machine."""

import functools

import numpy as np

from .memory import GlobalMemory
from .shared import SharedMemory
from .steps import Array, Mask


class Blocks:
    """One block, or several that run as one, with their threads numbered on from one block to the next."""

    def __init__(
        self, count: int, threads: int, warp: int, memory: GlobalMemory, shared_bytes: int, *, has_proxy: bool = False
    ) -> None:
        self.lanes = np.arange(count * threads)
        self.threads = threads  # in a block
        self.warp = warp  # threads in one
        self.global_memory = memory
        self._shared_bytes = shared_bytes
        self._has_proxy = has_proxy

    @functools.cached_property
    def shared(self) -> SharedMemory:
        return SharedMemory(self._shared_bytes, self.threads, self.warp, self.lanes, has_proxy=self._has_proxy)

    def lanes_in(self, mask: Mask) -> Array:
        return self.lanes if mask is None else mask.nonzero()[0]

    def warps_in(self, mask: Mask) -> list[int]:
        if mask is None:
            return list(range(len(self.lanes) // self.warp))
        return np.flatnonzero(mask.reshape(-1, self.warp).any(1)).tolist()


def spread(values: Array, lanes: Array, block: Blocks) -> Array:
    """The inverse of `pick`, with zeros for the other lanes."""
    if len(lanes) == len(block.lanes):
        return values
    full = np.zeros((len(block.lanes), *values.shape[1:]), values.dtype)
    full[lanes] = values
    return full
