"""Operators that slide a window over an image, other than those that have generators."""

import math
from dataclasses import dataclass
from typing import Any

from ....oracles.tensor.case import Shape
from ...roles import Choice, Data, Indices, Sizes
from ..calls import Call, Context, declare

_AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


@dataclass(frozen=True)
class Window:
    """One that fits its padded image at least once."""

    image: Shape
    kernel: Shape
    strides: Shape
    dilations: Shape
    pads: Shape  # all the starts, then all the ends
    positions: Shape

    def attributes(self, c: Context) -> dict[str, Any]:
        """Those that have their default values may be left out."""
        defaults = {"strides": (self.strides, 1), "dilations": (self.dilations, 1), "pads": (self.pads, 0)}
        return {
            name: c.when(c.one_in(2) or set(values) != {default}, Sizes(values))
            for name, (values, default) in defaults.items()
        }


def window(c: Context, rank: int, *, dilated: bool = True, padded: bool = True) -> Window:
    axes = []
    for _ in range(rank):
        kernel = c.pick((1, 2, 3, 3, 5) if rank < 3 else (1, 2))
        stride = c.pick((1, 1, 2))
        dilation = c.pick((1, 1, 1, 2)) if dilated else 1
        start, end = (c.integer(0, kernel // 2) if padded else 0 for _ in range(2))
        reach = (kernel - 1) * dilation + 1
        image = max(1, reach - start - end) + c.integer(0, 6 - rank)
        axes.append((image, kernel, stride, dilation, start, end, (image + start + end - reach) // stride + 1))
    image, kernel, strides, dilations, starts, ends, positions = zip(*axes, strict=True)
    return Window(image, kernel, strides, dilations, starts + ends, positions)


def convolution(c: Context) -> tuple[Shape, Shape, dict[str, Any]]:
    """The shapes of the image and the weights, and the attributes. Some are depthwise, with a kernel of their own."""
    auto_pad = c.pick(_AUTO_PADS) if c.one_in(3) else "NOTSET"
    slide = window(c, c.pick((2, 2, 2, 1, 3)), dilated="SAME" not in auto_pad, padded=auto_pad == "NOTSET")
    if c.one_in(4):
        groups, channels, filters = c.pick((2, 16, 17)), 1, 1
    else:
        groups, channels, filters = c.pick((1, 1, 2)), c.pick((1, 2, 3, 4, 8)), c.pick((1, 2, 3, 4, 16))
    attributes = slide.attributes(c) | {
        "auto_pad": c.when(auto_pad != "NOTSET", Choice(_AUTO_PADS, auto_pad)),
        "pads": c.when(auto_pad == "NOTSET", Sizes(slide.pads)),
        "kernel_shape": c.optional(Sizes(slide.kernel)),
        "group": groups,
    }
    return (c.integer(1, 2), groups * channels, *slide.image), (groups * filters, channels, *slide.kernel), attributes


@declare("Col2Im")
def columns_to_image(c: Context) -> Call:
    slide = window(c, c.pick((2, 2, 3)))
    columns = (c.integer(1, 2), c.integer(1, 2) * math.prod(slide.kernel), math.prod(slide.positions))
    return Call(Data(columns), Sizes(slide.image), Sizes(slide.kernel), **slide.attributes(c))


@declare("DeformConv")
def deformable_convolution(c: Context) -> Call:
    slide = window(c, 2)
    batch, groups, offset_groups = (c.integer(1, 2) for _ in range(3))
    channels = math.lcm(groups, offset_groups) * c.integer(1, 3)
    filters = groups * c.integer(1, 3)
    points = offset_groups * math.prod(slide.kernel)
    return Call(
        Data((batch, channels, *slide.image)),
        Data((filters, channels // groups, *slide.kernel)),
        offset=Data((batch, 2 * points, *slide.positions), (0.0, 0.5, -0.5, 1.0, -1.0, 2.25, -9.0)),
        B=c.optional(Data((filters,))),
        mask=c.optional(Data((batch, points, *slide.positions))),
        kernel_shape=c.optional(Sizes(slide.kernel)),
        group=groups,
        offset_group=offset_groups,
        **slide.attributes(c),
    )


@declare("MaxUnpool")
def max_unpool(c: Context) -> Call:
    rank = c.pick((2, 1, 3))
    slide = window(c, rank, dilated=False, padded=c.one_in(3))
    leading = (c.integer(1, 2), c.integer(1, 3))
    axes = zip(slide.positions, slide.strides, slide.kernel, slide.pads[:rank], slide.pads[rank:], strict=True)
    least = [(count - 1) * stride + kernel - start - end for count, stride, kernel, start, end in axes]
    pooled = (*leading, *slide.positions)
    return Call(
        Data(pooled),
        Indices(pooled, math.prod((*leading, *least)), distinct=True),
        output_shape=c.when(c.one_in(2) or min(least) < 1, Sizes((*leading, *slide.image))),
        kernel_shape=Sizes(slide.kernel),
        **slide.attributes(c),
    )
