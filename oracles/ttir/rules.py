"""The operations that have a meaning here, and their types. The interpreter relies on what is checked here."""

from collections.abc import Sequence
from typing import Any

from .integers import BINARY
from .syntax import Op, Type, Unmodelled, Unreadable

# The order of each of these is that of its numbers in the generic form.
ATOMIC_OPERATIONS = ("and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exch")
SEMANTICS = ("relaxed", "acquire", "release", "acq_rel")
INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = ("oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno")

SCOPES = ("cta", "gpu", "sys")  # narrowest first
SPACES = {"none": 0, "local": 1, "global_read": 2, "global_write": 4, "tensor_read": 8, "tensor_write": 16, "all": 31}
BOOL = Type("i1")
INT32 = Type("i32")
INT64 = Type("i64")


def _names(dialect: str, names: str) -> frozenset[str]:
    return frozenset(f"{dialect}.{name}" for name in names.split())


FENCES = frozenset({"gpu.barrier", "ttg.barrier"})
LOADS = _names("tt", "load atomic_load descriptor_load descriptor_gather")
WRITES = _names("tt", "store atomic_store atomic_rmw atomic_cas descriptor_store descriptor_scatter descriptor_reduce")
ACCESSES = LOADS | WRITES
MOVES = _names("tt", "splat unsplat reshape expand_dims broadcast trans join split gather")
OPAQUE = _names("tt", "extern_elementwise elementwise_inline_asm")
COLLECTIVES = _names("tt", "dot histogram reduce scan")
STRUCTURED = _names("scf", "for if while")
ENDINGS = (
    _names("tt", "return reduce.return scan.return map_elementwise.return")
    | _names("scf", "yield condition")
    | _names("cf", "br cond_br")
)
DEFINED = _names("tt", "cat atomic_poll dot_scaled")
"""The reader replaces these with their definitions, in `definitions.py`."""

INTEGER_ARITIES = {f"arith.{name}": 2 for name in BINARY if name != "mulhiui"} | {"tt.mulhiui": 2, "math.absi": 1}
DIVISIONS = _names("arith", "divsi divui remsi remui ceildivsi ceildivui floordivsi")
SHIFTS = _names("arith", "shli shrsi shrui")
FLOAT_ARITIES = {
    **dict.fromkeys(_names("math", "absf exp exp2 expm1 log log2 log1p sqrt rsqrt tanh erf sin cos"), 1),
    **dict.fromkeys(_names("math", "floor ceil trunc") | {"arith.negf", "tt.precise_sqrt"}, 1),
    **dict.fromkeys(_names("arith", "addf subf mulf divf remf maxnumf maximumf minnumf minimumf"), 2),
    **dict.fromkeys(_names("tt", "precise_divf approx_divf"), 2),
    **dict.fromkeys(("math.fma", "tt.clampf"), 3),
}
# The kinds of element that each takes and gives.
CASTS = {
    **dict.fromkeys(_names("arith", "extsi extui trunci"), ("integer", "integer")),
    **dict.fromkeys(("arith.extf", "arith.truncf", "tt.fp_to_fp"), ("float", "float")),
    **dict.fromkeys(_names("arith", "sitofp uitofp"), ("integer", "float")),
    **dict.fromkeys(_names("arith", "fptosi fptoui"), ("float", "integer")),
    "tt.ptr_to_int": ("pointer", "integer"),
    "tt.int_to_ptr": ("integer", "pointer"),
}
_BITCASTS = ("arith.bitcast", "tt.bitcast")
_ELEMENTWISE = {*INTEGER_ARITIES, *FLOAT_ARITIES, *CASTS, *_BITCASTS, *_names("arith", "cmpi cmpf select"), "tt.addptr"}
_OTHERS = {
    *("arith.constant", "ub.poison", "llvm.intr.assume"),
    *_names("tt", "make_range get_program_id get_num_programs make_tensor_ptr advance make_tensor_descriptor"),
    *_names("tt", "call assert print map_elementwise"),
    *FENCES | ACCESSES | MOVES | OPAQUE | COLLECTIVES | STRUCTURED | ENDINGS | DEFINED,
}


