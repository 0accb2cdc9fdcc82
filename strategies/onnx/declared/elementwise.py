"""Operators that compute each element of the result from the same element of their inputs."""

from ....oracles.tensor.case import Shape, numpy_dtype
from ....oracles.tensor.onnx.types import ALL_CODES
from ...roles import Choice, Data, Flag, Scalar
from ..calls import Call, Context, declare

_COEFFICIENTS = (1.0, 0.5, 2.0, 0.125)


def any_shape(c: Context) -> Shape:
    """Now and then a scalar, or empty."""
    return c.shape(c.rank(), low=0)


def broadcastable(c: Context, shape: Shape) -> Shape:
    """One that broadcasts to `shape`."""
    if not c.one_in(2):
        return shape
    return tuple(1 if c.one_in(3) else extent for extent in shape[c.integer(0, len(shape)) :])


@declare(
    "Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Erf Exp Floor IsNaN Log Reciprocal Round Sigmoid Sign "
    "Sin Sinh Softplus Softsign Sqrt Tan Tanh MemcpyFromHost MemcpyToHost"
)
def unary(c: Context) -> Call:
    if c.op.startswith("Memcpy"):  # Their schemas take any type.
        c.dtype(among=("float32", "float16", "int64", "uint8", "bool"))
    return Call(Data(any_shape(c)))


@declare("Celu Elu HardSigmoid LeakyRelu Selu Shrink ThresholdedRelu Scale")
def activation(c: Context) -> Call:
    return Call(Data(any_shape(c)), **{name: c.optional(Scalar(_COEFFICIENTS)) for name in c.overload.attributes})


@declare("Affine ParametricSoftplus ScaledTanh")
def activation_without_defaults(c: Context) -> Call:
    return Call(Data(any_shape(c)), alpha=Scalar(_COEFFICIENTS), beta=Scalar(_COEFFICIENTS))


@declare("Gelu")
def gelu(c: Context) -> Call:
    return Call(Data(any_shape(c)), approximate=c.optional(Choice(("none", "tanh"))))


@declare("IsInf")
def is_inf(c: Context) -> Call:
    return Call(Data(any_shape(c)), detect_negative=c.optional(Flag()), detect_positive=c.optional(Flag()))


@declare("BitCast")
def bit_cast(c: Context) -> Call:
    """Not to bool, which has only two valid bytes."""
    source = c.dtype()
    width = numpy_dtype(source).itemsize
    targets = [each.dtype for each in c.allowed("T2") if each.dtype != "bool"]
    fitting = [ALL_CODES[name] for name in targets if numpy_dtype(name).itemsize == width]
    return Call(Data(any_shape(c)), to=Choice([ALL_CODES[name] for name in targets], c.pick(fitting)))


@declare("BitwiseAnd BitwiseOr BitwiseXor Xor StringConcat")
def binary(c: Context) -> Call:
    shape = any_shape(c)
    return Call(Data(broadcastable(c, shape)), Data(broadcastable(c, shape)))


@declare("BitShift")
def bit_shift(c: Context) -> Call:
    shape = any_shape(c)
    bits = 8 * numpy_dtype(c.dtype()).itemsize
    return Call(
        Data(broadcastable(c, shape)),
        Data(broadcastable(c, shape), (1, 0, 2, bits // 2, bits - 1)),
        direction=Choice(("LEFT", "RIGHT")),
    )


@declare("Pow")
def power(c: Context) -> Call:
    """A power of integers is defined only while it fits."""
    shape = any_shape(c)
    is_integer = "int" in c.dtype()
    base = Data(broadcastable(c, shape), (2, 1, 0, -1, 3, -7) if is_integer else None)
    exponents = (2, 3, 1, 0) if is_integer else (2, 3, 1, 0, -1, 0.5)
    return Call(base, Data(broadcastable(c, shape), exponents))


@declare("PRelu")
def prelu(c: Context) -> Call:
    shape = any_shape(c)
    return Call(Data(shape), Data(broadcastable(c, shape)))


@declare("Mean")
def mean(c: Context) -> Call:
    shape = any_shape(c)
    return Call(*(Data(broadcastable(c, shape) if c.opset >= 8 else shape) for _ in range(c.integer(1, 4))))
