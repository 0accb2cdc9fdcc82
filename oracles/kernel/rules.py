"""The static rules of the kernel language. A kernel that passes them must compile."""

import keyword
import math
from collections.abc import Mapping, Sequence

import numpy as np

from .language import (
    DTYPES,
    Assign,
    Assume,
    Buffer,
    Expr,
    For,
    If,
    Kernel,
    Statement,
    Type,
    While,
    Write,
    expressions,
    parts,
    statements,
)
from .operations import BINARY, COMPARISONS, UNARY

REDUCTIONS = ("sum", "max", "min", "xor_sum", "argmax", "argmin")
_REDUCIBLE = ("int32", "int64", "uint32", "uint64", "float32", "float64")  # Releases differ in how they widen others.
_DOTS = {"float16": "float32", "float32": "float32", "int8": "int32"}
_MAX_ELEMENTS = 1 << 14
_RESERVED = {"tl", "triton", "np", "range", "kernel"}


class IllTyped(ValueError):
    pass


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise IllTyped(rule)


def _tile(shape: Sequence[object]) -> tuple[int, ...]:
    extents = tuple(each for each in shape if type(each) is int and each > 0 and each.bit_count() == 1)
    _require(
        len(extents) == len(shape) <= 2 and math.prod(extents) <= _MAX_ELEMENTS,
        f"a tile has up to 2 power-of-two extents, and up to {_MAX_ELEMENTS} elements",
    )
    return extents


def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    _require(len({len(shape) for shape in shapes if shape}) <= 1, "tiles of different ranks meet")
    columns = [set(each) - {1} for each in zip(*filter(None, shapes), strict=True)]
    _require(all(len(each) <= 1 for each in columns), "tiles of different shapes meet")
    return _tile([max(each, default=1) for each in columns])


def _kind(dtype: str) -> str:
    return np.dtype(dtype).kind


def _access(buffer: Buffer, offset: Type, mask: Type | None, value: Type | None) -> Type:
    _require(offset.dtype in ("int32", "int64"), "an offset is int32 or int64")
    _require(mask is None or mask.dtype == "bool", "a mask is bool")
    _require(value is None or value.dtype == buffer.dtype, "a value has its buffer's type")
    _require(
        _broadcast(offset.shape, *(each.shape for each in (mask, value) if each)) == offset.shape,
        "offsets give the shape",
    )
    return Type(buffer.dtype, offset.shape)


def type_of(expr: Expr, names: Mapping[str, Type], buffers: Mapping[str, Buffer]) -> Type:
    args = [type_of(each, names, buffers) for each in expr.args]
    match expr.op, args, expr.attrs:
        case "const", [], (int() | float() as value, str(dtype), *shape) if dtype in DTYPES:
            limits = (
                (0, 1)
                if dtype == "bool"
                else (-256, 256)
                if _kind(dtype) == "f"
                else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            )
            _require(
                limits[0] <= value <= limits[1] and value * (4 if _kind(dtype) == "f" else 1) % 1 == 0,
                "a constant fits its type",
            )
            _require(isinstance(value, float) == (_kind(dtype) == "f"), "a constant is written like its type")
            return Type(dtype, _tile(shape))
        case "var", [], (str(name),) if name in names:
            return names[name]
        case "arange", [], (int(start), length) if 0 <= start < 2**30:
            return Type("int32", _tile([length]))
        case (("program_id" | "num_programs"), [], (0 | 1,)):
            return Type("int32")
        case op, [x], () if op in UNARY and _kind(x.dtype) in UNARY[op][1]:
            return x
        case op, [a, b], () if op in BINARY and a.dtype == b.dtype and _kind(a.dtype) in BINARY[op][1]:
            return Type("bool" if op in COMPARISONS else a.dtype, _broadcast(a.shape, b.shape))
        case "where", [Type("bool", shape), a, b], () if a.dtype == b.dtype:
            return Type(a.dtype, _broadcast(shape, a.shape, b.shape))
        case "cast", [x], (str(dtype),) if dtype in DTYPES:
            return Type(dtype, x.shape)
        case "load", [offset, *rest], (str(name),) if name in buffers and len(rest) <= 2:
            return _access(buffers[name], offset, rest[0] if rest else None, rest[1] if rest[1:] else None)
        case op, [x], (int(axis),) if op in REDUCTIONS and 0 <= axis < len(x.shape) and x.dtype in _REDUCIBLE:
            _require(op != "xor_sum" or _kind(x.dtype) != "f", "xor_sum takes integers")
            return Type("int32" if op.startswith("arg") else x.dtype, x.shape[:axis] + x.shape[axis + 1 :])
        case "cumsum", [x], (int(axis), 0 | 1) if 0 <= axis < len(x.shape) and x.dtype in _REDUCIBLE:
            return x
        case "expand", [Type(dtype, (length,))], (0 | 1 as axis,):
            return Type(dtype, (length, 1) if axis else (1, length))
        case "trans", [Type(dtype, (rows, columns))], ():
            return Type(dtype, (columns, rows))
        case "broadcast", [x], shape if shape and x.shape and _broadcast(x.shape, _tile(shape)) == shape:
            return Type(x.dtype, _tile(shape))
        case "reshape", [x], shape if shape and x.shape and math.prod(_tile(shape)) == math.prod(x.shape):
            return Type(x.dtype, _tile(shape))
        case "aligned", [Type("int32", (extent,)) as x], (int(length),) if _tile([length])[0] <= extent:
            return x
        case "dot", [Type(dtype, (m, k)), b], () if dtype in _DOTS and b.dtype == dtype and len(b.shape) == 2:
            # 64 rows would bring wgmma.
            _require(
                b.shape[0] == k >= (32 if dtype == "int8" else 16) and 16 <= m < 64 and b.shape[1] >= 16, "a small dot"
            )
            return Type(_DOTS[dtype], (m, b.shape[1]))
    raise IllTyped(f"{expr.op} does not take {[tuple(each) for each in args]} with {list(expr.attrs)}")


