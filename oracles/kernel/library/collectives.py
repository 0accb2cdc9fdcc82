"""Functions that combine the lanes along an axis: reductions, scans, sorts and histograms."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from ..dtypes import holds_floats, kind
from ..language import Type
from ..operations import Array, Lanes, Undefined, defined, in_full, summed
from ..shapes import axis_of, require, tile, with_extent
from .operation import Operation, helper

ALL = "all"  # in place of an axis
WIDE = ("int32", "int64", "uint32", "uint64", "float32", "float64")
"""Releases differ in how they widen the others, so `tl.sum` and its kin take only these."""

COMBINERS: dict[str, tuple[np.ufunc, str, str]] = {
    "add": (np.add, "iufh", "a + b"),
    "greatest": (np.maximum, "iufh", "tl.where(a > b, a, b)"),
    "least": (np.minimum, "iufh", "tl.where(a < b, a, b)"),
    "either": (np.bitwise_or, "iub", "a | b"),
    "differing": (np.bitwise_xor, "iub", "a ^ b"),
}
"""The user's own combining functions: the meaning of each, the kinds of element that it takes, and its source."""
REDUCTIONS = {"sum": "add", "max": "greatest", "min": "least", "xor_sum": "differing", "reduce_or": "either"}


def _combined(combiner: str, apply: Callable[[np.ufunc, Array], Array], x: Lanes) -> Lanes:
    """`apply` reduces or scans with a function."""
    values = x[0]
    unknown = x[1] is not False and apply(np.logical_or, in_full(x))
    if combiner == "add":
        result, inexact = summed(functools.partial(apply, np.add), values.dtype, values)
        return result, unknown | inexact
    plain = values.astype(np.float64) if holds_floats(values.dtype) else values
    return np.asarray(apply(COMBINERS[combiner][0], plain)).astype(values.dtype), unknown


def _reduced(x: Type, axis: int | str, keeps: int) -> tuple[int, ...]:
    require(x.shape and keeps in (0, 1), "a tile is reduced")
    if axis == ALL:
        return (1,) * len(x.shape) if keeps else ()
    return with_extent(x.shape, axis_of(x.shape, axis), *([1] if keeps else []))


def _reduce_rule(operands: list[Type], combiner: str, axis: int | str, keeps: int = 0) -> Type:
    (x,) = operands
    require(combiner in COMBINERS and kind(x.dtype) in COMBINERS[combiner][1], "a combiner takes its own types")
    return Type(x.dtype, _reduced(x, axis, keeps))


def _reduce(operands: list[Lanes], combiner: str, axis: int | str, keeps: int = 0) -> Lanes:
    along = axis if isinstance(axis, int) else None
    return _combined(combiner, lambda function, x: function.reduce(x, along, keepdims=bool(keeps)), operands[0])


def _axis_spelling(axis: int | str, keeps: int, *between: str) -> str:
    words = ["None" if axis == ALL else str(axis), *between]
    return ", ".join([*words, "keep_dims=True"] if keeps else words)


def _built_in_reduction(name: str) -> Operation:
    combiner = REDUCTIONS[name]

    def rule(operands: list[Type], axis: int | str, keeps: int = 0) -> Type:
        require(operands[0].dtype in WIDE, "a built-in reduction takes 32 or 64 bits")
        return _reduce_rule(operands, combiner, axis, keeps)

    return Operation(
        rule,
        lambda operands, *where: _reduce(operands, combiner, *where),
        lambda x, axis, keeps=0: f"tl.{name}({x[0]}, {_axis_spelling(axis, keeps)})",
    )


def _position_of(name: str) -> Operation:
    """Of equal elements, the first."""

    def rule(operands: list[Type], axis: int) -> Type:
        (x,) = operands
        require(kind(x.dtype) in "iufh", "numbers are compared")
        return Type("int32", with_extent(x.shape, axis_of(x.shape, axis)))

    def meaning(operands: list[Lanes], axis: int) -> Lanes:
        (x,) = operands
        return np.asarray(getattr(x[0], name)(axis)).astype(np.int32), in_full(x).any(axis)

    return Operation(rule, meaning, lambda x, axis: f"tl.{name}({x[0]}, {axis})")


def _scan_rule(operands: list[Type], combiner: str, axis: int, reverse: int) -> Type:
    _reduce_rule(operands, combiner, axis_of(operands[0].shape, axis), reverse)
    return operands[0]


def _accumulated(function: np.ufunc, x: Array, axis: int, reverse: int) -> Array:
    return np.flip(function.accumulate(np.flip(x, axis), axis), axis) if reverse else function.accumulate(x, axis)


def _scan(operands: list[Lanes], combiner: str, axis: int, reverse: int) -> Lanes:
    return _combined(combiner, lambda function, x: _accumulated(function, x, axis, reverse), operands[0])


def _scan_spelling(call: str, reverse: int) -> str:
    return f"tl.{call}, reverse=True)" if reverse else f"tl.{call})"


