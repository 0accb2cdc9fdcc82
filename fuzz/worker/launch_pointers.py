"""Addresses that a script passes as integers, alone or in tables. The judge's machines have their memory elsewhere."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from . import launch_arrays, launch_pages, launch_spans
from .launch_arguments import CannotJudge, Memory
from .launch_memory import Allocation
from .launch_messages import Effect, address_of

_TABLE_TYPES = frozenset({"*i64", "*u64", "*ki64", "*ku64"})
_OF_ADDRESSES = ("tt.int_to_ptr", "tt.ptr_to_int")
_LOW = 1 << 32  # Some Pythons have their heap down here, among the numbers that are sizes and strides.
_WORD = 8


def takes_addresses(ttir: str) -> bool:
    return any(operation in ttir for operation in _OF_ADDRESSES)


class _Target(NamedTuple):
    address: int
    size: int
    handed_out: set[int]  # the offsets that the script is known to have
    is_table: bool  # Its elements are integers of 64 bits.
    owner: Any  # an allocation or an array

    def holds(self, value: int) -> bool:
        offset = value - self.address
        return 0 <= offset < self.size and (value >= _LOW or offset in self.handed_out)


def _tensors() -> Iterator[_Target]:
    if "torch" in sys.modules:
        from . import launch_torch

        for allocation, offsets in launch_torch.addressed():
            is_table = any(str(dtype).endswith("int64") for dtype in offsets.values())
            yield _Target(*allocation.bounds(), set(offsets), is_table, allocation)


def _arrays() -> Iterator[_Target]:
    for array in launch_arrays.alive():
        if not launch_pages.is_our_view(array):
            address, size = launch_arrays.bounds_of(array)
            is_table = array.dtype.name.endswith("int64")
            yield _Target(address, size, {launch_arrays.address_of(array) - address}, is_table, array)


def _words(data: np.ndarray) -> np.ndarray:
    return data[: len(data) // _WORD * _WORD].view(np.int64)


class Relocation:
    """Adds to `memory` the allocations that are reached through addresses."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._mapped = launch_pages.private_memory()
        self._targets = list(_tensors())
        self._has_arrays = False
        self.tables: dict[str, np.ndarray] = {}  # copies, with the judge's addresses

    def _target_of(self, value: int) -> _Target | None:
        """Arrays are looked for only when no tensor will do, since that takes a walk over all objects."""
        target = next((target for target in self._targets if target.holds(value)), None)
        if target is None and not self._has_arrays:
            self._has_arrays = True
            self._targets += _arrays()
            return self._target_of(value)
        return target

    def _moved(self, name: str, value: int) -> int:
        target = self._target_of(value)
        if target is None:
            is_near = any(0 <= value - other.address < other.size for other in self._targets)
            if value >= _LOW or is_near:
                raise CannotJudge("it may be given an address that cannot be traced to a living tensor or array")
            return value
        allocation = target.owner if isinstance(target.owner, Allocation) else launch_arrays.locate(target.owner)[0]
        type_ = "*i64" if target.is_table else "*void"
        owner, offset = self._memory.place(name, type_, allocation, value - target.address)
        return address_of(list(self._memory.allocations).index(owner)) + offset

    def argument(self, name: str, value: Any) -> Any:
        is_address = isinstance(value, int) and 0 < value < 1 << 63 and launch_spans.holds(self._mapped, value)
        return self._moved(f"*{name}", value) if is_address else value

    def follow_tables(self) -> None:
        """A table may lead to further tables."""
        followed: set[str] = set()
        while names := [name for name in self._memory.allocations if name not in followed]:
            followed.update(names)
            for name in names:
                if self._memory.types[name] & _TABLE_TYPES:
                    self._follow(name, self._memory.allocations[name])

    def _follow(self, name: str, allocation: Allocation) -> None:
        words = _words(allocation.data)
        moved: dict[int, int] = {}
        for start, end in (allocation.contents().touched // _WORD).tolist():
            for index in (np.flatnonzero(launch_spans.holds(self._mapped, words[start:end])) + start).tolist():
                value = int(words[index])
                moved[index] = self._moved(f"*{name}[{index}]", value)
                if moved[index] == value:
                    del moved[index]
        if moved:
            self.tables[name] = allocation.data.copy()
            _words(self.tables[name])[list(moved)] = list(moved.values())

    def restored(self, effect: Effect) -> Effect:
        """With the script's addresses in the place of the judge's, which a kernel may have stored."""
        name = effect["name"]
        if not self._memory.types[name] & _TABLE_TYPES:
            return effect
        allocation = self._memory.allocations[name]
        before = self.tables.get(name, allocation.data)
        changes = []
        for start, content in effect["changes"]:
            first = start // _WORD * _WORD
            data = before[first : -(-(start + len(content)) // _WORD) * _WORD].copy()
            data[start - first :][: len(content)] = content
            words = _words(data)
            for number, target in enumerate(self._memory.allocations.values()):
                address, size = target.bounds()
                words[(words >= address_of(number)) & (words <= address_of(number) + size)] += address - address_of(
                    number
                )
            changes.append((first, data))
        return Effect(name=name, changes=changes, written=effect["written"], unknown=effect["unknown"])
