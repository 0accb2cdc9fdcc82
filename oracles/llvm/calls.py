"""What the attributes of a call and of its callee promise about all that happens until it returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .memory import NULL, Life, Pointer, Scalar, Storage, Value, cells_of, lanewise, selected, undef
from .paths import POISON_BYTE, Access, Blindfold, Path
from .promises import metadata_as_attributes, promised
from .reader import Module
from .syntax import Attributes, Function, Instruction, Operand, Outside, Type
from .tokens import integers
from .vocabulary import CONVENTIONS
from .words import TRUE

_KINDS = ("none", "read", "write", "readwrite")
_UNSEEN_LOCATIONS = ("inaccessiblemem", "errnomem", "target_mem", "target_mem0", "target_mem1")
_COMPONENTS = ("none", "address", "address_is_null", "provenance", "read_provenance")


class Contract(NamedTuple):
    """What one side says: the call, or the function's header."""

    parameters: Sequence[Operand]
    type: Type
    result: Attributes
    function: Attributes
    where: str

    @classmethod
    def of_call(cls, call: Instruction) -> "Contract":
        return cls(call.operands, call.type, call.flags, call.attributes, call.quoted)

    @classmethod
    def of_function(cls, function: Function) -> "Contract":
        return cls(function.parameters, function.type, function.flags, function.attributes, f"@{function.name}")

    def place_of(self, parameter: Operand) -> str:
        return f"{parameter.value} of {self.where}" if self.where[0] == "@" else self.where


def require_agreement(call: Contract, callee: Contract) -> None:
    """A mismatch may be undefined, by the target."""
    if (call.type, [each.type for each in call.parameters]) != (callee.type, [each.type for each in callee.parameters]):
        raise Outside("a call of another type than its callee")
    sides = [[side.result, *(each.attributes for each in side.parameters)] for side in (call, callee)]
    for ours, theirs in zip(*sides, strict=True):
        for name in CONVENTIONS - {"ccc"}:
            if ours.get(name) != theirs.get(name):
                raise Outside(f"`{name}` that differs between a call and its callee")


class _Effects(NamedTuple):
    """The kinds of access that a function may make."""

    through_arguments: str
    otherwise: str


def _effects(attributes: Attributes) -> _Effects:
    if "memory" not in attributes:  # Before LLVM 16 each had a name of its own.
        older = {"readnone": "none", "readonly": "read", "writeonly": "write"}
        kind = next((kind for name, kind in older.items() if name in attributes), "readwrite")
        return _Effects(kind, "none" if "argmemonly" in attributes else kind)
    kinds = {"": "none"}
    for part in "".join(attributes["memory"]).split(","):
        location, _, kind = part.rpartition(":")
        if kind not in _KINDS or location not in ("", "argmem", *_UNSEEN_LOCATIONS):
            raise Outside(f"`memory({part})`")
        kinds[location] = kind
    return _Effects(kinds.get("argmem", kinds[""]), kinds[""])


def _captured(attributes: Attributes) -> tuple[list[str], list[str]]:
    """The components of a pointer that may outlive a call: through its result, and in other ways."""
    if "captures" not in attributes:
        components = [] if "nocapture" in attributes else ["provenance"]
        return components, components
    otherwise, marker, returned = " ".join(attributes["captures"]).replace(",", " ").partition("ret :")
    for component in (otherwise + returned).split():
        if component not in _COMPONENTS:
            raise Outside(f"`captures({component})`")
    return (returned if marker else otherwise).split(), otherwise.split()


class _Argument(NamedTuple):
    """A pointer argument, as one side describes it."""

    serial: int
    pointer: Pointer
    attributes: Attributes
    where: str

    def is_base_of(self, access: Access) -> bool:
        return self.serial in access.at.based_on

    def initialised(self) -> tuple[range, ...]:
        bounds = [self.pointer.offset + each for each in integers(self.attributes.get("initializes", []))]
        return tuple(map(range, bounds[::2], bounds[1::2]))


