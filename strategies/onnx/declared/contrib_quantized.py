"""Contrib operators on integers that are quantized by tensor, by axis or by column."""

from typing import Any

from ...roles import Axis, Choice, Data, Scalar
from ..calls import Call, Context, declare
from .contrib_fused import matrix
from .elementwise import any_shape, broadcastable
from .quantized import quantized_convolution

SCALES = (1.0, 0.5, 0.125, 2.0)
_BIASES = (0, 1, -3, 100, -1000)


def quantization(c: Context, *, optional: bool = False) -> tuple[Scalar, Any]:
    """A whole tensor's scale and zero point."""
    return Scalar(SCALES), c.when(not (optional and c.one_in(4)), Data(()))


@declare("contrib-QuantizeLinear contrib-DequantizeLinear")
def quantize(c: Context) -> Call:
    shape = any_shape(c)
    axis = c.integer(0, len(shape) - 1) if shape and c.one_in(2) else None
    parameters = () if axis is None else (shape[axis],)
    zero_point = Data(parameters, (0,) if c.dtype() == "int32" else None)
    return Call(
        Data(shape),
        Data(parameters, SCALES),
        c.optional(zero_point),
        axis=c.when(axis is not None, Axis(max(len(shape), 1), axis)),
    )


@declare("contrib-QLinearAdd contrib-QLinearMul")
def quantized_binary(c: Context) -> Call:
    """The schema lets any zero point be left out, but type inference only the last."""
    shape = any_shape(c)
    left, right = (Data(broadcastable(c, shape)) for _ in range(2))
    return Call(left, *quantization(c), right, *quantization(c), *quantization(c, optional=True))


@declare("contrib-QLinearLeakyRelu contrib-QLinearSigmoid")
def quantized_activation(c: Context) -> Call:
    of_input, of_result = (quantization(c, optional=c.one_in(4)) for _ in range(2))
    return Call(Data(any_shape(c)), *of_input, *of_result, alpha=c.optional(Scalar()))


@declare("contrib-QLinearSoftmax")
def quantized_softmax(c: Context) -> Call:
    shape = c.shape(c.rank(1))
    return Call(
        Data(shape),
        *quantization(c, optional=True),
        *quantization(c),
        axis=Axis(len(shape)),
        opset=Choice((13, 11, 1)),
    )


@declare("contrib-QLinearWhere")
def quantized_where(c: Context) -> Call:
    shape = any_shape(c)
    condition, chosen, other = (Data(broadcastable(c, shape)) for _ in range(3))
    return Call(condition, chosen, *quantization(c), other, *quantization(c), *quantization(c))


@declare("contrib-QLinearConcat")
def quantized_concat(c: Context) -> Call:
    """Each piece is three operands: a tensor, its scale and its zero point."""
    shape, dtype = c.shape(c.rank(1)), c.dtype("Y_zero_point")
    axis = c.integer(0, len(shape) - 1)
    operands = []
    for _ in range(c.integer(1, 3)):
        piece = (*shape[:axis], c.extent(0), *shape[axis + 1 :])
        operands += [Data(piece, dtype=dtype), Scalar(SCALES, dtype="float32"), Data((), dtype=dtype)]
    return Call(*quantization(c), *operands, axis=Axis(len(shape), axis))


@declare("contrib-QLinearConv")
def quantized_convolution_in_either_layout(c: Context) -> Call:
    operands, last = quantized_convolution(c).named, c.one_in(2)
    if last:
        batch, channels, *plane = operands["x"].shape
        operands["x"] = Data((batch, *plane, channels))
    return Call(**operands, channels_last=last)


@declare("contrib-QGemm")
def quantized_gemm(c: Context) -> Call:
    """Without the result's scale and zero point, it is made of floats."""
    rows, depth, columns = c.shape(3)
    left, right, requantizes = c.one_in(2), c.one_in(2), c.one_in(2)
    parameters = c.pick(((), (1,), (columns,)))
    scale, zero_point = quantization(c)
    return Call(
        Data(matrix(rows, depth, left)),
        *quantization(c),
        B=Data(matrix(depth, columns, right)),
        b_scale=Data(parameters, SCALES),
        b_zero_point=Data(parameters),
        C=c.optional(Data(broadcastable(c, (rows, columns)), _BIASES)),
        y_scale=c.when(requantizes, scale),
        y_zero_point=c.when(requantizes, zero_point),
        transA=left,
        transB=right,
        alpha=c.optional(Scalar()),
    )


@declare("contrib-DynamicQuantizeMatMul contrib-MatMulIntegerToFloat contrib-MatMulInteger16")
def quantized_product(c: Context) -> Call:
    batch = tuple(c.integer(1, 3) for _ in range(c.integer(0, 2)))
    rows, depth, columns = c.shape(3)
    leading = broadcastable(c, batch) if c.one_in(3) else ()
    parameters = c.pick(((), (1,), (*leading, 1, columns) if leading else (columns,)))
    scale, zero_point = quantization(c, optional=True)
    return Call(
        Data((depth,) if c.one_in(8) and len(parameters) < 2 else (*broadcastable(c, batch), rows, depth)),
        Data((*leading, depth, columns)),
        a_scale=scale,
        a_zero_point=zero_point,
        b_scale=Data(parameters, SCALES),
        b_zero_point=c.optional(Data(parameters)),
        bias=c.optional(Data((columns,))),
    )
