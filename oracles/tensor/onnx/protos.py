"""Nodes and tensors from ONNX's protocol buffers."""

import onnx
from onnx import AttributeProto, numpy_helper

from ..case import Array, Attribute, Node, Tensor


def read_tensor(proto: onnx.TensorProto) -> Array:
    array = numpy_helper.to_array(proto)
    return array.astype(str) if array.dtype.kind == "O" else array


def storable(array: Array) -> Array:
    """onnx takes strings as objects."""
    return array.astype(object) if array.dtype.kind == "U" else array


def read_node(proto: onnx.NodeProto) -> Node:
    """Raises `ValueError` if the node has an attribute of a kind that a Node cannot hold, such as a graph."""

    def attribute(each: AttributeProto) -> Attribute:
        match each.type:
            case AttributeProto.INT:
                return each.i
            case AttributeProto.FLOAT:
                return each.f
            case AttributeProto.STRING:
                return each.s.decode(errors="replace")
            case AttributeProto.INTS:
                return tuple(each.ints)
            case AttributeProto.TENSOR:
                return Tensor(read_tensor(each.t))
        raise ValueError(f"attribute {each.name} is of an unsupported kind")

    inputs, outputs = list(proto.input), list(proto.output)
    for names in (inputs, outputs):
        while names and not names[-1]:
            names.pop()
    return Node(proto.op_type, tuple(inputs), tuple(outputs), {each.name: attribute(each) for each in proto.attribute})
