"""Inputs worth trying before a solver is asked: small sizes, and those at the edges of a function's own constants."""

import random
from collections.abc import Iterator, Sequence

from .parameters import Part, parts_of, scalars_of
from .syntax import Function, Module, Op, Type, walk
from .trial import Fill, Inputs

_LARGEST_SIZE = 4096
_LOWEST_CEILING = 9
_PLAIN = ("tiles", "zero")  # the styles of the first samples, which have one program and the usual memory
_MIXTURES = (
    ("tiles",),
    ("small",),
    ("tiles", "small"),
    ("negative", "small", "tiles"),
    ("flag", "small", "tiles"),
    ("any", "small"),
    ("extreme", "small", "tiles", "flag"),
)
_FLOATS = (0.5, 0.25, 0.75, 3.0, -1.5, 0.0, 1.0, 10.0)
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


def _ops(module: Module, name: str | None) -> list[Op]:
    return [op for function in module.reached(name) for op in walk(list(function.blocks.values()))]


def _integer(type_: Type, sizes: Sequence[int], style: str, rng: random.Random) -> int:
    largest = (1 << type_.bits - 1) - 1
    match style:
        case "zero":
            return 0
        case _ if style == "flag" or type_.bits == 1:
            return rng.randint(0, 1)
        case "tiles":
            return rng.choice(sizes) * rng.choice((1, 1, 2, 2, 3, 4, 5, 7)) + rng.choice((-1, 0, 0, 1, 3))
        case "small":
            return rng.randint(1, 9)
        case "any":
            return rng.randint(0, 4 * sizes[-1])
        case "negative":
            return -rng.choice((1, 2, 3, rng.choice(sizes), rng.choice(sizes) + 1))
    return rng.choice((largest, -largest - 1, largest // 2 + 1, 1 << type_.bits // 2))


def _as_promised(number: int, part: Part) -> int:
    """The next multiple of its divisibility, if its type holds that."""
    if part.type.bits == 1:
        return number
    largest = (1 << part.type.bits - 1) - 1
    number += -number % part.divisibility
    return max(-largest - 1, min(number, largest - largest % part.divisibility))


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


class Samples(Iterator[Inputs]):
    """Endless, and the same each time. The plainest come first. `names` are the function's in each module."""

    def __init__(self, before: Module, after: Module, names: tuple[str | None, str | None]) -> None:
        self._function = before.kernel(names[0])
        old = _ops(before, names[0])
        new = _ops(after, names[1])
        self._sizes = _sizes(old + new, [before.types[result] for op in old for result in op.results])
        self._axes = {op.words[0] for op in old + new if op.name in ("tt.get_program_id", "tt.get_num_programs")}
        same_promises = _alignments(self._function) == _alignments(after.kernel(names[1]))
        self._skewed = _claims_of_addresses(after, new) or not same_promises
        self._ceilings: dict[str, int] = {}
        self._rng = random.Random(0)
        self.count = 0  # so far

    def too_long(self, inputs: Inputs) -> None:
        """Make most later samples smaller than this one."""
        for name, value in inputs.arguments.items():
            if abs(value) > _LOWEST_CEILING:
                ceiling = max(_LOWEST_CEILING, int(min(abs(value), _LARGEST_SIZE)) // 3)
                self._ceilings[name] = min(ceiling, self._ceilings.get(name, ceiling))

    def _arguments(self, styles: Sequence[str]) -> dict[str, float]:
        rng = self._rng
        found: dict[str, float] = {}
        for part in scalars_of(self._function):
            if part.type.kind == "float":
                found[part.name] = rng.choice(_FLOATS)
                continue
            number = _integer(part.type, self._sizes, rng.choice(styles), rng)
            ceiling = self._ceilings.get(part.name)
            # Not every large argument makes a run long, so in time each is let off by itself now and then.
            if ceiling and number > ceiling and (self.count < len(_RANGES) or rng.random() < 0.75):
                number = rng.randint(ceiling // 3, ceiling)
            found[part.name] = _as_promised(number, part)
        return found

    def __next__(self) -> Inputs:
        self.count += 1
        if self.count <= len(_PLAIN):
            return Inputs(self._arguments([_PLAIN[self.count - 1]]))
        rng = self._rng
        number = self.count - 1 - len(_PLAIN)
        grid = tuple(rng.choice((1, 2, 2, 3, 3, 4, 5)) if axis in self._axes else 1 for axis in "xyz")
        program = tuple(rng.choice((length - 1, rng.randrange(length))) for length in grid)
        fill = Fill(*_RANGES[number % len(_RANGES)], seed=number)
        skews = _skews(self._function, rng) if self._skewed and number % 5 != 3 else {}
        return Inputs(self._arguments(_MIXTURES[number % len(_MIXTURES)]), program, grid, fill=fill, skews=skews)
