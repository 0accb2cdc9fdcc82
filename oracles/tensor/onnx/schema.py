"""What the ONNX schemas say of an operator's signature at each opset."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import onnx.defs

from ..case import DTYPES, Node, Program
from .types import result_types, value_types

OPSETS = range(11, 25)
"""The opsets whose text the oracles follow."""

_SPELLED = {"float32": "float", "float64": "double"}
_OPTION = onnx.defs.OpSchema.FormalParameterOption


@dataclass(frozen=True)
class Parameter:
    name: str
    variable: str  # parameters that share it must have one type
    dtypes: tuple[str, ...]  # simplest first
    optional: bool


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attributes: frozenset[str]
    required: frozenset[str]
    max_inputs: int
    output_counts: range

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        return {each.name: position for position, each in enumerate(self.inputs)}


@functools.cache
def signature(op: str, opset: int) -> Signature:
    schema = onnx.defs.get_schema(op, opset)

    def parameter(formal: onnx.defs.OpSchema.FormalParameter) -> Parameter:
        types = {each.removeprefix("seq(").rstrip(")") for each in formal.types}
        dtypes = tuple(name for name in DTYPES if f"tensor({_SPELLED.get(name, name)}" in types)
        return Parameter(formal.name, formal.type_str, dtypes, formal.option == _OPTION.Optional)

    return Signature(
        tuple(map(parameter, schema.inputs)),
        tuple(map(parameter, schema.outputs)),
        frozenset(schema.attributes),
        frozenset(name for name, attribute in schema.attributes.items() if attribute.required),
        schema.max_input,
        range(schema.min_output, schema.max_output + 1),
    )


@functools.cache
def versions(op: str, newest: int) -> tuple[int, ...]:
    """The opsets at which the operator arrived or changed, up to `newest`. Runtimes keep a kernel for each."""
    found = {
        max(onnx.defs.get_schema(op, opset).since_version, OPSETS.start)
        for opset in range(OPSETS.start, newest + 1)
        if onnx.defs.has(op, opset)
    }
    return tuple(sorted(found))


def node_fault(node: Node, opset: int, types: Mapping[str, str]) -> str | None:
    """How a node departs from its schema, if it does. The meanings assume that it does not."""
    if opset < OPSETS.start or not onnx.defs.has(node.op, opset):
        return f"{node.op} is not known in opset {opset}"
    formal = signature(node.op, opset)
    if odd := (node.attributes.keys() - formal.attributes) | (formal.required - node.attributes.keys()):
        return f"{node.op} has a wrong or missing attribute {min(odd)}"
    if len(node.inputs) > formal.max_inputs or len(node.outputs) not in formal.output_counts:
        return f"{node.op} has the wrong number of inputs or outputs"
    given = [types[name] if name else None for name in node.inputs]
    bound: dict[str, str] = {}
    for dtypes, parameters in ((given, formal.inputs), (result_types(node, given), formal.outputs)):
        for position in range(max(len(dtypes), len(parameters))):
            parameter = parameters[min(position, len(parameters) - 1)]
            dtype = dtypes[position] if position < len(dtypes) else None
            if dtype is None:
                if not parameter.optional:
                    return f"{node.op} lacks {parameter.name}"
            elif dtype not in parameter.dtypes or bound.setdefault(parameter.variable, dtype) != dtype:
                return f"{node.op} does not take {dtype} for {parameter.name}"
    return None


def program_fault(program: Program) -> str | None:
    types = value_types(program)
    return next(filter(None, (node_fault(node, program.opset, types) for node in program.nodes)), None)
