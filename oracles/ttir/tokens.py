"""MLIR's text as a tree of brackets, and the types and attributes in it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .syntax import FLOAT_BITS, INTEGER_BITS, Type, Unmodelled, Unreadable

MAX_CHARACTERS = 2 << 20
MAX_DEPTH = 64
MAX_LANES = 1 << 20  # Triton's own limit

_TOKEN = re.compile(
    r'//[^\n]*|\n|->|@?"(?:[^"\\\n]|\\.)*"|[%^][\w$.-]+(?:#\d+)?|[-@#!]?[\w$.]+(?:(?<=\d[eE])[+-]\d+)?|\S'
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_SHAPED = re.compile(r"((?:\d{1,30}x){0,20})((?:!tt\.ptr<){0,4})(\w+)(?:,1)?>{0,4}")


class Token(NamedTuple):
    """A word, or an opening bracket with what it holds."""

    text: str
    line: int
    inside: Sequence["Token"] = ()

    def spelled(self) -> str:
        inner = "".join(each.spelled() for each in self.inside if each.text != "\n")
        return self.text + inner + _CLOSERS.get(self.text, "")


def tree(text: str) -> list[Token]:
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(
            text.count("\n", 0, MAX_CHARACTERS) + 1, f"the text is past the limit of {MAX_CHARACTERS >> 20} MiB"
        )
    line, top = 1, []
    current, opened = top, list[tuple[Token, list[Token]]]()
    for found in _TOKEN.finditer(text):
        word = found[0]
        if word in _CLOSERS:
            if len(opened) == MAX_DEPTH:
                raise Unreadable(line, f"brackets are nested more than {MAX_DEPTH} deep")
            inside: list[Token] = []
            current.append(group := Token(word, line, inside))
            opened.append((group, current))
            current = inside
        elif word in ")]}>":
            if not opened or _CLOSERS[opened[-1][0].text] != word:
                raise Unreadable(line, f"`{word}` closes nothing")
            current = opened.pop()[1]
        elif word == '"':
            raise Unreadable(line, "a string does not end")
        elif not word.startswith("//"):
            current.append(Token(word, line))
            line += word == "\n"
    if opened:
        raise Unreadable(opened[-1][0].line, f"`{opened[-1][0].text}` is never closed: is the text cut short?")
    return top


def split(tokens: Sequence[Token], separator: str = ",") -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == separator:
            parts.append([])
        elif token.text != "\n":
            parts[-1].append(token)
    return [part for part in parts if part]


def statements(tokens: Sequence[Token]) -> list[list[Token]]:
    """The printer gives each a line. People wrap them, so a line goes on where it plainly has not ended."""
    joined: list[list[Token]] = []
    for part in split(tokens, "\n"):
        unfinished = joined and joined[-1][-1].text in (",", "=", "->", ":") and joined[-1][0].text[0] != "^"
        if unfinished or (joined and part[0].text in (":", "->", "{", "iter_args", "else", "do", "attributes")):
            joined[-1] += part
        else:
            joined.append(part)
    return joined


def read_type(tokens: Sequence[Token]) -> Type:
    line, whole = tokens[0].line, "".join(each.spelled() for each in tokens)
    wrapped = re.fullmatch(r"!tt\.ptr<(tensor<.*>)(?:,1)?>|!tt\.tensordesc<(.*)>|<(.*)>", whole)
    text = next(filter(None, wrapped.groups()), "") if wrapped else whole
    found = _SHAPED.fullmatch(text[7:-1] if text.startswith("tensor<") else text)
    if found is None:
        raise Unmodelled(line, f"the type {whole[:60]}")
    element = re.sub(r"^[su]i", "i", found[3])
    if element not in FLOAT_BITS and element not in INTEGER_BITS:
        raise Unmodelled(line, f"the type {whole[:60]}")
    type_ = Type("*" * found[2].count("<") + element, tuple(map(int, found[1].split("x")[:-1])), bool(wrapped))
    if not 0 < type_.lanes <= MAX_LANES:
        raise Unreadable(line, f"{whole[:60]} must have 1 to {MAX_LANES} elements")
    return type_


def read_types(tokens: Sequence[Token]) -> list[Type]:
    """A list, with or without parentheses. Attributes of its members are passed over."""
    if tokens and tokens[0].text == "(":
        tokens = tokens[0].inside
    members = [[each for each in part if each.text != "{"] for part in split(tokens)]
    return [read_type(factor) for member in members for factor in split(member, "*")]


def literal(tokens: Sequence[Token]) -> Any:
    """A number or a flag; a tuple for an array or a `dense`; otherwise the text. A hexadecimal stays text."""
    first = tokens[0]
    if first.text in ("dense", "array") and len(tokens) > 1:
        return literal([Token("[", first.line, split(tokens[1].inside, ":")[-1])])
    if first.text == "[":
        items = [literal(each) for each in split(first.inside)]
        return tuple(leaf for each in items for leaf in (each if isinstance(each, tuple) else (each,)))
    if re.fullmatch(r"-?\d{1,40}", first.text):
        return int(first.text)
    if re.fullmatch(r"-?\d+\.\d*([eE][+-]?\d+)?", first.text):
        return float(first.text)
    return {"true": True, "false": False}.get(first.text, first.text.strip('"'))


def attributes(tokens: Sequence[Token]) -> dict[str, Any]:
    return {part[0].text.strip('"'): literal(part[2:]) if part[2:] else True for part in split(tokens)}
