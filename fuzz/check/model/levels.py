"""Comparing optimization levels: when a difference is suspicious, and how far rounding can explain it."""

from collections.abc import Sequence

import numpy as np

from ....oracles.tensor.case import Array
from ...observation import Outcome
from ...targets.ort.model import difference
from ...verdicts import Kind
from .graph import Values, operators
from .walk import Runner, peak, walk

_TRIALS, _MARGIN = 16, 8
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


def suspicion(plain: Outcome, optimized: Outcome) -> Kind | None:
    """What seems to be wrong with the optimized run. A difference in floats must be gross, and is not yet a finding."""
    if optimized.status == "died":
        return "crash"
    if plain.status == "returned" and optimized.status in ("refused", "unsupported"):
        return "rejected-valid"
    if plain.status == "returned" == optimized.status:
        slacks = [
            max(1e-3, 64 * float(np.finfo(each.dtype).eps)) * peak(each) if _is_float(each) else None
            for each in plain.value
        ]
        return "wrong-result" if difference(plain.value, optimized.value, slacks) else None
    return None


def _is_float(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def rounding_bounds(
    runner: Runner, indices: Sequence[int], values: Values, outputs: Sequence[str]
) -> list[Array | None] | str:
    """How far each output can move when every node errs by its own bound; or why that cannot be said.

    The errors are pushed through the real kernels, with random signs. An integer that ever changes is left open.
    """
    graph = runner.graph
    ops = set().union(*(operators(graph.nodes[index]) for index in indices))
    if odd := sorted(op for op in ops if any(word in op for word in _INCOMPARABLE)):
        return f"levels differ around {odd[0]}, where they may"
    noise, start = np.random.default_rng(0), {name: values[name] for name in graph.needs(indices) if name in values}
    plain, *trials = (walk(runner, indices, start, noise if trial else None) for trial in range(1 + _TRIALS))
    if plain.open_values or any(each.stopped for each in (plain, *trials)):
        return "levels differ where the spec leaves a value open"
    bounds: list[Array | None] = []
    for name in outputs:
        value, others = plain.values[name], [trial.values[name] for trial in trials]
        if not isinstance(value, np.ndarray) or value.dtype.kind == "U":
            bounds.append(None)
        elif any(other.shape != value.shape for other in others):
            return "levels differ where a shape depends on rounding"
        elif value.dtype.kind == "f":
            with np.errstate(all="ignore"):
                moved = max(peak(np.asarray(other.astype(float) - value)) for other in others)
            stable = np.logical_and.reduce([np.isfinite(each) for each in (value, *others)])
            bounds.append(np.where(stable, _MARGIN * (moved + float(np.finfo(value.dtype).eps) * peak(value)), np.inf))
        else:
            bounds.append(np.where(np.logical_or.reduce([other != value for other in others]), np.inf, 0.0))
    return bounds
