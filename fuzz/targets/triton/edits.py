"""Edits of a kernel's body, for shrinking. They may leave it ill-typed."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ....oracles.kernel import Assign, Buffer, Call, Expr, For, If, Kernel, Store, Type, While, Write
from ....oracles.kernel.dtypes import DTYPES, NUMBERS, element
from ....oracles.kernel.language import (
    BODY_FIELDS,
    EXPRESSION_FIELDS,
    Statement,
    arange,
    const,
    statements,
    var,
)
from ....oracles.kernel.rules import type_of
from .slices import Body

_UNWRITTEN = 7  # what an output holds until it is stored to
Variants = Callable[[Expr], Iterator[Expr]]


def _expressions_of(statement: Statement) -> dict[str, Expr]:
    """Its own, by field."""
    return {field: getattr(statement, field) for field in EXPRESSION_FIELDS if getattr(statement, field, None)}


def _bodies_of(statement: Statement) -> dict[str, Body]:
    return {field: getattr(statement, field) for field in BODY_FIELDS if hasattr(statement, field)}


def _mapped_expression(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    return change(replace(expr, args=tuple(_mapped_expression(arg, change) for arg in expr.args)))


def mapped(body: Body, change: Callable[[Expr], Expr]) -> Body:
    """Every expression through `change`, innermost first."""
    result = []
    for statement in body:
        exprs = {field: _mapped_expression(expr, change) for field, expr in _expressions_of(statement).items()}
        bodies = {field: mapped(inner, change) for field, inner in _bodies_of(statement).items()}
        result.append(replace(statement, **exprs, **bodies))
    return tuple(result)


def with_statements_mapped(body: Body, change: Callable[[Statement], Statement]) -> Body:
    result = []
    for statement in body:
        bodies = {field: with_statements_mapped(inner, change) for field, inner in _bodies_of(statement).items()}
        result.append(change(replace(statement, **bodies)))
    return tuple(result)


def substituted(body: Body, name: str, value: Expr) -> Body:
    return mapped(body, lambda expr: value if expr == var(name) else expr)


def dense_offsets(shape: tuple[int, ...]) -> Expr:
    """0, 1, 2 and so on, over a tile of this shape."""
    if len(shape) > 1:
        return Expr("positions", (), shape)
    return arange(shape[0]) if shape else const(0)


def plain_input(dtype: str) -> Buffer:
    """A buffer that an edit may read though the kernel does not have it yet."""
    low = 0 if dtype.startswith("u") else -2
    return Buffer(f"in{NUMBERS.index(dtype)}", dtype, stride=40503, period=65521, low=low, levels=5)


def plain_output(dtype: str) -> Buffer:
    return Buffer(f"out{NUMBERS.index(dtype)}", dtype, stride=0, period=1, low=_UNWRITTEN)


def _at_offsets(place: Expr) -> tuple[str, Expr] | None:
    """Pointers as a buffer and offsets, if they are only that."""
    if place.op == "offset" and place.args[0].op == "pointer":
        return str(place.args[0].attrs[0]), place.args[1]
    return None


def _replacements(statement: Statement) -> Iterator[Body]:
    """What may stand in a statement's place."""
    yield ()
    match statement:
        case For():
            yield substituted(statement.body, statement.name, statement.start)
            yield (replace(statement, stages=None),)
            yield (replace(statement, flatten=False),)
            yield (replace(statement, unroll=None),)
            yield (replace(statement, stages=2),)
            yield (replace(statement, static=False),)
            yield from ((replace(statement, flags=(flag,)),) for flag in statement.flags)
            yield (replace(statement, flags=()),)
        case If():
            yield statement.body
            yield statement.otherwise
            yield (replace(statement, otherwise=()),)
        case While():
            yield statement.body
        case Call():
            yield statement.body
            yield (replace(statement, noinline=False),)
        case Write() | Store():
            yield (replace(statement, mask=None),)
            yield (replace(statement, atomic=None),)
    if isinstance(statement, Store):
        yield (replace(statement, options=()),)
        if found := _at_offsets(statement.place):
            yield (Write(*found, statement.value, statement.mask, statement.atomic),)
    for field, inner in _bodies_of(statement).items():
        for edited in with_one_statement_edited(inner):
            yield (replace(statement, **{field: edited}),)


