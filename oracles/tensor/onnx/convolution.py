"""Conv, ConvTranspose and Col2Im."""

import itertools
import math
from dataclasses import replace

import numpy as np

from .. import numeric
from ..case import Array
from ..operator import Call
from ..values import Inexact
from . import windows
from .registry import operator
from .windows import Ints

RULES = f"{windows.RULES} rank-mismatch group-not-positive channel-mismatch bias-length kernel-shape-mismatch"
CLASSES = f"{windows.CLASSES} grouped"


def _filter(c: Call, x: Array, w: Array, group: int, kernel_shape: Ints) -> None:
    c.unspecified(x.ndim < 3 and w.ndim == x.ndim, "there is no spatial axis")
    c.require(w.ndim == x.ndim, "rank-mismatch")
    c.require(group > 0, "group-not-positive")
    c.unspecified(kernel_shape == (), "an empty attribute")
    c.require(kernel_shape is None or tuple(kernel_shape) == w.shape[2:], "kernel-shape-mismatch")
    c.unspecified(0 in w.shape[2:], "the kernel is empty")
    c.note("grouped", group > 1)
    c.note("empty", w.size == 0)


def _bias(c: Call, bias: Array | None, maps: int, x: Array) -> Array:
    if bias is None:
        return np.zeros((), x.dtype)
    c.require(bias.size == maps, "bias-length")
    c.may_refuse(bias.ndim != 1, "the bias has the right size and the wrong rank")
    return bias.reshape(maps, *[1] * (x.ndim - 2))


