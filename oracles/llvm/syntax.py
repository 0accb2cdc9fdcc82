"""LLVM IR text as instructions, types and operands. A function is parsed when it is first asked for."""

import functools
import re
import struct
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_TOKEN = re.compile(r'c?"[^"]*"|[%@!#]"[^"]*"|[%@!#]?[-\w.$+]+|\S')
_DEFINITION = re.compile(r'^define [^@\n]*@("[^"]*"|[-\w.$]+)\(.*\{\n(?:.*\n)*?\}$', re.MULTILINE)
_NAMED = re.compile(r'^([%@!](?:"[^"]*"|[-\w.$]+)) = (.*)', re.MULTILINE)
_FLOATS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_CONSTANTS = {"true", "false", "null", "undef", "poison", "zeroinitializer", "splat", "getelementptr"}
CASTS = frozenset({"trunc", "zext", "sext", "bitcast", "ptrtoint", "inttoptr"})


class Outside(Exception):
    """The IR is outside the subset that has a meaning here."""


class Type(NamedTuple):
    """`kind` is "int", "float", "ptr", "void", "struct", "packed", "array" or "vector"."""

    kind: str
    bits: int = 0
    members: tuple["Type", ...] = ()  # An array or a vector has one,
    length: int = 0  # so many times.

    @property
    def elements(self) -> tuple["Type", ...]:
        return self.members * self.length if self.kind in ("array", "vector") else self.members


class Operand(NamedTuple):
    """`value` is a name with its sigil, `undef`, `poison`, an integer, a tuple of operands, or an `Instruction`."""

    type: Type
    value: Any
    attributes: dict[str, list[str]] = {}


@dataclass
class Instruction:
    """`flags` has its keywords and metadata, each with the tokens that follow it. An unknown opcode has no operands."""

    opcode: str
    text: str
    result: str = ""
    type: Type = field(default_factory=lambda: Type("void"))
    operands: list[Operand] = field(default_factory=list)
    flags: dict[str, list[str]] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)  # successors, a phi's predecessors, or the callee
    indices: list[int] = field(default_factory=list)


@dataclass
class Function:
    name: str
    parameters: list[Operand]
    blocks: dict[str, list[Instruction]]  # the entry first


class _Tokens:
    def __init__(self, text: str, module: "Module") -> None:
        self.text, self.module = text, module
        self.items = [*_TOKEN.findall(text)[::-1]]

    def peek(self) -> str:
        return self.items[-1] if self.items else ""

    def next(self) -> str:
        if not self.items:
            raise Outside(f"the line `{self.text[:80]}`")
        return self.items.pop()

    def take(self, *words: str) -> bool:
        return self.peek() in words and bool(self.next())

    def group(self) -> list[str]:
        """What the bracket that comes next holds."""
        depth, found = 0, []
        while (depth := depth + (self.peek() in _CLOSERS) - (self.peek() in _CLOSERS.values())) > 0:
            found.append(self.next())
        self.next()
        return found[1:]

    def listed(self, closer: str, item: Callable[[], T]) -> list[T]:
        found = []
        while not self.take(closer):
            found.append(item())
            self.take(",")
        return found

    def at_type(self) -> bool:
        word = self.peek()
        return word in _FLOATS or word in ("ptr", "void", "{", "[", "<") or bool(re.fullmatch(r"i\d+|%.*", word))

    def at_value(self) -> bool:
        word = self.peek()
        return word in _CONSTANTS or word in CASTS or word[:1] in ("", *"%@-0123456789[{<,)") or word.startswith('c"')

    def words(self, until: Callable[[], bool]) -> dict[str, list[str]]:
        found = {}
        while not until():
            word = self.next()
            found[word] = self.group() if self.peek() == "(" else [self.next()] if word == "align" else []
        return found

    def type(self) -> Type:
        word = self.next()
        if word in ("[", "<") and self.peek().isdigit():
            count, _, member, _ = int(self.next()), self.next(), self.type(), self.next()
            found = Type("array" if word == "[" else "vector", 0, (member,), count)
        elif word == "{" or (word == "<" and self.take("{")):
            found = Type("struct" if word == "{" else "packed", 0, tuple(self.listed("}", self.type)))
            _ = word == "<" and self.next()
        elif word[0] == "%":
            found = Type("void") if self.peek() == "*" else self.module.named_type(word)
        elif re.fullmatch(r"i\d+", word) or word in _FLOATS:
            found = Type("float", _FLOATS[word]) if word in _FLOATS else Type("int", int(word[1:]))
        elif word in ("ptr", "void"):
            found = Type(word, 64 * (word == "ptr"))
        else:
            raise Outside(f"the type {word}")
        while self.take("*") or (self.take("addrspace") and self.group()):
            found = Type("ptr", 64)
        return found

    def value(self, type_: Type) -> Any:
        word = self.next()
        if word[0] in "%@" or word in ("undef", "poison"):
            return word
        if word in ("zeroinitializer", "null", "false", "true"):
            return (
                tuple(Operand(each, _zero(each)) for each in type_.elements) if type_.members else int(word == "true")
            )
        if word.startswith('c"'):
            data = re.sub(r"\\([0-9A-F]{2}|\\)", lambda m: "\\" if m[1] == "\\" else chr(int(m[1], 16)), word[2:-1])
            return tuple(Operand(Type("int", 8), ord(each)) for each in data)
        if word in _CLOSERS:
            packed = word == "<" and type_.kind == "packed" and self.take("{")
            members = tuple(self.listed("}" if packed else _CLOSERS[word], self.operand))
            _ = packed and self.next()
            return members
        if word == "splat":
            return (_Tokens(" ".join(self.group()), self.module).operand(),) * type_.length
        if word == "getelementptr" or word in CASTS:
            while self.peek() != "(":
                self.next()
            return _instruction(f"{word} {' '.join(self.group())}", self.module)
        return _float_bits(word, type_.bits) if type_.kind == "float" else _integer(word)

    def operand(self) -> Operand:
        type_ = self.type()
        attributes = self.words(self.at_value)
        return Operand(type_, "" if self.peek() in (",", ")") else self.value(type_), attributes)

    def operands(self) -> list[Operand]:
        found = [self.operand()]
        while self.peek() == "," and self._ahead_is_type():
            self.next()
            found.append(self.operand())
        return found

    def _ahead_is_type(self) -> bool:
        comma = self.next()
        found = self.at_type()
        self.items.append(comma)
        return found


