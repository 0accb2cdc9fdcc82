"""Structural simplification of a tensor Case. A candidate need not stay valid: the oracle judges it afresh."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ....oracles.checked import INT64
from ....oracles.expectation import Rejects
from ....oracles.tensor import Case, Input, Node, Tensor, evaluate
from ....oracles.tensor.case import DTYPES, Array, Attribute
from ....oracles.tensor.operator import Dialect
from ....oracles.tensor.values import Inexact
from ....strategies.tensors import ramp
from .editing import arrays_of, cast, changed, is_static, put, tidy, with_arrays, with_values
from .graphs import fewer_nodes

_EDITABLE = 16  # Single elements are edited only in tensors this small.
_EDITABLE_SIZES = 6  # Only the start of a list of sizes is edited.
_MOST_FILLED = 4096  # elements, for an empty tensor that is given some


class Size(NamedTuple):
    """The order of "simpler": field by field."""

    feeds: int
    nodes: int
    classes: int
    elements: int
    outputs: int
    extents: int
    attributes: int
    constants: int
    open_shapes: int
    dtypes: int
    numbers: int

    @property
    def tiny(self) -> bool:
        return self.feeds == 1 and self.nodes <= 4 and self.classes <= 3 and self.elements <= 32


def size(case: Case, dialect: Dialect) -> Size:
    program = case.program
    evaluation = evaluate(program, case.feeds[0], dialect)
    tensors = [*program.constants.values(), *case.feeds[0].values()]
    attributes = [value for node in program.nodes for value in node.attributes.values()]
    lists = [value if isinstance(value, tuple) else (value,) for value in attributes if isinstance(value, int | tuple)]
    is_invalid = isinstance(evaluation.expectation, Rejects)
    return Size(
        feeds=len(case.feeds),
        nodes=len(program.nodes),
        classes=0 if is_invalid else sum(map(len, evaluation.classes)),
        elements=sum(tensor.array.size or 2 for tensor in tensors) + sum(len(node.outputs) for node in program.nodes),
        outputs=len(program.outputs),
        extents=sum(tensor.array.ndim + sum(extent.bit_length() or 3 for extent in tensor.shape) for tensor in tensors),
        attributes=sum(map(len, lists)) + len(attributes),
        constants=len(program.constants),
        open_shapes=sum(map(_openness, program.inputs)),
        dtypes=sum(DTYPES.index(tensor.dtype) for tensor in tensors),
        numbers=sum(_weight(number) for numbers in lists for number in numbers) + sum(map(_oddness, tensors)),
    )


def _openness(declared: Input) -> int:
    if declared.dims is None:
        return 2
    return 0 if is_static(declared.dims) else 1


def _weight(number: float) -> int:
    if not math.isfinite(number):
        return 300
    weight = 2 * min(abs(int(number)).bit_length(), 130)
    if number < 0:
        weight += 1
    if number != int(number):
        weight += 3
    return weight


def _oddness(tensor: Tensor) -> int:
    """Nothing for a ramp of data, which shows best where each element went."""
    if tensor.dtype != "int64" and np.array_equal(tensor.array, ramp(tensor.shape, tensor.dtype)):
        return 0
    if tensor.dtype == "string":
        return 1
    return 1 + sum(map(_weight, tensor.array.reshape(-1)[:64].tolist()))


def candidates(case: Case, input_set: int, dialect: Dialect) -> Iterator[Case]:
    if len(case.feeds) > 1:
        yield replace(case, feeds=(case.feeds[input_set],))
        # A failure may need an earlier run, as when a kernel keeps something from it.
        yield from (replace(case, feeds=case.feeds[:i] + case.feeds[i + 1 :]) for i in range(len(case.feeds)))
        return
    yield from fewer_nodes(case, dialect)
    yield from _plainer_declarations(case)
    yield from _fewer_axes(case)
    yield from _balanced_edits(case)
    yield from _plainer_nodes(case)
    yield from _plainer_tensors(case)
    yield from _compensated_edits(case, dialect)


def _plainer_declarations(case: Case) -> Iterator[Case]:
    program = case.program
    feed = case.feeds[0]
    constants = {name: tensor.array for name, tensor in program.constants.items()}
    yield with_values(case, constants, constant=False)
    yield from (with_values(case, {name: array}, constant=False) for name, array in constants.items())
    static = tuple(replace(declared, dims=feed[declared.name].shape) for declared in program.inputs)
    yield changed(case, inputs=static)
    for index, declared in enumerate(static):
        yield changed(case, inputs=put(program.inputs, index, declared))


def _nearer_zero(number: int) -> list[int]:
    sign = -1 if number < 0 else 1
    simpler = (0, 1, 2, 3, -1, -2, sign * 2**31, sign * 2**32, number // 2)
    return [other for other in simpler if other != number]


def _plainer_nodes(case: Case) -> Iterator[Case]:
    for index, node in enumerate(case.program.nodes):
        for variant in _plainer_operands(node):
            yield tidy(changed(case, nodes=put(case.program.nodes, index, variant)))
        if len(node.outputs) > 1:
            yield from _fewer_outputs(case, index)


def _with_attribute(node: Node, name: str, value: Attribute) -> Node:
    return replace(node, attributes={**node.attributes, name: value})


def _plainer_operands(node: Node) -> Iterator[Node]:
    for name, value in node.attributes.items():
        yield replace(node, attributes={other: kept for other, kept in node.attributes.items() if other != name})
        if isinstance(value, int):
            yield from (_with_attribute(node, name, simpler) for simpler in _nearer_zero(value))
        elif isinstance(value, tuple):
            for index, number in enumerate(value):
                yield _with_attribute(node, name, value[:index] + value[index + 1 :])
                yield from (_with_attribute(node, name, put(value, index, other)) for other in _nearer_zero(number))
    if len(node.inputs) > 1:
        yield replace(node, inputs=node.inputs[:-1])


def _compensated_edits(case: Case, dialect: Dialect) -> Iterator[Case]:
    """An attribute of the only node goes, and the sizes that it served are set to do without it."""
    if len(case.program.nodes) != 1:
        return
    node = case.program.nodes[0]
    result = evaluate(case.program, case.feeds[0], dialect).values.get(node.outputs[0])
    for dropped in node.attributes:
        kept = {name: value for name, value in node.attributes.items() if name != dropped}
        ones = {name: (1,) * len(value) if isinstance(value, tuple) else value for name, value in kept.items()}
        yield changed(case, nodes=(replace(node, attributes=ones),))
        if isinstance(result, np.ndarray | Inexact):
            shape = np.array((result.array if isinstance(result, Inexact) else result).shape, np.int64)
            plainer = changed(case, nodes=(replace(node, attributes=kept),))
            for name, array in arrays_of(case).items():
                if array.dtype == shape.dtype and array.shape == shape.shape:
                    yield with_arrays(plainer, {name: shape})


def _fewer_outputs(case: Case, index: int) -> Iterator[Case]:
    node = case.program.nodes[index]
    for count in dict.fromkeys((1, len(node.outputs) - 1)):
        dropped = node.outputs[count:]
        shorter = replace(node, outputs=node.outputs[:count])
        if "num_outputs" in node.attributes:
            shorter = _with_attribute(shorter, "num_outputs", count)
        nodes = put(case.program.nodes, index, shorter)
        kept = tuple(name for name in case.program.outputs if name not in dropped)
        if kept and not any(name in reader.inputs for reader in nodes for name in dropped):
            yield changed(case, nodes=nodes, outputs=kept)


@dataclass(frozen=True)
class _DroppedAxis:
    """One axis leaves every tensor of this rank, and every list and axis number follows."""

    axis: int
    rank: int

    def renumbered(self, number: int) -> int:
        if -self.rank <= number < 0:
            number += self.rank
        return number - 1 if self.axis < number < self.rank else number

    def from_list(self, name: str, numbers: list[int]) -> list[int]:
        if name in ("axes", "perm"):
            return [self.renumbered(number) for number in numbers if number not in (self.axis, self.axis - self.rank)]
        if name == "split":
            return numbers
        entries_per_axis = 2 if name == "pads" else 1
        for skipped in (0, 2):  # A list may cover only the spatial axes.
            length = self.rank - skipped
            position = self.axis - skipped
            if position >= 0 and len(numbers) == length * entries_per_axis:
                return [number for index, number in enumerate(numbers) if index % length != position]
        return numbers

    def from_array(self, name: str, array: Array) -> Array:
        if array.ndim == self.rank > 1 and array.shape[self.axis]:
            return array.take(0, self.axis)
        if array.ndim == 1 < self.rank and array.dtype.kind == "i":
            return np.array(self.from_list(name.rstrip("_0123456789"), array.tolist()), array.dtype)
        return array

    def from_attribute(self, name: str, value: Attribute) -> Attribute:
        if isinstance(value, tuple):
            return tuple(self.from_list(name, list(value)))
        return self.renumbered(value) if name == "axis" and isinstance(value, int) else value

    def from_nodes(self, case: Case) -> Case:
        nodes = []
        for node in case.program.nodes:
            attributes = {name: self.from_attribute(name, value) for name, value in node.attributes.items()}
            nodes.append(replace(node, attributes=attributes))
        return changed(case, nodes=tuple(nodes))


def _fewer_axes(case: Case) -> Iterator[Case]:
    arrays = arrays_of(case)
    rank = max((array.ndim for array in arrays.values()), default=0)
    yield _DroppedAxis(rank, rank).from_nodes(case)  # No axis goes: negative axis numbers become positive.
    for axis in range(rank):
        drop = _DroppedAxis(axis, rank)
        smaller = {name: drop.from_array(name, array) for name, array in arrays.items()}
        yield drop.from_nodes(with_arrays(case, smaller))


def _along(array: Array, axis: int, part: slice) -> Array:
    return array[(*(slice(None),) * axis, part)]


def _can_hold(array: Array, number: int) -> bool:
    limits = np.iinfo(array.dtype)
    return limits.min <= number <= limits.max


def _balanced_edits(case: Case) -> Iterator[Case]:
    """Edits to a list of sizes of the last node that keep its sum equal to an extent of the node's first operand."""
    node = case.program.nodes[-1]
    arrays = arrays_of(case)
    if not node.inputs or node.inputs[0] not in arrays:
        return
    data = arrays[node.inputs[0]]
    lists = {name: list(value) for name, value in node.attributes.items() if isinstance(value, tuple)}
    for name in node.inputs[1:]:
        if name in arrays and arrays[name].ndim == 1 and arrays[name].dtype.kind == "i":
            lists[name] = arrays[name].tolist()
    for name, sizes in lists.items():
        positions = range(min(len(sizes), _EDITABLE_SIZES))
        for source, target in itertools.permutations(positions, 2):
            merged = list(sizes)
            merged[target] += sizes[source]
            del merged[source]
            yield from _with_sizes(case, name, merged, data, node.outputs[:-1] or node.outputs)
            for wanted in (0, -1, 2, 3, INT64.max):
                moved = list(sizes)
                moved[source] = wanted
                moved[target] += sizes[source] - wanted
                yield from _with_sizes(case, name, moved, data, node.outputs)
        for (axis, extent), position in itertools.product(enumerate(data.shape), positions):
            for cut in {extent - 1, 1} if extent > 1 else ():
                reduced = list(sizes)
                reduced[position] -= cut
                yield from _with_sizes(case, name, reduced, _along(data, axis, slice(extent - cut)), node.outputs)


