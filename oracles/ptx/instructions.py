"""Each instruction as an action on a block. A modifier that no entry honours makes the instruction unknown."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import arithmetic, warps
from .arithmetic import take
from .errors import Fault, Unknown
from .parser import Instruction, Operand
from .state import Action, Block, Mask, Operands, active, spread, vector
from .values import BITS, TYPES, Array, from_bfloat16, pack, to_bfloat16, unpack, width

Args = tuple[Operand, ...]
Entry = Callable[[Operands, list[str], set[str], Args], Action]
_TABLE: dict[str, Entry] = {}

COLLECTIVE = frozenset({"shfl", "redux", "vote", "mma", "ldmatrix", "stmatrix"})
"""These wait for the rest of their warp."""

# Memory here is sequentially consistent and has no caches, which satisfies every ordering, scope and hint.
_ORDERINGS = {"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc", "cta", "gpu", "gl", "sys"}
_CACHING = {"ca", "cg", "cs", "cv", "lu", "wb", "wt", "nc"}


def _entry(*opcodes: str) -> Callable[[Entry], Entry]:
    def register(entry: Entry) -> Entry:
        _TABLE.update(dict.fromkeys(opcodes, entry))
        return entry

    return register


def decode(instruction: Instruction, operands: Operands) -> Action:
    types = [each for each in instruction.modifiers if each in TYPES]
    modifiers = {each.removesuffix("::cta") for each in instruction.modifiers if each not in TYPES}
    name = ".".join((instruction.opcode, *instruction.modifiers))
    try:
        if instruction.opcode in arithmetic.TABLE:
            action = _computed(operands, arithmetic.TABLE[instruction.opcode](types, modifiers), instruction.operands)
        else:
            action = _TABLE[instruction.opcode](operands, types, modifiers, instruction.operands)
    except (LookupError, ValueError):
        raise Unknown(f"instruction {name}") from None
    if modifiers:
        raise Unknown(f"instruction {name}")
    return action


def _computed(operands: Operands, form: arithmetic.Form, args: Args) -> Action:
    _, types, function = form
    write = operands.writer(args[0])
    readers = [operands.reader(each, type_) for each, type_ in zip(args[1:], types, strict=True)]
    if len(readers) == 2:  # The commonest case, without the cost of a list.
        left, right = readers
        return lambda block, mask: write(block, function(left(block), right(block)), mask)
    return lambda block, mask: write(block, function(*[read(block) for read in readers]), mask)


@_entry("mov")
def _move(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    targets, sources = vector(args[0]), vector(args[1])
    if len(targets) == len(sources):
        return _computed(operands, (types[0], types, lambda a: a), args)
    part = f"b{width(types[0]) // max(len(targets), len(sources))}"
    if len(sources) > 1:
        return _computed(
            operands, (types[0], [part] * len(sources), lambda *xs: pack(np.stack(xs, -1))), (args[0], *sources)
        )
    read, writers = operands.reader(args[1], types[0]), operands.writers(args[0])
    return lambda block, mask: _write_each(block, writers, unpack(read(block), TYPES[part]).T, mask)


def _write_each(block: Block, writers: list[Any], values: Any, mask: Mask) -> None:
    for write, value in zip(writers, values, strict=False):
        write(block, np.ascontiguousarray(value).reshape(-1), mask)


@_entry("setp")
def _compare(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """A second destination gets the opposite, or for a packed type the upper half's result."""
    relation, logic = arithmetic.comparison(types[0], modifiers), take(modifiers, "and", "or", "xor")
    if "|" not in args[0] and not logic:
        return _computed(operands, ("pred", types * 2, relation), args)
    writers, (a, b) = operands.writers(args[0]), (operands.reader(each, types[0]) for each in args[1:3])
    third = operands.reader(args[3], "pred") if logic else None

    def compare(block: Block, mask: Mask) -> None:
        result = relation(a(block), b(block))
        both = result.T if result.ndim == 2 else np.stack([result, ~result])
        _write_each(block, writers, warps.REDUCTIONS[logic](both, third(block)) if logic and third else both, mask)

    return compare


def _space(modifiers: set[str]) -> str:
    """A generic address can only be a global one, since shared memory has no generic window here."""
    modifiers -= _ORDERINGS | _CACHING | {each for each in modifiers if each.startswith(("L1::", "L2::"))}
    take(modifiers, "v2", "v4", "v8")
    return take(modifiers, "global", "shared", "param") or "global"


def _memory(block: Block, space: str) -> Any:
    return block.shared if space == "shared" else block.global_memory


