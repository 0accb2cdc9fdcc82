"""The operations that have a meaning here, and their types. The interpreter relies on what is checked here."""

from collections.abc import Sequence
from typing import Any

from . import intervals
from .integers import BINARY, PREDICATES
from .syntax import Op, Type, Unmodelled, Unreadable

ATOMIC_OPERATIONS = ("and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exch")
SEMANTICS = ("relaxed", "acquire", "release", "acq_rel")
SCOPES = ("cta", "gpu", "sys")  # narrowest first
SPACES = {"none": 0, "local": 1, "global_read": 2, "global_write": 4, "tensor_read": 8, "tensor_write": 16, "all": 31}

FENCES = frozenset({"gpu.barrier", "ttg.barrier"})
LOADS = frozenset({"tt.load", "tt.descriptor_load"})
WRITES = frozenset({"tt.store", "tt.descriptor_store", "tt.atomic_rmw", "tt.atomic_cas"})
ENDINGS = frozenset(
    {"tt.return", "scf.yield", "scf.condition", "tt.reduce.return", "tt.scan.return", "cf.br", "cf.cond_br"}
)
# The kinds of element that each takes and gives.
CASTS = {
    **dict.fromkeys(("extsi", "extui", "trunci"), ("integer", "integer")),
    **dict.fromkeys(("extf", "truncf", "fp_to_fp"), ("float", "float")),
    **dict.fromkeys(("sitofp", "uitofp"), ("integer", "float")),
    **dict.fromkeys(("fptosi", "fptoui"), ("float", "integer")),
    "ptr_to_int": ("pointer", "integer"),
    "int_to_ptr": ("integer", "pointer"),
}
BOOL, INT32 = Type("i1"), Type("i32")


def short(name: str) -> str:
    """Without the dialect."""
    return name.partition(".")[2]


def _axis(op: Op, rank: int) -> int:
    axis = op.attrs.get("axis")
    if type(axis) is not int or not 0 <= axis < rank:
        raise Unreadable(op.line, f"{op.name} needs an axis below {rank}")
    return axis


def _among(op: Op, *vocabularies: Sequence[str]) -> bool:
    for position, vocabulary in enumerate(vocabularies):
        if position >= len(op.words) or op.words[position] not in vocabulary:
            raise Unreadable(op.line, f"{op.name} needs one of {', '.join(vocabulary)}")
    return True


def _fits(value: Any, type_: Type) -> bool:
    if isinstance(value, str):
        return (
            value.startswith("0x")
            and 2 < len(value) <= 2 + 2 * type_.bytes
            and not value[2:].strip("0123456789abcdefABCDEF")
        )
    return isinstance(value, int) or (type_.kind == "float" and isinstance(value, float))


def _indices(types: Sequence[Type], count: int) -> bool:
    return len(types) == count and all(each in (INT32, Type("i64")) for each in types)


def _elementwise(op: Op, given: Sequence[Type], stated: Sequence[Type]) -> list[Type] | None:
    name, first, last = short(op.name), given[0], stated[-1]
    alike = all(each == first for each in given) and stated[0] == first
    if name in BINARY or name == "absi":
        return [first] if alike and first.kind == "integer" and len(given) == 1 + (name in BINARY) else None
    if name in intervals.ARITIES:
        return [first] if alike and first.kind == "float" and len(given) == intervals.ARITIES[name] else None
    if name in ("cmpi", "cmpf"):
        kind, predicates = ("integer", PREDICATES) if name == "cmpi" else ("float", intervals.PREDICATES)
        return (
            [first.of("i1")] if alike and len(given) == 2 and first.kind == kind and _among(op, [*predicates]) else None
        )
    if name in CASTS or name == "bitcast":
        same_bits = first.bits == last.bits and (first.kind == "pointer") == (last.kind == "pointer")
        fits = (first.kind, last.kind) == CASTS[name] if name in CASTS else same_bits
        return [last] if fits and alike and len(given) == 1 and first.shape == last.shape else None
    match op.name, given:
        case "arith.select", [condition, a, b] if a == b == last and condition in (BOOL, a.of("i1")):
            return [a]
        case "tt.addptr", [pointer, offset] if (pointer.kind, offset.kind) == ("pointer", "integer"):
            return [pointer] if pointer.shape == offset.shape else None
    return None


