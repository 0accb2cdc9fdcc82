"""The static rules of the kernel language. A kernel that passes them must compile, where its functions exist."""

import keyword
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

import numpy as np

from .dtypes import DTYPES, NUMBERS, POINTER, WINDOW, element, is_float, kind
from .language import (
    ATOMIC_OPTIONS,
    LOAD_OPTIONS,
    STORE_OPTIONS,
    Assign,
    Assume,
    Atomic,
    Barrier,
    Buffer,
    Call,
    Expr,
    For,
    If,
    Kernel,
    Return,
    Statement,
    Store,
    Type,
    While,
    Write,
    expressions,
    parts,
    statements,
)
from .library import HELPERS, LIBRARY
from .library.collectives import WIDE
from .operations import BINARY, COMPARISONS, UNARY
from .shapes import IllTyped, broadcast, require, tile

HINTS = ("aligned", "repeated")
_RESERVED = {"tl", "triton", "np", "range", "kernel"}
# What rendering may add to a kernel, and the operations that make it do so. Calls and static loops do too.
_ADDED_NAME = re.compile(rf"function\d+|\w+_|libdevice|{'|'.join(HELPERS)}")
_ADDING_NAMES = frozenset({"reduce", "scan", "recurrence", "map", "approximate"})
_NOT_IN_A_MATMUL = frozenset(
    "argmax argmin cumprod cumsum exchange flip gather histogram map recurrence scan sort topk".split()  # noqa: SIM905
)
_DEEPEST = 8


def _access(place: Type, mask: Type | None, value: Type | None) -> Type:
    """The type of what is at these pointers, or in this window."""
    result = Type(element(place.dtype), place.shape)
    if place.dtype.startswith(WINDOW):
        require(mask is None and value in (None, result), "a window is read or written whole")
        return result
    require(place.dtype.startswith(POINTER), "an access is through pointers")
    require(mask is None or mask.dtype == "bool", "a mask is bool")
    require(value is None or value.dtype == result.dtype, "a value has its buffer's type")
    shapes = [each.shape for each in (mask, value) if each]
    require(broadcast(place.shape, *shapes) == place.shape, "offsets give the shape")
    return result


def _pointers(buffer: Buffer, offset: Type) -> Type:
    require(offset.dtype in ("int32", "int64"), "an offset is int32 or int64")
    return Type(POINTER + buffer.dtype, offset.shape)


def _check_options(options: Sequence[object], allowed: Mapping[str, str], place: Type) -> None:
    keywords = {allowed[each] for each in options if isinstance(each, str) and each in allowed}
    require(len(keywords) == len(options), "an access has known options, one of each kind")
    require(not options or place.dtype.startswith(POINTER), "a window has no options")


def can_update(atomic: str, dtype: str) -> bool:
    if atomic in ("and", "or", "xor", "xchg", "cas"):
        return dtype in WIDE and not is_float(dtype)
    return dtype in WIDE or (atomic == "add" and dtype in ("float16", "bfloat16"))


def _constant(value: float, dtype: str, shape: Sequence[object]) -> Type:
    if is_float(dtype):
        fits = abs(value) <= 256 and value * 4 % 1 == 0
    else:
        fits = 0 <= value <= 1 if dtype == "bool" else np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    require(fits, "a constant fits its type")
    require(isinstance(value, float) == is_float(dtype), "a constant is written like its type")
    return Type(dtype, tile(shape))


def _exchange(operation: str, place: Type, value: Type, rest: list[Type]) -> Type:
    result = _access(place, rest[0] if rest and operation != "cas" else None, value)
    require(operation in (*get_args(Atomic), "xchg", "cas") and can_update(operation, result.dtype), "a known atomic")
    require(place.dtype.startswith(POINTER) and len(rest) <= 1, "an exchange is through pointers")
    require(operation != "cas" or [value, *rest] == [result, result], "a swap has both values for each lane")
    return result


