"""The body of one function: its blocks, operations and regions, with names resolved and types checked."""

import itertools
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from . import attributes, forms, rules
from .definitions import definition
from .locations import Locations
from .syntax import Block, Op, Type, Unmodelled, Unreadable, walk
from .tokens import (
    Token,
    Tokens,
    check_time,
    cut,
    located,
    number,
    read_type,
    read_types,
    require,
    split,
    statements,
    texts,
    tree,
)

MAX_NESTING = 24
MAX_BLOCKS = 2000

Scope = ChainMap[str, int]
_NAME = re.compile(r'\w+\.[\w.]+|"[\w.]+"|return|call')
_SYNONYMS = {"func.return": "tt.return", "return": "tt.return", "func.call": "tt.call", "call": "tt.call"}
_COMBINING = ("tt.reduce", "tt.scan", "tt.map_elementwise")


class Declared(NamedTuple):
    """`%name: type {hints}`"""

    name: Token
    type: Type
    hints: Mapping[str, Any] = {}


def declared(tokens: Tokens) -> list[Declared]:
    found = []
    for item in split(tokens):
        name, *rest = located(item)[0]
        written = attributes.entries(rest.pop().inside) if rest and rest[-1].text == "{" else []
        require(len(rest) > 1 and rest[0].text == ":", name.line, "expected `%name: type`")
        hints = attributes.read_attributes(attributes.PARAMETER, name.line, written)
        found.append(Declared(name, read_type(rest[1:]), hints))
    return found


def label_arguments(statement: Tokens) -> list[Declared]:
    line = statement[0].line
    require(texts(statement[1:]) in ([":"], ["(", ":"]), line, "expected `^label(%name: type):`, on a line of its own")
    arguments = declared(statement[1].inside)
    require(not any(argument.hints for argument in arguments), line, "a block's arguments have no attributes")
    return arguments


def expect(op: Op, found: Sequence[Type], wanted: Sequence[Type]) -> None:
    if list(found) != list(wanted):
        has, needs = (", ".join(map(str, types))[:100] for types in (found, wanted))
        raise Unreadable(op.line, f"{op.name} has ({has}) in place of ({needs})")


def _on_line(tokens: Tokens, line: int) -> list[Token]:
    return [Token(token.text, line, _on_line(token.inside, line)) for token in tokens]


class _Structure(NamedTuple):
    """An operation of `scf`, as either form gives it. A custom form declares a region's arguments outside it."""

    operands: list[Token]
    regions: list[Tokens]
    results: Sequence[Type]
    arguments: Sequence[Token] = ()  # of the first region
    stated: Sequence[Type] = ()  # the types of the first operands, as far as the text gives them


def _assignments(op: Op, tokens: Tokens) -> tuple[list[Token], list[Token]]:
    """The two sides of `%name = %initial, ...`."""
    pairs = split(tokens)
    require(all(texts(pair[1:2]) == ["="] and len(pair) == 3 for pair in pairs), op.line, "expected `%name = %value`")
    return [pair[0] for pair in pairs], [pair[2] for pair in pairs]


def _custom_for(op: Op, tokens: Tokens) -> _Structure:
    written = []
    if texts(tokens[:1]) == ["unsigned"]:
        written.append(("unsigned", ()))
        tokens = tokens[1:]
    shaped = texts(tokens[1:6:2]) == ["=", "to", "step"] and "{" in texts(tokens[7:])
    require(shaped, op.line, "expected `%i = %a to %b step %c { ... }`")
    at = texts(tokens).index("{", 7)
    carrying, counter = cut(tokens[7:at], ":")
    require(
        not carrying or texts(carrying[:3]) == ["iter_args", "(", "->"], op.line, "expected `iter_args(...) -> ...`"
    )
    names, initial = _assignments(op, carrying[1].inside if carrying else ())
    op.attrs = attributes.read_attributes(op.name, op.line, written + _closing_entries(op, tokens[at + 1 :]))
    operands = [*tokens[2:7:2], *initial]
    return _Structure(operands, [tokens[at].inside], read_types(carrying[3:]), [tokens[0], *names], read_types(counter))


