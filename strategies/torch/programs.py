"""Programs to compile once and run on many sizes. Each has several results that do not depend on each other."""

from collections.abc import Callable

import numpy as np
from hypothesis import strategies as st

from ...oracles.checked import INT64
from ...oracles.tensor import Case
from ...oracles.tensor.torch import TORCH
from ..chooser import Chooser, chosen
from ..sweeps import Dim, Sweep
from ..tensors import ramp

# The first is what the compiler sees. Then every remainder of a vector, and the neighbours of each block size.
_SIZES = (37, *range(2, 36), *(2**power + step for power in (6, 7, 8, 10) for step in (-1, 0, 1)))

OPERATORS = """
    add amax arange argmax cat cumsum embedding flatten flip floordiv gather index index_select iota less mod mul neg_
    pad repeat_interleave roll scatter size slice sub sum take transpose unfold where
""".split()  # noqa: SIM905
"""Those that `compile_cases` draws."""


def _tensor(g: Sweep, dtype: str = "") -> str:
    dims: list[Dim] = g.choose.shuffled(
        ["n", *(g.choose.pick((3, 2, 4, 5)) for _ in range(g.choose.pick((0, 1, 1, 2))))]
    )
    return g.input(dims, dtype or g.choose.pick(("float32", "int64")))


def _small(g: Sweep) -> str:
    return g.constant(g.choose.pick((2, 3, 4, 5, 8)) * g.choose.pick((1, 1, -1)))


def _arithmetic(g: Sweep, x: str | None) -> str | None:
    for _ in range(g.choose.pick((2, 2, 1, 3))):
        x = x and g.node(
            g.choose.pick(("floordiv", "floordiv", "floordiv", "mod", "mod", "sub", "mul", "add")), x, _small(g)
        )
    return x


def _counting(g: Sweep, x: str, axis: int) -> str | None:
    return (size := g.node("size", x, dim=axis)) and g.node("iota", size)


def _slice(g: Sweep, x: str) -> str | None:
    ends = {"start": g.choose.pick((1, 0, 2, -2, -5)), "end": g.choose.pick((INT64.max, INT64.max, -1))}
    return g.node("slice", x, dim=g.axis(x), **ends, step=g.choose.pick((1, 2, 3)))


def _pad(g: Sweep, x: str) -> str | None:
    mode = (
        g.choose.pick(("constant", "constant", "reflect", "replicate", "circular"))
        if g.dtype(x) == "float32"
        else "constant"
    )
    pads = g.choose.pick(((1, 0), (0, 1), (1, 1), (3, 2), (-1, 2)))
    return g.node("pad", x, pads=pads, mode=mode) or g.node("pad", x, pads=(1, 0), mode="constant")


def _mask(g: Sweep, x: str) -> str | None:
    position = _arithmetic(g, _counting(g, x, g.rank(x) - 1))
    mask = position and g.node("less", position, g.constant(g.choose.pick((1, 0, 2, -1))))
    return mask and g.node("where", mask, x, g.constant(0))


def _computed_index(g: Sweep, x: str) -> str | None:
    position, size = _arithmetic(g, _counting(g, x, 0)), g.node("size", x, dim=0)
    index = position and size and g.node("mod", position, size)
    return index and g.node("index", x, index)


_STEPS: tuple[Callable[[Sweep, str], str | None], ...] = (
    *(_slice, _slice, _pad, _pad, _mask, _computed_index),
    lambda g, x: g.node("transpose", x, a=0, b=-1) if g.rank(x) > 1 else None,
    lambda g, x: g.node("flatten", x) if g.rank(x) > 1 else None,
    lambda g, x: g.node("flip", x, dim=g.axis(x)),
    lambda g, x: g.node("roll", x, shift=g.choose.pick((1, -2, 5)), dim=g.axis(x)),
    lambda g, x: g.node("cat", x, x, dim=g.axis(x)),
    lambda g, x: g.node("unfold", x, dim=g.axis(x), size=2, step=g.choose.pick((1, 2, 3))),
    lambda g, x: g.node("repeat_interleave", x, count=g.choose.pick((2, 3)), dim=g.axis(x)),
    lambda g, x: g.node(g.choose.pick(("sum", "amax", "sum", "cumsum")), x, dim=g.axis(x)),
)


