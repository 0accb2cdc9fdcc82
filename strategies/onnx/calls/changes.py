"""The steps away from a valid call."""

import math
from collections.abc import Callable

import numpy as np
from hypothesis.errors import UnsatisfiedAssumption

from ....oracles.tensor.case import Array, Change
from ...chooser import Chooser
from ...integers import boundary
from ...roles import as_type
from ...shapes import with_other_extent, with_other_rank
from .binding import Bound, Operand, Part, output_counts

_MOST_ELEMENTS = 1 << 20
_SINGLE_VALUES = ("INT", "FLOAT", "STRING")


def change(bound: Bound, choose: Chooser) -> Change | None:
    """Make one in place. Inputs get more than attributes do. None if there is nothing to change."""
    weighted = [operand for operand in bound.operands for _ in range(3 if operand.kind == "INPUT" else 2)]
    start = choose.integer(0, len(weighted))
    if start == len(weighted) and len(output_counts(bound.overload)) > 1:
        return _other_outputs(bound, choose)
    for operand in weighted[start:] + weighted[:start]:
        part = (
            choose.pick(list(operand.parts.values())) if operand.container and operand.parts else operand.parts.get("")
        )
        if aspects := _aspects(bound, operand, part):
            aspect = choose.steered("change", aspects)
            if aspect in ("added", "omitted"):
                operand.present = not operand.present
            elif part:
                _CHANGES[aspect](bound, operand, part, choose)
            return Change(operand.name, aspect)
    return None


def _aspects(bound: Bound, operand: Operand, part: Part | None) -> list[str]:
    """Repeated by weight."""
    if not operand.present:
        return ["added"] if part and operand.optional else []
    omitted = ["omitted"] if operand.optional else []
    if part is None or part.array is None:
        return omitted
    value = ["value"] * (6 if part.role.steers else 1) if part.array.size else []
    if operand.kind in _SINGLE_VALUES:
        return value + omitted
    if operand.kind not in ("INPUT", "TENSOR"):
        return ["extent"] * 4 + value + omitted
    empty = ["empty"] if part.array.ndim else []
    other_type = ["type"] if _other_types(bound, operand, part) else []
    return ["extent"] * 6 + ["rank"] * 3 + value + empty + other_type + omitted * 2


def _other_outputs(bound: Bound, choose: Chooser) -> Change:
    count = choose.pick([count for count in output_counts(bound.overload) if count != len(bound.results)])
    bound.results = [*bound.results, *[""] * count][:count]
    if count > 1 and choose.one_in(3):
        bound.results[choose.integer(0, count - 2)] = None
    bound.results[-1] = bound.results[-1] or ""  # A model needs an output.
    return Change("outputs", "count")


def _value(bound: Bound, operand: Operand, part: Part, choose: Chooser) -> None:
    part.array = part.role.damaged(choose, part.value(choose))


def _extent(bound: Bound, operand: Operand, part: Part, choose: Chooser) -> None:
    array = part.value(choose)
    if (
        operand.kind == "INPUT" and array.ndim > 1 and choose.one_in(24) and array.size
    ):  # Being empty, it costs no memory.
        shape = list(array.shape)
        empty, vast = choose.shuffled(range(array.ndim))[:2]
        shape[empty], shape[vast] = 0, boundary(choose, 2**31 - 1, 2**40)
        part.array = np.zeros(shape, array.dtype)
    else:
        part.array = _resized(array, with_other_extent(choose, array.shape))


def _rank(bound: Bound, operand: Operand, part: Part, choose: Chooser) -> None:
    array = part.value(choose)
    shapes = [with_other_rank(choose, array.shape), [1, *array.shape], array.shape[1:], [array.size], []]
    part.array = _resized(array, list(choose.pick([shape for shape in shapes if len(shape) != array.ndim])))


def _empty(bound: Bound, operand: Operand, part: Part, choose: Chooser) -> None:
    """One extent becomes 0 wherever it stands, which often keeps the inputs in step."""
    extent = choose.pick(part.value(choose).shape)
    inputs = [each for other in bound.operands if other.kind == "INPUT" for each in other.parts.values()]
    for each in (part, *inputs):
        if each.array is not None and extent in each.array.shape:
            shape = list(each.array.shape)
            shape[shape.index(extent)] = 0
            each.array = _resized(each.array, shape)


def _other_types(bound: Bound, operand: Operand, part: Part) -> list[str]:
    if operand.kind == "TENSOR":
        return [name for name in ("float32", "float64", "int64", "uint8", "string") if name != part.dtype]
    if operand.container:
        return []
    allowed = (each for typing in bound.overload.typings for each in typing[operand.variable])
    return list(dict.fromkeys(each.dtype for each in allowed if not each.container and each.dtype != part.dtype))


def _type(bound: Bound, operand: Operand, part: Part, choose: Chooser) -> None:
    """With all that must have the same type, or no model would load."""
    old, new = part.dtype, choose.pick(_other_types(bound, operand, part))
    alike = [other for other in bound.operands if operand.variable and other.variable == operand.variable]
    for other in alike or [operand]:
        each = other.parts.get("")
        if each and each.dtype == old:
            each.dtype = new
            each.array = None if each.array is None else as_type(each.array, new)


def _resized(array: Array, shape: list[int]) -> Array:
    """Its elements repeat, so that they stay as valid as they were."""
    if math.prod(shape) > _MOST_ELEMENTS:  # An earlier change gave it a vast extent, which only a 0 beside it allows.
        raise UnsatisfiedAssumption
    return np.resize(array, shape).astype(array.dtype)


_CHANGES: dict[str, Callable[[Bound, Operand, Part, Chooser], None]] = {
    "value": _value,
    "extent": _extent,
    "rank": _rank,
    "empty": _empty,
    "type": _type,
}
