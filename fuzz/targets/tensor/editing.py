"""Changes to a tensor Case that keep its declarations true."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ....oracles.tensor import Case, Input, Tensor
from ....oracles.tensor.case import Array, Dims
from ....strategies.tensors import ramp

T = TypeVar("T")


def put(items: tuple[T, ...], index: int, item: T) -> tuple[T, ...]:
    return (*items[:index], item, *items[index + 1 :])


def is_static(dims: Dims) -> bool:
    return all(isinstance(dim, int) for dim in dims)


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


def changed(case: Case, **changes: object) -> Case:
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
    return Case(replace(program, inputs=tuple(inputs), constants=constants, nodes=nodes), (feed,), case.options)


def arrays_of(case: Case) -> dict[str, Array]:
    return {name: tensor.array for name, tensor in (*case.feeds[0].items(), *case.program.constants.items())}


def with_arrays(case: Case, arrays: Mapping[str, Array]) -> Case:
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
            dims = tensor.shape if is_static(dims) else (None,) * len(tensor.shape)
        inputs.append(Input(declared.name, tensor.dtype, dims))
    return Case(replace(program, inputs=tuple(inputs), constants=updated(program.constants)), (feed,), case.options)


def cast(array: Array, dtype: str) -> Array:
    if array.dtype.kind == "U":
        return ramp(array.shape, dtype)
    with np.errstate(all="ignore"):
        return array.astype(dtype)
