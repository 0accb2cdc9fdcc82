"""Which of the formulas that fit the launches is the host's, and which extents may grow.

One launch fits many. The kernel itself tells them apart: under the right ones it stays inside its tensors when an
extent grows, and still reaches their ends. An extent that it does not follow so, such as a row that must fit one tile,
stays as it is.
"""

import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import z3

from ..symbolic import OutOfTime
from .formulas import Explainer, Formula, Growth, Seen, Unexplained
from .model import Model, inside
from .unbounded import PROGRAM, PROGRAMS

_STRETCH = 1 << 16  # More than any tile, so that a single block cannot seem to follow an extent.
_SECONDS = 3.0  # for one question


class _Habits(NamedTuple):
    """The tensors inside which a launch stays, and those whose last element it touches.

    Of the `entered` ones it touches only a part of the last row, as of a table from which it takes some columns.
    """

    contained: list[str]
    covered: list[str]
    entered: list[str]


def _leaves(model: Model, growth: Growth, sizes: Mapping[str, int], names: Iterable[str]) -> bool:
    sites = [site for site in model.record.sites if site.base in names and not model.depends_on_data(site)]
    outside = [z3.And(site.active, z3.Not(inside(site, growth, sizes))) for site in sites]
    return model.solve(z3.Or(outside), growth, sizes, _SECONDS) is not None


def _covers(model: Model, growth: Growth, sizes: Mapping[str, int], name: str) -> bool:
    tensor = growth.tensors[name]
    end = tensor.span(sizes) * tensor.element_bytes
    last = [z3.And(site.active, site.offset + site.size == end) for site in model.record.sites if site.base == name]
    return model.solve(z3.Or(last), growth, sizes, _SECONDS) is not None


def _outermost(growth: Growth, name: str) -> tuple[Formula, Formula] | None:
    """The extent and the stride of a tensor's rows, if it has several."""
    tensor = growth.tensors[name]
    axes = [axis for axis in zip(tensor.shape, tensor.strides, strict=True) if axis[0].extents]
    return max(axes, key=lambda axis: axis[1].value(growth.sizes), default=None)


def _enters_last_row(model: Model, growth: Growth, sizes: Mapping[str, int], name: str) -> bool:
    rows = _outermost(growth, name)
    if rows is None:
        return False
    extent, stride = rows
    start = (extent.value(sizes) - 1) * stride.value(sizes) * growth.tensors[name].element_bytes
    sites = [site for site in model.record.sites if site.base == name]
    last = [z3.And(site.active, site.offset >= start, inside(site, growth, sizes)) for site in sites]
    return model.solve(z3.Or(last), growth, sizes, _SECONDS) is not None


def _grows(growth: Growth, name: str, sizes: Mapping[str, int]) -> bool:
    return growth.tensors[name].span(sizes) > growth.tensors[name].span(growth.sizes)


def _follows(model: Model, growth: Growth, habits: _Habits, extent: str) -> bool:
    sizes = {**growth.sizes, extent: growth.sizes[extent] * _STRETCH}
    grown = [name for name in habits.covered if _grows(growth, name, sizes)]
    if grown:
        reaches_ends = all(_covers(model, growth, sizes, name) for name in grown)
    else:
        longer = [name for name in habits.entered if (rows := _outermost(growth, name)) and extent in rows[0].extents]
        reaches_ends = bool(longer) and all(_enters_last_row(model, growth, sizes, name) for name in longer)
    return reaches_ends and not _leaves(model, growth, sizes, habits.contained)


def infer(model: Model, launches: Sequence[Seen], blocks: Collection[int]) -> Growth:
    """Raises `Unexplained`, and `OutOfTime`: an extent is never held fixed because the solver could not say."""
    if strays := {site.base for site in model.record.sites} - set(launches[-1].tensors):
        raise Unexplained(f"{min(strays)} is an address, and not a tensor")
    explainer = Explainer(launches, blocks)
    growth = explainer.start()
    covered = [name for name in growth.tensors if _covers(model, growth, growth.sizes, name)]
    others = [name for name in growth.tensors if name not in covered]
    habits = _Habits(
        contained=[name for name in growth.tensors if not _leaves(model, growth, growth.sizes, [name])],
        covered=covered,
        entered=[name for name in others if _enters_last_row(model, growth, growth.sizes, name)],
    )
    extents = [name for name in growth.sizes if name not in explainer.padded]
    candidates = {slot: explainer.candidates(slot) for slot in model.used_slots()}

    def freed(growth: Growth) -> Growth:
        return replace(growth, free=tuple(name for name in extents if _follows(model, growth, habits, name)))

    def breadth(growth: Growth) -> tuple[int, bool]:
        """An extent that the kernel has only as a constant, such as a head's size, is no reason for another formula."""
        constants = set(blocks) - set(launches[-1].integers.values())
        return sum(growth.sizes[name] not in constants for name in growth.free), bool(growth.free)

    for slot, formulas in candidates.items():
        growth = growth.with_formula(slot, formulas[0])
    growth = freed(growth)
    for slot, formulas in candidates.items():
        for formula in formulas[1:]:
            if len(growth.free) < len(extents):
                with contextlib.suppress(OutOfTime):
                    other = freed(growth.with_formula(slot, formula))
                    growth = max(growth, other, key=breadth)
    for slot, formulas in candidates.items():
        if isinstance(slot, int) and not formulas[-1].factors:
            growth = _with_fixed_axis(growth, freed(growth.with_formula(slot, formulas[-1])), slot)
    _require_growing(model, growth)
    return growth


def _with_fixed_axis(growth: Growth, fixed: Growth, axis: int) -> Growth:
    """An axis of the grid stays as it is if the tensors can grow without it, or if an argument is a share of it."""
    programs = fixed.grid[axis].coefficient
    factors = (factor for formula in growth.integers.values() for factor in formula.factors)
    is_divisor = programs > 1 and any(factor.block == programs for factor in factors)
    return fixed if fixed.free == growth.free or (is_divisor and fixed.free) else growth


def _require_growing(model: Model, growth: Growth) -> None:
    """A proof would say little if what the programs divide among themselves stayed small.

    A tensor that even the last program of a large launch uses, such as a table of partial sums, is rightly fixed.
    """
    if not growth.free:
        raise Unexplained("no formula for its grid and arguments lets it cover a larger tensor")
    sizes = {name: size * _STRETCH if name in growth.free else size for name, size in growth.sizes.items()}
    shared_out = sorted(model.shared_out())
    fixed = [name for name in shared_out if not _grows(growth, name, sizes)]
    is_last = z3.And([here == count - 1 for here, count in zip(PROGRAM, PROGRAMS, strict=True)])
    for name in fixed:
        used = z3.Or([site.active for site in model.record.sites if site.base == name])
        if fixed == shared_out or model.solve(z3.And(is_last, used), growth, sizes, _SECONDS) is None:
            raise Unexplained(f"its programs divide {name} among them, but no formula lets them cover a larger one")
