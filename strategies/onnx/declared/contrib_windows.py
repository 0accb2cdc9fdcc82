"""Contrib operators that slide a window over an image."""

from typing import Any

from ....oracles.tensor.case import Shape
from ...roles import Choice, Data, Flag, Sizes
from ..calls import Call, Context, declare
from .contrib_quantized import quantization
from .windows import window

_AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def pooling(c: Context, rank: int, *, dilated: bool) -> tuple[Shape, dict[str, Any]]:
    """The image's spatial extents, and the attributes."""
    auto_pad = c.pick(_AUTO_PADS) if c.one_in(3) else "NOTSET"
    slide = window(c, rank, dilated=dilated and "SAME" not in auto_pad, padded=auto_pad == "NOTSET")
    return slide.image, slide.attributes(c) | {
        "kernel_shape": Sizes(slide.kernel),
        "auto_pad": c.when(auto_pad != "NOTSET", Choice(_AUTO_PADS, auto_pad)),
        "pads": c.when(auto_pad == "NOTSET", Sizes(slide.pads)),
        "ceil_mode": c.optional(Flag()),
        "count_include_pad": c.optional(Flag()),
    }


def _image(c: Context, plane: Shape, *, channels_last: bool) -> Data:
    batch, channels = c.integer(1, 2), c.extent()
    return Data((batch, *plane, channels) if channels_last else (batch, channels, *plane))


@declare("contrib-NhwcMaxPool")
def channels_last_max_pool(c: Context) -> Call:
    plane, attributes = pooling(c, c.pick((2, 1, 3)), dilated=True)
    return Call(_image(c, plane, channels_last=True), **attributes)


@declare("contrib-MaxpoolWithMask")
def masked_max_pool(c: Context) -> Call:
    plane, attributes = pooling(c, c.pick((2, 1, 3)), dilated=False)
    image = _image(c, plane, channels_last=False)
    mask = Data(c.pick((image.shape, (1, 1, *plane))), (1, 1, 1, 0))
    return Call(image, mask, storage_order=c.optional(Flag()), **attributes)


@declare("contrib-QLinearAveragePool")
def quantized_average_pool(c: Context) -> Call:
    plane, attributes = pooling(c, c.pick((2, 1, 3)), dilated=False)
    last = c.one_in(2)
    image = _image(c, plane, channels_last=last)
    return Call(image, *quantization(c), *quantization(c, optional=True), channels_last=last, **attributes)


@declare("contrib-QLinearGlobalAveragePool")
def quantized_global_average_pool(c: Context) -> Call:
    last = c.one_in(2)
    image = _image(c, c.shape(c.pick((2, 1, 3))), channels_last=last)
    return Call(image, *quantization(c), *quantization(c), channels_last=last)


@declare("contrib-ConvTransposeWithDynamicPads")
def transposed_convolution(c: Context) -> Call:
    """The positions of a window are the image here, and the window's image is the result."""
    slide = window(c, c.pick((2, 2, 1, 3)))
    batch, groups, channels, filters = (c.integer(1, 2) for _ in range(4))
    return Call(
        Data((batch, groups * channels, *(1 + count for count in slide.positions))),
        W=Data((groups * channels, filters, *slide.kernel)),
        Pads=Sizes(slide.pads),
        B=c.optional(Data((groups * filters,))),
        group=groups,
        kernel_shape=c.optional(Sizes(slide.kernel)),
        output_padding=c.optional([c.integer(0, stride - 1) for stride in slide.strides]),
        **slide.attributes(c),
    )
