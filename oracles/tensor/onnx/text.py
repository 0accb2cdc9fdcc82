"""A Program in ONNX's textual syntax, which `onnx.parser.parse_model` reads."""

import math

import numpy as np
from onnx import numpy_helper

from ..case import NARROW_BITS, Attribute, Dims, Floats, Input, Node, Program, Strings, Tensor
from .scope import has_oracles
from .types import SPELLINGS, value_types

_CONTAINERS = {
    "": "{}",
    "sequence": "seq({})",
    "optional": "optional({})",
    "optional-sequence": "optional(seq({}))",
    "int64-map": "map(int64, {})",
    "string-map": "map(string, {})",
    "sparse": "sparse_tensor({})",
}


def render(program: Program) -> str:
    """An output whose type is neither declared nor known to the oracles is left for the system to infer."""
    opsets = ", ".join(f'"{domain}": {version}' for domain, version in {"": program.opset, **program.domains}.items())
    inferred = _known_outputs(program) if has_oracles(program) else {}
    # Every supported release of ONNX Runtime loads IR version 9.
    return "\n".join([f"<ir_version: 9, opset_import: [{opsets}]>", *_graph("main", program, inferred, "")])


def _known_outputs(program: Program) -> dict[str, Input]:
    types = value_types(program)
    sequences = {node.outputs[0] for node in program.nodes if node.op == "SplitToSequence"}
    return {name: Input(name, types[name], None, "sequence" if name in sequences else "") for name in program.outputs}


def _graph(title: str, program: Program, inferred: dict[str, Input], indent: str) -> list[str]:
    known = inferred | {declared.name: declared for declared in program.declared}
    inputs = ", ".join(map(_declaration, program.inputs))
    outputs = ", ".join(_declaration(known[name]) if name in known else name for name in program.outputs)
    lines = [f"{title} ({inputs}) => ({outputs})"]
    if program.constants:
        constants = (f"{_type(t.dtype, t.shape)} {name} = {_elements(t)}" for name, t in program.constants.items())
        lines.append(f"{indent}<" + f",\n{indent} ".join(constants) + ">")
    return [*lines, indent + "{", *(_node(node, indent + "  ") for node in program.nodes), indent + "}"]


def _node(node: Node, indent: str) -> str:
    attributes = ", ".join(_attribute(name, value, indent) for name, value in node.attributes.items())
    inputs = ", ".join(name or '""' for name in node.inputs)
    outputs = ", ".join(name or '""' for name in node.outputs)
    op = f"{node.domain}.{node.op}" if node.domain else node.op
    return f"{indent}{outputs} = {op}{f' <{attributes}> ' if attributes else ''}({inputs})"


def _attribute(name: str, value: Attribute, indent: str) -> str:
    match value:
        case Tensor():
            return f"{name} = {_type(value.dtype, value.shape)} {_elements(value)}"
        case tuple():
            return f"{name} = {list(value)}" if value else f"{name}: ints = []"
        case Floats(values):
            return f"{name}: floats = {[float(number) for number in values]}"
        case Strings(values):
            return f"{name}: strings = [{', '.join(map(_string, values))}]"
        case Program():
            return f"{name}: graph = " + "\n".join(_graph(name, value, {}, indent))
        case Input():
            return f"{name}: type_proto = {_full_type(value)}"
        case str():
            return f"{name} = {_string(value)}"
        case float() if not math.isfinite(value) or "e" in repr(value):
            return f"{name}: float = {value!r}"
        case _:
            return f"{name} = {value!r}"


def _declaration(declared: Input) -> str:
    return f"{_full_type(declared)} {declared.name}" if declared.dtype else declared.name


def _full_type(declared: Input) -> str:
    return _CONTAINERS[declared.container].format(_type(declared.dtype, declared.dims))


def _type(dtype: str, dims: Dims | None) -> str:
    name = SPELLINGS[dtype]
    if dims is None:
        return f"{name}[]"
    return f"{name}[{', '.join('?' if dim is None else str(dim) for dim in dims)}]" if dims else name


def _elements(tensor: Tensor) -> str:
    """The syntax takes the bits of a float16, a bool or a narrow type, and the bytes of one that is packed."""
    array = tensor.array.reshape(-1)
    if tensor.dtype in ("float16", "bfloat16"):
        array = array.view(np.uint16)
    elif tensor.dtype == "bool":
        array = array.view(np.uint8)
    elif tensor.dtype in NARROW_BITS:
        array = packed(tensor)
    return "{" + ", ".join(_string(each) if isinstance(each, str) else repr(each) for each in array.tolist()) + "}"


def packed(tensor: Tensor) -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
    """The bytes of a tensor of a narrow type."""
    return np.frombuffer(numpy_helper.from_array(tensor.array).raw_data, np.uint8)


def _string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
