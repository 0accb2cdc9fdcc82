"""Names for what a kernel uses, from which buckets and signatures are made."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ....oracles.kernel.language import (
    Assume,
    Call,
    Expr,
    For,
    If,
    Kernel,
    Launch,
    Return,
    Store,
    While,
    Write,
    expressions,
    parts,
    statements,
    var,
)

# Any other operation that is not ordinary goes by its own name.
_NAMES = {
    "//": "div",
    "%": "rem",
    "cdiv": "div",
    "<<": "shl",
    ">>": "shr",
    "&": "and",
    "|": "or",
    "^": "xor",
    "expand": "2d",
    "positions": "2d",
    "sum": "reduce",
    "max": "reduce",
    "min": "reduce",
    "xor_sum": "reduce",
    "minimum": "minmax",
    "maximum": "minmax",
    "reduce_or": "reduce",
    "permute": "trans",
    "repeated": "aligned",
    "exchange": "atomic",
    "dot_scaled": "scaled-dot",
    **dict.fromkeys(("floor", "ceil"), "round"),
    **dict.fromkeys(("cumprod", "recurrence"), "scan"),
    **dict.fromkeys(("interleave", "cat"), "join"),
    "topk": "sort",
    **dict.fromkeys(("block", "block_window", "advance"), "block-pointer"),
    **dict.fromkeys(("descriptor_window", "descriptor_rows"), "descriptor"),
    "offset": "pointer",
}
_OPERANDS = {"const", "var", "arange", "program_id", "num_programs", "load", "read", "pointer"}
_ORDINARY = _OPERANDS | {"+", "-", "*", "neg", "<", "<=", ">", ">=", "==", "!="}
VAGUE = frozenset({"2d", "cast", "mask", "assume", "pointer"})
"""Shrinking removes these where it can, but they do not tell one defect from another."""
EXTREME = 2**28
"""From here on, a small multiple of a loop's bound does not fit 32 bits."""


class TileMask(NamedTuple):
    widths: list[Expr]  # by which it multiplies the loop's counter
    sizes: list[Expr]  # the kernel's arguments in it


def tile_masks(loop: For, sizes: set[Expr]) -> Iterator[TileMask]:
    """The masks of loads that move with a loop over tiles."""
    if loop.stop.op not in ("cdiv", "//"):
        return
    for load in expressions(loop.body):
        if load.op != "load" or len(load.args) < 2:
            continue
        mask = list(parts(load.args[1]))
        widths = [part.args[1] for part in mask if part.op == "*" and part.args[0] == var(loop.name)]
        if widths:
            yield TileMask(widths, [part for part in mask if part in sizes])


def _near_misses(loop: For, sizes: set[Expr]) -> set[str]:
    """How the masks in a loop over tiles differ from the tail mask that its bound suggests."""
    found = set()
    for mask in tile_masks(loop, sizes):
        if set(mask.widths) != {loop.stop.args[1]}:
            found.add("other-width")
        if set(mask.sizes) != sizes.intersection(parts(loop.stop)):
            found.add("other-size")
    return found


def _odd_bounds(loop: For, arguments: Mapping[Expr, int]) -> set[str]:
    found = set()
    for part in (*parts(loop.start), *parts(loop.stop)):
        value = int(part.attrs[0]) if part.op == "const" else arguments.get(part, 0)
        if value <= -EXTREME:
            found.add("extreme-bound")
        if value >= EXTREME:
            found.add("huge-bound")
    for inner in statements(loop.body):
        if isinstance(inner, For) and any(part.op == "load" for part in (*parts(inner.start), *parts(inner.stop))):
            found.add("loaded-inner-bound")
    return found


def constructs(kernel: Kernel, launch: Launch) -> tuple[str, ...]:
    """What a kernel uses beyond plain loads, stores and arithmetic."""
    arguments = {var(scalar.name): value for scalar, value in zip(kernel.scalars, launch.arguments, strict=True)}
    found = set()
    for expr in expressions(kernel.body):
        if expr.op not in _ORDINARY:
            found.add(_NAMES.get(expr.op, expr.op))
        if expr.op in ("load", "read"):
            found.update(("mask", "other")[: len(expr.args) - 1])
    for statement in statements(kernel.body):
        match statement:
            case For():
                found.add("for")
                found.update(
                    option for option in ("stages", "flatten", "unroll", "static") if getattr(statement, option)
                )
                found.update(flag.replace("_", "-") for flag in statement.flags)
                found |= _near_misses(statement, set(arguments))
                found |= _odd_bounds(statement, arguments)
            case If() | While() | Return() | Assume():
                found.add(statement.kind)
            case Call():
                found.add("noinline" if statement.noinline else "call")
            case Write() | Store():
                found.update(option for option in ("mask", "atomic") if getattr(statement, option))
    return tuple(sorted(found))
