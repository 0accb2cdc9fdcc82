"""Every keyword that may be written: what is modelled, and what has no meaning here. Any other is refused by name."""

import functools
from collections.abc import Collection, Iterable

from .syntax import Attributes, Function, Global, Instruction, Operand, Outside, Type
from .words import PREDICATES

WITHOUT_MEANING = {
    "It guides optimisation or code generation, and changes no result.": """
        alignstack alwaysinline builtin cold hot inlinehint minsize nobuiltin noduplicate noimplicitfloat noinline noipa
        nomerge nonlazybind nooutline noprofile noredzone notail optdebug optnone optsize skipprofile ssp sspreq
        sspstrong uwtable vscale_range "branch-target-enforcement" "frame-pointer" "guarded-control-stack"
        "min-legal-vector-width" "no-builtins" "no-jump-tables" "probe-stack" "sign-return-address"
        "sign-return-address-key" "stack-protector-buffer-size" "target-cpu" "target-features" "tune-cpu"
        !nontemporal !nosanitize !prof !unpredictable
    """,
    "It is for people or for debuggers.": "!annotation !dbg !DIAssignID !guid !srcloc",
    "It is about symbols and sections, and lets no other definition take this one's place.": """
        comdat dso_local hidden internal linkonce_odr local_unnamed_addr private protected section unnamed_addr weak_odr
    """,
    "It holds of all that runs here, since loops and recursion are refused.": """
        mustprogress norecurse willreturn !llvm.loop
    """,
    "It holds of all that runs here, since exceptions, atomics and calls of unknown functions are refused.": """
        convergent dead_on_unwind nocallback nosync nounwind
    """,
    "It is about floating-point arithmetic, which is refused.": """
        denormal_fpenv "approx-func-fp-math" "denormal-fp-math" "denormal-fp-math-f32" "no-trapping-math"
    """,
}
_IGNORED = frozenset(word for words in WITHOUT_MEANING.values() for word in words.split())

CONVENTIONS = frozenset({"ccc", "fastcc", "coldcc", "zeroext", "signext", "noext", "inreg", "byval", "sret"})
"""How values are passed. A call must say the same as its callee."""

_OF_VALUES = {"noundef", "range", "nofpclass", "nonnull", "align", "dereferenceable", "dereferenceable_or_null"}
_OF_RESULTS = {*_OF_VALUES, *CONVENTIONS, "noalias"}
_OF_PARAMETERS = {*_OF_RESULTS, "readnone", "readonly", "writeonly", "writable", "initializes", "dead_on_return"}
_OF_PARAMETERS |= {"captures", "nocapture", "nofree", "returned"}
_OF_FUNCTIONS = {"memory", "nofree", "noreturn", "readnone", "readonly", "writeonly", "argmemonly"}
_METADATA_OF_VALUES = {"!noundef", "!range", "!nofpclass", "!nonnull", "!align"}
_METADATA_OF_VALUES |= {"!dereferenceable", "!dereferenceable_or_null"}
# `!tbaa.struct` is defined only for a copy. The optimiser leaves it on the loads and stores that it makes of one.
_OF_ACCESSES = {"align", "!tbaa", "!tbaa.struct"}

_FLAGS: dict[str, Collection[str]] = {
    **dict.fromkeys(("add", "sub", "mul", "shl", "trunc"), ("nuw", "nsw")),
    **dict.fromkeys(("lshr", "ashr", "udiv", "sdiv"), ("exact",)),
    **dict.fromkeys(("urem", "srem", "and", "xor", "sext", "bitcast", "select", "freeze", "phi"), ()),
    **dict.fromkeys(("insertvalue", "extractvalue", "insertelement", "extractelement", "shufflevector"), ()),
    **dict.fromkeys(("br", "switch", "ret", "unreachable"), ()),
    "freeze.first": (),  # Only `lowerings` writes this.
    "or": ("disjoint",),
    "zext": ("nneg",),
    "icmp": (*PREDICATES, "samesign"),
    "getelementptr": ("inbounds", "nusw", "nuw"),
    "alloca": ("align",),
    "load": {*_OF_ACCESSES, *_METADATA_OF_VALUES},
    "store": _OF_ACCESSES,
    "call": {*_OF_RESULTS, *_METADATA_OF_VALUES, "tail", "musttail", "!tbaa", "!tbaa.struct"},
}

_ALLOCATES = {'"alloc-family"': ['"malloc"'], '"alloc-variant-zeroed"': ['"calloc"']}
_OF_LIBRARY: dict[str, Attributes] = {
    "malloc": {**_ALLOCATES, "allockind": ['"alloc,uninitialized"'], "allocsize": ["0"]},
    "calloc": {**_ALLOCATES, "allockind": ['"alloc,zeroed"'], "allocsize": ["0", ",", "1"]},
    "free": {**_ALLOCATES, "allockind": ['"free"'], "allocptr": []},
}
"""These restate what the C library's allocator does. They are accepted only with these arguments."""


def _require(written: Attributes, modelled: Collection[str], where: str, callee: str = "") -> None:
    for word, arguments in written.items():
        if word not in modelled and word not in _IGNORED and _OF_LIBRARY.get(callee, {}).get(word) != arguments:
            raise Outside(f"`{word}` on {where}")


@functools.lru_cache(maxsize=1024)
def _require_type(type_: Type) -> None:
    if type_.kind.startswith("addrspace"):
        raise Outside(f"a pointer into {type_.kind}")
    for each in type_.members:
        _require_type(each)


def _require_operands(operands: Iterable[Operand], modelled: Collection[str], callee: str = "") -> None:
    for each in operands:
        _require_type(each.type)
        _require(each.attributes, modelled, "an operand", callee)
        if isinstance(each.value, tuple):
            _require_operands(each.value, ())


def require_instruction(instruction: Instruction) -> None:
    opcode = instruction.opcode
    if instruction.refusal:
        raise Outside(instruction.refusal)
    if opcode not in _FLAGS:
        raise Outside(f"the instruction {opcode}")
    _require_type(instruction.type)
    _require(instruction.flags, _FLAGS[opcode], opcode)
    if opcode == "call":
        callee = instruction.labels[0][1:]
        _require(instruction.attributes, _OF_FUNCTIONS, opcode, callee)
        _require_operands(instruction.operands, _OF_PARAMETERS, callee)
    else:
        _require_operands(instruction.operands, ())


def require_header(function: Function) -> None:
    library_name = "" if function.blocks else function.name
    _require_type(function.type)
    _require(function.flags, _OF_RESULTS, "a function")
    _require(function.attributes, {*_OF_FUNCTIONS, "align"}, "a function", library_name)
    _require_operands(function.parameters, _OF_PARAMETERS, library_name)


def require_global(variable: Global) -> None:
    _require(variable.flags, ("constant", "align"), "a global")
    _require_operands([variable.content], ())
