"""Whole kernels: a few independent computations, each a free mix of statements on a few variables.

Compiling is most of a kernel's cost, and much of that does not grow with the kernel. Shrinking finds the guilty one.
"""

import math
from dataclasses import replace

from ...oracles.kernel.dtypes import kind
from ...oracles.kernel.language import (
    Assign,
    Assume,
    Barrier,
    Call,
    Expr,
    For,
    If,
    Return,
    Type,
    While,
    const,
    expressions,
    var,
)
from ...oracles.kernel.operations import COMPARISONS
from ...oracles.kernel.rules import is_simple_matmul
from .across import can_reduce, reduction
from .bounds import any_bounds, loop, small_number
from .builder import Builder, Scope
from .dots import can_dot, dot
from .indices import index, usable
from .leaves import Inner, converted, reused
from .loads import constant
from .masks import mask
from .spans import Span, op
from .stores import write
from .types import any_dtype, any_type, begin_computation
from .values import operators_for, smaller, value


def assume(g: Builder) -> None:
    """Something true of a size or a counter."""
    if known := [*g.sizes, *g.counters]:
        x = g.pick(known)
        fact = g.pick((op(">=", x.expr, x.low), op("<", x.expr, x.high + 1), op(">", x.expr, x.low - 1)))
        g.emit(Assume(fact, checked=g.has("debug") and g.one_in(3)))


def _depth(g: Builder) -> int:
    return g.pick((0, 1, 1, 1, 1, 2, 2, 3))


def _condition(g: Builder, carried: list[str]) -> Expr:
    """Of the arguments and counters, or of a variable."""
    integers = [name for name in carried if g.names.get(name) == Type("int32")]
    if integers and not g.one_in(3):
        return op(g.pick(list(COMPARISONS)), var(g.pick(integers)), g.integer(0, 24))
    return mask(g, ())


def _update(g: Builder, name: str) -> None:
    """What loops most often gather, and what passes look for in them, is products and reductions."""
    type_ = g.names[name]
    operators = operators_for(type_.dtype)
    is_short = bool(type_.shape) and math.prod(type_.shape) <= 64
    styles = (
        ("combine", 8 if operators else 0),
        ("dot", 14 if can_dot(g, type_) else 0),
        ("reduce", 8 if is_short and can_reduce(g, type_) else 0),
        ("replace", 1),
    )
    match g.weighted(styles):
        case "combine":
            part = value(g, type_, _depth(g)) if type_.shape and not g.one_in(6) else smaller(g, type_, _depth(g))
            g.emit(Assign(name, op(g.pick(operators), var(name), part)))
        case "dot":
            g.emit(Assign(name, dot(g, type_, Inner(g, value, _depth(g)), var(name))))
        case "reduce":
            g.emit(
                Assign(name, op(g.pick(operators), var(name), reduction(g, type_, Inner(g, value, g.integer(0, 1)))))
            )
        case _:
            g.emit(Assign(name, value(g, type_, _depth(g))))


def _may_specialise(g: Builder, loop_: For) -> bool:
    """It takes whole groups of four warps."""
    is_offered = g.has("range.warp_specialize") and g.threads % 128 == 0
    is_in_loops_only = all(scope.kind in ("kernel", "loop") for scope in g.scopes)
    return is_offered and is_in_loops_only and not loop_.static and is_simple_matmul(loop_)


def _for(g: Builder, carried: list[str], depth: int) -> None:
    bounds = any_bounds(g, g.pick(g.extents))
    with g.nested(Scope("loop", counter=bounds.counter)) as body:
        _block(g, carried, depth)
    statement = loop(g, bounds, body)
    if _may_specialise(g, statement) and g.one_in(2):
        statement = replace(statement, flags=(*statement.flags, "warp_specialize"))
    g.emit(statement)


def _while(g: Builder, carried: list[str], depth: int) -> None:
    stop = small_number(g, g.pick(("argument", "argument", "loaded", "constant")), 1)
    counter = g.named(const(0), "ijl")
    with g.nested(Scope("while", counter=Span(counter, 0, max(stop.high - 1, 0)))) as body:
        _block(g, carried, depth)
    g.emit(While(op("<", counter, stop.expr), (*body, Assign(str(counter.attrs[0]), op("+", counter, 1)))))


def _if(g: Builder, carried: list[str], depth: int) -> None:
    condition = _condition(g, carried)
    branches = []
    for _ in range(2 if g.one_in(3) else 1):
        with g.nested(Scope("branch")) as body:
            _block(g, carried, depth)
        branches.append(tuple(body))
    g.emit(If(condition, *branches))


