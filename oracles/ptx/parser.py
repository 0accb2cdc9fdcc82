"""Reading PTX text.

A directive that is not modelled refuses its function. An instruction refuses only a launch that reaches it.
"""

import functools
import math
import re
from dataclasses import dataclass, field

from . import inert
from .simt.errors import Unknown
from .syntax import Function, Instruction, Kernel, Operand, Variable
from .values import TYPES

_NAME = r"[A-Za-z_$%][\w$]*"
_COUNT = r"(?:0|[1-9]\d{0,8})"
_MOST_BYTES = 1 << 22  # of one variable
_MOST_SCOPED_REGISTERS = 1 << 12  # of one family in nested braces

_COMMENT_OR_DEBUGGING = re.compile(
    r"""//[^\n]* | /\*[\s\S]*?(?:\*/|\Z)
    | \.loc[ \t][^\n;/{}]*(?=\n|//) | \.file[ \t][^\n]*
    | \.section\s+\.debug\w*\s*\{[^}/]*(?://[^\n]*\n[^}/]*)*\}""",
    re.VERBOSE,
)
_HEADER = re.compile(
    r"\s*(?:\.version\s+\d+\.\d+|\.target\s+(?:sm|compute)_\w+(?:\s*,\s*(?:debug|texmode_\w+))*|\.address_size\s+64)\b"
)
_LINKAGE = r"\s*(?:\.(?:visible|weak|common|(?P<extern>extern))\s+)*"
_FUNCTION = re.compile(
    rf"{_LINKAGE}\.(?P<kind>entry|func)\b\s*(?:\((?P<results>[^()]*)\)\s*)?(?P<name>{_NAME})\s*"
    r"(?:\((?P<parameters>[^()]*)\))?(?P<attributes>(?:\.pragma[^;]*;|[^{;])*)(?P<end>[{;])"
)
_MODULE_STATEMENT = re.compile(rf"{_LINKAGE}(?P<directive>\.\w+)[^;]*;")
_VARIABLE = re.compile(
    rf"{_LINKAGE}\.(?P<space>global|const|shared|local|param)\s*(?:\.align\s+(?P<alignment>{_COUNT})\s*)?\.(?P<type>\w+)\s+"
    r"(?:\.ptr\s*(?:\.global\s*)?(?:\.align\s+\d+\s+)?)?"  # a promise about a pointer, and every access is checked
    rf"(?P<name>{_NAME})\s*(?P<extents>(?:\[{_COUNT}?\]\s*)*)(?:=(?P<initialiser>[^;]*))?"
)
_STATEMENT = re.compile(r"\s*(?:([{}])|([\w$]+)\s*:(?!:)|([^;]*);)")
_REGISTERS = re.compile(r"\.reg\s*\.(\w+)\s+([^.]*)")
_REGISTER = re.compile(rf"\s*({_NAME})\s*(?:<({_COUNT})>\s*)?")
_INSTRUCTION = re.compile(r"(?:@(!?[%\w$]+) )?([a-z][\w.:]*) ?(.*)")
_MISSING_COMMA = re.compile(r"\w [\w%$]")
_OUTER_COMMA = re.compile(r",(?![^{(]*[})])(?![^\[]*\])")
_WORD = re.compile(r"(?<![.\w$%])[%\w$]+")


def parse(text: str, name: str | None = None) -> Kernel:
    """The entry of this name, or the module's first. Raises `Unknown` if it cannot be read."""
    text = _COMMENT_OR_DEBUGGING.sub(" ", text).rstrip()
    entries: dict[str, Function] = {}
    functions: dict[str, Function] = {}
    variables: dict[str, Variable] = {}
    position = 0
    while position < len(text):
        if header := _HEADER.match(text, position):
            position = header.end()
        elif head := _FUNCTION.match(text, position):
            position = head.end()
            if head["end"] == "{":
                function = _function(head)
                position = _Body(function).read(text, position)
                (entries if head["kind"] == "entry" else functions)[function.name] = function
        else:
            position = _read_module_statement(text, position, variables)
    entry = next(iter(entries.values()), None) if name is None else entries.get(name)
    if entry is None:
        raise Unknown("no kernel entry" if name is None else f"a kernel entry {name}")
    if entry.refusal:
        raise Unknown(entry.refusal)
    return Kernel(entry, functions, variables)