@operator("Conv", rules=RULES, classes=CLASSES)
def conv(
    c: Call,
    x: Array,
    w: Array,
    bias: Array | None = None,
    auto_pad: str = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Array | Inexact:
    _filter(c, x, w, group, kernel_shape)
    c.require(x.shape[1] == w.shape[1] * group and w.shape[0] % group == 0, "channel-mismatch")
    bias = _bias(c, bias, w.shape[0], x)
    moving = windows.sliding(
        c, windows.declared(c, x.shape[2:], w.shape[2:], auto_pad, pads, strides, dilations), auto_pad
    )
    shape = c.sized((x.shape[0], w.shape[0], *(each.room // each.stride + 1 for each in moving)), x.dtype)
    if 0 in shape:
        return np.empty(shape, x.dtype)
    places, taps = math.prod(shape[2:]), math.prod(w.shape[2:])

    def formula(x: Array, w: Array, bias: Array) -> Array:
        seen = windows.patches(c, x, moving, shape[2:], 0).reshape(len(x), group, w.shape[1], places, taps)
        columns = seen.swapaxes(-1, -2).reshape(len(x), group, w.shape[1] * taps, places)
        return (w.reshape(group, len(w) // group, w.shape[1] * taps) @ columns).reshape(shape) + bias

    return numeric.sum_of_products(formula, x, w, bias, terms=w.shape[1] * taps + 1)


@operator(
    "ConvTranspose",
    rules=f"{RULES} output-padding negative-extent",
    classes=f"{CLASSES} output-padding output-shape",
)
def conv_transpose(
    c: Call,
    x: Array,
    w: Array,
    bias: Array | None = None,
    auto_pad: str = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    output_padding: Ints = None,
    output_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Array | Inexact:
    _filter(c, x, w, group, kernel_shape)
    c.require(x.shape[1] == w.shape[0] and x.shape[1] % group == 0, "channel-mismatch")
    maps, rank = w.shape[1] * group, x.ndim - 2
    bias = _bias(c, bias, maps, x)
    moving = windows.declared(c, x.shape[2:], w.shape[2:], auto_pad, pads, strides, dilations)
    c.unspecified(() in (output_padding, output_shape) or 0 in x.shape[2:], "an empty attribute or spatial axis")
    c.unspecified(output_shape and len(output_shape) == x.ndim, "output_shape once included N and C")
    extra = output_padding or [0] * rank
    c.require(len(extra) == rank == len(output_shape or extra), "attribute-length")
    c.require(all(0 <= n < max(m.stride, m.dilation) for n, m in zip(extra, moving, strict=True)), "output-padding")
    c.may_refuse(
        any(n and n >= min(m.stride, m.dilation) for n, m in zip(extra, moving, strict=True)), "'stride/dilation'"
    )
    c.note("output-padding", any(extra))
    c.note("output-shape", output_shape)
    full = [m.stride * (m.extent - 1) + m.span + n for n, m in zip(extra, moving, strict=True)]
    if output_shape or auto_pad.startswith("SAME"):
        extents = output_shape or [m.extent * m.stride for m in moving]
        moving = [windows.with_total_padding(m, f - e, auto_pad) for m, f, e in zip(moving, full, extents, strict=True)]
    extents = [f - m.before - m.after for f, m in zip(full, moving, strict=True)]
    c.require(min(extents) >= 0, "negative-extent")
    c.unspecified(min(extents) == 0, "nothing is left of a spatial axis")
    beyond = any(m.before + m.after < 0 for m in moving)
    c.unspecified(beyond and not output_shape, "the spec's padding is negative, and some implementations take zero")
    c.may_refuse(beyond, "output_shape is larger than the input can fill")
    shape = c.sized((x.shape[0], maps, *extents), x.dtype)
    if 0 in shape:
        return np.empty(shape, x.dtype)
    # Seen from the result, the input is the sequence of steps of an ordinary window.
    targets = [replace(m, extent=e).sources(m.extent) for m, e in zip(moving, extents, strict=True)]

    def formula(x: Array, w: Array, bias: Array) -> Array:
        result = np.zeros((*shape[:2], *(extent + 1 for extent in extents)))
        inputs = x.reshape(len(x), group, len(w) // group, math.prod(x.shape[2:]))
        for tap in itertools.product(*map(range, w.shape[2:])):
            weights = w[(..., *tap)].reshape(group, len(w) // group, w.shape[1]).swapaxes(1, 2)
            places = np.ix_(*(each[:, k] for each, k in zip(targets, tap, strict=True)))
            result[(..., *places)] += (weights @ inputs).reshape(*shape[:2], *x.shape[2:])
        return result[(..., *map(slice, extents))] + bias

    result = numeric.sum_of_products(formula, x, w, bias, terms=math.prod(w.shape[2:]) * len(w) + 1)
    return numeric.opened(result, beyond)


@operator(
    "Col2Im",
    rules=f"{windows.RULES.replace(' pads-and-auto-pad', '')} rank-not-three negative-extent block-mismatch",
    classes=windows.CLASSES,
)
def columns_to_image(
    c: Call,
    x: Array,
    image_shape: Array,
    block_shape: Array,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Array | Inexact:
    """Each column is one position of a window. Where windows overlap, their elements add up."""
    c.require(x.ndim == 3, "rank-not-three")
    image, block = c.ints(image_shape), c.ints(block_shape)
    c.unspecified(len(image) < 2 or 0 in (*image, *block), "the spec asks for two spatial axes or more, none empty")
    c.unspecified(x.dtype.kind not in "iuf", "arithmetic on a type that has none")
    c.may_refuse(x.shape[1] == 0, "there are no channels")
    c.require(min(*image, *block, 0) == 0, "negative-extent")
    moving = windows.sliding(c, windows.declared(c, image, block, "NOTSET", pads, strides, dilations), "NOTSET")
    counts, taps = [each.room // each.stride + 1 for each in moving], math.prod(block)
    c.require(x.shape[1] % taps == 0 and x.shape[2] == math.prod(counts), "block-mismatch")
    shape = c.sized((len(x), x.shape[1] // taps, *image), x.dtype)
    if 0 in shape:
        return np.empty(shape, x.dtype)
    targets = [each.sources(count) for each, count in zip(moving, counts, strict=True)]

    def formula(x: Array) -> Array:
        result = np.zeros((*shape[:2], *(extent + 1 for extent in image)), x.dtype)
        columns = x.reshape(*shape[:2], taps, *counts)
        for number, tap in enumerate(itertools.product(*map(range, block))):
            places = np.ix_(*(each[:, k] for each, k in zip(targets, tap, strict=True)))
            result[(..., *places)] += columns[:, :, number]
        return result[(..., *map(slice, image))]

    return numeric.sum_of_products(formula, x, terms=taps)
