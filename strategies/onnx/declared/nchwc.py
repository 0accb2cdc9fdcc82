"""The operators on images whose channels are stored in blocks, which ONNX Runtime's optimizer puts into graphs."""

from ...roles import Choice, Data, Flag, Sizes
from ..calls import Call, Context, declare
from .contrib_fused import convolution_activation
from .contrib_windows import pooling
from .windows import window

_BLOCK = 16  # A block has 8 or 16 channels, by the CPU, so multiples of this are whole blocks on any.


def _channels(c: Context) -> int:
    return _BLOCK * c.pick((1, 1, 2, 3))


def _image(c: Context) -> tuple[int, int, int, int]:
    return c.integer(1, 2), _channels(c), c.integer(1, 5), c.integer(1, 5)


@declare("nchwc-ReorderInput")
def reorder_input(c: Context) -> Call:
    channels, plane, last = 4 * c.integer(1, 5), c.shape(2), c.one_in(2)
    shape = (*plane, channels) if last else (channels, *plane)
    return Call(Data((c.integer(1, 2), *shape)), channels_last=last)


@declare("nchwc-ReorderOutput")
def reorder_output(c: Context) -> Call:
    shape = _image(c)
    return Call(Data(shape), channels=shape[1] - c.integer(0, 7), channels_last=Flag())


@declare("nchwc-Conv")
def blocked_convolution(c: Context) -> Call:
    """An image with fewer channels than a block is in the plain layout."""
    slide, batch, filters = window(c, 2), c.integer(1, 2), _channels(c)
    groups, channels = c.pick(((1, _BLOCK), (1, c.integer(1, 7)), (filters, 1), (filters // _BLOCK, _BLOCK)))
    return Call(
        Data((batch, groups * channels, *slide.image)),
        W=Data((filters, channels, *slide.kernel)),
        B=c.optional(Data((filters,))),
        Sum=c.optional(Data((batch, filters, *slide.positions))),
        group=groups,
        kernel_shape=c.optional(Sizes(slide.kernel)),
        **slide.attributes(c),
        **convolution_activation(c),
    )


@declare("nchwc-MaxPool nchwc-AveragePool")
def blocked_pool(c: Context) -> Call:
    plane, attributes = pooling(c, 2, dilated=c.op == "MaxPool")
    return Call(Data((c.integer(1, 2), _channels(c), *plane)), **attributes)


@declare("nchwc-GlobalMaxPool nchwc-GlobalAveragePool")
def blocked_global_pool(c: Context) -> Call:
    return Call(Data(_image(c)))


@declare("nchwc-Upsample")
def blocked_upsample(c: Context) -> Call:
    mode = c.pick(("nearest", "linear"))
    transformations = ("asymmetric", "align_corners", "half_pixel")
    return Call(
        Data(_image(c)),
        scales=[1, 1, c.integer(1, 3), c.integer(1, 3)],
        mode=Choice(("nearest", "linear"), mode),
        coordinate_transformation_mode=Choice(transformations, "asymmetric" if mode == "nearest" else None),
    )
