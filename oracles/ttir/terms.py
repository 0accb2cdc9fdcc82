"""The values of a symbolic run. A tensor is one Z3 term over a free index for each axis, so it covers all lanes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import z3

from . import hints, rules
from .arrays import Arrays, to_bits
from .domain import Domain, Value, either
from .syntax import Op, Type, Unmodelled

Term = Any
_COMMUTATIVE = ("addf", "mulf", "maxnumf", "minnumf", "maximumf", "minimumf")
ABSOLUTE = "!absolute"
"""The base of a pointer that is made from an integer."""
_MAX_GROWTH_MIB = 64  # of Z3's memory, while it simplifies one term


class TooLarge(Exception):
    """A term cannot be simplified within bounds."""

    WHAT = "an expression too large to simplify"


def simplified(term: Term) -> Term:
    """Z3 flattens products, so repeated squaring grows exponentially, within one call that looks at no clock."""
    limit = (z3.Z3_get_estimated_alloc_size() >> 20) + _MAX_GROWTH_MIB
    try:
        return z3.simplify(term, max_memory=limit)
    except z3.Z3Exception as error:
        if "memory" in str(error):
            raise TooLarge from None
        raise


@functools.cache
def lane(axis: int) -> Term:
    """Axes count from the last. Any value of the variable stands for a lane: see `indices`."""
    return z3.BitVec(f"lane{axis}", 32)


@functools.lru_cache(maxsize=256)
def indices(shape: tuple[int, ...]) -> tuple[Term, ...]:
    return tuple(simplified(z3.URem(lane(len(shape) - 1 - axis), length)) for axis, length in enumerate(shape))


def sort_of(type_: Type) -> Any:
    return z3.BoolSort() if type_.bits == 1 else z3.BitVecSort(type_.bits)


def applied(name: str, sort: Any, *arguments: Term) -> Term:
    """An uninterpreted function."""
    return z3.Function(name, *(each.sort() for each in arguments), sort)(*arguments)


def flag(undefined: Term | None) -> Term:
    return z3.BoolVal(False) if undefined is None else undefined


def identity(op: Op) -> str:
    """All that tells one uninterpreted operation from another, but for its types and regions."""
    attributes = sorted((name, repr(value)) for name, value in op.attrs.items() if name not in hints.SPELLINGS)
    return f"{op.name} {op.words} {attributes}"


def address(pointer: Value) -> Term:
    if pointer.base in (None, ABSOLUTE):
        return pointer.data
    return start_of(pointer.base) + pointer.data


def start_of(parameter: str) -> Term:
    """The address that a pointer parameter holds."""
    return z3.BitVec(f"address!{parameter}", 64)


def refines(after: Value, before: Value) -> Term:
    if (after.type, after.base) != (before.type, before.base):
        return z3.BoolVal(False)
    return z3.Or(flag(before.undefined), z3.And(z3.Not(flag(after.undefined)), after.data == before.data))


def symbols(term: Term) -> set[str]:
    """The names of the variables and uninterpreted functions in a term."""
    found, seen, pending = set(), set(), [term]
    while pending:
        if (each := pending.pop()).get_id() not in seen:
            seen.add(each.get_id())
            if each.decl().kind() == z3.Z3_OP_UNINTERPRETED:
                found.add(each.decl().name())
            pending += each.children()
    return found


def previous(x: Value, axis: int) -> Value:
    """In each lane, the one before it along an axis."""
    index = indices(x.type.shape)
    return _at(x, x.type.shape, [*index[:axis], index[axis] - 1, *index[axis + 1 :]]) if index else x


def false_hint(op: Op, name: str, axis: int, x: Value) -> Term:
    """On which lanes one claim of `op` is false. `hints` says what each means."""
    claim = op.attrs[name][axis]
    is_pointer = x.type.kind == "pointer"
    whole = x._replace(data=address(x) if is_pointer else TermBits().resize(x.data, 64, x.type.bits > 1))
    indivisible = z3.SRem(whole.data, claim) != 0 if claim & claim - 1 else whole.data & claim - 1 != 0
    if not x.type.shape:
        return indivisible if name == "tt.divisibility" else z3.BoolVal(False)
    length = x.type.shape[axis]
    index = indices(x.type.shape)[axis]
    step = whole.data - previous(whole, axis).data
    unit = x.type.pointee.bytes if is_pointer else 1

    def starts_group(size: int) -> Term:
        return z3.URem(index, min(size, length)) == 0

    if name == "tt.divisibility":
        group = op.attrs["tt.contiguity"][axis] if "tt.contiguity" in op.attrs else length
        return z3.And(indivisible, z3.Or(starts_group(group), step != unit))
    return z3.And(z3.Not(starts_group(claim)), step != (unit if name == "tt.contiguity" else 0))


def _power_of_two(b: Term) -> int:
    """Its exponent, or 0."""
    value = b.as_signed_long() if z3.is_bv_value(b) else 0
    return value.bit_length() - 1 if value > 1 and not value & value - 1 else 0


class TermBits:
    """Division by a power of two is spelled with shifts, which the solver decides far sooner."""

    def width(self, a: Term) -> int:
        return a.size()

    def resize(self, a: Term, bits: int, signed: bool) -> Term:
        if z3.is_bool(a):
            return a if bits == 1 else z3.If(a, z3.BitVecVal(-1 if signed else 1, bits), z3.BitVecVal(0, bits))
        if bits > a.size():
            return (z3.SignExt if signed else z3.ZeroExt)(bits - a.size(), a)
        return a if bits == a.size() else z3.Extract(0, 0, a) == 1 if bits == 1 else z3.Extract(bits - 1, 0, a)

    def pick(self, condition: Term, a: Term, b: Term) -> Term:
        return z3.If(condition, a, b)

    def quotient(self, a: Term, b: Term, signed: bool) -> Term:
        if shift := _power_of_two(b := simplified(b)):
            return (a + ((a >> a.size() - 1) & (1 << shift) - 1)) >> shift if signed else z3.LShR(a, shift)
        return a / b if signed else z3.UDiv(a, b)

    def remainder(self, a: Term, b: Term, signed: bool) -> Term:
        if shift := _power_of_two(b := simplified(b)):
            return a - (self.quotient(a, b, signed) << shift)
        return z3.SRem(a, b) if signed else z3.URem(a, b)

    def logical_shift(self, a: Term, amount: Term) -> Term:
        return z3.LShR(a, amount)

    def below(self, a: Term, b: Term) -> Term:
        return z3.ULT(a, b)


def _at(x: Value, shape: tuple[int, ...], source: Sequence[Term]) -> Value:
    """The tensor of `shape` whose lanes are those of `x` at the `source` index."""
    pairs = [(lane(axis), each) for axis, each in enumerate(reversed(source)) if x.type.shape[-1 - axis] > 1]
    data, undefined = (
        each if each is None or not pairs else z3.substitute(each, *pairs) for each in (x.data, x.undefined)
    )
    return Value(Type(x.type.element, shape), data, undefined, x.base)


class Terms(Domain):
    """The part of a symbolic domain that has no effects. Float operations are uninterpreted functions of bits."""

    bits = TermBits()

    def constant(self, op: Op, type_: Type, values: Sequence[int | float | str]) -> Value:
        def term(value: int | float | str) -> Term:
            if isinstance(value, float) or (type_.kind == "float" and not isinstance(value, str) and value):
                scalar = Arrays().constant(op, Type(type_.element), [value])
                value = int(to_bits(op, scalar)[0])
            whole = int(value, 16) if isinstance(value, str) else int(value)
            return z3.BoolVal(bool(whole & 1)) if type_.bits == 1 else z3.BitVecVal(whole, type_.bits)

        data = term(values[0])
        if len(values) > 1:
            if len(values) > 1024:
                raise Unmodelled(op.line, "a constant of more than 1024 different elements")
            flat = flat_index(type_.shape)
            for at, value in enumerate(values[1:], 1):
                data = z3.If(flat == at, term(value), data)
        return Value(type_, data)

    def arange(self, start: int, length: int) -> Term:
        return indices((length,))[0] + start if start else indices((length,))[0]

    def position(self, axis: int, *, count: bool) -> Term:
        return z3.BitVec(f"{'programs' if count else 'program'}!{axis}", 32)

    def select(self, op: Op, condition: Value, a: Value, b: Value) -> Value:
        if a.base and b.base and a.base != b.base:
            raise Unmodelled(op.line, "a pointer that may be into either of two buffers")
        chosen: Term = None
        if a.undefined is not None or b.undefined is not None:
            chosen = z3.If(condition.data, flag(a.undefined), flag(b.undefined))
        data = a.data if a.data is b.data else z3.If(condition.data, a.data, b.data)
        return Value(a.type, data, either(chosen, condition.undefined), a.base or b.base)

    def floating(self, op: Op, name: str, operands: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        undefined = either(*(each.undefined for each in operands))
        terms = [each.data for each in operands]
        type_ = types[0]
        match name:
            case "bitcast":
                return [Value(type_, terms[0], undefined)]
            case "int_to_ptr":
                return [Value(type_, self.bits.resize(terms[0], 64, False), undefined, ABSOLUTE)]
            case "ptr_to_int":
                return [Value(type_, self.bits.resize(address(operands[0]), type_.bits, False), undefined)]
        if folded := _folded(op, name, operands, types, self.constant):
            return [folded._replace(undefined=undefined)]
        if name in _COMMUTATIVE:
            a, b = terms
            terms = [z3.If(z3.ULT(a, b), a, b), z3.If(z3.ULT(a, b), b, a)]
        # One operation may be made of several calls, which `name` tells apart.
        label = f"{name}!{identity(op)} {[x.type.element for x in operands]} {[each.element for each in types]}"
        if name in ("fptosi", "fptoui"):
            undefined = either(undefined, applied(f"{label} is out of range", z3.BoolSort(), *terms))
        return [
            Value(each, applied(f"{label} {at}", sort_of(each), *terms), undefined) for at, each in enumerate(types)
        ]

    def reshape(self, x: Value, shape: tuple[int, ...]) -> Value:
        old, long = x.type.shape, [at for at, length in zip(indices(shape), shape, strict=True) if length > 1]
        if [each for each in old if each > 1] == [each for each in shape if each > 1]:
            return _at(x, shape, [long.pop(0) if length > 1 else None for length in old])
        return _at(
            x, shape, [z3.URem(z3.UDiv(flat_index(shape), math.prod(old[at + 1 :])), n) for at, n in enumerate(old)]
        )

    def broadcast(self, x: Value, shape: tuple[int, ...]) -> Value:
        return Value(Type(x.type.element, shape), x.data, x.undefined, x.base)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        shape = tuple(x.type.shape[axis] for axis in order)
        return _at(x, shape, [indices(shape)[list(order).index(axis)] for axis in range(len(shape))])

    def gather(self, x: Value, at: Value, axis: int) -> Value:
        source = list(indices(at.type.shape))
        source[axis] = self.bits.resize(at.data, 32, True)
        return _at(x, at.type.shape, source)


def flat_index(shape: tuple[int, ...]) -> Term:
    return sum((at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(indices(shape))), z3.BitVecVal(0, 32))


def _folded(
    op: Op, name: str, operands: Sequence[Value], types: Sequence[Type], constant: Callable[..., Value]
) -> Value | None:
    """An operation on constants whose result is exact, as the compiler would fold it."""
    known: list[Term] = [simplified(each.data) for each in operands]
    if op.name in rules.OPAQUE or "fastmath" in op.attrs or not all(map(z3.is_bv_value, known)):
        return None
    arrays = Arrays()
    try:
        with np.errstate(all="ignore"):
            scalars = [
                arrays.constant(op, Type(x.type.element), [hex(bits.as_long())])
                for x, bits in zip(operands, known, strict=True)
            ]
            low, high = to_bits(op, arrays.floating(op, name, scalars, [Type(types[0].element)])[0])
    except Unmodelled:
        return None
    return constant(op, types[0], [hex(int(low) % (1 << types[0].bits))]) if low == high else None
