"""Operators that sample an image between its pixels. The oracles give their rules and shapes."""

import math

import numpy as np

from .. import numeric
from ..case import Array
from ..operator import Call
from ..values import Inexact
from . import convolution
from .registry import operator
from .windows import Ints

Result = Array | Inexact


def _any_values(c: Call, shape: tuple[int, ...], like: Array) -> Result:
    return numeric.opened(np.zeros(c.sized(shape, like.dtype), like.dtype))


@operator(
    "GridSample",
    rules="rank-mismatch batch-mismatch tuple-length size-overflow",
    classes="empty huge",
    strength="shape",
)
def grid_sample(
    c: Call, x: Array, grid: Array, align_corners: int = 0, mode: str | None = None, padding_mode: str = "zeros"
) -> Result:
    modes = ("linear", "nearest", "cubic") if c.opset >= 20 else ("bilinear", "nearest", "bicubic")
    c.unspecified(
        mode not in (None, *modes) or padding_mode not in ("zeros", "border", "reflection"), "an unknown mode"
    )
    c.require(x.ndim == grid.ndim and (x.ndim > 2 if c.opset >= 20 else x.ndim == 4), "rank-mismatch")
    c.require(len(x) == len(grid), "batch-mismatch")
    c.require(grid.shape[-1] == x.ndim - 2, "tuple-length")
    c.unspecified(0 in x.shape[2:], "there is no pixel to sample")
    c.may_refuse(x.ndim not in (4, 5) or (x.ndim == 5 and mode == "cubic"), "runtimes commonly keep to PyTorch's forms")
    return _any_values(c, (*x.shape[:2], *grid.shape[1:-1]), x)


@operator(
    "AffineGrid",
    rules="rank-mismatch matrix-shape negative-extent size-overflow",
    classes="empty huge",
    strength="shape",
)
def affine_grid(c: Call, theta: Array, size: Array, align_corners: int = 0) -> Result:
    extents = c.ints(size)
    c.require(len(extents) in (4, 5), "rank-mismatch")
    batch, _, *image = extents
    c.require(min(batch, *image) >= 0, "negative-extent")
    c.require(theta.shape == (batch, len(image), len(image) + 1), "matrix-shape")
    c.may_refuse(min(extents) <= 0, "the image is empty, or its channels, which are not used, are negative")
    return _any_values(c, (batch, *image, len(image)), theta)


@operator(
    "RoiAlign",
    rules="rank-not-four regions-shape batch-mismatch index-out-of-range negative-extent size-overflow",
    classes="empty huge",
    strength="shape",
)
def roi_align(
    c: Call,
    x: Array,
    regions: Array,
    images: Array,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Result:
    is_known = mode in ("avg", "max") and coordinate_transformation_mode in ("half_pixel", "output_half_pixel")
    c.unspecified(not is_known or sampling_ratio < 0, "an unknown mode, or a negative number of samples")
    c.require(x.ndim == 4, "rank-not-four")
    c.require(regions.shape[1:] == (4,), "regions-shape")
    c.require(len(c.ints(images)) == len(regions), "batch-mismatch")
    c.require(min(output_height, output_width) >= 0, "negative-extent")
    c.unspecified(0 in (*x.shape[1:], output_height, output_width), "there is no pixel to sample, or none to give")
    c.require(((images >= 0) & (images < len(x))).all(), "index-out-of-range")
    corners = regions.astype(np.float64) * spatial_scale
    sides = corners[:, 2:] - corners[:, :2]
    c.unspecified(not (np.isfinite(corners).all() and (sides >= 0).all()), "a region is not finite, or is inverted")
    result = _any_values(c, (len(regions), x.shape[1], output_height, output_width), x)
    bins = output_height * output_width
    samples = bins * sampling_ratio**2 if sampling_ratio else max(bins, np.maximum(sides, 1).prod(1).max(initial=0))
    c.unspecified(samples > c.max_elements or (abs(corners) >= 2**31).any(), "a huge region, or too many samples")
    return result


@operator(
    "DeformConv",
    rules=f"{convolution.RULES.replace(' pads-and-auto-pad', '')} offset-shape mask-shape",
    classes=convolution.CLASSES,
    strength="shape",
)
def deformable_convolution(
    c: Call,
    x: Array,
    w: Array,
    offset: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    offset_group: int = 1,
    pads: Ints = None,
    strides: Ints = None,
) -> Result:
    plain = convolution.conv(c, x, w, bias, "NOTSET", dilations, group, kernel_shape, pads, strides)
    shape = (plain.array if isinstance(plain, Inexact) else plain).shape
    c.require(offset_group > 0, "group-not-positive")
    c.require(x.shape[1] % offset_group == 0, "channel-mismatch")
    points = offset_group * math.prod(w.shape[2:])
    c.require(offset.shape == (len(x), points * (x.ndim - 2), *shape[2:]), "offset-shape")
    c.require(mask is None or mask.shape == (len(x), points, *shape[2:]), "mask-shape")
    c.may_refuse(
        x.ndim != 4 or 0 in (x.size, w.size), "runtimes commonly keep to images that have two axes and a pixel"
    )
    return _any_values(c, shape, x)
