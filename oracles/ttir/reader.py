"""From the text that Triton prints, with or without locations, to a checked `Module`."""

import functools
import math
import re
import time
from collections import ChainMap
from collections.abc import Sequence
from pathlib import PurePath

from . import rules
from .syntax import Block, Function, Module, Op, Parameter, Type, Unmodelled, Unreadable, walk
from .tokens import MAX_DEPTH, Token, attributes, literal, read_type, read_types, split, statements, tree

Tokens = Sequence[Token]
Scope = ChainMap[str, int]
_MAX_NESTING = 24


@functools.lru_cache(maxsize=8)
def read(text: str) -> Module:
    """Raises `Unreadable`, or its subclass `Unmodelled`, with the line."""
    module = read_functions(text)
    for refusal in module.refused.values():
        if not isinstance(refusal, Unmodelled) or set(module.public) <= set(module.refused):
            raise refusal
    return module


def read_functions(text: str, deadline: float = math.inf) -> Module:
    """Like `read`, but a function's fault goes into `Module.refused`. Raises `TimeoutError` past `deadline`."""
    reader = _Reader(deadline)
    reader.top(tree(text.removeprefix("\ufeff")))
    if not reader.module.functions and not reader.module.refused:
        raise Unreadable(1, "there is no tt.func")
    reader.finish()
    return reader.module


def _located(tokens: Tokens) -> tuple[Tokens, Tokens]:
    """Without a closing `loc(...)`, and what that holds."""
    if len(tokens) > 2 and (tokens[-2].text, tokens[-1].text) == ("loc", "("):
        return tokens[:-2], tokens[-1].inside
    return tokens, ()


def _cut(tokens: Tokens, *marks: str) -> tuple[Tokens, Tokens]:
    at = next((i for i, each in enumerate(tokens) if each.text in marks), len(tokens))
    return tokens[:at], tokens[at + 1 :]


def _groups(tokens: Tokens, bracket: str) -> list[Tokens]:
    return [each.inside for each in tokens if each.text == bracket]


def _require(condition: object, line: int, problem: str) -> None:
    if not condition:
        raise Unreadable(line, problem)


