"""Operators that scale a tensor by its own statistics."""

from ...roles import Axis, Choice, Data, Flag, Scalar
from ..calls import Call, Context, declare
from .elementwise import broadcastable

_EPSILON = Scalar((1e-5, 1e-2))
_VARIANCES = (1.0, 0.25, 4.0, 0.0)


@declare("BatchNormalization")
def batch_normalization(c: Context) -> Call:
    shape = c.shape(c.rank(2, 5))
    spatial = not (c.has("spatial") and c.one_in(3))
    training = c.one_in(3) and c.has("training_mode")
    statistics = shape[1:2] if spatial else shape[1:]
    c.outputs(3 if training else 1)
    return Call(
        Data(shape),
        Data(statistics),
        Data(statistics),
        Data(statistics),
        Data(statistics, _VARIANCES),
        epsilon=c.optional(_EPSILON),
        momentum=c.optional(Scalar((0.9, 0.5))),
        spatial=spatial,
        training_mode=training,
    )


@declare("InstanceNormalization")
def instance_normalization(c: Context) -> Call:
    shape = c.shape(c.rank(3, 5))
    return Call(Data(shape), Data(shape[1:2]), Data(shape[1:2]), epsilon=c.optional(_EPSILON))


@declare("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def layer_normalization(c: Context) -> Call:
    shape = c.shape(c.rank(1))
    axis = c.integer(0, len(shape) - 1)
    dtype = c.dtype()

    def parameter() -> Data:
        if c.one_in(4) and c.overload.since >= 17:
            return Data(broadcastable(c, shape), dtype=dtype)
        return Data(shape[axis:], dtype=dtype)

    return Call(
        Data(shape),
        parameter(),
        B=c.optional(parameter()),
        axis=Axis(len(shape), axis),
        epsilon=c.optional(_EPSILON),
        stash_type=c.optional(Choice((1, 11, 16), 1)),
    )


@declare("LpNormalization")
def lp_normalization(c: Context) -> Call:
    shape = c.shape(c.rank(1))
    return Call(Data(shape), axis=c.optional(Axis(len(shape))), p=c.optional(Choice((2, 1))))


@declare("MeanVarianceNormalization")
def mean_variance_normalization(c: Context) -> Call:
    rank = c.rank(1, 5) if c.has("axes") and c.one_in(2) else 4
    axes = Axis(rank, c.shuffled(range(rank))[: c.integer(1, rank)])
    return Call(
        Data(c.shape(rank)),
        axes=c.when(rank != 4 or c.one_in(2), axes),
        across_channels=Flag(),
        normalize_variance=Flag(),
    )


@declare("LRN")
def local_response_normalization(c: Context) -> Call:
    return Call(
        Data(c.shape(4)),
        size=c.pick((1, 3, 5, 9)),
        alpha=c.optional(Scalar((1e-4, 1.0))),
        beta=c.optional(Scalar((0.75, 0.5, 1.0))),
        bias=c.optional(Scalar()),
    )


@declare("Softmax LogSoftmax Hardmax")
def softmax(c: Context) -> Call:
    shape = c.shape(c.rank(1), low=0)
    axis = Axis(len(shape), from_end=c.opset >= 11)
    return Call(Data(shape), axis=c.when(len(shape) == 1 or c.one_in(2), axis))


@declare("ImageScaler")
def image_scaler(c: Context) -> Call:
    shape = c.shape(4)
    return Call(Data(shape), bias=Data(shape[1:2]), scale=Scalar())
