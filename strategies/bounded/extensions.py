"""Steps in LinalgExt, and control flow."""

import numpy as np

from ..sweeps import Sweep
from .operands import ARITHMETIC, Step, like, operand


def _topk(g: Sweep, x: str) -> str | None:
    axis = g.axis(x)
    return g.node("topk", x, axis=axis, k=min(g.choose.pick((2, 1, 3, 8)), *g.extents(x, axis)))


def _scatter(g: Sweep, x: str) -> str | None:
    choose = g.choose
    extents = g.extents(x, 0)
    accumulate = choose.integer(0, 1)
    count = choose.pick((3, 1, 7, "m")) if accumulate else max(1, min(choose.pick((3, 1, 7)), *extents))

    def rows(shape: tuple[int, ...], at: int) -> np.ndarray:
        return (extents[at] - 1 - np.arange(shape[0]) * (1 + accumulate))[:, None] % (extents[at] or 1)

    updates = operand(g, [count, *g.dims(x)[1:]], g.dtype(x))
    return updates and g.node("scatter", x, g.input([count, 1], "int32", rows), updates, accumulate=accumulate)


def _branch(g: Sweep, x: str) -> str | None:
    choose = g.choose
    other = like(g, x)
    otherwise = {} if choose.one_in(2) else {"otherwise": choose.pick(ARITHMETIC)}
    on = choose.pick(("element", "extent"))
    return other and g.node("branch", x, other, on=on, then=choose.pick(ARITHMETIC), **otherwise)


def _loop(g: Sweep, x: str) -> str | None:
    choose = g.choose
    other = like(g, x)
    trips = {} if choose.one_in(2) else {"trips": choose.pick((2, 3, 1, 5, 0))}
    form, combine = choose.pick(("for", "while")), choose.pick(ARITHMETIC)
    return other and g.node("loop", x, other, form=form, combine=combine, swap=choose.integer(0, 1), **trips)


STEPS: dict[str, Step] = {
    "sort": lambda g, x: g.node("sort", x, axis=g.axis(x), descending=g.choose.integer(0, 1)),
    "topk": _topk,
    "scan": lambda g, x: g.node("scan", x, axis=g.axis(x), inclusive=g.choose.integer(0, 1)),
    "scatter": _scatter,
    "branch": _branch,
    "loop": _loop,
    "recurrence": lambda g, x: g.node("recurrence", x, combine=g.choose.pick(("Add", "Max", "Sub"))),
}
