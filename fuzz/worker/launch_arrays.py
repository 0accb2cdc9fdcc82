"""NumPy's arrays in the place of tensors on the device."""

from __future__ import annotations

import functools
import gc
import sys
import weakref
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np

from .launch_memory import Allocation
from .launch_state import STATE

_ALIGNED = 1 << 20
_MOST_EMPTY = 4096  # arrays from `empty` that are remembered until a launch takes them

_byte_bounds = getattr(np, "byte_bounds", None) or np.lib.array_utils.byte_bounds  # NumPy 2 moved it.
_launched: dict[int, tuple[Allocation, Any]] = {}  # by the id of the array that owns it, with a weak reference
_empty: dict[tuple[int, int], Allocation] = {}  # by its bounds: a weak reference would forbid `resize`


def _root(array: np.ndarray) -> np.ndarray:
    """The array that the others are views of. `as_strided` puts an object of its own between them."""
    root = array
    link = array.base
    while link is not None:
        if isinstance(link, np.ndarray):
            root = link
        link = getattr(link, "base", None)
    return root


def bounds_of(array: np.ndarray) -> tuple[int, int]:
    """The address and size of its allocation."""
    start, end = _byte_bounds(_root(array))
    return start, end - start


def address_of(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def locate(array: np.ndarray) -> tuple[Allocation, int]:
    """An array's allocation, and its offset there."""
    root = _root(array)
    bounds = bounds_of(root)
    key = id(root)
    if key not in _launched:
        allocation = _empty.pop(bounds, None)
        if allocation is None or not len(allocation.still_patterned()):  # Then it may be another at the same place.
            allocation = Allocation(lambda: bounds)
        _launched[key] = allocation, weakref.ref(root, lambda _: STATE.dropped(id(_launched.pop(key)[0])))
    return _launched[key][0], address_of(array) - bounds[0]


def alive() -> Iterator[np.ndarray]:
    """The collector lists neither arrays nor the containers that hold nothing else, so it is asked who holds what."""
    holders: list[Any] = gc.get_objects()
    for frame in sys._current_frames().values():
        while frame:
            holders.append(list(frame.f_locals.values()))
            frame = frame.f_back
    while holders:
        held = gc.get_referents(*holders)
        yield from (value for value in held if issubclass(type(value), np.ndarray))
        holders = [value for value in held if type(value) in (dict, tuple) and not gc.is_tracked(value)]


class _Array(np.ndarray):
    """What Triton asks of a tensor."""

    def ptr_range(self) -> int:
        """AMD's back end asks how large the allocation is."""
        return locate(self)[0].size

    def data_ptr(self) -> int:
        return _ALIGNED + address_of(self) - bounds_of(self)[0]  # as a GPU's allocator would place it

    def zero_(self) -> None:
        self[...] = 0

    def clone(self) -> Any:
        return self.copy()

    def copy_(self, other: Any) -> None:
        self[...] = other


def adapted(value: Any) -> Any:
    """NumPy's values in the forms that Triton takes."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    if type(value) is tuple:
        return tuple(map(adapted, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(adapted, value))  # pyright: ignore[reportAttributeAccessIssue]
    return value


def _is_library(names: dict[str, Any]) -> bool:
    is_installed = "-packages" in (names.get("__file__") or "")
    return names.get("__name__") != "__main__" and (is_installed or names.get("__name__", "").startswith("fencepost."))


def _marking(empty: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(empty)
    def marked(*args: Any, **kwargs: Any) -> Any:
        array = empty(*args, **kwargs)
        if _is_library(sys._getframe(1).f_globals) or type(array) is not np.ndarray:
            return array
        if array.dtype.kind in "biufcV" and not array.dtype.hasobject:
            bounds = bounds_of(array)
            _empty.pop(bounds, None)
            _empty[bounds] = Allocation(lambda: bounds)
            _empty[bounds].leave_unwritten()
            if len(_empty) > _MOST_EMPTY:
                del _empty[next(iter(_empty))]
        return array

    return marked


def install() -> None:
    np.empty = _marking(np.empty)
    np.empty_like = _marking(np.empty_like)
