"""Operators that sample regions of an image."""

from ...roles import Choice, Data, Flag, Indices, Scalar
from ..calls import Call, Context, declare

_COORDINATES = (0.0, 1.0, 0.5, 2.0, 3.5, 8.0)


@declare("RoiAlign")
def roi_align(c: Context) -> Call:
    batch, channels, height, width = c.shape(4)
    regions = c.extent(0)
    return Call(
        Data((batch, channels, height, width)),
        rois=Data((regions, 4), _COORDINATES),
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
