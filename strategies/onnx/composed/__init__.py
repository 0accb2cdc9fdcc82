"""Valid ONNX graphs in which inexact operators compose, built from the patterns that optimizers fuse."""

from collections.abc import Sequence

from hypothesis import strategies as st

from ....oracles.tensor import Case
from ...chooser import Chooser, chosen
from . import activations, attention, convolutions, free, normalization, products, quantized, rewrites  # noqa: F401 (importing them fills the table)
from .composer import Composer
from .family import FAMILIES, OPSETS, Family

__all__ = ["FAMILIES", "Family", "composed_cases"]

_ENOUGH_NODES = 16  # No further step begins in a graph of this size.


def composed_cases(*, max_opset: int = max(OPSETS), families: Sequence[str] | None = None) -> st.SearchStrategy[Case]:
    """Valid graphs with 1 to 3 input sets: one or more of `families`, with free nodes around and among them.

    A family is a pattern that an optimizer matches, or a near miss of it. Inexact results are operands of later
    nodes, and all values are finite and well conditioned. `options["config"]` holds any session config entries that
    the graph needs, and `options["dimensions"]` may ask for its symbols to be fixed.

    Shrinks towards the plain form of one family, on one small static input.
    """
    if unknown := set(families or ()) - FAMILIES.keys():
        raise ValueError(f"no family is named {min(unknown)!r}; choose from {', '.join(FAMILIES)}")
    named = FAMILIES.values() if families is None else [FAMILIES[name] for name in families]
    wanted = [family for family in named if min(family.opsets) <= max_opset for _ in range(family.weight)]
    if not wanted:
        raise ValueError(f"none of the families asked for exists at opset {max_opset} or before")

    def generate(choose: Chooser) -> Case:
        first = choose.steered("family", wanted, _name)
        opset = choose.pick([opset for opset in first.opsets if opset <= max_opset])
        g = Composer(choose, opset, feeds=choose.pick((1, 2, 2, 2) if first.takes.batched else (1, 1, 2, 3)))
        with choose.part("input"):
            start = first.takes.draw(g)
        g.pool.append(start)
        for _ in range(choose.pick((0, 0, 0, 0, 1, 2))):
            with choose.part("before"):
                free.step(g)
        with choose.part(first.name):
            g.compose(first.build, next(filter(first.takes.fits, reversed(g.pool)), start))
        for _ in range(choose.pick((0, 0, 1, 1, 2, 3))):
            if len(g.nodes) < _ENOUGH_NODES:
                with choose.part("after"):
                    _follow(g, wanted)
        if choose.one_in(8):
            g.consume_again()
        return g.case()

    return chosen(generate)


def _follow(g: Composer, families: Sequence[Family]) -> None:
    """Build on the last result, with a family that takes it or else freely."""
    x = g.pool[-1]
    fitting = [family for family in families if g.opset in family.opsets and family.takes.fits(x)]
    if fitting and g.one_in(2):
        family = g.choose.steered("family", fitting, _name)
        with g.choose.part(family.name):
            g.compose(family.build, x)
    else:
        free.step(g)


def _name(family: Family) -> str:
    return family.name
