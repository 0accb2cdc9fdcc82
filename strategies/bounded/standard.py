"""Steps in ONNX's operators."""

import functools

from ...oracles.checked import INT64
from ...oracles.tensor.onnx.types import TYPE_CODES
from ..sweeps import Sweep
from ..tensors import ramp
from .operands import ARITHMETIC, DTYPES, Step, like, operand


def _slice(g: Sweep, x: str) -> str | None:
    choose, axis = g.choose, g.axis(x)
    step = choose.pick((1, 1, 1, 2, 2, 3, 1, 2, 1, 1, -1, -2))
    start, end = choose.pick((0, 1, 0, 2, -2, -3)), choose.pick((INT64.max, INT64.max, -1, 2, 5))
    ends = (start, end) if step > 0 else (-1 - max(start, 0), choose.pick((INT64.min, 0)))
    return g.node("Slice", x, *(g.constant([number]) for number in (*ends, axis, step)))


def _gather(g: Sweep, x: str) -> str | None:
    """At one fixed position, which is a slice that drops its axis, or at positions that come as data."""
    choose, axis = g.choose, g.axis(x)
    extents = g.extents(x, axis)
    if choose.one_in(2) and g.rank(x) > 1:
        return g.node("Gather", x, g.constant(choose.integer(0, min(extents) - 1)), axis=axis)
    stride = choose.pick((5, 1, 3))
    positions = g.input(
        [choose.pick((4, "m", 1, 7))],
        choose.pick(("int64", "int32")),
        lambda shape, at: ramp(shape, "int64") * stride % (extents[at] or 1),
    )
    return g.node("Gather", x, positions, axis=axis)


def _pad(g: Sweep, x: str) -> str | None:
    amounts = [g.choose.pick((0, 1, 0, 0, 2, 3)) for _ in range(2 * g.rank(x))]
    if not any(amounts):
        return None
    return g.node("Pad", x, g.constant(amounts), g.constant(g.choose.pick((0, 7)), g.dtype(x)))


def _elementwise(op: str, g: Sweep, x: str) -> str | None:
    """With a tensor like it, a number, or a row that is broadcast. Now and then the operands have a second use."""
    choose = g.choose
    style = choose.integer(0, 2)
    if style == 0:
        other = like(g, x)
    elif style == 1:
        other = g.constant(choose.pick((2, -3, 1)), g.dtype(x))
    else:
        other = operand(g, g.dims(x)[-1:], g.dtype(x))
    if other is None:
        return None
    operands = choose.shuffled([x, other])
    if choose.one_in(3):
        g.node(choose.pick(ARITHMETIC), *operands)
    return g.node(op, *operands)


def _concat(g: Sweep, x: str) -> str | None:
    """With earlier values that fit, or with new ones of any extent along the axis."""
    choose, axis = g.choose, g.axis(x)
    fitting = [name for name in reversed(g.values) if g.dtype(name) == g.dtype(x) and g.dims(name) == g.dims(x)]
    parts = [x]
    for _ in range(choose.pick((1, 1, 2))):
        dims = g.dims(x)
        dims[axis] = choose.pick((1, 2, 5, "m"))
        parts += filter(None, [operand(g, dims, g.dtype(x)) if choose.one_in(3) else choose.pick(fitting)])
    return g.node("Concat", *choose.shuffled(parts), axis=axis)


def _transpose(g: Sweep, x: str) -> str | None:
    order = g.choose.shuffled(range(g.rank(x))[::-1])
    return g.node("Transpose", x, perm=tuple(order)) if order != sorted(order) else None


def _reduce(op: str, g: Sweep, x: str) -> str | None:
    if g.dtype(x) in ("int8", "int16") or (op == "ReduceMax" and not all(value.size for value in g.values[x])):
        return None
    return g.node(op, x, g.constant([g.axis(x)]), keepdims=0)


def _cast(g: Sweep, x: str) -> str | None:
    return g.node("Cast", x, to=TYPE_CODES[g.choose.pick([dtype for dtype in DTYPES if dtype != g.dtype(x)])])


def _flatten(g: Sweep, x: str) -> str | None:
    return g.node("Flatten", x, axis=g.choose.integer(1, 2)) if g.rank(x) > 2 else None


def _dequantize(g: Sweep, x: str) -> str | None:
    if g.dtype(x) != "int8":
        return None
    scale = g.constant(g.choose.pick((0.5, 2, 1)), "float32")
    return g.node("DequantizeLinear", x, scale, g.constant(g.choose.pick((0, 1, -2)), "int8"))


def _conv(g: Sweep, x: str) -> str | None:
    """Other types are converted first."""
    choose = g.choose
    if g.rank(x) != 4:
        return None
    window = [choose.integer(1, min(3, *g.extents(x, axis))) for axis in (2, 3)]
    weights = operand(g, [choose.pick((4, 1, 8, 32)), g.dims(x)[1], *window], "float32")
    data = x if g.dtype(x) == "float32" else g.node("Cast", x, to=TYPE_CODES["float32"])
    return data and weights and g.node("Conv", data, weights, strides=(choose.integer(1, 3), choose.integer(1, 3)))


def _dimensions(g: Sweep, x: str) -> str | None:
    """Arithmetic on one extent of the value, and one of a new input."""
    choose, axis = g.choose, g.axis(x)
    own = g.node("Shape", x, start=axis, end=axis + 1)
    other = g.node("Shape", g.input([choose.pick("mn")], "float32"), start=0, end=1)
    pool = list(filter(None, (own, other)))
    for _ in range(choose.integer(1, 3)):
        second = g.constant([choose.pick((2, -1, 7, -3, 1 << 31))]) if choose.one_in(4) else choose.pick(pool)
        op = choose.pick((*ARITHMETIC, "Add", "Sub", "Div"))
        pool += filter(None, [g.node(op, *choose.shuffled([pool[-1], second]))])
    return pool[-1]


STEPS: dict[str, Step] = {
    "Slice": _slice,
    "Gather": _gather,
    "Pad": _pad,
    **{op: functools.partial(_elementwise, op) for op in ARITHMETIC},
    "Concat": _concat,
    "Transpose": _transpose,
    **{op: functools.partial(_reduce, op) for op in ("ReduceSum", "ReduceMax")},
    "Cast": _cast,
    "Flatten": _flatten,
    "DequantizeLinear": _dequantize,
    "Conv": _conv,
    "Shape": _dimensions,
}
