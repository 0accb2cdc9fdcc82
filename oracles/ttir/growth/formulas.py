"""How a launch may grow: its tensors, integer arguments and grid as formulas over named extents."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

Sizes: TypeAlias = Mapping[str, Any]
"""A value for each extent: a number, or a solver's term."""

_MAX_CANDIDATES = 8
_MAX_RANK = 6


class Layout(NamedTuple):
    """A tensor as it was launched. `strides` are in elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    element_bytes: int


@dataclass(frozen=True)
class Seen:
    """One launch. Tensors and integers are by the names of the kernel's parameters."""

    tensors: Mapping[str, Layout]
    integers: Mapping[str, int]
    grid: tuple[int, ...]


class Factor(NamedTuple):
    """A product of extents, divided by `block` and rounded up."""

    extents: tuple[str, ...]
    block: int = 1

    def value(self, sizes: Sizes) -> Any:
        product = math.prod(sizes[name] for name in self.extents)
        if self.block == 1:
            return product
        padded = product + self.block - 1
        return padded // self.block if isinstance(padded, int) else padded / self.block  # Z3 spells it so.

    def __str__(self) -> str:
        product = " * ".join(self.extents)
        return product if self.block == 1 else f"cdiv({product}, {self.block})"


class Formula(NamedTuple):
    coefficient: int
    factors: tuple[Factor, ...] = ()

    @property
    def extents(self) -> set[str]:
        return {name for factor in self.factors for name in factor.extents}

    def value(self, sizes: Sizes) -> Any:
        return self.coefficient * math.prod(factor.value(sizes) for factor in self.factors)

    def times(self, other: "Formula") -> "Formula":
        extents = sorted(name for formula in (self, other) for factor in formula.factors for name in factor.extents)
        return Formula(self.coefficient * other.coefficient, (Factor(tuple(extents)),) if extents else ())

    def spelled(self, fixed: Mapping[str, int], letters: Mapping[str, str]) -> str:
        """With the `fixed` extents as numbers, and the others by their `letters`."""
        coefficient = self.coefficient
        parts = []
        for factor in self.factors:
            free = [letters[name] for name in factor.extents if name not in fixed]
            constant = math.prod(fixed.get(name, 1) for name in factor.extents)
            if not free:
                coefficient *= factor.value(fixed)
            elif constant % factor.block == 0:
                coefficient *= constant // factor.block
                parts += free
            else:
                parts.append(str(Factor(tuple(free if constant == 1 else [str(constant), *free]), factor.block)))
        return " * ".join(parts if parts and coefficient == 1 else [str(coefficient), *parts])


class Tensor(NamedTuple):
    shape: tuple[Formula, ...]
    strides: tuple[Formula, ...]
    element_bytes: int

    def span(self, sizes: Sizes) -> Any:
        """The elements from its first to its last."""
        axes = zip(self.shape, self.strides, strict=True)
        return 1 + sum((extent.value(sizes) - 1) * stride.value(sizes) for extent, stride in axes)

    def elements(self, sizes: Sizes) -> Any:
        return math.prod(extent.value(sizes) for extent in self.shape)


@dataclass(frozen=True)
class Growth:
    """`sizes` are the extents of the largest launch seen. Those that are not `free` stay as they are."""

    sizes: Mapping[str, int]
    free: tuple[str, ...]
    tensors: Mapping[str, Tensor]
    integers: Mapping[str, Formula]
    grid: tuple[Formula, ...]

    def with_formula(self, slot: str | int, formula: Formula) -> "Growth":
        """A slot is the name of an integer, or an axis of the grid."""
        if isinstance(slot, str):
            return replace(self, integers={**self.integers, slot: formula})
        return replace(self, grid=(*self.grid[:slot], formula, *self.grid[slot + 1 :]))

    def at(self, sizes: Mapping[str, int]) -> Seen:
        def values(formulas: Iterable[Formula]) -> tuple[int, ...]:
            return tuple(formula.value(sizes) for formula in formulas)

        tensors = {
            name: Layout(values(t.shape), values(t.strides), t.element_bytes) for name, t in self.tensors.items()
        }
        integers = {name: formula.value(sizes) for name, formula in self.integers.items()}
        return Seen(tensors, integers, values(self.grid))

    def __str__(self) -> str:
        fixed = {name: size for name, size in self.sizes.items() if name not in self.free}
        letters = {name: f"d{number}" for number, name in enumerate(self.free)}

        def listed(formulas: Iterable[Formula]) -> str:
            return ", ".join(formula.spelled(fixed, letters) for formula in formulas)

        tensors = [f"{name}[{listed(tensor.shape)}]" for name, tensor in self.tensors.items()]
        integers = [f"{name} = {listed([formula])}" for name, formula in self.integers.items()]
        return ", ".join([*tensors, *integers, f"grid [{listed(self.grid)}]"])


class Unexplained(Exception):
    """The launches do not show how they grow. The text says why."""


