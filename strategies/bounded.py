"""Small tensor programs whose dimensions are dynamic and bounded, in ONNX's operators."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from ..oracles.checked import INT64
from ..oracles.tensor import Case
from ..oracles.tensor.onnx import ONNX
from ..oracles.tensor.onnx.types import TYPE_CODES
from .allocations import bound_of_kind
from .chooser import Chooser, chosen
from .sweeps import Dim, Sweep
from .tensors import ramp

__all__ = ["bounded_cases"]

_OPSET = 18
_DTYPES = ("float32", "float32", "int32", "int32", "int64", "int8")
# Around the widths of vectors and tiles.
_SIZES = (2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65)
_BINARY = ("Add", "Sub", "Mul", "Max", "Min")
OPERATORS = (
    *_BINARY,
    *("Cast", "Concat", "Conv", "DequantizeLinear", "Div", "Flatten", "Gather", "Pad"),
    *("ReduceMax", "ReduceSum", "Shape", "Slice", "Transpose"),
)
"""Those that `bounded_cases` draws."""


def _tensor(g: Sweep) -> str:
    dims: list[Dim] = [g.choose.pick((4, 3, 2, 6, 9, 16, 1)) for _ in range(g.choose.pick((1, 2, 2, 3, 3)))]
    for symbol in ("n", "m")[: g.choose.pick((1, 1, 1, 0, 2))]:
        dims[g.choose.integer(0, len(dims) - 1)] = symbol
    return g.input(dims, g.choose.pick(_DTYPES))


def _slice(g: Sweep, x: str) -> str | None:
    choose, axis = g.choose, g.axis(x)
    step = choose.pick((1, 1, 1, 2, 2, 3, 1, 2, -1, -2))
    start, end = choose.pick((0, 1, 0, 2, -2, -3)), choose.pick((INT64.max, INT64.max, -1, 2, 5))
    ends = (start, end) if step > 0 else (-1 - max(start, 0), choose.pick((INT64.min, 0)))
    return g.node("Slice", x, *(g.constant([each]) for each in (*ends, axis, step)))


def _pick_one(g: Sweep, x: str) -> str | None:
    """A slice that drops its axis."""
    axis = g.axis(x)
    at = g.choose.integer(0, max(0, min(g.extents(x, axis)) - 1))
    return g.node("Gather", x, g.constant(at), axis=axis) if g.rank(x) > 1 else None


def _gather(g: Sweep, x: str) -> str | None:
    axis, stride = g.choose.pick((0, g.axis(x))), g.choose.pick((5, 1, 3))
    extents = g.extents(x, axis)
    dims = [g.choose.pick((4, "m", 1, 7))]
    at = g.input(
        dims, g.choose.pick(("int64", "int32")), lambda shape, k: ramp(shape, "int64") * stride % (extents[k] or 1)
    )
    return g.node("Gather", x, at, axis=axis)


def _pad(g: Sweep, x: str) -> str | None:
    amounts = [g.choose.pick((0, 1, 0, 2, 3)) for _ in range(2 * g.rank(x))]
    return (
        g.node("Pad", x, g.constant(amounts), g.constant(g.choose.pick((0, 7)), g.dtype(x))) if any(amounts) else None
    )


def _elementwise(g: Sweep, x: str) -> str | None:
    """With itself, a constant, or a row that is broadcast."""
    choose, lengths = g.choose, set(g.extents(x, -1))
    others = [x, g.constant(choose.pick((2, -3, 1)), g.dtype(x))]
    others += [g.input([*lengths], g.dtype(x))] if len(lengths) == 1 else []
    return g.node(choose.pick(_BINARY), *choose.shuffled([x, choose.pick(others)]))


def _concat(g: Sweep, x: str) -> str | None:
    """Of values that are made from one tensor, and so may come from one operation."""
    choose, parts, other = g.choose, [x], g.choose.pick((x, g.constant(3, g.dtype(x))))
    for op in choose.shuffled(_BINARY[:3])[: choose.pick((2, 2, 1))]:
        parts += filter(None, [g.node(op, x, other if choose.one_in(2) else choose.pick((other, parts[-1])))])
    return g.node("Concat", *choose.shuffled(parts[-2:] if not choose.one_in(4) else parts), axis=g.axis(x))


def _transpose(g: Sweep, x: str) -> str | None:
    order = g.choose.shuffled(range(g.rank(x))[::-1])
    return g.node("Transpose", x, perm=tuple(order)) if order != sorted(order) else None


def _reduce(g: Sweep, x: str) -> str | None:
    return (
        g.node(g.choose.pick(("ReduceSum", "ReduceMax")), x, g.constant([g.axis(x)]), keepdims=0)
        if g.dtype(x) != "int8"
        else None
    )


def _cast(g: Sweep, x: str) -> str | None:
    return g.node("Cast", x, to=TYPE_CODES[g.choose.pick([each for each in _DTYPES if each != g.dtype(x)])])


def _flatten(g: Sweep, x: str) -> str | None:
    return g.node("Flatten", x, axis=g.choose.integer(1, 2)) if g.rank(x) > 2 else None


_STEPS: tuple[Callable[[Sweep, str], str | None], ...] = (
    *(_slice, _slice, _pick_one, _pick_one, _gather, _gather, _pad, _pad, _concat, _concat),
    *(_elementwise, _transpose, _reduce, _cast, _flatten),
)


def _chain(g: Sweep) -> None:
    x = _tensor(g)
    for _ in range(g.choose.pick((2, 1, 2, 3, 3))):
        x = (g.rank(x) and g.choose.pick(_STEPS)(g, x)) or x


def _view_then_read(g: Sweep) -> None:
    """A view, and a consumer that it may be folded into."""
    x = g.input(
        [g.choose.pick((9, "n", 4)), g.choose.pick((3, 2, "m")), g.choose.pick((16, 4, 5))], g.choose.pick(_DTYPES)
    )
    view = g.choose.pick((_pick_one, _pick_one, _slice, _transpose))(g, x) or x
    g.choose.pick((_gather, _gather, _gather, _pad, _reduce, _slice))(g, view)


def _dimensions(g: Sweep) -> None:
    choose = g.choose
    pool = [name for symbol in "nm" if (name := g.node("Shape", g.input([symbol], "float32"), start=0, end=1))]
    for _ in range(choose.integer(1, 3)):
        operands = [
            pool[-1],
            g.constant([choose.pick((2, -1, 7, -3, 1 << 31))]) if choose.one_in(4) else choose.pick(pool),
        ]
        pool += filter(
            None,
            [g.node(choose.pick(("Sub", "Add", "Sub", "Add", "Mul", "Max", "Min", "Div")), *choose.shuffled(operands))],
        )
    if choose.one_in(2):
        g.node("Add", g.input([choose.pick(("n", 3))], "int64"), pool[-1])


def _convolution(g: Sweep) -> None:
    choose, side, window = g.choose, g.choose.pick((4, 7, 8, 14)), g.choose.pick((1, 1, 1, 3))
    channels = choose.pick([each for each in (4, 3, 16, 64, 256) if each * side * side * max(g.sizes["n"]) < 1 << 16])
    x = g.input(["n", channels, side, side], "int8")
    x = (
        g.node("Cast", x, to=1)
        if choose.one_in(2)
        else g.node("DequantizeLinear", x, g.constant(0.5, "float32"), g.constant(choose.pick((0, 1)), "int8"))
    )
    weights = g.input(
        [choose.pick((4, 1, 8, 32)), channels, window, window], "float32", lambda shape, _: ramp(shape, "int64") % 5 - 2
    )
    if x:
        g.node("Conv", x, weights, strides=(choose.pick((2, 2, 1, 3)),) * 2)


def bounded_cases() -> st.SearchStrategy[Case]:
    """Slices, pads, concatenations, gathers, casts, reductions, arithmetic on dimensions, and quantized convolutions.

    Each is valid on a sweep of sizes. The options `least` and `bound` hold of every dynamic dimension of the inputs;
    `bound` is tight, loose, the default 2^53 - 1, or absent. Shrinks towards one slice.
    """

    def generate(choose: Chooser) -> Case:
        motif = choose.pick((_chain,) * 5 + (_view_then_read, _view_then_read, _dimensions, _convolution, _convolution))
        pool, least = (2, 3) if motif is _convolution else _SIZES, 0 if choose.one_in(8) else choose.pick((1, 1, 3))
        sizes = {symbol: [*(max(least, choose.pick(pool)) for _ in range(4)), least] for symbol in "nm"}
        g = Sweep(choose, ONNX, _OPSET, sizes)
        motif(g)
        if not g.nodes:
            g.node("Add", *[_tensor(g)] * 2)
        bound = bound_of_kind(
            choose, choose.pick(("none", "tight", "loose", "loose", "default")), int(np.max([*sizes.values()]))
        )
        return replace(g.case({}), options={} if bound is None else {"least": str(least), "bound": str(bound)})

    return chosen(generate)