def _custom_if(op: Op, tokens: Tokens) -> _Structure:
    require("{" in texts(tokens[1:]), op.line, "scf.if needs a region")
    at = texts(tokens).index("{", 1)
    require(at == 1 or tokens[1].text == "->", op.line, "expected `scf.if %condition -> (types) { ... }`")
    regions: list[Tokens] = [tokens[at].inside, ()]
    rest = tokens[at + 1 :]
    if texts(rest[:2]) == ["else", "{"]:
        regions[1] = rest[1].inside
        rest = rest[2:]
    op.attrs = attributes.read_attributes(op.name, op.line, _closing_entries(op, rest))
    return _Structure([tokens[0]], regions, read_types(tokens[2:at]))


def _custom_while(op: Op, tokens: Tokens) -> _Structure:
    carrying, rest = cut(tokens, ":")
    at = [*texts(rest), "{"].index("{")
    shaped = texts(carrying) in ([], ["("]) and texts(rest[at : at + 3]) == ["{", "do", "{"]
    require(shaped, op.line, "expected `scf.while (...) : (types) -> types { ... } do { ... }`")
    names, initial = _assignments(op, carrying[0].inside if carrying else ())
    closing = rest[at + 4 :] if texts(rest[at + 3 : at + 4]) == ["attributes"] else rest[at + 3 :]
    op.attrs = attributes.read_attributes(op.name, op.line, _closing_entries(op, closing))
    stated, results = map(read_types, cut(rest[:at], "->"))
    return _Structure(initial, [rest[at].inside, rest[at + 2].inside], results, names, stated)


def _closing_entries(op: Op, tokens: Tokens) -> list[tuple[str, Tokens]]:
    require(texts(tokens) in ([], ["{"]), op.line, f"only attributes may follow the regions of {op.name}")
    return attributes.entries(tokens[0].inside) if tokens else []


_CUSTOM_FORMS = {"scf.for": _custom_for, "scf.if": _custom_if, "scf.while": _custom_while}


