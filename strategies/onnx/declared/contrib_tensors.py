"""Contrib operators that work on each element of a tensor, or that move its elements."""

import numpy as np

from ...roles import Axis, Choice, Data, Fixed, Flag, Indices, Scalar, Sizes
from ..calls import Call, Context, declare

_COORDINATES = (0.0, 1.0, 0.5, 0.25, -0.5, 1.5)  # as shares of the image


@declare("contrib-Gelu contrib-QuickGelu contrib-SampleOp contrib-Unique")
def unary(c: Context) -> Call:
    rank = 1 if c.op == "Unique" else c.rank()
    return Call(Data(c.shape(rank, 0)), alpha=c.optional(Scalar((1.702, 1.0, -0.5))))


@declare("contrib-BiasGelu contrib-FastGelu")
def biased_gelu(c: Context) -> Call:
    shape = c.shape(c.rank(1))
    bias = Data(shape[-1:])
    return Call(Data(shape), bias if c.op == "BiasGelu" else c.optional(bias))


@declare("contrib-ScaledSiLU")
def scaled_silu(c: Context) -> Call:
    return Call(Data(c.shape(c.rank(), 0)), scale=c.optional(Scalar()), alpha=c.optional(Scalar()))


@declare("contrib-MurmurHash3")
def murmur_hash(c: Context) -> Call:
    positive = c.integer(0, 1)
    return Call(Data(c.shape(c.rank(), 0)), positive=Flag(positive), seed=c.optional(c.integer(0, 42)))


@declare("contrib-ExpandDims")
def expand_dims(c: Context) -> Call:
    rank = c.rank()
    return Call(Data(c.shape(rank, 0)), axis=Axis(rank + 1))


@declare("contrib-GatherND")
def gather_nd(c: Context) -> Call:
    shape = c.shape(c.rank(1))
    depth = c.integer(1, len(shape))
    extent = min(shape[:depth])
    return Call(Data(shape), Indices((*c.shape(c.rank(0, 2), 0), depth), extent, low=-extent))


@declare("contrib-Pad")
def pad(c: Context) -> Call:
    shape = c.shape(c.rank(1))
    mode = c.pick(("constant", "edge", "reflect"))
    pads = [c.integer(0, min(2, extent - 1) if mode == "reflect" else 2) for extent in shape * 2]
    if c.one_in(4) and mode != "reflect":
        axis = c.integer(0, len(shape) - 1)
        pads[axis + c.pick((0, len(shape)))] = -c.integer(0, shape[axis] - 1)
    return Call(
        Data(shape),
        pads=Sizes(c.pick((pads, [pads]))),
        value=c.optional(Scalar(shape=c.pick(((), (1,))))),
        mode=Choice(("constant", "edge", "reflect"), mode),
    )


@declare("contrib-Range")
def range_(c: Context) -> Call:
    shape = c.pick(((), (1,)))
    return Call(
        start=Scalar((0, 1, -3, 7), shape),
        limit=Scalar((5, 0, -4, 17), shape),
        delta=c.optional(Scalar((1, 2, -1, -3), shape)),
    )


@declare("contrib-Trilu")
def trilu(c: Context) -> Call:
    diagonal = Sizes(np.full(c.pick(((), (1,))), c.pick((0, 1, -1, 3, -3))))
    return Call(Data(c.shape(c.rank(2), 0)), k=c.optional(diagonal), upper=c.optional(Flag()))


@declare("contrib-UnfoldTensor")
def unfold_tensor(c: Context) -> Call:
    c.dtype(among=("float32", "float64", "int32", "int64"))  # The kernel is registered for others, but refuses them.
    shape = c.shape(c.rank(1))
    axis = c.integer(0, len(shape) - 1)
    return Call(Data(shape), dim=Axis(len(shape), axis), size=c.integer(1, shape[axis]), step=c.optional(c.extent()))


@declare("contrib-CropAndResize")
def crop_and_resize(c: Context) -> Call:
    shape = c.shape(4)
    regions = c.extent(0)
    return Call(
        Data(shape),
        rois=Data((regions, 4), _COORDINATES),
        batch_indices=Indices((regions,), shape[0]),
        crop_size=Sizes(c.shape(2)),
        mode=c.optional(Choice(("bilinear", "nearest"))),
        extrapolation_value=c.optional(Scalar()),
    )


@declare("contrib-DynamicTimeWarping")
def dynamic_time_warping(c: Context) -> Call:
    return Call(Data((*c.pick(((), (1,))), *c.shape(2)), (0.0, 1.0, 0.5, -2.0, 3.0)))


@declare("contrib-Inverse")
def inverse(c: Context) -> Call:
    order = c.extent()
    regular = np.eye(order) * order + np.tri(order, k=-1)
    return Call(Fixed(np.tile(regular, (*c.shape(c.rank(0, 2)), 1, 1))))
