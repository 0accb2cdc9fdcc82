"""A bound on every value of a graph, derived from the rounding bounds of its nodes.

It holds for the nodes run one by one, and for a rewrite that fuses them, folds their constants, reassociates or
distributes their sums and products, or keeps a value in a wider type.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ... import numeric
from ...case import Array, Node, Program
from ...operator import Dialect
from ...values import Inexact, Value
from . import algebraic, moving, nonlinear, quantized  # noqa: F401 (importing them fills the table)
from .enclosure import RULES, Enclosure, NoBound, Step

__all__ = ["Enclosure", "Leeway", "bounds", "says_nothing", "too_wide"]

Leeway: TypeAlias = Callable[[Node, Mapping[str, Enclosure]], Mapping[int, Array | float]]
"""Given a node and the values so far: by how much a system may change each operand on purpose, by position."""


def bounds(
    program: Program, known: Mapping[str, object], dialect: Dialect, leeway: Leeway | None = None
) -> dict[str, Value]:
    """What each value of the program may be, by name, in the form that `values.compare` takes.

    `known` has an array for each input, or an `Inexact` for one that is itself uncertain. It may also have what the
    nodes gave in an unoptimized run, which is read only for a node that has no oracle.

        expected = bounds(program, {**inputs, **seen}, dialect).get(name)
        mismatch = None if expected is None else compare(expected, optimized[name])

    An element is open, with infinite slack, where it may overflow or be NaN, and after an operator that has no oracle.
    A name is missing if not even its shape is certain: its node is invalid or unspecified, or has an uncertain operand
    and no rule for it. An agreement is worth nothing where `says_nothing` holds.
    """
    given = {**{name: tensor.array for name, tensor in program.constants.items()}, **known}
    computed = {name for node in program.nodes for name in node.outputs}
    values = {
        name: Enclosure.of(value)
        for name, value in given.items()
        if name not in computed and isinstance(value, np.ndarray | Inexact)
    }
    for node in program.nodes:
        if all(name in values for name in node.inputs if name):
            operands = [values[name] if name else None for name in node.inputs]
            with np.errstate(all="ignore"):
                for position, amount in leeway(node, values).items() if leeway else ():
                    operand = values[node.inputs[position]]
                    operands[position] = replace(operand, slack=np.asarray(operand.slack + amount))
                results = _results(Step(dialect, program.opset, node, operands), known)
            values.update((name, result) for name, result in zip(node.outputs, results, strict=False) if name)
    return {name: numeric.within(value.center, value.slack) for name, value in values.items()}


def _results(step: Step, known: Mapping[str, object]) -> Sequence[Enclosure]:
    """Of the first outputs, or of none."""
    node = step.node
    try:
        if not step.has_oracle():
            return _as_seen(step, [known.get(name) for name in node.outputs])
        results = RULES.get(node.op, Step.own_results)(step)
        # Whether a result overflows or is NaN may depend on how it is computed.
        return [result.opened(~np.isfinite(result.center)) if result.is_float else result for result in results]
    except NoBound:
        return ()


def _as_seen(step: Step, seen: Sequence[object]) -> list[Enclosure]:
    """With no oracle, nothing says how a node rounds. But one that sees and gives no float has nothing to round."""
    step.require_exact()
    arrays = [value for value in seen if isinstance(value, np.ndarray)]
    has_body = any(isinstance(value, Program) for value in step.node.attributes.values())  # It may read any value.
    if has_body or len(arrays) < len(seen):
        raise NoBound
    tensors = [*arrays, *(center for center in step.centers if center is not None)]
    is_exact = step.node.op == "Constant" or all(tensor.dtype.kind in "biuUO" for tensor in tensors)
    return [Enclosure.of(array if is_exact else numeric.opened(array)) for array in arrays]


def too_wide(bound: Inexact) -> Array:
    """For each element, whether it is open, or may be off by more than the largest of the values."""
    closed = np.isfinite(bound.slack)
    if bound.array.dtype.kind not in "iuf":
        return ~closed
    sizes = abs(bound.array[closed].astype(np.float64))
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    # An integer may round the other way, and a result of zeros has no scale of its own.
    return bound.slack > (largest if largest and bound.array.dtype.kind == "f" else max(largest, 1))


def says_nothing(bound: Value | None) -> bool:
    """Whether it is too wide for every element."""
    return bool(too_wide(bound).all()) if isinstance(bound, Inexact) else bound is None
