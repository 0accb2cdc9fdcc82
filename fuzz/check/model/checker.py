"""Judging the user's model on one input set, and reducing what fails to a case for the pipeline."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....oracles.tensor import Case, Tensor
from ....oracles.tensor.case import Array
from ...identity import bucket_of
from ...observation import Outcome
from ...target import Target
from ...targets.ort.base import LEVELS
from ...targets.ort.model import MODEL_TARGET, ModelCase
from ...targets.ort.targets import GRAPHS, OPERATORS
from ...targets.tensor.options import with_options
from ...triage.describing import Failing
from ...triage.pipeline import Pipeline
from ...triage.shrinking import failures
from ...verdicts import PASS, Kind, Verdict, worst
from .graph import Piece, Values
from .levels import Incomparable, rounding_bounds, suspicion
from .walk import FailedNode, Runner, evaluation_of, unfinished, walk

_REDUCTION_RUNS = 300
_MAX_STORED_BYTES = 64 << 20
_MAX_SHRUNK_ELEMENTS = 1 << 22


class Checker:
    def __init__(self, runner: Runner, pipeline: Pipeline, say: Callable[[str], None]) -> None:
        self.unjudged: set[str] = set()  # operators that had no oracle
        self._runner = runner
        self._graph = runner.graph
        self._pipeline = pipeline
        self._say = say
        self._findings: dict[Hashable, Verdict] = {}

    def check(self, feed: Mapping[str, Array]) -> Verdict:
        walked = walk(self._runner, range(len(self._graph.nodes)), feed)
        self.unjudged |= walked.unjudged
        verdicts = [self._node_failure(node, walked.values) for node in walked.failed]
        outcomes = {level: self._runner.run(None, feed, level) for level in LEVELS}
        # A node that fails alone explains whatever the whole model does.
        if not walked.failed and (verdict := self._level_failure(outcomes, walked.values)):
            verdicts.append(verdict)
        # If every node ran alone and the whole did not, the fault may be in the model's declarations.
        not_returned = [outcome for outcome in outcomes.values() if outcome.status != "returned"]
        ending = unfinished("the whole model", not_returned[0]) if not_returned else PASS
        return worst([*verdicts, walked.stopped or ending])

    def _once(self, key: Hashable, triage: Callable[[], Verdict]) -> Verdict:
        """A finding is made once, however many input sets show it."""
        verdict = self._findings.get(key) or triage()
        if verdict.failure:
            self._findings[key] = verdict
        return verdict

    def _node_failure(self, node: FailedNode, values: Values) -> Verdict:
        def triage() -> Verdict:
            if node.case and (verdict := self._triage_case(node.case, "off")):
                return verdict
            return self._triage_piece([node.position], values, "off")

        return self._once(bucket_of(node.failure) if node.failure else self._graph.nodes[node.position].op_type, triage)

    def _level_failure(self, outcomes: Mapping[str, Outcome], values: Values) -> Verdict | None:
        """Of the lowest optimization level that looks wrong."""
        for level, outcome in outcomes.items():
            if kind := suspicion(outcomes["off"], outcome):
                return self._once((level, kind), functools.partial(self._reduce, level, kind, values))
        return None

    def _reduce(self, level: str, kind: Kind, values: Values) -> Verdict:
        def fails(indices: Sequence[int]) -> bool:
            piece = self._graph.piece(indices, values)
            if piece is None or not _is_all_tensors(piece):
                return False
            optimized = self._runner.run(piece, piece.feed, level)
            plain = optimized if kind == "crash" else self._runner.run(piece, piece.feed, "off")
            return suspicion(plain, optimized) == kind

        self._say(f"reducing a suspected {kind} at level {level}")
        indices = _reduced(range(len(self._graph.nodes)), fails)
        piece = self._graph.piece(indices, values)
        if piece is None:
            return Verdict("inconclusive", f"{kind} in a graph that reads an undefined value")
        case = self._graph.as_case(indices, values, piece.outputs)
        if case and evaluation_of(case, self._runner.options) and (verdict := self._triage_case(case, level)):
            return verdict
        try:
            bounds = rounding_bounds(self._runner, indices, values, piece.outputs) if kind == "wrong-result" else []
        except Incomparable as reason:
            return Verdict("inconclusive", str(reason))
        return self._triage_piece(indices, values, level, bounds)

    def _triage_case(self, case: Case, level: str) -> Verdict | None:
        """Shrunk like any drawn case, if the oracles find fault with it."""
        tensors = (*case.feeds[0].values(), *case.program.constants.values())
        if sum(tensor.array.size for tensor in tensors) > _MAX_SHRUNK_ELEMENTS:
            return None
        target = OPERATORS if len(case.program.nodes) == 1 else GRAPHS
        return self._triage(target, with_options(case, **self._runner.options, optimize=level))

    def _triage_piece(
        self, indices: Sequence[int], values: Values, level: str, bounds: Iterable[Array | None] = ()
    ) -> Verdict:
        piece = self._graph.piece(indices, values, inline=True)
        if piece is None or not _is_storable(piece):
            reason = f"a failure in {len(indices)} nodes whose values are too large or odd to store"
            return Verdict("inconclusive", reason)
        case = ModelCase(
            model=piece.model.SerializeToString(),
            feed={name: Tensor(array) for name, array in piece.feed.items()},
            options={**self._runner.options, "optimize": level},
            slack=tuple(Tensor(0.0 if bound is None else bound) for bound in bounds),
        )
        if verdict := self._triage(MODEL_TARGET, case):
            return verdict
        if case.slack:
            return replace(PASS, reason="levels differ by no more than rounding explains")
        return Verdict("inconclusive", "a failure that its reduced model did not repeat")

    def _triage(self, target: Target[Any], case: Any) -> Verdict | None:
        """None if the case does not fail."""
        worker = self._runner.worker
        worker.refresh()
        found = failures(target, worker, case)
        return self._pipeline.from_check(Failing(target, worker, case, found[0])) if found else None


def _is_all_tensors(piece: Piece) -> bool:
    return all(isinstance(value, np.ndarray) for value in piece.feed.values())


def _is_storable(piece: Piece) -> bool:
    if not _is_all_tensors(piece):
        return False
    return piece.model.ByteSize() + 8 * sum(array.size for array in piece.feed.values()) <= _MAX_STORED_BYTES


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