def _assigns(body: Body, name: str) -> bool:
    return any(isinstance(statement, Assign) and statement.name == name for statement in statements(body))


def with_one_statement_edited(body: Body) -> Iterator[Body]:
    """From the last statement to the first."""
    for index, statement in reversed(list(enumerate(body))):
        before = body[:index]
        after = body[index + 1 :]
        for replacement in _replacements(statement):
            yield before + replacement + after
        if isinstance(statement, Assign) and not _assigns(after, statement.name):
            yield before + substituted(after, statement.name, statement.value)


def _with_one_part_edited(expr: Expr, variants: Variants) -> Iterator[Expr]:
    yield from variants(expr)
    for index, arg in enumerate(expr.args):
        for edited in _with_one_part_edited(arg, variants):
            yield replace(expr, args=(*expr.args[:index], edited, *expr.args[index + 1 :]))


def with_one_expression_edited(body: Body, variants: Variants) -> Iterator[Body]:
    """From the first statement to the last, and outermost first."""
    for index, statement in enumerate(body):
        before = body[:index]
        after = body[index + 1 :]
        for field, expr in _expressions_of(statement).items():
            for edited in _with_one_part_edited(expr, variants):
                yield (*before, replace(statement, **{field: edited}), *after)
        for field, inner in _bodies_of(statement).items():
            for edited in with_one_expression_edited(inner, variants):
                yield (*before, replace(statement, **{field: edited}), *after)


def lower_constants(expr: Expr) -> Iterator[Expr]:
    if expr.op in ("const", "arange") and expr.attrs[0]:
        for lower in (0, 1):
            yield replace(expr, attrs=(type(expr.attrs[0])(lower), *expr.attrs[1:]))


class Types:
    """The types of one kernel's expressions, and the edits that need them."""

    def __init__(self, kernel: Kernel) -> None:
        self._buffers = {buffer.name: buffer for buffer in kernel.buffers}
        self._names = {scalar.name: Type(scalar.dtype) for scalar in kernel.scalars}
        for statement in statements(kernel.body):
            if isinstance(statement, Assign):
                self._names[statement.name] = self.of(statement.value)
            elif isinstance(statement, For):
                self._names[statement.name] = self.of(statement.start)

    def of(self, expr: Expr) -> Type:
        return type_of(expr, self._names, self._buffers)

    def plain_write(self, statement: Statement) -> Statement:
        """In place of one through pointers or to a window."""
        if not isinstance(statement, Store):
            return statement
        dtype, shape = self.of(statement.place)
        output = plain_output(element(dtype)).name
        return Write(output, dense_offsets(shape), statement.value, statement.mask, statement.atomic)

    def smaller(self, expr: Expr) -> Iterator[Expr]:
        if expr.op == "program_id":
            yield const(0)
        if expr.op == "num_programs":
            yield const(1)
        if not expr.args:
            return
        dtype, shape = self.of(expr)
        if dtype == "int32" and shape:
            yield dense_offsets(shape)
        if dtype in DTYPES:
            yield const(1, dtype, shape)
        if dtype in NUMBERS and shape:
            yield Expr("load", (dense_offsets(shape),), (plain_input(dtype).name,))
        if dtype == "int32" and not shape:
            yield const(0)
        yield from expr.args
        yield from (inner for arg in expr.args for inner in arg.args if self.of(inner) == (dtype, shape))
        if expr.op in ("load", "read", "dot", "histogram"):
            yield from (replace(expr, args=expr.args[:count]) for count in range(1, len(expr.args)))
        if expr.op == "read" and (found := _at_offsets(expr.args[0])):
            yield Expr("load", (found[1], *expr.args[1:]), (found[0],))
        if expr.op in ("read", "dot", "cast") and expr.attrs:
            yield replace(expr, attrs=expr.attrs[:-1])
        if expr.op not in ("+", "load") and len(expr.args) == 2:
            yield Expr("+", expr.args)
        if expr.op == "<<" and expr.args[1].op == "const":  # The same value, in case the shift is only arithmetic.
            amount, *rest = expr.args[1].attrs
            yield Expr("*", (expr.args[0], replace(expr.args[1], attrs=(2 ** int(amount), *rest))))