def _moved(op: Op, given: Sequence[Type], result: Type) -> list[Type] | None:
    """The operations that move lanes about."""
    x, shape = given[0], given[0].shape
    match short(op.name), given:
        case "splat", [_]:
            fits = not shape
        case "reshape" | "unsplat", [_]:
            fits = x.lanes == result.lanes
        case "expand_dims", [_]:
            axis = _axis(op, len(shape) + 1)
            fits = result.shape == (*shape[:axis], 1, *shape[axis:])
        case "broadcast", [_]:
            fits = len(shape) == len(result.shape) and all(
                a in (1, b) for a, b in zip(shape, result.shape, strict=True)
            )
        case "trans", [_]:
            order = op.attrs.get("order")
            fits = isinstance(order, tuple) and len(order) == len(shape) and set(order) == set(range(len(shape)))
            fits = fits and result.shape == tuple(shape[int(each)] for each in op.attrs["order"])
        case "join", [_, y]:
            fits = x == y and result.shape == (*shape, 2)
        case "split", [_]:
            return [result] * 2 if x == Type(result.element, (*result.shape, 2)) else None
        case "gather", [_, at]:
            axis = _axis(op, len(shape))
            fits = at.kind == "integer" and result.shape == at.shape and len(shape) == len(at.shape)
            fits = fits and all(a == b for i, (a, b) in enumerate(zip(shape, at.shape, strict=True)) if i != axis)
        case _:
            fits = False
    return [result] if fits and x.element == result.element else None


def _on_window(op: Op, given: Sequence[Type]) -> list[Type] | None:
    window, rank, rest = given[0], len(given[0].shape), given[1:]
    tile = Type(window.element, window.shape)
    checked = op.attrs.get("boundaryCheck", ())
    if not isinstance(checked, tuple) or not set(checked) <= set(range(rank)):
        return None
    count = rank * op.name.startswith(("tt.descriptor", "tt.advance"))
    if not _indices(rest[:count], count) or list(rest[count:]) != [tile] * (op.name in WRITES):
        return None
    return [window] if op.name == "tt.advance" else [tile] * (op.name in LOADS)


def _access(op: Op, given: Sequence[Type]) -> list[Type] | None:
    if given[0].kind != "pointer":
        return None
    value, mask, rest = given[0].pointee, given[0].of("i1"), list(given[1:])
    match op.name:
        case "tt.load" if rest == [mask, value][: len(rest)]:
            return [value]
        case "tt.store" if rest in ([value], [value, mask]):
            return []
        case "tt.atomic_rmw" if rest in ([value], [value, mask]) and _among(op, ATOMIC_OPERATIONS, SEMANTICS, SCOPES):
            return [value] if op.words[0] == "exch" or (op.words[0] == "fadd") == (value.kind == "float") else None
        case "tt.atomic_cas" if rest == [value, value] and _among(op, SEMANTICS, SCOPES):
            return [value]
    return None


MOVES = frozenset(
    f"tt.{name}"
    for name in ("splat", "unsplat", "reshape", "expand_dims", "broadcast", "trans", "join", "split", "gather")
)
OPAQUE = frozenset({"tt.extern_elementwise", "tt.elementwise_inline_asm"})
_ELEMENTWISE = {*BINARY, *intervals.ARITIES, *CASTS, "absi", "cmpi", "cmpf", "bitcast", "select", "addptr"}
_OTHERS = {
    *("arith.constant", "ub.poison", "tt.make_range", "tt.get_program_id", "tt.get_num_programs", "tt.advance"),
    *("tt.make_tensor_ptr", "tt.make_tensor_descriptor", "tt.dot", "tt.histogram", "tt.reduce", "tt.scan", "tt.call"),
    *("llvm.intr.assume", "tt.assert", "tt.print", "scf.for", "scf.if", "scf.while"),
    *FENCES | LOADS | WRITES | ENDINGS | MOVES | OPAQUE,
}


