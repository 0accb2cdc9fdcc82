"""A program as C. Its names all begin with the function's, so that many can share one file."""

from collections.abc import Iterator, Sequence

from .language import (
    FLOATS,
    Assign,
    Call,
    Copy,
    Fill,
    If,
    Member,
    Operand,
    Program,
    Read,
    Record,
    Statement,
    statements,
)
from .meaning import shifts, slots

PRELUDE = "typedef unsigned long long u64;\nvoid *malloc(__SIZE_TYPE__), free(void *);\n"


def declaration(record: Record, name: str) -> str:
    attribute = "" if record.packing == "plain" else f"__attribute__(({record.packing})) "
    parts, numbers = [], iter(range(len(record.members)))
    for members in record.alternatives:
        fields = [
            f"{each.type} {f'm{at}' * each.named}{'' if each.width is None else f' : {each.width}'};".replace("  ", " ")
            for each, at in zip(members, numbers, strict=False)
        ]
        parts += [f"struct {attribute}{{ {' '.join(fields)} }};"] if record.is_union and len(fields) > 1 else fields
    return f"typedef {'union' if record.is_union else 'struct'} {attribute}{{ {' '.join(parts)} }} {name};"


def _reads(member: Member, place: str) -> list[str]:
    if member.type in FLOATS:
        return [f"(union {{ {member.type} f; {'unsigned' if member.bits == 32 else 'u64'} u; }}){{{place}}}.u"]
    return [f"{place} >> {shift}" if shift else place for shift in shifts(member)]


class _Writer:
    def __init__(self, program: Program, name: str) -> None:
        self.program, self.name, self.slots, self.callees = program, name, slots(program), list[str]()
        first = {}
        for each in statements(program.body):
            for object_ in (getattr(each, field, None) for field in ("object", "returned_to")):
                first.setdefault(object_, each)
        # A local that is filled before anything else has its initialiser in its declaration.
        self.declared = {
            each.object: each
            for each in program.body
            if isinstance(each, Fill) and first[each.object] is each and program.objects[each.object] == "stack"
        }

    def whole(self, object_: int) -> str:
        return {"stack": f"o{object_}", "heap": f"*o{object_}"}.get(self.program.objects[object_], "*p")

    def place(self, object_: int, member: int) -> str:
        return f"{whole[1:]}->m{member}" if (whole := self.whole(object_))[0] == "*" else f"{whole}.m{member}"

    def operand(self, each: Operand) -> str:
        if each.source == "member":
            return f"(u64){self.place(each.number, each.member)}"
        return f"in[{each.number}]" if each.source == "input" else f"{each.number}ull"

    def outputs(self, members: Sequence[int], places: Sequence[str], slot: int) -> list[str]:
        reads = [
            x for at, place in zip(members, places, strict=True) for x in _reads(self.program.record.members[at], place)
        ]
        return [f"out[{at}] = {each};" for at, each in enumerate(reads, slot)]

    def call(self, step: Call) -> str:
        name, slot, returns = (
            f"{self.name}_callee{len(self.callees)}",
            self.slots[id(step)],
            step.returned_to is not None,
        )
        padding = [*(f"long i{at}" for at in range(step.integers)), *(f"double d{at}" for at in range(step.floats))]
        parameters = ", ".join([*padding, f"{self.name}_t v", "u64 next", "u64 *out"])
        body = [f"out[{slot}] = next;", *self.outputs(step.members, [f"v.m{at}" for at in step.members], slot + 1)]
        result = f"{self.name}_t" if returns else "void"
        self.callees.append(
            f"__attribute__((noinline)) {result} {name}({parameters}) {{ {' '.join(body + ['return v;'] * returns)} }}"
        )
        target = "" if step.returned_to is None else f"{self.whole(step.returned_to)} = "
        return f"{target}{name}({'0, ' * len(padding)}{self.whole(step.object)}, in[0], out);"

    def lines(self, body: Sequence[Statement]) -> Iterator[str]:
        for step in body:
            match step:
                case Assign(object_, member, _, "++" | "--" as operator):
                    yield f"{self.place(object_, member)}{operator};"
                case Assign(object_, member, operand, operator, signed):
                    cast = "(long long)" * (signed and operator == "=")
                    yield f"{self.place(object_, member)} {operator} {cast}{self.operand(operand)};"
                case Fill(object_, values):
                    given = "{" + ", ".join(f".m{member} = {self.operand(each)}" for member, each in values) + "}"
                    declares = self.declared.get(object_) is step
                    yield (
                        f"{self.name}_t o{object_} = {given};"
                        if declares
                        else f"{self.whole(object_)} = ({self.name}_t){given};"
                    )
                case Read(object_, member):
                    yield from self.outputs([member], [self.place(object_, member)], self.slots[id(step)])
                case Copy(object_, source):
                    yield f"{self.whole(object_)} = {self.whole(source)};"
                case Call():
                    yield self.call(step)
                case If(operand, then, otherwise):
                    yield from (f"if ({self.operand(operand)} & 1) {{", *(f"  {line}" for line in self.lines(then)))
                    yield from ("} else {", *(f"  {line}" for line in self.lines(otherwise))) if otherwise else ()
                    yield "}"


def render(program: Program, name: str = "f") -> str:
    """It follows `PRELUDE`."""
    writer, type_ = _Writer(program, name), f"{name}_t"
    heap = [at for at, each in enumerate(program.objects) if each == "heap"]
    lines = [
        f"{type_} o{at};" for at, each in enumerate(program.objects) if each == "stack" and at not in writer.declared
    ]
    lines += [f"{type_} *o{at} = malloc(sizeof *o{at});" for at in heap]
    lines += [
        f"out[0] = sizeof({type_}), out[1] = _Alignof({type_});",
        *writer.lines(program.body),
        *(f"free(o{at});" for at in heap),
    ]
    head = f"void {name}({type_} *p, const u64 *in, u64 *out) {{"
    return "\n".join(
        [declaration(program.record, type_), *writer.callees, head, *(f"  {each}" for each in lines), "}\n"]
    )