def _cumsum_rule(operands: list[Type], axis: int, reverse: int) -> Type:
    require(operands[0].dtype in WIDE, "a built-in scan takes 32 or 64 bits")
    return _scan_rule(operands, "add", axis, reverse)


def _modular_rule(count: int) -> Callable[..., Type]:
    """Products grow too fast for any type that does not wrap."""

    def rule(operands: list[Type], axis: int, reverse: int) -> Type:
        (x,) = set(operands)
        require(len(operands) == count and x.dtype in ("uint32", "uint64"), "a scan of products is unsigned")
        return _scan_rule([x], "add", axis, reverse)

    return rule


def _cumprod(operands: list[Lanes], axis: int, reverse: int) -> Lanes:
    (x,) = operands
    values = _accumulated(np.multiply, x[0], axis, reverse).astype(x[0].dtype)
    return values, _accumulated(np.logical_or, in_full(x), axis, reverse)


def _recurrence(operands: list[Lanes], axis: int, reverse: int) -> Lanes:
    """h = h * factor + term, which is a scan of two operands whose order matters."""
    factors, terms = (np.moveaxis(values, axis, 0) for values, _ in operands)
    result = terms.copy()
    steps = range(len(terms))[::-1] if reverse else range(len(terms))
    for previous, step in itertools.pairwise(steps):
        result[step] += result[previous] * factors[step]
    unknown = _accumulated(np.logical_or, in_full(operands[0]) | in_full(operands[1]), axis, reverse)
    return np.moveaxis(result, 0, axis), unknown


def _sort_rule(operands: list[Type], descending: int) -> Type:
    (x,) = operands
    require(
        x.shape and x.shape[-1] > 1 and kind(x.dtype) in "iuf" and descending in (0, 1), "rows of numbers are sorted"
    )
    return x


def _sort(operands: list[Lanes], descending: int) -> Lanes:
    (x,) = operands
    ascending = np.sort(x[0])
    return ascending[..., ::-1] if descending else ascending, in_full(x).any(-1, keepdims=True)


def _top_rule(operands: list[Type], count: int) -> Type:
    x = _sort_rule(operands, 1)
    require(x.dtype in WIDE, "Triton widens the largest of a narrower type")
    require(1 < tile([count])[0] <= x.shape[-1], "the largest are some of a row")
    return Type(x.dtype, (*x.shape[:-1], count))


def _top(operands: list[Lanes], count: int) -> Lanes:
    values, unknown = _sort(operands, 1)
    return values[..., :count], unknown


def _histogram_rule(operands: list[Type], bins: int) -> Type:
    x, *mask = operands
    require(x.dtype == "int32" and len(x.shape) == 1 and mask in ([], [Type("bool", x.shape)]), "a row is counted")
    return Type("int32", tile([bins]))


def _histogram(operands: list[Lanes], bins: int) -> Lanes:
    values, *mask = (defined(each, "what is counted") for each in operands)
    if values.min() < 0 or values.max() >= bins:
        raise Undefined("releases differ on a value outside the bins")
    return np.bincount(values[mask[0]] if mask else values, minlength=bins).astype(np.int32), False


HELPERS = helper("linked", "f, a, g, b", "return f * g, a * g + b")
for _name, (_, _, _source) in COMBINERS.items():
    HELPERS |= helper(_name, "a, b", f"return {_source}")

TABLE = {
    **{name: _built_in_reduction(name) for name in REDUCTIONS},
    **{name: _position_of(name) for name in ("argmax", "argmin")},
    "reduce": Operation(
        _reduce_rule,
        _reduce,
        lambda x, combiner, axis, keeps=0: f"tl.reduce({x[0]}, {_axis_spelling(axis, keeps, combiner)})",
    ),
    "scan": Operation(
        _scan_rule,
        _scan,
        lambda x, combiner, axis, reverse: _scan_spelling(f"associative_scan({x[0]}, {axis}, {combiner}", reverse),
    ),
    "cumsum": Operation(
        _cumsum_rule,
        lambda operands, axis, reverse: _scan(operands, "add", axis, reverse),
        lambda x, axis, reverse: _scan_spelling(f"cumsum({x[0]}, {axis}", reverse),
    ),
    "cumprod": Operation(
        _modular_rule(1), _cumprod, lambda x, axis, reverse: _scan_spelling(f"cumprod({x[0]}, {axis}", reverse)
    ),
    "recurrence": Operation(
        _modular_rule(2),
        _recurrence,
        lambda x, axis, reverse: _scan_spelling(f"associative_scan(({x[0]}, {x[1]}), {axis}, linked", reverse) + "[1]",
    ),
    "sort": Operation(_sort_rule, _sort, lambda x, descending: f"tl.sort({x[0]}, descending={bool(descending)})"),
    "topk": Operation(_top_rule, _top, lambda x, count: f"tl.topk({x[0]}, {count})", first_extent=0),
    "histogram": Operation(
        _histogram_rule,
        _histogram,
        lambda x, bins: f"tl.histogram({', '.join([x[0], str(bins), *x[1:]])})",
        first_extent=0,
    ),
}