def short(name: str) -> str:
    """Without the dialect."""
    return name.partition(".")[2]


def is_elementwise(name: str) -> bool:
    return name in _ELEMENTWISE


def is_known(name: str) -> bool:
    return name in _OTHERS or name in _ELEMENTWISE


Types = Sequence[Type]


def _axis(op: Op, rank: int) -> int:
    axis = op.attrs.get("axis")
    if axis is None or not 0 <= axis < rank:
        raise Unreadable(op.line, f"{op.name} needs an axis below {rank}")
    return axis


def _fits(value: Any, type_: Type) -> bool:
    if isinstance(value, str):
        return int(value, 16) < 1 << type_.bits
    if isinstance(value, bool):
        return type_.bits == 1
    if type_.kind == "float":
        return True
    return isinstance(value, int) and -(1 << type_.bits - 1) <= value < 1 << type_.bits


def _are_indices(types: Types, count: int) -> bool:
    return len(types) == count and all(type_ in (INT32, INT64) for type_ in types)


def _is_cast(name: str, source: Type, result: Type) -> bool:
    if name in _BITCASTS:
        return source.bits == result.bits and (source.kind == "pointer") == (result.kind == "pointer")
    if (source.kind, result.kind) != CASTS[name]:
        return False
    if short(name).startswith("ext"):
        return source.bits < result.bits
    if short(name).startswith("trunc"):
        return source.bits > result.bits
    return "pointer" not in CASTS[name] or source.bits == result.bits


def _elementwise(op: Op, given: Types, last: Type) -> Types | None:
    match op.name, given:
        case name, [a, *_] if name in INTEGER_ARITIES and a.kind == "integer":
            return [a] if given == [a] * INTEGER_ARITIES[name] else None
        case name, [a, *_] if name in FLOAT_ARITIES and a.kind == "float":
            return [a] if given == [a] * FLOAT_ARITIES[name] else None
        case "arith.cmpi", [a, b] if a == b and a.kind == "integer":
            return [a.of("i1")]
        case "arith.cmpf", [a, b] if a == b and a.kind == "float":
            if op.words[0] not in FLOAT_PREDICATES:
                raise Unmodelled(op.line, f"the predicate `{op.words[0]}`")
            return [a.of("i1")]
        case name, [a] if name in CASTS or name in _BITCASTS:
            return [last] if a.shape == last.shape and _is_cast(name, a, last) else None
        case "arith.select", [condition, a, b] if a == b and condition in (BOOL, a.of("i1")):
            return [a]
        case "tt.addptr", [pointer, offset] if (pointer.kind, offset.kind) == ("pointer", "integer"):
            return [pointer] if pointer.shape == offset.shape else None
    return None


def _moved(op: Op, given: Types, result: Type) -> Types | None:
    """The operations that move lanes about."""
    x = given[0]
    shape = x.shape
    match short(op.name), given:
        case "splat", [_]:
            fits = not shape
        case "unsplat", [_]:
            return [Type(x.element)] if x.lanes == 1 else None
        case "reshape", [_]:
            fits = x.lanes == result.lanes
        case "expand_dims", [_]:
            axis = _axis(op, len(shape) + 1)
            fits = result.shape == (*shape[:axis], 1, *shape[axis:])
        case "broadcast", [_] if len(shape) == len(result.shape):
            fits = all(a in (1, b) for a, b in zip(shape, result.shape, strict=True))
        case "trans", [_] if "order" in op.attrs and sorted(op.attrs["order"]) == list(range(len(shape))):
            fits = result.shape == tuple(shape[axis] for axis in op.attrs["order"])
        case "join", [_, y]:
            fits = x == y and result.shape == (*shape, 2)
        case "cat", [_, y]:
            fits = x == y and len(shape) == 1 and result.shape == (2 * shape[0],)
        case "split", [_]:
            return [result, result] if x == Type(result.element, (*result.shape, 2)) else None
        case "gather", [_, at] if at.kind == "integer" and result.shape == at.shape and len(shape) == len(at.shape):
            axis = _axis(op, len(shape))
            fits = all(a == b for i, (a, b) in enumerate(zip(shape, at.shape, strict=True)) if i != axis)
        case _:
            fits = False
    return [result] if fits and x.element == result.element else None


