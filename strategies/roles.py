"""The roles of an operator's operands. Each knows how to draw a valid value, and how to damage one.

A role does not know whether its operand is an input or an attribute, nor its element type: the system's schema says.
Every value is drawn from choices, and simplifies as they shrink.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from ..oracles.checked import INT64
from ..oracles.tensor.case import NARROW_BITS, Array, Change, dtype_name, numpy_dtype
from .chooser import Chooser
from .integers import beyond, boundary, huge, negative
from .shapes import other_extent
from .tensors import contents, ramp, scattered

_ODD_FLOATS = (0.0, -1.0, math.nan, math.inf, -math.inf, 1e-30, 2.0**31, -(2.0**31), 2.0**63, 3e38, -3e38)
_ODD_STRINGS = ("", "?", " ", "é", "漢字", "x" * 300)


def as_type(values: ArrayLike, dtype: str) -> Array:
    """What does not fit the type wraps, or becomes infinite."""
    array = np.asarray(values)
    if array.dtype.kind == "U" and dtype != "string":
        array = ramp(array.shape, "int64")
    if dtype_name(array) in NARROW_BITS:  # There are no casts from one of these to another.
        array = array.astype(np.float32)
    with np.errstate(all="ignore"):
        return array.astype(numpy_dtype(dtype))


def _integer_range(dtype: str) -> tuple[int, int]:
    if "int" not in dtype:
        return INT64.min, INT64.max
    info = ml_dtypes.iinfo(dtype)
    return int(info.min), min(int(info.max), INT64.max)


def _wrong_by_type(choose: Chooser, value: Any, dtype: str) -> Any:
    if dtype == "string":
        return choose.pick(_ODD_STRINGS)
    if dtype == "bool":
        return not value
    if "float" in dtype:
        return choose.pick(_ODD_FLOATS)
    return _wrong_size(choose, int(value), dtype)


def _wrong_size(choose: Chooser, size: int, dtype: str) -> int:
    least, most = _integer_range(dtype)
    style = choose.integer(0, 7)
    if style < 4 and 0 <= size < 2**31:
        return other_extent(choose, size)
    if style < 6:
        return max(least, negative(choose)) if least else most
    return huge(choose, 2 ** choose.integer(0, 3), most)


@dataclass(frozen=True)
class Role(ABC):
    dtype: str | None = field(default=None, kw_only=True)  # where the schema allows more than a valid call does
    constant: bool = field(default=False, kw_only=True)  # The system takes it only as an initializer.

    steers: ClassVar[bool] = True
    """Whether a kernel takes addresses or bounds from its values, so that they deserve as many changes as its shape."""

    @abstractmethod
    def valid(self, choose: Chooser, dtype: str) -> Array: ...

    def wrong(self, choose: Chooser, value: Any, dtype: str) -> Any:
        """What to put in the place of one valid element."""
        return _wrong_by_type(choose, value, dtype)

    def damaged(self, choose: Chooser, array: Array) -> Array:
        """With a wrong first, last or other element, or with all of them wrong. It must not be empty."""
        dtype = dtype_name(array)
        flat = array.reshape(-1).astype(object if dtype == "string" else array.dtype)
        index = choose.pick((0, flat.size - 1, choose.integer(0, flat.size - 1)))
        place = slice(None) if choose.one_in(5) else index
        flat[place] = as_type(self.wrong(choose, flat[index], dtype), dtype)[()]
        return flat.astype(numpy_dtype(dtype)).reshape(array.shape)


@dataclass(frozen=True)
class Data(Role):
    """A tensor that is computed with. Its elements are any of its type, or else members of `values`."""

    shape: Sequence[int]
    values: Sequence[Any] | None = None

    steers = False

    def valid(self, choose: Chooser, dtype: str) -> Array:
        shape = tuple(self.shape)
        if self.values is not None:
            return scattered(choose.integer(0, 63), shape, as_type(self.values, dtype))
        if dtype in NARROW_BITS:
            return as_type(contents(choose, shape, "int64" if "int" in dtype else "float32", small=True), dtype)
        return contents(choose, shape, dtype, extreme=choose.one_in(4), small=True)


@dataclass(frozen=True)
class Fixed(Role):
    """These very values, where operands must move in step. An array stands for this, as do a float and a string."""

    values: ArrayLike

    def valid(self, choose: Chooser, dtype: str) -> Array:
        return as_type(self.values, dtype)


@dataclass(frozen=True)
class Sizes(Fixed):
    """A count, a shape, a window, or one count for each axis. An integer stands for this, as does a list of them."""

    def wrong(self, choose: Chooser, value: Any, dtype: str) -> Any:
        if dtype == "string" or not math.isfinite(value):
            return super().wrong(choose, value, dtype)
        return _wrong_size(choose, int(value), dtype)


@dataclass(frozen=True)
class Partition(Sizes):
    """Sizes that add up to an extent. Half of the damage keeps their sum, if only by wrapping."""

    def damaged(self, choose: Chooser, array: Array) -> Array:
        if choose.one_in(2) or array.size < 2 or array.dtype.kind != "i":
            return super().damaged(choose, array)
        shift = boundary(choose, 1, _integer_range(dtype_name(array))[1])
        shifts = np.zeros(array.size, array.dtype)
        shifts[0], shifts[-1] = choose.shuffled([shift, -shift])
        return array + shifts.reshape(array.shape)


@dataclass(frozen=True)
class Indices(Role):
    """Positions from `low` to just under `extent`. With `distinct`, none repeats while there are others left."""

    shape: Sequence[int]
    extent: int
    low: int = 0
    distinct: bool = False

    def valid(self, choose: Chooser, dtype: str) -> Array:
        positions = np.arange(self.low, max(self.extent, self.low + 1))
        seed = choose.integer(0, 63)
        if self.distinct:
            return as_type(np.resize(np.roll(positions, seed), self.shape), dtype)
        return as_type(scattered(seed, tuple(self.shape), positions), dtype)

    def wrong(self, choose: Chooser, value: Any, dtype: str) -> Any:
        least, most = _integer_range(dtype)
        return beyond(choose, self.low, self.extent - 1, min(least, self.low - 1), max(most, self.extent))


@dataclass(frozen=True)
class Axis(Role):
    """One axis of a tensor of this rank, or a list of them; any one if `axis` is None. It may count from the end."""

    rank: int
    axis: int | Sequence[int] | None = None
    from_end: bool = True

    def valid(self, choose: Chooser, dtype: str) -> Array:
        axes = np.array(choose.integer(0, self.rank - 1) if self.axis is None else self.axis, np.int64)
        if choose.one_in(3) and self.from_end:
            axes = np.where(axes < self.rank, axes - self.rank, axes)
        return as_type(axes, dtype)

    def wrong(self, choose: Chooser, value: Any, dtype: str) -> Any:
        if choose.one_in(3):  # The other operands were made for another axis.
            return choose.integer(0, self.rank - 1)
        return beyond(choose, -self.rank, self.rank - 1)


@dataclass(frozen=True)
class Scalar(Role):
    """One of some numbers, such as a scale or a threshold."""

    values: Sequence[float] = (1.0, 0.5, 2.0)
    shape: Sequence[int] = ()

    def valid(self, choose: Chooser, dtype: str) -> Array:
        return as_type(np.full(self.shape, choose.pick(self.values)), dtype)


@dataclass(frozen=True)
class Choice(Role):
    """A mode: `value`, or else any of `options`. Damage picks another, for which the call was not made, or none."""

    options: Sequence[Any]
    value: Any = None

    def valid(self, choose: Chooser, dtype: str) -> Array:
        return as_type(choose.pick(self.options) if self.value is None else self.value, dtype)

    def wrong(self, choose: Chooser, value: Any, dtype: str) -> Any:
        others = [option for option in self.options if option != value]
        if others and not choose.one_in(3):
            return choose.pick(others)
        if "int" in dtype:
            return beyond(choose, min(self.options), max(self.options))
        return super().wrong(choose, value, dtype)


@dataclass(frozen=True)
class Flag(Choice):
    """0 or 1: `value`, or else either. A bool stands for this."""

    options: Sequence[Any] = field(default=(0, 1), init=False)


def as_role(given: Any) -> Role:
    """The role that a plain value stands for."""
    if isinstance(given, Role):
        return given
    if isinstance(given, bool):
        return Flag(int(given))
    if isinstance(given, np.ndarray) or np.asarray(given).dtype.kind != "i":
        return Fixed(given)
    return Sizes(given)


def make_changes(choose: Chooser, change: Callable[[], Change | None]) -> list[Change]:
    """None, one or two changes to a valid call. Each is a part that says whether it is made, so either can go alone."""
    made = []
    for twelfths in (9, 4):
        with choose.part("change"):
            if choose.integer(0, 11) >= 12 - twelfths:
                made.append(change())
    return [each for each in made if each]
