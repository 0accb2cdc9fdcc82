"""Small tensor programs whose dimensions are dynamic and bounded."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hypothesis import strategies as st

from ...oracles.tensor import Case
from ...oracles.tensor.linalg import LINALG
from ..allocations import bound_of_kind
from ..chooser import Chooser, chosen
from ..sweeps import Sweep
from . import extensions, layouts, standard, structured
from .operands import Step, tensor

__all__ = ["bounded_cases", "linalg_cases"]

_OPSET = 18
_SIZES = (2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65)  # around the widths of vectors and tiles
_ATTEMPTS = 6
_STEPS = {**standard.STEPS, **structured.STEPS, **layouts.STEPS, **extensions.STEPS}
_WEIGHTS = {
    **dict.fromkeys(("Slice", "Gather", "Pad", "Concat", "Transpose", "convolution", "pack", "unpack"), 2),
    **dict.fromkeys(("generic", "matmul"), 4),
}
OPERATORS = (*_STEPS, "Div")
"""Those that `linalg_cases` draws. `Div` comes with `Shape`."""


def dynamic_sizes(case: Case) -> list[int]:
    """Those of every dynamic dimension of the inputs, in every input set."""
    return [
        size
        for feed in case.feeds
        for declared in case.program.inputs
        for dim, size in zip(declared.dims or (), feed[declared.name].shape, strict=False)
        if not isinstance(dim, int)
    ]


def _sweep(choose: Chooser) -> Sweep:
    """The last input set has the smallest sizes."""
    multiple = choose.pick((1, 1, 1, 1, 2, 4, 8, 16))
    pool = [size for size in _SIZES if size * multiple <= _SIZES[-1]]
    least = 0 if choose.one_in(12) else choose.pick((1, 3, 3))
    sizes = {symbol: [*(max(least, choose.pick(pool)) for _ in range(4)), least] for symbol in "nm"}
    return Sweep(choose, LINALG, _OPSET, {name: [size * multiple for size in each] for name, each in sizes.items()})


def _assumptions(choose: Chooser, case: Case) -> dict[str, str]:
    sizes = dynamic_sizes(case)
    kind = choose.pick(("none", "none", "tight", "tight", "loose", "loose", "default"))
    bound = bound_of_kind(choose, kind, max(sizes, default=1))
    if bound is None or not sizes:
        return {}
    options = {"least": str(min(sizes)), "bound": str(bound)}
    if (divisor := math.gcd(*sizes)) > 1 and not choose.one_in(4):
        options["divisor"] = str(divisor)
    return options


def _cases(steps: Mapping[str, Step], wanted: Sequence[str] = ()) -> st.SearchStrategy[Case]:
    weighted = [name for name in steps for _ in range(_WEIGHTS.get(name, 1))]

    def generate(choose: Chooser) -> Case:
        g = _sweep(choose)
        plan = [choose.steered("operator", weighted) for _ in range(choose.pick((2, 2, 1, 3, 3, 3, 3)))]
        if wanted:
            plan[choose.integer(0, len(plan) - 1)] = choose.pick(wanted).replace("Div", "Shape")
        x = None
        for name in plan:
            # The first step looks for an input that suits it. A later one that does not fit gives way to another.
            for attempt in range(_ATTEMPTS):
                with choose.part(name):
                    operand = x or tensor(g)
                    step = steps[choose.pick(weighted) if x and attempt > 1 else name]
                    result = g.rank(operand) and step(g, operand)
                if result:
                    x = result
                    break
        if not g.nodes:
            g.node("Add", *[tensor(g)] * 2)
        case = g.case({})
        return replace(case, options=_assumptions(choose, case))

    return chosen(generate)


def bounded_cases() -> st.SearchStrategy[Case]:
    """ONNX's slices, pads, concatenations, gathers, casts, reductions, convolutions and arithmetic on dimensions.

    Each is valid on a sweep of sizes. The options `least`, `bound` and `divisor` hold of every dynamic dimension of the
    inputs; `bound` is tight, loose, the default 2^53 - 1, or absent. Shrinks towards slices.
    """
    return _cases(standard.STEPS)


def linalg_cases(operators: Sequence[str] = ()) -> st.SearchStrategy[Case]:
    """As `bounded_cases`, with the operators of `oracles.tensor.linalg` too. Most cases have one of `operators`."""
    if unknown := set(operators) - set(OPERATORS):
        raise ValueError(f"linalg_cases() does not draw {min(unknown)}")
    return _cases(_STEPS, operators)
