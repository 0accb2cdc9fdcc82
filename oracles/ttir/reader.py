"""From the text that Triton prints, with or without locations, to a checked `Module`.

The reader is closed. Each operation (`rules.py`), attribute (`attributes.py`) and type (`tokens.py`) is modelled, or
known to have no meaning, or else refuses the function that holds it and those that call that one.
"""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from . import attributes
from .bodies import BodyReader, Declared, declared, expect, label_arguments
from .branches import check_dominance, drop_unreachable
from .locations import Locations
from .syntax import Function, Module, Parameter, Type, Unmodelled, Unreadable, walk
from .tokens import SPLIT, Tokens, cut, located, read_types, require, spelled, split, statements, texts, tree

_MODULES = ("module", "builtin.module", '"builtin.module"')
_FUNCTIONS = ("tt.func", "func.func")
_VISIBILITIES = ("public", "private", "nested")


@functools.lru_cache(maxsize=8)
def read(text: str) -> Module:
    """Raises `Unreadable`, with the line, if the text is malformed; or `Unmodelled`, if no kernel has a meaning.

    If only some have none, `Module.kernel` raises for those.
    """
    module = read_functions(text)
    for refusal in module.refused.values():
        if not isinstance(refusal, Unmodelled):
            raise refusal
    if module.public and all(name in module.refused for name in module.public):
        raise module.refused[module.public[0]]
    return module


def read_functions(text: str, deadline: float = math.inf) -> Module:
    """Like `read`, but any fault inside a function goes into `Module.refused`.

    Raises `TimeoutError` once `time.monotonic()` is past `deadline`.
    """
    reader = _Reader(deadline)
    for part in _texts(statements(tree(text.removeprefix("\ufeff"), deadline))):
        reader.read(part)
    if not reader.module.functions and not reader.module.refused:
        raise Unreadable(1, "there is no tt.func")
    return reader.module


def _texts(lines: Sequence[Tokens]) -> list[list[Tokens]]:
    parts: list[list[Tokens]] = [[]]
    for statement in lines:
        if texts(statement) == [SPLIT]:
            parts.append([])
        else:
            parts[-1].append(statement)
    return parts


class _Header(NamedTuple):
    parameters: list[Declared]
    results: list[Type]
    body: Sequence[Tokens]


def _generic_parts(tokens: Tokens) -> tuple[dict[str, Tokens], Tokens]:
    """The attributes and the region of `"name"() <{...}> ({...}) {...} : () -> ()`."""
    found: dict[str, Tokens] = {}
    regions = []
    head, signature = cut(tokens[1:], ":")
    require(spelled(signature) == "()->()", tokens[0].line, f"{tokens[0].text} must end with `: () -> ()`")
    for token in head:
        groups = [token] if token.text == "{" else [inner for inner in token.inside if inner.text != "\n"]
        is_known = token.text in ("(", "<", "{") and set(texts(groups)) <= {"{"}
        require(is_known, token.line, f"{tokens[0].text} does not expect `{token.spelled()[:40]}`")
        for group in groups:
            if token.text == "(":
                regions.append(group.inside)
            else:
                found |= attributes.entries(group.inside)
    require(len(regions) == 1, tokens[0].line, f"{tokens[0].text} needs one region")
    return found, regions[0]


def _symbol(tokens: Tokens) -> tuple[str, bool]:
    """A function's name, and whether it is public."""
    if tokens[0].text.strip('"') in _FUNCTIONS and tokens[0].text[0] == '"':
        found, _ = _generic_parts(tokens)
        quoted = found.get("sym_name", ())
        name = quoted[0].text.strip('"') if len(quoted) == 1 else ""
        public = spelled(found.get("sym_visibility", ())) != '"private"'
    else:
        name = next((token.text[1:].strip('"') for token in tokens if token.text[0] == "@"), "")
        public = texts(tokens[1:2]) != ["private"]
    require(name, tokens[0].line, f"expected `module` or `tt.func @name`, not `{tokens[0].text[:40]}`")
    return name, public


def _results(tokens: Tokens) -> list[Type]:
    if any("{" in texts(token.inside) for token in tokens if token.text == "("):
        raise Unmodelled(tokens[0].line, "an attribute on a function's result")
    return read_types(tokens)


def _custom_header(tokens: Tokens) -> _Header:
    line = tokens[0].line
    rest = tokens[2:] if tokens[1].text in _VISIBILITIES else tokens[1:]
    require(len(rest) > 1 and rest[0].text[0] == "@" and rest[1].text == "(", line, "expected `tt.func @name(...)`")
    if rest[-1].text != "{" or rest[-2].text == "attributes":
        raise Unmodelled(line, "a function with no body")
    signature, dictionary = cut(rest[2:-1], "attributes")
    shaped = texts(signature[:1]) in ([], ["->"]) and texts(dictionary) in ([], ["{"])
    require(shaped, line, "expected `-> types attributes {...}` before the body")
    if dictionary:
        attributes.read_attributes(attributes.FUNCTION, line, attributes.entries(dictionary[0].inside))
    return _Header(declared(rest[1].inside), _results(signature[1:]), statements(rest[-1].inside))


