"""Proving that nothing wraps up to a size, or finding the sizes at which something does."""

import bisect
import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import z3

from ..faults import GRID_LIMITS
from ..symbolic import OutOfTime
from .formulas import Growth, Sizes
from .model import Model, inside
from .numbers import Term, within
from .unbounded import PROGRAM, Hazard, applications, trips_in

_NARROW = 2**31  # Triton passes an integer from here on in 64 bits, and so compiles another kernel.
_EARLY_TRIPS = 16
_QUICK_SECONDS = 2.0
_PROOF_SECONDS = 20.0


class Loaded(NamedTuple):
    """What the wrap needs a tensor to hold, at a byte offset."""

    tensor: str
    offset: int
    size: int
    value: int


@dataclass(frozen=True)
class Wrap:
    """In the kernel of `model`, which is the one that Triton builds for these sizes."""

    model: Model
    hazard: Hazard
    sizes: Mapping[str, int]
    program: tuple[int, ...]
    memory: tuple[Loaded, ...]
    trips: int  # that come before it, in the loops around it


@dataclass(frozen=True)
class Question:
    """`model_for` gives the kernel that Triton builds when the named integers need 64 bits."""

    growth: Growth
    most: int
    model_for: Callable[[frozenset[str]], Model]

    def answer(self) -> Wrap | None:
        """None is a proof. A wrap on an early trip comes first, since it is quick to confirm. Raises `OutOfTime`."""
        for early, extents in itertools.product((True, False), self._directions()):
            with contextlib.suppress(OutOfTime):
                if wrap := self._least_along(extents, early=early):
                    return wrap
        return self._anywhere()

    def passes_grid_limit(self) -> bool:
        """Whether some sizes are left out, because no GPU would launch their grid."""
        sizes = self._variables()
        return self._possible(self._within_size(sizes), z3.Not(self._launchable(sizes)))

    def _variables(self) -> dict[str, Term]:
        growth = self.growth
        return {name: z3.Int(f"extent {name}") if name in growth.free else n for name, n in growth.sizes.items()}

    def _within_size(self, sizes: Sizes) -> Term:
        tensors = self.growth.tensors.values()
        bounds = [count <= self.most for tensor in tensors for count in (tensor.span(sizes), tensor.elements(sizes))]
        return z3.And(*bounds, *(sizes[name] >= 1 for name in self.growth.free))

    def _launchable(self, sizes: Sizes) -> Term:
        return z3.And(
            [formula.value(sizes) <= most for formula, most in zip(self.growth.grid, GRID_LIMITS, strict=False)]
        )

    def _allowed(self, sizes: Sizes) -> Term:
        return z3.And(self._within_size(sizes), self._launchable(sizes))

    def _possible(self, *conditions: Term) -> bool:
        solver = z3.Solver()
        solver.set(timeout=int(1000 * _QUICK_SECONDS))
        return solver.check(*conditions) != z3.unsat

    def _directions(self) -> list[tuple[str, ...]]:
        """Each extent alone, those of the grid first, and then all. With numbers for sizes the solver is quick."""
        free = self.growth.free
        in_grid = {name for formula in self.growth.grid for name in formula.extents}
        alone = [(name,) for name in sorted(free, key=lambda name: name not in in_grid)]
        return [*alone, free] if len(free) > 1 else alone

    def _least_along(self, extents: tuple[str, ...], *, early: bool) -> Wrap | None:
        """An extent keeps its divisibility where Triton has been told of it."""
        growth = self.growth
        parameters = self.model_for(frozenset()).parameters
        hinted = [formula for name, formula in growth.integers.items() if parameters[name].divisibility > 1]
        steps = {
            name: math.gcd(growth.sizes[name], 16) if any(name in formula.extents for formula in hinted) else 1
            for name in extents
        }

        def grown(by: int) -> dict[str, int]:
            return {name: size + by * steps.get(name, 0) for name, size in growth.sizes.items()}

        def too_large(by: int) -> bool:
            return z3.is_false(z3.simplify(self._allowed(grown(by))))

        def wrap_at(by: int) -> Wrap | None:
            return self._at(grown(by), early=early)

        largest = _least(too_large, self.most) - 1
        if largest < 0 or not wrap_at(largest):
            return None
        return wrap_at(_least(lambda by: wrap_at(by) is not None, largest))

    def _at(self, sizes: Mapping[str, int], *, early: bool) -> Wrap | None:
        integers = self.growth.at(sizes).integers
        model = self.model_for(frozenset(name for name in self._growing() if integers[name] >= _NARROW))
        hazards = [hazard for hazard in model.record.hazards if hazard.site]
        conditions = [self._condition(model, hazard, sizes, contained=True) for hazard in hazards]
        any_wraps = z3.Or(conditions)
        limits = [trip < _EARLY_TRIPS for trip in trips_in(any_wraps)] if early else []
        found = model.solve(z3.And(any_wraps, *limits), self.growth, sizes, _QUICK_SECONDS)
        if found is None:
            return None
        holding = (z3.is_true(found.eval(model.bound(each, self.growth, sizes), True)) for each in conditions)
        return self._wrap(model, next(itertools.compress(hazards, holding), hazards[0]), found, sizes)

    def _growing(self) -> list[str]:
        return [name for name, formula in self.growth.integers.items() if formula.extents & set(self.growth.free)]

    def _condition(self, model: Model, hazard: Hazard, sizes: Sizes, *, contained: bool = False) -> Term:
        """What a tensor holds is taken to keep each true offset inside its tensor."""
        if hazard.site and (contained or model.depends_on_data(hazard.site)):
            return z3.And(hazard.condition, inside(hazard.site, self.growth, sizes))
        return hazard.condition

    def _regimes(self, sizes: Sizes, names: list[str], so_far: Term) -> Iterator[tuple[frozenset[str], Term]]:
        """Each set of these integers that may need 64 bits, with the sizes for which just they do."""
        if not self._possible(so_far):
            return
        if not names:
            yield frozenset(), so_far
            return
        is_wide = self.growth.integers[names[0]].value(sizes) >= _NARROW
        yield from self._regimes(sizes, names[1:], z3.And(so_far, z3.Not(is_wide)))
        for wide, condition in self._regimes(sizes, names[1:], z3.And(so_far, is_wide)):
            yield wide | {names[0]}, condition

    def _anywhere(self) -> Wrap | None:
        sizes = self._variables()
        for wide, regime in self._regimes(sizes, self._growing(), self._allowed(sizes)):
            model = self.model_for(wide)
            for hazard in model.record.hazards:
                condition = z3.And(regime, self._condition(model, hazard, sizes))
                found = model.solve(condition, self.growth, sizes, _PROOF_SECONDS)
                if found is not None:
                    return self._wrap(model, hazard, found, sizes)
        return None

    def _wrap(self, model: Model, hazard: Hazard, found: z3.ModelRef, sizes: Sizes) -> Wrap:
        def number(term: Term) -> int:
            value: Term = found.eval(model.bound(z3.IntSort().cast(term), self.growth, sizes), model_completion=True)
            return value.as_long() if z3.is_int_value(value) else 0

        memory = []
        for term in applications(hazard.condition):
            if load := model.record.loads.get(term.decl().name()):
                value = number(within(term, load.low, load.high))
                memory.append(Loaded(load.site.base, number(term.arg(0)), load.site.size, value))
        values = {name: number(size) for name, size in sizes.items()}
        trips = max(map(number, trips_in(hazard.condition)), default=0)
        return Wrap(model, hazard, values, tuple(map(number, PROGRAM)), tuple(memory), trips)


def _least(holds: Callable[[int], bool], high: int) -> int:
    """The first number for which it holds, given that it does for `high`."""
    return bisect.bisect_left(range(high), True, key=holds)
