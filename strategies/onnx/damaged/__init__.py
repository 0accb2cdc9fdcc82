"""Models with a damaged structure, each one or two steps away from a valid one."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption

from ....oracles.tensor import Case
from ...chooser import Chooser, followed
from . import contents, forms, wiring  # noqa: F401 (importing them fills the tables)
from .parts import sites
from .steps import DAMAGES, FORMS, DamagedCase, Draft, Edit, Misfit, Step, built, refitted

__all__ = ["DAMAGES", "FORMS", "DamagedCase", "Misfit", "Step", "built", "damaged_cases", "refitted"]

_TRIES = 6  # places at which a step is tried


def damaged_cases(bases: st.SearchStrategy[Case], damages: Sequence[str] = ()) -> st.SearchStrategy[DamagedCase]:
    """A valid case of `bases`, in up to five other forms, with one or two damages. The first is one of `damages`.

    `bases` is one of this package's strategies, such as `graph_cases()`. `built(case).model` is the ModelProto.
    Shrinks towards one damage, and only the form that it needs.
    """
    if unknown := set(damages) - DAMAGES.keys():
        raise ValueError(f"no damage is named {min(unknown)!r}: choose from {', '.join(DAMAGES)}")
    wanted = list(damages or DAMAGES)

    def damage(base: Case, choose: Chooser) -> DamagedCase:
        base = replace(base, feeds=base.feeds[:1])
        edits = [DAMAGES[choose.steered("damage", wanted)]]
        if choose.one_in(4):
            edits.append(DAMAGES[choose.pick(list(DAMAGES))])
        names = [choose.pick(edit.needs) for edit in edits if edit.needs]
        names += [choose.pick(list(FORMS)) for _ in range(choose.pick((0, 0, 1, 1, 2, 3)))]
        draft = Draft(base)
        taken_forms = _take(draft, [FORMS[name] for name in names], choose)
        taken = _take(draft, edits, choose)
        if not taken or taken[0].name != edits[0].name:
            raise UnsatisfiedAssumption
        return DamagedCase(base, taken_forms, taken)

    return followed(bases, damage)


def _take(draft: Draft, edits: Sequence[Edit], choose: Chooser) -> tuple[Step, ...]:
    """Each at some place where it fits. One that finds none is left out."""
    steps = []
    for edit in edits:
        places = sites(draft.model, edit.kind)
        for _ in range(min(_TRIES, len(places))):
            with choose.part(edit.name), contextlib.suppress(Misfit):
                steps.append(draft.take(edit, places.pop(choose.integer(0, len(places) - 1)), choose.pick))
                break
    return tuple(steps)