def _with_sizes(case: Case, name: str, sizes: list[int], data: Array, outputs: tuple[str, ...]) -> Iterator[Case]:
    """The case, if there is one, whose last node has this list `name`, first operand and outputs."""
    node = case.program.nodes[-1]
    edited = replace(node, outputs=outputs)
    arrays = {node.inputs[0]: data}
    if name in node.attributes:
        edited = _with_attribute(edited, name, tuple(sizes))
    else:
        operand = arrays_of(case)[name]
        if all(_can_hold(operand, size) for size in sizes):
            arrays[name] = np.array(sizes, operand.dtype)
    kept = tuple(output for output in case.program.outputs if output in outputs or output not in node.outputs)
    if kept and all(map(INT64.fits, sizes)):
        yield with_arrays(changed(case, nodes=(*case.program.nodes[:-1], edited), outputs=kept), arrays)


def _plainer_tensors(case: Case) -> Iterator[Case]:
    arrays = arrays_of(case)
    yield from _shorter_extents(case)
    for name, array in arrays.items():
        yield from (with_arrays(case, {name: other}) for other in _plainer_shapes(array))
    for dtype in dict.fromkeys(array.dtype for array in arrays.values()):
        for plain in ("float32", "int64"):
            converted = {name: cast(array, plain) for name, array in arrays.items() if array.dtype == dtype}
            yield with_arrays(case, converted)
    for name, array in arrays.items():
        yield from (with_arrays(case, {name: other}) for other in _plainer_elements(array))


