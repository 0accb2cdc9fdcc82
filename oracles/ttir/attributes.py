"""Every attribute, keyword and flag that is accepted. Each is modelled, or is in `NO_MEANING`; any other is refused.

An attribute is kept in one spelling, and left out where it has its default value. Two operations with equal names,
words and attributes therefore mean the same.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from . import rules
from .syntax import Unmodelled, Unreadable
from .tokens import MAX_RANK, Tokens, cut, number, numbers, read_type, spelled, split, texts

HINTS = ("tt.divisibility", "tt.contiguity", "tt.constancy")
MODULE = "a module"
FUNCTION = "a function"
PARAMETER = "a parameter"

_MEMORY = ("tt.load", "tt.store", "tt.descriptor_load")
_LOOPS = ("scf.for", "scf.while")


class Inert(NamedTuple):
    owners: Collection[str]
    names: Collection[str]
    reason: str


NO_MEANING = (
    Inert(
        _MEMORY,
        ("cache", "cacheModifier", "evict", "evictionPolicy", "cachePolicy"),
        "PTX treats cache operators and eviction priorities as hints that leave the memory model as it is",
    ),
    Inert(("tt.reshape", "tt.gather"), ("efficient_layout",), "it asks that a layout be kept"),
    Inert(("tt.make_tensor_ptr", "tt.make_tensor_descriptor"), ("order",), "addresses come from the strides alone"),
    Inert(("llvm.intr.assume",), ("op_bundle_sizes", "op_bundle_tags"), "it has one operand, so no bundles"),
    Inert(("tt.load", "tt.make_tensor_ptr"), ("operandSegmentSizes",), "the types tell the operands apart"),
    Inert(
        _LOOPS,
        (
            "tt.num_stages",
            "tt.loop_unroll_factor",
            "tt.flatten",
            "tt.warp_specialize",
            "tt.disallow_acc_multi_buffer",
            "llvm.loop_annotation",
        ),
        "it asks for a transformation that must keep the loop's meaning, or forbids one",
    ),
    Inert(
        (*_LOOPS, "tt.reduce", "tt.scan", "tt.map_elementwise"),
        [f"{hint}_arg{position}" for hint in HINTS for position in range(256)],
        "the front end records a hint on a region's argument so, and no analysis reads it",
    ),
    Inert((FUNCTION,), ("noinline",), "a call means the same as its inlined body"),
    Inert((PARAMETER,), ("tt.nv_tma_desc",), "it says how a descriptor is passed, not what it describes"),
    Inert(
        (PARAMETER,), ("tt.pointer_range",), "AMD's launcher has measured the allocation, and no access may leave that"
    ),
    Inert(
        (MODULE,),
        [
            f"{dialect}.{name}"
            for dialect in ("ttg", "triton_gpu")
            for name in ("num-warps", "num-ctas", "threads-per-warp", "target", "maxnreg")
        ],
        "it describes the GPU, and TTIR is a program over whole tiles",
    ),
)
_INERT = {(owner, name) for entry in NO_MEANING for owner in entry.owners for name in entry.names}


class _UnknownValue(Exception):
    """The attribute is known, and this value of it is not."""


Reader = Callable[[Tokens], Any]
"""From what follows `name =`, or nothing for a bare name, to the value. None stands for the default."""


def _integer(tokens: Tokens) -> int:
    is_number = tokens and texts(tokens[1:]) in ([], [":", "i32"], [":", "i64"])
    value = number(tokens[0]) if is_number else None
    if type(value) is not int:
        raise _UnknownValue
    return value


def _unless_zero(tokens: Tokens) -> int | None:
    return _integer(tokens) or None


def _flag(tokens: Tokens) -> bool | None:
    match texts(tokens):
        case [] | ["true"] | ["unit"]:
            return True
        case ["false"]:
            return None
    raise _UnknownValue


def _string(tokens: Tokens) -> str:
    if len(tokens) != 1 or tokens[0].text[0] != '"':
        raise _UnknownValue
    return tokens[0].text[1:-1]


def _symbol(tokens: Tokens) -> str:
    if len(tokens) != 1 or tokens[0].text[0] != "@":
        raise _UnknownValue
    return tokens[0].text[1:].strip('"')


def _integers(tokens: Tokens) -> tuple[int, ...]:
    """`array<i32: 1, 0>`, `dense<16> : tensor<2xi32>`, or a single one."""
    match texts(tokens[:3]):
        case ["array", "<"]:
            found = numbers(cut(tokens[1].inside, ":")[1])
        case ["dense", "<", ":"] if tokens[3:]:
            found = numbers(tokens[1].inside)
            count = read_type(tokens[3:]).lanes
            if count > MAX_RANK or len(found) not in (1, count):
                raise _UnknownValue
            if len(found) == 1:
                found *= count
        case _:
            found = (_integer(tokens),)
    whole = tuple(item for item in found if type(item) is int)
    if len(whole) != len(found):
        raise _UnknownValue
    return whole


def _axes(tokens: Tokens) -> tuple[int, ...] | None:
    return tuple(sorted(set(_integers(tokens)))) or None


def _claims(tokens: Tokens) -> tuple[int, ...]:
    claims = _integers(tokens)
    if not claims or not all(0 < claim <= 1 << 62 for claim in claims):
        raise _UnknownValue
    return claims


def _enumeration(cases: Mapping[int, str], default: str | None = None) -> Reader:
    """A custom form prints the case's name, and a dictionary its number."""

    def read(tokens: Tokens) -> str | None:
        name = spelled(tokens).strip('"')
        if name not in cases.values():
            name = cases.get(_integer(tokens)) if name[:1].isdecimal() else None
        if name is None:
            raise _UnknownValue
        return None if name == default else name

    return read


