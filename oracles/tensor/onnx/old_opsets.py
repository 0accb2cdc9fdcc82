"""A node of an opset before those that the oracles follow, said again in the first of those."""

from collections.abc import Callable, Mapping, Set
from dataclasses import replace

import numpy as np
import onnx.defs

from ..case import Array, Attribute, Floats, Node, Tensor, dtype_name
from .schema import signature

FIRST = 7
"""Before it, broadcasting and the modes of training were attributes."""

RENAMED = ("Scatter", "Upsample")
"""Their successors have other names."""

_NEW_CLASSES = frozenset({"negative-axis", "negative-index"})
_ALWAYS_NEGATIVE = ("Gather", "Scatter", "TopK")  # Their old texts allow a negative axis.

_Operands = list[str | Tensor]  # the name of a value, or what was an attribute
_Lifted = tuple[str, _Operands, dict[str, Attribute]]
_Rule = Callable[[_Operands, dict[str, Attribute], Mapping[str, Array]], _Lifted | None]


def is_newer(op: str, classes: Set[str]) -> bool:
    """Whether a call in these boundary classes got its meaning only in opset 11."""
    return bool(classes & (_NEW_CLASSES - {"negative-axis"} if op in _ALWAYS_NEGATIVE else _NEW_CLASSES))


def _keeps_to_types(node: Node, opset: int, arrays: Mapping[str, Array]) -> bool:
    """Later opsets allow more of them."""
    formal = signature(node.op, opset).inputs
    operands = [(formal[min(position, len(formal) - 1)], name) for position, name in enumerate(node.inputs) if name]
    return all(dtype_name(arrays[name]) in parameter.dtypes for parameter, name in operands)


def _is_before_its_time(node: Node, opset: int, arrays: Mapping[str, Array]) -> bool:
    """What the signatures do not show: strings came to Cast in opset 9, and broadcasting to variadic operators in 8."""
    if node.op in ("Max", "Mean", "Min", "Sum"):
        return opset < 8 and len({arrays[name].shape for name in node.inputs if name}) > 1
    return node.op == "Cast" and opset < 9 and node.attributes["to"] == onnx.TensorProto.STRING


def lifted(node: Node, opset: int, arrays: Mapping[str, Array]) -> tuple[Node, dict[str, Tensor]] | None:
    """The node that means the same at opset 11, and the constants that it needs. None if there is none.

    `arrays` are the operands, by name.
    """
    if node.domain or not onnx.defs.has(node.op, opset) or not onnx.defs.has(node.op, max(opset, FIRST)):
        return None
    schema = onnx.defs.get_schema(node.op, opset)
    if schema.since_version != onnx.defs.get_schema(node.op, max(opset, FIRST)).since_version:
        return None
    required = {name for name, attribute in schema.attributes.items() if attribute.required}
    if schema.deprecated or not required <= node.attributes.keys() <= schema.attributes.keys():
        return None
    if not schema.min_input <= len(node.inputs) <= schema.max_input or not all(node.inputs[: schema.min_input]):
        return None
    if not schema.min_output <= len(node.outputs) <= schema.max_output or not _keeps_to_types(node, opset, arrays):
        return None
    if _is_before_its_time(node, opset, arrays):
        return None
    if node.op == "Dropout":  # Its mask had no value in inference, and at first the data's type.
        return replace(node, outputs=node.outputs[:1]), {}
    if node.op not in _RULES:
        return node, {}
    result = _RULES[node.op](list(node.inputs), dict(node.attributes), arrays)
    if result is None:
        return None
    op, operands, attributes = result
    names = [each if isinstance(each, str) else f"{node.outputs[0]} {place}" for place, each in enumerate(operands)]
    constants = {name: each for name, each in zip(names, operands, strict=True) if isinstance(each, Tensor)}
    return Node(op, tuple(names), node.outputs, attributes), constants


def _int64(value: Attribute) -> Tensor:
    return Tensor(np.array(value, ndmin=1), "int64")


def _like(value: Attribute, array: Array) -> Tensor:
    with np.errstate(over="ignore"):
        return Tensor(np.asarray(value).astype(array.dtype))


def _clip(operands: _Operands, attributes: dict[str, Attribute], arrays: Mapping[str, Array]) -> _Lifted:
    most = float(np.finfo(np.float32).max)
    ends = attributes.get("min", -most), attributes.get("max", most)
    return "Clip", [*operands, *(_like(end, arrays[str(operands[0])]) for end in ends)], {}


def _pad(operands: _Operands, attributes: dict[str, Attribute], arrays: Mapping[str, Array]) -> _Lifted:
    value = _like(attributes.pop("value", 0.0), arrays[str(operands[0])])
    return "Pad", [*operands, _int64(attributes.pop("pads")), value], attributes


def _slice(operands: _Operands, attributes: dict[str, Attribute], _: Mapping[str, Array]) -> _Lifted:
    lists = [_int64(attributes[name]) for name in ("starts", "ends", "axes") if name in attributes]
    return "Slice", [*operands, *lists], {}


def _top_k(operands: _Operands, attributes: dict[str, Attribute], _: Mapping[str, Array]) -> _Lifted:
    if "k" in attributes:
        operands.append(_int64(attributes.pop("k")))
    return "TopK", operands, attributes


def _batch_norm(operands: _Operands, attributes: dict[str, Attribute], _: Mapping[str, Array]) -> _Lifted | None:
    return ("BatchNormalization", operands, attributes) if attributes.pop("spatial", 1) == 1 else None


def _conv_transpose(operands: _Operands, attributes: dict[str, Attribute], _: Mapping[str, Array]) -> _Lifted | None:
    """The old text is at odds with itself on which side gets the odd unit of a padding that is left to the runtime."""
    is_explicit = "output_shape" not in attributes and attributes.get("auto_pad", "NOTSET") in ("NOTSET", "VALID")
    return ("ConvTranspose", operands, attributes) if is_explicit else None


def _one_hot(operands: _Operands, attributes: dict[str, Attribute], arrays: Mapping[str, Array]) -> _Lifted | None:
    """A negative index was out of range, and now counts from the end."""
    return None if (arrays[str(operands[0])] < 0).any() else ("OneHot", operands, attributes)


def _resize(operands: _Operands, attributes: dict[str, Attribute], arrays: Mapping[str, Array]) -> _Lifted | None:
    """The old text does not say where to sample, which leaves only the repeating of elements beyond doubt."""
    given = attributes.get("scales")
    scales = np.array(given.values, np.float32) if isinstance(given, Floats) else arrays[str(operands[-1])]
    if attributes.get("mode", "nearest") != "nearest" or not np.all((scales >= 1) & (scales == np.floor(scales))):
        return None
    how: dict[str, Attribute] = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return "Resize", [operands[0], Tensor([], "float32"), Tensor(scales)], how


_RULES: dict[str, _Rule] = {
    "BatchNormalization": _batch_norm,
    "Clip": _clip,
    "ConvTranspose": _conv_transpose,
    "OneHot": _one_hot,
    "Pad": _pad,
    "Resize": _resize,
    "Scatter": lambda operands, attributes, _: ("ScatterElements", operands, attributes),
    "Slice": _slice,
    "TopK": _top_k,
    "Upsample": _resize,
}
