"""Structural simplification of a kernel case. Candidates that break the language's rules are left out."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....oracles.kernel import (
    Assign,
    Buffer,
    Expr,
    For,
    If,
    IllTyped,
    Kernel,
    KernelCase,
    Launch,
    Type,
    While,
    Write,
    check,
)
from ....oracles.kernel.language import (
    BODY_FIELDS,
    DTYPES,
    EXPRESSION_FIELDS,
    Statement,
    arange,
    const,
    expressions,
    statements,
    var,
)
from ....oracles.kernel.rules import type_of
from .builds import effects
from .constructs import constructs

Body = tuple[Statement, ...]
_PLAIN_BUFFER = Buffer("", "")


def _extents(expr: Expr) -> Sequence[int | float | str]:
    return {"arange": expr.attrs[1:], "const": expr.attrs[2:], "broadcast": expr.attrs, "reshape": expr.attrs}.get(
        expr.op, ()
    )


def size(case: KernelCase) -> tuple[int, ...]:
    kernel, exprs = case.kernel, list(expressions(case.kernel.body))
    numbers = [int(e.attrs[0]) for e in exprs if e.op in ("const", "arange")] + list(case.launches[0].arguments)
    return (
        len(case.launches),
        case.prove,
        case.backend != "cuda",
        len(constructs(kernel, case.launches[0])),
        len(exprs)
        + 2 * sum(not isinstance(each, Assign) for each in statements(kernel.body))
        + 3 * len(kernel.buffers),
        len(kernel.scalars) + sum(each.known is not None for each in kernel.scalars) + math.prod(case.launches[0].grid),
        sum(
            DTYPES.index(each.dtype) + (replace(each, name="", dtype="") != _PLAIN_BUFFER) + (not each.aligned)
            for each in kernel.buffers
        ),
        sum(int(extent).bit_length() for each in exprs for extent in _extents(each)),
        (case.warps != 4) + (case.stages != 3) + (case.arch != 80),
        sum(abs(each).bit_length() + (each < 0) for each in numbers),
    )


def _mapped(body: Body, change: Callable[[Expr], Expr]) -> Body:
    """Every expression through `change`, innermost first."""

    def expr(each: Expr) -> Expr:
        return change(replace(each, args=tuple(map(expr, each.args))))

    def statement(each: Statement) -> Statement:
        exprs = {field: expr(value) for field in EXPRESSION_FIELDS if (value := getattr(each, field, None))}
        return replace(
            each,
            **exprs,
            **{field: _mapped(getattr(each, field), change) for field in BODY_FIELDS if hasattr(each, field)},
        )

    return tuple(map(statement, body))


def _substituted(body: Body, name: str, value: Expr) -> Body:
    return _mapped(body, lambda each: value if each == var(name) else each)


def _without_dead_names(body: Body) -> Body:
    used = {str(each.attrs[0]) for each in expressions(body) if each.op == "var"}

    def live(inner: Body) -> Body:
        kept = (each for each in inner if not isinstance(each, Assign) or each.name in used)
        return tuple(
            replace(each, **{f: live(getattr(each, f)) for f in BODY_FIELDS if hasattr(each, f)}) for each in kept
        )

    return body if (shorter := live(body)) == body else _without_dead_names(shorter)


def _with_body(case: KernelCase, body: Body, buffers: Sequence[Buffer] | None = None) -> KernelCase:
    """Without the parameters that it no longer uses."""
    body, kernel = _without_dead_names(body), case.kernel
    used = {each.attrs[0] for each in expressions(body) if each.op in ("var", "load")}
    used |= {each.buffer for each in statements(body) if isinstance(each, Write)}
    kept = [position for position, each in enumerate(kernel.scalars) if each.name in used]
    return replace(
        case,
        kernel=Kernel(
            tuple(b for b in buffers or kernel.buffers if b.name in used), tuple(kernel.scalars[i] for i in kept), body
        ),
        launches=tuple(Launch(each.grid, tuple(each.arguments[i] for i in kept)) for each in case.launches),
    )


def _dense(shape: tuple[int, ...]) -> Expr:
    if len(shape) < 2:
        return arange(shape[0]) if shape else const(0)
    rows = Expr("*", (Expr("expand", (arange(shape[0]),), (1,)), const(shape[1])))
    return Expr("+", (rows, Expr("expand", (arange(shape[1]),), (0,))))


class _Edits:
    """Edits of one place in a body."""

    def __init__(self, kernel: Kernel) -> None:
        self.buffers = {each.name: each for each in kernel.buffers}
        self.names = {each.name: Type(each.dtype) for each in kernel.scalars}
        for each in statements(kernel.body):
            if isinstance(each, Assign | For):
                self.names[each.name] = self.type(each.value if isinstance(each, Assign) else each.start)

    def type(self, expr: Expr) -> Type:
        return type_of(expr, self.names, self.buffers)

    def of_statements(self, body: Body) -> Iterator[Body]:
        for index in reversed(range(len(body))):
            each, before, after = body[index], body[:index], body[index + 1 :]
            yield before + after
            match each:
                case For():
                    yield before + _substituted(each.body, each.name, each.start) + after
                    for plain in ({"stages": None}, {"flatten": False}, {"unroll": None}, {"stages": 2}):
                        yield (*before, replace(each, **plain), *after)
                case If(_, then, otherwise):
                    yield from (before + inner + after for inner in (then, otherwise, (replace(each, otherwise=()),)))
                case While(_, inner):
                    yield before + inner + after
                case Write():
                    yield from (
                        (*before, replace(each, **plain), *after) for plain in ({"mask": None}, {"atomic": None})
                    )
                case Assign(name, value) if not any(
                    isinstance(s, Assign) and s.name == name for s in statements(after)
                ):
                    yield before + _substituted(after, name, value)
            for field in BODY_FIELDS:
                for inner in self.of_statements(getattr(each, field, ())):
                    yield (*before, replace(each, **{field: inner}), *after)

    def of_expressions(self, body: Body, variants: Callable[[Expr], Iterator[Expr]]) -> Iterator[Body]:
        def anywhere(expr: Expr) -> Iterator[Expr]:
            yield from variants(expr)
            for index, arg in enumerate(expr.args):
                yield from (
                    replace(expr, args=(*expr.args[:index], new, *expr.args[index + 1 :])) for new in anywhere(arg)
                )

        for index, each in enumerate(body):
            changes = [(f, anywhere(value)) for f in EXPRESSION_FIELDS if (value := getattr(each, f, None))]
            changes += [(f, self.of_expressions(getattr(each, f), variants)) for f in BODY_FIELDS if hasattr(each, f)]
            for field, news in changes:
                yield from ((*body[:index], replace(each, **{field: new}), *body[index + 1 :]) for new in news)

    def smaller(self, expr: Expr) -> Iterator[Expr]:
        if not expr.args:
            yield from [const(0)] * (expr.op == "program_id") + [const(1)] * (expr.op == "num_programs")
            return
        dtype, shape = self.type(expr)
        if dtype == "int32" and shape:
            yield _dense(shape)
        yield const(1, dtype, shape)
        if dtype == "int32" and not shape:
            yield const(0)
        yield from expr.args
        yield from (inner for arg in expr.args for inner in arg.args if self.type(inner) == (dtype, shape))
        if expr.op == "load":
            yield from (replace(expr, args=expr.args[:count]) for count in range(1, len(expr.args)))
        if expr.op not in ("+", "load") and len(expr.args) == 2:
            yield replace(expr, op="+")

    def lower_constants(self, expr: Expr) -> Iterator[Expr]:
        if expr.op in ("const", "arange") and expr.attrs[0]:
            for lower in (0, 1):
                yield replace(expr, attrs=(type(expr.attrs[0])(lower), *expr.attrs[1:]))


def _stored_alone(case: KernelCase, edits: _Edits) -> Iterator[KernelCase]:
    """A kernel that only stores one of this one's inner values, which finds the first that is wrong."""
    kernel = case.kernel
    if any(isinstance(each, For | While | If) for each in kernel.body):
        return
    assigns = tuple(each for each in kernel.body if isinstance(each, Assign))
    name = next((each.buffer for each in kernel.body if isinstance(each, Write)), None)
    inner = sorted(dict.fromkeys(e for e in expressions(kernel.body) if e.args), key=lambda each: len(repr(each)))
    for expr in inner if name else ():
        dtype, shape = edits.type(expr)
        if dtype == "bool":
            expr, dtype = Expr("cast", (expr,), ("int32",)), "int32"
        if len(shape) < 2 or 1 not in shape:
            buffers = [Buffer(each.name, dtype, 0, 1, 77) if each.name == name else each for each in kernel.buffers]
            yield _with_body(case, (*assigns, Write(str(name), _dense(shape), expr)), buffers)


