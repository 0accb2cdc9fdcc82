"""A kernel as readable `@triton.jit` source."""

from collections.abc import Iterator, Sequence

from .language import Assign, Assume, Expr, For, If, Kernel, Statement, While, Write, const
from .operations import BINARY

_CALLS = {"cdiv", "minimum", "maximum", "where", "abs", "dot", "trans"}


def _dtype(name: object) -> str:
    return "tl.int1" if name == "bool" else f"tl.{name}"


def _is_literal(expr: Expr) -> bool:
    """Whether a bare Python number gets this constant's type from Triton, in every release."""
    return expr.op == "const" and expr.attrs[1:] in (("int32",), ("float32",)) and abs(float(expr.attrs[0])) < 2**31


def _loose(expr: Expr) -> str:
    """Where a Python number may stand."""
    return repr(expr.attrs[0]) if _is_literal(expr) else _text(expr)


def _operand(expr: Expr, *, loose: bool = False) -> str:
    text = _loose(expr) if loose else _text(expr)
    return f"({text})" if (expr.op in BINARY and expr.op not in _CALLS) or expr.op in ("neg", "not") else text


def _pointer(buffer: object, offset: Expr) -> str:
    return str(buffer) if offset == const(0) else f"{buffer} + {_operand(offset, loose=True)}"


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
            return f"tl.full({list(attrs[2:])}, {attrs[0]!r}, {_dtype(attrs[1])})"
        case "var":
            return str(attrs[0])
        case "arange":
            return f"tl.arange({attrs[0]}, {int(attrs[0]) + int(attrs[1])})"
        case "program_id" | "num_programs":
            return f"tl.{op}({attrs[0]})"
        case "neg" | "not":
            return ("-" if op == "neg" else "~") + _operand(args[0])
        case "cast":
            return f"{_operand(args[0])}.to({_dtype(attrs[0])})"
        case "load":
            keywords = "".join(
                f", {name}={_loose(each)}" for name, each in zip(("mask", "other"), args[1:], strict=False)
            )
            return f"tl.load({_pointer(attrs[0], args[0])}{keywords})"
        case "expand":
            return _operand(args[0]) + ("[:, None]" if attrs[0] else "[None, :]")
        case "cumsum":
            return f"tl.cumsum({_text(args[0])}, {attrs[0]}{', reverse=True' * int(attrs[1])})"
        case "broadcast" | "reshape":
            return f"tl.{'broadcast_to' if op == 'broadcast' else op}({_text(args[0])}, {list(attrs)})"
        case "aligned":
            return f"tl.max_contiguous(tl.multiple_of({_text(args[0])}, {attrs[0]}), {attrs[0]})"
        case "where":
            first = _text(args[1]) if _is_literal(args[2]) else _loose(args[1])
            return f"tl.where({_text(args[0])}, {first}, {_loose(args[2])})"
        case _:
            return f"tl.{op}({', '.join([*map(_text, args), *map(str, attrs)])})"


def _range(loop: For) -> str:
    bounds = [loop.start, loop.stop] + [loop.step] * (loop.step != const(1))
    # Triton counts down only if the step is a negative Python number.
    words = [repr(each.attrs[0]) if i == 2 and each.op == "const" else _loose(each) for i, each in enumerate(bounds)]
    options = {"num_stages": loop.stages, "loop_unroll_factor": loop.unroll, "flatten": loop.flatten}
    given = [f"{name}={value}" for name, value in options.items() if value]
    return f"{'tl.' * bool(given)}range({', '.join(words + given)})"


def _lines(body: Sequence[Statement]) -> Iterator[str]:
    def nested(inner: Sequence[Statement]) -> list[str]:
        return [f"    {line}" for line in _lines(inner)] or ["    pass"]

    for statement in body:
        match statement:
            case Assign(name, value):
                yield f"{name} = {_text(value)}"
            case Write(buffer, offset, value, mask, atomic):
                function, masked = f"atomic_{atomic}" if atomic else "store", f", mask={_text(mask)}" if mask else ""
                yield f"tl.{function}({_pointer(buffer, offset)}, {_loose(value)}{masked})"
            case Assume(condition):
                yield f"tl.assume({_text(condition)})"
            case If(condition, then, otherwise):
                yield from (
                    f"if {_text(condition)}:",
                    *nested(then),
                    *(["else:", *nested(otherwise)] if otherwise else ()),
                )
            case While(condition, inner):
                yield from (f"while {_text(condition)}:", *nested(inner))
            case For():
                yield from (f"for {statement.name} in {_range(statement)}:", *nested(statement.body))


def render(kernel: Kernel) -> str:
    names = ", ".join(each.name for each in (*kernel.buffers, *kernel.scalars))
    # A launch passes a 1 as a Python number, which has no methods and divides by other rules.
    ones = [
        f"{each.name} = tl.full([], {each.name}, tl.{each.dtype})" for each in kernel.scalars if each.known == "one"
    ]
    lines = [*ones, *_lines(kernel.body)] or ["pass"]
    return f"@triton.jit\ndef kernel({names}):\n" + "".join(f"    {line}\n" for line in lines)
