"""Resize, in its nearest and linear modes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import numeric
from ..case import Array
from ..operator import Call
from ..values import Inexact
from .registry import operator

_EPS = float(np.finfo(np.float32).eps)  # Coordinates are commonly computed in float32, whatever the element type.
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class _Axis:
    extent: int
    resized: int
    width: float  # `resized` before it was made an integer
    start: float
    end: float

    @property
    def scale(self) -> float:
        return self.width / self.extent


def _cropped(i: Array, a: _Axis) -> Array:
    share = i / (a.resized - 1) if a.resized > 1 else i + 0.5
    return (a.start + share * (a.end - a.start)) * (a.extent - 1)


_COORDINATES: dict[str, Callable[[Array, _Axis], Array]] = {
    "half_pixel": lambda i, a: (i + 0.5) / a.scale - 0.5,
    "half_pixel_symmetric": lambda i, a: a.extent / 2 * (1 - a.resized / a.width) + (i + 0.5) / a.scale - 0.5,
    "pytorch_half_pixel": lambda i, a: (i + 0.5) / a.scale - 0.5 if a.resized > 1 else i * 0,
    "align_corners": lambda i, a: i * (a.extent - 1) / (a.resized - 1) if a.resized > 1 else i * 0,
    "asymmetric": lambda i, a: i / a.scale,
    "tf_half_pixel_for_nn": lambda i, a: (i + 0.5) / a.scale,
    "tf_crop_and_resize": _cropped,
}
_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _widths(
    c: Call, extents: list[int], scales: Array | None, sizes: Array | None, policy: str
) -> list[tuple[int, float]]:
    """The new length of each axis, as an integer and as it was before rounding."""
    given = [each for each in (scales, sizes) if each is not None and each.size]
    c.require(len(given) == 1, "scales-or-sizes")
    numbers = c.ints(given[0])
    c.require(len(numbers) == len(extents), "length-mismatch")
    if given[0] is scales:
        c.require(all(each > 0 for each in numbers), "scale-not-positive")
        c.require(all(map(math.isfinite, numbers)), "size-overflow")
        widths = [extent * scale for extent, scale in zip(extents, numbers, strict=True)]
        rounded = any(w < 2**24 and math.floor(w) != math.floor(np.float32(w)) for w in widths)
        c.undecided(rounded, "the length depends on rounding")
        return [(math.floor(width), width) for width in widths]
    c.unspecified(min(numbers) < 0 and policy == "not_smaller", "a negative size may go unused")
    c.require(min(numbers) >= 0, "negative-size")
    if policy == "stretch":
        return [(size, size) for size in numbers]
    c.note("keep-aspect-ratio")
    c.unspecified(0 in extents, "an empty axis has no aspect ratio")
    scale = (min if policy == "not_larger" else max)(
        size / extent for size, extent in zip(numbers, extents, strict=True)
    )
    widths = [scale * extent for extent in extents]
    unsure = any(abs(w % 1 - 0.5) < 4 * _EPS * w for w in widths) and np.float32(scale) != scale
    c.undecided(unsure or max(widths) > 2**20, "the length depends on rounding")
    return [(math.floor(width + 0.5), width) for width in widths]


@operator(
    "Resize",
    rules="axis-out-of-range scales-or-sizes length-mismatch scale-not-positive negative-size nothing-to-sample "
    "roi-length size-overflow",
    classes="empty huge negative-axis linear fractional-width keep-aspect-ratio cropped shifted-unit-scale",
)
def resize(
    c: Call,
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Array | Inexact:
    transform, crops = coordinate_transformation_mode, coordinate_transformation_mode == "tf_crop_and_resize"
    c.undecided(mode not in ("nearest", "linear") or antialias or exclude_outside, "no oracle for this kind of Resize")
    c.unspecified(transform not in _COORDINATES or nearest_mode not in _NEAREST, "an unknown mode")
    c.unspecified(keep_aspect_ratio_policy not in ("stretch", "not_larger", "not_smaller"), "an unknown policy")
    c.unspecified(transform == "tf_half_pixel_for_nn" and (c.opset >= 13 or mode == "linear"), "a withdrawn mode")
    c.unspecified(transform == "half_pixel_symmetric" and c.opset < 19, "a mode that came with opset 19")
    c.unspecified(x.ndim == 0 or axes == (), "there is no axis to resize")
    c.unspecified(x.dtype.kind not in "iuf" and (crops or mode == "linear"), "arithmetic on a type that has none")
    chosen = list(range(x.ndim)) if axes is None else c.axes(axes, x.ndim)
    extents = [x.shape[axis] for axis in chosen]
    widths = _widths(c, extents, scales, sizes, keep_aspect_ratio_policy)
    region = [0.0] * len(chosen) + [1.0] * len(chosen)
    if crops:
        c.note("cropped")
        c.unspecified(roi is None or roi.size == 0, "there is no region to crop")
        assert roi is not None
        c.require(roi.size == 2 * len(chosen), "roi-length")
        whole, region = region, c.ints(roi)
        c.unspecified(not all(abs(edge) <= _LARGEST for edge in region), "the region is not finite in float32")
        c.unspecified(region != whole and (sizes is None or not sizes.size), "the spec's length depends on the region")
    plan = {
        axis: _Axis(extent, resized, width, region[i], region[i + len(chosen)])
        for i, (axis, extent, (resized, width)) in enumerate(zip(chosen, extents, widths, strict=True))
    }
    lengths = [plan[axis].resized if axis in plan else extent for axis, extent in enumerate(x.shape)]
    c.require(x.size or 0 in lengths, "nothing-to-sample")
    c.note("linear", mode == "linear")
    if transform == "tf_half_pixel_for_nn" and nearest_mode in ("ceil", "round_prefer_ceil"):
        c.note("shifted-unit-scale", any(axis.extent > 1 and axis.resized == axis.extent for axis in plan.values()))
    shape = c.sized(lengths, x.dtype)
    if 0 in shape:
        c.may_refuse(True, "a scale of zero")
        return np.empty(shape, x.dtype)
    c.undecided(math.prod(map(max, shape, x.shape)) > 4 * c.max_elements, "too large to interpolate")

    def sample(plan: dict[int, _Axis]) -> tuple[Array, Array]:
        return _sample(
            x,
            plan,
            _COORDINATES[transform],
            _NEAREST[nearest_mode] if mode == "nearest" else None,
            extrapolation_value if crops else None,
        )

    result, slack = sample(plan)
    if any(each.width != each.resized for each in plan.values()):
        # The spec defines the scale as resized / original length, and its examples use the scale that was given.
        c.note("fractional-width")
        other, _ = sample({axis: replace(each, width=each.resized) for axis, each in plan.items()})
        slack = np.where(result == other, slack, np.inf)
    if mode == "linear" and x.dtype.kind != "f":  # Rounding is left open, and fixed-point weights are common.
        result, slack = np.rint(result), slack + 2
    c.unspecified(x.dtype.kind not in "iuf" and slack.any(), "a coordinate is at a tie")
    return numeric.within(result.astype(x.dtype), slack)


def _sample(
    x: Array,
    plan: dict[int, _Axis],
    transform: Callable[[Array, _Axis], Array],
    nearest: Callable[[Array], Array] | None,
    outside_value: float | None,
) -> tuple[Array, Array]:
    """The values and their slack. Without `nearest` it interpolates."""
    result = x if nearest else x.astype(np.float64)
    unsure = outside = np.zeros((), bool)
    drift = 0.0
    for axis, a in plan.items():
        places = transform(np.arange(a.resized, dtype=np.float64), a)
        # A power-of-two scale is exact in any precision. Otherwise a coordinate may fall on either side of a tie.
        exact = math.frexp(a.scale)[0] == 0.5 and outside_value is None and not (places * 1024 % 1).any()
        error = 0.0 if exact else 8 * _EPS * (a.extent + abs(places).max())
        along = (-1, *[1] * (x.ndim - axis - 1))
        if outside_value is not None:
            low, high = ((each < 0) | (each > a.extent - 1) for each in (places - error, places + error))
            outside = outside | ((places < 0) | (places > a.extent - 1)).reshape(along)
            unsure = unsure | (low != high).reshape(along)
        if nearest:
            below, index, above = (
                nearest(places + e).clip(0, a.extent - 1).astype(np.intp) for e in (-error, 0, error)
            )
            result, unsure = result.take(index, axis), unsure | (below != above).reshape(along)
        else:
            places = places.clip(0, a.extent - 1)
            index = places.astype(np.intp)
            weight = (places - index).reshape(along)
            result = (
                result.take(index, axis) * (1 - weight)
                + result.take(np.minimum(index + 1, a.extent - 1), axis) * weight
            )
            drift += 2 * error + 8 * max(_EPS, float(np.finfo(x.dtype).eps) if x.dtype.kind == "f" else 0)
    slack = drift * float(abs(x.astype(np.float64)).max()) if drift else 0.0
    if outside_value is not None:
        fill = np.float32(outside_value)
        result, unsure = (
            np.where(outside, fill.astype(x.dtype), result),
            unsure | (outside & (fill.astype(x.dtype) != fill)),
        )
    return result, np.broadcast_to(np.where(unsure, np.inf, slack), result.shape)
