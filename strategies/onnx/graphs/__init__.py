"""Valid ONNX graphs, grown move by move."""

from hypothesis import strategies as st

from ....oracles.tensor import Case
from ...chooser import Chooser, chosen
from . import algebra, layout, sizes  # noqa: F401 (importing them fills the table)
from .builder import MOVES, Builder

_OPSETS = (13, 14, 18, 19, 21, 22, 11, 12, 23, 24)
_MOST_NODES, _LONGEST_MOVE = 12, 7


def graph_cases(*, max_opset: int = max(_OPSETS)) -> st.SearchStrategy[Case]:
    """Valid graphs of 2 to 12 nodes, with up to 5 input sets that sweep their dynamic dimensions.

    They hold shapes computed from shapes, shared values, nodes that do nothing, and the pairs that optimizers fuse.
    Floats stay exact, except perhaps in a last node. Shrinks towards two nodes on one small static input.
    """
    opsets = [opset for opset in _OPSETS if opset <= max_opset]
    if not opsets:
        raise ValueError(f"max_opset must be at least {min(_OPSETS)}, not {max_opset}")

    def generate(choose: Chooser) -> Case:
        g = Builder(choose, choose.pick(opsets), feeds=choose.pick((1, 1, 3, 5)))
        wanted = choose.integer(2, _MOST_NODES - _LONGEST_MOVE + 1)
        g.fresh()
        while len(g.nodes) < wanted:
            x = g.pool[-1] if not choose.one_in(4) else choose.pick(g.pool)
            g.attempt(choose.pick([move for fits, move in MOVES if fits(x)]), x)
        return g.case()

    return chosen(generate)