def _quoted(text: str) -> str:
    return f"`{' '.join(text[:200].split())[:60]}`"


def _read_module_statement(text: str, position: int, variables: dict[str, Variable]) -> int:
    """A variable that cannot be read is left out, which refuses the instructions that name it."""
    statement = _MODULE_STATEMENT.match(text, position)
    if statement is None or statement["directive"] not in (".global", ".const", ".shared", ".pragma"):
        line = text[position:].lstrip().partition("\n")[0]
        raise Unknown(f"the statement {_quoted(line)}")
    if variable := _variable(statement[0].removesuffix(";")):
        variables[variable.name] = variable
    return statement.end()


def _variable(text: str) -> Variable | None:
    parts = _VARIABLE.fullmatch(text)
    if parts is None or parts["type"] not in TYPES or parts["type"] == "pred":
        return None
    space = parts["space"]
    itemsize = TYPES[parts["type"]].itemsize
    initialiser = tuple(re.findall(r"[^\s,{}]+", parts["initialiser"] or ""))
    extents = re.findall(r"\[(\d*)\]", parts["extents"])
    size = itemsize * math.prod(int(extent or len(initialiser)) for extent in extents)
    is_dynamic = space == "shared" and extents == [""]
    if not is_dynamic and (parts["extern"] or not 0 < size <= _MOST_BYTES):
        return None
    if initialiser and (space not in ("global", "const") or len(extents) > 1 or len(initialiser) * itemsize > size):
        return None
    alignment = max(int(parts["alignment"] or 0), itemsize)
    return Variable(parts["name"], space, parts["type"], size, alignment, initialiser)


def _refuse(function: Function, what: str) -> None:
    function.refusal = function.refusal or what


def _function(head: re.Match[str]) -> Function:
    function = Function(head["name"])
    for group, declared in (("results", function.results), ("parameters", function.parameters)):
        listed = (head[group] or "").strip()
        for text in listed.split(",") if listed else ():
            variable = _variable(text)
            if variable is None or variable.space != "param":
                _refuse(function, f"the parameter {_quoted(text)}")
            else:
                declared.append(variable)
                function.variables[variable.name] = variable
    for attribute in re.split(r"(?=\.[a-z])", head["attributes"]):
        if attribute.strip():
            _read_attribute(function, attribute.strip())
    return function


def _read_attribute(function: Function, text: str) -> None:
    if along_x := re.fullmatch(rf"\.(reqntid|maxntid)\s+({_COUNT})(?:\s*,\s*1){{0,2}}", text):
        function.threads = int(along_x[2])
        function.fewer_threads = along_x[1] == "maxntid"
    elif text.split()[0] not in inert.DIRECTIVES and not re.fullmatch(r"\.reqnctapercluster\s+1(\s*,\s*1){0,2}", text):
        _refuse(function, f"the directive {_quoted(text)}")


@dataclass
class _Scope:
    """Inline assembly and calls declare the same names again and again, in braces."""

    suffix: str
    start: int  # its first instruction
    declared_at: dict[str, int] = field(default_factory=dict)  # for each name, the first instruction that can mean it