def type_of(expr: Expr, names: Mapping[str, Type], buffers: Mapping[str, Buffer]) -> Type:
    args = [type_of(each, names, buffers) for each in expr.args]
    match expr.op, args, expr.attrs:
        case "const", [], (int() | float() as value, str(dtype), *shape) if dtype in DTYPES:
            return _constant(value, dtype, shape)
        case "var", [], (str(name),) if name in names:
            return names[name]
        case "arange", [], (int(start), length) if 0 <= start < 2**30:
            return Type("int32", tile([length]))
        case (("program_id" | "num_programs"), [], (0 | 1 | 2,)):
            return Type("int32")
        case op, [x], () if op in UNARY and kind(x.dtype) in UNARY[op][1]:
            return x
        case op, [a, b], () if op in BINARY and a.dtype == b.dtype and kind(a.dtype) in BINARY[op][1]:
            return Type("bool" if op in COMPARISONS else a.dtype, broadcast(a.shape, b.shape))
        case "where", [Type("bool", shape), a, b], () if a.dtype == b.dtype and a.dtype.removeprefix(POINTER) in DTYPES:
            return Type(a.dtype, broadcast(shape, a.shape, b.shape))
        case "pointer", [], (str(name),) if name in buffers:
            return Type(POINTER + buffers[name].dtype)
        case "load", [offset, *rest], (str(name),) if name in buffers and len(rest) <= 2:
            return _access(_pointers(buffers[name], offset), *[*rest, None, None][:2])
        case "read", [place, *rest], options if len(rest) <= 2:
            _check_options(options, LOAD_OPTIONS, place)
            return _access(place, *[*rest, None, None][:2])
        case "exchange", [place, value, *rest], (str(operation),):
            return _exchange(operation, place, value, rest)
        case op, [Type("int32", (extent,)) as x], (int(length),) if op in HINTS and tile([length])[0] <= extent:
            return x
        case op, _, attributes if op in LIBRARY:
            try:
                return LIBRARY[op].rule(args, *attributes)
            except IllTyped:
                raise
            except (TypeError, ValueError, LookupError):
                pass
    raise IllTyped(f"{expr.op} does not take {[tuple(each) for each in args]} with {list(expr.attrs)}")


def _name(name: str) -> str:
    is_reserved = keyword.iskeyword(name) or name in _RESERVED
    require(name.isascii() and name.isidentifier() and not is_reserved, "a plain name")
    return name


class _Scope(NamedTuple):
    """A name that is first assigned in a body ends with it."""

    buffers: Mapping[str, Buffer]
    names: dict[str, Type]
    fixed: frozenset[str]  # the names that cannot be assigned
    depth: int = 0
    in_loop: bool = False  # of the innermost function

    def typed(self, expr: Expr) -> Type:
        # A hint attaches to the value's definition, which a branch or loop around the hint does not guard.
        require(not self.depth or all(each.op not in HINTS for each in parts(expr)), "a hint stands at the top level")
        return type_of(expr, self.names, self.buffers)

    def inner(self) -> "_Scope":
        require(self.depth < _DEEPEST, f"nesting is at most {_DEEPEST} deep")
        return self._replace(names=dict(self.names), depth=self.depth + 1)


def _check_write(statement: Write | Store, place: Type, scope: _Scope) -> None:
    dtype = _access(place, statement.mask and scope.typed(statement.mask), scope.typed(statement.value)).dtype
    require(not statement.atomic or can_update(statement.atomic, dtype), "an atomic takes its own types")
    if isinstance(statement, Store):
        _check_options(statement.options, ATOMIC_OPTIONS if statement.atomic else STORE_OPTIONS, place)
        is_block = statement.place.op in ("block_window", "descriptor_rows")
        require(not (is_block and statement.atomic), "an atomic is through pointers or a descriptor")


def is_simple_matmul(loop: For) -> bool:
    """Triton offers warp specialisation only for these. We take them to be dots of descriptors' tiles, with elementwise
    work and reductions as in attention, and no branch or call.
    """
    for statement in statements(loop.body):
        is_plain_loop = isinstance(statement, For) and not statement.static and "warp_specialize" not in statement.flags
        if not (is_plain_loop or isinstance(statement, Assign | Write | Store)):
            return False
    used = {expr.op for expr in expressions(loop.body)}
    places = {expr.args[0].op for expr in expressions(loop.body) if expr.op == "read"}
    has_both = used & {"dot", "dot_scaled"} and places & {"descriptor_window", "descriptor_rows"}
    return bool(has_both) and used.isdisjoint(_NOT_IN_A_MATMUL)


