"""What a program does in C: each member's value, which members are initialised, and which are written."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..llvm import Bits, Outcome
from ..llvm.words import TRUE, Word, binary, both, compare, extract, negated, number, resize
from .language import (
    FLOATS,
    INPUTS,
    MAX_BITS,
    Assign,
    Call,
    Copy,
    Fill,
    If,
    Member,
    Operand,
    Program,
    Read,
    Statement,
    allows,
    statements,
)
from .layout import layout_of, locations, unit_of

_OPERATORS = {"+=": "add", "-=": "sub", "*=": "mul", "&=": "and", "|=": "or", "^=": "xor", "++": "add", "--": "sub"}
_MAX_BRANCHES = 4
LAYOUT_SLOTS = ("sizeof", "_Alignof")


class Undefined(ValueError):
    """The program has undefined behaviour, or is not well formed."""


@dataclass(frozen=True)
class Ending:
    """One path. `members` has those that are initialised, by object and member; `written` those of `*p` stored to."""

    condition: Word = TRUE
    outputs: dict[int, tuple[str, Word]] = field(default_factory=dict)
    members: dict[tuple[int, int], Word] = field(default_factory=dict)
    written: frozenset[int] = frozenset()


def slots(program: Program) -> dict[int, int]:
    """By the `id` of each statement, the first element of `out` that it writes; and by 0 their number."""
    found, free = {}, len(LAYOUT_SLOTS)
    for each in statements(program.body):
        found[id(each)] = free
        read = [each.member] if isinstance(each, Read) else each.members if isinstance(each, Call) else ()
        free += isinstance(each, Call) + sum(len(shifts(program.record.members[at])) for at in read)
    return found | {0: free}


def shifts(member: Member) -> range:
    """A member is read 64 bits at a time."""
    return range(0, member.bits, 64)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise Undefined(problem)


def _check_record(program: Program) -> None:
    record = program.record
    _require(
        0 < len(record.members) <= 16 and all(any(m.named for m in each) for each in record.alternatives), "no members"
    )
    _require(record.packing != "ms_struct" or not record.is_union, "compilers do not agree on a union under ms_struct")
    for each in record.members:
        _require(1 + (each.precise and each.type[0] == "s") <= each.type_bits <= MAX_BITS, "a type has no such width")
        plain = each.named and not each.precise and each.type != "_Bool"
        _require(
            plain if each.width is None else each.type not in FLOATS and each.named <= each.width <= each.type_bits,
            "a bad member",
        )
        if each.precise and each.type_bits > 64:
            size = unit_of(each)[0]
            _require(program.architecture == "x86_64", "releases lay a wide _BitInt out differently off x86-64")
            _require(
                record.packing != "ms_struct" or not size & size - 1, "ms_struct needs a size that is a power of two"
            )
    _require(sum(each in ("pointer", "filled") for each in program.objects) < 2, "only one object can be *p")
    _require(sum(isinstance(each, If) for each in statements(program.body)) <= _MAX_BRANCHES, "too many branches")


class _Run:
    def __init__(self, program: Program, inputs: Sequence[Word]) -> None:
        self.program, self.inputs, self.members = program, inputs, program.record.members

    def member(self, object_: int, at: int) -> Member:
        _require(
            0 <= object_ < len(self.program.objects) and 0 <= at < len(self.members) and self.members[at].named,
            "no such member",
        )
        return self.members[at]

    def value(self, state: Ending, object_: int, at: int, bits: int) -> Word:
        signed = self.member(object_, at).is_signed(self.program.architecture)
        _require((object_, at) in state.members, "a member is read that is not initialised")
        return resize(state.members[object_, at], bits, signed)

    def operand(self, state: Ending, operand: Operand) -> Word:
        if operand.source == "member":
            _require(self.member(operand.number, operand.member).type not in FLOATS, "a float as an operand")
            return self.value(state, operand.number, operand.member, 64)
        _require(0 <= operand.number < (INPUTS if operand.source == "input" else 1 << 64), "no such operand")
        return self.inputs[operand.number] if operand.source == "input" else Word(64, operand.number)

    def converted(self, state: Ending, step: Assign) -> Word:
        member, operator, given = self.member(step.object, step.member), step.operator, step.operand
        _require(allows(member, operator), f"{operator} may overflow")
        if member.type in FLOATS:
            _require(given.source == "constant" and 0 <= given.number < 1 << 20, "a float takes a small constant")
            return Word(member.bits, int.from_bytes(struct.pack(">f" if member.bits == 32 else ">d", given.number)))
        bits = max(64, member.type_bits)
        value = (
            Word(bits, 1)
            if operator in ("++", "--")
            else resize(self.operand(state, given), bits, step.signed and operator == "=")
        )
        if operator in (">>=", "*="):
            _require(
                given.source == "constant" and given.number < (min(member.bits, 31) if operator == ">>=" else 256),
                "too large",
            )
        if operator != "=":
            shift = "ashr" if member.is_signed(self.program.architecture) else "lshr"
            value = binary(_OPERATORS.get(operator, shift), self.value(state, step.object, step.member, bits), value)
        return compare("ne", value, Word(bits, 0)) if member.type == "_Bool" else resize(value, member.bits)

    def stored(self, state: Ending, object_: int, values: dict[int, Word], *, whole: bool) -> Ending:
        """A store to another alternative of a union ends the life of the last."""
        _require(0 <= object_ < len(self.program.objects) and values, "nothing is initialised in what is copied")
        kept = () if whole else self.program.record.siblings(next(iter(values)))
        members = {key: word for key, word in state.members.items() if key[0] != object_ or key[1] in kept}
        written = (range(len(self.members)) if whole else values) if object_ == self.program.shared else ()
        return replace(
            state,
            members=members | {(object_, at): word for at, word in values.items()},
            written=state.written.union(written),
        )

    def read(self, state: Ending, object_: int, members: Sequence[int], slot: int) -> Ending:
        found = [
            (
                f"o{object_}.m{at}" + f" >> {shift}" * bool(shift),
                extract(self.value(state, object_, at, MAX_BITS + 64), shift, 64),
            )
            for at in members
            for shift in shifts(self.member(object_, at))
        ]
        return replace(state, outputs=state.outputs | dict(enumerate(found, slot)))

    def run(self, state: Ending, body: Sequence[Statement], slot: dict[int, int]) -> Iterator[Ending]:
        for at, step in enumerate(body):
            match step:
                case Assign(object_, member):
                    state = self.stored(state, object_, {member: self.converted(state, step)}, whole=False)
                case Fill(object_, values):
                    given = {member: self.converted(state, Assign(object_, member, each)) for member, each in values}
                    siblings = self.program.record.siblings(values[0][0]) if values else []
                    _require(len(given) == len(values) and set(given) <= set(siblings), "a bad initialiser")
                    _require(all(each.source != "member" for _, each in values), "an initialiser reads a member")
                    state = self.stored(
                        state, object_, {m: Word(self.members[m].bits, 0) for m in siblings} | given, whole=True
                    )
                case Read(object_, member):
                    state = self.read(state, object_, [member], slot[id(step)])
                case Copy(target, source) | Call(source, returned_to=target):
                    held = {member: word for (owner, member), word in state.members.items() if owner == source}
                    _require(
                        held and (isinstance(step, Call) or target != source),
                        "nothing is initialised in what is copied",
                    )
                    if isinstance(step, Call):
                        _require(
                            0 <= min(step.integers, step.floats) <= max(step.integers, step.floats) <= 8,
                            "too many arguments",
                        )
                        state = replace(
                            state, outputs=state.outputs | {slot[id(step)]: ("the next argument", self.inputs[0])}
                        )
                        state = self.read(state, source, step.members, slot[id(step)] + 1)
                    state = state if target is None else self.stored(state, target, held, whole=True)
                case If(operand, then, otherwise):
                    bit = extract(self.operand(state, operand), 0, 1)
                    for holds, arm in ((bit, then), (negated(bit), otherwise)):
                        if not holds.known or holds.value:
                            taken = replace(state, condition=both(state.condition, holds))
                            yield from self.run(taken, (*arm, *body[at + 1 :]), slot)
                    return
        yield state


def endings(program: Program, inputs: Sequence[Word], memory: Word | None) -> list[Ending]:
    """`memory` is what `*p` starts as. With known inputs there is one ending. Raises `Undefined`."""
    _check_record(program)
    layout, members = layout_of(program.record, program.architecture), program.record.members
    start = Ending(outputs={at: (LAYOUT_SLOTS[at], number(64, each)) for at, each in enumerate(layout[:2])})
    if memory and program.shared is not None and program.objects[program.shared] == "filled":
        given = {
            (program.shared, at): extract(memory, layout.starts[at], members[at].bits)
            for at in program.record.siblings(0)
        }
        start = replace(start, members=given)
    try:
        return list(_Run(program, inputs).run(start, program.body, slots(program)))
    except IndexError:
        raise Undefined("no such member") from None


def outcome(program: Program, ending: Ending) -> Outcome:
    """What a caller must find in `out` and in `*p`."""
    layout, members, places = (
        layout_of(program.record, program.architecture),
        program.record.members,
        locations(program.record),
    )
    values = [Bits(label, "out", 64 * slot, word) for slot, (label, word) in ending.outputs.items()]
    values += [
        Bits(f"p->m{at}", "p", layout.starts[at], word)
        for (owner, at), word in ending.members.items()
        if owner == program.shared
    ]
    touched = {places[each] for each in ending.written}
    spans = [
        range(start // 8, -(-(start + each.bits) // 8)) for start, each in zip(layout.starts, members, strict=True)
    ]
    others = [at for at, each in enumerate(members) if each.named and places[at] not in touched]
    return Outcome(values, [(f"p->m{at}", "p", byte) for at in others for byte in spans[at]], ending.condition)