class _Body:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._scopes = [_Scope("", 0)]

    def read(self, text: str, position: int) -> int:
        """From after the opening brace. Returns the position after the closing one."""
        instructions = self._function.instructions
        label = None
        while self._scopes:
            statement = _STATEMENT.match(text, position)
            if statement is None:
                raise Unknown(f"the end of {self._function.name}")
            position = statement.end()
            brace, new_label, body = statement.groups()
            if body and body[0] != ".":
                instructions.append(_instruction(body))
            elif body:
                self._directive(body, label)
            elif new_label:
                self._label(new_label)
            elif brace == "{":
                self._scopes.append(_Scope(f"${position}", len(instructions)))
            elif brace:
                self._close(self._scopes.pop())
            label = new_label
        return position

    def _declare(self, name: str, start: int | None = None) -> str:
        scope = self._scopes[-1]
        scope.declared_at.setdefault(name, len(self._function.instructions) if start is None else start)
        return name + scope.suffix

    def _label(self, name: str) -> None:
        unique = self._declare(name, self._scopes[-1].start)
        if unique in self._function.labels:
            _refuse(self._function, f"a second label {name}")
        self._function.labels[unique] = len(self._function.instructions)

    def _directive(self, text: str, label: str | None) -> None:
        function = self._function
        directive = text.split()[0]
        if registers := _REGISTERS.fullmatch(text):
            for name in registers[2].split(","):
                self._register(name, registers[1])
        elif directive == ".branchtargets" and label:
            targets = text.removeprefix(directive).split(",")
            function.branch_targets[label + self._scopes[-1].suffix] = tuple(map(str.strip, targets))
        elif (variable := _variable(text)) and variable.space in ("local", "param", "shared") and variable.size:
            unique = self._declare(variable.name)
            function.variables[unique] = variable._replace(name=unique)
        elif directive != ".pragma":
            _refuse(function, f"the directive {_quoted(text)}")

    def _register(self, text: str, type_: str) -> None:
        function = self._function
        parts = _REGISTER.fullmatch(text)
        if parts and parts[2] is None:
            function.registers[self._declare(parts[1])] = type_
        elif parts and len(self._scopes) == 1:
            function.families[parts[1]] = (type_, int(parts[2]))
        elif parts and int(parts[2]) <= _MOST_SCOPED_REGISTERS:
            for number in range(int(parts[2])):
                function.registers[self._declare(f"{parts[1]}{number}")] = type_
        else:
            _refuse(function, f"the register {_quoted(text)}")

    def _close(self, scope: _Scope) -> None:
        if not scope.suffix or not scope.declared_at:
            return
        instructions = self._function.instructions
        for index in range(scope.start, len(instructions)):
            instructions[index] = _renamed(instructions[index], index, scope)
        for name, targets in self._function.branch_targets.items():
            if name.endswith(scope.suffix):
                local = tuple(target + scope.suffix if target in scope.declared_at else target for target in targets)
                self._function.branch_targets[name] = local


def _renamed(instruction: Instruction, index: int, scope: _Scope) -> Instruction:
    def unique(word: re.Match[str]) -> str:
        return word[0] + scope.suffix if scope.declared_at.get(word[0], math.inf) <= index else word[0]

    def renamed(operand: Operand) -> Operand:
        if isinstance(operand, str):
            return _WORD.sub(unique, operand)
        return tuple(_WORD.sub(unique, part) for part in operand)

    guard = instruction.guard and _WORD.sub(unique, instruction.guard)
    return instruction._replace(guard=guard, operands=tuple(map(renamed, instruction.operands)))


@functools.lru_cache(maxsize=1 << 14)  # Kernels from one compiler have many lines in common.
def _instruction(body: str) -> Instruction:
    """Text that is no instruction gets an opcode that nothing knows."""
    text = " ".join(body.split())
    parts = _INSTRUCTION.fullmatch(text)
    if parts is None or _MISSING_COMMA.search(parts[3]):
        return Instruction(None, _quoted(text), (), (), text)
    guard, name, rest = parts.groups()
    opcode, *modifiers = name.split(".")
    rest = rest.replace(" ", "")
    if "{" in rest or opcode == "call":
        brackets = "()" if opcode == "call" else "{}"
        operands = tuple(_operand(each, brackets) for each in _OUTER_COMMA.split(rest))
    else:
        operands = tuple(rest.split(",")) if rest else ()
    return Instruction(guard, opcode, tuple(modifiers), operands, text)


def _operand(text: str, brackets: str) -> Operand:
    if text[:1] + text[-1:] != brackets:
        return text
    return tuple(text[1:-1].split(",")) if text != brackets else ()
