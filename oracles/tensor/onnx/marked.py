"""Exact results of ONNX operators on tensors that are too large to hold: all zeros, but for a few positive marks."""

import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..case import Shape
from .types import ALL_CODES

OPSET = 18
MOST_VALUE = 11  # The product of two still fits in int8.
DTYPES = ("bool", "int8", "uint8", "int32", "float16", "float32")

Index: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Marked:
    dtype: str
    shape: Shape
    marks: tuple[tuple[int, int], ...]  # the flat index and value of each element that is not zero, in order

    @classmethod
    def of(cls, dtype: str, shape: Iterable[int], entries: Iterable[tuple[Index, int]]) -> "Marked":
        shape = tuple(shape)
        return cls(dtype, shape, tuple(sorted((_flat(index, shape), int(value)) for index, value in entries if value)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def entries(self) -> list[tuple[Index, int]]:
        return [(_coordinates(flat, self.shape), value) for flat, value in self.marks]


@dataclass(frozen=True)
class MarkedCall:
    """A valid call. Its inputs are `tensors`, and then `operands`, which are vectors of int64. No axis is negative."""

    op: str
    tensors: tuple[Marked, ...]
    operands: tuple[tuple[int, ...], ...] = ()
    attributes: Mapping[str, int | tuple[int, ...]] = field(default_factory=dict)


def _flat(index: Index, shape: Shape) -> int:
    flat = 0
    for coordinate, extent in zip(index, shape, strict=True):
        flat = flat * extent + coordinate
    return flat


def _coordinates(flat: int, shape: Shape) -> Index:
    return tuple(flat // math.prod(shape[axis + 1 :]) % extent for axis, extent in enumerate(shape))


def _with(index: Sequence[int], axis: int, value: int) -> Index:
    return *index[:axis], value, *index[axis + 1 :]


def _broadcast(x: Marked, shape: Shape) -> dict[Index, int]:
    """To a shape of the same rank."""
    found = {}
    for index, value in x.entries:
        spans = [
            [at] if own == extent else range(extent) for at, own, extent in zip(index, x.shape, shape, strict=True)
        ]
        found.update(dict.fromkeys(itertools.product(*spans), value))
    return found


def _elementwise(function: Callable[..., Any], dtype: str = "") -> Callable[..., list[Marked]]:
    """`function` makes zero of zeros."""

    def meaning(*tensors: Marked) -> list[Marked]:
        shape = tuple(map(max, zip(*(x.shape for x in tensors), strict=True)))
        operands = [_broadcast(x, shape) for x in tensors]
        entries = [(index, function(*(x.get(index, 0) for x in operands))) for index in set().union(*operands)]
        return [Marked.of(dtype or tensors[-1].dtype, shape, entries)]

    return meaning


def _cast(x: Marked, to: int) -> list[Marked]:
    dtype = {ALL_CODES[name]: name for name in DTYPES}[to]
    return _elementwise(bool if dtype == "bool" else int, dtype)(x)


def _transpose(x: Marked, perm: Index) -> list[Marked]:
    entries = [(tuple(index[axis] for axis in perm), value) for index, value in x.entries]
    return [Marked.of(x.dtype, (x.shape[axis] for axis in perm), entries)]


def _concat(*tensors: Marked, axis: int) -> list[Marked]:
    entries, start = [], 0
    for x in tensors:
        entries += [(_with(index, axis, start + index[axis]), value) for index, value in x.entries]
        start += x.shape[axis]
    return [Marked.of(tensors[0].dtype, _with(tensors[0].shape, axis, start), entries)]


def _taken(x: Marked, axis: int, positions: range) -> Marked:
    inside = [(index, value) for index, value in x.entries if index[axis] in positions]
    entries = [(_with(index, axis, positions.index(index[axis])), value) for index, value in inside]
    return Marked.of(x.dtype, _with(x.shape, axis, len(positions)), entries)


def _split(x: Marked, sizes: Index, axis: int) -> list[Marked]:
    bounds = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [_taken(x, axis, range(start, end)) for start, end in bounds]


def _slice(x: Marked, starts: Index, ends: Index, axes: Index, steps: Index) -> list[Marked]:
    """For starts within their axes, where ONNX clamps as Python does."""
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        x = _taken(x, axis, range(x.shape[axis])[start:end:step])
    return [x]


def _pad(x: Marked, pads: Index) -> list[Marked]:
    before, after = pads[: len(x.shape)], pads[len(x.shape) :]
    entries = [(tuple(map(operator.add, index, before)), value) for index, value in x.entries]
    return [Marked.of(x.dtype, map(sum, zip(before, x.shape, after, strict=True)), entries)]


def _gather(x: Marked, indices: Index, axis: int) -> list[Marked]:
    entries = [
        (_with(index, axis, place), value)
        for index, value in x.entries
        for place, position in enumerate(indices)
        if position % x.shape[axis] == index[axis]
    ]
    return [Marked.of(x.dtype, _with(x.shape, axis, len(indices)), entries)]


def _gather_nd(x: Marked, start: Index) -> list[Marked]:
    entries = [(index[len(start) :], value) for index, value in x.entries if index[: len(start)] == start]
    return [Marked.of(x.dtype, x.shape[len(start) :], entries)]


def _tile(x: Marked, repeats: Index) -> list[Marked]:
    for axis, count in enumerate(repeats):
        (x,) = _concat(*[x] * count, axis=axis)
    return [x]


def _expand(x: Marked, shape: Shape) -> list[Marked]:
    return [Marked.of(x.dtype, shape, _broadcast(x, shape).items())]


def _trilu(x: Marked, upper: int) -> list[Marked]:
    is_kept = operator.le if upper else operator.ge
    return [Marked.of(x.dtype, x.shape, [(index, value) for index, value in x.entries if is_kept(*index[-2:])])]


def _reduction(combine: Callable[[int, int], int]) -> Callable[..., list[Marked]]:
    def meaning(x: Marked, axes: Index) -> list[Marked]:
        totals: Counter[Index] = Counter()
        for index, value in x.entries:
            place = tuple(0 if axis in axes else at for axis, at in enumerate(index))
            totals[place] = combine(totals[place], value)
        shape = (1 if axis in axes else extent for axis, extent in enumerate(x.shape))
        return [Marked.of(x.dtype, shape, totals.items())]

    return meaning


def _arg_max(x: Marked, axis: int) -> list[Marked]:
    """The first of equal elements wins, so a line of zeros gives 0."""
    rising = sorted(x.entries, key=lambda entry: (entry[1], -entry[0][axis]))
    positions = {_with(index, axis, 0): index[axis] for index, _ in rising}
    return [Marked.of("int64", _with(x.shape, axis, 1), positions.items())]


def _max_pool(x: Marked, kernel_shape: Index, strides: Index) -> list[Marked]:
    """For windows that do not overlap."""
    windows, steps = (1, 1, *kernel_shape), (1, 1, *strides)
    shape = [(extent - window) // step + 1 for extent, window, step in zip(x.shape, windows, steps, strict=True)]
    largest: Counter[Index] = Counter()
    for index, value in x.entries:
        place = tuple(map(operator.floordiv, index, steps))
        offsets = map(operator.mod, index, steps)
        if all(map(operator.lt, place, shape)) and all(map(operator.lt, offsets, windows)):
            largest[place] = max(largest[place], value)
    return [Marked.of(x.dtype, shape, largest.items())]


def _matrix_product(a: Marked, b: Marked) -> list[Marked]:
    """`b` is one matrix."""
    totals: Counter[Index] = Counter()
    for ((*rows, inner), left), ((other, column), right) in itertools.product(a.entries, b.entries):
        if inner == other:
            totals[*rows, column] += left * right
    return [Marked.of("int32" if "int8" in a.dtype else a.dtype, (*a.shape[:-1], b.shape[1]), totals.items())]


MEANINGS: dict[str, Callable[..., list[Marked]]] = {
    "Abs": _elementwise(abs),
    "Neg": _elementwise(operator.neg),
    "Relu": _elementwise(lambda x: max(x, 0)),
    "Sign": _elementwise(lambda x: min(x, 1)),
    "Cast": _cast,
    "Add": _elementwise(operator.add),
    "Mul": _elementwise(operator.mul),
    "Max": _elementwise(max),
    "Min": _elementwise(min),
    "Greater": _elementwise(operator.gt, "bool"),
    "BitwiseXor": _elementwise(operator.xor),
    "Where": _elementwise(lambda condition, x, y: x if condition else y),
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
    "ReduceSum": _reduction(operator.add),
    "ReduceL1": _reduction(operator.add),
    "ReduceMax": _reduction(max),
    "ArgMax": _arg_max,
    "MaxPool": _max_pool,
    "GlobalMaxPool": lambda x: _reduction(max)(x, tuple(range(2, len(x.shape)))),
    "MatMul": _matrix_product,
    "MatMulInteger": _matrix_product,
    "Gemm": _matrix_product,
}


def fault(call: MarkedCall) -> str | None:
    """Why the meanings here do not hold for it, if so."""
    if call.op not in MEANINGS:
        return f"there is no oracle for {call.op!r} on marked tensors"
    for x in call.tensors:
        if x.dtype not in DTYPES or min(x.shape, default=0) < 1:
            return f"a tensor needs positive extents, and one of the types {', '.join(DTYPES)}"
        most = 1 if x.dtype == "bool" else MOST_VALUE
        if any(not (0 <= place < x.size and 1 <= value <= most) for place, value in x.marks):
            return f"a mark must be within its tensor, and from 1 to {most}"
    axes = call.operands[0] if call.op.startswith("Reduce") and call.operands else ()
    if any(isinstance(axis, int) and axis < 0 for axis in (*axes, call.attributes.get("axis"))):
        return "an axis must not be negative"
    return None


def results(call: MarkedCall) -> list[Marked]:
    attributes: Mapping[str, Any] = call.attributes
    return MEANINGS[call.op](*call.tensors, *call.operands, **attributes)
