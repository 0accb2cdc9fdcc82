"""`linalg.generic`, and the named operations that are special cases of it."""

import functools
import math
import operator as python
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..case import Array
from ..operator import Call
from . import maps as indexing
from .maps import Maps, Subscript
from .registry import arithmetic, element_type, exactly, expect, operator, peak, refuse

_MOST_ITERATIONS = 1 << 21
_ARITH = {"addi": python.add, "subi": python.sub, "muli": python.mul, "divsi": python.floordiv}


def _extents(c: Call, maps: Maps, operands: Sequence[Array]) -> dict[str, int]:
    try:
        extents = indexing.loop_extents(maps, [x.shape for x in operands], lambda op, a, b: _ARITH[op](a, b))
    except ValueError:
        refuse(c, "maps that suit its operands")
    for subscripts, x in zip(maps.operands, operands, strict=True):
        for subscript, extent in zip(subscripts, x.shape, strict=True):
            if subscript.loop:
                expect(c, extents[subscript.loop] == extent, "one extent for each loop")
            else:
                last = subscript.offset + sum(
                    factor * (extents[loop] - 1) for loop, factor in subscript.factors.items()
                )
                expect(c, last < extent and all(extents[loop] > 0 for loop in subscript.factors), "windows that fit")
    expect(c, math.prod(extents.values()) <= _MOST_ITERATIONS, "fewer iterations")
    return {loop: extents[loop] for loop in maps.loops}


def _by_iteration(x: Array, subscripts: Sequence[Subscript], extents: dict[str, int]) -> Array:
    """The element of `x` that each iteration reads."""
    start = x[(*(slice(subscript.offset, None) for subscript in subscripts), ...)]
    axes = list(zip(subscripts, x.strides, strict=True))
    strides = [sum(subscript.factors.get(loop, 0) * stride for subscript, stride in axes) for loop in extents]
    return as_strided(start, list(extents.values()), strides, writeable=False)


def _structured(
    c: Call, operands: Sequence[Array], maps: Maps, *, read: int, combine: str, reduce: str, to: int, counter: str = ""
) -> Array:
    """The first `read` operands are widened to the result's type and combined. One beyond the maps is the start."""
    count = len(maps.operands)
    expect(c, len(operands) in (count, count + 1) and reduce in ("Add", "Max", "Min"), "other operands")
    dtype = element_type(c, to)
    expect(c, all(x.dtype.itemsize <= dtype.itemsize for x in operands), "a result that is no narrower")
    expect(c, dtype.kind == "f" or all(x.dtype.kind == "i" for x in operands), "integers for an integer result")
    extents = _extents(c, maps, operands[:count])
    expect(c, counter in ("", *extents), "the counter of a loop")
    reduced = tuple(axis for axis, loop in enumerate(extents) if loop not in maps.result)
    terms = math.prod(extent for loop, extent in extents.items() if loop not in maps.result)
    expect(c, terms or reduce == "Add", "something to reduce")
    starts = operands[count:]
    shape = tuple(extents[loop] for loop in maps.result)
    expect(c, all(x.shape == shape and x.dtype == dtype and reduced for x in starts), "a start like its result")
    combining, reducing = arithmetic(c, combine), arithmetic(c, reduce)

    def compute(*values: Array) -> Array:
        body = functools.reduce(combining, map(_by_iteration, values[:read], maps.operands, [extents] * read))
        if counter:
            body = body + np.arange(extents[counter]).reshape([-1 if loop == counter else 1 for loop in extents])
        kept = [loop for loop in extents if loop in maps.result]
        result = np.transpose(reducing.reduce(body, reduced), [kept.index(loop) for loop in maps.result])
        return functools.reduce(reducing, values[read:], result)

    peaks = [max(1, peak(x)) for x in operands[:read]]
    one_term = (math.prod(peaks) if combine == "Mul" else sum(peaks)) + extents.get(counter, 0)
    bound = one_term * (max(1, terms) if reduce == "Add" else 1) + sum(map(peak, starts))
    return exactly(c, compute, *operands[:read], *starts, dtype=dtype, bound=bound)


@operator("generic")
def generic(c: Call, *operands: Array, maps: str, combine: str, reduce: str, to: int, counter: str = "") -> Array:
    """`counter` names a loop whose `linalg.index` is added to each term."""
    expect(c, isinstance(maps, str), "its maps as text")
    parsed = indexing.parse(maps)
    read = len(parsed.operands)
    return _structured(c, operands, parsed, read=read, combine=combine, reduce=reduce, to=to, counter=counter)


@operator("matmul convolution pooling")
def named(
    c: Call, *operands: Array, form: str, to: int, strides: tuple[int, ...] = (), dilations: tuple[int, ...] = ()
) -> Array:
    """The second operand of a pooling gives only the window's shape."""
    op = c.operator.name
    try:
        maps = indexing.of_named(op, form, strides, dilations)
    except ValueError:
        refuse(c, "a known form, with a stride and a dilation for each spatial axis")
    read = 1 if op == "pooling" else 2
    return _structured(c, operands, maps, read=read, combine="Mul", reduce=indexing.reduction_of(form), to=to)
