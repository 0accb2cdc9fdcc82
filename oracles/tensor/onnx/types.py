"""Element types: their codes, and those of an operator's results."""

from onnx import TensorProto

from ..case import Node, Program, Tensor

_LIKE_SECOND = {"Where", "DequantizeLinear", "RMSNormalization"}
_LIKE_THIRD = {"OneHot", "QuantizeLinear"}
_INT64 = {"Shape", "Size", "ArgMax", "ArgMin", "NonZero"}
_BOOL = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "IsInf"}
# For each output, its type or the position of the operand that has it.
_MIXED: dict[str, tuple[int | str, ...]] = {
    "BatchNormalization": (0, 3, 3, 3, 3),
    "LayerNormalization": (0, "float32", "float32"),
    "Dropout": (0, "bool"),
    "MatMulInteger": ("int32",),
    "ConvInteger": ("int32",),
    "QLinearMatMul": (7,),
    "QLinearConv": (7,),
    "RNN": (0, 0),
    "GRU": (0, 0),
    "LSTM": (0, 0, 0),
    "DynamicQuantizeLinear": ("uint8", "float32", "uint8"),
}

# TensorProto.DataType
TYPE_CODES = {"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "string": 8}
TYPE_CODES |= {"bool": 9, "float16": 10, "float64": 11, "uint32": 12, "uint64": 13}
TYPE_NAMES = {code: name for name, code in TYPE_CODES.items()}
NARROW_CODES = {"bfloat16": 16, "float8_e4m3fn": 17, "float8_e4m3fnuz": 18, "float8_e5m2": 19, "float8_e5m2fnuz": 20}
NARROW_CODES |= {"uint4": 21, "int4": 22, "float4_e2m1fn": 23, "float8_e8m0fnu": 24, "uint2": 25, "int2": 26}
ALL_CODES = TYPE_CODES | NARROW_CODES
SPELLINGS = {name: TensorProto.DataType.Name(code).lower() for name, code in ALL_CODES.items()}
"""In the textual syntax and in schemas."""


def result_types(node: Node, operands: list[str | None]) -> list[str]:
    """Each output's element type. It does not depend on values, so an invalid node has one too."""
    value = node.attributes.get("value")
    code = next((node.attributes[name] for name in ("to", "output_dtype", "dtype") if name in node.attributes), None)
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