class _Reader:
    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self.module = Module({}, [])
        self._aliases: dict[str, Tokens] = {}
        self._sources: dict[str, str] = {}
        self._locations: list[tuple[Op, Tokens]] = []
        self._blocks = 0

    def top(self, tokens: Tokens) -> None:
        for statement in statements(tokens):
            first = statement[0]
            if first.text[0] == "#" and len(statement) > 2:
                self._aliases[first.text] = _located(statement)[1]
            elif first.text in ("module", "builtin.module") and _groups(statement, "{"):
                self.top(_groups(statement, "{")[-1])
            elif first.text == "tt.func":
                name = next((each.text[1:].strip('"') for each in statement if each.text[0] == "@"), "")
                if [each.text for each in statement[1:2]] != ["private"]:
                    self.module.public.append(name)
                try:
                    self._function(_located(statement)[0])
                except Unreadable as refusal:
                    self.module.refused[name] = refusal
            else:
                raise Unreadable(first.line, f"expected `module` or `tt.func`, not `{first.text[:40]}`")

    def finish(self) -> None:
        """What may be used before it is defined: locations and functions."""
        for op, location in self._locations:
            op.source = self._source(location, 0)
        for op in self.module.ops():
            if op.name == "tt.call":
                callee = self.module.functions.get(op.attrs.get("callee", ""))
                if op.attrs.get("callee") in self.module.refused:
                    raise self.module.refused[op.attrs["callee"]]
                _require(callee, op.line, "the function that is called is not defined")
                assert callee is not None
                self._expect(op, op.operands, [each.type for each in callee.parameters])
                self._expect(op, op.results, callee.results)

    def _source(self, tokens: Tokens, depth: int) -> str:
        """The innermost frame that is not in Triton's own library."""
        for at, token in enumerate(tokens if depth < MAX_DEPTH else ()):
            if token.text in self._aliases:
                if token.text not in self._sources:
                    self._sources[token.text] = ""  # An alias may name itself.
                    self._sources[token.text] = self._source(self._aliases[token.text], depth + 1)
                found = self._sources[token.text]
            elif token.text[0] == '"' and [each.text for each in tokens[at + 1 : at + 2]] == [":"] and tokens[at + 2 :]:
                escaped = token.text[1:-1].encode(errors="replace")
                path = re.sub(rb"\\([0-9A-F]{2})", lambda m: bytes([int(m[1], 16)]), escaped).decode(errors="replace")
                found = "" if "/triton/language/" in path else f"{PurePath(path).name}:{tokens[at + 2].text}"
            else:
                found = self._source(token.inside, depth + 1)
            if found:
                return found
        return ""

    def _define(self, scope: Scope, name: Token, type_: Type) -> int:
        _require(
            name.text[0] == "%" and name.text not in scope.maps[0], name.line, f"`{name.text[:40]}` is not a new name"
        )
        self.module.types.append(type_)
        scope[name.text] = len(self.module.types) - 1
        return scope[name.text]

    def _uses(self, scope: Scope, tokens: Tokens) -> tuple[int, ...]:
        found: list[int] = []
        for token in tokens:
            if token.text in ("(", "["):
                found += self._uses(scope, token.inside)
            elif token.text[0] == "%":
                name = token.text.removesuffix("#0")
                _require(name in scope, token.line, f"{token.text[:40]} is not defined")
                found.append(scope[name])
        return tuple(found)

    def _types(self, values: Sequence[int]) -> list[Type]:
        return [self.module.types[each] for each in values]

    def _expect(self, op: Op, values: Sequence[int], types: Sequence[Type]) -> None:
        if self._types(values) != list(types):
            found, wanted = (", ".join(map(str, each))[:100] for each in (self._types(values), types))
            raise Unreadable(op.line, f"{op.name} has ({found}) in place of ({wanted})")

    def _declared(self, tokens: Tokens) -> list[tuple[Token, Type, dict[str, object]]]:
        found = []
        for part in split(tokens):
            rest = _located(part)[0][2:]
            _require(rest and rest[0].text != "{" and part[1].text == ":", part[0].line, "expected `%name: type`")
            hints = [each for group in _groups(rest, "{") for each in group]
            found.append((part[0], read_type([each for each in rest if each.text != "{"]), attributes(hints)))
        return found

    def _function(self, tokens: Tokens) -> None:
        line, names = tokens[0].line, [each.text[1:].strip('"') for each in tokens if each.text[0] == "@"]
        _require(names and _groups(tokens, "(") and tokens[-1].text == "{", line, "a function needs a name and a body")
        _require(names[0] not in self.module.functions, line, f"@{names[0][:40]} is defined twice")
        declared, scope = self._declared(_groups(tokens, "(")[0]), Scope()
        arguments = tuple(self._define(scope, name, type_) for name, type_, _ in declared)
        parameters = []
        for name, type_, hints in declared:
            divisor = hints.get("tt.divisibility")
            parameters.append(Parameter(name.text[1:], type_, divisor if type(divisor) is int and divisor > 0 else 1))
        results = tuple(read_types(_cut(_cut(tokens[:-1], "->")[1], "attributes")[0]))
        blocks = {"": (block := Block(self._path(()), arguments, []))}
        for statement in statements(tokens[-1].inside):
            if statement[0].text[0] == "^":
                _require(statement[0].text not in blocks, statement[0].line, "a label is used twice")
                block = blocks[statement[0].text] = Block(
                    self._path(blocks[""].path), self._label(scope, statement), []
                )
            else:
                self._append(block, scope, statement)
        for block in blocks.values():
            last = block.ops[-1] if block.ops else Op("nothing", line)
            _require(
                last.name in ("tt.return", "cf.br", "cf.cond_br"), last.line, "a block ends with no return or branch"
            )
            if last.name == "tt.return":
                self._expect(last, last.operands, results)
            for label, passed in last.jumps:
                _require(label in blocks, last.line, f"{label[:40]} is not defined")
                self._expect(last, passed, self._types(blocks[label].arguments))
        public = tokens[1].text != "private"
        self.module.functions[names[0]] = Function(names[0], line, public, tuple(parameters), results, blocks)

    def _path(self, parent: tuple[int, ...]) -> tuple[int, ...]:
        self._blocks += 1
        return (*parent, self._blocks - 1)

    def _label(self, scope: Scope, tokens: Tokens) -> tuple[int, ...]:
        declared = [each for group in _groups(tokens, "(") for each in self._declared(group)]
        return tuple(self._define(scope, name, type_) for name, type_, _ in declared)

    def _region(
        self, op: Op, parent: Block, scope: Scope, tokens: Tokens, named: Sequence[tuple[Token, Type]], ending: str
    ) -> Block:
        _require(len(parent.path) < _MAX_NESTING, op.line, f"regions are nested more than {_MAX_NESTING} deep")
        scope, lines = scope.new_child(), statements(tokens)
        arguments = tuple(self._define(scope, name, type_) for name, type_ in named)
        if lines and lines[0][0].text[0] == "^":
            arguments += self._label(scope, lines.pop(0))
        block = Block(self._path(parent.path), arguments, [])
        for statement in lines:
            if statement[0].text[0] == "^":
                raise Unmodelled(statement[0].line, f"a second block inside {op.name}")
            self._append(block, scope, statement)
        if ending == "scf.yield" and not (block.ops and block.ops[-1].name in rules.ENDINGS):
            block.ops.append(Op(ending, op.line))
        _require(block.ops and block.ops[-1].name == ending, op.line, f"a region of {op.name} must end with {ending}")
        return block

    def _append(self, block: Block, scope: Scope, statement: Tokens) -> None:
        tokens, location = _located(statement)
        if time.monotonic() > self._deadline:
            raise TimeoutError
        line, names = tokens[0].line, []
        if tokens[0].text[0] == "%":
            left, tokens = _cut(tokens, "=")
            for name, *more in split(left):
                count = literal(more[1:]) if more[1:] else 1
                _require(type(count) is int and 0 < count < 1000, line, "expected a number of results")
                names += [name, *(Token(f"{name.text}#{i}", line) for i in range(1, count))]
        _require(tokens and re.fullmatch(r'"?\w+\.[\w.]+"?', tokens[0].text), line, "expected an operation")
        op = Op(tokens[0].text.strip('"'), line)
        if not rules.is_known(op.name):
            raise Unmodelled(line, op.name[:60])
        _require(not (block.ops and block.ops[-1].name in rules.ENDINGS), line, "the block has already ended")
        structured = {"scf.for": self._for, "scf.if": self._if, "scf.while": self._while}
        types = structured.get(op.name, self._plain)(op, block, scope, tokens[1:])
        _require(len(names) == len(types) or not names, line, f"{op.name} has {len(types)} results, not {len(names)}")
        names = names or [Token(f"% {len(self.module.types)} {i}", line) for i in range(len(types))]
        op.results = tuple(self._define(scope, name, type_) for name, type_ in zip(names, types, strict=True))
        block.ops.append(op)
        self._locations.append((op, location))

    def _plain(self, op: Op, block: Block, scope: Scope, tokens: Tokens) -> Sequence[Type]:
        head, tail = _cut(tokens, ":")
        if op.name == "tt.print":  # Its operands stand between two colons.
            return []
        dictionaries = [*_groups(head, "{"), *(each for outer in _groups(head, "<") for each in _groups(outer, "{"))]
        attrs = {name: value for each in dictionaries for name, value in attributes(each).items()}
        texts = [each.text for each in head] + [""] * 2
        for at, word in enumerate(texts):
            if texts[at + 1 : at + 2] == ["="]:
                attrs[word] = texts[at + 2]
            elif word[:1] in ("@", '"'):
                attrs["callee" if word[0] == "@" else "text"] = word.lstrip("@").strip('"')
        op.attrs, op.words = attrs, tuple(word for word in texts if word[:1].isalpha())
        if op.name == "arith.constant":
            spelled = [each for each in head if each.text != "{"]
            _require(spelled, op.line, "a constant needs a value")
            attrs["value"] = literal([Token("[", op.line, spelled)])
        if op.name.startswith("cf."):
            return self._jump(op, scope, head)
        op.operands = self._uses(scope, head)
        if op.name in rules.ENDINGS:
            return []
        before, after = _cut(tail, "->", "to")
        results = read_types(after)
        if op.name == "tt.call":
            return results
        given = self._types(op.operands)
        types = rules.result_types(op, given, read_types(before) + results, results)
        if op.name in ("tt.reduce", "tt.scan"):
            bodies = [each for outer in _groups(head, "(") for each in _groups(outer, "{")]
            _require(bodies, op.line, f"{op.name} needs a region")
            op.regions = (body := self._region(op, block, scope, bodies[0], (), f"{op.name}.return"),)
            elements = [Type(each.element) for each in given]
            self._expect(op, body.arguments, elements * 2)
            self._expect(op, body.ops[-1].operands, elements)
            for inner in walk([body]):
                if inner.name in rules.LOADS | rules.WRITES:
                    raise Unmodelled(inner.line, f"{inner.name} inside {op.name}")
        return types

    def _jump(self, op: Op, scope: Scope, head: Tokens) -> Sequence[Type]:
        parts, conditional = split(head), op.name == "cf.cond_br"
        _require(len(parts) == 1 + 2 * conditional, op.line, f"{op.name} has the wrong number of successors")
        op.operands = self._uses(scope, parts[0]) if conditional else ()
        self._expect(op, op.operands, [rules.BOOL] * conditional)
        op.jumps = tuple((part[0].text, self._uses(scope, part[1:])) for part in parts[conditional:])
        return []

    def _carried(self, op: Op, scope: Scope, tokens: Tokens) -> list[tuple[Token, Type]]:
        """`%name = %initial, ...`, which add to the op's operands."""
        pairs = split(tokens)
        _require(all(len(each) == 3 and each[2].text[0] == "%" for each in pairs), op.line, "expected `%name = %value`")
        initial = self._uses(scope, [each[2] for each in pairs])
        op.operands += initial
        return [(pair[0], type_) for pair, type_ in zip(pairs, self._types(initial), strict=True)]

    def _for(self, op: Op, block: Block, scope: Scope, tokens: Tokens) -> Sequence[Type]:
        texts, bodies = [each.text for each in tokens], _groups(tokens, "{")
        if texts[:1] == ["unsigned"]:
            raise Unmodelled(op.line, "an unsigned scf.for")
        _require(bodies and texts[1:6:2] == ["=", "to", "step"], op.line, "expected `%i = %a to %b step %c { ... }`")
        op.operands = self._uses(scope, tokens[2:7:2])
        counter = self._types(op.operands)[0] if op.operands else rules.INT32
        self._expect(
            op, op.operands, [Type(counter.element if counter.kind == "integer" and counter.bits > 1 else "i32")] * 3
        )
        carried = self._carried(op, scope, tokens[8].inside if texts[7:9] == ["iter_args", "("] else ())
        op.regions = (body := self._region(op, block, scope, bodies[0], [(tokens[0], counter), *carried], "scf.yield"),)
        types = [type_ for _, type_ in carried]
        self._expect(op, body.arguments, [counter, *types])
        self._expect(body.ops[-1], body.ops[-1].operands, types)
        return types

    def _if(self, op: Op, block: Block, scope: Scope, tokens: Tokens) -> Sequence[Type]:
        first, second = _cut(tokens, "else")
        _require(_groups(first, "{"), op.line, "scf.if needs a region")
        op.operands, types = self._uses(scope, first[:1]), read_types(_cut(_cut(first, "{")[0], "->")[1])
        self._expect(op, op.operands, [rules.BOOL])
        bodies = _groups(first, "{")[0], [*_groups(second, "{"), ()][0]
        op.regions = tuple(self._region(op, block, scope, each, (), "scf.yield") for each in bodies)
        for region in op.regions:
            self._expect(op, region.arguments, [])
            self._expect(region.ops[-1], region.ops[-1].operands, types)
        return types

    def _while(self, op: Op, block: Block, scope: Scope, tokens: Tokens) -> Sequence[Type]:
        bodies = _groups(tokens, "{")
        _require(len(bodies) > 1, op.line, "scf.while needs two regions")
        carried = self._carried(op, scope, tokens[0].inside if tokens[0].text == "(" else ())
        before = self._region(op, block, scope, bodies[0], carried, "scf.condition")
        op.regions = before, (after := self._region(op, block, scope, bodies[1], (), "scf.yield"))
        types = self._types(after.arguments)
        self._expect(op, before.arguments, self._types(op.operands))
        self._expect(before.ops[-1], before.ops[-1].operands, [rules.BOOL, *types])
        self._expect(after.ops[-1], after.ops[-1].operands, self._types(op.operands))
        return types