def _zero(type_: Type) -> Any:
    return tuple(Operand(each, _zero(each)) for each in type_.elements) if type_.members else 0


def _integer(word: str) -> int:
    if not re.fullmatch(r"-?\d+", word):
        raise Outside(f"the constant {word}")
    return int(word)


def _float_bits(word: str, bits: int) -> int:
    """A plain hexadecimal constant has the bits of a double, whatever its type."""
    if found := re.fullmatch(r"(?:f0x|0x[HR])([0-9A-F]+)", word):
        return int(found[1], 16)
    try:
        if word.startswith("0x") and bits == 64:
            return int(word, 16)
        value = struct.unpack(">d", int(word, 16).to_bytes(8))[0] if word.startswith("0x") else float(word)
        if value != value:  # Converting would quieten it.
            wide = int(word, 16)
            return {32: wide >> 63 << 31 | 0xFF << 23 | wide >> 29 & 0x7FFFFF}[bits]
        return int.from_bytes(struct.pack({16: ">e", 32: ">f", 64: ">d"}[bits], value))
    except (ValueError, KeyError, OverflowError):
        raise Outside(f"the constant {word}") from None


_PAIRS = {"add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem", "icmp"}
_LISTS = {
    "store",
    "select",
    "freeze",
    "insertvalue",
    "extractvalue",
    "insertelement",
    "extractelement",
    "shufflevector",
}


def _instruction(text: str, module: "Module") -> Instruction:
    tokens, result = _Tokens(text, module), ""
    if tokens.peek()[0] == "%":
        result, _ = tokens.next(), tokens.next()
    tokens.take("tail", "musttail", "notail")
    made = Instruction(opcode := tokens.next(), text.strip(), result)
    if opcode in ("br", "switch"):
        made.labels = re.findall(r'label (%"[^"]*"|%[-\w.$]+)', text)
        made.operands = [] if tokens.peek() == "label" else [tokens.operand()]
        made.indices = [int(each) for each in re.findall(r"i\d+ (-?\d+), label", text.partition("[")[2])]
        return made
    if opcode not in {*_PAIRS, *_LISTS, *CASTS, "alloca", "load", "getelementptr", "phi", "call", "ret"}:
        return made
    made.flags = tokens.words(tokens.at_type)
    if opcode in _LISTS or opcode in CASTS:
        made.operands = tokens.operands()
        made.type = tokens.type() if tokens.take("to") else made.operands[opcode == "select"].type
    else:
        made.type = tokens.type()
    if opcode in _PAIRS:
        first, _, second = tokens.value(made.type), tokens.next(), tokens.value(made.type)
        made.operands = [Operand(made.type, first), Operand(made.type, second)]
    elif opcode == "ret" and made.type.kind != "void":
        made.operands = [Operand(made.type, tokens.value(made.type))]
    elif opcode == "phi":
        while tokens.take("["):
            made.operands.append(Operand(made.type, tokens.value(made.type)))
            made.labels += [tokens.next() for _ in range(3)][1:2]
            tokens.take(",")
    elif opcode == "call":
        _ = tokens.peek() == "(" and tokens.group()
        made.labels, _ = [tokens.next()], tokens.next()
        made.operands = [] if "metadata" in tokens.items else tokens.listed(")", tokens.operand)
    elif opcode in ("alloca", "load", "getelementptr") and tokens.take(",") and tokens.at_type():
        made.operands = tokens.operands()
    while tokens.items:
        word = tokens.next()
        if word.isdigit():
            made.indices.append(int(word))
        elif word == "align" or word[0] == "!":
            made.flags[word] = [tokens.next()]
    return made


