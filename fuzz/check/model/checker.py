"""Judging the user's model on one input set: node by node, and then whole at each optimization level."""

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from ...campaign.events import Reporter
from ...identity import bucket_of
from ...observation import Outcome
from ...targets.ort.base import LEVELS
from ...triage.pipeline import Pipeline
from ...verdicts import PASS, Kind, Verdict, worst
from .extent import Extent
from .filing import Filer, Unstorable
from .graph import Graph, Piece, Scope
from .levels import EXPLAINED, Inquiry, stepwise, suspicion
from .rounding import stretches
from .runner import Runner, unfinished
from .values import elements
from .walk import FailedNode, Walk

_AMPLIFIED = "rounding grows at each quantizer, so only the stretches between them were compared"


class Checker:
    def __init__(self, graph: Graph, runner: Runner, pipeline: Pipeline, reporter: Reporter) -> None:
        self.extent = Extent(graph)
        self._graph = graph
        self._runner = runner
        self._filer = Filer(runner, pipeline)
        self._reporter = reporter
        self._findings: dict[Hashable, Verdict] = {}

    def check(self, feed: Mapping[str, Any]) -> Verdict:
        whole = Piece(self._graph.model, dict(feed))
        plain = self._runner.run(whole, "off")
        scope = Scope(self._graph, dict(feed))
        walk = Walk(self._runner, self.extent, is_refused_whole=plain.status == "refused")
        walk.through(scope, range(len(self._graph.nodes)))
        firsts = {_key(node): node for node in reversed(walk.failed)}
        verdicts = [self._node_failure(node) for node in reversed(firsts.values())]
        if not walk.failed:
            verdicts += [self._body_failure(walk, inner, index) for (_, index), inner in walk.at_odds.items()]
        # A node that fails alone explains whatever the whole model does.
        if any(verdict.failure for verdict in verdicts):
            self.extent.left_open("the optimized model", "a node fails alone")
            return worst(verdicts)
        verdicts += self._levels(walk, scope, whole, plain)
        if plain.status != "returned":
            # If every node ran alone and the whole did not, the fault may be in the model's declarations.
            verdicts += walk.stops or [unfinished("the whole model", plain)]
        has_compared = walk.compared or (plain.status == "returned" and any(map(elements, plain.value)))
        verdict = worst([*verdicts, PASS])
        if verdict.result == "pass" and not has_compared:
            return Verdict("inconclusive", "nothing was compared")
        if verdict.result == "pass" and plain.status != "returned":
            self.extent.left_open("the optimized model", "the unoptimized one gave no results")
        return verdict

    def _filed(self, key: Hashable, what: str, triage: Callable[[], Verdict | None]) -> Verdict:
        """A finding is made once, however many input sets show it. One that cannot be made is still told."""
        try:
            verdict = self._findings.get(key) or triage()
        except Unstorable:
            reason = f"{what}, with values that are too large to store, or are no tensors"
            self._reporter.summary.fail(f"there was {reason}")
            return Verdict("inconclusive", reason)
        if verdict is None:
            self._reporter.warn(f"there was {what}, which did not repeat")
            return Verdict("inconclusive", f"{what}, which did not repeat")
        if verdict.failure:
            self._findings[key] = verdict
        return verdict

    def _node_failure(self, node: FailedNode) -> Verdict:
        op = node.scope.graph.nodes[node.position].op_type
        seen = node.failure.kind if node.failure else node.outcome.message or "it depends on unwritten memory"
        return self._filed(_key(node), f"a failure of {op} ({seen})", functools.partial(self._filer.node, node))

    def _body_failure(self, walk: Walk, scope: Scope, index: int) -> Verdict:
        """Of a node that gave something else than the nodes of its body did."""
        op = scope.graph.nodes[index].op_type
        inquiry = Inquiry(self._runner, self._filer, walk, "off", "wrong-result")
        what = f"a difference between {op} and its body"
        verdict = self._filed((op, "body"), what, lambda: inquiry.among(scope, [index]) or EXPLAINED)
        if verdict.is_judged:
            return verdict
        self.extent.node_ran(scope.graph, index, gap=verdict.reason)
        return PASS

    def _levels(self, walk: Walk, scope: Scope, whole: Piece, plain: Outcome) -> list[Verdict]:
        """Up to the first finding. A level that gives what the one below gave has that one's verdict."""
        verdicts = self._unoptimized(walk, scope, whole, plain)
        gaps = set()
        below = plain
        for level in list(LEVELS)[1:]:
            if any(verdict.failure for verdict in verdicts):
                break
            outcome = self._runner.run(whole, level)
            kind = suspicion(plain, outcome)
            if kind and (outcome.status != below.status or (kind == "wrong-result" and suspicion(below, outcome))):
                verdicts.append(self._inquire(walk, scope, whole, level, kind))
                gaps |= {verdicts[-1].reason} & {_AMPLIFIED}
            elif not kind and plain.status == "returned" != outcome.status:
                verdicts.append(unfinished(f"the whole model at level {level}", outcome))
            below = outcome
        if gaps:
            self.extent.left_open("the optimized model's outputs", _AMPLIFIED)
        elif plain.status == "returned" and all(verdict.is_judged for verdict in verdicts):
            self.extent.compared_sets += 1
        return verdicts

    def _unoptimized(self, walk: Walk, scope: Scope, whole: Piece, plain: Outcome) -> list[Verdict]:
        """Whole, it may not die, nor give something else than its nodes did one by one."""
        if plain.status != "died":
            at_start = Piece(whole.model, whole.feed, "start")
            if self._runner.run(at_start, "off").status == "died":
                return [self._inquire(walk, scope, at_start, "off", "crash")]
        kind = suspicion(stepwise(scope, whole.outputs), plain)
        if kind == "crash":
            return [self._inquire(walk, scope, whole, "off", kind)]
        if kind != "wrong-result" or walk.at_odds or self._graph.is_random(range(len(self._graph.nodes))):
            return []
        verdict = self._inquire(walk, scope, whole, "off", kind)
        if not verdict.is_judged or verdict.reason == _AMPLIFIED:
            self.extent.left_open("the unoptimized model against its nodes", verdict.reason)
        return [verdict] if verdict.failure else []

    def _inquire(self, walk: Walk, scope: Scope, whole: Piece, level: str, kind: Kind) -> Verdict:
        inquiry = Inquiry(self._runner, self._filer, walk, level, kind)
        everything = range(len(self._graph.nodes))

        def triage() -> Verdict | None:
            self._reporter.say(f"reducing a suspected {kind} at level {level}")
            parts = stretches(self._graph) if kind == "wrong-result" else []
            if len(parts) < 2:
                return inquiry.among(scope, everything) or inquiry.decide(scope, everything, whole)
            verdicts = [Verdict("pass", _AMPLIFIED)]
            for part in parts:
                verdicts.append(inquiry.among(scope, part) or PASS)
                if verdicts[-1].failure:
                    return verdicts[-1]
            return inquiry.by_bounds(scope, everything) or worst(verdicts)

        return self._filed((level, kind), f"a {kind} at level {level}", triage)


def _key(node: FailedNode) -> Hashable:
    """The same for failures that are likely one defect."""
    if node.failure:
        return bucket_of(node.failure)
    return node.scope.graph.nodes[node.position].op_type, node.outcome.status
