"""Inputs worth trying before a solver is asked: small sizes, and those at the edges of a function's own constants."""

import itertools
import random
from collections.abc import Iterator, Sequence

from .parameters import Part, parts_of, scalars_of
from .syntax import Function, Module, Op, Type, walk
from .trial import Fill, Inputs

_LARGEST_SIZE = 4096
_FLOATS = (3.0, -1.5, 0.25, 0.0, 1.0, 10.0)
_EVERYTHING = (-(2**63), 2**63 - 2)
# The first few have both signs, ties and zeros, and overflow. Those of one number let a wait for a flag end.
_RANGES = ((-9, 9), (0, 1), _EVERYTHING, (0, 0), (0, 7), (1, 1), (-200, 200), (2, 2), (0, 40), (3, 3), (-1, 1), (4, 4))


def _sizes(ops: Sequence[Op], types: Sequence[Type]) -> list[int]:
    """The integer constants and the lengths of tiles."""
    found = {length for type_ in types for length in type_.shape}
    for op in ops:
        if op.name == "arith.constant":
            found.update(abs(value) for value in op.attrs["value"][:4] if type(value) is int)
    return sorted(size for size in found if 1 < size <= _LARGEST_SIZE) or [2]


def _integer(part: Part, sizes: Sequence[int], style: str, rng: random.Random) -> int:
    largest = (1 << part.type.bits - 1) - 1
    match style:
        case "tiles":
            number = rng.choice(sizes) * rng.choice((1, 1, 2, 2, 3, 4, 5, 7)) + rng.choice((-1, 0, 0, 1, 3))
        case "small":
            number = rng.randint(1, 9)
        case "any":
            number = rng.randint(0, 4 * sizes[-1])
        case "negative":
            number = -rng.choice((1, 2, 3, rng.choice(sizes), rng.choice(sizes) + 1))
        case "extreme":
            number = rng.choice((largest, -largest - 1, largest // 2 + 1, 1 << part.type.bits // 2))
        case "flag":
            number = rng.randint(0, 1)
        case _:
            number = 0
    if part.type.bits == 1:
        return rng.randint(0, 1)
    number += -number % part.divisibility
    return max(-largest - 1, min(number, largest - largest % part.divisibility))


def _arguments(function: Function, sizes: Sequence[int], styles: Sequence[str], rng: random.Random) -> dict[str, float]:
    return {
        part.name: rng.choice(_FLOATS) if part.type.kind == "float" else _integer(part, sizes, rng.choice(styles), rng)
        for part in scalars_of(function)
    }


def _claims_of_addresses(module: Module, ops: Sequence[Op]) -> bool:
    """Whether it matters where the buffers are."""
    return any(
        op.name == "tt.ptr_to_int" or ("tt.divisibility" in op.attrs and module.types[result].kind == "pointer")
        for op in ops
        for result in op.results
    )


def _skews(function: Function, rng: random.Random) -> dict[str, int]:
    """Each pointer is aligned as promised, and no better."""
    pointers = [part for part in parts_of(function) if part.type.kind == "pointer"]
    return {part.name: max(part.divisibility, part.type.pointee.bytes) for part in pointers if rng.random() < 0.8}


def _alignments(function: Function) -> list[int]:
    return [part.divisibility for part in parts_of(function) if part.type.kind == "pointer"]


def samples(before: Module, after: Module, names: tuple[str | None, str | None]) -> Iterator[Inputs]:
    """Endless, and the same each time. The plainest come first. `names` are the function's in each module."""
    function = before.kernel(names[0])
    old, new = (
        [op for each in module.reached(name) for op in walk(list(each.blocks.values()))]
        for module, name in zip((before, after), names, strict=True)
    )
    sizes = _sizes(old + new, [before.types[result] for op in old for result in op.results])
    axes = {"xyz".index(op.words[0]) for op in old + new if op.name in ("tt.get_program_id", "tt.get_num_programs")}
    rewritten = after.kernel(names[1])
    skewed = _claims_of_addresses(after, new) or _alignments(function) != _alignments(rewritten)
    rng = random.Random(0)
    yield Inputs(_arguments(function, sizes, ["tiles"], rng))
    yield Inputs(_arguments(function, sizes, ["zero"], rng))
    mixtures = itertools.cycle(
        (
            ["tiles"],
            ["small"],
            ["tiles", "small"],
            ["flag", "small", "tiles"],
            ["any", "small"],
            ["negative", "small", "tiles"],
            ["extreme", "small", "tiles", "flag"],
        )
    )
    for number, styles in enumerate(mixtures):
        grid = tuple(rng.choice((1, 2, 2, 3, 3, 4, 5)) if axis in axes else 1 for axis in range(3))
        program = tuple(rng.choice((length - 1, rng.randrange(length))) for length in grid)
        fill = Fill(*_RANGES[number % len(_RANGES)], seed=number)
        skews = _skews(function, rng) if skewed and number % 3 else {}
        yield Inputs(_arguments(function, sizes, styles, rng), program, grid, fill=fill, skews=skews)