@_entry("ld")
def _load(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    space, dtype, writers = _space(modifiers), TYPES[types[0]], operands.writers(args[0])
    if space == "param":
        name, _, offset = str(args[1]).strip("[]").partition("+")
        start, (write,) = int(offset or 0), writers
        if name not in dict(operands.kernel.parameters):
            raise Unknown(f"parameter {name}")

        def parameter(block: Block, mask: Mask) -> None:
            write(
                block, block.parameters[name][start : start + dtype.itemsize].view(dtype).repeat(operands.threads), mask
            )

        return parameter
    address = operands.address(args[1], space)

    def load(block: Block, mask: Mask) -> None:
        values = _memory(block, space).load(
            active(address(block), mask), dtype, len(writers), active(operands.warp_bits, mask)
        )
        _write_each(block, writers, spread(values, mask).T, mask)

    return load


@_entry("st")
def _store(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    space = _space(modifiers)
    if space == "param":
        raise Unknown("a call")
    address, readers = operands.address(args[0], space), operands.readers(args[1], types[0])

    def store(block: Block, mask: Mask) -> None:
        values = active(np.array([read(block) for read in readers]).T, mask)
        _memory(block, space).store(active(address(block), mask), values, active(operands.warp_bits, mask))

    return store


_ATOMICS: dict[str, Callable[..., Array]] = {
    **warps.REDUCTIONS,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}


@_entry("red")
def _reduce(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    return _atomic(operands, types, modifiers, ("_", *args))


@_entry("atom")
def _atomic(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """Threads that meet at one address go in the order of their numbers."""
    name, type_ = take(modifiers, *_ATOMICS) or "", types[0]
    take(modifiers, "noftz")
    if _space(modifiers) != "global":
        raise Unknown("an atomic on shared memory")
    function, element = _ATOMICS[name], TYPES[type_.removesuffix("x2")]
    if type_.startswith("bf16"):
        function = (lambda f: lambda *xs: to_bfloat16(f(*map(from_bfloat16, xs))))(function)
    address, writers = operands.address(args[1], "global"), operands.writers(args[0])
    inputs = [operands.readers(each, type_) for each in args[2 : 4 if name == "cas" else 3]]

    def atomic(block: Block, mask: Mask) -> None:
        given = [
            np.ascontiguousarray(active(np.array([read(block) for read in each]).T, mask)).view(element)
            for each in inputs
        ]
        old, size = np.empty_like(given[0]), given[0][0].nbytes
        for chosen, storage, offsets in block.global_memory.locate(active(address(block), mask), size, "an atomic of"):
            cells, rows, waiting = (
                storage.view(element).reshape(-1, old.shape[1]),
                offsets // size,
                np.arange(len(old))[chosen],
            )
            while len(waiting):
                _, first = np.unique(rows, return_index=True)
                old[waiting[first]] = cells[rows[first]]
                cells[rows[first]] = function(cells[rows[first]], *(each[waiting[first]] for each in given))
                rows, waiting = np.delete(rows, first), np.delete(waiting, first)
        _write_each(block, writers, spread(old.view(TYPES[type_]), mask).T, mask)

    return atomic


@_entry("cp")
def _copy(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """A copy may land at any time until it is waited for. It lands last here, and is checked for races at both ends."""
    take(modifiers, "async")
    if take(modifiers, "commit_group"):
        return lambda block, mask: _whole_block(mask, block.copies.append, [])
    if waits := take(modifiers, "wait_group", "wait_all"):
        keep = int(str(args[0]), 0) + 1 if waits == "wait_group" else 0
        return lambda block, mask: _whole_block(mask, _land, block, keep)
    modifiers -= {"shared"}
    _space(modifiers)
    target, source, size = (
        operands.address(args[0], "shared"),
        operands.address(args[1], "global"),
        int(str(args[2]), 0),
    )
    length = operands.reader(args[2:4][-1], "u32")

    def copy(block: Block, mask: Mask) -> None:
        used, bits = active(length(block), mask), active(operands.warp_bits, mask)
        data, real = np.zeros((len(used), size), np.uint8), used > 0  # What is not read is filled with zeros.
        if real.any():
            data[real] = block.global_memory.load(active(source(block), mask)[real], BITS[8], size, bits, used[real])
            data[np.arange(size) >= used[:, None]] = 0
        block.copies[-1].append((active(target(block), mask), data, bits))
        block.shared.check_store(*block.copies[-1][-1])

    return copy


def _whole_block(mask: Mask, function: Callable[..., None], *arguments: object) -> None:
    if mask is not None:
        raise Unknown("cp.async groups that differ between threads")
    function(*arguments)


def _land(block: Block, keep: int) -> None:
    while len(block.copies) > keep:
        for copy in block.copies.pop(0):
            block.shared.store(*copy)
    block.copies = block.copies or [[]]


@_entry("fence", "membar", "nanosleep", "createpolicy")
def _no_effect(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    modifiers -= _ORDERINGS | {"proxy", "async", "shared", "fractional", "L2::evict_first", "L2::evict_last"}
    return lambda block, mask: None


@_entry("trap")
def _trap(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    def trap(block: Block, mask: Mask) -> None:
        raise Fault("trap", "the kernel aborts")

    return trap


def _by_warp(values: Array) -> Array:
    return values.reshape(-1, 32)


@_entry("shfl")
def _shuffle(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    take(modifiers, "sync")
    mode, writers = take(modifiers, "up", "down", "bfly", "idx") or "", operands.writers(args[0])
    a, b, c = (operands.reader(each, "b32") for each in args[1:4])
    first_lanes = np.arange(0, operands.threads, 32)[:, None]
    constant, known = not any("%" in each or "$" in each for each in args[2:4]), []

    def shuffle(block: Block, mask: Mask) -> None:
        if not (constant and known):
            lanes, valid = warps.shuffle_sources(mode, _by_warp(b(block)), _by_warp(c(block)))
            known[:] = (first_lanes + lanes).ravel(), valid
        _write_each(block, writers, (a(block)[known[0]], known[1]), mask)

    return shuffle


@_entry("redux")
def _redux(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    take(modifiers, "sync")
    name = take(modifiers, *warps.REDUCTIONS) if types[0] != "f32" else None

    def reduce(values: Array, masks: Array) -> Array:
        return warps.redux(name or "", _by_warp(values), _by_warp(masks)).ravel()

    return _computed(operands, (types[0], [types[0], "b32"], reduce), args)


@_entry("vote")
def _vote(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    take(modifiers, "sync")
    mode = take(modifiers, "all", "any", "uni", "ballot") or ""
    return _computed(
        operands, (types[0], ["pred", "b32"], lambda p, m: warps.vote(mode, _by_warp(p), _by_warp(m)).ravel()), args
    )


def _matrix_rows(operands: Operands, types: list[str], modifiers: set[str], count: int) -> Callable[[Mask], Array]:
    """Which threads give the address of a row: the first eight of a warp for each matrix."""
    modifiers -= {"sync", "aligned", "m8n8", "shared", f"x{count}"}
    if types != ["b16"]:
        raise Unknown("a matrix of other than 16-bit elements")
    givers = np.arange(operands.threads) % 32 < 8 * count
    return lambda mask: givers if mask is None else givers & mask


@_entry("ldmatrix")
def _load_matrix(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    writers, address, transposed = (
        operands.writers(args[0]),
        operands.address(args[1], "shared"),
        take(modifiers, "trans"),
    )
    givers = _matrix_rows(operands, types, modifiers, len(writers))

    def load(block: Block, mask: Mask) -> None:
        chosen = givers(mask)
        rows = block.shared.load(address(block)[chosen], BITS[16], 8, operands.warp_bits[chosen])
        fragments = warps.rows_to_fragments(rows.reshape(-1, len(writers), 8, 8), bool(transposed))
        _write_each(block, writers, [spread(each.ravel(), mask) for each in fragments], mask)

    return load


@_entry("stmatrix")
def _store_matrix(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    readers, address, transposed = (
        operands.readers(args[1], "b32"),
        operands.address(args[0], "shared"),
        take(modifiers, "trans"),
    )
    givers = _matrix_rows(operands, types, modifiers, len(readers))

    def store(block: Block, mask: Mask) -> None:
        chosen, fragments = givers(mask), np.array([_by_warp(active(read(block), mask)) for read in readers])
        rows = warps.fragments_to_rows(fragments, bool(transposed)).reshape(-1, 8)
        block.shared.store(address(block)[chosen], rows, operands.warp_bits[chosen])

    return store


@_entry("mma")
def _mma(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """`satfinite` changes nothing for a sum that fits, and a kernel whose sum does not is undefined to the oracles."""
    modifiers -= {"sync", "aligned", "row", "col", "satfinite"}
    multiply = warps.multiply_accumulate(take(modifiers, *(f"m16n8k{k}" for k in (4, 8, 16, 32))) or "", types)
    writers, groups = operands.writers(args[0]), [operands.readers(each, "b32") for each in args[1:]]

    def mma(block: Block, mask: Mask) -> None:
        _write_each(block, writers, multiply(*([_by_warp(read(block)) for read in group] for group in groups)), mask)

    return mma
