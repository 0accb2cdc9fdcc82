"""Structs and unions with bit-fields, and programs on them that have no undefined behaviour."""

from collections.abc import Sequence
from typing import get_args

from hypothesis import strategies as st

from ..oracles.bitfield import Assign, Call, Copy, Fill, If, Member, Operand, Program, Read, Record, layout_of
from ..oracles.bitfield.language import (
    ARCHITECTURES,
    FLOATS,
    INPUTS,
    INTEGERS,
    MAX_BITS,
    Architecture,
    Operator,
    Statement,
    Storage,
    allows,
)
from .chooser import Chooser, chosen

__all__ = ["bitfield_programs", "records"]

_ORDINARY = (*FLOATS, *FLOATS, *(each for each in INTEGERS if each != "_Bool"))
Known = set[tuple[int, int]]  # the members that are initialised on every path, by object


def _type(choose: Chooser, most_precise: int, whole_units: bool) -> str:
    if not most_precise or not choose.one_in(6):
        return choose.pick(INTEGERS)
    unit = choose.pick(
        [
            each
            for each in (8, 16, 32, 64, 128, 192, 256, 512)
            if each <= most_precise and not (whole_units and each == 192)
        ]
    )
    bits = unit - choose.pick((0, 0, 1, choose.integer(0, min(unit // 2, 64) - 1)))
    return f"{choose.pick(('unsigned', 'signed'))} _BitInt({bits})"


def _members(choose: Chooser, count: int, most_precise: int, whole_units: bool) -> tuple[Member, ...]:
    members: list[Member] = []
    for _ in range(count):
        if choose.one_in(4):
            members.append(Member(choose.pick(_ORDINARY)))
            continue
        repeats = members and members[-1].width and choose.one_in(2)
        type_ = members[-1].type if repeats else _type(choose, most_precise, whole_units)
        full, named = Member(type_).type_bits, not choose.one_in(6)
        near_a_byte = 8 * choose.integer(1, 8) + choose.pick((0, 1, -1))
        width = choose.pick((choose.integer(1, 9), choose.integer(1, full), near_a_byte, full, full - 1))
        members.append(Member(type_, max(1, min(width, full)) if named or choose.one_in(2) else 0, named))
    return tuple(members) if any(each.named for each in members) else (*members, Member("unsigned int", 3))


def _record(choose: Chooser, most_precise: int) -> Record:
    packing = choose.pick(("plain", "plain", "plain", "packed", "packed", "ms_struct"))
    union = packing != "ms_struct" and choose.one_in(3)
    counts = (
        [choose.pick((1, 1, 2, 3)) for _ in range(choose.integer(2, 3))]
        if union
        else [choose.pick((2, 2, 2, 1, 3, 4, 6))]
    )
    return Record(tuple(_members(choose, each, most_precise, packing == "ms_struct") for each in counts), packing)


def records(*, max_bit_int: int = MAX_BITS) -> st.SearchStrategy[Record]:
    """Bit-fields of every type and width, named or not, among ordinary members; plain, packed or `ms_struct`.

    `_BitInt` is left out if `max_bit_int` is 0. Shrinks towards a struct of two one-bit `unsigned` fields.
    """
    return chosen(lambda choose: _record(choose, max_bit_int))


class _Writer:
    def __init__(self, choose: Chooser, record: Record, objects: int, calls: bool) -> None:
        self.choose, self.record, self.objects, self.calls, self.branches = choose, record, objects, calls, 2
        self.named = [at for at, each in enumerate(record.members) if each.named]

    def operand(self, known: Known) -> Operand:
        choose, integers = (
            self.choose,
            sorted(each for each in known if self.record.members[each[1]].type not in FLOATS),
        )
        match choose.pick(("input", "input", "constant", "member")):
            case "member" if integers:
                return Operand("member", *choose.pick(integers))
            case "constant":
                return Operand("constant", (1 << choose.integer(0, 64)) - choose.pick((1, 1, 0, 3)) & (1 << 64) - 1)
        return Operand("input", choose.integer(0, INPUTS - 1))

    def assignment(self, known: Known, object_: int, at: int) -> Assign:
        choose, member = self.choose, self.record.members[at]
        options: Sequence[Operator] = [each for each in get_args(Operator) if allows(member, each)]
        operator = choose.pick(options) if (object_, at) in known and not choose.one_in(4) else "="
        if member.type in FLOATS or operator in (">>=", "*="):
            return Assign(
                object_,
                at,
                Operand("constant", choose.integer(1, min(member.bits, 31) - 1 if operator == ">>=" else 9)),
                operator,
            )
        return Assign(object_, at, self.operand(known), operator, operator == "=" and choose.one_in(3))

    def statement(self, known: Known) -> Statement:
        """It updates `known`."""
        choose, object_, at = self.choose, self.choose.integer(0, self.objects - 1), self.choose.pick(self.named)
        siblings, source = self.record.siblings(at), choose.pick(sorted(known))[0] if known else 0
        held = sorted(member for owner, member in known if owner == source)

        def overwrite(target: int, members: Sequence[int]) -> None:
            known.difference_update([each for each in known if each[0] == target])
            known.update((target, member) for member in members)

        match choose.pick(("assign",) * 6 + ("fill", "read", "copy", "copy", "copy", "if", "call", "call")):
            case "fill":
                overwrite(object_, siblings)
                given = [each for each in siblings if each == at or choose.one_in(2)]
                return Fill(object_, tuple((each, self.assignment(set(), object_, each).operand) for each in given))
            case "read" if known:
                return Read(*choose.pick(sorted(known)))
            case "copy" if known and source != object_:
                overwrite(object_, held)
                return Copy(object_, source)
            case "call" if known and self.calls:
                if returned := choose.one_in(3):
                    overwrite(object_, held)
                padding = choose.pick((0, 0, 0, 5, 6, 7, 8)), choose.pick((0, 0, 0, 7, 8))
                return Call(source, tuple(held), *padding, object_ if returned else None)
            case "if" if self.branches:
                self.branches -= 1
                operand, arms = self.operand(known), (set(known), set(known))
                bodies = [
                    tuple(self.statement(each) for _ in range(choose.integer(least, 2)))
                    for each, least in zip(arms, (1, 0), strict=True)
                ]
                known.clear()
                known.update(arms[0] & arms[1])
                return If(operand, bodies[0], bodies[1])
        step = self.assignment(known, object_, at)
        overwrite(object_, [at, *(each for each in siblings if (object_, each) in known)])
        return step


def bitfield_programs(
    *, architectures: Sequence[Architecture] = ARCHITECTURES, max_bit_int: int = MAX_BITS, calls: bool = True
) -> st.SearchStrategy[Program]:
    """Assignments, initialisers, copies, branches and by-value calls, on the stack, the heap or through a pointer.

    Only what is initialised is read, and in a union only the alternative that was stored last. Repeat an architecture
    to give it more weight. Shrinks towards one assignment to a local, and its read.
    """
    if not architectures or not set(architectures) <= set(ARCHITECTURES):
        raise ValueError(f"architectures must be some of {', '.join(ARCHITECTURES)}, not {list(architectures)}")

    def generate(choose: Chooser) -> Program:
        architecture = choose.pick(architectures)
        record = _record(choose, min(max_bit_int, MAX_BITS if architecture == "x86_64" else 64))
        # malloc does not promise more alignment than 16.
        places: Sequence[Storage] = (
            ("stack", "stack", "heap") if layout_of(record, architecture).alignment <= 16 else ("stack",)
        )
        first: Sequence[Storage] = (*places, "pointer", "filled")
        objects = [choose.pick(first)]
        objects += [choose.pick(places) for _ in range(choose.pick((0, 1, 1, 1, 2)))]
        writer, known = (
            _Writer(choose, record, len(objects), calls),
            {(0, at) for at in record.siblings(0) if objects[0] == "filled"},
        )
        body = [writer.statement(known) for _ in range(choose.integer(1, 8))]
        reads = [Read(*each) for each in choose.shuffled(sorted(known))[:6]]
        return Program(record, tuple(objects), (*body, *reads), architecture)  # pyright: ignore[reportArgumentType]

    return chosen(generate)
