"""How far rounding can move the results of several nodes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....oracles.tensor.case import Array
from ....oracles.tensor.stepwise import exposed
from ...observation import Build, Outcome
from ...targets.ort.base import build
from ...targets.ort.composed import judging
from ...targets.ort.composed.liberties import precise_config
from ...verdicts import Verdict
from .cases import is_modelled, restated, size_of
from .extent import Extent
from .graph import Graph, Scope
from .runner import Runner
from .values import content, is_narrow, peak, unmasked
from .walk import Walk

_MOST_BOUNDED = 1 << 23  # elements. Several float64 arrays are kept for each value.
_TRIALS = 16
_MARGIN = 8
_QUANTIZED = ("Quantize", "Dequantize", "QLinear", "NBits", "Integer", "QGemm", "QAttention")


class Incomparable(Exception):
    """Why a difference says nothing."""


def quantized_operator(graph: Graph, indices: Sequence[int]) -> str | None:
    return min((op for op in graph.operators(indices) if any(word in op for word in _QUANTIZED)), default=None)


def stretches(graph: Graph) -> list[list[int]]:
    """The graph in parts, in none of which a quantizer's rounding reaches another node.

    The least change before a quantizer may be a whole step after it, and the next one makes more of that. A part ends
    with its static quantizers and begins with its dynamic ones, which is how each kind is fused.
    """
    maker = {name: index for index, node in enumerate(graph.nodes) for name in node.output}
    sources = [[maker[name] for name in names if maker.get(name, at) < at] for at, names in enumerate(graph.reads)]
    is_fixed = [graph.fixed.issuperset(node.output) for node in graph.nodes]
    depths: list[int] = []
    parts: defaultdict[int, set[int]] = defaultdict(set)
    for index, node in enumerate(graph.nodes):
        after = [
            depths[at] + (graph.nodes[at].op_type == "QuantizeLinear") for at in sources[index] if not is_fixed[at]
        ]
        depths.append(max(after, default=0) + node.op_type.startswith("DynamicQuantize"))
        if not is_fixed[index]:
            operands = [at for at in sources[index] if graph.nodes[at].op_type == "DequantizeLinear"]
            parts[depths[index]].update([index, *operands])
    return [sorted(part) for _, part in sorted(parts.items())]


def by_derived_bounds(runner: Runner, scope: Scope, indices: Sequence[int], level: str) -> Verdict | None:
    """On their run at this level, as a composed graph is judged. None if no bound can be derived.

    A failure's witness is what was expected of the results.
    """
    found = restated(scope, indices) if size_of(scope, indices) <= _MOST_BOUNDED else None
    piece = scope.graph.piece(indices, scope.values)
    if found is None or piece is None or not is_modelled(found.case):
        return None
    program = found.case.program
    names = [found.names[name] for name in exposed(program).outputs]
    if len(program.outputs) != len(piece.outputs) or not all(name in scope.values for name in names):
        return None
    stepwise = Outcome("returned", [content(scope.values[name]) for name in names])
    usual = runner.observe(piece, {**build(level, runner.options), "trace": True, "config": precise_config(program)})
    (outcome,) = usual.runs
    if outcome.status != "returned":
        return None
    usual = Build(usual.load, (replace(outcome, value=list(map(content, outcome.value))),))
    (verdict,) = judging.judge(found.case, (Build(Outcome("returned"), (stepwise,)), usual), runner.provider)
    return verdict if verdict.is_judged else None


def measured_bounds(runner: Runner, scope: Scope, indices: Sequence[int], outputs: Sequence[str]) -> list[Array | None]:
    """How far each result can move when every node errs by its own bound. Raises `Incomparable` if that is not known.

    The errors are pushed through the real kernels, with random signs. An integer that ever changes is left open.
    """
    graph = scope.graph
    if op := quantized_operator(graph, indices):  # Optimizers change its values on purpose.
        raise Incomparable(f"results differ around {op}, where they may")
    if graph.is_random(indices):
        raise Incomparable("results differ around a random operator")
    start = {name: scope.values[name] for name in graph.needs(indices) if name in scope.values}

    def results(noise: np.random.Generator | None) -> list[Any]:
        values = dict(start)
        walk = Walk(runner, Extent(graph), noise)
        walk.through(Scope(graph, values), indices)
        if walk.has_open_values or not all(graph.knows(name, values) for name in outputs):
            raise Incomparable("results differ where no bound holds")
        if any(map(is_narrow, values.values())):
            raise Incomparable("results differ in a type that NumPy lacks")
        return [graph.value(name, values) for name in outputs]

    noise = np.random.default_rng(0)
    plain = results(None)
    trials = [results(noise) for _ in range(_TRIALS)]
    return [_bound(value, disturbed) for value, *disturbed in zip(plain, *trials, strict=True)]


def _bound(value: Any, disturbed: Sequence[Any]) -> Array | None:
    if not isinstance(value, np.ndarray) or value.dtype.kind == "U":
        return None
    if any(other.shape != value.shape for other in disturbed):
        raise Incomparable("results differ where a shape depends on rounding")
    if value.dtype.kind != "f":
        return np.where(np.logical_or.reduce([other != value for other in disturbed]), np.inf, 0.0)
    bound = np.zeros(value.shape)
    with np.errstate(all="ignore"):
        for group in (unmasked(value), ~unmasked(value)):
            moved = max(peak(other[group].astype(float) - value[group]) for other in disturbed)
            bound[group] = _MARGIN * (moved + float(np.finfo(value.dtype).eps) * peak(value[group]))
    is_finite = np.logical_and.reduce([np.isfinite(other) for other in (value, *disturbed)])
    return np.where(is_finite, bound, np.inf)
