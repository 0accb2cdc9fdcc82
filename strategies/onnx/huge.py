"""Calls in which an input or a result has more than 2^31 elements."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption

from ...oracles.tensor.case import Shape
from ...oracles.tensor.onnx.marked import MOST_VALUE, Marked, MarkedCall, results
from ...oracles.tensor.onnx.types import ALL_CODES
from ..chooser import Chooser, chosen

MOST_RESULT_BYTES = 5 << 29
"""Results take real memory. An input takes none, since its zeros are never written."""

_BYTES = ("uint8", "int8")
_ANY = ("uint8", "float32", "float16")
_SHORT_EXTENTS = (2, 1, 3, 8, 33)
_LONG_EXTENTS = (1000, 2**16)


class _Draft:
    def __init__(self, choose: Chooser, op: str, size: int) -> None:
        self.choose = choose
        self.op = op
        self.size = size

    def shape(self, low: int = 1, high: int = 3, parts: int = 1) -> Shape:
        """`parts` of them together have just over `size` elements."""
        extents = [self.choose.pick(_SHORT_EXTENTS) for _ in range(self.choose.integer(low, high) - 1)]
        if extents and self.choose.one_in(2) and self.size > max(_LONG_EXTENTS) ** 1.5:
            extents[0] = self.choose.pick(_LONG_EXTENTS)
        longest = self.size // (parts * math.prod(extents)) + self.choose.integer(1, 3)
        return tuple(self.choose.shuffled([longest, *extents]))

    def tensor(self, dtypes: Sequence[str], shape: Shape, also: Sequence[int] = ()) -> Marked:
        """It is marked at both ends, on both sides of `size` and of its half, at `also`, and at one other place."""
        dtype = self.choose.pick(dtypes)
        count = math.prod(shape)
        edges = [edge + step for edge in (self.size // 2, self.size) for step in (-1, 0, 1)]
        places = sorted({0, count - 1, count * self.choose.integer(1, 96) // 97, *edges, *also})
        most = 1 if dtype == "bool" else MOST_VALUE
        first = self.choose.integer(0, MOST_VALUE - 1)
        marks = [(place, (first + number) % most + 1) for number, place in enumerate(places) if place < count]
        return Marked(dtype, shape, tuple(marks))

    def axis(self, shape: Shape) -> int:
        return self.choose.integer(0, len(shape) - 1)

    def marked_index(self, x: Marked) -> tuple[int, ...]:
        return self.choose.pick(x.entries[::-1])[0]

    def broadcast_shape(self, shape: Shape) -> Shape:
        """Only short axes are broadcast, so that the result has few marks too."""
        is_repeated = [extent <= max(_SHORT_EXTENTS) and self.choose.one_in(2) for extent in shape]
        return tuple(1 if repeated else extent for repeated, extent in zip(is_repeated, shape, strict=True))

    def call(self, *given: Marked | Sequence[int], **attributes: int | tuple[int, ...]) -> MarkedCall:
        tensors = tuple(each for each in given if isinstance(each, Marked))
        operands = tuple(tuple(each) for each in given if not isinstance(each, Marked))
        return MarkedCall(self.op, tensors, operands, attributes)


def _unary(d: _Draft) -> MarkedCall:
    return d.call(d.tensor(("int8",), d.shape()))


def _cast(d: _Draft) -> MarkedCall:
    return d.call(d.tensor(_ANY, d.shape()), to=ALL_CODES[d.choose.pick(("int8", "bool"))])


def _binary(d: _Draft) -> MarkedCall:
    x = d.tensor(("float32", "int32") if d.op == "Greater" else _BYTES, d.shape())
    return d.call(*d.choose.shuffled([x, d.tensor([x.dtype], d.broadcast_shape(x.shape))]))


def _where(d: _Draft) -> MarkedCall:
    shape = d.shape()
    return d.call(d.tensor(["bool"], d.broadcast_shape(shape)), *(d.tensor(["uint8"], shape) for _ in range(2)))


def _transpose(d: _Draft) -> MarkedCall:
    x = d.tensor(_BYTES, d.shape(2, 4))
    return d.call(x, perm=tuple(d.choose.shuffled(range(len(x.shape))[::-1])))


def _concat(d: _Draft) -> MarkedCall:
    parts = d.choose.integer(2, 3)
    shape = d.shape(parts=parts)
    return d.call(*(d.tensor(["uint8"], shape) for _ in range(parts)), axis=d.axis(shape))


def _split(d: _Draft) -> MarkedCall:
    x = d.tensor(_BYTES, d.shape())
    axis = d.axis(x.shape)
    cut = d.marked_index(x)[axis]
    return d.call(x, [cut, x.shape[axis] - cut], axis=axis)


def _slice(d: _Draft) -> MarkedCall:
    x = d.tensor(_ANY, d.shape())
    axis = d.axis(x.shape)
    step = d.choose.pick((1, -1, 2, 1000, -1000))
    end = x.shape[axis] if step > 0 else -x.shape[axis] - 1
    return d.call(x, [d.marked_index(x)[axis]], [end], [axis], [step])


def _pad(d: _Draft) -> MarkedCall:
    x = d.tensor(_BYTES, d.shape())
    return d.call(x, [d.choose.integer(0, 2) if extent > max(_SHORT_EXTENTS) else 0 for extent in x.shape * 2])


def _gather(d: _Draft) -> MarkedCall:
    x = d.tensor(_ANY, d.shape())
    axis = d.axis(x.shape)
    offsets = [d.choose.pick((0, x.shape[axis])) for _ in range(d.choose.integer(1, 3))]
    return d.call(x, [d.marked_index(x)[axis] - offset for offset in offsets], axis=axis)


def _gather_nd(d: _Draft) -> MarkedCall:
    x = d.tensor(_ANY, d.shape())
    return d.call(x, d.marked_index(x)[: d.axis(x.shape) + 1])


def _tile(d: _Draft) -> MarkedCall:
    count = d.choose.pick((2, 3, 64))
    x = d.tensor(_BYTES, d.shape(parts=count))
    axis = d.axis(x.shape)
    return d.call(x, [count if each == axis else 1 for each in range(len(x.shape))])


def _expand(d: _Draft) -> MarkedCall:
    shape = d.shape(2)
    return d.call(d.tensor(_BYTES, d.broadcast_shape(shape)), shape)


def _trilu(d: _Draft) -> MarkedCall:
    return d.call(d.tensor(["bool"], d.shape(2)), upper=d.choose.integer(0, 1))


def _reduce(d: _Draft) -> MarkedCall:
    x = d.tensor(("float32", "uint8") if d.op == "ReduceMax" else ("float32", "int32"), d.shape())
    return d.call(x, sorted({d.axis(x.shape), d.axis(x.shape)}))


def _arg_max(d: _Draft) -> MarkedCall:
    x = d.tensor(("float32", *_BYTES), d.shape())
    return d.call(x, axis=d.axis(x.shape))


def _pool(d: _Draft) -> MarkedCall:
    if d.op == "GlobalMaxPool":
        return d.call(d.tensor(["float32"], d.shape(3, 4)))
    x = d.tensor(("float32", *_BYTES), d.shape(3, 4))
    window = tuple(min(extent, d.choose.pick((8, 3, 64))) for extent in x.shape[2:])
    return d.call(x, kernel_shape=window, strides=window)


def _product(d: _Draft) -> MarkedCall:
    a = d.tensor(["uint8" if d.op == "MatMulInteger" else "float32"], d.shape(2, 2 if d.op == "Gemm" else 3))
    columns = d.choose.integer(1, 2)
    meeting = [index[-1] * columns for index, _ in a.entries]
    return d.call(a, d.tensor([a.dtype], (a.shape[-1], columns), meeting))


_GENERATORS: dict[str, Callable[[_Draft], MarkedCall]] = {
    **dict.fromkeys(("ReduceMax", "ReduceSum", "ReduceL1"), _reduce),
    **dict.fromkeys(("Abs", "Neg", "Relu", "Sign"), _unary),
    **dict.fromkeys(("Add", "Mul", "Max", "Min", "Greater", "BitwiseXor"), _binary),
    **dict.fromkeys(("MaxPool", "GlobalMaxPool"), _pool),
    **dict.fromkeys(("MatMul", "MatMulInteger", "Gemm"), _product),
    "Cast": _cast,
    "Where": _where,
    "Transpose": _transpose,
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "Pad": _pad,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "Tile": _tile,
    "Expand": _expand,
    "Trilu": _trilu,
    "ArgMax": _arg_max,
}
OPERATORS = tuple(_GENERATORS)


def huge_calls(
    ops: Sequence[str] = OPERATORS, sizes: Sequence[int] = (2**31, 2**31, 2**32)
) -> st.SearchStrategy[MarkedCall]:
    """A valid call of one of `ops`, whose largest tensor has just over one of `sizes` elements.

    Shrinks towards the first size and a low rank.
    """

    def generate(choose: Chooser) -> MarkedCall:
        op = choose.pick(ops)
        call = _GENERATORS[op](_Draft(choose, op, choose.pick(sizes)))
        if sum(map(byte_size, results(call))) > MOST_RESULT_BYTES:
            raise UnsatisfiedAssumption
        return call

    return chosen(generate)


def byte_size(tensor: Marked) -> int:
    return tensor.size * np.dtype(tensor.dtype).itemsize