def _call(g: Builder, carried: list[str], depth: int) -> None:
    """A function that only computes may be called again, on what the variables then hold."""
    noinline = g.one_in(2)
    with g.nested(Scope("noinline" if noinline else "function")) as body:
        _block(g, carried, depth)
    call = Call(tuple(body), noinline)
    g.emit(call)
    is_pure = all(isinstance(each, Assign) for each in body) and all(
        each.op != "exchange" for each in expressions(body)
    )
    if is_pure and g.one_in(2):
        _block(g, carried, 0)
        g.emit(call)


def _return(g: Builder, carried: list[str]) -> None:
    g.emit(If(_condition(g, carried), (Return(),)))


def _store(g: Builder, name: str) -> None:
    type_ = g.names[name]
    result = var(name)
    if kind(type_.dtype) != "8" and g.one_in(3):
        other = (g.one_in(2) and reused(g, type_)) or smaller(g, type_, g.integer(0, 1))
        result = op(g.pick(operators_for(type_.dtype)), result, other)
    dtype = g.pick(("float16", any_dtype(g))) if g.one_in(3 if g.has_matrices else 12) else type_.dtype
    write(g, converted(g, result, type_.dtype, dtype), Type(dtype, type_.shape))


def _computation(g: Builder, depth: int) -> None:
    """Some variables, statements that change them, and stores of what they then hold."""
    is_straight = depth == 0 or g.one_in(3)
    carried = []
    for _ in range(g.pick((1, 1, 1, 2))):
        type_ = any_type(g)
        if is_straight or g.one_in(6):
            start = value(g, type_, _depth(g))
        else:
            start = constant(g, *type_) if g.one_in(3) else const(0, *type_)
        carried.append(g.variable(start, type_))
    if not is_straight:
        g.weighted(((_for, 14), (_while, 2), (_if, 1), (_call, 2)))(g, carried, depth - 1)
    for name in carried:
        if g.one_in(6):
            condition = _condition(g, carried)
            with g.nested(Scope("branch")) as body:
                _store(g, name)
            g.emit(If(condition, tuple(body)))
        else:
            _store(g, name)


def _block(g: Builder, carried: list[str], depth: int) -> None:
    """`depth` is how many more statements may nest."""
    usable = [name for name in carried if name in g.names]
    for position in range(g.pick((1, 1, 1, 2, 2, 3)) if len(g.scopes) < 3 else g.pick((1, 1, 2))):
        with g.choose.part("statement"):
            _statement(g, usable, depth, is_first=position == 0)


def _statement(g: Builder, usable: list[str], depth: int, *, is_first: bool) -> None:
    later = 0 if is_first else 1
    in_function = g.scopes[-1].kind in ("function", "noinline")
    style = g.weighted(
        (
            ("update", 18 if usable else 0),
            ("computation", 3),
            ("store", 2 if usable else 0),
            ("assume", 2 * later),
            ("barrier", later),
            ("nest", 15 if depth > 0 else 0),
            ("return", 6 if in_function and not later else 0),
        )
    )
    match style:
        case "update":
            _update(g, g.pick(usable))
        case "computation":
            _computation(g, depth)
        case "store":
            _store(g, g.pick(usable))
        case "assume":
            assume(g)
        case "barrier":
            g.emit(Barrier())
        case "nest":
            g.weighted(((_for, 8), (_if, 4), (_while, 1), (_call, 2)))(g, usable, depth - 1)
        case _:
            _return(g, usable)
            if usable:
                _update(g, g.pick(usable))


def _index_arithmetic(g: Builder) -> None:
    """A long row of indices, stored or loaded at. It costs little, and analyses of contiguity reason about it."""
    type_ = Type("int32", (g.extents[0],))
    indices = index(g, g.extents[0], least_steps=2)
    result = indices.expr
    if g.one_in(3):
        guards = (mask(g, type_.shape), smaller(g, type_, 0))
        result = Expr("load", (usable(g, indices), *guards), (g.buffer(type_.dtype),))
    write(g, result, type_)


def computations(g: Builder) -> None:
    """Several on rows, or one on matrices, which costs as much, and perhaps a few on rows beside it."""
    if g.one_in(2):
        kinds = g.shuffled([True, *[False] * g.pick((0, 0, 1, 2))])
    else:
        kinds = [False] * g.pick((1, 2, 3, 4, 4, 5))
    if not any(kinds):
        begin_computation(g, has_matrices=False)
        for _ in range(g.integer(0, 6)):
            with g.choose.part("indices"):
                _index_arithmetic(g)
    for position, has_matrices in enumerate(kinds, 1):
        with g.choose.part("on matrices" if has_matrices else "on rows"):
            begin_computation(g, has_matrices=has_matrices)
            if position == len(kinds) and g.one_in(12):
                _return(g, [])
            if g.one_in(12):
                assume(g)
            _computation(g, 3 if g.one_in(12) else 2)
