"""Poison, as MLIR and LLVM have it.

It comes from `ub.poison`, from a shift by too much, and from an operation that breaks the promise of a flag such as
`nsw`. Like a masked-off lane, it is undefined. The two differ in that a masked-off lane holds some bits, so `x & 0` is
0, `x | -1` is -1 and a division by it only gives an undefined lane, and kernels rely on that. Poison stays poison, and
a division by it is undefined behaviour.

A value that may carry poison to an `and`, an `or` or a divisor (`Flow.shadowed`) therefore has a shadow: a tensor of
flags for which of its undefined lanes are poison. No domain needs to know of it.
"""

import math
from collections.abc import Sequence
from typing import Any

from . import integers, rules
from .domain import Domain, Value, either
from .moves import moved, spread
from .syntax import Op, Type


def undefined_at(domain: Domain, op: Op, x: Value, lanes: Any) -> Value:
    if lanes is None:
        return x
    if x.type.kind == "float":  # A domain may keep a float's undefined lanes in its data.
        return domain.select(op, Value(x.type.of("i1"), lanes, lanes), x, x)._replace(deps=x.deps, mixed=x.mixed)
    return x._replace(undefined=either(x.undefined, lanes))


def _special(domain: Domain, op: Op, x: Value, flags: Sequence[str]) -> Any:
    """The lanes that are NaN against `nnan`, or infinite against `ninf`."""
    tests = [("uno", x)] if "nnan" in flags else []
    if "ninf" in flags:
        tests += [("oeq", domain.constant(op, x.type, [infinity])) for infinity in (math.inf, -math.inf)]
    found = None
    for predicate, other in tests:
        (test,) = domain.floating(op.derived("arith.cmpf", predicate), "cmpf", [x, other], [x.type.of("i1")])
        found = either(found, test.data)
    return found


def made_by(domain: Domain, op: Op, xs: Sequence[Value], result: Value) -> Any:
    """The lanes that an elementwise operation itself makes poison, or None."""
    name = rules.short(op.name)
    bits = domain.bits
    a = xs[0].data
    width = xs[0].type.bits
    found = []
    if op.name in rules.SHIFTS:
        found.append(integers.is_impossible(bits, name, a, xs[1].data, width))
    for flag in op.attrs.get("overflow", ()):
        if name == "trunci":
            found.append(bits.resize(result.data, width, flag == "nsw") != a)
        else:
            found.append(integers.overflows(bits, name, a, xs[1].data, width, signed=flag == "nsw"))
    if "exact" in op.attrs:
        found.append(integers.is_inexact(bits, name, a, xs[1].data, width))
    if "nneg" in op.attrs:
        found.append(a if width == 1 else a < 0)
    if "fastmath" in op.attrs:
        found += [_special(domain, op, x, op.attrs["fastmath"]) for x in (*xs, result) if x.type.kind == "float"]
    return either(*found)


def lanes_of(x: Value, shadow: Value | None) -> Any:
    """Those that are poison. A domain may have given up following a shadow, which then says nothing."""
    if shadow is None or x.type.window:
        return None
    if x.type.kind == "float":
        return shadow.data
    return None if x.undefined is None else shadow.data & x.undefined


def clean(domain: Domain, op: Op, type_: Type) -> Value:
    """The shadow of a value with no poison."""
    return domain.constant(op, Type("i1") if type_.window else type_.of("i1"), [0])


def shadows_of(
    domain: Domain, op: Op, xs: Sequence[Value], shadows: Sequence[Value | None], results: Sequence[Value]
) -> list[Value]:
    """Those of an operation's results, from its operands and theirs. No operand or result is a window."""

    def flags(x: Value, lanes: Any) -> Value:
        return clean(domain, op, x.type) if lanes is None else Value(x.type.of("i1"), lanes)

    def chosen(condition: Value, a: Value, b: Value) -> Value:
        if condition.type.shape != a.type.shape:
            condition = spread(domain, condition, a.type.shape)
        return domain.select(op, Value(condition.type, condition.data), a, b)

    result = results[0]
    given = [lanes_of(x, shadow) for x, shadow in zip(xs, shadows, strict=True)]
    if op.name == "ub.poison":
        return [domain.constant(op, result.type.of("i1"), [1])]
    if op.name == "arith.select":
        condition, a, b = map(flags, xs, given)
        return [chosen(condition, domain.constant(op, a.type, [1]), chosen(xs[0], a, b))]
    if op.name == "tt.load" and len(xs) == 3:
        return [chosen(xs[1], clean(domain, op, result.type), flags(xs[2], given[2]))]
    if op.name == "tt.gather":
        (found,) = moved(domain, op, [flags(xs[0], given[0]), xs[1]], result.type.shape)
        return [flags(result, either(found.data, given[1]))]
    if op.name in rules.MOVES:
        return moved(domain, op, list(map(flags, xs, given)), result.type.shape)
    if rules.is_elementwise(op.name):
        return [flags(result, either(*given, made_by(domain, op, xs, result)))]
    if op.name in rules.OPAQUE:
        return [flags(x, either(*given)) for x in results]
    if op.regions or op.name in rules.COLLECTIVES:  # Their lanes mix, so whatever is undefined may be poison.
        return [flags(x, x.undefined) for x in results]
    return [flags(x, None) for x in results]
