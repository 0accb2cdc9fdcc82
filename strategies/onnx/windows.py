"""Generators for convolutions, pools and Resize."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...oracles.checked import INT64
from .draft import Draft, Operands, drafts


@dataclass(frozen=True)
class _Windows:
    kernel: list[int]
    least: list[int]  # the shortest input that each window fits
    strides: list[int]
    attributes: dict[str, Any]

    def extents(self, g: Draft) -> list[int]:
        """Mostly at or just above the least that fits."""
        return [max(0, least + g.pick((0, 0, 1, 1, 2, 2, 3, 3, 4, 7, -1))) for least in self.least]


def _windows(g: Draft) -> _Windows:
    rank = g.pick((1, 1, 2, 2, 2, 3))
    kernel = [g.pick((1, 2, 2, 3)) for _ in range(rank)]

    def listed(options: tuple[int, ...], count: int = rank) -> list[int] | None:
        return [g.pick(options) for _ in range(count)] if g.one_in(2) else None

    strides, dilations = listed((1, 2, 2, 3)), listed((1, 2, 3)) if g.has("dilations") and g.one_in(2) else None
    auto_pad = g.pick((None,) * 6 + ("SAME_UPPER", "SAME_LOWER", "VALID"))
    pads = listed((0, 1, 1, 2), 2 * rank) if not auto_pad or g.breaks(6) else None
    if pads and "Pool" in g.op and not g.one_in(6):
        pads = [min(amount, kernel[i % rank] - 1) for i, amount in enumerate(pads)]
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations or [1] * rank, strict=True)]
    least = [max(1, span - sum(pads[i::rank] if pads else ())) for i, span in enumerate(spans)]
    lists = {"strides": strides, "pads": pads, "kernel_shape": list(kernel)}
    lists |= {"dilations": dilations} if g.has("dilations") else {}
    if g.breaks(3):
        name = g.pick([*lists, *["pads"] * (auto_pad is None)])
        numbers = list(lists[name] or ([0] * 2 * rank if name == "pads" else [1] * rank))
        style, place = g.integer(0, 4), g.integer(0, len(numbers) - 1)
        if style == 0:
            numbers = g.miscounted(numbers, 1)
        else:
            numbers[place] = g.huge(2) if style == 1 else g.negative() if style == 2 or name == "pads" else 0
        if style == 1 and name == "pads" and g.one_in(2):
            numbers[place - rank] = numbers[place] = g.pick((numbers[place], INT64.max))
        lists[name] = numbers
    elif "Conv" in g.op and g.one_in(2):
        lists["kernel_shape"] = None
    return _Windows(kernel, least, strides or [1] * rank, {**lists, "auto_pad": auto_pad})


def _channels(g: Draft) -> int:
    """Few, or a whole vector block, which has kernels of its own."""
    return g.pick((1, 1, 1, 1, 2, 2, 2, 3, 3, 8, 16, 0))


def _batch(g: Draft) -> int:
    return g.pick((1, 1, 1, 1, 1, 2, 2, 0))


@drafts("Conv ConvTranspose")
def convolution(g: Draft) -> Iterator[Operands]:
    dtype = g.pick(("float32",) * 5 + ("float16",))
    windows, group, biased = _windows(g), g.pick((1, 1, 2, 3)), g.one_in(2)
    attributes = {**windows.attributes, "group": g.pick((0, -1, g.huge(2))) if g.breaks(12) else group}
    transposed = g.op == "ConvTranspose"
    if transposed and g.one_in(3):
        extra = [g.beyond(0, stride - 1) if g.breaks(5) else g.integer(0, stride - 1) for stride in windows.strides]
        attributes["output_padding"] = g.miscounted(extra, 0) if g.breaks(8) else extra
    if transposed and g.one_in(4):
        wanted = [g.pick((g.negative(), g.huge())) if g.breaks(8) else g.integer(1, 6) for _ in windows.kernel]
        attributes["output_shape"] = g.miscounted(wanted, 1) if g.breaks(8) else wanted
    for _ in g.sweep():
        inner, outer = _channels(g), _channels(g)
        spatial = [g.pick((1, 2, 2, 3, 4)) for _ in windows.kernel] if transposed else windows.extents(g)
        shapes = [[_batch(g), inner * group, *spatial]]
        shapes += [[inner * group, outer, *windows.kernel] if transposed else [outer * group, inner, *windows.kernel]]
        shapes += [[outer * group]] * biased
        yield g.call(*(g.data(g.bent(shape) if g.breaks(8) else shape, dtype) for shape in shapes), **attributes)


@drafts("MaxPool AveragePool LpPool")
def pool(g: Draft) -> Iterator[Operands]:
    dtype, windows = g.pick(("float32", g.dtype())), _windows(g)
    choices = {
        "ceil_mode": (None, None, 1),
        "count_include_pad": (None, 1),
        "p": (None, 1, 3),
        "storage_order": (None, 1),
    }
    attributes = windows.attributes | {name: g.pick(options) for name, options in choices.items() if g.has(name)}
    outputs = 2 if g.op == "MaxPool" and g.one_in(2) else 1
    for _ in g.sweep():
        shape = [_batch(g), _channels(g), *windows.extents(g)]
        x = g.data(g.bent(shape) if g.breaks(10) else shape, dtype, extreme=g.op == "MaxPool")
        yield g.call(x, outputs=outputs, **attributes)


@drafts("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.pick(("float32", g.dtype())), g.rank(1, 3) - g.breaks(8)
    p = g.pick((None, 1, 3)) if g.has("p") else None
    for _ in g.sweep():
        yield g.call(g.data([_batch(g), _channels(g), *g.shape(rank)], dtype, extreme=g.op == "GlobalMaxPool"), p=p)


_TRANSFORMS = (None, None, "asymmetric", "align_corners", "pytorch_half_pixel", "tf_crop_and_resize")
_SCALES = (2, 0.5, 1, 3, 1.5, 4, 0.75, 0.25, 1.25)


@drafts("Resize")
def resize(g: Draft) -> Iterator[Operands]:
    dtype, mode, rank = g.pick(("float32", g.dtype())), g.pick((None, "linear")), g.pick((1, 2, 2, 3, 4, 4, 5))
    later = {11: ("tf_half_pixel_for_nn",), 19: ("half_pixel_symmetric",)}.get(g.opset, ())
    transform = g.pick(_TRANSFORMS + later)
    by_sizes = transform == "tf_crop_and_resize" or g.one_in(2)
    written, chosen = g.axes(rank, least=1) if g.has("axes") and g.one_in(3) else (None, list(range(rank)))
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": transform,
        "nearest_mode": None if mode else g.pick((None, "floor", "ceil", "round_prefer_ceil")),
        "extrapolation_value": g.pick((None, 7.0)) if transform == "tf_crop_and_resize" else None,
        "axes": written,
    }
    if by_sizes and g.has("keep_aspect_ratio_policy"):
        attributes["keep_aspect_ratio_policy"] = g.pick((None, None, "not_larger", "not_smaller"))
    # Interpolating kernels take images, whose batch and channels stay as they are.
    fixed = (0, g.pick((1, 1, rank - 1))) if mode and rank >= 4 else ()
    omitted = np.zeros(0, np.float32) if g.opset < 13 else None
    for _ in g.sweep():
        shape = [min(extent, 5) for extent in g.shape(rank)]
        scales: list[float] = [1 if axis in fixed else g.pick(_SCALES) for axis in chosen]
        sizes = [shape[axis] if axis in fixed else g.extent() for axis in chosen]
        corners = [
            [each if axis in fixed else g.pick((each, 0.25, 0.5, 0.75, 2 * each - 0.5)) for axis in chosen]
            for each in (0, 1)
        ]
        roi = corners[0] + corners[1]
        if g.breaks(4):
            scales[-1], sizes[-1] = g.pick(
                ((0, -1), (-1, g.negative()), (float(size := g.huge(2)), size), (np.inf, size))
            )
        elif g.breaks(8):
            scales, sizes, roi = (
                (g.miscounted(each, 1) for each in (scales, sizes, roi)) if g.one_in(2) else (scales, sizes, roi[1:])
            )
        both = g.breaks(20)
        yield g.call(
            g.data(shape, dtype),
            roi=np.array(roi, np.float32) if transform == "tf_crop_and_resize" else omitted,
            scales=np.array(scales, np.float32) if both or not by_sizes else omitted,
            sizes=sizes if both or by_sizes else None,
            **attributes,
        )
