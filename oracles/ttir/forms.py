"""One operation's text, in its custom or its generic form, sorted into its parts. No token is passed over."""

from dataclasses import dataclass, field

from . import attributes, rules
from .syntax import Op, Type, Unmodelled, Unreadable
from .tokens import Token, Tokens, cut, numbers, read_types, require, spelled, split, texts


@dataclass
class Form:
    operands: list[Token] = field(default_factory=list)
    keywords: list[Token] = field(default_factory=list)
    attributes: list[tuple[str, Tokens]] = field(default_factory=list)
    regions: list[Tokens] = field(default_factory=list)
    scales: list[int] = field(default_factory=list)  # the positions of the operands that follow `scale`
    before: list[Type] = field(default_factory=list)  # the types before the arrow, or all if there is none
    after: list[Type] = field(default_factory=list)


def values(tokens: Tokens) -> list[Token]:
    """A list of names of values."""
    items = split(tokens)
    for item in items:
        require(len(item) == 1 and item[0].text[0] == "%", item[0].line, f"`{spelled(item)[:40]}` is not a value")
    return [item[0] for item in items]


def _sort(op: Op, head: Tokens, form: Form) -> None:
    """Sort what stands before the colon."""
    at = 0
    while at < len(head):
        token = head[at]
        following = head[at + 1 : at + 3]
        at += 1
        if token.text in (",", "|"):
            continue
        if token.text[0] == "%":
            form.operands.append(token)
        elif token.text == "(" and "{" in texts(token.inside):
            form.regions += _braces(op, token.inside)
        elif token.text in ("(", "["):
            form.operands += values(token.inside)
        elif token.text == "{":
            form.attributes += attributes.entries(token.inside)
        elif token.text == "<":
            form.attributes += [entry for group in _braces(op, token.inside) for entry in attributes.entries(group)]
        elif token.text[0] == "@":
            form.attributes.append(("callee", [token]))
        elif token.text[0] == '"' and op.name in attributes.STRINGS:
            form.attributes.append((attributes.STRINGS[op.name], [token]))
        elif token.text == "scale" and op.name == "tt.dot_scaled":
            form.scales.append(len(form.operands))
        elif len(following) == 2 and following[0].text == "=":
            form.attributes.append((token.text, following[1:]))
            at += 2
        elif following and following[0].text == "<":
            form.attributes.append((token.text, following[:1]))
            at += 1
        else:
            require(token.text.strip('"')[:1].isalpha(), op.line, f"{op.name} does not expect `{token.text[:40]}`")
            form.keywords.append(token)


def _braces(op: Op, tokens: Tokens) -> list[Tokens]:
    items = split(tokens)
    require(all(texts(item) == ["{"] for item in items), op.line, f"{op.name} expects `{{...}}` there")
    return [item[0].inside for item in items]


def _words(op: Op, form: Form) -> tuple[str, ...]:
    """The keywords that must be there. The others become flags."""
    if op.name == "ttg.barrier":
        for keyword in form.keywords:
            if keyword.text not in rules.SPACES:
                raise Unmodelled(op.line, f"`{keyword.text[:40]}` on {op.name}")
        return tuple(texts(form.keywords))
    words = []
    keywords = list(form.keywords)
    for word in attributes.WORDS.get(op.name, ()):
        entry = next((entry for entry in form.attributes if entry[0] == word.name), None)
        if entry:
            form.attributes.remove(entry)
            tokens = entry[1]
        else:
            tokens = keywords[:1]
            del keywords[:1]
        words.append(attributes.read_word(op.name, op.line, word, tokens))
    form.attributes += [(keyword.text, ()) for keyword in keywords]
    return tuple(words)


def _take_value(op: Op, head: Tokens, form: Form, *, generic: bool) -> Tokens:
    """Sort a constant, apart from its value, which is returned."""
    if not generic:
        _sort(op, [token for token in head if token.text == "{"], form)
        return [token for token in head if token.text != "{"]
    _sort(op, head, form)
    given = [tokens for name, tokens in form.attributes if name == "value"]
    form.attributes = [entry for entry in form.attributes if entry[0] != "value"]
    value, type_ = cut(given[0] if len(given) == 1 else (), ":")
    require(not type_ or read_types(type_) == form.after, op.line, "a constant has two types")
    return value


def _packed(op: Op, digits: str, type_: Type) -> tuple[str, ...]:
    """A long constant is printed as the bytes of its elements."""
    if type_.bits == 1:
        raise Unmodelled(op.line, "a constant of flags that is printed as bytes")
    try:
        data = bytes.fromhex(digits)
    except ValueError:
        raise Unreadable(op.line, "a constant's bytes are not hexadecimal") from None
    require(len(data) % type_.bytes == 0, op.line, "a constant's bytes end inside an element")
    return tuple(hex(int.from_bytes(data[at : at + type_.bytes], "little")) for at in range(0, len(data), type_.bytes))


def _constant(op: Op, tokens: Tokens, form: Form) -> tuple[int | float | str, ...]:
    type_ = [rules.BOOL, *form.before, *form.after][-1]
    match texts(tokens):
        case ["dense", "<"] if spelled(tokens[1].inside[:1]).startswith('"0x') and len(tokens[1].inside) == 1:
            return _packed(op, tokens[1].inside[0].text[3:-1], type_)
        case ["dense", "<"]:
            return numbers(tokens[1].inside)
        case [kind, "<"]:
            raise Unmodelled(op.line, f"a constant of the kind `{kind[:40]}`")
        case [_] if not type_.shape:
            return numbers(tokens)
    raise Unreadable(op.line, "a constant needs one value")


def read_form(op: Op, tokens: Tokens, *, generic: bool) -> Form:
    """`tokens` follow the name. The words and the attributes go into `op`."""
    form = Form()
    head, tail = cut(tokens, ":")
    if op.name == "tt.print" and not generic:  # Its operands stand between two colons.
        operands, tail = cut(tail, ":")
        head = [*head, *operands]
    before, after = cut(tail, "->", "to")
    if not tail:  # Inline assembly with no operands has an arrow and no colon.
        head, after = cut(head, "->")
    form.before = read_types(before, descriptor=op.name == "tt.make_tensor_descriptor")
    form.after = read_types(after)
    value: Tokens = ()
    if op.name == "arith.constant":
        value = _take_value(op, head, form, generic=generic)
    else:
        _sort(op, head, form)
    op.words = _words(op, form)
    attrs = attributes.read_attributes(op.name, op.line, form.attributes)
    if op.name == "arith.constant":
        attrs["value"] = _constant(op, value, form)
    if op.name == "tt.dot_scaled":
        if generic:
            raise Unmodelled(op.line, "the generic form of tt.dot_scaled")
        attrs["scales"] = tuple(form.scales)
    if generic and op.name in ("tt.descriptor_store", "tt.descriptor_reduce") and len(form.operands) > 1:
        form.operands.append(form.operands.pop(1))  # The custom form has the tile last.
    op.attrs = attrs
    return form
