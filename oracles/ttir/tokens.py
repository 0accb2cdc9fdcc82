"""MLIR's text as a tree of brackets, and the types and literals in it."""

import math
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from .syntax import FLOAT_BITS, INTEGER_BITS, Type, Unmodelled, Unreadable

MAX_CHARACTERS = 2 << 20
MAX_DEPTH = 64
MAX_LANES = 1 << 20  # Triton's own limit
MAX_RANK = 20
SPLIT = "// -----"  # It parts a file of tests into texts that have nothing in common.

_TOKEN = re.compile(
    r"//[^\n]*|\n|->"
    r"|\{-#[\s\S]*?(?:#-\}|\Z)"  # the file's metadata, such as a pass pipeline
    r'|@?"(?:[^"\\\n]|\\.)*"'
    r"|[%^][\w$.-]+(?:#\d+)?"
    r"|[-@#!]?[\w$.]+(?:(?<=\d[eE])[+-]\d+)?"
    r"|\S",
    re.ASCII,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_DIMENSIONS = re.compile(rf"((?:\d{{1,30}}x){{0,{MAX_RANK}}})(\w*)")
_INTEGER = re.compile(r"-?\d{1,40}")
_FLOAT = re.compile(r"-?\d+\.\d*([eE][+-]?\d+)?")
# Global memory, and the part of it that the front end lets nothing be stored through.
_ADDRESS_SPACES = ("1", "4", '"global"', '"constant"')


class Token(NamedTuple):
    """A word, or an opening bracket with what it holds."""

    text: str
    line: int
    inside: Sequence["Token"] = ()

    def spelled(self) -> str:
        return self.text + spelled(self.inside) + _CLOSERS.get(self.text, "")


Tokens = Sequence[Token]


def spelled(tokens: Tokens) -> str:
    return "".join(token.spelled() for token in tokens if token.text != "\n")


def texts(tokens: Tokens) -> list[str]:
    return [token.text for token in tokens]


def require(condition: object, line: int, problem: str) -> None:
    if not condition:
        raise Unreadable(line, problem)


def check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError("reading took too long")


def tree(text: str, deadline: float = math.inf) -> list[Token]:
    if len(text) > MAX_CHARACTERS:
        line = text.count("\n", 0, MAX_CHARACTERS) + 1
        raise Unreadable(line, f"the text is past the limit of {MAX_CHARACTERS >> 20} MiB")
    line = 1
    current: list[Token] = []
    opened: list[tuple[Token, list[Token]]] = []  # each bracket that is open, with the list that holds it
    for found in _TOKEN.finditer(text):
        word = found[0]
        if word == "\n":
            check_time(deadline)
            current.append(Token(word, line))
            line += 1
        elif word in _CLOSERS:
            if len(opened) == MAX_DEPTH:
                raise Unreadable(line, f"brackets are nested more than {MAX_DEPTH} deep")
            inside: list[Token] = []
            current.append(Token(word, line, inside))
            opened.append((current[-1], current))
            current = inside
        elif word in ")]}>":
            if not opened or _CLOSERS[opened[-1][0].text] != word:
                raise Unreadable(line, f"`{word}` closes nothing")
            current = opened.pop()[1]
        elif word == '"':
            raise Unreadable(line, "a string does not end")
        elif word[0] not in "/{":
            current.append(Token(word, line))
        elif word.startswith("{-#"):
            require(word[3:].endswith("#-}"), line, "`{-#` is never closed: is the text cut short?")
            line += word.count("\n")
        elif word == "/":
            raise Unreadable(line, "a comment starts with `//`")
        elif word.rstrip() == SPLIT and not opened:
            current += [Token("\n", line), Token(SPLIT, line)]
    if opened:
        raise Unreadable(opened[-1][0].line, f"`{opened[-1][0].text}` is never closed: is the text cut short?")
    return current


def split(tokens: Tokens, separator: str = ",") -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == separator:
            parts.append([])
        elif token.text != "\n":
            parts[-1].append(token)
    return [part for part in parts if part]


def cut(tokens: Tokens, *marks: str) -> tuple[Tokens, Tokens]:
    """What stands before the first mark, and after it."""
    for at, token in enumerate(tokens):
        if token.text in marks:
            return tokens[:at], tokens[at + 1 :]
    return tokens, ()


def located(tokens: Tokens) -> tuple[Tokens, Tokens]:
    """Without a closing `loc(...)`, and what that holds."""
    if len(tokens) > 2 and tokens[-2].text == "loc" and tokens[-1].text == "(":
        return tokens[:-2], tokens[-1].inside
    return tokens, ()


def statements(tokens: Tokens) -> list[list[Token]]:
    """The printer gives each a line. People wrap them, so a line goes on where it plainly has not ended."""
    joined: list[list[Token]] = []
    for part in split(tokens, "\n"):
        unfinished = joined and joined[-1][-1].text in (",", "=", "->", ":") and joined[-1][0].text[0] != "^"
        if unfinished or (joined and part[0].text in (":", "->", "{", "iter_args", "else", "do", "attributes")):
            joined[-1] += part
        else:
            joined.append(part)
    return joined


def _scalar(tokens: Tokens) -> str | None:
    """A number's or a pointer's type, as `Type.element` has it."""
    match texts(tokens):
        case [name] if name in FLOAT_BITS or name in INTEGER_BITS:
            return name
        case ["!tt.ptr", "<"] | ["<"]:
            pointee, space = cut(tokens[-1].inside, ",")
            element = _scalar(pointee)
            if element and (not space or spelled(space) in _ADDRESS_SPACES):
                return f"*{element}"
    return None


def _shaped(tokens: Tokens, *, signs: bool = False) -> Type | None:
    """`4x8xf32`. A layout may follow: it says which thread holds a lane, and nothing of what the lane holds."""
    tokens, layout = cut([token for token in tokens if token.text != "\n"], ",")
    if layout and (layout[0].text[0] != "#" or texts(layout[1:]) not in ([], ["<"])):
        return None
    if texts(tokens) == ["tensor", "<"] and signs:
        return _shaped(tokens[1].inside, signs=True)
    found = _DIMENSIONS.fullmatch(tokens[0].text) if tokens else None
    if found is None:
        element = _scalar(tokens)
        return Type(element) if element else None
    name = found[2]
    unsigned = signs and name.startswith("ui")
    if signs and name.startswith(("si", "ui")):
        name = name[1:]
    element = _scalar([Token(name, 0), *tokens[1:]] if name else tokens[1:])
    shape = tuple(int(length) for length in found[1].split("x")[:-1])
    return Type(element, shape, unsigned=unsigned) if element else None


def _window(tokens: Tokens, *, descriptor: bool) -> Type | None:
    tile = _shaped(tokens, signs=True)
    if tile is None or not tile.shape or tile.kind == "pointer":
        return None
    return tile._replace(window=True, descriptor=descriptor)


def read_type(tokens: Tokens, *, descriptor: bool = False) -> Type:
    """Some operations leave out `!tt.ptr` or `!tt.tensordesc`. With `descriptor`, a tile in `<>` is the second."""
    match texts(tokens):
        case ["tensor", "<"]:
            type_ = _shaped(tokens[1].inside)
        case ["!tt.tensordesc", "<"]:
            type_ = _window(tokens[1].inside, descriptor=True)
        case _ if element := _scalar(tokens):
            type_ = Type(element)
        case ["<"]:
            type_ = _window(tokens[0].inside, descriptor=descriptor)
        case ["!tt.ptr", "<"]:
            type_ = _window(tokens[1].inside, descriptor=False)
        case [name] | [name, "<"] if name[0].isalpha() or name[0] == "!":
            type_ = None
        case _:
            raise Unreadable(tokens[0].line, f"expected a type, not `{' '.join(texts(tokens))[:60]}`")
    if type_ is None:
        raise Unmodelled(tokens[0].line, f"the type {spelled(tokens)[:60]}")
    if not 0 < type_.lanes <= MAX_LANES:
        raise Unreadable(tokens[0].line, f"{spelled(tokens)[:60]} must have 1 to {MAX_LANES} elements")
    return type_


def read_types(tokens: Tokens, *, descriptor: bool = False) -> list[Type]:
    """A list, with or without parentheses, whose members may also be parted by `*`."""
    if texts(tokens) == ["("]:
        tokens = tokens[0].inside
    return [read_type(factor, descriptor=descriptor) for member in split(tokens) for factor in split(member, "*")]


def number(token: Token) -> int | float | str:
    """A hexadecimal stays text, since it may be the bits of a float."""
    if _INTEGER.fullmatch(token.text):
        return int(token.text)
    if _FLOAT.fullmatch(token.text):
        return float(token.text)
    if token.text in ("true", "false"):
        return token.text == "true"
    require(re.fullmatch(r"0x[0-9a-fA-F]{1,16}", token.text), token.line, f"`{token.text[:40]}` is not a number")
    return token.text


def numbers(tokens: Tokens) -> tuple[int | float | str, ...]:
    """Those of a list, which may be nested, in order."""
    found: list[int | float | str] = []
    for item in split(tokens):
        require(len(item) == 1, item[0].line, "expected a comma between numbers")
        if item[0].text == "[":
            found += numbers(item[0].inside)
        else:
            found.append(number(item[0]))
    return tuple(found)