def _check_loop(loop: For, scope: _Scope) -> None:
    bounds = (loop.start, loop.stop, loop.step)
    counter, *others = set(map(scope.typed, bounds))
    require(not others and counter in (Type("int32"), Type("int64")), "a loop's bounds have one integer type")
    is_fresh = _name(loop.name) not in {*scope.names, *scope.fixed}
    require(is_fresh and loop.step != Expr("const", (), (0, counter.dtype)), "a loop moves")
    require(all(each is None or 1 <= each <= 8 for each in (loop.stages, loop.unroll)), "a small factor")
    require(len(set(loop.flags)) == len(loop.flags), "a flag is given once")
    require("warp_specialize" not in loop.flags or is_simple_matmul(loop), "only a simple matmul loop is specialised")
    if loop.static:
        is_plain = not (loop.stages or loop.unroll or loop.flatten or loop.flags)
        require(is_plain and all(bound.op == "const" for bound in bounds), "a static loop has only constant bounds")
    inner = scope.inner()._replace(fixed=scope.fixed | {loop.name}, in_loop=True)
    inner.names[loop.name] = counter
    _check_body(loop.body, inner)


def _check_body(body: Sequence[Statement], scope: _Scope) -> None:
    for statement in body:
        match statement:
            case Assign(name, value):
                type_ = scope.typed(value)
                require(
                    _name(name) not in scope.fixed and scope.names.get(name, type_) == type_, "a name keeps its type"
                )
                require(not type_.dtype.startswith(WINDOW), "a window is not kept")
                scope.names[name] = type_
            case Write(name, offset):
                require(name in scope.buffers, "a write to an unknown buffer")
                _check_write(statement, _pointers(scope.buffers[name], scope.typed(offset)), scope)
            case Store(place):
                _check_write(statement, scope.typed(place), scope)
            case Assume(condition):
                require(scope.typed(condition) == Type("bool"), "a condition is one bool")
            case If(condition) | While(condition):
                require(scope.typed(condition) == Type("bool"), "a condition is one bool")
                in_loop = scope.in_loop or isinstance(statement, While)
                for nested in (statement.body, getattr(statement, "otherwise", ())):
                    _check_body(nested, scope.inner()._replace(in_loop=in_loop))
            case For():
                _check_loop(statement, scope)
            case Call(nested):
                _check_body(nested, scope.inner()._replace(in_loop=False))
            case Return():
                require(not scope.in_loop and statement is body[-1], "a return ends a body, outside all loops")
            case Barrier():
                pass


def _check_added_names(kernel: Kernel) -> None:
    everything = list(statements(kernel.body))
    adds_names = any(isinstance(each, Call) or (isinstance(each, For) and each.static) for each in everything)
    if adds_names or any(expr.op in _ADDING_NAMES for expr in expressions(kernel.body)):
        named = [*kernel.buffers, *kernel.scalars, *(each for each in everything if isinstance(each, Assign | For))]
        require(not any(_ADDED_NAME.fullmatch(each.name) for each in named), "a name is none of a helper's")


def check(kernel: Kernel) -> None:
    """Raises `IllTyped`, which names the rule."""
    buffers = {_name(each.name): each for each in kernel.buffers}
    scalars = {_name(each.name): Type(each.dtype) for each in kernel.scalars}
    require(len({*buffers, *scalars}) == len(kernel.buffers) + len(kernel.scalars), "parameters have distinct names")
    for each in kernel.buffers:
        require(each.dtype in NUMBERS and each.scale in (1, -1, 0.5), "a buffer holds numbers")
        is_small = 0 <= each.stride < 2**16 and 0 < each.period < 2**16 and 0 <= each.levels < 2**16
        require(is_small and abs(each.low) < 2**62, "a buffer's pattern is in range")
    _check_body(kernel.body, _Scope(buffers, scalars, frozenset({*buffers, *scalars})))
    _check_added_names(kernel)
    written = {each.buffer for each in statements(kernel.body) if isinstance(each, Write)}
    loaded = {each.attrs[0] for each in expressions(kernel.body) if each.op == "load"}
    require(not loaded & written, "a buffer is read or written")
