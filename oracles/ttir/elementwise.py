"""The operations that work lane by lane, over any domain."""

from collections.abc import Sequence
from typing import Any

from . import integers, poison, rules
from .domain import Breach, Domain, Value, either
from .moves import spread, widened
from .syntax import Op, Type

# The concrete model of floats allows for these two anyway, and `poison.py` has the other two.
_MODELLED_FASTMATH = {"contract", "nsz", "nnan", "ninf"}


def offset(domain: Domain, pointer: Value, elements: Value) -> Value:
    data = pointer.data + widened(domain, elements).data * pointer.type.pointee.bytes
    return pointer._replace(data=data, undefined=either(pointer.undefined, elements.undefined))


def selected(domain: Domain, op: Op, condition: Value, a: Value, b: Value) -> Value:
    if condition.type.shape != a.type.shape:
        condition = spread(domain, condition, a.type.shape)
    return domain.select(op, condition, a, b)


def _absorbed(name: str, x: Value, y: Value) -> Any:
    """The undefined lanes of an `and` or an `or`. A known 0 decides the first, and all ones the second."""
    undefined = either(x.undefined, y.undefined)
    if undefined is None:
        return None
    for side in (x, y):
        if side.type.bits == 1:
            yields = side.data if name == "andi" else ~side.data
        else:
            yields = side.data != (0 if name == "andi" else -1)
        undefined = undefined & either(yields, side.undefined)
    return undefined


def _binary(domain: Domain, op: Op, x: Value, y: Value, *, is_index: bool, reached: Any) -> Value:
    name = rules.short(op.name)
    bits = domain.bits
    rule = integers.BINARY[name]
    if name in ("andi", "ori"):
        return Value(x.type, rule.value(bits, x.data, y.data), _absorbed(name, x, y))
    undefined = either(x.undefined, y.undefined)
    if op.name in rules.DIVISIONS:
        impossible = integers.is_impossible(bits, name, x.data, y.data, x.type.bits)
        undefined = either(undefined, impossible)
        if y.undefined is not None:  # A GPU divides by whatever a masked-off lane holds.
            impossible = impossible & ~y.undefined
        domain.require(op, impossible if reached is None else impossible & reached, Breach.DIVISION, fatal=False)
    if is_index and name in integers.MAY_OVERFLOW and (domain.strict or domain.watches_wraps):
        wraps = integers.overflows(bits, name, x.data, y.data, x.type.bits)
        if domain.watches_wraps:
            domain.wrapped(op, wraps, x, y)
        if domain.strict:
            undefined = either(undefined, wraps)
    return Value(x.type, integers.value_of(bits, name, x.data, y.data, x.type.bits), undefined)


def _compared(domain: Domain, op: Op, x: Value, y: Value) -> Value:
    a, b = (domain.bits.resize(side.data, 8, True) if x.type.bits == 1 else side.data for side in (x, y))
    holds = integers.PREDICATES[op.words[0]](domain.bits, a, b)
    return Value(x.type.of("i1"), holds, either(x.undefined, y.undefined))


def _unflagged(domain: Domain, op: Op, xs: Sequence[Value], type_: Type) -> Value:
    name = rules.short(op.name)
    x = xs[0]
    match name:
        case "cmpi":
            return _compared(domain, op, *xs)
        case "absi":
            return x if type_.bits == 1 else Value(type_, domain.bits.pick(x.data < 0, -x.data, x.data), x.undefined)
        case "extsi" | "extui" | "trunci":
            return Value(type_, domain.bits.resize(x.data, type_.bits, name == "extsi"), x.undefined)
        case "select":
            return selected(domain, op, *xs)
        case "addptr":
            return offset(domain, *xs)
        case "bitcast" if x.type.kind == type_.kind != "float":
            return x._replace(type=type_)
        case "ptr_to_int":
            domain.note(op, "an address is used as a number")
    if not _MODELLED_FASTMATH.issuperset(op.attrs.get("fastmath", ())):
        domain.note(op, "a fastmath flag lets the compiler change a result")
    return domain.floating(op, name, xs, [type_])[0]


def computed(domain: Domain, op: Op, xs: Sequence[Value], type_: Type, *, is_index: bool, reached: Any = None) -> Value:
    """`is_index`: an address, a mask or a condition is made from the result. `reached`: the lanes that run, or all."""
    if rules.short(op.name) in integers.BINARY:
        result = _binary(domain, op, *xs, is_index=is_index, reached=reached)
    else:
        result = _unflagged(domain, op, xs, type_)
    if op.attrs or op.name in rules.SHIFTS:
        result = poison.undefined_at(domain, op, result, poison.made_by(domain, op, xs, result))
    return result
