"""Features of a tensor Case that any operator may have. One counts as a clue only if the failure goes away with it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ....oracles.expectation import Rejects, Returns
from ....oracles.tensor import Case, Tensor, evaluate
from ....oracles.tensor.case import Array, Attribute
from ....oracles.tensor.operator import Dialect
from ....oracles.tensor.values import Inexact, compare
from ....strategies.tensors import ramp
from ...target import Probe
from .editing import arrays_of, cast, changed, with_arrays

_EXTREME = 2**31 - 2  # No real model has an extent, a stride or a pad that is this far from zero.
_ORDINARY = 3
_MOST_FILLED = 4096


def type_class(dtype: np.dtype[np.generic]) -> str:
    """The types that kernels and passes tend to treat alike. Empty for float32, which is the norm."""
    floats = {"float16": "half", "float32": "", "float64": "double"}
    kinds = {"i": "integer", "u": "unsigned", "b": "bool"}
    return floats.get(dtype.name, kinds.get(dtype.kind, "string"))


def needed_types(case: Case, probe: Probe[Case]) -> list[str]:
    """The classes of element type for which float32 would be right."""
    arrays = arrays_of(case)
    needed = set()
    for dtype in {array.dtype for array in arrays.values() if type_class(array.dtype)}:
        floats = {name: cast(array, "float32") for name, array in arrays.items() if array.dtype == dtype}
        if probe.passes(with_arrays(case, floats)):
            needed.add(type_class(dtype))
    return sorted(needed)


def needs_extreme_size(case: Case, probe: Probe[Case]) -> bool:
    """In an attribute, or in an integer operand other than the first, which is the data."""

    def tamed(value: Attribute) -> Attribute:
        if isinstance(value, tuple):
            return tuple(_tamed_number(number) for number in value)
        return _tamed_number(value) if isinstance(value, int) else value

    nodes = tuple(
        replace(node, attributes={name: tamed(value) for name, value in node.attributes.items()})
        for node in case.program.nodes
    )
    data = {node.inputs[0] for node in nodes if node.inputs}
    sizes = {name: array for name, array in arrays_of(case).items() if name not in data and array.dtype == np.int64}
    ordinary = with_arrays(changed(case, nodes=nodes), {name: _tamed_array(array) for name, array in sizes.items()})
    return ordinary != case and not probe.fails(ordinary)


def _tamed_number(number: int) -> int:
    return number if abs(number) < _EXTREME else _ORDINARY * (1 if number > 0 else -1)


def _tamed_array(array: Array) -> Array:
    return np.where(array >= _EXTREME, _ORDINARY, np.where(array <= -_EXTREME, -_ORDINARY, array))


def needs_negative_axis(case: Case, dialect: Dialect, probe: Probe[Case]) -> bool:
    """Whether the same call is handled otherwise when it counts its axes from the front."""
    (node,) = case.program.nodes
    data = arrays_of(case).get(node.inputs[0]) if node.inputs else None
    if data is None:
        return False
    attributes = dict(node.attributes)
    for name, value in node.attributes.items():
        if name == "axis" and isinstance(value, int):
            attributes[name] = _from_front(value, data.ndim)
        elif name == "axes" and isinstance(value, tuple):
            attributes[name] = tuple(_from_front(axis, data.ndim) for axis in value)
    respelled = changed(case, nodes=(replace(node, attributes=attributes),))
    return respelled != case and _means_the_same(case, respelled, dialect) and not probe.fails(respelled)


def _from_front(axis: int, rank: int) -> int:
    return axis + rank if -rank <= axis < 0 else axis


def _means_the_same(case: Case, other: Case, dialect: Dialect) -> bool:
    first, second = (evaluate(each.program, each.feeds[0], dialect).expectation for each in (case, other))
    if isinstance(first, Returns) and isinstance(second, Returns):
        results = [value.array if isinstance(value, Inexact) else value for value in second.values]
        return not any(map(compare, first.values, results))
    return isinstance(first, Rejects) and isinstance(second, Rejects) and first.rule == second.rule


def needs_emptiness(case: Case, dialect: Dialect, probe: Probe[Case]) -> bool:
    """Whether the call is as valid once its data has elements, and then no longer fails so."""
    data = [name for node in case.program.nodes for name in node.inputs[:2]]
    valid = [
        filled
        for filled in _filled(case, data)
        if isinstance(expected := evaluate(filled.program, filled.feeds[0], dialect).expectation, Returns)
        and not expected.may_refuse
    ]
    return bool(valid) and not any(map(probe.fails, valid))


def is_unchecked_only_when_empty(case: Case, rule: str, dialect: Dialect, probe: Probe[Case]) -> bool:
    """Whether the call is refused once its data has elements: an early return has then skipped all the checks."""
    for filled in _filled(case, case.program.nodes[0].inputs[:1]):
        expectation = evaluate(filled.program, filled.feeds[0], dialect).expectation
        if isinstance(expectation, Rejects) and expectation.rule == rule and probe.passes(filled):
            return True
    return False


def _filled(case: Case, names: Sequence[str]) -> Iterator[Case]:
    """With one element along each empty axis of these tensors, or two. An empty list of integers stays as it is."""
    empty = {
        name: array
        for name, array in arrays_of(case).items()
        if name in names and array.size == 0 and (name == names[0] or array.dtype != np.int64 or array.ndim > 1)
    }
    for length in (1, 2) if empty else ():
        shapes = {name: tuple(extent or length for extent in array.shape) for name, array in empty.items()}
        if all(math.prod(shape) <= _MOST_FILLED for shape in shapes.values()):
            yield with_arrays(case, {name: ramp(shape, Tensor(empty[name]).dtype) for name, shape in shapes.items()})
