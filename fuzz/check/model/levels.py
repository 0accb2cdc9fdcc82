"""Comparing optimization levels: when a difference is suspicious, and how far rounding can explain it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....oracles.tensor.case import Array
from ...observation import Outcome
from ...targets.ort.model import difference
from ...verdicts import Kind
from .graph import Values, operators
from .walk import Runner, peak, walk

_TRIALS = 16
_MARGIN = 8
# Optimizers change the values of quantized arithmetic on purpose, and random operators do so by nature.
_INCOMPARABLE = (
    "Quantize",
    "Dequantize",
    "QLinear",
    "NBits",
    "Integer",
    "Random",
    "Bernoulli",
    "Multinomial",
    "Dropout",
)


class Incomparable(Exception):
    """Why a difference between levels says nothing."""


def suspicion(plain: Outcome, optimized: Outcome) -> Kind | None:
    """What seems to be wrong with the optimized run. A difference in floats must be gross, and is not yet a finding."""
    if optimized.status == "died":
        return "crash"
    if plain.status == "returned" and optimized.status in ("refused", "unsupported"):
        return "rejected-valid"
    if plain.status == "returned" == optimized.status:
        slacks = [
            max(1e-3, 64 * float(np.finfo(value.dtype).eps)) * peak(value) if _is_float(value) else None
            for value in plain.value
        ]
        return "wrong-result" if difference(plain.value, optimized.value, slacks) else None
    return None


def _is_float(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def rounding_bounds(
    runner: Runner, indices: Sequence[int], values: Values, outputs: Sequence[str]
) -> list[Array | None]:
    """How far each output can move when every node errs by its own bound. Raises `Incomparable` if that is not known.

    The errors are pushed through the real kernels, with random signs. An integer that ever changes is left open.
    """
    graph = runner.graph
    ops = set().union(*(operators(graph.nodes[index]) for index in indices))
    if odd := sorted(op for op in ops if any(word in op for word in _INCOMPARABLE)):
        raise Incomparable(f"levels differ around {odd[0]}, where they may")
    start = {name: values[name] for name in graph.needs(indices) if name in values}
    plain = walk(runner, indices, start)
    noise = np.random.default_rng(0)
    trials = [walk(runner, indices, start, noise) for _ in range(_TRIALS)]
    if plain.open_values or any(walked.stopped for walked in (plain, *trials)):
        raise Incomparable("levels differ where the spec leaves a value open")
    return [_bound(plain.values[name], [trial.values[name] for trial in trials]) for name in outputs]


def _bound(value: Any, disturbed: Sequence[Any]) -> Array | None:
    if not isinstance(value, np.ndarray) or value.dtype.kind == "U":
        return None
    if any(other.shape != value.shape for other in disturbed):
        raise Incomparable("levels differ where a shape depends on rounding")
    if value.dtype.kind != "f":
        return np.where(np.logical_or.reduce([other != value for other in disturbed]), np.inf, 0.0)
    with np.errstate(all="ignore"):
        moved = max(peak(np.asarray(other.astype(float) - value)) for other in disturbed)
    is_finite = np.logical_and.reduce([np.isfinite(other) for other in (value, *disturbed)])
    return np.where(is_finite, _MARGIN * (moved + float(np.finfo(value.dtype).eps) * peak(value)), np.inf)
