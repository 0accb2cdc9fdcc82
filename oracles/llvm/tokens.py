"""The parts of a line of LLVM IR: types, constants and attributes."""

import re
import struct
from collections.abc import Callable
from typing import Any, TypeVar

from .syntax import CASTS, POINTER, VOID, Attributes, Instruction, Operand, Outside, Type

T = TypeVar("T")

_TOKEN = re.compile(r'c?"[^"]*"|[%@!#]"[^"]*"|[%@!#]?[-\w.$+]+|;.*|\S')
_INTEGER_TYPE = re.compile(r"i\d+")
_SIMPLE_TYPES = {
    "half": Type("float", 16),
    "bfloat": Type("bfloat", 16),
    "float": Type("float", 32),
    "double": Type("float", 64),
    "fp128": Type("float", 128),
    "ptr": POINTER,
    "void": VOID,
}
_UNREAD_TYPES = {"x86_fp80", "ppc_fp128", "x86_amx", "x86_mmx", "token", "metadata", "target", "label", "..."}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_CONSTANTS = {"true", "false", "null", "undef", "poison", "zeroinitializer", "splat", "getelementptr", *CASTS}
_STARTS_OF_VALUES = (*"%@+-0123456789[{<", 'c"', "f0x")
_WITH_ONE_ARGUMENT = {"align", "cc", "section"}


def split(text: str) -> list[str]:
    return [each for each in _TOKEN.findall(text) if each[0] != ";"]


def alignment_of(arguments: list[str]) -> int:
    stated = integers(arguments)
    if len(stated) != 1 or stated[0] <= 0 or stated[0].bit_count() != 1:
        raise Outside(f"`align {' '.join(arguments)}`")
    return stated[0]