def _shorter_extents(case: Case) -> Iterator[Case]:
    """Equal extents are often bound to each other, so they are cut together."""
    arrays = arrays_of(case)
    for extent in sorted({extent for array in arrays.values() for extent in array.shape if extent > 1}):
        for keep in sorted({1, 2, extent // 2, extent - 1}):
            shorter = with_arrays(case, {name: _cut(array, extent, keep) for name, array in arrays.items()})
            yield shorter
            for index, node in enumerate(case.program.nodes):
                if node.attributes.get("group") == extent:
                    yield changed(shorter, nodes=put(case.program.nodes, index, _with_attribute(node, "group", keep)))


def _cut(array: Array, extent: int, keep: int) -> Array:
    parts = [slice(keep) if length == extent else slice(None) for length in array.shape]
    return array[(*parts, ...)]


def _plainer_shapes(array: Array) -> Iterator[Array]:
    for axis, extent in enumerate(array.shape):
        if extent == 0:
            shape = put(array.shape, axis, 1)
            if math.prod(length or 1 for length in shape) <= _MOST_FILLED:
                yield ramp(shape, Tensor(array).dtype)
        elif extent == 1:
            yield array.squeeze(axis)
        else:
            for part in (slice(1), slice(-1, None), slice(extent // 2), slice(1, None), slice(-1)):
                yield _along(array, axis, part)


def _plainer_elements(array: Array) -> Iterator[Array]:
    yield ramp(array.shape, Tensor(array).dtype)
    if array.dtype.kind not in "iuf" or array.size > _EDITABLE:
        return
    for index, number in np.ndenumerate(array):
        if array.dtype.kind == "f":
            replacements = [0, 1, 2, -1]
        else:
            replacements = [simpler for simpler in _nearer_zero(int(number)) if _can_hold(array, simpler)]
        for replacement in replacements:
            edited = array.copy()
            edited[index] = replacement
            yield edited