def _views(g: Sweep) -> None:
    x = _tensor(g)
    for _ in range(g.choose.pick((2, 3, 1))):
        x = (g.rank(x) and g.choose.pick(_STEPS)(g, x)) or x


def _sizes(g: Sweep) -> None:
    x = g.input(["n"], "int64")
    if value := _arithmetic(g, g.node("size", x, dim=0)):
        g.node("add", x, value)


def _positions(g: Sweep) -> None:
    """Arithmetic on a range, which a compiler may do in an index type. Some of it needs more than 32 bits."""
    choose = g.choose
    x = (
        g.node("arange", start=0, end=choose.pick((4, 9, 33)), step=1)
        if choose.one_in(2)
        else _counting(g, g.input(["n"], "int64"), 0)
    )
    large = choose.pick((1, -1)) * ((1 << choose.integer(29, 33)) - choose.pick((0, 1, 12345)))
    if x and choose.one_in(2):
        g.node(choose.pick(("mul", "mul", "add")), x, g.constant(choose.pick(([large], large))))
    else:
        _arithmetic(g, x)


def _position_of_largest(g: Sweep) -> None:
    """An index into a view, whose order is not that of the storage."""

    def distinct(shape: tuple[int, ...], _: int) -> np.ndarray:
        count = int(np.prod(shape))
        return np.roll(np.arange(count), count // 3 + 1).reshape(shape)

    x = g.input(g.choose.shuffled(["n", g.choose.pick((3, 2))]), "float32", distinct)
    x = g.node("neg_", x) if g.choose.one_in(2) else g.node("mul", x, _small(g))
    x = x and (g.node("transpose", x, a=0, b=1) if not g.choose.one_in(3) else g.choose.pick(_STEPS)(g, x))
    if x:
        g.node("argmax", x)


def _reduce_then_move(g: Sweep) -> None:
    """A reduction with few results and many terms, which a compiler splits, and a consumer that shifts its results."""
    long = 1 << g.choose.integer(11, 15)
    x = g.input([g.choose.pick((1, 1, 2, 3)), long], "float32", lambda shape, _: np.ones(shape))
    if reduced := g.node(g.choose.pick(("sum", "sum", "amax")), x, dim=-1):
        g.choose.pick((_pad, _pad, g.choose.pick(_STEPS)))(g, reduced)


def _given_index(g: Sweep) -> None:
    """In a few input sets, one index is just outside what eager allows."""
    op, sizes = (
        g.choose.pick(("index_select", "index_select", "index", "gather", "embedding", "scatter", "take")),
        g.sizes["n"],
    )

    def positions(shape: tuple[int, ...], at: int) -> np.ndarray:
        index, rows = ramp(shape, "int64") * 5 % (sizes[at] or 1), sizes[at] * (3 if op == "take" else 1)
        index.flat[-1] = {3: -1, 5: rows, 7: -rows - 1}.get(at % 16, 0)
        return index

    x, index = g.input(["n", 3], "float32"), g.input([4, 3] if op in ("gather", "scatter") else [4], "int64", positions)
    g.last(op, x, index, **({"dim": 0} if op in ("index_select", "gather", "scatter") else {}))


def compile_cases() -> st.SearchStrategy[Case]:
    """Views, pads, masks, reductions, and arithmetic on sizes and positions; or one operator with indices from data.

    There are some 50 input sets, sometimes with sizes 0 and 1. Shrinks towards one slice.
    """

    def generate(choose: Chooser) -> Case:
        motifs = (_views, _views, _views, _sizes, _sizes, _positions, _positions, _position_of_largest)
        alone = choose.pick((None,) * 6 + (_given_index, _given_index, _reduce_then_move))
        small = choose.pick(((), (), (), (1,), (1, 0)))
        g = Sweep(choose, TORCH, 0, {"n": (2,) if alone is _reduce_then_move else (*_SIZES, *small)})
        for motif in [alone] if alone else [choose.pick(motifs) for _ in range(choose.integer(1, 4))]:
            motif(g)
        if not g.nodes:
            g.node("flip", _tensor(g), dim=0)
        return g.case({})

    return chosen(generate)