def _retyped(case: KernelCase, old: str, new: str) -> KernelCase:
    def change(expr: Expr) -> Expr:
        if expr.op == "const" and expr.attrs[1] == old:
            return const(float(expr.attrs[0]) if "float" in old else int(expr.attrs[0]), new, expr.attrs[2:])  # pyright: ignore[reportArgumentType]
        return replace(expr, attrs=(new,)) if expr.op == "cast" and expr.attrs == (old,) else expr

    buffers = [replace(each, dtype=new) if each.dtype == old else each for each in case.kernel.buffers]
    return _with_body(case, _mapped(case.kernel.body, change), buffers)


def _resized(case: KernelCase, sizes: Mapping[Any, int], *, numbers: bool = False) -> KernelCase:
    """With `numbers`, constants that equal an extent follow it."""

    def change(expr: Expr) -> Expr:
        if numbers and expr.op == "const" and expr.attrs[1:] == ("int32",):
            return const(sizes.get(expr.attrs[0], int(expr.attrs[0])))
        extents = _extents(expr)
        kept = expr.attrs[: len(expr.attrs) - len(extents)]
        return replace(expr, attrs=(*kept, *(sizes.get(each, each) for each in extents)))

    return _with_body(case, _mapped(case.kernel.body, change))


def _parameters(case: KernelCase) -> Iterator[KernelCase]:
    kernel, (launch,) = case.kernel, case.launches
    yield replace(case, launches=(replace(launch, grid=(1,)),))
    for index, (scalar, value) in enumerate(zip(kernel.scalars, launch.arguments, strict=True)):
        yield _with_body(case, _substituted(kernel.body, scalar.name, const(value, scalar.dtype)))
        for other in kernel.scalars[:index]:
            yield _with_body(case, _substituted(kernel.body, scalar.name, var(other.name)))
        unknown = (*kernel.scalars[:index], replace(scalar, known=None), *kernel.scalars[index + 1 :])
        yield replace(case, kernel=replace(kernel, scalars=unknown))
        for lower in dict.fromkeys((0, 1, value // 2)):
            yield replace(
                case,
                launches=(Launch(launch.grid, (*launch.arguments[:index], lower, *launch.arguments[index + 1 :])),),
            )
    for buffer in kernel.buffers:
        for plain in (Buffer(buffer.name, buffer.dtype), replace(buffer, aligned=True)):
            yield _with_body(case, kernel.body, [plain if each is buffer else each for each in kernel.buffers])


def _unchecked(case: KernelCase, input_set: int, proof: bool) -> Iterator[KernelCase]:
    if len(case.launches) > 1 or (case.prove and not proof):
        yield replace(case, launches=(case.launches[input_set],), prove=proof)
        return
    body, edits = case.kernel.body, _Edits(case.kernel)
    yield replace(case, backend="cuda")
    yield from (_with_body(case, each) for each in edits.of_statements(body))
    extents = sorted({int(n) for each in expressions(body) for n in _extents(each)})
    for share in (16, 4):  # Early, because small tiles compile much faster.
        if extents and extents[0] >= 2 * share:
            launches = tuple(Launch(each.grid, tuple(n // share for n in each.arguments)) for each in case.launches)
            sizes = {n * factor // 2: n * factor // 2 // share for n in extents for factor in (1, 2, 4)}
            yield _resized(replace(case, launches=launches), sizes, numbers=True)
    yield from _stored_alone(case, edits)
    yield from (_with_body(case, each) for each in edits.of_expressions(body, edits.smaller))
    for dtype in dict.fromkeys(each.dtype for each in case.kernel.buffers):
        yield from (_retyped(case, dtype, plain) for plain in ("int32", "float32"))
    yield from _parameters(case)
    yield from (replace(case, **plain) for plain in ({"warps": 4}, {"stages": 3}, {"arch": 80}))
    for extent in extents:
        yield from (_resized(case, {extent: max(2, extent // share)}) for share in (16, 2))
    yield from (_with_body(case, each) for each in edits.of_expressions(body, edits.lower_constants))


def candidates(case: KernelCase, input_set: int, *, launched: bool, proof: bool) -> Iterator[KernelCase]:
    """With `launched`, the failure needs a launch, so one that is undefined is not worth compiling."""
    for each in _unchecked(case, input_set, proof):
        try:
            check(each.kernel)
        except IllTyped:
            continue
        if not launched or not isinstance(effects(each.kernel, each.launches[0]), str):
            yield each
