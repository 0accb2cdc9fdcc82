"""A Program in ONNX's textual syntax, which `onnx.parser.parse_model` reads."""

import numpy as np

from ..case import Attribute, Dims, Node, Program, Tensor

_TYPES = {"float32": "float", "float64": "double"}
_LIKE_SECOND = {"Where", "DequantizeLinear"}
_LIKE_THIRD = {"OneHot", "QuantizeLinear"}
_INT64 = {"Shape", "Size", "ArgMax", "ArgMin"}
_BOOL = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}
# For each output, its type or the position of the operand that has it.
_MIXED: dict[str, tuple[int | str, ...]] = {
    "BatchNormalization": (0, 3, 3, 3, 3),
    "LayerNormalization": (0, "float32", "float32"),
    "Dropout": (0, "bool"),
    "MatMulInteger": ("int32",),
    "ConvInteger": ("int32",),
    "DynamicQuantizeLinear": ("uint8", "float32", "uint8"),
}

# TensorProto.DataType
TYPE_CODES = {"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "string": 8}
TYPE_CODES |= {"bool": 9, "float16": 10, "float64": 11, "uint32": 12, "uint64": 13}
TYPE_NAMES = {code: name for name, code in TYPE_CODES.items()}


def result_types(node: Node, operands: list[str | None]) -> list[str]:
    """Each output's element type. It does not depend on values, so an invalid node has one too."""
    value, code = node.attributes.get("value"), node.attributes.get("to", node.attributes.get("output_dtype"))
    if node.op in _MIXED:
        given = [operands[each] if isinstance(each, int) and each < len(operands) else each for each in _MIXED[node.op]]
        return [str(each) for each in given[: len(node.outputs)]] + ["float32"] * (len(node.outputs) - len(given))
    if isinstance(code, int) and code in TYPE_NAMES:
        first = TYPE_NAMES[code]
    elif node.op == "ConstantOfShape":
        first = value.dtype if isinstance(value, Tensor) else "float32"
    elif node.op in _INT64 or node.op in _BOOL:
        first = "bool" if node.op in _BOOL else "int64"
    else:
        source = 1 if node.op in _LIKE_SECOND else 2 if node.op in _LIKE_THIRD else 0
        first = (operands[source] if source < len(operands) else None) or "uint8"
    return [first] + [first if node.op == "Split" else "int64"] * (len(node.outputs) - 1)


def value_types(program: Program) -> dict[str, str]:
    """The element type of every value in the program."""
    types = {each.name: each.dtype for each in program.inputs} | {k: v.dtype for k, v in program.constants.items()}
    for node in program.nodes:
        types.update(zip(node.outputs, result_types(node, [types.get(name) for name in node.inputs]), strict=True))
    return types


def render(program: Program) -> str:
    types = value_types(program)
    sequences = {node.outputs[0] for node in program.nodes if node.op == "SplitToSequence"}
    inputs = ", ".join(f"{_type(each.dtype, each.dims)} {each.name}" for each in program.inputs)
    outputs = ", ".join(
        f"seq({_type(types[name], None)}) {name}" if name in sequences else f"{_type(types[name], None)} {name}"
        for name in program.outputs
    )
    # Every supported release of ONNX Runtime loads IR version 9.
    lines = [f'<ir_version: 9, opset_import: ["": {program.opset}]>', f"main ({inputs}) => ({outputs})"]
    if program.constants:
        constants = (f"{_type(t.dtype, t.shape)} {name} = {_elements(t)}" for name, t in program.constants.items())
        lines.append("<" + ",\n ".join(constants) + ">")
    lines += ["{", *map(_node, program.nodes), "}"]
    return "\n".join(lines)


def _node(node: Node) -> str:
    attributes = ", ".join(_attribute(name, value) for name, value in node.attributes.items())
    inputs = ", ".join(name or '""' for name in node.inputs)
    return f"  {', '.join(node.outputs)} = {node.op}{f' <{attributes}> ' if attributes else ''}({inputs})"


def _attribute(name: str, value: Attribute) -> str:
    match value:
        case Tensor():
            return f"{name} = {_type(value.dtype, value.shape)} {_elements(value)}"
        case tuple():
            return f"{name} = {list(value)}" if value else f"{name}: ints = []"
        case str():
            return f"{name} = {_string(value)}"
        case _:
            return f"{name} = {value!r}"


def _type(dtype: str, dims: Dims | None) -> str:
    name = _TYPES.get(dtype, dtype)
    if dims is None:
        return f"{name}[]"
    return f"{name}[{', '.join('?' if dim is None else str(dim) for dim in dims)}]" if dims else name


def _elements(tensor: Tensor) -> str:
    array = tensor.array.reshape(-1)
    if tensor.dtype in ("float16", "bool"):  # The syntax takes their bits.
        array = array.view(np.uint16 if tensor.dtype == "float16" else np.uint8)
    return "{" + ", ".join(_string(each) if isinstance(each, str) else repr(each) for each in array.tolist()) + "}"


def _string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
