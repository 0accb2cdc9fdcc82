"""Every path through a function that has no loops."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from . import operations, words
from .memory import Cell, Pointer, Region, Scalar, Value, cells_of, derived, frozen, poison, undef, used_again, value_of
from .syntax import CASTS, Function, Instruction, Module, Operand, Outside, Type
from .words import FALSE, TRUE, Word, any_of, both, choose, compare, extract, joined, negated, number

_MAX_STEPS = 20_000
_IGNORED = ("@llvm.lifetime.end", "@llvm.experimental.noalias", "@llvm.dbg", "@free")


class Fault(NamedTuple):
    """A condition under which behaviour is undefined."""

    condition: Word
    cause: str
    out_of_bounds: Pointer | None = None  # where the access starts, if that is the cause


@dataclass
class Path:
    regions: dict[str, Region]
    condition: Word = TRUE
    faults: list[Fault] = field(default_factory=list)
    accessed: frozenset[Pointer] = frozenset()  # by `freeze.first`

    def taking(self, condition: Word) -> "Path":
        regions = {name: each.copy() for name, each in self.regions.items()}
        return replace(self, regions=regions, condition=both(self.condition, condition), faults=list(self.faults))

    def fault(self, condition: Word, cause: str, out_of_bounds: Pointer | None = None) -> None:
        if not condition.known or condition.value:
            self.faults.append(Fault(condition, cause, out_of_bounds))


class _Stop(Exception):
    """The path has met undefined behaviour."""


def _scalar(x: Value) -> Scalar:
    if not isinstance(x, Scalar):
        raise Outside("a pointer used as an integer")
    return x


def _lanewise(function: Callable[..., Value], *values: Value) -> Value:
    lists = [each for each in values if isinstance(each, list)]
    if not lists:
        return function(*values)
    return [_lanewise(function, *(x[at] if isinstance(x, list) else x for x in values)) for at in range(len(lists[0]))]


def _known(x: Value, what: str) -> int:
    if not _scalar(x).word.known or _scalar(x).poison is not FALSE:
        raise Outside(f"{what} that is not a constant")
    return _scalar(x).word.signed


def _selected(condition: Value, a: Value, b: Value) -> Value:
    flag = _scalar(condition)
    if flag.word.known and flag.poison is FALSE:
        return a if flag.word.value else b
    a, b = _scalar(a), _scalar(b)
    merged = derived(choose(flag.word, a.word, b.word), FALSE, flag, a, b)
    return merged._replace(poison=any_of(flag.poison, choose(flag.word, a.poison, b.poison)))


class Machine:
    """`rewrite` is applied to each function before it runs. An uninitialised load yields "undef" or "poison"."""

    def __init__(
        self, module: Module, uninitialised: str = "undef", rewrite: Callable[[Function], Function] | None = None
    ) -> None:
        self._module, self._uninitialised, self._rewrite = module, uninitialised, rewrite or (lambda function: function)
        self._steps, self._names = itertools.count(), itertools.count()

    def run(self, name: str, regions: Mapping[str, Region]) -> list[Path]:
        """The function takes a pointer to each region, in order."""
        start = Path({label: each.copy() for label, each in regions.items()})
        return [path for path, _ in self._call(name, [Pointer(each) for each in regions], start)]

    def _call(self, name: str, arguments: Sequence[Value], path: Path) -> Iterator[tuple[Path, Value | None]]:
        """The result is None on a path that has stopped."""
        function, frame = self._rewrite(self._module.function(name)), {}
        for parameter, value in zip(function.parameters, arguments, strict=True):
            if "byval" in parameter.attributes and isinstance(value, Pointer):
                size = self._module.size(self._module.type_of(parameter.attributes["byval"]))
                cells = self._cells(path, value, size, 1, f"the copy of {parameter.value}")
                value = self._allocate(path, parameter.value, cells, int(parameter.attributes.get("align", "1")[0]))
            frame[parameter.value] = self._promised(value, parameter.attributes, path, f"{parameter.value} of @{name}")
        yield from self._from(function, next(iter(function.blocks)), 0, frame, path)

    def _from(
        self, function: Function, label: str, start: int, frame: dict[str, Any], path: Path
    ) -> Iterator[tuple[Path, Value | None]]:
        if not start and f"in {label}" in frame:
            raise Outside("a loop")
        frame[f"in {label}"] = True
        try:
            for at, each in enumerate(function.blocks[label][start:], start):
                if next(self._steps) > _MAX_STEPS:
                    raise Outside("too many paths")
                if each.opcode == "phi":
                    continue
                values = [self._use(operand, frame, path) for operand in each.operands]
                if each.opcode == "ret":
                    yield path, values[0] if values else []
                elif each.opcode in ("br", "switch"):
                    for target, taken in self._successors(each, values, path):
                        phis = [phi for phi in function.blocks[target] if phi.opcode == "phi"]
                        merged = {
                            phi.result: self._use(phi.operands[phi.labels.index(label)], frame, taken) for phi in phis
                        }
                        yield from self._from(function, target, 0, frame | merged, taken)
                elif each.opcode == "call" and each.labels[0][1:].strip('"') in self._module.function_names:
                    given = [
                        self._promised(x, o.attributes, path, f"`{each.text}`")
                        for x, o in zip(values, each.operands, strict=True)
                    ]
                    for after, result in self._call(each.labels[0][1:].strip('"'), given, path):
                        if result is None:
                            yield after, None
                        else:
                            yield from self._from(function, label, at + 1, frame | {each.result: result}, after)
                else:
                    frame[each.result] = self._apply(each, values, path)
                    continue
                return
        except _Stop:
            yield path, None

    def _successors(self, branch: Instruction, values: list[Value], path: Path) -> Iterator[tuple[str, Path]]:
        if not values:
            yield branch.labels[0], path
            return
        word = self._defined(_scalar(values[0]), path, f"`{branch.text}`").word
        cases = [compare("eq", word, number(word.bits, each)) for each in branch.indices]
        conditions = [word, negated(word)] if branch.opcode == "br" else [negated(any_of(*cases)), *cases]
        for target, condition in zip(branch.labels, conditions, strict=True):
            if not condition.known or condition.value:
                yield target, path if condition.known else path.taking(condition)

    def _defined(self, x: Scalar, path: Path, where: str) -> Scalar:
        varies = compare("ne", x.word, used_again(x).word) if x.undefs else FALSE
        path.fault(any_of(x.poison, varies), f"undef or poison reaches {where}")
        return Scalar(x.word)

    def _promised(self, x: Value, attributes: Mapping[str, list[str]], path: Path, where: str) -> Value:
        """After `range` and `noundef`, as attributes or as metadata."""
        if not isinstance(x, Scalar):
            return x
        bounds = " ".join(attributes.get("range", ())) + "".join(
            map(self._module.text_of, attributes.get("!range", ()))
        )
        if bounds:
            numbers = [
                int(each) for each in re.findall(r"(?<![\w!])-?\d+", bounds.replace("true", "1").replace("false", "0"))
            ]
            x = derived(x.word, operations.outside_range(x.word, numbers), x)
        return self._defined(x, path, where) if "noundef" in attributes or "!noundef" in attributes else x

    def _use(self, operand: Operand, frame: dict[str, Any], path: Path) -> Value:
        type_, value = operand.type, operand.value
        if isinstance(value, int):
            return Pointer("null") if type_.kind == "ptr" else Scalar(number(type_.bits, value))
        if isinstance(value, tuple):
            return [self._use(each, frame, path) for each in value]
        if isinstance(value, Instruction):
            return self._apply(value, [self._use(each, frame, path) for each in value.operands], path)
        if value[0] == "%":
            found, again = frame[value], f"used {value}" in frame
            frame[f"used {value}"] = True
            return _lanewise(lambda x: used_again(x) if isinstance(x, Scalar) else x, found) if again else found
        if value[0] == "@":
            if value not in path.regions:
                content, alignment = self._module.constant(value)
                cells = self._spread(self._use(content, frame, path), content.type)
                path.regions[value] = Region(cells + [None] * (self._module.size(content.type) - len(cells)), alignment)
            return Pointer(value)
        if type_.members:
            return [self._use(Operand(each, value), frame, path) for each in type_.elements]
        return undef(type_.bits) if value == "undef" else poison(type_.bits)

    def _allocate(self, path: Path, name: str, cells: list[Cell], alignment: int) -> Pointer:
        label = name if name not in path.regions else f"{name} ({next(self._names)})"
        path.regions[label] = Region(cells, alignment)
        return Pointer(label)

    def _region(self, path: Path, at: Value, size: int, alignment: int, what: str) -> tuple[Region, int]:
        if not isinstance(at, Pointer) or at.region == "null":
            path.fault(TRUE, f"{what} goes through no valid pointer")
            raise _Stop
        region = path.regions[at.region]
        if not 0 <= at.offset <= len(region.cells) - size:
            span = f"bytes {at.offset} to {at.offset + size - 1} of {at.region}, which has {len(region.cells)}"
            path.fault(TRUE, f"out of bounds: {what} touches {span}", out_of_bounds=at)
            raise _Stop
        if at.offset % alignment or region.alignment % alignment:
            path.fault(TRUE, f"misaligned: {what} is at byte {at.offset} of {at.region}, aligned to {region.alignment}")
        return region, at.offset

    def _cells(self, path: Path, at: Value, size: int, alignment: int, what: str) -> list[Cell]:
        region, start = self._region(path, at, size, alignment, what)
        return region.cells[start : start + size]

    def _write(self, path: Path, at: Value, cells: list[Cell], alignment: int, what: str) -> None:
        region, start = self._region(path, at, len(cells), alignment, what)
        region.cells[start : start + len(cells)] = cells
        region.written.update(range(start, start + len(cells)))

    def _spread(self, x: Value, type_: Type) -> list[Cell]:
        """Padding between members is stored as undef."""
        if not isinstance(x, list):
            return cells_of(x)
        cells: list[Cell] = []
        for member, each, offset in zip(x, type_.elements, self._module.offsets(type_), strict=False):
            cells += (cells_of(undef(8 * (offset - len(cells)))) if offset > len(cells) else []) + self._spread(
                member, each
            )
        return cells

    def _gathered(self, cells: Sequence[Cell], type_: Type) -> Value:
        if not type_.members:
            return value_of(cells[: self._module.stored_size(type_)], type_.bits, self._uninitialised)
        return [
            self._gathered(cells[at:], each)
            for each, at in zip(type_.elements, self._module.offsets(type_), strict=False)
        ]

    def _apply(self, each: Instruction, values: list[Value], path: Path) -> Value:
        opcode, flags, type_, what = each.opcode, each.flags, each.type, f"`{each.text}`"
        alignment = int(flags.get("align", "1")[0])

        def lanes(function: Callable[..., operations.Result]) -> Value:
            def one(*xs: Value) -> Value:
                return derived(*function(*(_scalar(x).word for x in xs)), *map(_scalar, xs))

            return _lanewise(one, *values)

        if opcode in words.BINARY:
            if opcode.endswith(("div", "rem")):
                divisor = self._defined(_scalar(values[1]), path, what)
                path.fault(operations.traps(opcode, _scalar(values[0]).word, divisor.word), f"{what} traps")
            return lanes(lambda a, b: operations.arithmetic(opcode, flags, a, b))
        match opcode:
            case "icmp":
                return lanes(lambda a, b: operations.comparison(flags, a, b))
            case "bitcast":
                return self._recast(values[0], type_)
            case _ if opcode in CASTS and "ptr" not in opcode:
                return lanes(lambda a: operations.cast(opcode, flags, a, (type_.members or (type_,))[0].bits))
            case "select":
                return _lanewise(_selected, *values)
            case "freeze":
                return _lanewise(lambda x: frozen(x) if isinstance(x, Scalar) else x, values[0])
            case "freeze.first" if isinstance(place := values[1], Pointer):
                first, path.accessed = place not in path.accessed, path.accessed | {place}
                return frozen(_scalar(values[0])) if first else values[0]
            case "alloca":
                count = _known(values[0], "a size") if values else 1
                return self._allocate(path, each.result, [None] * (count * self._module.size(type_)), alignment)
            case "load":
                cells = self._cells(path, values[0], self._module.stored_size(type_), alignment, what)
                return self._promised(self._gathered(cells, type_), flags, path, what)
            case "store":
                self._write(path, values[1], self._spread(values[0], type_), alignment, what)
                return []
            case "getelementptr" if isinstance(base := values[0], Pointer):
                first, *rest = (_known(index, "an index") for index in values[1:])
                offset = first * self._module.size(type_)
                for index in rest:
                    step = (
                        index * self._module.size(type_.members[0])
                        if type_.length
                        else self._module.offsets(type_)[index]
                    )
                    offset, type_ = offset + step, type_.members[0 if type_.length else index]
                return base._replace(offset=base.offset + offset)
            case "extractvalue" | "extractelement" | "insertvalue" | "insertelement":
                indices = each.indices if opcode.endswith("value") else [_known(values[-1], "an index")]
                return _member(values[0], indices, values[1] if opcode.startswith("insert") else None)
            case "shufflevector" if isinstance(values[0], list) and isinstance(values[1], list):
                pool, bits = values[0] + values[1], type_.members[0].bits
                return _lanewise(
                    lambda at: pool[at.word.value] if at.word.known and at.poison is FALSE else poison(bits), values[2]
                )
            case "unreachable":
                path.fault(TRUE, "`unreachable` is reached")
                raise _Stop
            case "call":
                return self._library(each, values, path, lanes)
        raise Outside(f"the instruction {opcode}")

    def _recast(self, x: Value, type_: Type) -> Value:
        if isinstance(x, Pointer):
            return x
        parts = [_scalar(each) for each in x] if isinstance(x, list) else [x]
        whole, bits = joined([each.word for each in parts]), (type_.members or (type_,))[0].bits
        size, pieces = parts[0].word.bits, list[Value]()
        for start in range(0, whole.bits, bits):
            pieces.append(
                derived(extract(whole, start, bits), FALSE, *parts[start // size : -(-(start + bits) // size)])
            )
        return pieces if type_.members else pieces[0]

    def _library(self, call: Instruction, values: list[Value], path: Path, lanes: Callable[..., Value]) -> Value:
        name, what = call.labels[0], f"`{call.text}`"
        alignments = [int(each.attributes.get("align", "1")[0]) for each in call.operands]
        if name in ("@malloc", "@calloc"):
            size = _known(values[0], "a size") * (_known(values[1], "a size") if values[1:] else 1)
            return self._allocate(
                path, "the heap", cells_of(Scalar(Word(8 * size, 0))) if values[1:] else [None] * size, 16
            )
        if name.startswith(("@llvm.memcpy", "@llvm.memmove")):
            cells = self._cells(path, values[1], _known(values[2], "a size"), alignments[1], what)
            self._write(path, values[0], cells, alignments[0], what)
        elif name.startswith("@llvm.memset"):
            self._write(
                path, values[0], cells_of(_scalar(values[1])) * _known(values[2], "a size"), alignments[0], what
            )
        elif name.startswith("@llvm.lifetime.start") and isinstance(start := values[-1], Pointer):
            path.regions[start.region].cells[:] = [None] * len(path.regions[start.region].cells)
        elif name == "@llvm.assume":
            path.fault(negated(self._defined(_scalar(values[0]), path, what).word), f"{what} is false")
        elif name.startswith("@llvm.") and not name.startswith(_IGNORED):
            return self._promised(lanes(operations.intrinsic(name.split(".")[1])), call.flags, path, what)
        elif not name.startswith(_IGNORED):
            raise Outside(f"a call of {name}")
        return []


def _member(whole: Value, indices: Sequence[int], replacement: Value | None) -> Value:
    """The member at these indices, or with a replacement the whole."""
    if not indices:
        return whole if replacement is None else replacement
    if not isinstance(whole, list) or not 0 <= indices[0] < len(whole):
        raise Outside("an index past the end of a vector")
    inner = _member(whole[indices[0]], indices[1:], replacement)
    return inner if replacement is None else [*whole[: indices[0]], inner, *whole[indices[0] + 1 :]]
