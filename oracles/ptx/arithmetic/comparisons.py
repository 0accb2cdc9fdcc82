"""Comparison and selection."""

import numpy as np

from ..simt.errors import Unknown
from ..values import BITS, TYPES, Array, from_bfloat16, pack, unpack, width
from .bits import LOGIC
from .floats import on_each
from .rounding import flushed
from .syntax import INTEGERS, UNTYPED, Form, Function, Mnemonic, Syntax, take

SYNTAX = Syntax()

_EQUALITY: dict[str, Function] = {"eq": np.equal, "ne": np.not_equal}
_SIGNED: dict[str, Function] = {
    **_EQUALITY,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED: dict[str, Function] = {
    **_SIGNED,
    "lo": np.less,
    "ls": np.less_equal,
    "hi": np.greater,
    "hs": np.greater_equal,
}
_FLOAT: dict[str, Function] = {
    **_SIGNED,
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_RELATIONS = {
    **dict.fromkeys(("b16", "b32", "b64"), _EQUALITY),
    **dict.fromkeys(("s16", "s32", "s64"), _SIGNED),
    **dict.fromkeys(("u16", "u32", "u64"), _UNSIGNED),
    **dict.fromkeys(("f16", "f16x2", "bf16", "bf16x2", "f32", "f64"), _FLOAT),
}
_SCALARS = f"{UNTYPED}|{INTEGERS}|f32|f64"


def comparison(type_: str, modifiers: set[str]) -> Function:
    """The relation that the modifiers name. For a packed type, its result has a last axis of two."""
    relations = _RELATIONS.get(type_, {})
    name = take(modifiers, *relations)
    if name is None:
        raise Unknown(f"comparison {'.'.join((*sorted(modifiers), type_))}")
    relation = relations[name]
    element = type_.removesuffix("x2")
    if element in ("f16", "f32") and take(modifiers, "ftz"):
        relation = on_each(flushed, relation)
    if element == "bf16":
        relation = on_each(from_bfloat16, relation)
    if element != type_:
        relation = on_each(lambda x: unpack(x, TYPES[element]), relation)
    return relation


def _set_lines(results: str, sources: str, flush: str = "") -> list[str]:
    return [f"set {'|'.join(_RELATIONS[each])} [and|or|xor] {flush} {results} {each}" for each in sources.split("|")]


_ONE = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F800000}


@SYNTAX(
    *_set_lines("u32|s32|f32|f16|bf16", _SCALARS),
    *_set_lines("u32|s32|f32|f16", "f32", "[ftz]"),
    *_set_lines("u16|s16|u32|s32|f16", "f16", "[ftz]"),
    *_set_lines("bf16", "f16"),
    *_set_lines("u16|s16|u32|s32", "bf16"),
    *_set_lines("f16x2|u32|s32", "f16x2", "[ftz]"),
    *_set_lines("bf16x2|u32|s32", "bf16x2"),
)
def _set(mnemonic: Mnemonic) -> Form:
    """True is 1.0 in a float, and every bit set in an integer."""
    result, source = mnemonic.types
    relation = comparison(source, set(mnemonic.modifiers))
    packed = source.endswith("x2")
    bits = 16 if packed else width(result)
    true = BITS[bits].type(_ONE.get(result.removesuffix("x2"), (1 << bits) - 1))
    logic = LOGIC.get(mnemonic.choice(LOGIC))

    def function(a: Array, b: Array, *predicate: Array) -> Array:
        holds = relation(a, b)
        if logic:
            holds = logic(holds, predicate[0][..., None] if packed else predicate[0])
        values = np.where(holds, true, 0)
        return (pack(values) if packed else values).view(TYPES[result])

    return result, [source, source, "pred"] if logic else [source, source], function


@SYNTAX(f"selp {_SCALARS}")
def _select(mnemonic: Mnemonic) -> Form:
    (type_,) = mnemonic.types
    return type_, [type_, type_, "pred"], lambda a, b, condition: np.where(condition, a, b)


@SYNTAX(f"slct {_SCALARS} s32", f"slct [ftz] {_SCALARS} f32")
def _select_by_sign(mnemonic: Mnemonic) -> Form:
    type_, selector = mnemonic.types
    if mnemonic.has("ftz"):
        return type_, [type_, type_, selector], lambda a, b, c: np.where(flushed(c) >= 0, a, b)
    return type_, [type_, type_, selector], lambda a, b, c: np.where(c >= 0, a, b)
