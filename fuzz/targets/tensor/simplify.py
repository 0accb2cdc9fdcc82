"""Structural simplification of a tensor Case. A candidate need not stay valid: the oracle judges it afresh."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from ....oracles.checked import INT64
from ....oracles.expectation import Rejects
from ....oracles.tensor import Case, Input, Node, Program, Tensor, evaluate
from ....oracles.tensor.case import DTYPES, Array, Attribute, Dims
from ....oracles.tensor.operator import Dialect
from ....strategies.tensors import ramp

T = TypeVar("T")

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
        return self.feeds == 1 and self.nodes <= 2 and self.classes <= 2 and self.elements <= 8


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
    return 0 if _is_static(declared.dims) else 1


def _is_static(dims: Dims) -> bool:
    return all(isinstance(dim, int) for dim in dims)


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
    yield from _fewer_nodes(case, dialect)
    yield from _plainer_declarations(case)
    yield from _fewer_axes(case)
    yield from _balanced_edits(case)
    yield from _plainer_nodes(case)
    yield from _plainer_tensors(case)


def tidy(case: Case) -> Case:
    """Without whatever no output needs."""
    program = case.program
    live = set(program.outputs)
    nodes = []
    for node in reversed(program.nodes):
        if live.intersection(node.outputs):
            nodes.insert(0, node)
            live.update(node.inputs)
    return replace(
        case,
        program=replace(
            program,
            inputs=tuple(declared for declared in program.inputs if declared.name in live),
            constants={name: tensor for name, tensor in program.constants.items() if name in live},
            nodes=tuple(nodes),
        ),
        feeds=tuple({name: tensor for name, tensor in feed.items() if name in live} for feed in case.feeds),
    )


def _changed(case: Case, **changes: object) -> Case:
    return replace(case, program=replace(case.program, **changes))


def with_values(case: Case, values: Mapping[str, Array], *, constant: bool) -> Case:
    """These names become constants, or static run-time inputs, whatever they were. For a case of one input set."""
    program = case.program
    tensors = {name: Tensor(array) for name, array in values.items()}
    inputs = [declared for declared in program.inputs if declared.name not in values]
    constants = {name: tensor for name, tensor in program.constants.items() if name not in values}
    feed = {declared.name: case.feeds[0][declared.name] for declared in inputs}
    if constant:
        constants |= tensors
    else:
        inputs += [Input(name, tensor.dtype, tensor.shape) for name, tensor in tensors.items()]
        feed |= tensors
    nodes = tuple(node for node in program.nodes if not values.keys() & set(node.outputs))
    return Case(Program(program.opset, tuple(inputs), constants, nodes, program.outputs), (feed,), case.options)


def _fewer_nodes(case: Case, dialect: Dialect) -> Iterator[Case]:
    program = case.program
    if len(program.nodes) == 1:
        return
    known = evaluate(program, case.feeds[0], dialect).values
    arrays = {name: value for name, value in known.items() if isinstance(value, np.ndarray)}
    produced = {name for node in program.nodes for name in node.outputs}
    for node in program.nodes:  # One node alone, and then with all that feeds it.
        needed = produced.intersection(node.inputs)
        if needed <= arrays.keys():
            alone = _changed(case, outputs=node.outputs)
            yield tidy(with_values(alone, {name: arrays[name] for name in sorted(needed)}, constant=False))
    yield from (tidy(_changed(case, outputs=node.outputs)) for node in program.nodes)
    if len(program.outputs) > 1:
        for name in program.outputs:
            yield tidy(_changed(case, outputs=tuple(other for other in program.outputs if other != name)))
    for node in program.nodes:
        outputs = tuple(name for name in program.outputs if name not in node.outputs)
        exposed = tuple(dict.fromkeys((*outputs, *(name for name in node.inputs if name in produced))))
        if exposed:
            yield tidy(_changed(case, outputs=exposed))
        if outputs and set(node.outputs) <= arrays.keys():
            for constant in (False, True):
                values = {name: arrays[name] for name in node.outputs}
                yield tidy(with_values(_changed(case, outputs=outputs), values, constant=constant))


def _plainer_declarations(case: Case) -> Iterator[Case]:
    program = case.program
    feed = case.feeds[0]
    constants = {name: tensor.array for name, tensor in program.constants.items()}
    yield with_values(case, constants, constant=False)
    yield from (with_values(case, {name: array}, constant=False) for name, array in constants.items())
    static = tuple(replace(declared, dims=feed[declared.name].shape) for declared in program.inputs)
    yield _changed(case, inputs=static)
    for index, declared in enumerate(static):
        yield _changed(case, inputs=_put(program.inputs, index, declared))


def _put(items: tuple[T, ...], index: int, item: T) -> tuple[T, ...]:
    return (*items[:index], item, *items[index + 1 :])


def _nearer_zero(number: int) -> list[int]:
    sign = -1 if number < 0 else 1
    simpler = (0, 1, 2, 3, -1, -2, sign * 2**31, sign * 2**32, number // 2)
    return [other for other in simpler if other != number]


def _plainer_nodes(case: Case) -> Iterator[Case]:
    for index, node in enumerate(case.program.nodes):
        for variant in _plainer_operands(node):
            yield tidy(_changed(case, nodes=_put(case.program.nodes, index, variant)))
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
                yield from (_with_attribute(node, name, _put(value, index, other)) for other in _nearer_zero(number))
    if len(node.inputs) > 1:
        yield replace(node, inputs=node.inputs[:-1])


def _fewer_outputs(case: Case, index: int) -> Iterator[Case]:
    node = case.program.nodes[index]
    for count in dict.fromkeys((1, len(node.outputs) - 1)):
        dropped = node.outputs[count:]
        shorter = replace(node, outputs=node.outputs[:count])
        if "num_outputs" in node.attributes:
            shorter = _with_attribute(shorter, "num_outputs", count)
        nodes = _put(case.program.nodes, index, shorter)
        kept = tuple(name for name in case.program.outputs if name not in dropped)
        if kept and not any(name in reader.inputs for reader in nodes for name in dropped):
            yield _changed(case, nodes=nodes, outputs=kept)


def _arrays(case: Case) -> dict[str, Array]:
    return {name: tensor.array for name, tensor in (*case.feeds[0].items(), *case.program.constants.items())}


def _with_arrays(case: Case, arrays: Mapping[str, Array]) -> Case:
    """These inputs and constants get new values, with declarations kept true."""
    program = case.program
    old_feed = case.feeds[0]

    def updated(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {name: Tensor(arrays.get(name, tensor.array)) for name, tensor in tensors.items()}

    feed = updated(old_feed)
    inputs = []
    for declared in program.inputs:
        tensor = feed[declared.name]
        dims = declared.dims
        if dims is not None and tensor.shape != old_feed[declared.name].shape:
            dims = tensor.shape if _is_static(dims) else (None,) * len(tensor.shape)
        inputs.append(Input(declared.name, tensor.dtype, dims))
    return Case(replace(program, inputs=tuple(inputs), constants=updated(program.constants)), (feed,), case.options)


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
        return _changed(case, nodes=tuple(nodes))


def _fewer_axes(case: Case) -> Iterator[Case]:
    arrays = _arrays(case)
    rank = max((array.ndim for array in arrays.values()), default=0)
    yield _DroppedAxis(rank, rank).from_nodes(case)  # No axis goes: negative axis numbers become positive.
    for axis in range(rank):
        drop = _DroppedAxis(axis, rank)
        smaller = {name: drop.from_array(name, array) for name, array in arrays.items()}
        yield drop.from_nodes(_with_arrays(case, smaller))


def _along(array: Array, axis: int, part: slice) -> Array:
    return array[(*(slice(None),) * axis, part)]


def _can_hold(array: Array, number: int) -> bool:
    limits = np.iinfo(array.dtype)
    return limits.min <= number <= limits.max


def _balanced_edits(case: Case) -> Iterator[Case]:
    """Edits to a list of sizes of the last node that keep its sum equal to an extent of the node's first operand."""
    node = case.program.nodes[-1]
    arrays = _arrays(case)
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
        operand = _arrays(case)[name]
        if all(_can_hold(operand, size) for size in sizes):
            arrays[name] = np.array(sizes, operand.dtype)
    kept = tuple(output for output in case.program.outputs if output in outputs or output not in node.outputs)
    if kept and all(map(INT64.fits, sizes)):
        yield _with_arrays(_changed(case, nodes=(*case.program.nodes[:-1], edited), outputs=kept), arrays)


