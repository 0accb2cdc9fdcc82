"""Programs, nodes and tensors from ONNX's protocol buffers. What a Case cannot hold raises `ValueError`."""

from collections.abc import Mapping
from dataclasses import replace

import onnx
from onnx import AttributeProto, numpy_helper

from ..case import ALL_DTYPES, Array, Attribute, Container, Floats, Input, Node, Program, Strings, Tensor
from .types import ALL_CODES

_DTYPES = {code: name for name, code in ALL_CODES.items()}
_MAPS: dict[int, Container] = {onnx.TensorProto.INT64: "int64-map", onnx.TensorProto.STRING: "string-map"}


def read_tensor(proto: onnx.TensorProto) -> Array:
    array = numpy_helper.to_array(proto)
    return array.astype(str) if array.dtype.kind == "O" else array


def storable(array: Array) -> Array:
    """onnx takes strings as objects."""
    return array.astype(object) if array.dtype.kind == "U" else array


def read_program(model: onnx.ModelProto) -> Program:
    """Names stay as they are, and only identifiers can be rendered or stored."""
    if model.functions:
        raise ValueError("a program cannot hold local functions")
    domains = {_domain(imported.domain): imported.version for imported in model.opset_import}
    opset = domains.pop("", 1)
    return replace(read_graph(model.graph), opset=opset, domains=domains)


def read_graph(graph: onnx.GraphProto) -> Program:
    """As a subgraph, which has no opset of its own."""
    if graph.sparse_initializer:
        raise ValueError("a program cannot hold sparse initializers")
    constants = {proto.name: _tensor(proto) for proto in graph.initializer}
    return Program(
        opset=0,
        inputs=tuple(_declared(info.name, info.type) for info in graph.input if info.name not in constants),
        constants=constants,
        nodes=tuple(map(read_node, graph.node)),
        outputs=tuple(info.name for info in graph.output),
        declared=tuple(_declared(info.name, info.type) for info in graph.output if _is_declarable(info.type)),
    )


def read_node(proto: onnx.NodeProto) -> Node:
    inputs, outputs = list(proto.input), list(proto.output)
    for names in (inputs, outputs):
        while names and not names[-1]:
            names.pop()
    attributes: Mapping[str, Attribute] = {attribute.name: _attribute(attribute) for attribute in proto.attribute}
    return Node(proto.op_type, tuple(inputs), tuple(outputs), attributes, _domain(proto.domain))


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _tensor(proto: onnx.TensorProto) -> Tensor:
    tensor = Tensor(read_tensor(proto))
    if tensor.dtype not in ALL_DTYPES:
        raise ValueError(f"a program cannot hold a tensor of {tensor.dtype}")
    return tensor


def _attribute(proto: AttributeProto) -> Attribute:
    match proto.type:
        case AttributeProto.INT:
            return proto.i
        case AttributeProto.FLOAT:
            return proto.f
        case AttributeProto.STRING:
            return proto.s.decode(errors="replace")
        case AttributeProto.INTS:
            return tuple(proto.ints)
        case AttributeProto.FLOATS:
            return Floats(tuple(proto.floats))
        case AttributeProto.STRINGS:
            return Strings(tuple(text.decode(errors="replace") for text in proto.strings))
        case AttributeProto.TENSOR:
            return _tensor(proto.t)
        case AttributeProto.GRAPH:
            return read_graph(proto.g)
        case AttributeProto.TYPE_PROTO:
            return _declared(proto.name, proto.tp)
    raise ValueError(f"attribute {proto.name} is of an unsupported kind")


def _is_declarable(proto: onnx.TypeProto) -> bool:
    """A sequence of maps can only be a result, whose type the system infers."""
    return proto.WhichOneof("value") is not None and not proto.sequence_type.elem_type.HasField("map_type")


def _declared(name: str, proto: onnx.TypeProto) -> Input:
    match proto.WhichOneof("value"):
        case None:
            return Input(name, "", None)
        case "tensor_type":
            return _declared_tensor(name, proto.tensor_type, "")
        case "sparse_tensor_type":
            return _declared_tensor(name, proto.sparse_tensor_type, "sparse")
        case "sequence_type":
            return _declared_tensor(name, proto.sequence_type.elem_type.tensor_type, "sequence")
        case "optional_type" if proto.optional_type.elem_type.HasField("sequence_type"):
            return replace(_declared(name, proto.optional_type.elem_type), container="optional-sequence")
        case "optional_type":
            return _declared_tensor(name, proto.optional_type.elem_type.tensor_type, "optional")
        case "map_type" if proto.map_type.key_type in _MAPS:
            return _declared_tensor(name, proto.map_type.value_type.tensor_type, _MAPS[proto.map_type.key_type])
    raise ValueError(f"a program cannot hold the type of {name}")


def _declared_tensor(
    name: str, proto: onnx.TypeProto.Tensor | onnx.TypeProto.SparseTensor, container: Container
) -> Input:
    if proto.elem_type not in _DTYPES:
        raise ValueError(f"a program cannot hold the type of {name}")
    dims = tuple(dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in proto.shape.dim)
    return Input(name, _DTYPES[proto.elem_type], dims if proto.HasField("shape") else None, container)
