"""Reading one instruction: its words, types and constants."""

import re
import struct
from collections.abc import Callable, Container, Iterator
from typing import Any

import numpy as np

from ..ptx.simt.errors import Unknown
from ..ptx.values import Array
from .types import RESOURCE_SPACE, Type, from_float, pointer, undefined, wrapped

_TOKEN = re.compile(r'[%@]?"[^"]*"|[%@#]?[-+\w.$]+|\S')
_FLOATS = {
    "half": Type("float", 16),
    "bfloat": Type("bfloat", 16),
    "float": Type("float", 32),
    "double": Type("float", 64),
}
_BITS_OF_FLOAT = re.compile(r"(?:f0x|0x[HR])([0-9A-F]+)")

PROMISES = frozenset(
    """
    nuw nsw nusw exact disjoint nneg samesign inbounds nnan ninf nsz arcp contract afn reassoc fast
    noundef nonnull noalias nocapture nofree readonly readnone writeonly returned range captures nofpclass align
    dereferenceable dereferenceable_or_null initializes
    """.split()  # noqa: SIM905
)
"""Where one is false, the value is poison, or the optimiser has a choice. Computing as if it were absent is legal."""
CONVENTIONS = frozenset("inreg zeroext signext immarg fastcc tail notail".split())  # noqa: SIM905
"""They say how a value is passed, and every call is expanded here."""
_IGNORED = PROMISES | CONVENTIONS


class Tokens:
    """Raises `ValueError` or `LookupError` for text that is not as expected."""

    def __init__(self, text: str) -> None:
        self._rest = _TOKEN.findall(text)[::-1]

    def peek(self) -> str:
        return self._rest[-1] if self._rest else ""

    def next(self) -> str:
        return self._rest.pop()

    def take(self, token: str) -> bool:
        if self._rest and self._rest[-1] == token:
            self._rest.pop()
            return True
        return False

    def expect(self, token: str) -> None:
        if self._rest.pop() != token:
            raise ValueError(token)

    def skip(self, words: Container[str] = _IGNORED) -> None:
        """These words, each with its arguments."""
        while self._rest and self._rest[-1] in words:
            if self._rest.pop() == "align":
                self._rest.pop()
            elif self._rest and self._rest[-1] == "(":
                while self._rest.pop() != ")":
                    pass

    def end(self) -> None:
        """An alignment is a promise, and the attributes of a call are too."""
        while self._rest:
            token = self._rest.pop()
            if token == "align":
                self._rest.pop()
            elif token != "," and token[0] != "#":
                raise ValueError(token)

    def listed(self, closing: str) -> Iterator[None]:
        """Yields before each item, for the caller to read it."""
        while not self.take(closing):
            yield
            self.take(",")

    def type(self) -> Type:
        token = self._rest.pop()
        if token[0] == "i":
            return Type("int", int(token[1:]))
        if token == "ptr":
            space = 0
            if self.take("addrspace"):
                space = int(self._rest[-2])
                del self._rest[-3:]
            return pointer(space)
        if token in ("<", "["):
            count = int(self._rest.pop())
            self.expect("x")
            element = self.type()
            self._rest.pop()
            if token == "<" and element.space == RESOURCE_SPACE:
                raise Unknown("a vector of buffer resources")
            return element._replace(length=count) if token == "<" else Type("array", length=count, members=(element,))
        if token == "{":
            return Type("struct", members=tuple(self.type() for _ in self.listed("}")))
        return Type("void") if token == "void" else _FLOATS[token]

    def constant(self, type_: Type, address_of: Callable[[str], int]) -> Any:
        def typed() -> Any:
            return self.constant(self.type(), address_of)

        token = self._rest.pop()
        match token:
            case "poison" | "undef":
                return undefined(type_)
            case "zeroinitializer" | "null":
                return _zero(type_)
            case "true" | "false":
                return np.array([[token == "true"]])
            case "<":
                return np.concatenate([typed() for _ in self.listed(">")], 1)
            case "{" | "[":
                return tuple(typed() for _ in self.listed("}" if token == "{" else "]"))
            case "splat":
                self.expect("(")
                element = typed()
                self.expect(")")
                return element.repeat(type_.length, 1)
            case "getelementptr":
                while self.peek() in PROMISES:
                    self.next()
                self.expect("(")
                element = self.type()
                self.expect(",")
                base, *indices = [typed() for _ in self.listed(")")]
                steps = zip(indices, strides(element, len(indices)), strict=True)
                offset = sum(int(index.view(f"i{index.itemsize}")[0, 0]) * stride for index, stride in steps)
                return _integer(int(base[0, 0]) + offset, type_)
        if token.endswith("nan") and self.take("("):
            payload = int(self.next(), 16)
            self.expect(")")
            return _nan(token, payload, type_)
        if token[0] == "@":
            return _integer(address_of(token[1:]), type_)
        return _integer(int(token), type_) if type_.kind == "int" else _float(token, type_)


def strides(element: Type, count: int) -> list[int]:
    """In bytes, for each index of a `getelementptr`."""
    found = []
    for _ in range(count):
        found.append(element.size if element.kind == "array" else 1 << (element.size - 1).bit_length())
        element = element.members[0] if element.kind == "array" else element._replace(length=1)
    return found


def _zero(type_: Type) -> Any:
    if type_.kind == "array":
        return (_zero(type_.members[0]),) * type_.length
    return tuple(map(_zero, type_.members)) if type_.kind == "struct" else np.zeros((1, type_.length), type_.dtype)


def _integer(value: int, type_: Type) -> Array:
    return wrapped(np.array([[value % (1 << type_.bits)]], type_.dtype), type_)


def _nan(token: str, payload: int, type_: Type) -> Array:
    """`+nan`, or with a minus, or signalling as `+snan`."""
    infinity = int(_float(f"{token[0]}inf", type_).view(f"uint{type_.bits}")[0, 0])
    quiet = 0 if token[1] == "s" else (infinity & -infinity) >> 1
    return np.array([[infinity | quiet | payload]], f"uint{type_.bits}").view(type_.dtype)


def _float(token: str, type_: Type) -> Array:
    """Plain hexadecimal is the bits of a double, whatever the type."""
    if type_.kind not in ("float", "bfloat"):
        raise ValueError(token)
    if bits := _BITS_OF_FLOAT.fullmatch(token):
        return np.array([[int(bits[1], 16)]], f"uint{type_.bits}").view(type_.dtype)
    if token.startswith("0x"):
        (value,) = struct.unpack(">d", int(token, 16).to_bytes(8))
    else:
        value = float(token.replace("qnan", "nan"))
    return from_float(np.array([[value]]), type_)