def _plainer_tensors(case: Case) -> Iterator[Case]:
    arrays = _arrays(case)
    yield from _shorter_extents(case)
    for name, array in arrays.items():
        yield from (_with_arrays(case, {name: other}) for other in _plainer_shapes(array))
    for dtype in dict.fromkeys(array.dtype for array in arrays.values()):
        for plain in ("float32", "int64"):
            converted = {name: _cast(array, plain) for name, array in arrays.items() if array.dtype == dtype}
            yield _with_arrays(case, converted)
    for name, array in arrays.items():
        yield from (_with_arrays(case, {name: other}) for other in _plainer_elements(array))


def _shorter_extents(case: Case) -> Iterator[Case]:
    """Equal extents are often bound to each other, so they are cut together."""
    arrays = _arrays(case)
    for extent in sorted({extent for array in arrays.values() for extent in array.shape if extent > 1}):
        for keep in sorted({1, 2, extent // 2, extent - 1}):
            shorter = _with_arrays(case, {name: _cut(array, extent, keep) for name, array in arrays.items()})
            yield shorter
            for index, node in enumerate(case.program.nodes):
                if node.attributes.get("group") == extent:
                    yield _changed(shorter, nodes=_put(case.program.nodes, index, _with_attribute(node, "group", keep)))


def _cut(array: Array, extent: int, keep: int) -> Array:
    parts = [slice(keep) if length == extent else slice(None) for length in array.shape]
    return array[(*parts, ...)]


def _plainer_shapes(array: Array) -> Iterator[Array]:
    for axis, extent in enumerate(array.shape):
        if extent == 0:
            shape = _put(array.shape, axis, 1)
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


def _cast(array: Array, dtype: str) -> Array:
    if array.dtype.kind == "U":
        return ramp(array.shape, dtype)
    with np.errstate(all="ignore"):
        return array.astype(dtype)
