"""The sliding windows of convolutions and pools."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...checked import INT32
from ..case import Array
from ..operator import Call

RULES = "attribute-length stride-not-positive dilation-not-positive negative-pads pads-and-auto-pad size-overflow"
CLASSES = "empty huge padded strided dilated auto-pad"

Ints = Sequence[int] | None


@dataclass(frozen=True)
class Window:
    """How a kernel moves along one axis."""

    extent: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def room(self) -> int:
        """How far the window can slide."""
        return self.extent + self.before + self.after - self.span

    def positions(self, count: int) -> Array:
        """For each of `count` steps, where each tap lies, as Python integers. Padding is outside `0..extent-1`."""
        steps, taps = np.arange(count).astype(object), np.arange(self.kernel).astype(object)
        return steps[:, None] * self.stride + taps * self.dilation - self.before

    def sources(self, count: int) -> Array:
        """The same, with `extent` for any position outside the input."""
        positions = self.positions(count)
        return np.where((positions >= 0) & (positions < self.extent), positions, self.extent).astype(np.intp)


def declared(
    c: Call, extents: Sequence[int], kernel: Sequence[int], auto_pad: str, pads: Ints, strides: Ints, dilations: Ints
) -> list[Window]:
    """The windows as the attributes give them, before `auto_pad` is applied."""
    count = len(extents)
    c.unspecified(any(each is not None and not each for each in (pads, strides, dilations)), "an empty attribute")
    c.unspecified(auto_pad not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), "an unknown auto_pad")
    c.may_refuse(pads and auto_pad != "NOTSET", "zero pads beside auto_pad")
    pads, strides, dilations = pads or [0] * 2 * count, strides or [1] * count, dilations or [1] * count
    c.require(len(kernel) == len(strides) == len(dilations) == count and len(pads) == 2 * count, "attribute-length")
    c.require(min(strides) > 0, "stride-not-positive")
    c.require(min(dilations) > 0, "dilation-not-positive")
    c.require(auto_pad == "NOTSET" or not any(pads), "pads-and-auto-pad")
    c.require(min(pads) >= 0, "negative-pads")
    c.note("padded", any(pads))
    c.note("strided", max(strides) > 1)
    c.note("dilated", max(dilations) > 1)
    c.note("auto-pad", auto_pad != "NOTSET")
    huge = max(*kernel, *pads, *strides, *dilations) >= INT32.max // 2
    c.note("huge", huge)
    c.may_refuse(huge, "a huge window")
    return [Window(*each) for each in zip(extents, kernel, strides, dilations, pads[:count], pads[count:], strict=True)]


def with_total_padding(window: Window, total: int, auto_pad: str) -> Window:
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return replace(window, before=before, after=total - before)


def sliding(c: Call, windows: list[Window], auto_pad: str) -> list[Window]:
    """With the padding that `auto_pad` asks for."""
    if auto_pad.startswith("SAME"):
        totals = [(-(-w.extent // w.stride) - 1) * w.stride + w.span - w.extent for w in windows]
        c.unspecified(min(totals) < 0, "the spec's padding is negative, and some implementations take zero")
        windows = [with_total_padding(w, total, auto_pad) for w, total in zip(windows, totals, strict=True)]
    c.unspecified(any(w.room < 0 or w.extent == 0 for w in windows), "the window does not fit the padded input")
    return windows


def patches(c: Call, x: Array, windows: Sequence[Window], counts: Sequence[int], fill: object) -> Array:
    """`x` of shape (N, C, *extents) as (N, C, *counts, taps), with `fill` in the padding."""
    taps = math.prod(window.kernel for window in windows)
    c.undecided(math.prod(max(n, 1) for n in (*x.shape[:2], *counts, taps)) > 4 * c.max_elements, "too many taps")
    padded = np.full((*x.shape[:2], *(extent + 1 for extent in x.shape[2:])), fill, x.dtype)
    padded[(..., *map(slice, x.shape[2:]))] = x
    rank, index = len(windows), []
    for axis, (window, count) in enumerate(zip(windows, counts, strict=True)):
        shape = [1] * 2 * rank
        shape[axis], shape[rank + axis] = count, window.kernel
        index.append(window.sources(count).reshape(shape))
    return padded[(..., *index)].reshape(*x.shape[:2], *counts, taps)