class BodyReader:
    """Values and blocks are numbered through all the functions that it reads."""

    def __init__(self, deadline: float) -> None:
        self.types: list[Type] = []
        self.locations = Locations()
        self._deadline = deadline
        self._block_numbers: Iterator[int] = itertools.count()

    def types_of(self, values: Sequence[int]) -> list[Type]:
        return [self.types[value] for value in values]

    def blocks(
        self, line: int, parameters: Sequence[Declared], results: Sequence[Type], body: Sequence[Tokens]
    ) -> dict[str, Block]:
        scope = Scope()
        entry = block = self._block((), scope, parameters)
        blocks = {"": entry}
        for statement in body:
            label = statement[0]
            if label.text[0] != "^":
                self._append(block, scope, statement)
                continue
            require(label.text not in blocks, label.line, "a label is used twice")
            if len(blocks) == MAX_BLOCKS:
                raise Unmodelled(label.line, f"a function of more than {MAX_BLOCKS} blocks")
            block = blocks[label.text] = self._block(entry.path, scope, label_arguments(statement))
        for block in blocks.values():
            last = block.ops[-1] if block.ops else Op("nothing", line)
            require(last.name == "tt.return" or last.jumps, last.line, "a block ends with no return or branch")
            if last.name == "tt.return":
                expect(last, self.types_of(last.operands), results)
            for label, passed in last.jumps:
                require(label in blocks, last.line, f"{label[:40]} is not defined")
                expect(last, self.types_of(passed), self.types_of(blocks[label].arguments))
        return blocks

    def _define(self, scope: Scope, name: Token, type_: Type) -> int:
        if name.text[0] != "%" or name.text in scope.maps[0]:
            raise Unreadable(name.line, f"`{name.text[:40]}` is not a new name")
        scope[name.text] = len(self.types)
        self.types.append(type_)
        return len(self.types) - 1

    def _uses(self, scope: Scope, names: Tokens) -> tuple[int, ...]:
        found = []
        for name in names:
            try:
                found.append(scope[name.text.removesuffix("#0")])
            except KeyError:
                raise Unreadable(name.line, f"{name.text[:40]} is not defined") from None
        return tuple(found)

    def _block(self, parent: tuple[int, ...], scope: Scope, arguments: Sequence[Declared]) -> Block:
        values = tuple(self._define(scope, argument.name, argument.type) for argument in arguments)
        return Block((*parent, next(self._block_numbers)), values, [])

    def _region(
        self, op: Op, parent: Block, scope: Scope, tokens: Tokens, ending: str, arguments: Sequence[Declared] = ()
    ) -> Block:
        require(len(parent.path) < MAX_NESTING, op.line, f"regions are nested more than {MAX_NESTING} deep")
        scope = scope.new_child()
        lines = statements(tokens)
        if lines and lines[0][0].text[0] == "^":
            arguments = [*arguments, *label_arguments(lines.pop(0))]
        block = self._block(parent.path, scope, arguments)
        for statement in lines:
            if statement[0].text[0] == "^":
                raise Unmodelled(statement[0].line, f"a second block inside {op.name}")
            self._append(block, scope, statement)
        if ending == "scf.yield" and not (block.ops and block.ops[-1].name in rules.ENDINGS):
            block.ops.append(Op(ending, op.line))
        require(block.ops and block.ops[-1].name == ending, op.line, f"a region of {op.name} must end with {ending}")
        return block

    def _append(self, block: Block, scope: Scope, statement: Tokens) -> None:
        check_time(self._deadline)
        tokens, location = located(statement)
        line = tokens[0].line
        names = []
        if tokens[0].text[0] == "%":
            left, tokens = cut(tokens, "=")
            names = _result_names(left)
        require(tokens and _NAME.fullmatch(tokens[0].text), line, "expected an operation")
        name = tokens[0].text.strip('"')
        op = Op(_SYNONYMS.get(name, name), line)
        if not rules.is_known(op.name):
            raise Unmodelled(line, op.name[:60])
        require(not (block.ops and block.ops[-1].name in rules.ENDINGS), line, "the block has already ended")
        generic = tokens[0].text[0] == '"'
        if op.name in rules.STRUCTURED:
            types = self._structured(op, block, scope, tokens[1:], generic=generic)
        elif op.name.startswith("cf."):
            types = self._jump(op, scope, tokens[1:], generic=generic)
        else:
            types = self._plain(op, block, scope, tokens[1:], generic=generic)
        if names and len(names) != len(types):
            raise Unreadable(line, f"{op.name} has {len(types)} results, not {len(names)}")
        hints = {name: op.attrs[name] for name in attributes.HINTS if name in op.attrs}
        if hints and (len(types) != 1 or types[0].window):
            raise Unmodelled(line, f"a hint on a {op.name} that does not give one tensor")
        if op.name in rules.DEFINED:
            op = self._expand(op, block, location)
            op.attrs = {**op.attrs, **hints}
        names = names or [Token(f"% {len(self.types) + at}", line) for at in range(len(types))]
        op.results = tuple(self._define(scope, name, type_) for name, type_ in zip(names, types, strict=True))
        block.ops.append(op)
        self.locations.waiting.append((op, location))

    def _expand(self, op: Op, block: Block, location: Tokens) -> Op:
        """Append the definition of `op`, apart from its last operation, which is returned."""
        scope = Scope({f"%{position}": value for position, value in enumerate(op.operands)})
        expanded = Block(block.path, (), [])
        for statement in statements(_on_line(tree(definition(op, self.types_of(op.operands))), op.line)):
            self._append(expanded, scope, statement)
        self.locations.waiting += [(inner, location) for inner in walk([expanded])]
        block.ops += expanded.ops[:-1]
        return expanded.ops[-1]

    def _plain(self, op: Op, block: Block, scope: Scope, tokens: Tokens, *, generic: bool) -> Sequence[Type]:
        form = forms.read_form(op, tokens, generic=generic)
        op.operands = self._uses(scope, form.operands)
        given = self.types_of(op.operands)
        types = rules.result_types(op, given, form.before, form.after)
        if op.name not in _COMBINING:
            require(not form.regions, op.line, f"{op.name} has no region")
            return types
        require(len(form.regions) == 1, op.line, f"{op.name} needs a region")
        body = self._region(op, block, scope, form.regions[0], f"{op.name}.return")
        op.regions = (body,)
        pack = op.attrs.get("pack", 1)
        taken = [Type(type_.element) for type_ in given for _ in range(pack)]
        returned = [Type(type_.element) for type_ in types for _ in range(pack)]
        expect(op, self.types_of(body.arguments), taken if op.name == "tt.map_elementwise" else taken + taken)
        expect(op, self.types_of(body.ops[-1].operands), returned)
        for inner in walk([body]):
            if inner.name in rules.ACCESSES:
                raise Unmodelled(inner.line, f"{inner.name} inside {op.name}")
        return types

    def _jump(self, op: Op, scope: Scope, tokens: Tokens, *, generic: bool) -> Sequence[Type]:
        if generic:
            raise Unmodelled(op.line, f"the generic form of {op.name}")
        if tokens and tokens[-1].text == "{":
            op.attrs = attributes.read_attributes(op.name, op.line, attributes.entries(tokens[-1].inside))
            tokens = tokens[:-1]
        successors = split(tokens)
        count = 3 if op.name == "cf.cond_br" else 1
        require(len(successors) == count, op.line, f"{op.name} has the wrong number of successors")
        if op.name == "cf.cond_br":
            op.operands = self._uses(scope, forms.values(successors.pop(0)))
            expect(op, self.types_of(op.operands), [rules.BOOL])
        for label, *passed in successors:
            require(texts(passed) in ([], ["("]), op.line, "expected `^label(%value : type)`")
            names, types = cut(passed[0].inside if passed else (), ":")
            values = self._uses(scope, forms.values(names))
            expect(op, self.types_of(values), read_types(types))
            op.jumps += ((label.text, values),)
        return []

    def _structured(self, op: Op, block: Block, scope: Scope, tokens: Tokens, *, generic: bool) -> Sequence[Type]:
        if generic:
            form = forms.read_form(op, tokens, generic=True)
            written = _Structure(form.operands, form.regions, form.after, stated=form.before)
        else:
            written = _CUSTOM_FORMS[op.name](op, tokens)
        op.operands = self._uses(scope, written.operands)
        given = self.types_of(op.operands)
        expect(op, given[: len(written.stated)], written.stated)
        results = written.results
        # For each region: the types that it takes, what ends it, and the types that it gives.
        if op.name == "scf.if":
            expect(op, given, [rules.BOOL])
            regions = [([], "scf.yield", results), ([], "scf.yield", results)]
        elif op.name == "scf.while":
            regions = [(given, "scf.condition", [rules.BOOL, *results]), (results, "scf.yield", given)]
        else:
            counter = given[0] if given else rules.INT32
            require(counter.kind == "integer" and counter.bits > 1 and not counter.shape, op.line, "expected a counter")
            if "unsigned" in op.attrs and counter.bits == 64:
                raise Unmodelled(op.line, "an unsigned scf.for of 64 bits")
            expect(op, given, [counter, counter, counter, *results])
            regions = [([counter, *results], "scf.yield", results)]
        require(len(written.regions) == len(regions), op.line, f"{op.name} needs {len(regions)} regions")
        arguments = [Declared(*pair) for pair in zip(written.arguments, regions[0][0], strict=False)]
        for tokens, (taken, ending, yielded) in zip(written.regions, regions, strict=True):
            region = self._region(op, block, scope, tokens, ending, () if op.regions else arguments)
            expect(op, self.types_of(region.arguments), taken)
            expect(region.ops[-1], self.types_of(region.ops[-1].operands), yielded)
            op.regions += (region,)
        return results


def _result_names(tokens: Tokens) -> list[Token]:
    """`%a, %b`, or `%a:2`, whose results are `%a` and `%a#1`."""
    names = []
    for name, *more in split(tokens):
        count = number(more[1]) if texts(more[:1]) == [":"] and len(more) == 2 else None
        if more and not (type(count) is int and 0 < count < 1000):
            raise Unreadable(name.line, "expected a number of results")
        names += [name, *(Token(f"{name.text}#{at}", name.line) for at in range(1, int(count or 1)))]
    return names
