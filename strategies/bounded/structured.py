"""Steps in `linalg.generic` and linalg's named operations."""

import functools
import string

from ...oracles.tensor.linalg import maps as indexing
from ...oracles.tensor.onnx.types import TYPE_CODES
from ..sweeps import Dim, Sweep
from .operands import EXTENTS, Step, operand

_SUBSCRIPTS = (*["loop"] * 8, "fixed", "strided", "window", "diagonal")
_WIDER = {
    "int8": ("int32", "int32", "int32", "float32", "int16"),
    "int16": ("int32", "int32", "int16"),
    "float16": ("float32", "float32", "float16"),
}


def _result_type(g: Sweep, x: str) -> str:
    return g.choose.pick(_WIDER.get(g.dtype(x), (g.dtype(x),)))


def _named(op: str, g: Sweep, x: str) -> str | None:
    """The value is the first operand. The second gets whatever extents that leaves open."""
    choose = g.choose
    forms = [form for form, text in indexing.NAMED[op].items() if text.partition("|")[0].count(",") + 1 == g.rank(x)]
    if not forms:
        return None
    form = choose.pick(forms + ["matmul"] * 2 * forms.count("matmul"))
    spatial = range(indexing.spatial_axes(op, form))
    strides = tuple(choose.pick((1, 1, 2, 3)) for _ in spatial)
    dilations = tuple(choose.pick((1, 1, 1, 2)) for _ in spatial)
    maps = indexing.of_named(op, form, strides, dilations)
    first, second = maps.operands
    extents: dict[str | None, Dim] = {subscript.loop: dim for subscript, dim in zip(first, g.dims(x), strict=True)}
    for axis, subscript in enumerate(first):
        if subscript.loop is None:
            _, (window, dilation) = subscript.factors.items()
            extents[window] = min(choose.pick((3, 1, 2, 3, 5)), max(0, min(g.extents(x, axis)) - 1) // dilation + 1)
    dims = [extents.setdefault(subscript.loop, choose.pick((*EXTENTS, "m"))) for subscript in second]
    dtype = _result_type(g, x)
    operands = [x, operand(g, dims, g.dtype(x))]
    if op == "matmul" and choose.one_in(4):
        operands.append(operand(g, [extents[loop] for loop in maps.result], dtype))
    if None in operands:
        return None
    windows = {"strides": strides, "dilations": dilations} if spatial else {}
    return g.node(op, *filter(None, operands), form=form, to=TYPE_CODES[dtype], **windows)


def _generic(g: Sweep, x: str) -> str | None:
    """Each axis of the value has a loop, a fixed position, a stride, or a window over the axis of another operand."""
    choose = g.choose
    letters = choose.shuffled(string.ascii_lowercase[: g.rank(x) + 3])
    extents: dict[str, Dim] = {}  # of the loops that another operand can have
    kept: list[str] = []  # those whose extent only the result can fix
    shared: list[str] = []  # those that another operand must have
    subscripts = []
    for axis, dim in enumerate(g.dims(x)):
        loop, least = letters.pop(), min(g.extents(x, axis))
        style = choose.pick(_SUBSCRIPTS) if least else "loop"
        if style == "fixed":
            subscripts.append(str(choose.integer(0, min(least - 1, 9))))
        elif style == "strided":
            subscripts.append(f"{choose.integer(1, 3)}*{loop}+{choose.integer(0, min(least - 1, 2))}")
            kept.append(loop)
        elif style == "window" and not shared:
            shared.append(letters.pop())
            extents[shared[0]] = choose.integer(1, min(least, 3))
            subscripts.append(f"{choose.integer(1, 2)}*{loop}+{shared[0]}")
            kept.append(loop)
        else:
            equal = [other for other in extents if extents[other] == dim and other not in shared]
            loop = equal[0] if style == "diagonal" and equal else loop
            extents[loop] = dim
            subscripts.append(loop)
    operands: list[str | None] = [x]
    maps = [",".join(subscripts)]
    for _ in range(choose.pick((1, 1, 0, 2)) or len(shared)):
        own = [loop for loop in extents if not choose.one_in(3) or loop in shared]
        if choose.one_in(2) and letters:
            own.append(letters.pop())
            extents[own[-1]] = choose.pick(EXTENTS)
        own = choose.shuffled(own)
        operands.append(operand(g, [extents[loop] for loop in own], g.dtype(x)))
        maps.append(",".join(own))
    result = choose.shuffled([*kept, *(loop for loop in extents if not choose.one_in(3))])
    if None in operands or not (kept or extents) or len(result) > 5:
        return None
    counter = {"counter": choose.pick([*kept, *extents])} if choose.one_in(6) else {}
    return g.node(
        "generic",
        *filter(None, operands),
        maps="|".join([*maps, ",".join(result)]),
        combine=choose.pick(("Mul", "Mul", "Mul", "Add", "Sub", "Max")),
        reduce=choose.pick(("Add", "Add", "Add", "Max", "Min")),
        to=TYPE_CODES[_result_type(g, x)],
        **counter,
    )


STEPS: dict[str, Step] = {"generic": _generic, **{op: functools.partial(_named, op) for op in indexing.NAMED}}