def _on_block_pointer(op: Op, window: Type, rest: Types) -> Types | None:
    rank = len(window.shape)
    tile = Type(window.element, window.shape)
    if not set(op.attrs.get("boundaryCheck", ())) <= set(range(rank)):
        return None
    if op.attrs.get("padding") == "nan" and tile.kind != "float":
        return None
    match op.name:
        case "tt.advance" if _are_indices(rest, rank):
            return [window]
        case "tt.load" if not rest:
            return [tile]
        case "tt.store" if rest == [tile]:
            return []
    return None


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


def reduction_of(op: Op, window: Type) -> str:
    """The atomic operation that a `tt.descriptor_reduce` does."""
    kind = op.words[0]
    if window.kind == "float" and kind == "add":
        return "fadd"
    if window.kind == "float" or kind in ("inc", "dec"):
        raise Unmodelled(op.line, f"{op.name} {kind} on {window.element}")
    return f"u{kind}" if window.unsigned and kind in ("min", "max") else kind


def _on_descriptor(op: Op, window: Type, rest: Types, result: Type) -> Types | None:
    if op.name in WRITES and not rest:
        return None
    tile, indices = (rest[-1], rest[:-1]) if op.name in WRITES else (result, rest)
    match short(op.name), indices:
        case "descriptor_load" | "descriptor_store" | "descriptor_reduce", _:
            fits = _are_indices(indices, len(window.shape)) and _without_ones(tile.shape) == _without_ones(window.shape)
        case "descriptor_gather" | "descriptor_scatter", [Type("i16" | "i32", [rows], False), Type("i32", [])]:
            fits = len(window.shape) == 2 and window.shape[0] == 1 and tile.shape == (rows, window.shape[1])
        case _:
            fits = False
    if not fits or tile.window or tile.element != window.element:
        return None
    if op.name == "tt.descriptor_reduce":
        reduction_of(op, window)
    return [tile] if op.name in LOADS else []


def _access(op: Op, pointer: Type, rest: Types) -> Types | None:
    if pointer.kind != "pointer" or "boundaryCheck" in op.attrs or "padding" in op.attrs:
        return None
    value = pointer.pointee
    mask = pointer.of("i1")
    match op.name:
        case "tt.load" if rest in ([], [mask], [mask, value]):
            return [value]
        case "tt.atomic_load" if rest in ([], [mask]) and op.words[0] in ("relaxed", "acquire"):
            return [value]
        case "tt.store" if rest in ([value], [value, mask]):
            return []
        case "tt.atomic_store" if rest in ([value], [value, mask]) and op.words[0] in ("relaxed", "release"):
            return []
        case "tt.atomic_rmw" if rest in ([value], [value, mask]):
            return [value] if op.words[0] == "exch" or (op.words[0] == "fadd") == (value.kind == "float") else None
        case "tt.atomic_cas" if rest == [value, value]:
            return [value]
        case "tt.atomic_poll" if rest == [value] and value.kind == "integer":
            return [mask]
    return None


def _opaque(op: Op, given: Types, results: Types) -> Types | None:
    if "pure" not in op.attrs:
        raise Unmodelled(op.line, f"{op.name} with side effects")
    if any(type_.kind == "pointer" for type_ in (*given, *results)):
        raise Unmodelled(op.line, f"{op.name} on pointers")
    named = "symbol" in op.attrs or "text" in op.attrs
    return results if named and results and len({type_.shape for type_ in (*given, *results)}) == 1 else None


