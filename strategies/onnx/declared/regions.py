"""Operators that sample regions of an image."""

import numpy as np

from ...roles import Choice, Data, Fixed, Flag, Indices, Scalar, Sizes
from ..calls import Call, Context, declare

_COORDINATES = (0.0, 1.0, 0.5, 2.0, 3.5, 8.0)


@declare("RoiAlign")
def roi_align(c: Context) -> Call:
    batch, channels, height, width = c.shape(4)
    regions = c.extent(0)
    return Call(
        Data((batch, channels, height, width)),
        rois=np.sort(Data((regions, 4), _COORDINATES).valid(c.choose, "float32")),
        batch_indices=Indices((regions,), batch),
        output_height=c.extent(),
        output_width=c.extent(),
        sampling_ratio=c.optional(c.integer(0, 2)),
        spatial_scale=c.optional(Scalar()),
        mode=Choice(("avg", "max")),
        coordinate_transformation_mode=Choice(("half_pixel", "output_half_pixel")),
    )


@declare("GridSample contrib-GridSample")
def grid_sample(c: Context) -> Call:
    spatial = c.integer(2, 3) if c.opset >= 20 else 2
    batch, channels = c.shape(2)
    modes = ("linear", "nearest", "cubic")[: 5 - spatial] if c.opset >= 20 else ("bilinear", "nearest", "bicubic")
    dtype = c.dtype()
    return Call(
        Data((batch, channels, *c.shape(spatial))),
        Data((batch, *c.shape(spatial), spatial), (0.0, 1.0, -1.0, 0.5, -1.5, 3.0), dtype=dtype),
        mode=Choice(modes),
        padding_mode=Choice(("zeros", "border", "reflection")),
        align_corners=Flag(),
    )


@declare("AffineGrid")
def affine_grid(c: Context) -> Call:
    spatial = c.integer(2, 3)
    size = c.shape(2 + spatial)
    return Call(Data((size[0], spatial, spatial + 1)), list(size), align_corners=c.optional(Flag()))


@declare("MaxRoiPool")
def max_roi_pool(c: Context) -> Call:
    """A region is its image's position in the batch, and two corners."""
    shape = c.shape(4)
    regions = [[c.integer(0, shape[0] - 1), *sorted(c.pick(_COORDINATES) for _ in range(4))] for _ in range(c.extent())]
    return Call(Data(shape), Fixed(regions), pooled_shape=list(c.shape(2)), spatial_scale=c.optional(Scalar()))


@declare("NonMaxSuppression")
def non_max_suppression(c: Context) -> Call:
    batch, classes, boxes = c.shape(3)
    single = c.pick(((1,), ()))
    return Call(
        Data((batch, boxes, 4), _COORDINATES),
        Data((batch, classes, boxes)),
        max_output_boxes_per_class=c.when(not c.one_in(8), Sizes(np.full(single, c.extent()))),
        iou_threshold=c.optional(Scalar((0.5, 0.0, 1.0), single)),
        score_threshold=c.optional(Scalar((0.0, 0.5, -1.0), single)),
        center_point_box=c.optional(Flag()),
    )


@declare("Crop")
def crop(c: Context) -> Call:
    left, top, right, bottom = (c.integer(0, 2) for _ in range(4))
    batch, channels, height, width = c.shape(4)
    return Call(
        Data((batch, channels, top + height + bottom, left + width + right)),
        border=[left, top, right, bottom],
        scale=c.optional([c.integer(1, height), c.integer(1, width)]),
    )


@declare("Upsample")
def upsample(c: Context) -> Call:
    mode = c.pick(("nearest", "linear"))
    rank = c.rank(1) if mode == "nearest" else c.pick((4, 2, 3, 5))
    scaled = rank if mode == "nearest" else 2 + rank % 2
    scales = [1.0] * (rank - scaled) + [c.pick((2.0, 1.0, 1.5, 3.0)) for _ in range(scaled)]
    return Call(Data(c.shape(rank)), scales=scales, mode=Choice(("nearest", "linear"), mode))
