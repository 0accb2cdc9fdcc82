"""A kernel as readable `@triton.jit` source."""

import re
from collections.abc import Iterator, Mapping, Sequence

from .dtypes import FLOAT8S, spelled
from .language import (
    ATOMIC_OPTIONS,
    LOAD_OPTIONS,
    STORE_OPTIONS,
    Assign,
    Assume,
    Barrier,
    Call,
    Expr,
    For,
    If,
    Kernel,
    Return,
    Statement,
    Store,
    While,
    Write,
    buffers_of,
    const,
    names_assigned,
    names_read,
)
from .library import HELPERS, LIBRARY
from .library.addresses import WINDOWS
from .operations import BINARY

_CALLS = {"cdiv", "minimum", "maximum"}
_METHODS = ("cast", "bitcast")
_LIBDEVICE = "from triton.language.extra import libdevice\n"


def _is_literal(expr: Expr) -> bool:
    """Whether a bare Python number gets this constant's type from Triton, in every release."""
    return expr.op == "const" and expr.attrs[1:] in (("int32",), ("float32",)) and abs(float(expr.attrs[0])) < 2**31


def _loose(expr: Expr) -> str:
    """Where a Python number may stand."""
    return repr(expr.attrs[0]) if _is_literal(expr) else _text(expr)


def _operand(expr: Expr, *, loose: bool = False) -> str:
    text = _loose(expr) if loose else _text(expr)
    is_operator = (expr.op in BINARY and expr.op not in _CALLS) or expr.op in ("neg", "not", "offset")
    return f"({text})" if is_operator else text


def _pointer(buffer: object, offset: Expr) -> str:
    return str(buffer) if offset == const(0) else f"{buffer} + {_operand(offset, loose=True)}"


def _keywords(options: Sequence[object], table: Mapping[str, str]) -> list[str]:
    return [f"{table[str(each)]}={True if each == 'volatile' else each!r}" for each in options]


def _load(pointers: str, rest: Sequence[Expr], options: Sequence[object] = ()) -> str:
    named = [f"{name}={_loose(each)}" for name, each in zip(("mask", "other"), rest, strict=False)]
    return f"tl.load({', '.join([pointers, *named, *_keywords(options, LOAD_OPTIONS)])})"


def _window_access(window: Expr, value: Expr | None = None, atomic: str | None = None) -> str | None:
    """A read, or with a value a write. None if it is no window."""
    if window.op not in WINDOWS:
        return None
    region, *corner = map(_loose, window.args)
    stored = [_text(value)] if value else []
    if window.op == "descriptor_window":
        method = f"atomic_{atomic}" if atomic else "store" if value else "load"
        offsets = f"[{', '.join(corner)}]"
        return f"{region}.{method}({', '.join([offsets, *stored])})"
    if window.op == "descriptor_rows":
        return f"{region}.{'scatter' if value else 'gather'}({', '.join([*stored, *corner])})"
    checks = [f"boundary_check={list(window.attrs)}"] if window.attrs else []
    if checks and not value:
        checks.append("padding_option='zero'")
    return f"tl.{'store' if value else 'load'}({', '.join([region, *stored, *checks])})"


def _constant(value: object, dtype: object, *shape: object) -> str:
    if dtype in FLOAT8S:
        return f"{_constant(value, 'float32', *shape)}.to({spelled(dtype)})"
    return f"tl.full({list(shape)}, {value!r}, {spelled(dtype)})"


def _text(expr: Expr) -> str:
    """Always a Triton value. Two Python numbers would meet under Python's rules, which differ for `//` and `%`."""
    op, args, attrs = expr.op, expr.args, expr.attrs
    if op in BINARY:
        loose = not all(map(_is_literal, args))
        if op in _CALLS:
            return f"tl.{op}({_text(args[0])}, {_loose(args[1])})"
        left = loose and op not in ("<<", ">>")
        return f"{_operand(args[0], loose=left)} {op} {_operand(args[1], loose=True)}"
    match op:
        case "const":
            return _constant(*attrs)
        case "var" | "pointer":
            return str(attrs[0])
        case "arange":
            return f"tl.arange({attrs[0]}, {int(attrs[0]) + int(attrs[1])})"
        case "program_id" | "num_programs":
            return f"tl.{op}({attrs[0]})"
        case "neg" | "not":
            return ("-" if op == "neg" else "~") + _operand(args[0])
        case "abs":
            return f"tl.abs({_text(args[0])})"
        case "offset":
            return LIBRARY[op].spelling([_text(args[0]), _operand(args[1], loose=True)])
        case "load":
            return _load(_pointer(attrs[0], args[0]), args[1:])
        case "read":
            return _window_access(args[0]) or _load(_text(args[0]), args[1:], attrs)
        case "exchange":
            return f"tl.atomic_{attrs[0]}({', '.join(map(_text, args))})"
        case "expand":  # The axes after those that a subscript names are kept.
            axis = int(attrs[0])
            return f"{_operand(args[0])}[{':, ' * axis}None{'' if axis else ', :'}]"
        case "aligned":
            return f"tl.max_contiguous(tl.multiple_of({_text(args[0])}, {attrs[0]}), {attrs[0]})"
        case "repeated":
            return f"tl.max_constancy({_text(args[0])}, {attrs[0]})"
        case "where":
            first = _text(args[1]) if _is_literal(args[2]) else _loose(args[1])
            return f"tl.where({_text(args[0])}, {first}, {_loose(args[2])})"
        case _:
            operation = LIBRARY[op]
            spell = _operand if op in _METHODS else _loose if operation.takes_numbers else _text
            return operation.spelling(list(map(spell, args)), *attrs)


