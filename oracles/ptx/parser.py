"""PTX text as a list of instructions."""

import re
from dataclasses import dataclass, field
from typing import Any

from .errors import Unknown

Operand = str | tuple[str, ...]
"""A register, a literal or a label; `[address]` as written, without spaces; or a vector."""

_COMMENT_OR_LOCATION = re.compile(r"//[^\n]*|^\s*\.(?:loc|file)\s[^\n]*", re.MULTILINE)
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*\(([^)]*)\)([^{]*)\{")
_STATEMENT = re.compile(r"\s*(?:([{}])|([\w$]+):(?!:)|([^;]*);)")
_INSTRUCTION = re.compile(r"(?:@(!?[%\w]+)\s+)?([a-z][\w.:]*)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{([^}]*)\}|([^,]+)")
_DECLARATION = re.compile(r"\.reg\s*\.(\w+)\s+(.*)", re.DOTALL)


@dataclass(frozen=True)
class Instruction:
    guard: str | None  # a predicate register, perhaps behind "!"
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    text: str


@dataclass
class Kernel:
    name: str
    parameters: list[tuple[str, str]]  # name and type
    threads: int | None  # if the kernel demands a block size
    shared_symbol: str | None  # the name of its dynamic shared memory
    registers: dict[str, str] = field(default_factory=dict)  # the type of each register, or of each numbered family
    labels: dict[str, int] = field(default_factory=dict)
    instructions: list[Instruction] = field(default_factory=list)
    decoded: dict[int, Any] = field(default_factory=dict, repr=False)  # by block size


def parse(text: str) -> Kernel:
    """The first entry of a module. Raises `Unknown` if there is none."""
    text = _COMMENT_OR_LOCATION.sub("", text.partition(".section")[0])
    entry = _ENTRY.search(text)
    if entry is None:
        raise Unknown("no kernel entry")
    parameters = [(words[-1], words[1].lstrip(".")) for each in entry[2].split(",") if len(words := each.split()) > 2]
    threads = re.search(r"\.(?:reqntid|maxntid)\s+(\d+)", entry[3])
    shared = re.search(r"\.extern\s+\.shared\s+\.align\s+\d+\s+\.b8\s+([\w$]+)\[\]", text)
    kernel = Kernel(entry[1], parameters, threads and int(threads[1]), shared and shared[1])
    scopes: list[dict[str, str]] = [{}]  # Inline assembly declares the same names again and again, in braces.
    position = entry.end()
    while scopes:
        statement = _STATEMENT.match(text, position)
        if statement is None:
            raise Unknown("the kernel's body does not end")
        position, (brace, label, body) = statement.end(), statement.groups()
        if brace == "{":
            scopes.append(dict(scopes[-1]))
        elif brace:
            scopes.pop()
        elif label:
            kernel.labels[label] = len(kernel.instructions)
        elif declaration := _DECLARATION.fullmatch(body):
            for name in re.sub(r"\s", "", declaration[2]).split(","):
                if len(scopes) > 1 and "<" not in name:
                    scopes[-1][name] = name = f"{name}${position}"
                kernel.registers[name.partition("<")[0]] = declaration[1]
        elif body and not body.startswith(".pragma"):
            kernel.instructions.append(_instruction(body, scopes[-1]))
    return kernel


def _instruction(body: str, renamed: dict[str, str]) -> Instruction:
    text = " ".join(body.split())
    parts = _INSTRUCTION.fullmatch(text)
    if parts is None:
        return Instruction(None, text.split()[0], (), (), text)
    guard, rest = parts[1], parts[3].replace(" ", "")
    if renamed:
        guard, rest = (each and re.sub(r"[%\w]+", lambda m: renamed.get(m[0], m[0]), each) for each in (guard, rest))
    opcode, *modifiers = parts[2].split(".")
    operands = tuple(plain or tuple(vector.split(",")) for vector, plain in _OPERAND.findall(rest))
    return Instruction(guard, opcode, tuple(modifiers), operands, text)
