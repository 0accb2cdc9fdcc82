"""Judging the user's model on each input set, and reducing what fails to a finding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....oracles.tensor import Case, Tensor
from ....oracles.tensor.case import Array
from ...campaign.events import Found, Listener, Note
from ...identity import bucket_of
from ...observation import Outcome
from ...target import Target
from ...targets.ort.base import LEVELS
from ...targets.ort.model import MODEL_TARGET, ModelCase
from ...targets.ort.targets import GRAPHS, OPERATORS
from ...targets.tensor.options import with_options
from ...triage.publishing import Triage
from ...triage.shrinking import Shrinker, failures
from ...verdicts import PASS, Kind, Verdict, last_line, worst
from .graph import Piece, Values
from .levels import rounding_bounds, suspicion
from .walk import Runner, evaluation_of, walk

_REDUCTION_RUNS = 300
_MAX_STORED_BYTES = 64 << 20
_MAX_SHRUNK_ELEMENTS = 1 << 22


class Checker:
    def __init__(self, runner: Runner, triage: Triage, listen: Listener) -> None:
        self._runner, self._graph, self._triage, self._listen = runner, runner.graph, triage, listen
        self._settled: dict[object, Verdict] = {}  # A defect is pursued once, however many input sets show it.
        self.found: dict[str, Found] = {}
        self.unjudged: set[str] = set()

    def check(self, label: str, feed: Mapping[str, Array]) -> Verdict:
        everything = range(len(self._graph.nodes))
        walked = walk(self._runner, everything, feed)
        self.unjudged |= walked.unjudged
        verdicts = [self._node_failure(*each, walked.values) for each in walked.failed]
        outcomes = {level: self._runner.run(None, feed, level) for level in LEVELS}
        plain = outcomes["off"]
        for level, outcome in outcomes.items():
            # A node that fails alone explains whatever the whole model does.
            if (kind := suspicion(plain, outcome)) and not walked.failed:
                verdicts.append(
                    self._once((level, kind), lambda a=level, b=kind: self._model_failure(a, b, walked.values))
                )
                break
        unfinished = next((each for each in outcomes.values() if each.status != "returned"), None)
        verdict = worst([*verdicts, walked.stopped or (_unfinished(unfinished) if unfinished else PASS)])
        self._listen(Note(f"{verdict.result:12} {label}{': ' * bool(verdict.reason)}{verdict.reason}"))
        return verdict

    def _once(self, key: object, pursue: Callable[[], Verdict]) -> Verdict:
        if key not in self._settled or self._settled[key].result != "finding":
            self._settled[key] = pursue()
        return self._settled[key]

    def _node_failure(self, index: int, case: Case | None, verdict: Verdict, values: Values) -> Verdict:
        def pursue() -> Verdict:
            if case and (saved := self._save_case(case, "off")):
                return saved
            return self._save_piece([index], values, "off")

        return self._once(bucket_of(verdict.failure) if verdict.failure else self._graph.nodes[index].op_type, pursue)

    def _model_failure(self, level: str, kind: Kind, values: Values) -> Verdict:
        def fails(indices: Sequence[int]) -> bool:
            piece = self._graph.piece(indices, values)
            if piece is None or not all(isinstance(each, np.ndarray) for each in piece.feed.values()):
                return False
            optimized = self._runner.run(piece, piece.feed, level)
            plain = optimized if kind == "crash" else self._runner.run(piece, piece.feed, "off")
            return suspicion(plain, optimized) == kind

        self._listen(Note(f"reducing a suspected {kind} at level {level}"))
        indices = _reduced(range(len(self._graph.nodes)), fails)
        piece = self._graph.piece(indices, values)
        if piece is None:
            return Verdict("inconclusive", f"{kind} in a graph that reads an undefined value")
        case = self._graph.as_case(indices, values, piece.outputs)
        if case and evaluation_of(case, self._runner.options) and (saved := self._save_case(case, level)):
            return saved
        bounds = rounding_bounds(self._runner, indices, values, piece.outputs) if kind == "wrong-result" else []
        if isinstance(bounds, str):
            return Verdict("inconclusive", bounds)
        return self._save_piece(indices, values, level, bounds)

    def _save_case(self, case: Case, level: str) -> Verdict | None:
        """Shrunk like any drawn case, if the oracles find fault with it."""
        if (
            sum(each.array.size for each in (*case.feeds[0].values(), *case.program.constants.values()))
            > _MAX_SHRUNK_ELEMENTS
        ):
            return None
        target = OPERATORS if len(case.program.nodes) == 1 else GRAPHS
        return self._save(target, with_options(case, **self._runner.options, optimize=level))

    def _save_piece(
        self, indices: Sequence[int], values: Values, level: str, bounds: Iterable[Array | None] = ()
    ) -> Verdict:
        piece = self._graph.piece(indices, values, inline=True)
        if piece is None or not _storable(piece):
            return Verdict(
                "inconclusive", f"a failure in {len(indices)} nodes whose values are too large or odd to store"
            )
        slack = tuple(Tensor(0.0 if bound is None else bound) for bound in bounds)
        feed, options = {k: Tensor(v) for k, v in piece.feed.items()}, {**self._runner.options, "optimize": level}
        saved = self._save(MODEL_TARGET, ModelCase(piece.model.SerializeToString(), feed, options, slack))
        if saved is None and slack:
            return replace(PASS, reason="levels differ by no more than rounding explains")
        return saved or Verdict("inconclusive", "a failure that its reduced model did not repeat")

    def _save(self, target: Target[Any], case: Any) -> Verdict | None:
        worker = self._runner.worker
        worker.refresh()
        failure = next(iter(failures(target, worker, case)), None)
        if failure is None:
            return None
        shrinker = Shrinker(target, worker, case, failure, lambda: False)
        shrinker.by_structure()
        signature = shrinker.signature()
        if signature.id not in self.found:
            found = self._triage.save(target, worker, shrinker.case, shrinker.failure, signature, own=True)
            if found is None:
                return Verdict("inconclusive", f"{failure.kind} that its reproducer did not show")
            self.found[found.id] = found
            self._listen(found)
        return Verdict("finding", signature.id, shrinker.failure)


def _storable(piece: Piece) -> bool:
    arrays = [each for each in piece.feed.values() if isinstance(each, np.ndarray)]
    size = piece.model.ByteSize() + 8 * sum(each.size for each in arrays)
    return len(arrays) == len(piece.feed) and size <= _MAX_STORED_BYTES


def _unfinished(outcome: Outcome) -> Verdict:
    """Every node ran alone, and the whole did not: the fault may be in the model's declarations."""
    state = "unsupported" if outcome.status == "unsupported" else "inconclusive"
    return Verdict(state, f"the whole model: {last_line(outcome.message) or outcome.status}")


def _reduced(indices: Sequence[int], fails: Callable[[Sequence[int]], bool]) -> list[int]:
    """Drop runs of nodes, last first and ever shorter, while the rest still fails."""
    kept, runs, length = list(indices), 0, len(indices)
    while length > 1 and runs < _REDUCTION_RUNS:
        length, end = (min(length, len(kept)) + 1) // 2, len(kept)
        while end > 0 and runs < _REDUCTION_RUNS:
            start = max(0, end - length)
            rest, runs = kept[:start] + kept[end:], runs + 1
            kept, end = rest if rest and fails(rest) else kept, start
    return kept
