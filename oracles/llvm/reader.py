"""LLVM IR text as a module. A function is read when it is first asked for, so its faults affect no other."""

import functools
import re
from collections.abc import Callable, Collection

from .layout import Layout
from .syntax import CASTS, Function, Global, Instruction, Operand, Outside, Type
from .tokens import Tokens, integer, split
from .words import BINARY

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_DEFINITION = re.compile(rf"^define [^@\n]*@({_NAME})\(.*\{{\n(?:.*\n)*?\}}$", re.MULTILINE)
_DECLARATION = re.compile(rf"^declare [^@\n]*@({_NAME})\(.*", re.MULTILINE)
_NAMED = re.compile(rf"^(?:attributes )?([%@!#]{_NAME}) = (?:type |distinct )?(.*)", re.MULTILINE)
_LABEL = re.compile(rf"({_NAME}):")
_CASES = re.compile(r"\[\n(?:.*\n)*? *\]")
_DATA_LAYOUT = re.compile(r'^target datalayout = "(.*)"', re.MULTILINE)
_CLANG_VERSION = re.compile(r'^!\d+ = !\{!"[^"]*clang version (\d+)', re.MULTILINE)


def _pair(tokens: Tokens, made: Instruction) -> None:
    made.type = tokens.type()
    first = tokens.value(made.type)
    tokens.expect(",")
    made.operands = [Operand(made.type, first), Operand(made.type, tokens.value(made.type))]


def _list(tokens: Tokens, made: Instruction) -> None:
    made.operands = [tokens.operand(), *tokens.further_operands()]
    made.type = made.operands[1 if made.opcode == "select" else 0].type
    while made.opcode.endswith("value") and tokens.peek(1).isdigit():
        tokens.expect(",")
        made.indices.append(int(tokens.next()))


def _cast(tokens: Tokens, made: Instruction) -> None:
    made.operands = [tokens.operand()]
    tokens.expect("to")
    made.type = tokens.type()


def _typed(tokens: Tokens, made: Instruction) -> None:
    made.type = tokens.type()
    made.operands = tokens.further_operands()


def _return(tokens: Tokens, made: Instruction) -> None:
    made.type = tokens.type()
    if made.type.kind != "void":
        made.operands = [Operand(made.type, tokens.value(made.type))]


def _phi(tokens: Tokens, made: Instruction) -> None:
    made.type = tokens.type()
    while tokens.take("["):
        made.operands.append(Operand(made.type, tokens.value(made.type)))
        tokens.expect(",")
        made.labels.append(tokens.next())
        tokens.expect("]")
        tokens.take(",")


def _branch(tokens: Tokens, made: Instruction) -> None:
    def target() -> None:
        tokens.take(",")
        tokens.expect("label")
        made.labels.append(tokens.next())

    if tokens.peek() != "label":
        made.operands = [tokens.operand()]
    target()
    if made.opcode == "switch":
        tokens.expect("[")
        while not tokens.take("]"):
            tokens.type()
            made.indices.append(integer(tokens.next()))
            target()
    elif made.operands:
        target()


def _call(tokens: Tokens, made: Instruction) -> None:
    made.type = tokens.type()
    if tokens.peek() == "(":
        raise Outside("a call with a variable number of arguments")
    made.labels = [tokens.next()]
    if not made.labels[0].startswith("@"):
        raise Outside(f"a call through {made.labels[0]}")
    if made.labels[0].startswith("@llvm.dbg."):  # Its operands are metadata.
        tokens.group()
    else:
        tokens.expect("(")
        made.operands = tokens.listed(")", tokens.operand)
    made.attributes = tokens.attributes(lambda: tokens.peek() in ("", ",", "["))
    if tokens.take("["):
        raise Outside(f"the operand bundle {tokens.peek()}")


