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

_LONG = tuple(1 << power for power in range(11, 16))  # A compiler splits a loop of this many steps.

OPERATORS = """
    add amax arange argmax cat cumsum embedding flatten flip floordiv gather index index_select iota less mod mul
    pad repeat_interleave roll scatter select size slice sub sum take transpose unfold where
""".split()  # noqa: SIM905
"""Those that `compile_cases` draws."""


def _tensor(g: Sweep) -> str:
    """With few input sets, there is room for a long axis."""
    choose = g.choose
    dims: list[Dim] = [choose.pick((3, 2, 4, 5, 1)) for _ in range(choose.pick((0, 1, 1, 2)))]
    dims.append(choose.pick(_LONG) if len(g.sizes["n"]) == 1 else "n")
    return g.input(choose.shuffled(dims), choose.pick(("float32", "int64")))


def _operand(g: Sweep, x: str) -> str:
    """Mostly small, or else one whose product with a small number needs more than 32 bits. A number, or a tensor."""
    choose = g.choose
    value = choose.pick((2, 3, 4, 5, 8))
    if choose.one_in(6):
        value = 2**31 // choose.integer(1, 4) + choose.integer(-1, 1)
    value *= choose.pick((1, 1, -1))
    return g.constant([value] if choose.one_in(4) and g.rank(x) else value)


def _arithmetic(g: Sweep, x: str | None) -> str | None:
    for _ in range(g.choose.pick((2, 2, 1, 3))):
        op = g.choose.pick(("floordiv", "floordiv", "floordiv", "mod", "mod", "sub", "mul", "mul", "add"))
        x = x and (g.node(op, x, _operand(g, x)) or x)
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


MOVES: tuple[Callable[[Sweep, str], str | None], ...] = (
    *(_slice, _slice, _pad, _pad),
    *[lambda g, x: g.node("transpose", x, a=g.axis(x), b=-1) if g.rank(x) > 1 else None] * 2,
    lambda g, x: g.node("select", x, dim=g.axis(x), index=g.choose.pick((0, -1, 1))) if g.rank(x) > 1 else None,
    lambda g, x: g.node("flatten", x) if g.rank(x) > 1 else None,
    lambda g, x: g.node("flip", x, dim=g.axis(x)),
    lambda g, x: g.node("roll", x, shift=g.choose.pick((1, -2, 5)), dim=g.axis(x)),
    lambda g, x: g.node("cat", x, x, dim=g.axis(x)),
    lambda g, x: g.node("unfold", x, dim=g.axis(x), size=2, step=g.choose.pick((1, 2, 3))),
    lambda g, x: g.node("repeat_interleave", x, count=g.choose.pick((2, 3)), dim=g.axis(x)),
)
"""The steps that compute nothing."""
_STEPS = (
    *MOVES,
    *(_mask, _computed_index, _arithmetic),
    *[lambda g, x: g.node(g.choose.pick(("sum", "amax", "sum", "cumsum")), x, dim=g.axis(x))] * 3,
    lambda g, x: g.node("argmax", x),
)


def _source(g: Sweep) -> str | None:
    """An input, or arithmetic on its size or on a range, which a compiler may do in an index type."""
    style = g.choose.integer(0, 6)
    if style < 3:
        return _tensor(g)
    if style == 3:
        return _arithmetic(g, g.node("arange", start=0, end=g.choose.integer(2, 40), step=1))
    x = g.input(["n"], "int64")
    if style == 4:
        return _arithmetic(g, _counting(g, x, 0))
    value = _arithmetic(g, g.node("size", x, dim=0))
    return value and g.node("add", x, value)


def _chain(g: Sweep) -> None:
    count = len(g.nodes)
    x = _source(g)
    for _ in range(g.choose.pick((0, 1) if g.nodes[count:] else (2, 3, 1))):
        count = len(g.nodes)
        result = g.choose.pick(_STEPS)(g, x) if x and g.rank(x) else None
        if result is None:
            g.undo(count)
        x = result or x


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
        small = choose.pick(((), (), (), (1,), (1, 0)))
        style = choose.integer(0, 8)
        g = Sweep(choose, TORCH, 0, {"n": (2,) if style == 8 else (*_SIZES, *small)})
        if style in (6, 7):
            _given_index(g)
        else:
            for _ in range(choose.integer(1, 4)):
                with choose.part("chain"):
                    _chain(g)
        if not g.nodes:
            g.node("flip", _tensor(g), dim=0)
        return g.case({})

    return chosen(generate)
