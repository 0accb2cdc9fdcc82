"""The pools."""

import functools
import math
from typing import Any

import numpy as np

from .. import numeric
from ..case import Array, Shape
from ..operator import Call
from ..values import Inexact
from . import windows
from .registry import NAN, VALUES, operator
from .windows import Ints, Window

_RULES = f"{windows.RULES} kernel-not-positive"
_CLASSES = f"{windows.CLASSES} ceil-mode no-channels"
Result = Array | Inexact


def _slide(
    c: Call,
    x: Array,
    kernel_shape: tuple[int, ...],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> tuple[list[Window], Shape]:
    """The windows, and the number of steps along each axis."""
    c.unspecified(x.ndim < 3 and len(kernel_shape) == 0, "there is no spatial axis")
    c.require(x.ndim >= 3, "attribute-length")
    moving = windows.declared(c, x.shape[2:], kernel_shape, auto_pad, pads, strides, dilations)
    c.require(min(kernel_shape) > 0, "kernel-not-positive")
    c.note("no-channels", x.shape[1] == 0)
    moving, counts = windows.sliding(c, moving, auto_pad), []
    c.may_refuse(any(max(w.before, w.after) >= w.kernel for w in moving), "a window may hold nothing but padding")
    for window in moving:
        count = window.room // window.stride + 1
        if ceil_mode:
            count += window.room % window.stride > 0
            outside = (count - 1) * window.stride >= window.before + window.extent
            c.note("ceil-mode", outside or window.room % window.stride)
            c.unspecified(auto_pad != "NOTSET" and window.room % window.stride, "ceil_mode with auto_pad")
            c.unspecified(outside and (c.opset < 22 or window.after >= window.span), "a last window beyond the input")
            count -= outside
        counts.append(count)
    return moving, c.sized((*x.shape[:2], *counts), x.dtype)[2:]


def _taps(c: Call, x: Array, moving: list[Window], counts: Shape) -> Array:
    """How many of each window's taps lie in the input."""
    return windows.patches(c, np.ones((1, 1, *x.shape[2:]), bool), moving, counts, False).sum(-1)


@operator("MaxPool", rules=_RULES, classes=f"{_CLASSES} indices column-major {VALUES}")
def max_pool(c: Call, x: Array, storage_order: int = 0, **attributes: Any) -> tuple[Result, Result]:
    moving, counts = _slide(c, x, **attributes)
    c.unspecified(numeric.has_nan(x), NAN)
    c.note_values(x)
    c.note("indices", c.outputs > 1)
    c.note("column-major", c.outputs > 1 and storage_order)
    seen = windows.patches(c, x, moving, counts, numeric.lowest(x.dtype))
    best, nothing = seen.max(-1), _taps(c, x, moving, counts) == 0
    if c.outputs == 1:
        return numeric.opened(best, nothing), best
    cells = math.prod(x.shape[2:])
    planes = np.arange(x.shape[0] * x.shape[1]).reshape(*x.shape[:2], *[1] * len(counts)) * cells
    places = planes + np.arange(cells).reshape(x.shape[2:], order="F" if storage_order else "C")
    chosen = np.take_along_axis(windows.patches(c, places, moving, counts, -1), seen.argmax(-1)[..., None], -1)
    tied = (seen == best[..., None]).sum(-1) > 1  # The spec does not say which of equal maxima is chosen.
    return numeric.opened(best, nothing), numeric.opened(chosen[..., 0], nothing | tied)


def _average(seen: Array, divisor: Array) -> Result:
    values, powers = numeric.wide(seen), (divisor & (divisor - 1) == 0).all()
    unit = numeric.quantum(seen) / divisor.max(initial=1) if powers else 0.0
    mean = numeric.floats(
        values.sum(-1) / divisor, abs(values).sum(-1) / divisor, seen.dtype, steps=seen.shape[-1] + 2, unit=unit
    )
    return numeric.opened(mean, abs(values).sum(-1) > np.finfo(seen.dtype).max)


@operator("AveragePool", rules=_RULES, classes=f"{_CLASSES} pads-counted")
def average_pool(c: Call, x: Array, count_include_pad: int = 0, **attributes: Any) -> Result:
    moving, counts = _slide(c, x, **attributes)
    seen, divisor = windows.patches(c, x, moving, counts, 0), _taps(c, x, moving, counts)
    if not count_include_pad:
        return numeric.opened(_average(seen, np.maximum(divisor, 1)), divisor == 0)
    c.note("pads-counted", any(w.before or w.after for w in moving))
    inside = [
        np.asarray(w.positions(n) < w.extent + w.after, bool).all(-1) for w, n in zip(moving, counts, strict=True)
    ]
    # The spec does not say whether the part of a last window that overhangs even the padding counts.
    return numeric.opened(_average(seen, np.array(seen.shape[-1])), ~functools.reduce(np.logical_and.outer, inside))


def _norm(c: Call, seen: Array, p: int) -> Result:
    c.unspecified(not 1 <= p <= 16, "p is no ordinary exponent")
    total = (abs(numeric.wide(seen)) ** p).sum(-1)
    norm = total ** (1 / p)
    # A power is computed through a logarithm, so its error grows with that of its argument.
    result = numeric.floats(norm, norm, seen.dtype, steps=seen.shape[-1] + 64)
    return numeric.opened(
        result, (total > np.finfo(seen.dtype).max) | ((total < np.finfo(seen.dtype).tiny) & (total > 0))
    )


@operator("LpPool", rules=_RULES, classes=_CLASSES)
def lp_pool(c: Call, x: Array, p: int = 2, **attributes: Any) -> Result:
    return _norm(c, windows.patches(c, x, *_slide(c, x, **attributes), 0), p)


@operator("GlobalMaxPool", classes=f"empty no-channels {VALUES}")
@operator("GlobalAveragePool GlobalLpPool", classes="empty no-channels")
def global_pool(c: Call, x: Array, p: int = 2) -> Result:
    c.unspecified(x.ndim < 3 or 0 in x.shape[2:], "there is nothing to pool")
    c.note("no-channels", x.shape[1] == 0)
    seen = x.reshape(*x.shape[:2], *[1] * (x.ndim - 2), math.prod(x.shape[2:]))
    if c.operator.name == "GlobalMaxPool":
        c.unspecified(numeric.has_nan(x), NAN)
        c.note_values(x)
        return seen.max(-1)
    return _norm(c, seen, p) if c.operator.name == "GlobalLpPool" else _average(seen, np.array(seen.shape[-1]))
