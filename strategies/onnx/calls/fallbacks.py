"""Calls of operators that have no declaration. Nobody knows whether these are valid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....oracles.tensor.case import Shape, Tensor, dtype_name
from ....oracles.tensor.onnx.schema import OPSETS, signature, versions
from ...roles import Choice, Data, Fixed, Indices, Role, Scalar, Sizes
from ..draft import GENERATORS, Draft
from .declaring import Call, Context, Members, sequence
from .overloads import ValueType

_ATTRIBUTES: dict[str, Role] = {
    "INT": Choice((1, 0, 2)),
    "FLOAT": Scalar(),
    "STRING": Fixed(""),
    "INTS": Sizes([1, 1]),
    "FLOATS": Data((2,)),
    "STRINGS": Data((2,)),
    "TENSOR": Data((1,)),
}


def attribute_by_type(kind: str) -> Role | None:
    return _ATTRIBUTES.get(kind)


def input_by_type(types: Sequence[ValueType], shape: Shape) -> Role | Members:
    """One that takes only int32 or int64 is most likely an index or a size."""
    container = types[0].container if types else ""
    if container.endswith("map"):
        return Members(container, {"keys": Data((2,)), "values": Data((2,))})
    if container == "sparse":
        return Members(container, {"shape": [2, 2], "indices": Indices((2,), 4, distinct=True), "values": Data((2,))})
    if container:
        return sequence(Data(shape), container=container)
    if all(each.dtype in ("int64", "int32") for each in types):
        return Indices(shape, 3)
    return Data(shape)


def by_schema(c: Context) -> Call:
    """Operands of the right types, in shapes that are often related: the same, one of its extents, or a scalar."""
    shape = c.shape(c.rank(1))
    inputs = []
    for position, formal in enumerate(c.overload.inputs):
        own = c.pick((shape, shape, shape[-1:], shape[:1], shape[::-1], (len(shape),), ())) if position else shape
        operand = input_by_type(c.allowed(formal.variable), own)
        inputs.append(c.optional(operand) if formal.option == "Optional" else operand)
    attributes = c.overload.attributes.items()
    return Call(*inputs, **{name: attribute_by_type(kind) for name, (kind, required) in attributes if required})


class _Unbroken(Draft):
    def breaks(self, odds: int = 4) -> bool:
        return False


def by_generator(c: Context) -> Call:
    """One call of a hand-written generator, which knows only `OPSETS`. It is matched to other versions by name."""
    opset = min(max(c.opset, versions(c.op, OPSETS[-1])[0]), OPSETS[-1])
    drafted = next(GENERATORS[c.op](_Unbroken(c.choose, c.op, opset, feeds=1)))
    c.outputs(drafted.outputs)
    roles = [None if array is None else _fixed(array) for array in drafted.inputs]
    named = {name: _fixed(value) for name, value in drafted.attributes.items()}
    formals = signature(c.op, opset).inputs
    if c.overload.inputs[-1].option == "Variadic":
        return Call(*roles, **named)
    named |= {formal.name: role for formal, role in zip(formals, roles, strict=False)}
    return Call(roles[0], **named)


def _fixed(value: Any) -> Role:
    array = value.array if isinstance(value, Tensor) else np.asarray(value)
    return Fixed(array, dtype=dtype_name(array))
