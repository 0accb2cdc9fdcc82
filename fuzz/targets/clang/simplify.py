"""Smaller programs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ....oracles.bitfield import Assign, Call, Copy, Fill, If, Member, Operand, Program, Read, Undefined, endings
from ....oracles.bitfield.language import FLOATS, Statement, statements
from .judging import features, unknowns

Body = tuple[Statement, ...]
_ONE = Operand("constant", 1)
_PLAIN = ("unsigned int", "unsigned long", "float")


def size(program: Program) -> tuple[int, ...]:
    members, steps = program.record.members, list(statements(program.body))
    return (
        program.architecture != "x86_64",
        len(features(program)),
        len(members) + len(steps) + len(program.objects),
        sum(each not in ("stack", "pointer") for each in program.objects) + sum(m.type not in _PLAIN for m in members),
        sum(len(each.values) + 1 for each in steps if isinstance(each, Fill))
        + sum(
            len(x.members) + x.integers + x.floats + (x.returned_to is not None) for x in steps if isinstance(x, Call)
        )
        + sum(
            (each.operator != "=") + each.signed + (each.operand != _ONE) for each in steps if isinstance(each, Assign)
        ),
        sum(each.type_bits + each.bits for each in members),
    )


def is_defined(program: Program) -> bool:
    try:
        return bool(endings(program, *unknowns(program)))
    except (Undefined, ValueError):
        return False


def _renumbered(
    body: Sequence[Statement], objects: Callable[[int], int | None], members: Callable[[int], int | None]
) -> Body:
    """Without what names an object or a member that has gone."""

    def operand(each: Operand) -> Operand:
        if each.source != "member":
            return each
        owner, member = objects(each.number), members(each.member)
        return _ONE if owner is None or member is None else Operand("member", owner, member)

    def step(each: Statement) -> Statement | None:
        if isinstance(each, If):
            then, otherwise = (_renumbered(arm, objects, members) for arm in (each.body, each.otherwise))
            return If(operand(each.operand), then, otherwise)
        if (owner := objects(each.object)) is None:
            return None
        match each:
            case Assign(member=old) | Read(member=old) if (member := members(old)) is not None:
                moved = replace(each, object=owner, member=member)
                return replace(moved, operand=operand(moved.operand)) if isinstance(moved, Assign) else moved
            case Fill(_, values) if kept := tuple((m, x) for old, x in values if (m := members(old)) is not None):
                return Fill(owner, kept)
            case Copy(_, old) if (source := objects(old)) is not None:
                return Copy(owner, source)
            case Call(_, read, returned_to=target):
                read = tuple(member for old in read if (member := members(old)) is not None)
                return replace(
                    each, object=owner, members=read, returned_to=None if target is None else objects(target)
                )
        return None

    return tuple(filter(None, map(step, body)))


def _without(gone: int) -> Callable[[int], int | None]:
    return lambda at: None if at == gone else at - (at > gone)


def _bodies(body: Body) -> Iterator[Body]:
    for at, step in reversed(list(enumerate(body))):
        options: list[Sequence[Statement]] = [()]
        match step:
            case If(operand, then, otherwise):
                options += [then, otherwise, *([If(operand, each, otherwise)] for each in _bodies(then))]
                options += [[If(operand, then, each)] for each in _bodies(otherwise)]
            case Assign(object_, member):
                options += [[Assign(object_, member, _ONE)], [replace(step, operator="=", signed=False)]]
            case Fill(object_, values):
                options += [[Assign(object_, *values[0])], *([Fill(object_, (each,))] for each in values)]
            case Call(object_, read):
                options += [
                    [Read(object_, each) for each in read],
                    *([replace(step, members=(each,))] for each in read),
                ]
                options += [
                    [replace(step, **change)] for change in ({"integers": 0}, {"floats": 0}, {"returned_to": None})
                ]
        yield from ((*body[:at], *each, *body[at + 1 :]) for each in options)


def _with_member(program: Program, gone: int, new: Member | None) -> Program:
    numbers = iter(range(len(program.record.members)))
    kept = [[new if next(numbers) == gone else each for each in members] for members in program.record.alternatives]
    alternatives = tuple(filter(None, (tuple(filter(None, each)) for each in kept)))
    body = program.body if new else _renumbered(program.body, lambda at: at, _without(gone))
    return replace(program, record=replace(program.record, alternatives=alternatives), body=body)


def candidates(program: Program) -> Iterator[Program]:
    objects, record = program.objects, program.record
    yield replace(program, architecture="x86_64")
    yield replace(program, body=())
    yield replace(program, record=replace(record, packing="plain"))
    for at in range(len(objects)):
        rest = objects[:at] + objects[at + 1 :]
        yield replace(program, objects=rest, body=_renumbered(program.body, _without(at), lambda member: member))
        if at:
            merged = _renumbered(program.body, lambda old, at=at: _without(at)(old) or 0, lambda member: member)
            yield replace(
                program, objects=rest, body=tuple(x for x in merged if not isinstance(x, Copy) or x.object != x.source)
            )
        yield from (
            replace(program, objects=(*objects[:at], each, *objects[at + 1 :])) for each in ("stack", "pointer")
        )
    yield from (_with_member(program, at, None) for at in reversed(range(len(record.members))))
    yield from (replace(program, body=each) for each in _bodies(program.body))
    yield replace(program, record=replace(record, alternatives=(tuple(record.members),)))
    for at, member in enumerate(record.members):
        types = ["float"] if member.type in FLOATS else [*_PLAIN[:2], f"unsigned _BitInt({member.type_bits // 2})"]
        changes = [
            replace(member, type=each, width=member.width and min(member.width, Member(each).type_bits))
            for each in types
        ]
        changes += [
            replace(member, width=each) for each in (1, member.bits // 2, member.bits - 1) if member.width and each
        ]
        changes.append(replace(member, named=True))
        yield from (_with_member(program, at, each) for each in changes)