def _range(loop: For) -> str:
    bounds = [loop.start, loop.stop] + [loop.step] * (loop.step != const(1))
    if loop.static:
        return f"tl.static_range({', '.join(repr(bound.attrs[0]) for bound in bounds)})"
    # Triton counts down only if the step is a negative Python number.
    words = [repr(each.attrs[0]) if i == 2 and each.op == "const" else _loose(each) for i, each in enumerate(bounds)]
    options = {"num_stages": loop.stages, "loop_unroll_factor": loop.unroll, "flatten": loop.flatten}
    given = [f"{name}={value}" for name, value in (options | dict.fromkeys(loop.flags, True)).items() if value]
    return f"{'tl.' if given else ''}range({', '.join(words + given)})"


def _write(pointers: str, write: Write | Store) -> str:
    words = [pointers, _loose(write.value)]
    if write.mask:
        words.append(f"mask={_text(write.mask)}")
    if isinstance(write, Store):
        words += _keywords(write.options, ATOMIC_OPTIONS if write.atomic else STORE_OPTIONS)
    return f"tl.{f'atomic_{write.atomic}' if write.atomic else 'store'}({', '.join(words)})"


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines or ["pass"]]


def _definition(decorator: str, name: str, parameters: Sequence[str], lines: Sequence[str]) -> str:
    return "\n".join([decorator, f"def {name}({', '.join(parameters)}):", *_indented(lines), ""])


class _Module:
    """Gathers the functions that a kernel's calls become."""

    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._names: dict[tuple[Call, tuple[str, ...]], str] = {}

    def lines(self, body: Sequence[Statement], outer: Sequence[str], leave: str) -> Iterator[str]:
        """`outer` are the names in scope, and `leave` is the statement that returns."""
        names = list(outer)

        def nested(inner: Sequence[Statement], *fresh: str) -> list[str]:
            return _indented(list(self.lines(inner, [*names, *fresh], leave)))

        for statement in body:
            match statement:
                case Assign(name, value):
                    yield f"{name} = {_text(value)}"
                    names += [] if name in names else [name]
                case Write(buffer, offset):
                    yield _write(_pointer(buffer, offset), statement)
                case Store(place, value, _, atomic):
                    yield _window_access(place, value, atomic) or _write(_text(place), statement)
                case Assume(condition):
                    yield f"tl.{'device_assert' if statement.checked else 'assume'}({_text(condition)})"
                case Barrier():
                    yield "tl.debug_barrier()"
                case Return():
                    yield leave
                case If(condition, then, otherwise):
                    yield from (f"if {_text(condition)}:", *nested(then))
                    yield from ("else:", *nested(otherwise)) if otherwise else ()
                case While(condition, inner):
                    yield from (f"while {_text(condition)}:", *nested(inner))
                case For(name, start) if statement.static:
                    yield f"for {name}_ in {_range(statement)}:"
                    yield f"    {name} = tl.full([], {name}_, {spelled(start.attrs[1])})"
                    yield from nested(statement.body, name)
                case For(name):
                    yield from (f"for {name} in {_range(statement)}:", *nested(statement.body, name))
                case Call():
                    yield self._call(statement, names)

    def _call(self, call: Call, names: Sequence[str]) -> str:
        assigned = names_assigned(call.body)
        used = assigned | names_read(call.body) | buffers_of(call.body)
        parameters = tuple(name for name in names if name in used)
        results = ", ".join(name for name in names if name in assigned)
        if (call, parameters) not in self._names:
            leave = f"return {results}".strip()
            lines = list(self.lines(call.body, parameters, leave))
            if results and Return() not in call.body:
                lines.append(leave)
            name = self._names[call, parameters] = f"function{len(self._names) + 1}"
            decorator = "@triton.jit(noinline=True)" if call.noinline else "@triton.jit"
            self.definitions.append(_definition(decorator, name, parameters, lines))
        text = f"{self._names[call, parameters]}({', '.join(parameters)})"
        return f"{results} = {text}" if results else text


def render(kernel: Kernel) -> str:
    """A function named `kernel`, after all that it needs but `triton` and `tl`."""
    names = [each.name for each in (*kernel.buffers, *kernel.scalars)]
    # A launch passes a 1 as a Python number, which has no methods and divides by other rules.
    ones = [
        f"{each.name} = tl.full([], {each.name}, tl.{each.dtype})" for each in kernel.scalars if each.known == "one"
    ]
    module = _Module()
    main = _definition("@triton.jit", "kernel", names, [*ones, *module.lines(kernel.body, names, "return")])
    text = "\n".join([*module.definitions, main])
    words = set(re.findall(r"(?<![\w.])\w+", text))
    head = [_LIBDEVICE] if "libdevice" in words else []
    return "\n".join([*head, *(source for name, source in HELPERS.items() if name in words), text])
