"""Structural simplification of a tensor Case. A candidate need not stay valid: the oracle judges it afresh."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from ....oracles.checked import INT64
from ....oracles.expectation import Rejects
from ....oracles.tensor import Case, Input, Node, Program, Tensor, evaluate
from ....oracles.tensor.case import DTYPES, Array, Attribute
from ....oracles.tensor.operator import Dialect
from ....strategies.tensors import ramp

T = TypeVar("T")

_EDITABLE = 16  # Single elements are edited only in tensors this small.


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
    return Size(
        len(case.feeds),
        len(program.nodes),
        0 if isinstance(evaluation.expectation, Rejects) else sum(map(len, evaluation.classes)),
        sum(tensor.array.size or 2 for tensor in tensors) + sum(len(node.outputs) for node in program.nodes),
        len(program.outputs),
        sum(tensor.array.ndim + sum(extent.bit_length() or 3 for extent in tensor.shape) for tensor in tensors),
        sum(map(len, lists)) + len(attributes),
        len(program.constants),
        sum(2 if each.dims is None else any(not isinstance(d, int) for d in each.dims) for each in program.inputs),
        sum(DTYPES.index(tensor.dtype) for tensor in tensors),
        sum(_weight(number) for numbers in lists for number in numbers) + sum(_oddness(each) for each in tensors),
    )


def _weight(number: float) -> int:
    if number != number or abs(number) == float("inf"):
        return 300
    return 2 * min(abs(int(number)).bit_length(), 130) + (number < 0) + 3 * (number != int(number))


def _oddness(tensor: Tensor) -> int:
    """Nothing for a ramp of data, which shows best where each element went."""
    if tensor.dtype != "int64" and np.array_equal(tensor.array, ramp(tensor.shape, tensor.dtype)):
        return 0
    return 1 + sum(map(_weight, tensor.array.reshape(-1)[:64].tolist())) if tensor.dtype != "string" else 1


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
    program, live, nodes = case.program, set(case.program.outputs), []
    for node in reversed(program.nodes):
        if live.intersection(node.outputs):
            nodes.insert(0, node)
            live.update(node.inputs)
    return replace(
        case,
        program=replace(
            program,
            inputs=tuple(each for each in program.inputs if each.name in live),
            constants={name: tensor for name, tensor in program.constants.items() if name in live},
            nodes=tuple(nodes),
        ),
        feeds=tuple({name: tensor for name, tensor in feed.items() if name in live} for feed in case.feeds),
    )


def _changed(case: Case, **changes: object) -> Case:
    return replace(case, program=replace(case.program, **changes))


def with_values(case: Case, values: Mapping[str, Array], *, constant: bool) -> Case:
    """These names become constants, or static run-time inputs, whatever they were. For a case of one input set."""
    program, tensors = case.program, {name: Tensor(array) for name, array in values.items()}
    inputs = [each for each in program.inputs if each.name not in values]
    constants = {name: tensor for name, tensor in program.constants.items() if name not in values}
    feed = {each.name: case.feeds[0][each.name] for each in inputs}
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
        if (needed := produced.intersection(node.inputs)) <= arrays.keys():
            alone = _changed(case, outputs=node.outputs)
            yield tidy(with_values(alone, {name: arrays[name] for name in sorted(needed)}, constant=False))
    yield from (tidy(_changed(case, outputs=node.outputs)) for node in program.nodes)
    if len(program.outputs) > 1:
        for name in program.outputs:
            yield tidy(_changed(case, outputs=tuple(each for each in program.outputs if each != name)))
    for node in program.nodes:
        outputs = tuple(name for name in program.outputs if name not in node.outputs)
        if exposed := tuple(dict.fromkeys((*outputs, *(name for name in node.inputs if name in produced)))):
            yield tidy(_changed(case, outputs=exposed))
        if outputs and set(node.outputs) <= arrays.keys():
            for constant in (False, True):
                values = {name: arrays[name] for name in node.outputs}
                yield tidy(with_values(_changed(case, outputs=outputs), values, constant=constant))


def _plainer_declarations(case: Case) -> Iterator[Case]:
    program, feed = case.program, case.feeds[0]
    constants = {name: tensor.array for name, tensor in program.constants.items()}
    yield with_values(case, constants, constant=False)
    yield from (with_values(case, {name: array}, constant=False) for name, array in constants.items())
    static = tuple(replace(each, dims=feed[each.name].shape) for each in program.inputs)
    yield _changed(case, inputs=static)
    yield from (_changed(case, inputs=_put(program.inputs, i, each)) for i, each in enumerate(static))


def _put(items: tuple[T, ...], index: int, item: T) -> tuple[T, ...]:
    return (*items[:index], item, *items[index + 1 :])


def _nearer_zero(number: int) -> list[int]:
    sign = -1 if number < 0 else 1
    return [each for each in (0, 1, 2, 3, -1, -2, sign * 2**31, sign * 2**32, number // 2) if each != number]


def _plainer_nodes(case: Case) -> Iterator[Case]:
    def variants(node: Node) -> Iterator[Node]:
        def setting(name: str, value: Attribute) -> Node:
            return replace(node, attributes={**node.attributes, name: value})

        for name, value in node.attributes.items():
            yield replace(node, attributes={k: v for k, v in node.attributes.items() if k != name})
            if isinstance(value, int):
                yield from (setting(name, each) for each in _nearer_zero(value))
            elif isinstance(value, tuple):
                for i, number in enumerate(value):
                    yield setting(name, value[:i] + value[i + 1 :])
                    yield from (setting(name, (*value[:i], n, *value[i + 1 :])) for n in _nearer_zero(number))
        if len(node.inputs) > 1:
            yield replace(node, inputs=node.inputs[:-1])

    for index, node in enumerate(case.program.nodes):
        for variant in variants(node):
            yield tidy(_changed(case, nodes=_put(case.program.nodes, index, variant)))
        outputs = case.program.outputs
        if len(node.outputs) > 1:
            for count in dict.fromkeys((1, len(node.outputs) - 1)):
                told = {name: count if name == "num_outputs" else value for name, value in node.attributes.items()}
                nodes = _put(case.program.nodes, index, replace(node, outputs=node.outputs[:count], attributes=told))
                kept = tuple(name for name in outputs if name not in node.outputs[count:])
                if kept and not any(name in each.inputs for each in nodes for name in node.outputs[count:]):
                    yield _changed(case, nodes=nodes, outputs=kept)


def _edited(case: Case, edit: Callable[[str, Array], Array]) -> Case:
    """Each tensor through `edit`, with declarations kept true."""
    program = case.program
    feed = {name: Tensor(edit(name, tensor.array)) for name, tensor in case.feeds[0].items()}
    constants = {name: Tensor(edit(name, tensor.array)) for name, tensor in program.constants.items()}

    def declared(each: Input) -> Input:
        shape, dims = feed[each.name].shape, each.dims
        if dims is not None and shape != case.feeds[0][each.name].shape:
            static = all(isinstance(dim, int) for dim in dims)
            dims = shape if static else (None,) * len(shape)
        return Input(each.name, feed[each.name].dtype, dims)

    edited = replace(program, inputs=tuple(map(declared, program.inputs)), constants=constants)
    return Case(edited, (feed,), case.options)


def _fewer_axes(case: Case) -> Iterator[Case]:
    """One axis leaves every tensor that has it, and every list and axis number follows."""
    arrays = _arrays(case)
    rank = max((array.ndim for array in arrays.values()), default=0)

    def renumbered(number: int, axis: int) -> int:
        number += rank * (-rank <= number < 0)
        return number - (axis < number < rank)

    def listed(name: str, numbers: list[int], axis: int) -> list[int]:
        if name in ("axes", "perm"):
            return [renumbered(each, axis) for each in numbers if each not in (axis, axis - rank)]
        for length, position in ((rank, axis), (rank - 2, axis - 2)):  # A list may cover only the spatial axes.
            if position >= 0 and len(numbers) == length * (2 if name == "pads" else 1) and name != "split":
                return [each for i, each in enumerate(numbers) if i % length != position]
        return numbers

    def tensor(name: str, array: Array, axis: int) -> Array:
        if array.ndim == rank > 1 and array.shape[axis]:
            return array.take(0, axis)
        if array.ndim == 1 < rank and array.dtype.kind == "i":
            return np.array(listed(name.rstrip("_0123456789"), array.tolist(), axis), array.dtype)
        return array

    def attribute(name: str, value: Attribute, axis: int) -> Attribute:
        if isinstance(value, tuple):
            return tuple(listed(name, list(value), axis))
        return renumbered(value, axis) if name == "axis" and isinstance(value, int) else value

    def with_attributes(case: Case, axis: int) -> Case:
        nodes = case.program.nodes
        changed = [{name: attribute(name, value, axis) for name, value in node.attributes.items()} for node in nodes]
        return _changed(case, nodes=tuple(replace(n, attributes=a) for n, a in zip(nodes, changed, strict=True)))

    yield with_attributes(case, rank)  # No axis goes: negative axis numbers become positive.
    for axis in range(rank):
        yield with_attributes(_edited(case, functools.partial(tensor, axis=axis)), axis)


def _balanced_edits(case: Case) -> Iterator[Case]:
    """Edits to a list of sizes that keep its sum equal to an extent."""
    node, arrays = case.program.nodes[-1], _arrays(case)
    data = node.inputs[0] if node.inputs else ""
    if data not in arrays:
        return

    def edited(name: str, numbers: list[int], x: Array, outputs: tuple[str, ...]) -> Iterator[Case]:
        changes, attributes = {data: x}, dict(node.attributes)
        if name in attributes:
            attributes[name] = tuple(numbers)
        elif all(np.iinfo(arrays[name].dtype).min <= each <= np.iinfo(arrays[name].dtype).max for each in numbers):
            changes[name] = np.array(numbers, arrays[name].dtype)
        nodes = (*case.program.nodes[:-1], replace(node, attributes=attributes, outputs=outputs))
        kept = tuple(each for each in case.program.outputs if each in outputs or each not in node.outputs)
        if kept and all(INT64.fits(each) for each in numbers):
            yield _edited(_changed(case, nodes=nodes, outputs=kept), lambda each, old: changes.get(each, old))

    lists = {name: list(value) for name, value in node.attributes.items() if isinstance(value, tuple)}
    lists |= {
        n: a.tolist()
        for n in node.inputs[1:]
        if (a := arrays.get(n)) is not None and a.ndim == 1 and a.dtype.kind == "i"
    }
    x = arrays[data]
    for name, numbers in lists.items():
        for i, j in itertools.permutations(range(min(len(numbers), 6)), 2):
            merged = [each + numbers[i] * (k == j) for k, each in enumerate(numbers) if k != i]
            yield from edited(name, merged, x, node.outputs[:-1] or node.outputs)
            for wanted in (0, -1, 2, 3, INT64.max):
                moved = list(numbers)
                moved[i], moved[j] = wanted, numbers[j] + numbers[i] - wanted
                yield from edited(name, moved, x, node.outputs)
        for (axis, extent), i in itertools.product(enumerate(x.shape), range(min(len(numbers), 6))):
            for less in {extent - 1, 1} if extent > 1 else ():
                shorter = x[(*(slice(None),) * axis, slice(extent - less))]
                yield from edited(
                    name, [each - less * (k == i) for k, each in enumerate(numbers)], shorter, node.outputs
                )


def _arrays(case: Case) -> dict[str, Array]:
    return {name: tensor.array for name, tensor in (*case.feeds[0].items(), *case.program.constants.items())}


def _plainer_tensors(case: Case) -> Iterator[Case]:
    arrays = _arrays(case)

    def changing(name: str, array: Array) -> Case:
        return _edited(case, lambda each, old: array if each == name else old)

    for extent in sorted({extent for array in arrays.values() for extent in array.shape if extent > 1}):
        for keep in sorted({1, 2, extent // 2, extent - 1}):  # Equal extents are often bound to each other.
            cut = lambda _, old, n=extent, k=keep: old[(*(slice(k if e == n else None) for e in old.shape), ...)]  # noqa: E731
            yield (shorter := _edited(case, cut))
            for index, node in enumerate(case.program.nodes):
                if node.attributes.get("group") == extent:
                    regrouped = replace(node, attributes={**node.attributes, "group": keep})
                    yield _changed(shorter, nodes=_put(case.program.nodes, index, regrouped))
    for name, array in arrays.items():
        for axis, extent in enumerate(array.shape):
            before = (slice(None),) * axis
            if extent == 0:
                shape = (*array.shape[:axis], 1, *array.shape[axis + 1 :])
                if np.prod([each or 1 for each in shape], dtype=float) <= 4096:
                    yield changing(name, ramp(shape, Tensor(array).dtype))
            elif extent == 1:
                yield changing(name, array.squeeze(axis))
            else:
                for part in (slice(1), slice(-1, None), slice(extent // 2), slice(1, None), slice(-1)):
                    yield changing(name, array[(*before, part)])
    for dtype in dict.fromkeys(array.dtype for array in arrays.values()):
        for plain in ("float32", "int64"):
            with np.errstate(all="ignore"):
                yield _edited(case, lambda _, old, a=dtype, b=plain: _cast(old, b) if old.dtype == a else old)
    for name, array in arrays.items():
        yield changing(name, ramp(array.shape, Tensor(array).dtype))
        if array.dtype.kind in "iuf" and array.size <= _EDITABLE:
            for index, number in np.ndenumerate(array):
                for simpler in _nearer_zero(int(number)) if array.dtype.kind != "f" else (0, 1, 2, -1):
                    if array.dtype.kind == "f" or np.iinfo(array.dtype).min <= simpler <= np.iinfo(array.dtype).max:
                        edited = array.copy()
                        edited[index] = simpler
                        yield changing(name, edited)


def _cast(array: Array, dtype: str) -> Array:
    return ramp(array.shape, dtype) if array.dtype.kind == "U" else array.astype(dtype)
