"""The ONNX Runtime targets, which differ only in the programs that they draw."""

from collections.abc import Mapping, Sequence

from hypothesis import strategies as st

from ....oracles.tensor import Case
from ....strategies.onnx import operator_cases
from ...target import Facts
from ..tensor.judging import inventory
from .base import OrtTarget, with_options
from .dialect import DIALECT
from .system import newest_opset

_SETTINGS = [{"optimize": level, "guard": side} for level in ("off", "all") for side in ("end", "end", "start")]


class OneOperator(OrtTarget):
    def __init__(self, name: str, summary: str, ops: Sequence[str]) -> None:
        self.name, self.summary, self._ops = name, summary, ops

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        cases = operator_cases(self._ops, max_opset=newest_opset(facts))
        return st.tuples(cases, st.sampled_from(_SETTINGS)).map(lambda pair: with_options(pair[0], **pair[1]))

    def inventory(self) -> frozenset[str]:
        return inventory(DIALECT, self._ops)


TARGETS = (
    OneOperator("ort-split", "Split and SplitToSequence, in every opset form", ("Split", "SplitToSequence")),
    OneOperator("ort-ops", "One operator, at its boundaries or breaking one rule", list(DIALECT.operators)),
)