def _name(name: str) -> str:
    _require(
        name.isascii() and name.isidentifier() and not keyword.iskeyword(name) and name not in _RESERVED, "a plain name"
    )
    return name


def _check_body(
    body: Sequence[Statement],
    outer: Mapping[str, Type],
    buffers: Mapping[str, Buffer],
    fixed: frozenset[str],
    depth: int,
) -> None:
    """A name that is first assigned in a body ends with it. `fixed` names cannot be assigned."""
    names = dict(outer)

    def typed(expr: Expr) -> Type:
        # A hint attaches to the value's definition, which a branch or loop around the hint does not guard.
        _require(not depth or all(each.op != "aligned" for each in parts(expr)), "a hint stands at the top level")
        return type_of(expr, names, buffers)

    for statement in body:
        inner, frozen = names, fixed
        match statement:
            case Assign(name, value):
                _require(
                    _name(name) not in fixed and names.get(name, typed(value)) == typed(value), "a name keeps its type"
                )
                names[name] = typed(value)
            case Write(name, offset, value, mask, atomic) if name in buffers:
                dtype = _access(buffers[name], typed(offset), mask and typed(mask), typed(value)).dtype
                _require(not atomic or dtype in _REDUCIBLE, "an atomic has 32 or 64 bits")
                _require(atomic not in ("and", "or", "xor") or _kind(dtype) != "f", "a bitwise atomic takes integers")
            case Assume(condition) | If(condition) | While(condition):
                _require(typed(condition) == Type("bool"), "a condition is one bool")
            case For(name, start, stop, step):
                (counter, *others) = {typed(start), typed(stop), typed(step)}
                _require(
                    not others and counter in (Type("int32"), Type("int64")), "a loop's bounds have one integer type"
                )
                _require(
                    _name(name) not in {*names, *fixed} and step != Expr("const", (), (0, counter.dtype)),
                    "a loop moves",
                )
                _require(
                    all(each is None or 1 <= each <= 8 for each in (statement.stages, statement.unroll)),
                    "a small factor",
                )
                inner, frozen = {**names, name: counter}, fixed | {name}
            case _:
                raise IllTyped("a write to an unknown buffer")
        if isinstance(statement, If | While | For):
            _require(depth < 8, "nesting is at most 8 deep")
            for nested in (statement.body, getattr(statement, "otherwise", ())):
                _check_body(nested, inner, buffers, frozen, depth + 1)


def check(kernel: Kernel) -> None:
    """Raises `IllTyped`, which names the rule."""
    buffers = {_name(each.name): each for each in kernel.buffers}
    scalars = {_name(each.name): Type(each.dtype) for each in kernel.scalars}
    _require(len({*buffers, *scalars}) == len(kernel.buffers) + len(kernel.scalars), "parameters have distinct names")
    for each in kernel.buffers:
        _require(each.dtype in DTYPES[:-1] and each.scale in (1, -1, 0.5), "a buffer holds numbers")
        _require(
            0 <= each.stride < 2**16 and 0 < each.period < 2**16 and abs(each.low) < 2**62,
            "a buffer's pattern is in range",
        )
    _check_body(kernel.body, scalars, buffers, frozenset({*buffers, *scalars}), 0)
    writes = [each.buffer for each in statements(kernel.body) if isinstance(each, Write)]
    _require(len(set(writes)) == len(writes), "a buffer has one writer")
    _require(
        not {each.attrs[0] for each in expressions(kernel.body) if each.op == "load"} & set(writes),
        "a buffer is read or written",
    )