class Tokens:
    """`definition` gives the text of a named type or of a group of attributes."""

    def __init__(self, text: str, definition: Callable[[str], str], named_type: Callable[[str], Type]) -> None:
        self.text = text
        self._definition = definition
        self._named_type = named_type
        self._rest = split(text)[::-1]

    def peek(self, ahead: int = 0) -> str:
        return self._rest[-1 - ahead] if len(self._rest) > ahead else ""

    def next(self) -> str:
        if not self._rest:
            raise Outside(f"the line `{self.text.strip()[:80]}`")
        return self._rest.pop()

    def take(self, *words: str) -> str:
        return self.next() if self.peek() in words else ""

    def expect(self, word: str) -> None:
        if (found := self.next()) != word:
            raise Outside(f"`{found}` in place of `{word}`")

    def group(self) -> list[str]:
        """What the bracket that comes next holds."""
        closer = _CLOSERS[self.next()]
        found = []
        while not self.take(closer):
            if (opener := self.peek()) in _CLOSERS:
                found += [opener, *self.group(), _CLOSERS[opener]]
            else:
                found.append(self.next())
        return found

    def listed(self, closer: str, item: Callable[[], T]) -> list[T]:
        found = []
        while not self.take(closer):
            found.append(item())
            self.take(",")
        return found

    def at_type(self, ahead: int = 0) -> bool:
        word = self.peek(ahead)
        if word in _SIMPLE_TYPES or word in _UNREAD_TYPES or word.startswith(("%", "{", "[", "<")):
            return True
        return bool(_INTEGER_TYPE.fullmatch(word))

    def _at_end_of_attributes(self) -> bool:
        word = self.peek()
        return word in _CONSTANTS or word in ("", ",", ")") or word.startswith(_STARTS_OF_VALUES)

    def attributes(self, until: Callable[[], bool]) -> Attributes:
        """Keywords and metadata, with groups such as `#0` written out."""
        found: Attributes = {}
        while not until():
            word = self.next()
            if word[0] == "#":
                self._rest += split(self._definition(word))[-2:0:-1]  # without its braces
            elif self.peek() == "(":
                found[word] = self.group()
            elif self.take("=") or word in _WITH_ONE_ARGUMENT or word[0] == "!":
                found[word] = [self.next()]
            elif word != ",":
                found[word] = []
        return found

    def rest(self) -> Attributes:
        return self.attributes(lambda: not self._rest)

    def type(self) -> Type:
        found = self._type_without_stars()
        while word := self.take("*", "addrspace"):
            if word == "*":
                found = POINTER
            else:
                found = Type(f"addrspace({''.join(self.group())})", 64)
                self.take("*")
        return found

    def _type_without_stars(self) -> Type:
        word = self.next()
        if word in _SIMPLE_TYPES:
            return _SIMPLE_TYPES[word]
        if _INTEGER_TYPE.fullmatch(word):
            return Type("int", int(word[1:]))
        if word[0] == "%":
            return VOID if self.peek() == "*" else self._named_type(word)
        if word in ("[", "<") and self.peek().isdigit():
            length = int(self.next())
            self.expect("x")
            member = self.type()
            self.expect(_CLOSERS[word])
            return Type("array" if word == "[" else "vector", 0, (member,), length)
        if word == "{":
            return Type("struct", 0, tuple(self.listed("}", self.type)))
        if word == "<" and self.take("{"):
            members = tuple(self.listed("}", self.type))
            self.expect(">")
            return Type("packed", 0, members)
        raise Outside(f"the type {self.peek() if word == '<' else word}")

    def value(self, type_: Type) -> Any:
        word = self.next()
        if word[0] in "%@" or word in ("undef", "poison"):
            return word
        if word in ("zeroinitializer", "null"):
            return _zero(type_)
        if word.startswith('c"'):
            data = re.sub(r"\\([0-9A-F]{2}|\\)", lambda m: "\\" if m[1] == "\\" else chr(int(m[1], 16)), word[2:-1])
            return tuple(Operand(Type("int", 8), ord(each)) for each in data)
        if word == "<" and type_.kind == "packed":
            members = self.value(type_._replace(kind="struct"))
            self.expect(">")
            return members
        if word in _CLOSERS:
            return tuple(self.listed(_CLOSERS[word], self.operand))
        if word == "splat":
            self.expect("(")
            return tuple(self.listed(")", self.operand)) * type_.length
        if word == "getelementptr" or word in CASTS:
            return self._expression(word)
        return integer(word) if type_.kind == "int" else _float_bits(word, type_)

    def _expression(self, opcode: str) -> Instruction:
        made = Instruction(opcode, self.text.strip())
        while self.peek() != "(":
            flag = self.next()
            made.flags[flag] = self.group() if flag == "inrange" else []
        self.expect("(")
        if opcode in CASTS:
            made.operands = [self.operand()]
            self.expect("to")
            made.type = self.type()
            self.expect(")")
        else:
            made.type = self.type()
            self.expect(",")
            made.operands = self.listed(")", self.operand)
        return made

    def operand(self) -> Operand:
        """A parameter of a declaration has no name, and gets an empty one."""
        type_ = self.type()
        attributes = self.attributes(self._at_end_of_attributes)
        return Operand(type_, "" if self.peek() in (",", ")") else self.value(type_), attributes)

    def further_operands(self) -> list[Operand]:
        found = []
        while self.peek() == "," and self.at_type(1):
            self.next()
            found.append(self.operand())
        return found


def _zero(type_: Type) -> Any:
    return 0 if type_.is_scalar else tuple(Operand(each, _zero(each)) for each in type_.elements)


def integer(word: str) -> int:
    if word in ("false", "true"):
        return int(word == "true")
    if not re.fullmatch(r"-?\d+", word):
        raise Outside(f"the constant {word}")
    return int(word)


def integers(tokens: list[str]) -> list[int]:
    """The integers among the arguments of an attribute, or the operands of metadata."""
    return [integer(each) for each in tokens if re.fullmatch(r"-?\d+|true|false", each)]


def _float_bits(word: str, type_: Type) -> int:
    """A plain hexadecimal constant has the bits of a double, whatever its type."""
    if found := re.fullmatch(r"(?:f0x|0x[HR])([0-9A-F]+)", word):
        return int(found[1], 16)
    bits = type_.bits
    try:
        if word.startswith("0x") and bits == 64:
            return int(word, 16)
        value = struct.unpack(">d", int(word, 16).to_bytes(8))[0] if word.startswith("0x") else float(word)
        if value != value:  # Converting would quieten it.
            wide = int(word, 16)
            return {32: wide >> 63 << 31 | 0xFF << 23 | wide >> 29 & 0x7FFFFF}[bits]
        if type_.kind == "bfloat":
            single = int.from_bytes(struct.pack(">f", value))
            return single + 0x7FFF + (single >> 16 & 1) >> 16
        return int.from_bytes(struct.pack({16: ">e", 32: ">f", 64: ">d"}[bits], value))
    except (ValueError, KeyError, OverflowError):
        raise Outside(f"the constant {word}") from None
