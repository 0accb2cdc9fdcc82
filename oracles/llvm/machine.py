"""Every path through a function that has no loops."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from . import aliasing, library, operations, vocabulary, words
from .addresses import element_pointer
from .calls import Call, Contract, require_agreement
from .memory import (
    NULL,
    Cell,
    Life,
    Pointer,
    Region,
    Scalar,
    Semantics,
    Storage,
    Value,
    cells_of,
    constant,
    derived,
    frozen,
    lanewise,
    poison,
    scalar,
    selected,
    undef,
    used_again,
    value_of,
)
from .paths import Access, Path, Stop
from .promises import metadata_as_attributes, promised
from .reader import Module
from .syntax import POINTER, Function, Instruction, Operand, Outside, Type
from .tokens import alignment_of
from .words import FALSE, TRUE, any_of, compare, extract, joined, negated, number

_MAX_STEPS = 20_000

Ending = tuple[Path, Value | None]
"""A path and its result, which is None if it has stopped."""


@dataclass
class _Frame:
    function: Function
    callers: tuple[str, ...]
    with_lifetimes: set[str]
    stack: tuple[str, ...]  # its regions
    values: dict[str, Value]
    used: set[str] = field(default_factory=set)  # The first use of a value may keep its choices of undef.
    visited: frozenset[str] = frozenset()

    def copy(self) -> "_Frame":
        return replace(self, values=dict(self.values), used=set(self.used))


class Machine:
    """`rewrite` is applied to each function before it runs."""

    def __init__(self, module: Module, semantics: Semantics, rewrite: Callable[[Function], Function]) -> None:
        self._module = module
        self._layout = module.layout
        self._semantics = semantics
        self._function = functools.cache(lambda name: rewrite(module.function(name)))
        self._steps = itertools.count()

    def run(self, name: str, regions: Mapping[str, Region]) -> list[Path]:
        """The function takes a pointer to each region, in order."""
        function = self._function(name)
        if [each.type.kind for each in function.parameters] != ["ptr"] * len(regions) or not function.blocks:
            raise Outside(f"a function {name} that is not defined on {len(regions)} pointers")
        vocabulary.require_header(function)
        start = Path({label: each.copy() for label, each in regions.items()})
        call = Call(self._module, [Contract.of_function(function)])
        paths = [path for path, _ in self._call(call, function, [Pointer(each) for each in regions], (), start)]
        for path in paths:
            for cause in aliasing.conflicts(path.log, self._module):
                path.fault(TRUE, cause)
        return paths

    def _call(
        self, call: Call, callee: Function | Instruction, values: Sequence[Value], callers: tuple[str, ...], path: Path
    ) -> Iterator[Ending]:
        """`callee` is the instruction itself if the function has no body."""
        try:
            call.begin(values, path)
            if isinstance(callee, Instruction):
                endings = [(path, library.run(callee, call.values, self._module, path))]
            elif callee.name in callers:
                raise Outside("recursion")
            else:
                arguments = {each.value: x for each, x in zip(callee.parameters, call.values, strict=True)}
                frame = _Frame(callee, (*callers, callee.name), callee.with_lifetimes(), tuple(call.copies), arguments)
                endings = self._from(next(iter(callee.blocks)), 0, frame, path)
        except Stop:
            endings = [(path, None)]
        for after, result in endings:
            try:
                result = None if result is None else call.end(result, after)
            except Stop:
                result = None
            yield after, result

    def _called_by(self, site: Instruction, values: list[Value], frame: _Frame, path: Path) -> Iterator[Ending]:
        """LLVM replaces the attributes in the declaration of an intrinsic with its own, so those are not read."""
        name = site.labels[0][1:].strip('"')
        contracts = [Contract.of_call(site)]
        callee: Function | Instruction = site
        if name in self._module.function_names or (self._module.is_declared(name) and not name.startswith("llvm.")):
            function = self._function(name)
            vocabulary.require_header(function)
            contracts.append(Contract.of_function(function))
            require_agreement(*contracts)
            callee = function if function.blocks else site
        if callee is not site and ("!tbaa" in site.flags or "!tbaa.struct" in site.flags):
            raise Outside("`!tbaa` on the call of a function with a body")
        return self._call(Call(self._module, contracts, frame.stack), callee, values, frame.callers, path)

    def _from(self, label: str, start: int, frame: _Frame, path: Path) -> Iterator[Ending]:
        try:
            for at, each in enumerate(frame.function.blocks[label][start:], start):
                if next(self._steps) > _MAX_STEPS:
                    raise Outside("too many paths")
                if each.opcode == "phi":
                    continue
                values = self._operands(each, frame, path)
                if each.opcode == "ret":
                    if each.type != frame.function.type:
                        raise Outside(f"{each.quoted} in a function with another type of result")
                    yield path, values[0] if values else []
                    return
                if each.opcode in ("br", "switch"):
                    for target, taken in self._successors(each, values, path):
                        yield from self._from(target, 0, self._entering(target, label, frame, taken), taken)
                    return
                if each.opcode != "call":
                    frame.values[each.result] = self._apply(each, values, frame, path)
                    continue
                (path, result), *others = self._called_by(each, values, frame, path)
                for other_path, other_result in others:
                    if other_result is None:
                        yield other_path, None
                    else:
                        other_frame = frame.copy()
                        other_frame.values[each.result] = other_result
                        yield from self._from(label, at + 1, other_frame, other_path)
                if result is None:
                    raise Stop
                frame.values[each.result] = result
            raise Outside("a block that does not end")
        except Stop:
            yield path, None

    def _entering(self, target: str, source: str, frame: _Frame, path: Path) -> _Frame:
        entered = frame.copy()
        entered.visited |= {source}
        if target in entered.visited:
            raise Outside("a loop")
        if target not in frame.function.blocks:
            raise Outside(f"a branch to {target}, which is no block")
        merged = {}
        for phi in frame.function.blocks[target]:
            if phi.opcode == "phi":
                vocabulary.require_instruction(phi)
                if source not in phi.labels:
                    raise Outside(f"{phi.quoted}, which has no value for {source}")
                merged[phi.result] = self._use(phi.operands[phi.labels.index(source)], entered, path)
        entered.values |= merged
        return entered

    def _successors(self, branch: Instruction, values: list[Value], path: Path) -> Iterator[tuple[str, Path]]:
        if not values:
            yield branch.labels[0], path
            return
        word = scalar(path.defined(values[0], branch.quoted)).word
        cases = [compare("eq", word, number(word.bits, each)) for each in branch.indices]
        conditions = [word, negated(word)] if branch.opcode == "br" else [negated(any_of(*cases)), *cases]
        for target, condition in zip(branch.labels, conditions, strict=True):
            if not condition.known or condition.value:
                yield target, path if condition.known else path.taking(condition)

    def _operands(self, instruction: Instruction, frame: _Frame, path: Path) -> list[Value]:
        vocabulary.require_instruction(instruction)
        return [self._use(each, frame, path) for each in instruction.operands]

    def _use(self, operand: Operand, frame: _Frame, path: Path) -> Value:
        type_, value = operand.type, operand.value
        if isinstance(value, int):
            return NULL if type_.kind == "ptr" else Scalar(number(type_.bits, value))
        if isinstance(value, tuple):
            return [self._use(each, frame, path) for each in value]
        if isinstance(value, Instruction):
            return self._apply(value, self._operands(value, frame, path), frame, path)
        if value in frame.values and not _has_type(frame.values[value], type_):
            raise Outside(f"a use of {value} with another type than its own")
        if value in frame.used:
            return lanewise(lambda x: used_again(x) if isinstance(x, Scalar) else x, frame.values[value])
        if value.startswith("%") and value in frame.values:
            frame.used.add(value)
            return frame.values[value]
        if value.startswith("@"):
            return self._global(value, frame, path)
        if value not in ("undef", "poison"):
            raise Outside(f"the operand {value}")
        if not type_.is_scalar:
            return [self._use(Operand(each, value), frame, path) for each in type_.elements]
        return undef(type_.bits) if value == "undef" else poison(type_.bits)

    def _global(self, name: str, frame: _Frame, path: Path) -> Pointer:
        if name not in path.regions:
            variable = self._module.variable(name)
            vocabulary.require_global(variable)
            type_ = variable.content.type
            stated = variable.flags.get("align")
            alignment = alignment_of(stated) if stated else self._layout.alignment(type_)
            region = Region([None] * self._layout.size(type_), alignment, storage=Storage.CONSTANT)
            path.regions[name] = region  # Its content may point to it.
            cells = self._spread(self._use(variable.content, frame, path), type_)
            region.cells[: len(cells)] = cells
        return Pointer(name)

    def _spread(self, x: Value, type_: Type) -> list[Cell]:
        """Padding is stored as undef."""
        if not isinstance(x, list):
            return cells_of(x)
        cells: list[Cell] = []

        def pad(end: int) -> None:
            if end > len(cells):
                cells.extend(cells_of(undef(8 * (end - len(cells)))))

        for member, each, offset in zip(x, type_.elements, self._layout.offsets(type_), strict=True):
            pad(offset)
            cells += self._spread(member, each)
        pad(self._layout.stored_size(type_))
        return cells

    def _gathered(self, cells: Sequence[Cell], type_: Type) -> Value:
        if not type_.is_scalar:
            places = zip(type_.elements, self._layout.offsets(type_), strict=True)
            return [self._gathered(cells[offset:], each) for each, offset in places]
        found = value_of(cells[: self._layout.stored_size(type_)], type_.bits, self._semantics)
        is_zero = isinstance(found, Scalar) and found.word.known and not found.word.value and not found.may_be_poison
        return NULL if type_.kind == "ptr" and is_zero else found

    def _alignment(self, instruction: Instruction) -> int:
        stated = instruction.flags.get("align")
        return alignment_of(stated) if stated else self._layout.alignment(instruction.type)

    def _access(self, instruction: Instruction, address: Value, path: Path) -> Access:
        at = path.pointer(address, instruction.quoted)
        size = self._layout.stored_size(instruction.type)
        tag = "".join(instruction.flags.get("!tbaa", ()))
        return Access(at, size, instruction.quoted, writes=instruction.opcode == "store", tag=tag)

    def _apply(self, each: Instruction, values: list[Value], frame: _Frame, path: Path) -> Value:
        opcode, flags, type_ = each.opcode, each.flags, each.type
        match opcode:
            case _ if opcode in words.BINARY:
                if opcode.endswith(("div", "rem")):
                    for a, b in zip(_lanes(values[0]), _lanes(values[1]), strict=True):
                        path.fault(operations.traps(opcode, a, b), f"{each.quoted} traps")
                return operations.on_lanes(functools.partial(operations.arithmetic, opcode, flags), values)
            case "icmp":
                return operations.on_lanes(functools.partial(operations.comparison, flags), values)
            case "trunc" | "zext" | "sext":
                return operations.on_lanes(lambda a: operations.cast(opcode, flags, a, type_.lane.bits), values)
            case "bitcast":
                return values[0] if type_.kind == "ptr" else _recast(values[0], type_)
            case "select":
                return lanewise(selected, *values)
            case "freeze":
                return lanewise(frozen, values[0])
            case "freeze.first":
                at = path.pointer(values[1], each.quoted)
                is_first = (at.region, at.offset) not in path.frozen_at
                path.frozen_at |= {(at.region, at.offset)}
                return frozen(values[0]) if is_first else values[0]
            case "alloca":
                count = constant(values[0], "a size").value if values else 1
                at = path.allocate(each.result, count * self._layout.size(type_), self._alignment(each), Storage.STACK)
                frame.stack += (at.region,)
                if each.result in frame.with_lifetimes:
                    path.regions[at.region].life = Life.DEAD
                return at
            case "load":
                cells = path.load(self._access(each, values[0], path), self._alignment(each))
                attributes = metadata_as_attributes(flags, self._module)
                return promised(self._gathered(cells, type_), type_, attributes, path, each.quoted)
            case "store":
                path.store(self._access(each, values[1], path), self._spread(values[0], type_), self._alignment(each))
                return []
            case "getelementptr":
                return element_pointer(each, values, self._layout, path)
            case "extractvalue" | "extractelement" | "insertvalue" | "insertelement":
                indices = each.indices if opcode.endswith("value") else [constant(values[-1], "an index").value]
                return _member(values[0], indices, values[1] if opcode.startswith("insert") else None)
            case "shufflevector":
                pool: list[Value] = [*_lanes(values[0]), *_lanes(values[1])]
                is_chosen = [at.word.known and not at.may_be_poison for at in _lanes(values[2])]
                lanes = zip(_lanes(values[2]), is_chosen, strict=True)
                return [
                    _member(pool, [at.word.value], None) if chosen else poison(type_.lane.bits) for at, chosen in lanes
                ]
            case "unreachable":
                raise path.stop("`unreachable` is reached")
        raise Outside(f"the instruction {opcode}")


def _has_type(x: Value, type_: Type) -> bool:
    """A release build of clang does not verify the IR that it prints."""
    if isinstance(x, list):
        members = type_.elements
        return not type_.is_scalar and len(x) == len(members) and all(map(_has_type, x, members))
    return type_.is_scalar and type_.bits == (x.word.bits if isinstance(x, Scalar) else POINTER.bits)


def _lanes(x: Value) -> list[Scalar]:
    return [scalar(each) for each in x] if isinstance(x, list) else [scalar(x)]


def _recast(x: Value, type_: Type) -> Value:
    parts = _lanes(x)
    part_bits = parts[0].word.bits
    whole = joined([each.word for each in parts])
    bits = type_.lane.bits
    pieces: list[Value] = []
    for start in range(0, whole.bits, bits):
        sources = parts[start // part_bits : -(-(start + bits) // part_bits)]
        pieces.append(derived(extract(whole, start, bits), FALSE, *sources))
    return pieces[0] if type_.is_scalar else pieces


def _member(whole: Value, indices: Sequence[int], replacement: Value | None) -> Value:
    """The member at these indices, or with a replacement the whole."""
    if not indices:
        return whole if replacement is None else replacement
    if not isinstance(whole, list) or not 0 <= indices[0] < len(whole):
        raise Outside("an index past the end of a vector")
    inner = _member(whole[indices[0]], indices[1:], replacement)
    return inner if replacement is None else [*whole[: indices[0]], inner, *whole[indices[0] + 1 :]]
