"""Results of tensor operators, and how a system's results are compared with them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .case import Array, dtype_name


@dataclass(frozen=True, eq=False)
class Inexact:
    """A result that may be off by `slack`, element by element. Infinite slack leaves an element open."""

    array: Array
    slack: Array


Value: TypeAlias = Array | Inexact | list[Array]  # A list is a sequence of tensors.


@dataclass(frozen=True)
class Mismatch:
    aspect: str  # "shape", "type" or "values"
    detail: str


def compare(expected: Value, actual: object) -> Mismatch | None:
    """The first difference. NaN equals NaN, and the two zeros are equal."""
    if isinstance(expected, list):
        if not isinstance(actual, list) or len(actual) != len(expected):
            return Mismatch("shape", f"{describe(actual)}, not {describe(expected)}")
        return next(filter(None, map(compare, expected, actual)), None)
    want, slack = (expected.array, expected.slack) if isinstance(expected, Inexact) else (expected, None)
    if not isinstance(actual, np.ndarray) or actual.shape != want.shape:
        return Mismatch("shape", f"{describe(actual)}, not shape {list(want.shape)}")
    if dtype_name(actual) != dtype_name(want):
        return Mismatch("type", f"{dtype_name(actual)}, not {dtype_name(want)}")
    if want.size == 0 or actual.tobytes() == want.tobytes():
        return None
    want, got = want.reshape(-1), actual.reshape(-1)
    right = got == want
    if want.dtype.kind == "f":
        right |= np.isnan(got) & np.isnan(want)
    if slack is not None:
        slack = slack.reshape(-1)
        # Python integers, because float64 cannot tell neighbouring int64 values apart.
        wide = np.float64 if want.dtype.kind == "f" else object
        with np.errstate(all="ignore"):
            right |= np.isinf(slack) | (abs(got.astype(wide) - want.astype(wide)) <= slack)
    if right.all():
        return None
    first = int(np.argmin(right))
    index = [int(i) for i in np.unravel_index(first, actual.shape)]
    return Mismatch("values", f"{got.item(first)!r} at {index}, not {want.item(first)!r}")


def describe(value: object, limit: int = 12) -> str:
    """A result in one short line."""
    if isinstance(value, Inexact):
        return f"about {describe(value.array)}"
    if isinstance(value, list):
        return f"a sequence of {len(value)}: " + ", ".join(describe(each, 4) for each in value[:4])
    if not isinstance(value, np.ndarray):
        return str(value)
    shown = ", ".join(map(repr, value.reshape(-1)[:limit].tolist()))
    return f"{dtype_name(value)}{list(value.shape)} {{{shown}{', ...' if value.size > limit else ''}}}"
