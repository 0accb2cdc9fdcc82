"""What Triton's AxisInfo takes `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy` to mean.

Each makes one claim for each axis. Contiguity c: each aligned group of c lanes counts up by one element. Constancy c:
each such group holds one value. Divisibility d: the first lane of each contiguous group is a multiple of d, which for a
pointer is a number of bytes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .intervals import Array
from .syntax import Op, Type

SPELLINGS = {"tt.divisibility": "multiple_of", "tt.contiguity": "max_contiguous", "tt.constancy": "max_constancy"}


class FalseHint(NamedTuple):
    name: str  # of the attribute
    claim: int
    lanes: Array  # flags, in the value's shape (one, for a scalar)


def _claim(op: Op, name: str, axis: int) -> int | None:
    claims = op.attrs.get(name)
    claim = claims[axis] if isinstance(claims, tuple) and axis < len(claims) else None
    return claim if type(claim) is int and 0 < claim < 1 << 62 else None


def _follows(data: Array, axis: int, step: int) -> Array:
    """Whether each lane is `step` more than the one before it."""
    return np.insert(np.diff(data, axis=axis) == step, 0, False, axis=axis)


def _starts_group(data: Array, axis: int, length: int) -> Array:
    along = [-1 if each == axis else 1 for each in range(data.ndim)]
    return (np.arange(data.shape[axis]) % length == 0).reshape(along)


def false_hints(op: Op, type_: Type, values: Array, *, lenient: bool = False) -> Iterator[FalseHint]:
    """The claims of `op` that its result breaks.

    Authors write `tl.multiple_of(pointers, (16, 16))` of a tile of rows, which is true only along the rows. The
    compiler vectorises only along them too. With `lenient`, a lane that continues a group along any axis is excused.
    """
    unit = type_.pointee.bytes if type_.kind == "pointer" else 1
    data = np.atleast_1d(values).astype(np.int64)
    continuing = []
    for axis in range(data.ndim):
        follows = _follows(data, axis, unit)
        if length := _claim(op, "tt.contiguity", axis):
            follows &= ~_starts_group(data, axis, length)
        continuing.append(follows)
    for axis in range(data.ndim):
        for name in SPELLINGS:
            claim = _claim(op, name, axis)
            if claim is None:
                continue
            if name == "tt.divisibility":
                excused = np.any(continuing, axis=0) if lenient else continuing[axis]
                broken = (data % claim != 0) & ~excused
            else:
                step = unit if name == "tt.contiguity" else 0
                broken = ~(_follows(data, axis, step) | _starts_group(data, axis, claim))
            if broken.any():
                yield FalseHint(name, claim, broken)
