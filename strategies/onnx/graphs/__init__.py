"""Valid ONNX graphs, grown move by move."""

from collections.abc import Sequence

from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption

from ....oracles.tensor import Case
from ...chooser import Chooser, chosen, function_name
from . import algebra, layout, sizes  # noqa: F401 (importing them fills the table)
from .aims import OPERATOR_AIMS, PASS_AIMS
from .builder import Builder, Move, moves_for

_OPSETS = (13, 14, 18, 19, 21, 22, 11, 12, 23, 24)
_MOST_NODES, _LONGEST_MOVE = 12, 7


def graph_cases(*, max_opset: int = max(_OPSETS), aims: Sequence[str] = ()) -> st.SearchStrategy[Case]:
    """Valid graphs of 2 to 12 nodes, with up to 5 input sets that sweep their dynamic dimensions.

    They hold shapes computed from shapes, shared values, nodes that do nothing, and the pairs that optimizers fuse.
    Floats stay exact, except perhaps in a last node. Shrinks towards two nodes on one small static input.

    With `aims`, which are keys of `OPERATOR_AIMS` or `PASS_AIMS`, every graph meets one of them.
    """
    opsets = [opset for opset in _OPSETS if opset <= max_opset]
    if not opsets:
        raise ValueError(f"max_opset must be at least {min(_OPSETS)}, not {max_opset}")
    known = OPERATOR_AIMS | PASS_AIMS
    if unknown := set(aims) - known.keys():
        raise ValueError(f"no move aims at {min(unknown)!r}: choose from {', '.join(sorted(known))}")

    def grown(choose: Chooser, favourites: Sequence[Move] = ()) -> Case:
        g = Builder(choose, choose.pick(opsets), feeds=choose.pick((1, 1, 3, 5)))
        wanted = choose.integer(2, _MOST_NODES - _LONGEST_MOVE + 1)
        with choose.part("input"):
            g.fresh()
        while len(g.nodes) < wanted:
            with choose.part("move"):
                x = g.pool[-1] if not choose.one_in(4) else choose.pick(g.pool)
                moves = moves_for(x)
                if favourites and not choose.one_in(3):
                    moves = [move for move in moves if move in favourites] or moves
                g.attempt(choose.steered("move", moves, function_name), x)
        return g.case()

    def aimed(choose: Chooser) -> Case:
        aim = known[choose.pick(aims)]
        case = grown(choose, aim.moves)
        if not aim.is_met_by({node.op for node in case.program.nodes}):
            raise UnsatisfiedAssumption
        return case

    return chosen(aimed if aims else grown)