@dataclass
class Call:
    """A call in progress. `begin` fills it in, and it does not change after that, so that paths can share it."""

    module: Module
    contracts: Sequence[Contract]  # the call's before the callee's
    callers_stack: Sequence[str] = ()
    values: list[Value] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)  # the regions made for `byval`
    _arguments: list[_Argument] = field(default_factory=list)
    _serial: int = 0
    _start: int = 0

    def begin(self, values: Sequence[Value], path: Path) -> None:
        self.values = [self._passed(position, value, path) for position, value in enumerate(values)]
        self._serial = next(path.serials)
        self._start = len(path.log)
        path.blindfolds += tuple(self._blindfolds())

    def _passed(self, position: int, value: Value, path: Path) -> Value:
        sides = [(each.parameters[position], each) for each in self.contracts]
        for parameter, side in sides:
            value = promised(value, parameter.type, parameter.attributes, path, side.place_of(parameter))
            self._require_room(value, parameter.attributes, path, side.place_of(parameter))
        if "byval" in sides[-1][0].attributes:
            value = self._copy(value, sides[-1][0], path)
        if not isinstance(value, Pointer):
            return value
        serial = next(path.serials)
        self._arguments += [_Argument(serial, value, each.attributes, side.place_of(each)) for each, side in sides]
        return value._replace(based_on=(*value.based_on, serial))

    def _size_of(self, tokens: list[str]) -> int:
        return self.module.layout.size(self.module.type_of(tokens))

    def _require_room(self, value: Value, attributes: Attributes, path: Path, where: str) -> None:
        """`sret` promises room for its type, and `writable` stores back the bytes that are known to be there."""
        size = self._size_of(attributes["sret"]) if "sret" in attributes else 0
        if "writable" in attributes and value != NULL:
            known = attributes.get("dereferenceable", []) + attributes.get("dereferenceable_or_null", [])
            size = max([size, *integers(known)])
        if not size:
            return
        at = path.pointer(value, where)
        region = path.require_inside(at, size, where)
        if "writable" in attributes:
            region.written.update(range(at.offset, at.offset + size))
            if region.storage is Storage.CONSTANT:
                path.fault(TRUE, f"the constant {at.region} is `writable` in {where}")

    def _copy(self, value: Value, parameter: Operand, path: Path) -> Pointer:
        """The hidden copy for `byval`. It is not logged as a load, since LLVM counts only what the callee reads."""
        what = f"the copy of {parameter.value}"
        type_ = self.module.type_of(parameter.attributes["byval"])
        size = self.module.layout.size(type_)
        source = path.pointer(value, what)
        path.require_inside(source, size, what)
        stated = integers(parameter.attributes.get("align", []))
        copy = path.allocate(
            parameter.value, size, max(stated, default=self.module.layout.alignment(type_)), Storage.STACK
        )
        path.regions[copy.region].cells = path.visible(source, size)
        self.copies.append(copy.region)
        return copy

    def _blindfold(self, *serials: int) -> Blindfold:
        return Blindfold(self._serial, self._start, frozenset(serials))

    def _blindfolds(self) -> Iterator[Blindfold]:
        every_argument = self._blindfold(*(each.serial for each in self._arguments))
        for side in self.contracts:
            effects = _effects(side.function)
            if effects.through_arguments in ("none", "write"):
                yield every_argument
            if effects.otherwise in ("none", "write"):
                yield every_argument._replace(inverted=True)
        for each in self._arguments:
            if "writeonly" in each.attributes:
                yield self._blindfold(each.serial)
            if "initializes" in each.attributes:
                yield self._blindfold(each.serial)._replace(only=each.initialised())

    def end(self, result: Value, path: Path) -> Value:
        """Judges all that the call did, and gives its result as the caller sees it."""
        accesses = path.log[self._start :]
        path.blindfolds = tuple(each for each in path.blindfolds if each.call != self._serial)
        for side in self.contracts:
            for cause in self._broken_by_function(side, accesses, path):
                path.fault(TRUE, cause)
        for argument in self._arguments:
            for cause in _broken_by_argument(argument, accesses):
                path.fault(TRUE, cause)
            self._leave(argument, accesses, path)
        for region in path.regions.values():
            if region.storage is Storage.STACK and region.serial > self._serial:
                region.life = Life.RELEASED
        for name in self.copies:
            path.regions[name].life = Life.RELEASED
        for side in reversed(self.contracts):
            result = self._returned(result, side, path)
        return self._after_captures(result, path)

    def _broken_by_function(self, side: Contract, accesses: Sequence[Access], path: Path) -> Iterator[str]:
        if "noreturn" in side.function:
            yield f"{side.where} is `noreturn`, and returns"
        effects = _effects(side.function)
        is_tail = "tail" in side.result or "musttail" in side.result
        for access in accesses:
            region = path.regions[access.at.region]
            if region.serial > self._serial:  # The call made it.
                continue
            if is_tail and access.at.region in self.callers_stack:
                yield f"{access.what} touches its caller's stack, in the tail call {side.where}"
            if access.frees and "nofree" in side.function:
                yield f"{access.what} frees memory, though {side.where} is `nofree`"
            if access.writes:
                is_argument = any(each.is_base_of(access) for each in self._arguments)
                if (effects.through_arguments if is_argument else effects.otherwise) in ("none", "read"):
                    yield f"{access.what} writes where the memory effects of {side.where} forbid it"

    def _leave(self, argument: _Argument, accesses: Sequence[Access], path: Path) -> None:
        """What becomes of an argument's memory on return."""
        attributes, at = argument.attributes, argument.pointer
        if "initializes" not in attributes and "dead_on_return" not in attributes:
            return
        stored = {byte for each in accesses if each.writes and argument.is_base_of(each) for byte in each.bytes}
        what = f"`initializes` on {argument.where}"
        for byte in sorted({byte for each in argument.initialised() for byte in each} - stored):
            place = path.pointer(at, what)._replace(offset=byte)
            path.store(Access(place, 1, what, writes=True), cells_of(undef(8)))
        if "dead_on_return" in attributes:
            count = integers(attributes["dead_on_return"])
            for byte in stored:
                if not count or 0 <= byte - at.offset < count[0]:
                    path.regions[at.region].cells[byte] = POISON_BYTE

    def _returned(self, result: Value, side: Contract, path: Path) -> Value:
        where = f"the result of {side.where}"
        for parameter, value in zip(side.parameters, self.values, strict=True):
            if "returned" in parameter.attributes:
                if parameter.type != side.type:
                    raise Outside("`returned` on a parameter of another type than the result")
                result = lanewise(lambda a, b: _either(a, b, path, where), value, result)
        region = path.regions.get(result.region) if isinstance(result, Pointer) else None
        if "noalias" in side.result and region and region.serial < self._serial:
            path.fault(TRUE, f"{where} is `noalias`, and is no new allocation")
        result = promised(result, side.type, metadata_as_attributes(side.result, self.module), path, where)
        return promised(result, side.type, side.result, path, where)

    def _after_captures(self, result: Value, path: Path) -> Value:
        """The result's pointers get serial numbers of their own, since more may be captured through it."""
        renamed = {}
        for each in self._arguments:
            returned, otherwise = _captured(each.attributes)
            if each.serial not in renamed:
                renamed[each.serial] = next(path.serials)
            for serial, components in ((each.serial, otherwise), (renamed[each.serial], returned)):
                if "provenance" not in components:
                    path.expired[serial] = "read_provenance" in components and path.expired.get(serial, True)

        def rename(x: Value) -> Value:
            if isinstance(x, Pointer):
                return x._replace(based_on=tuple(renamed.get(serial, serial) for serial in x.based_on))
            return x

        return lanewise(rename, result)


def _either(argument: Value, result: Value, path: Path, where: str) -> Value:
    """With `returned`, the caller may use the argument in place of the result."""
    if isinstance(argument, Pointer) and isinstance(result, Pointer):
        if (argument.region, argument.offset) != (result.region, result.offset):
            path.fault(TRUE, f"{where} is not its `returned` argument")
        return result
    return selected(Scalar(undef(1).word), argument, result)


def _broken_by_argument(argument: _Argument, accesses: Sequence[Access]) -> Iterator[str]:
    attributes = argument.attributes
    if not attributes:
        return
    own = [each for each in accesses if argument.is_base_of(each)]
    for access in own:
        for name, breaks in (("readnone", True), ("readonly", access.writes), ("nofree", access.frees)):
            if breaks and name in attributes:
                yield f"{access.what} breaks `{name}` on {argument.where}"
    if "noalias" in attributes:
        for other in accesses:
            if other.at.region != argument.pointer.region or argument.is_base_of(other):
                continue
            if any((other.writes or each.writes) and other.overlaps(each) for each in own):
                yield f"{other.what} breaks `noalias` on {argument.where}"
