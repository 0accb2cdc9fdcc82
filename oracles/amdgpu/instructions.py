"""The instructions that compute a thread's result from its own operands, after LLVM's language reference."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..ptx.simt.errors import Unknown
from ..ptx.values import Array
from .state import Computation, Operands, applied, selected
from .tokens import strides
from .types import GLOBAL_SPACES, Type, as_float, from_float, reinterpreted, signed, wrapped

Function = Callable[..., Array]


def _quotient(a: Array, b: Array) -> Array:
    return (a - np.fmod(a, b)) // b


_UNSIGNED: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "udiv": np.floor_divide,
    "urem": np.remainder,
    "shl": np.left_shift,
    "lshr": np.right_shift,
}
_SIGNED: dict[str, Function] = {"sdiv": _quotient, "srem": np.fmod, "ashr": np.right_shift}
_LOGIC: dict[str, Function] = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_FLOAT: dict[str, Function] = {
    "fadd": np.add,
    "fsub": np.subtract,
    "fmul": np.multiply,
    "fdiv": np.divide,
    "frem": np.fmod,
}
_RELATIONS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_CASTS: dict[str, Callable[[Array, Type, Type], Array]] = {
    **dict.fromkeys(("trunc", "zext", "ptrtoint", "inttoptr"), lambda x, source, target: wrapped(x, target)),
    "sext": lambda x, source, target: wrapped(signed(x, source.bits), target),
    **dict.fromkeys(("fpext", "fptrunc"), lambda x, source, target: from_float(as_float(x, source), target)),
    "uitofp": lambda x, source, target: _rounded(x, target),
    "sitofp": lambda x, source, target: _rounded(signed(x, source.bits), target),
    "fptoui": lambda x, source, target: wrapped(as_float(x, source).astype(np.uint64), target),
    "fptosi": lambda x, source, target: wrapped(as_float(x, source).astype(np.int64), target),
    "bitcast": reinterpreted,
    "addrspacecast": lambda x, source, target: x,
}


def _rounded(integers: Array, target: Type) -> Array:
    return from_float(integers.astype(np.float64) if target.kind == "bfloat" else integers, target)


def on_unsigned(function: Function, type_: Type) -> Function:
    if type_.bits in (8, 16, 32, 64):
        return function
    holder = np.uint8 if type_.bits == 1 else type_.dtype
    return lambda *values: wrapped(function(*(value.astype(holder) for value in values)), type_)


def on_signed(function: Function, type_: Type) -> Function:
    return lambda *values: wrapped(function(*(signed(value, type_.bits) for value in values)), type_)


def on_floats(function: Function, type_: Type) -> Function:
    if type_.kind == "float":
        return function
    return lambda *values: from_float(function(*(as_float(value, type_) for value in values)), type_)


def binary(opcode: str, type_: Type) -> Function:
    if opcode in _LOGIC:
        return _LOGIC[opcode]
    if opcode in _FLOAT:
        return on_floats(_FLOAT[opcode], type_)
    return on_signed(_SIGNED[opcode], type_) if opcode in _SIGNED else on_unsigned(_UNSIGNED[opcode], type_)


def _binary(opcode: str, text: Operands) -> Computation:
    left, right = text.pair()
    return applied(binary(opcode, left.type), left, right)


def _negate(opcode: str, text: Operands) -> Computation:
    x = text.typed()
    return applied(on_floats(np.negative, x.type), x)


def _compare_integers(opcode: str, text: Operands) -> Computation:
    predicate = text.next()
    left, right = text.pair()
    relation = _RELATIONS[predicate[-2:]]
    bits = left.type.bits
    if predicate[0] == "s":
        return applied(lambda a, b: relation(signed(a, bits), signed(b, bits)), left, right)
    return applied(relation, left, right)


def _compare_floats(opcode: str, text: Operands) -> Computation:
    predicate = text.next()
    left, right = text.pair()
    relation = None if predicate in ("ord", "uno") else _RELATIONS[predicate[1:]]

    def compare(a: Array, b: Array) -> Array:
        a, b = as_float(a, left.type), as_float(b, left.type)
        unordered = np.isnan(a) | np.isnan(b)
        if relation is None:
            return unordered if predicate == "uno" else ~unordered
        return relation(a, b) | unordered if predicate[0] == "u" else relation(a, b) & ~unordered

    return applied(compare, left, right)


def _select(opcode: str, text: Operands) -> Computation:
    operands = text.typed(), text.typed(), text.typed()
    return applied(selected if operands[1].type.members else np.where, *operands)


def _cast(opcode: str, text: Operands) -> Computation:
    x = text.typed()
    text.expect("to")
    target = text.type()
    if opcode == "addrspacecast" and not {x.type.space, target.space} <= set(GLOBAL_SPACES):
        raise Unknown(f"a cast from address space {x.type.space} to {target.space}")
    convert = _CASTS[opcode]
    return applied(lambda value: convert(value, x.type, target), x)


def _freeze(opcode: str, text: Operands) -> Computation:
    return applied(lambda value: value, text.typed())


def _element_address(opcode: str, text: Operands) -> Computation:
    element = text.type()
    text.expect(",")
    base = text.typed()
    indices = []
    while text.peek():
        indices.append(text.typed())
    steps = strides(element, len(indices))

    def address(total: Array, *values: Array) -> Array:
        for value, index, step in zip(values, indices, steps, strict=True):
            offset = signed(value, index.type.bits).astype(total.dtype)
            total = total + (offset if step == 1 else offset * step)
        return total

    return applied(address, base, *indices)


def side_by_side(*values: Array) -> Array:
    rows = max(map(len, values))
    return np.concatenate([value if len(value) == rows else value.repeat(rows, 0) for value in values], 1)


def _extract_element(opcode: str, text: Operands) -> Computation:
    vector, index = text.typed(), text.typed()
    if index.constant is None:
        return applied(lambda x, at: np.take_along_axis(x, (at % x.shape[1]).astype(np.intp), 1), vector, index)
    column = index.number % vector.type.length
    return lambda block, mask: vector.read(block)[:, column : column + 1]


def _insert_element(opcode: str, text: Operands) -> Computation:
    vector, element, index = text.typed(), text.typed(), text.typed()
    if index.constant is None:
        columns = np.arange(vector.type.length)
        return applied(lambda x, new, at: np.where(at == columns, new, x), vector, element, index)
    column = index.number

    def insert(x: Array, new: Array) -> Array:
        result = x.copy() if len(x) >= len(new) else x.repeat(len(new), 0)
        result[:, column : column + 1] = new
        return result

    return applied(insert, vector, element)


def _shuffle(opcode: str, text: Operands) -> Computation:
    """A poisoned index takes the first element."""
    left, right, order = text.typed(), text.typed(), text.typed()
    count = left.type.length
    columns = np.where(order.constant[0] < 2 * count, order.constant[0], 0).astype(np.intp)
    if columns.max() < count:
        return applied(lambda x: x.take(columns, 1), left)
    return applied(lambda a, b: side_by_side(a, b).take(columns, 1), left, right)


def _path(text: Operands) -> list[int]:
    path = []
    while text.peek():
        path.append(int(text.next()))
        text.take(",")
    return path


def _extract_value(opcode: str, text: Operands) -> Computation:
    whole = text.typed()
    path = _path(text)

    def extract(value: Any) -> Any:
        for index in path:
            value = value[index]
        return value

    return applied(extract, whole)


def _with_member(whole: Any, path: list[int], member: Any) -> Any:
    if not path:
        return member
    index, *rest = path
    return (*whole[:index], _with_member(whole[index], rest, member), *whole[index + 1 :])


def _insert_value(opcode: str, text: Operands) -> Computation:
    whole, member = text.typed(), text.typed()
    path = _path(text)
    return applied(lambda value, new: _with_member(value, path, new), whole, member)


TABLE: dict[str, Callable[[str, Operands], Computation]] = {
    **dict.fromkeys((*_UNSIGNED, *_SIGNED, *_LOGIC, *_FLOAT), _binary),
    **dict.fromkeys(_CASTS, _cast),
    "fneg": _negate,
    "icmp": _compare_integers,
    "fcmp": _compare_floats,
    "select": _select,
    "freeze": _freeze,
    "getelementptr": _element_address,
    "extractelement": _extract_element,
    "insertelement": _insert_element,
    "shufflevector": _shuffle,
    "extractvalue": _extract_value,
    "insertvalue": _insert_value,
}
