"""A module of LLVM IR as its functions, their basic blocks, and the text of each instruction."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..ptx.simt.errors import Unknown

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_DEFINE = re.compile(rf"define (?P<before>[^@]*)@(?P<name>{NAME})\((?P<rest>.*)\{{")
_VARIABLE = re.compile(rf"@({NAME}) = (.*)")
_LABEL = re.compile(rf"({NAME}):")
_INSTRUCTION = re.compile(rf"\s+(?:(%{NAME}) = )?(?:(?:no)?tail )?(\w+) ?(.*?)(?:, !.*)?")
_TARGET = re.compile(rf"label %({NAME})")
_CALLEE = re.compile(rf"@({NAME})\(")
_SWITCH = re.compile(r"^  switch [^\]]*\]", re.MULTILINE)


class Instruction(NamedTuple):
    result: str | None
    opcode: str
    rest: str
    modifiers: tuple[str, ...] = ()  # as PTX has them, for those who watch a launch

    @property
    def callee(self) -> str | None:
        found = _CALLEE.search(self.rest) if self.opcode == "call" else None
        return found[1] if found else None

    @property
    def name(self) -> str:
        return self.callee or self.opcode

    @property
    def text(self) -> str:
        return f"{self.opcode} {self.rest}".strip()

    @property
    def access(self) -> str:
        """What it does to global memory, if it uses that."""
        return "load" if "load" in self.name else "store" if "store" in self.name else "atomic"

    @property
    def targets(self) -> list[str]:
        return _TARGET.findall(self.rest)


@dataclass
class Function:
    name: str
    parameters: str  # their text, from after the opening parenthesis
    blocks: dict[str, list[Instruction]] = field(default_factory=dict)  # The first is the entry.


@dataclass
class Module:
    entry: Function
    functions: dict[str, Function]
    variables: dict[str, str]  # the text of each declaration
    decoded: Any = field(default=None, repr=False, compare=False)

    @property
    def instructions(self) -> list[Instruction]:
        return [each for function in self.functions.values() for block in function.blocks.values() for each in block]

    @property
    def length(self) -> int:
        """How many instructions all its functions have."""
        return sum(len(block) for function in self.functions.values() for block in function.blocks.values())


def _read_body(function: Function, lines: Iterator[str]) -> None:
    """An entry without a label has the number after those of the parameters."""
    label = str(len(re.findall(r"%\d+\b", function.parameters)))
    for line in lines:
        if line == "}":
            return
        if parts := _INSTRUCTION.fullmatch(line):
            function.blocks.setdefault(label, []).append(Instruction(parts[1], parts[2], parts[3]))
        elif named := _LABEL.match(line):
            label = named[1]
        elif line.strip() and not line.lstrip().startswith((";", "#dbg_")):
            raise Unknown(f"the line `{line.strip()[:60]}`")
    raise Unknown(f"the end of {function.name}")


def parse(text: str) -> Module:
    """Raises `Unknown` if it has no kernel. An instruction refuses only a launch that reaches it."""
    lines = iter(_SWITCH.sub(lambda cases: cases[0].replace("\n", " "), text).splitlines())
    entry = None
    functions = {}
    variables = {}
    for line in lines:
        if head := _DEFINE.fullmatch(line):
            function = functions[head["name"]] = Function(head["name"], head["rest"])
            _read_body(function, lines)
            if entry is None and "amdgpu_kernel" in head["before"]:
                entry = function
        elif variable := _VARIABLE.match(line):
            variables[variable[1]] = variable[2]
    if entry is None or not entry.blocks:
        raise Unknown("no kernel entry")
    return Module(entry, functions, variables)


def _reverse_postorder(start: str, successors: dict[str, list[str]]) -> list[str]:
    order = []
    seen = {start}
    stack = [(start, reversed(successors[start]))]
    while stack:
        label, pending = stack[-1]
        following = next((each for each in pending if each in successors and each not in seen), None)
        if following is None:
            order.append(label)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, reversed(successors[following])))
    return order[::-1]


def _reaching(label: str, predecessors: dict[str, list[str]], allowed: set[str]) -> set[str]:
    found = {label}
    pending = [label]
    while pending:
        fresh = allowed.intersection(predecessors[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


def _nested_order(head: str, labels: Iterable[str], edges: dict[str, list[str]]) -> list[str]:
    """Without the edges back to `head`, each strongly connected component is an inner loop."""
    successors = {label: [each for each in edges[label] if each != head] for label in labels}
    order = _reverse_postorder(head, successors)
    predecessors = {label: list[str]() for label in order}
    for label in order:
        for following in successors[label]:
            predecessors.get(following, []).append(label)
    left = set(order)
    result = []
    for label in order:
        if label in left:
            component = _reaching(label, predecessors, left)
            left -= component
            result += _nested_order(label, component, edges) if len(component) > 1 else [label]
    return result


def block_order(function: Function) -> list[str]:
    """Each block before its successors, and all of a loop before its exits.

    The scheduler runs the threads at the lowest address first, so in this order those that diverge meet again where
    the hardware brings them together.
    """
    edges = {label: block[-1].targets for label, block in function.blocks.items()}
    return _nested_order(next(iter(function.blocks)), function.blocks, edges)
