"""Which of the formulas that fit the launches is the host's, and which extents may grow.

One launch fits many. The kernel itself tells them apart: under the right ones it stays inside its tensors when an
extent grows, and still reaches their ends. An extent that it does not follow so, such as a row that must fit one tile,
stays as it is.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import z3

from ..symbolic import OutOfTime
from .formulas import Explainer, Growth, Seen, Unexplained
from .model import Model, inside

_STRETCH = 1 << 16  # More than any tile, so that a single block cannot seem to follow an extent.
_SECONDS = 3.0  # for one question


class _Habits(NamedTuple):
    """The tensors inside which a launch stays, and those whose last element it touches."""

    contained: list[str]
    covered: list[str]


def _leaves(model: Model, growth: Growth, sizes: Mapping[str, int], names: Iterable[str]) -> bool:
    sites = [site for site in model.record.sites if site.base in names and not model.depends_on_data(site)]
    outside = [z3.And(site.active, z3.Not(inside(site, growth, sizes))) for site in sites]
    return model.solve(z3.Or(outside), growth, sizes, _SECONDS) is not None


def _covers(model: Model, growth: Growth, sizes: Mapping[str, int], name: str) -> bool:
    tensor = growth.tensors[name]
    end = tensor.span(sizes) * tensor.element_bytes
    last = [z3.And(site.active, site.offset + site.size == end) for site in model.record.sites if site.base == name]
    return model.solve(z3.Or(last), growth, sizes, _SECONDS) is not None


def _follows(model: Model, growth: Growth, habits: _Habits, extent: str) -> bool:
    sizes = {**growth.sizes, extent: growth.sizes[extent] * _STRETCH}
    grown = [
        name for name in habits.covered if growth.tensors[name].span(sizes) > growth.tensors[name].span(growth.sizes)
    ]
    if not grown:
        return False
    return all(_covers(model, growth, sizes, name) for name in grown) and not _leaves(
        model, growth, sizes, habits.contained
    )


def infer(model: Model, launches: Sequence[Seen], blocks: Iterable[int]) -> Growth:
    """Raises `Unexplained`, and `OutOfTime`: an extent is never held fixed because the solver could not say."""
    explainer = Explainer(launches, blocks)
    growth = explainer.start()
    habits = _Habits(
        contained=[name for name in growth.tensors if not _leaves(model, growth, growth.sizes, [name])],
        covered=[name for name in growth.tensors if _covers(model, growth, growth.sizes, name)],
    )
    extents = [name for name in growth.sizes if name not in explainer.padded]
    candidates = {slot: explainer.candidates(slot) for slot in model.used_slots()}

    def freed(growth: Growth) -> Growth:
        return replace(growth, free=tuple(name for name in extents if _follows(model, growth, habits, name)))

    for slot, formulas in candidates.items():
        growth = growth.with_formula(slot, formulas[0])
    growth = freed(growth)
    for slot, formulas in candidates.items():
        for formula in formulas[1:]:
            if len(growth.free) == len(extents):
                return growth
            try:
                other = freed(growth.with_formula(slot, formula))
            except OutOfTime:
                continue
            if len(other.free) > len(growth.free):
                growth = other
    if not growth.free:
        raise Unexplained("no formula for its grid and arguments lets it cover a larger tensor")
    return growth
