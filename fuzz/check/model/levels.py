"""Several nodes together: finding the few that make a run look wrong, and deciding whether it is.

An optimized run is held against the unoptimized one, and that against what the nodes gave one by one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....oracles.expectation import Returns
from ...observation import Outcome
from ...targets.ort.composed.liberties import precise_config
from ...targets.ort.model import difference
from ...verdicts import PASS, Kind, Verdict, worst
from .cases import restated
from .filing import Filer
from .graph import Piece, Scope
from .rounding import Incomparable, by_derived_bounds, measured_bounds
from .runner import Runner
from .values import false_declaration, is_far
from .walk import Walk

EXPLAINED = replace(PASS, reason="levels differ by no more than rounding explains")

_REDUCTION_RUNS = 300
_ROUNDS = 4  # differences that are explained, before the rest is given up


def suspicion(reference: Outcome, outcome: Outcome) -> Kind | None:
    """What seems to be wrong with a run. A difference is not yet a finding."""
    if outcome.status == "died":
        return "crash"
    if reference.status != "returned":
        return None
    if outcome.status in ("refused", "unsupported"):
        return "rejected-valid"
    if outcome.status == "returned" and any(map(is_far, reference.value, outcome.value)):
        return "wrong-result"
    return None


def stepwise(scope: Scope, outputs: Sequence[str]) -> Outcome:
    """What the nodes gave one by one, as if it were a run."""
    results = [scope.graph.value(name, scope.values) for name in outputs]
    return Outcome("broken") if any(result is None for result in results) else Outcome("returned", results)


@dataclass(frozen=True)
class Inquiry:
    """Into one kind of symptom at one level, after the walk of one input set."""

    runner: Runner
    filer: Filer
    walk: Walk
    level: str
    kind: Kind

    def shows(self, scope: Scope, indices: Sequence[int]) -> bool:
        piece = scope.graph.piece(indices, scope.values)
        if piece is None or not piece.outputs:
            return False
        outcome = self.runner.run(piece, self.level)
        reference = outcome if self.kind == "crash" else self._reference(scope, piece)
        return suspicion(reference, outcome) == self.kind

    def _reference(self, scope: Scope, piece: Piece) -> Outcome:
        return stepwise(scope, piece.outputs) if self.level == "off" else self.runner.run(piece, "off")

    def among(self, scope: Scope, indices: Sequence[int]) -> Verdict | None:
        """None if these nodes do not show it.

        An innocent difference must not hide another, so the search goes on without the node where the first ended.
        """
        if not self.shows(scope, indices):
            return None
        overall = self.by_bounds(scope, indices)
        if overall and overall.failure:
            return overall
        # A bound on few nodes is tighter than one on many, so they are sought even if that one holds.
        verdicts: list[Verdict] = []
        rest = list(indices)
        for _ in range(_ROUNDS):
            few = _reduced(rest, lambda some: self.shows(scope, some))
            verdict = self._in_bodies(scope, few) or self.decide(scope, few)
            if verdict is None or verdict.failure:
                return verdict
            verdicts.append(verdict)
            rest.remove(few[-1])
            if not rest or not self.shows(scope, rest):
                return overall or worst(verdicts)
        return overall or Verdict("inconclusive", "results differ in too many places to explain each")

    def _in_bodies(self, scope: Scope, indices: Sequence[int]) -> Verdict | None:
        """A finding that the nodes of a body show without the node that holds them."""
        for index in indices:
            for body in scope.graph.bodies[index].values():
                inner = self.walk.first_runs.get(body)
                verdict = inner and self.among(inner, range(len(body.nodes)))
                if verdict and verdict.failure:
                    return verdict
        return None

    def by_bounds(self, scope: Scope, indices: Sequence[int]) -> Verdict | None:
        """On a difference, if a bound can be derived for these nodes."""
        verdict = by_derived_bounds(self.runner, scope, indices, self.level) if self.kind == "wrong-result" else None
        if verdict is None:
            return None
        return self._beyond_bounds(scope, indices) if verdict.failure else EXPLAINED

    def _beyond_bounds(self, scope: Scope, indices: Sequence[int]) -> Verdict | None:
        """It is reduced by the bounds, since fewer nodes that merely differ might do so only as they may."""

        def failure_of(some: Sequence[int]) -> Returns | None:
            verdict = by_derived_bounds(self.runner, scope, some, self.level)
            return verdict.failure.witness if verdict and verdict.failure else None

        few = _reduced(indices, lambda some: self.shows(scope, some) and failure_of(some) is not None)
        if verdict := self.filer.by_oracles(scope, few, self.level, self.kind):
            return verdict
        piece, found, expected = scope.graph.piece(few, scope.values), restated(scope, few), failure_of(few)
        if piece is None or found is None or expected is None:
            return None
        config = precise_config(found.case.program)
        return self._excuse(scope, piece) or self.filer.piece(piece, self.level, expected=expected, config=config)

    def decide(self, scope: Scope, indices: Sequence[int], piece: Piece | None = None) -> Verdict | None:
        """On nodes that show it. `piece` is the whole model, if only that does. None if it does not repeat."""
        is_whole = piece is not None
        piece = piece or scope.graph.piece(indices, scope.values)
        if piece is None:
            return None
        if not is_whole:
            if self.kind == "wrong-result":
                verdict = self.by_bounds(scope, indices)
            else:
                verdict = self.filer.by_oracles(scope, indices, self.level, self.kind)
            if verdict:
                return verdict
        if self.kind == "crash":
            return self.filer.piece(piece, self.level)
        has_declarations = is_whole or any(scope.graph.bodies[index] for index in indices)
        if excuse := self._excuse(scope, piece, has_declarations=has_declarations):
            return excuse
        if self.kind == "rejected-valid":
            return self.filer.piece(piece, self.level)
        return self._by_measured_bounds(scope, indices, piece)

    def _excuse(self, scope: Scope, piece: Piece, *, has_declarations: bool = False) -> Verdict | None:
        false = self.walk.false_declaration if has_declarations else false_declaration(piece.model.graph, scope.values)
        return Verdict("inconclusive", f"a suspected {self.kind}, but {false}") if false else None

    def _by_measured_bounds(self, scope: Scope, indices: Sequence[int], piece: Piece) -> Verdict | None:
        reference, outcome = self._reference(scope, piece), self.runner.run(piece, self.level)
        if suspicion(reference, outcome) != "wrong-result":
            return None
        try:
            slack = measured_bounds(self.runner, scope, indices, piece.outputs)
        except Incomparable as reason:
            return Verdict("inconclusive", str(reason))
        expected = Returns(reference.value) if self.level == "off" else None
        pairs = zip(reference.value, outcome.value, strict=True)
        if any(not isinstance(first, np.ndarray) and is_far(first, second) for first, second in pairs):
            return Verdict("inconclusive", "results differ in a sequence or a map")
        if not difference(reference.value, outcome.value, slack):
            return EXPLAINED
        return self.filer.piece(piece, self.level, slack=slack, expected=expected)


def _reduced(indices: Sequence[int], fails: Callable[[Sequence[int]], bool]) -> list[int]:
    """Drop stretches of nodes, last first and ever shorter, while the rest still fails."""
    kept = list(indices)
    length = len(kept)
    runs = 0
    while length > 1 and runs < _REDUCTION_RUNS:
        length = (min(length, len(kept)) + 1) // 2
        end = len(kept)
        while end > 0 and runs < _REDUCTION_RUNS:
            start = max(0, end - length)
            rest = kept[:start] + kept[end:]
            runs += 1
            if rest and fails(rest):
                kept = rest
            end = start
    return kept