def is_elementwise(name: str) -> bool:
    return name.startswith(("arith.", "math.", "tt.")) and short(name) in _ELEMENTWISE


def is_known(name: str) -> bool:
    return name in _OTHERS or is_elementwise(name)


def _results(op: Op, given: Sequence[Type], stated: Sequence[Type]) -> Sequence[Type] | None:
    result, plain = stated[-1] if stated else BOOL, not any(each.window for each in (*given, *stated))
    match op.name, given:
        case "ub.poison", []:
            return [result]
        case "arith.constant", [] if plain and result.kind != "pointer":
            values = op.attrs["value"]
            return [result] if len(values) in (1, result.lanes) and all(_fits(x, result) for x in values) else None
        case "tt.make_range", []:
            start, end = op.attrs.get("start"), op.attrs.get("end")
            fits = type(start) is int and type(end) is int and -(2**31) <= start < end <= 2**31
            return [result] if fits and result == Type("i32", (op.attrs["end"] - op.attrs["start"],)) else None
        case "tt.get_program_id" | "tt.get_num_programs", [] if _among(op, "xyz"):
            return [INT32]
        case name, [] if name in FENCES and set(op.words) <= set(SPACES):
            return []
        case "tt.print", _:
            return []
        case "llvm.intr.assume" | "tt.assert", [Type("i1", _, False)]:
            return []
        case "tt.make_tensor_ptr" | "tt.make_tensor_descriptor", [base, *rest] if result.window and result.shape:
            count = len(result.shape) * (3 if op.name == "tt.make_tensor_ptr" else 2)
            return [result] if base == Type(f"*{result.element}") and _indices(rest, count) else None
        case name, [Type(window=True), *_] if name in LOADS or name in (
            "tt.store",
            "tt.descriptor_store",
            "tt.advance",
        ):
            return _on_window(op, given)
        case name, [_, *_] if plain and name in LOADS | WRITES:
            return _access(op, given)
        case name, [_, *_] if plain and stated and name in MOVES:
            return _moved(op, given, result)
        case name, [_, *_] if plain and stated and is_elementwise(name):
            return _elementwise(op, given, stated)
        case "tt.dot", [a, b, c] if plain and len(a.shape) == len(b.shape) in (2, 3) and a.kind == b.kind == c.kind:
            inner = a.shape[-1] == b.shape[-2] and a.shape[:-2] == b.shape[:-2]
            return [c] if inner and c.kind != "pointer" and c.shape == (*a.shape[:-1], b.shape[-1]) else None
        case "tt.histogram", [x, *mask] if plain and x.kind == "integer" and mask in ([], [x.of("i1")]):
            return [result] if result == Type("i32", (result.lanes,)) else None
        case "tt.reduce" | "tt.scan", [x, *_] if plain and all(each.shape == x.shape for each in given):
            axis = _axis(op, len(x.shape))
            shape = x.shape if op.name == "tt.scan" else x.shape[:axis] + x.shape[axis + 1 :]
            return [Type(each.element, shape) for each in given]
    return None


def result_types(op: Op, given: Sequence[Type], stated: Sequence[Type], results: Sequence[Type]) -> Sequence[Type]:
    """`given` are the operands' types, `stated` all that the op spells out, and `results` those after its arrow."""
    if op.name in OPAQUE:
        if op.attrs.get("pure") is not True:
            raise Unmodelled(op.line, f"{op.name} with side effects")
        alike = results and len({each.shape for each in (*given, *results)}) == 1
        found = (
            results if alike and not any(each.window or each.kind == "pointer" for each in (*given, *results)) else None
        )
    else:
        found = _results(op, given, stated)
    if found is None:
        raise Unreadable(op.line, f"{op.name} does not fit its types ({', '.join(map(str, given))[:100]})")
    return found