def _flags(known: Collection[str], everything: str | None = None) -> Reader:
    """`<nsw, nuw>`, which a dictionary prints after the name of its kind."""

    def read(tokens: Tokens) -> tuple[str, ...] | None:
        if texts(tokens) not in (["<"], ["#arith.overflow", "<"], ["#arith.fastmath", "<"]):
            raise _UnknownValue
        found = {spelled(item) for item in split(tokens[-1].inside)} - {"none"}
        if everything in found:
            found = found - {everything} | set(known)
        if not found <= set(known):
            raise _UnknownValue
        return tuple(sorted(found)) or None

    return read


_OVERFLOW = {"overflow": _flags(("nsw", "nuw"))}
_FASTMATH = {"fastmath": _flags(("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"), "fast")}
_EXACT = {"exact": _flag}
_PADDINGS = {1: "zero", 2: "nan"}
_SCALED_FORMAT = _enumeration({0: "e4m3", 1: "e5m2", 4: "e2m1", 5: "bf16", 6: "fp16"})


def _is_false(tokens: Tokens) -> bool | None:
    return None if _flag(tokens) else True


_MODELLED: dict[str, Mapping[str, Reader]] = {
    **dict.fromkeys((name for name in rules.FLOAT_ARITIES if not name.startswith("tt.")), _FASTMATH),
    **dict.fromkeys(("arith.addi", "arith.subi", "arith.muli", "arith.shli", "arith.trunci"), _OVERFLOW),
    **dict.fromkeys(("arith.divsi", "arith.divui", "arith.shrsi", "arith.shrui"), _EXACT),
    **dict.fromkeys(("arith.extui", "arith.uitofp"), {"nneg": _flag}),  # noqa: RUF024
    **dict.fromkeys(("arith.cmpf", "arith.extf", "arith.truncf"), _FASTMATH),
    **dict.fromkeys(("tt.expand_dims", "tt.gather", "tt.reduce"), {"axis": _integer}),  # noqa: RUF024
    "scf.for": {"unsigned": _flag},
    "tt.assert": {"message": _string},
    "tt.call": {"callee": _symbol},
    "tt.clampf": {"propagateNan": _enumeration({0: "none", 0xFFFF: "all"}, "none")},
    "tt.dot": {
        "inputPrecision": _enumeration({0: "tf32", 1: "tf32x3", 2: "ieee", 3: "bf16x3", 4: "bf16x6"}, "ieee"),
        "maxNumImpreciseAcc": _unless_zero,
    },
    "tt.dot_scaled": {
        "lhs": _SCALED_FORMAT,
        "rhs": _SCALED_FORMAT,
        "fastMath": _flag,
        "lhs_packed_across": _is_false,
        "rhs_packed_across": _is_false,
    },
    "tt.elementwise_inline_asm": {"text": _string, "constraints": _string, "packed_element": _integer, "pure": _flag},
    "tt.extern_elementwise": {"symbol": _string, "libname": _string, "libpath": _string, "pure": _flag},
    "tt.fp_to_fp": {"rounding": _enumeration({0: "rtz", 1: "rtne"})},
    "tt.load": {"isVolatile": _flag, "boundaryCheck": _axes, "padding": _enumeration(_PADDINGS)},
    "tt.make_range": {"start": _integer, "end": _integer},
    "tt.make_tensor_descriptor": {"padding": _enumeration(_PADDINGS, "zero")},
    "tt.map_elementwise": {"pack": _integer},
    "tt.print": {"prefix": _string, "hex": _flag, "isSigned": _integers},
    "tt.reshape": {"allow_reorder": _flag},
    "tt.scan": {"axis": _integer, "reverse": _flag},
    "tt.store": {"boundaryCheck": _axes},
    "tt.trans": {"order": _integers},
}
_OTHER_SPELLINGS = {
    "overflowFlags": "overflow",
    "isExact": "exact",
    "nonNeg": "nneg",
    "unsignedCmp": "unsigned",
    "asm_string": "text",
    "lhs_k_pack": "lhs_packed_across",
    "rhs_k_pack": "rhs_packed_across",
}
STRINGS = {"tt.assert": "message", "tt.print": "prefix", "tt.elementwise_inline_asm": "text"}
"""The attribute that a custom form gives as a bare string."""