def _tolerantly(text: str, module: "Module") -> Instruction:
    try:
        return _instruction(text, module)
    except (Outside, ValueError, IndexError):
        return Instruction(f"`{text.strip()[:60]}`", text.strip())


class Module:
    def __init__(self, text: str) -> None:
        self._definitions = {found[1].strip('"'): found[0] for found in _DEFINITION.finditer(text)}
        self._named = dict(_NAMED.findall(text))
        layout = re.search(r'^target datalayout = "(.*)"', text, re.MULTILINE)
        stated = {
            int(bits): int(to) // 8 for bits, to in re.findall(r"(?<![a-z])i(\d+):(\d+)", layout[1] if layout else "")
        }
        self._alignments = dict(sorted(({8: 1, 16: 2, 32: 4, 64: 4} | stated).items()))
        self.function = functools.cache(self._function)
        self.named_type = functools.cache(lambda name: _Tokens(self.text_of(name), self).type())

    @property
    def function_names(self) -> Collection[str]:
        return self._definitions.keys()

    def type_of(self, tokens: list[str]) -> Type:
        return _Tokens(" ".join(tokens), self).type()

    def text_of(self, name: str) -> str:
        if name not in self._named:
            raise Outside(f"the name {name}")
        return self._named[name].removeprefix("type ")

    def _function(self, name: str) -> Function:
        if name not in self._definitions:
            raise Outside(f"a call of {name}")
        head, *lines = re.sub(
            r"\[\n(?:.*\n)*?  \]", lambda m: m[0].replace("\n", " "), self._definitions[name]
        ).splitlines()
        tokens = _Tokens(head[head.index("(", head.index("@")) + 1 :], self)
        parameters = tokens.listed(")", tokens.operand)
        # An entry with no label has the first free number.
        entry = f"%{sum(str(each.value)[1:].isdigit() for each in parameters)}"
        blocks: dict[str, list[Instruction]] = {}
        for line in lines[:-1]:
            if label := re.match(r'("[^"]*"|[-\w.$]+):', line):
                entry = f"%{label[1]}"
            elif line.strip() and line.strip()[0] not in ";#":
                blocks.setdefault(entry, []).append(_tolerantly(line, self))
        return Function(name, parameters, blocks)

    def constant(self, name: str) -> tuple[Operand, int]:
        """A constant global's value and alignment."""
        tokens = _Tokens(text := self.text_of(name), self)
        if "constant" not in tokens.words(tokens.at_type):
            raise Outside(f"the variable {name}")
        operand, stated = tokens.operand(), re.search(r", align (\d+)", text)
        return operand, int(stated[1]) if stated else self.alignment(operand.type)

    def alignment(self, type_: Type) -> int:
        match type_.kind:
            case "int":
                return next(
                    (to for bits, to in self._alignments.items() if bits >= type_.bits), max(self._alignments.values())
                )
            case "struct" | "array":
                return max(map(self.alignment, type_.members), default=1)
            case "packed":
                return 1
        return 1 << (self.stored_size(type_) - 1).bit_length()

    def stored_size(self, type_: Type) -> int:
        if type_.kind == "vector":
            return -(-type_.members[0].bits * type_.length // 8)
        return self.offsets(type_)[-1] if type_.members else -(-type_.bits // 8)

    def size(self, type_: Type) -> int:
        return -(-self.stored_size(type_) // self.alignment(type_)) * self.alignment(type_)

    def offsets(self, type_: Type) -> list[int]:
        """Of each element, and of the end of the last."""
        found, end = [], 0
        for each in type_.elements:
            if type_.kind == "vector" and each.bits % 8:
                raise Outside("a vector of bits in memory")
            found.append(end + (-end % self.alignment(each) if type_.kind == "struct" else 0))
            end = found[-1] + (each.bits // 8 if type_.kind == "vector" else self.size(each))
        return [*found, end]


@functools.lru_cache(maxsize=8)
def parse(text: str) -> Module:
    return Module(text)
