"""The standard's operators on quantized integers."""

from ....oracles.tensor.case import Shape
from ...roles import Data, Scalar
from ..calls import Call, Context, declare
from .elementwise import any_shape, broadcastable
from .windows import convolution

_SCALES = (1.0, 0.5, 0.125, 2.0)


def _per_tensor(c: Context) -> Shape:
    return c.pick(((), (), (1,)))


def _product(c: Context) -> tuple[Shape, Shape, Shape]:
    """The shapes of both factors, and of the second one's scale and zero point."""
    batch = tuple(c.integer(1, 3) for _ in range(c.pick((0, 0, 1, 2))))
    rows, depth, columns = c.shape(3)
    left = (depth,) if c.one_in(8) else (*broadcastable(c, batch), rows, depth)
    if c.one_in(8):
        return left, (depth,), _per_tensor(c)
    leading = broadcastable(c, batch)
    per_column = (*leading, 1, columns) if leading else (columns,)
    return left, (*leading, depth, columns), per_column if c.one_in(2) else _per_tensor(c)


@declare("DynamicQuantizeLinear")
def dynamic_quantize(c: Context) -> Call:
    return Call(Data(any_shape(c)))


@declare("MatMulInteger")
def integer_product(c: Context) -> Call:
    left, right, parameters = _product(c)
    return Call(Data(left), Data(right), c.optional(Data(_per_tensor(c))), c.optional(Data(parameters)))


@declare("QLinearMatMul")
def quantized_product(c: Context) -> Call:
    left, right, parameters = _product(c)
    single = _per_tensor(c)
    return Call(
        a=Data(left),
        a_scale=Scalar(_SCALES, single),
        a_zero_point=Data(single),
        b=Data(right),
        b_scale=Data(parameters, _SCALES),
        b_zero_point=Data(parameters),
        y_scale=Scalar(_SCALES, single),
        y_zero_point=Data(single),
    )


@declare("ConvInteger")
def integer_convolution(c: Context) -> Call:
    image, weights, attributes = convolution(c)
    zero_points = [c.optional(Data(_per_tensor(c))) for _ in range(2)]
    return Call(Data(image), Data(weights), *zero_points, **attributes)


@declare("QLinearConv")
def quantized_convolution(c: Context) -> Call:
    """The weights have one zero point, even if it is given for each filter. Zero selects the symmetric kernels."""
    image, weights, attributes = convolution(c)
    single = _per_tensor(c)
    parameters = weights[:1] if c.one_in(2) else single
    return Call(
        x=Data(image),
        x_scale=Scalar(_SCALES, single),
        x_zero_point=Data(single),
        w=Data(weights),
        w_scale=Data(parameters, _SCALES),
        w_zero_point=Scalar((0, 0, 1, 127), parameters),
        y_scale=Scalar(_SCALES, single),
        y_zero_point=Data(single),
        B=c.optional(Data(weights[:1], (0, 1, -3, 100, -1000))),
        **attributes,
    )