class Word(NamedTuple):
    """A keyword that must be there. The generic form gives it as the attribute `name`, by its number."""

    name: str
    cases: Mapping[int, str]


def _numbered(name: str, cases: Collection[str], first: int) -> Word:
    return Word(name, dict(enumerate(cases, first)))


_ORDERING = _numbered("sem", rules.SEMANTICS, 1), _numbered("scope", ("gpu", "cta", "sys"), 1)
WORDS: dict[str, tuple[Word, ...]] = {
    "arith.cmpi": (_numbered("predicate", rules.INTEGER_PREDICATES, 0),),
    "arith.cmpf": (_numbered("predicate", ("false", *rules.FLOAT_PREDICATES, "true"), 0),),
    **dict.fromkeys(("tt.get_program_id", "tt.get_num_programs"), (_numbered("axis", "xyz", 0),)),
    **dict.fromkeys(("tt.atomic_cas", "tt.atomic_load", "tt.atomic_store", "tt.atomic_poll"), _ORDERING),
    "tt.atomic_rmw": (_numbered("atomic_rmw_op", rules.ATOMIC_OPERATIONS, 1), *_ORDERING),
    "tt.descriptor_reduce": (_numbered("kind", ("add", "min", "max", "inc", "dec", "and", "or", "xor"), 1),),
}


def read_word(owner: str, line: int, word: Word, tokens: Tokens) -> str:
    try:
        return _enumeration(word.cases)(tokens)
    except _UnknownValue:
        known = rules.SCOPES if word.name == "scope" else word.cases.values()
        raise Unreadable(line, f"{owner} needs one of {', '.join(known)}") from None


def entries(tokens: Tokens) -> list[tuple[str, Tokens]]:
    """Each name of a dictionary, with what follows its `=`."""
    found = []
    for entry in split(tokens):
        if len(entry) > 1 and (entry[1].text != "=" or len(entry) == 2 or "=" in texts(entry[2:])):
            raise Unreadable(entry[0].line, f"expected `name = value`, not `{spelled(entry)[:40]}`")
        found.append((entry[0].text.strip('"'), entry[2:]))
    return found


def read_attributes(owner: str, line: int, written: Collection[tuple[str, Tokens]]) -> dict[str, Any]:
    """`owner` is the name of an operation, or `MODULE`, `FUNCTION` or `PARAMETER`."""
    found: dict[str, Any] = {}
    for spelling, tokens in written:
        if (owner, spelling) in _INERT:
            continue
        name = _OTHER_SPELLINGS.get(spelling, spelling)
        reader = _MODELLED.get(owner, {}).get(name)
        if name in HINTS and owner not in (MODULE, FUNCTION):
            reader = _claims
        if reader is None:
            raise Unmodelled(line, f"`{spelling[:40]}` on {owner}")
        if name in found:
            raise Unreadable(line, f"{owner} has `{spelling}` twice")
        try:
            found[name] = reader(tokens)
        except _UnknownValue:
            raise Unmodelled(line, f"`{spelling} = {spelled(tokens)[:40]}` on {owner}") from None
    return {name: value for name, value in found.items() if value is not None}