def _dot(a: Type, b: Type, c: Type) -> Types | None:
    if len(a.shape) != len(b.shape) or len(a.shape) < 2 or not a.kind == b.kind == c.kind != "pointer":
        return None
    inner = a.shape[-1] == b.shape[-2] and a.shape[:-2] == b.shape[:-2]
    return [c] if inner and c.shape == (*a.shape[:-1], b.shape[-1]) else None


def _without_windows(op: Op, given: Types, last: Type, results: Types) -> Types | None:
    match op.name, given:
        case name, [_, *_] if is_elementwise(name):
            return _elementwise(op, given, last)
        case name, [_, *_] if name in MOVES or name == "tt.cat":
            return _moved(op, given, last)
        case name, [pointer, *rest] if name in ACCESSES or name == "tt.atomic_poll":
            return _access(op, pointer, rest)
        case name, _ if name in OPAQUE:
            return _opaque(op, given, results)
        case "arith.constant", [] if last.kind != "pointer":
            values = op.attrs["value"]
            return [last] if len(values) in (1, last.lanes) and all(_fits(value, last) for value in values) else None
        case "tt.make_range", [] if "start" in op.attrs and "end" in op.attrs:
            start, end = op.attrs["start"], op.attrs["end"]
            return [last] if -(2**31) <= start < end <= 2**31 and last == Type("i32", (end - start,)) else None
        case "tt.get_program_id" | "tt.get_num_programs", []:
            return [INT32]
        case name, [] if name in FENCES:
            return []
        case ("tt.print", _) | ("llvm.intr.assume" | "tt.assert", [Type("i1")]):
            return []
        case "tt.dot", [a, b, c]:
            return _dot(a, b, c)
        case "tt.dot_scaled", [_, _, *_, c]:  # The operations of its definition check the rest.
            return [c]
        case "tt.histogram", [x, *mask] if x.kind == "integer" and mask in ([], [x.of("i1")]):
            return [last] if last == Type("i32", (last.lanes,)) else None
        case "tt.scan", [x, *_] if all(other.shape == x.shape for other in given):
            _axis(op, len(x.shape))
            return given
        case "tt.reduce", [x, *_] if all(other.shape == x.shape for other in given):
            axis = _axis(op, len(x.shape))
            return [Type(other.element, x.shape[:axis] + x.shape[axis + 1 :]) for other in given]
        case "tt.map_elementwise", [x, *_] if x.shape and all(other.shape == x.shape for other in (*given, *results)):
            pack = op.attrs.get("pack", 0)
            return results if pack > 0 and x.lanes % pack == 0 else None
    return None


def _with_windows(op: Op, given: Types, last: Type) -> Types | None:
    rank = len(last.shape)
    match op.name, given:
        case "tt.make_tensor_ptr", [base, *rest] if last.window and not last.descriptor:
            return [last] if base == last.parts[0] and _are_indices(rest, 3 * rank) else None
        case "tt.make_tensor_descriptor", [base, *rest] if last.descriptor:
            return [last] if base == last.parts[0] and _are_indices(rest, 2 * rank) else None
        case "arith.select", [condition, a, b] if condition == BOOL and a == b:
            return [a]
        case _, [Type(descriptor=True) as window, *rest]:
            return _on_descriptor(op, window, rest, last)
        case _, [Type(window=True) as window, *rest]:
            return _on_block_pointer(op, window, rest)
    return None


def result_types(op: Op, given: list[Type], before: Types, after: Types) -> Types:
    """`given` are the operands' types. The others are those that the text states, before and after its arrow."""
    last = [BOOL, *before, *after][-1]
    if op.name == "ub.poison" and not given:
        found = [last]
    elif op.name == "tt.call":
        found = after
    elif op.name in ENDINGS:
        found = []
    elif any(type_.window for type_ in (*given, last)):
        found = _with_windows(op, given, last)
    else:
        found = _without_windows(op, given, last, after)
    if found is None or not set(before) <= {*given, *found} or (after and set(after) != set(found)):
        raise Unreadable(op.line, f"{op.name} does not fit its types ({', '.join(map(str, given))[:100]})")
    return found
