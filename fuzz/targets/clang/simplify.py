"""Smaller programs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ....oracles.bitfield import Assign, Call, Copy, Fill, If, Member, Operand, Program, Read, Undefined, endings
from ....oracles.bitfield.language import FLOATS, Statement, statements
from .judging import features, unknowns

Body = tuple[Statement, ...]
_ONE = Operand("constant", 1)
_PLAIN_INTEGERS = ("unsigned int", "unsigned long")
_PLAIN_TYPES = (*_PLAIN_INTEGERS, "float")


def size(program: Program) -> tuple[int, ...]:
    members = program.record.members
    steps = list(statements(program.body))
    odd_objects = sum(storage not in ("stack", "pointer") for storage in program.objects)
    odd_types = sum(member.type not in _PLAIN_TYPES for member in members)
    return (
        program.architecture != "x86_64",
        len(features(program)),
        len(members) + len(steps) + len(program.objects),
        odd_objects + odd_types,
        sum(map(_extras, steps)),
        sum(member.type_bits + member.bits for member in members),
    )


def _extras(step: Statement) -> int:
    """How far a statement is from `object.member = 1`."""
    match step:
        case Fill():
            return len(step.values) + 1
        case Call():
            return len(step.members) + step.integers + step.floats + (step.returned_to is not None)
        case Assign():
            return sum([step.operator != "=", step.signed, step.operand != _ONE])
        case _:
            return 0


def is_defined(program: Program) -> bool:
    try:
        return bool(endings(program, *unknowns(program)))
    except (Undefined, ValueError):
        return False


@dataclass(frozen=True)
class _Renumbering:
    """The new number of each object and member that is left. What names one that has gone is dropped."""

    objects: Mapping[int, int]
    members: Mapping[int, int]

    def body(self, body: Body) -> Body:
        return tuple(filter(None, map(self._statement, body)))

    def _operand(self, operand: Operand) -> Operand:
        if operand.source != "member":
            return operand
        if operand.number not in self.objects or operand.member not in self.members:
            return _ONE
        return Operand("member", self.objects[operand.number], self.members[operand.member])

    def _statement(self, step: Statement) -> Statement | None:
        if isinstance(step, If):
            return If(self._operand(step.operand), self.body(step.body), self.body(step.otherwise))
        if step.object not in self.objects:
            return None
        owner = self.objects[step.object]
        match step:
            case Assign() if step.member in self.members:
                operand = self._operand(step.operand)
                return replace(step, object=owner, member=self.members[step.member], operand=operand)
            case Read() if step.member in self.members:
                return Read(owner, self.members[step.member])
            case Fill():
                kept = tuple((self.members[member], value) for member, value in step.values if member in self.members)
                return Fill(owner, kept) if kept else None
            case Copy() if step.source in self.objects:
                return Copy(owner, self.objects[step.source])
            case Call():
                read = tuple(self.members[member] for member in step.members if member in self.members)
                returned_to = None if step.returned_to is None else self.objects.get(step.returned_to)
                return replace(step, object=owner, members=read, returned_to=returned_to)
            case _:
                return None


def _numbering(count: int, without: int | None = None) -> dict[int, int]:
    kept = [old for old in range(count) if old != without]
    return {old: new for new, old in enumerate(kept)}


def _replacements(step: Statement) -> Iterator[Body]:
    yield ()
    match step:
        case If(operand, then, otherwise):
            yield then
            yield otherwise
            for smaller in _smaller_bodies(then):
                yield (If(operand, smaller, otherwise),)
            for smaller in _smaller_bodies(otherwise):
                yield (If(operand, then, smaller),)
        case Assign(owner, member):
            yield (Assign(owner, member, _ONE),)
            yield (replace(step, operator="=", signed=False),)
        case Fill(owner, values):
            yield (Assign(owner, *values[0]),)
            for value in values:
                yield (Fill(owner, (value,)),)
        case Call(owner, members):
            yield tuple(Read(owner, member) for member in members)
            for member in members:
                yield (replace(step, members=(member,)),)
            yield (replace(step, integers=0),)
            yield (replace(step, floats=0),)
            yield (replace(step, returned_to=None),)
        case _:
            pass


def _smaller_bodies(body: Body) -> Iterator[Body]:
    for position in reversed(range(len(body))):
        for replacement in _replacements(body[position]):
            yield body[:position] + replacement + body[position + 1 :]


def _with_member(program: Program, number: int, new: Member | None) -> Program:
    """Members are numbered through all the alternatives. One that is left with no member goes too."""
    alternatives = []
    first = 0
    for members in program.record.alternatives:
        replaced = [new if position == number else member for position, member in enumerate(members, first)]
        kept = tuple(member for member in replaced if member is not None)
        if kept:
            alternatives.append(kept)
        first += len(members)
    return replace(program, record=replace(program.record, alternatives=tuple(alternatives)))


def _without_member(program: Program, number: int) -> Program:
    renumbering = _Renumbering(_numbering(len(program.objects)), _numbering(len(program.record.members), number))
    return replace(_with_member(program, number, None), body=renumbering.body(program.body))


def _simpler_objects(program: Program) -> Iterator[Program]:
    members = _numbering(len(program.record.members))
    for number in range(len(program.objects)):
        before, after = program.objects[:number], program.objects[number + 1 :]
        others = _numbering(len(program.objects), without=number)
        yield replace(program, objects=before + after, body=_Renumbering(others, members).body(program.body))
        if number > 0:  # The first object takes its place.
            merged = _Renumbering({**others, number: 0}, members).body(program.body)
            body = tuple(step for step in merged if not isinstance(step, Copy) or step.object != step.source)
            yield replace(program, objects=before + after, body=body)
        yield replace(program, objects=(*before, "stack", *after))
        yield replace(program, objects=(*before, "pointer", *after))


def _simpler_members(member: Member) -> Iterator[Member]:
    types = ["float"] if member.type in FLOATS else [*_PLAIN_INTEGERS, f"unsigned _BitInt({member.type_bits // 2})"]
    for type_ in types:
        width = None if member.width is None else min(member.width, Member(type_).type_bits)
        yield replace(member, type=type_, width=width)
    if member.width:
        for width in (1, member.width // 2, member.width - 1):
            if width > 0:
                yield replace(member, width=width)
    yield replace(member, named=True)


def candidates(program: Program) -> Iterator[Program]:
    record = program.record
    yield replace(program, architecture="x86_64")
    yield replace(program, body=())
    yield replace(program, record=replace(record, packing="plain"))
    yield from _simpler_objects(program)
    for number in reversed(range(len(record.members))):
        yield _without_member(program, number)
    for body in _smaller_bodies(program.body):
        yield replace(program, body=body)
    yield replace(program, record=replace(record, alternatives=(tuple(record.members),)))
    for number, member in enumerate(record.members):
        for simpler in _simpler_members(member):
            yield _with_member(program, number, simpler)
