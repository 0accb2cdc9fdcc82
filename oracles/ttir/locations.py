"""From MLIR's locations to lines of the kernel's source."""

import re
from pathlib import PurePath

from .syntax import Op
from .tokens import MAX_DEPTH, Tokens, texts


def _unescaped(quoted: str) -> str:
    escaped = quoted[1:-1].encode(errors="replace")
    return re.sub(rb"\\([0-9A-F]{2})", lambda found: bytes([int(found[1], 16)]), escaped).decode(errors="replace")


class Locations:
    """A location may name an alias that is defined below it, so all are kept until the text ends."""

    def __init__(self) -> None:
        self.aliases: dict[str, Tokens] = {}
        self.waiting: list[tuple[Op, Tokens]] = []
        self._sources: dict[str, str] = {}

    def resolve(self) -> None:
        for op, location in self.waiting:
            op.source = self._source(location, 0)

    def _source(self, tokens: Tokens, depth: int) -> str:
        """FILE:LINE of the innermost frame that is not in Triton's own library."""
        if depth >= MAX_DEPTH:
            return ""
        for at, token in enumerate(tokens):
            if token.text in self.aliases:
                if token.text not in self._sources:
                    self._sources[token.text] = ""  # An alias may name itself.
                    self._sources[token.text] = self._source(self.aliases[token.text], depth + 1)
                found = self._sources[token.text]
            elif token.text[0] == '"' and texts(tokens[at + 1 : at + 2]) == [":"] and at + 2 < len(tokens):
                path = _unescaped(token.text)
                found = "" if "/triton/language/" in path else f"{PurePath(path).name}:{tokens[at + 2].text}"
            else:
                found = self._source(token.inside, depth + 1)
            if found:
                return found
        return ""