def _generic_header(tokens: Tokens) -> _Header:
    line = tokens[0].line
    found, region = _generic_parts(tokens)
    body = statements(region)
    if not body:
        raise Unmodelled(line, "a function with no body")
    parameters = label_arguments(body.pop(0)) if body[0][0].text[0] == "^" else []
    if "arg_attrs" in found:
        listed = found.pop("arg_attrs")
        dictionaries = split(listed[0].inside) if texts(listed) == ["["] else []
        shaped = [texts(item) for item in dictionaries] == [["{"]] * len(parameters)
        require(shaped, line, "`arg_attrs` needs one dictionary for each parameter")
        for at, (dictionary,) in enumerate(dictionaries):
            hints = attributes.read_attributes(attributes.PARAMETER, line, attributes.entries(dictionary.inside))
            parameters[at] = parameters[at]._replace(hints=hints)
    taken, results = map(read_types, cut(found.pop("function_type", ()), "->"))
    require(taken == [parameter.type for parameter in parameters], line, "the parameters are not of `function_type`")
    others = [entry for entry in found.items() if entry[0] not in ("sym_name", "sym_visibility")]
    attributes.read_attributes(attributes.FUNCTION, line, others)
    return _Header(parameters, results, body)


def _module_parts(tokens: Tokens) -> tuple[list[tuple[str, Tokens]], Tokens]:
    """A module's attributes and its body."""
    if tokens[0].text[0] == '"':
        found, body = _generic_parts(tokens)
        return [entry for entry in found.items() if entry[0] != "sym_name"], body
    rest = tokens[2:] if tokens[1:] and tokens[1].text[0] == "@" else tokens[1:]
    require(texts(rest) in (["{"], ["attributes", "{", "{"]), tokens[0].line, "expected `module attributes {} {}`")
    return attributes.entries(rest[1].inside) if len(rest) > 1 else [], rest[-1].inside


class _Reader:
    def __init__(self, deadline: float) -> None:
        self._bodies = BodyReader(deadline)
        self._name_counts = Counter[str]()
        self.module = Module({}, self._bodies.types)

    def read(self, lines: Sequence[Tokens]) -> None:
        """One text of a file."""
        self._bodies.locations = Locations()
        self._members(lines, None)
        self._bodies.locations.resolve()

    def _members(self, lines: Sequence[Tokens], refusal: Unreadable | None) -> None:
        """What one module holds. `refusal` is that of the module itself."""
        keys: dict[str, str] = {}  # from each function's name in the text to its name in `Module`
        for statement in lines:
            tokens, location = located(statement)
            first = tokens[0]
            if first.text[0] in "#!" and texts(tokens[1:2]) == ["="]:
                self._bodies.locations.aliases[first.text] = location
            elif first.text in _MODULES:
                self._module(tokens, refusal)
            else:
                name, public = _symbol(tokens)
                require(name not in keys, first.line, f"@{name[:40]} is defined twice")
                keys[name] = self._new_key(name)
                self._add(keys[name], tokens, refusal, public=public)
        self._link(keys)

    def _module(self, tokens: Tokens, refusal: Unreadable | None) -> None:
        written, body = _module_parts(tokens)
        try:
            attributes.read_attributes(attributes.MODULE, tokens[0].line, written)
        except Unmodelled as unknown:
            refusal = unknown
        self._members(statements(body), refusal)

    def _new_key(self, name: str) -> str:
        key = name
        while key in self.module.functions or key in self.module.refused:
            self._name_counts[name] += 1
            key = f"{name}#{self._name_counts[name] + 1}"
        return key

    def _add(self, key: str, tokens: Tokens, refusal: Unreadable | None, *, public: bool) -> None:
        if public:
            self.module.public.append(key)
        if refusal:
            self.module.refused[key] = refusal
            return
        try:
            self.module.functions[key] = self._function(key, tokens, public=public)
        except Unreadable as problem:
            self.module.refused[key] = problem

    def _function(self, key: str, tokens: Tokens, *, public: bool) -> Function:
        kind = tokens[0]
        if kind.text.strip('"') not in _FUNCTIONS:
            require("." in kind.text, kind.line, f"expected `module` or `tt.func`, not `{kind.text[:40]}`")
            raise Unmodelled(kind.line, kind.text[:60])
        header = _generic_header(tokens) if kind.text[0] == '"' else _custom_header(tokens)
        parameters = []
        for name, type_, hints in header.parameters:
            if hints and type_.window:
                raise Unmodelled(name.line, "a hint on a block pointer or a descriptor")
            divisibility = 1 if type_.shape else hints.get("tt.divisibility", (1,))[0]
            parameters.append(Parameter(name.text[1:], type_, divisibility))
        blocks = self._bodies.blocks(kind.line, *header)
        hints = tuple(parameter.hints for parameter in header.parameters)
        function = Function(key, kind.line, public, tuple(parameters), tuple(header.results), blocks, hints)
        if len(blocks) > 1:
            check_dominance(function)
            drop_unreachable(function)
        return function

    def _link(self, keys: dict[str, str]) -> None:
        """Check the calls within one module, and refuse what calls a function that is refused."""
        functions = self.module.functions
        refused = self.module.refused
        callers: defaultdict[str, list[str]] = defaultdict(list)
        for function in [functions[key] for key in keys.values() if key in functions]:
            try:
                for callee in self._resolve_calls(function, keys):
                    callers[callee].append(function.name)
            except Unreadable as problem:
                refused[function.name] = problem
        pending = [key for key in keys.values() if key in refused]
        while pending:
            key = pending.pop()
            functions.pop(key, None)
            for caller in callers[key]:
                if caller not in refused:
                    refused[caller] = refused[key]
                    pending.append(caller)

    def _resolve_calls(self, function: Function, keys: dict[str, str]) -> list[str]:
        called = []
        for op in walk(list(function.blocks.values())):
            if op.name == "tt.call":
                require(op.attrs.get("callee") in keys, op.line, "the function that is called is not defined")
                called.append(keys[op.attrs["callee"]])
                op.attrs = {**op.attrs, "callee": called[-1]}
                if callee := self.module.functions.get(called[-1]):
                    expect(op, self._bodies.types_of(op.operands), [parameter.type for parameter in callee.parameters])
                    expect(op, self._bodies.types_of(op.results), callee.results)
        return called