class Explainer:
    """The formulas that fit every launch of one kernel. Axes whose lengths are always equal are one extent."""

    def __init__(self, launches: Sequence[Seen], blocks: Iterable[int]) -> None:
        """`blocks` are the numbers that the host may have divided by. The last launch is the one that grows."""
        self._launches = launches
        self._blocks = [1, *sorted({block for block in blocks if block > 1}, reverse=True)]  # The least grid first.
        self._names: dict[tuple[int, ...], str] = {}
        shapes = {name: self._shape(name) for name in launches[-1].tensors}
        self._sizes = [{name: lengths[at] for lengths, name in self._names.items()} for at in range(len(launches))]
        self.padded: set[str] = set()  # extents that lie inside a stride which is no multiple of them
        self._tensors = {name: self._tensor(name, shape) for name, shape in shapes.items()}

    def start(self) -> Growth:
        """With every integer and the grid as constants, and nothing free."""
        last = self._launches[-1]
        integers = {name: Formula(value) for name, value in last.integers.items()}
        return Growth(self._sizes[-1], (), self._tensors, integers, tuple(map(Formula, last.grid)))

    def candidates(self, slot: str | int) -> list[Formula]:
        """Simplest first, and a constant last. Raises `Unexplained` if nothing fits."""
        values = [seen.integers[slot] if isinstance(slot, str) else seen.grid[slot] for seen in self._launches]
        formulas = self._of_integer() if isinstance(slot, str) else self._of_grid(values[-1])
        fitting = (each for each in formulas if [each.value(sizes) for sizes in self._sizes] == values)
        found = list(dict.fromkeys(fitting))[:_MAX_CANDIDATES]
        if len(set(values)) == 1:
            found.append(Formula(values[0]))
        if not found:
            what = slot if isinstance(slot, str) else f"axis {slot} of the grid"
            raise Unexplained(f"{what} changes between launches, and follows no tensor's shape")
        return found

    def _shape(self, name: str) -> tuple[Formula, ...]:
        layouts = [seen.tensors[name] for seen in self._launches]
        if any(0 in layout.shape or min(layout.strides, default=0) < 0 for layout in layouts):
            raise Unexplained(f"{name} is empty, or has a negative stride")
        if len(layouts[-1].shape) > _MAX_RANK:
            raise Unexplained(f"{name} has more than {_MAX_RANK} axes")
        shape = []
        for axis, lengths in enumerate(zip(*(layout.shape for layout in layouts), strict=True)):
            if set(lengths) == {1}:
                shape.append(Formula(1))
            else:
                shape.append(Formula(1, (Factor((self._names.setdefault(lengths, f"{name}.{axis}"),)),)))
        return tuple(shape)

    def _tensor(self, name: str, shape: tuple[Formula, ...]) -> Tensor:
        """Each stride is a multiple of what lies inside it."""
        layouts = [seen.tensors[name] for seen in self._launches]
        last = layouts[-1]
        strides = list(map(Formula, last.strides))
        inside = Formula(1)
        for axis in sorted(range(len(shape)), key=lambda axis: (last.strides[axis], last.shape[axis])):
            if not last.strides[axis]:
                continue
            ratios = {
                divmod(layout.strides[axis], inside.value(sizes))
                for layout, sizes in zip(layouts, self._sizes, strict=True)
            }
            (multiple, rest), *others = ratios
            if not rest and not others:
                strides[axis] = inside.times(Formula(multiple))
            elif shape[axis].extents:
                self.padded |= inside.extents
            if shape[axis].extents:
                inside = strides[axis].times(shape[axis])
        return Tensor(shape, tuple(strides), last.element_bytes)

    def _products(self) -> list[tuple[str, ...]]:
        """Of any axes of one tensor, and of any two extents."""
        products = []
        for tensor in self._tensors.values():
            names = sorted(name for extent in tensor.shape for name in extent.extents)
            for count in range(1, len(names) + 1):
                products += itertools.combinations(names, count)
        products += itertools.combinations(sorted(self._names.values()), 2)
        return sorted(dict.fromkeys(products), key=len)

    def _factors(self) -> list[Factor]:
        return [Factor(product, block) for product in self._products() for block in self._blocks]

    def _of_integer(self) -> Iterator[Formula]:
        yield from (Formula(1, (Factor(product),)) for product in self._products())
        yield from (stride for tensor in self._tensors.values() for stride in tensor.strides if stride.factors)
        for programs in self._launches[-1].grid:  # A fixed number of programs share the work.
            if programs > 1:
                yield from (Formula(1, (Factor(product, programs),)) for product in self._products())
        yield from (Formula(1, (factor,)) for factor in self._factors())

    def _of_grid(self, last_value: int) -> Iterator[Formula]:
        dividing = [factor for factor in self._factors() if last_value % factor.value(self._sizes[-1]) == 0]
        formulas = [Formula(1, (factor,)) for factor in dividing]
        formulas += [Formula(1, pair) for pair in itertools.combinations_with_replacement(dividing, 2)]
        yield from sorted(formulas, key=lambda each: sum(len(factor.extents) for factor in each.factors))