_FORMS: dict[str, Callable[[Tokens, Instruction], None]] = {
    **dict.fromkeys((*BINARY, "icmp"), _pair),
    **dict.fromkeys(("store", "select", "freeze", "insertvalue", "extractvalue"), _list),
    **dict.fromkeys(("insertelement", "extractelement", "shufflevector"), _list),
    **dict.fromkeys(CASTS, _cast),
    **dict.fromkeys(("alloca", "load", "getelementptr"), _typed),
    **dict.fromkeys(("br", "switch"), _branch),
    "ret": _return,
    "phi": _phi,
    "call": _call,
}


def _instruction(tokens: Tokens) -> Instruction:
    made = Instruction("", tokens.text.strip())
    try:
        if tokens.peek(1) == "=":
            made.result = tokens.next()
            tokens.next()
        if marker := tokens.take("tail", "musttail", "notail"):
            made.flags[marker] = []
        made.opcode = tokens.next()
        if made.opcode in _FORMS:
            made.flags |= tokens.attributes(tokens.at_type)
            _FORMS[made.opcode](tokens, made)
        elif made.opcode != "unreachable":
            return made
        made.flags |= tokens.rest()
    except Outside as outside:
        made.refusal = str(outside)
    except (ValueError, LookupError):
        made.refusal = f"the line `{made.text[:80]}`"
    return made


class Module:
    def __init__(self, text: str) -> None:
        self._definitions = {found[1].strip('"'): found[0] for found in _DEFINITION.finditer(text)}
        self._declarations = {found[1].strip('"'): found[0] for found in _DECLARATION.finditer(text)}
        self._named = dict(_NAMED.findall(text))
        layout = _DATA_LAYOUT.search(text)
        self._data_layout = layout[1] if layout else ""
        version = _CLANG_VERSION.search(text)
        self.clang_version = int(version[1]) if version else None
        self.function = functools.cache(self._function)
        self.named_type = functools.cache(lambda name: self._tokens(self._text_of(name)).type())
        self.metadata = functools.cache(self._metadata)

    @property
    def function_names(self) -> Collection[str]:
        """Of the functions that have a body."""
        return self._definitions.keys()

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout(self._data_layout)

    def is_declared(self, name: str) -> bool:
        return name in self._declarations

    def type_of(self, tokens: list[str]) -> Type:
        return self._tokens(" ".join(tokens)).type()

    def variable(self, name: str) -> Global:
        tokens = self._tokens(self._text_of(name))
        flags = tokens.attributes(tokens.at_type)
        if "constant" not in flags or "external" in flags:
            raise Outside(f"the variable {name}")
        content = tokens.operand()
        return Global(content, flags | tokens.rest())

    def _tokens(self, text: str) -> Tokens:
        return Tokens(text, self._text_of, self.named_type)

    def _text_of(self, name: str) -> str:
        if name not in self._named:
            raise Outside(f"the name {name}")
        return self._named[name]

    def _metadata(self, name: str) -> list[str]:
        """The operands of a node, without their types."""
        text = self._text_of(name)
        if not text.startswith("!{"):
            raise Outside(f"the metadata {text[:40]}")
        return [each for each in split(text)[2:-1] if not re.fullmatch(r",|i\d+", each)]

    def _function(self, name: str) -> Function:
        text = self._definitions.get(name) or self._declarations.get(name)
        if text is None:
            raise Outside(f"a call of {name}")
        head, *lines = _CASES.sub(lambda cases: cases[0].replace("\n", " "), text).splitlines()
        tokens = self._tokens(head.removesuffix("{"))
        tokens.next()
        function = Function(name, [], {}, flags=tokens.attributes(tokens.at_type))
        function.type = tokens.type()
        tokens.next()
        tokens.expect("(")
        function.parameters = tokens.listed(")", tokens.operand)
        function.attributes = tokens.rest()
        # An entry with no label has the first free number.
        block = f"%{sum(str(each.value)[1:].isdigit() for each in function.parameters)}"
        for line in lines[:-1]:
            if label := _LABEL.match(line):
                block = f"%{label[1]}"
            elif line.strip() and not line.lstrip().startswith((";", "#dbg_")):
                function.blocks.setdefault(block, []).append(_instruction(self._tokens(line)))
        return function


@functools.lru_cache(maxsize=8)
def parse(text: str) -> Module:
    return Module(text)
