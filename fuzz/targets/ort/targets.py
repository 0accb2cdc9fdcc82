"""The ONNX Runtime targets, which differ only in the programs that they draw."""

from collections.abc import Mapping, Sequence

from hypothesis import strategies as st

from ....oracles.tensor import Case
from ....oracles.tensor.onnx.schema import versions
from ....strategies.chooser import Chooser, followed
from ....strategies.onnx import graph_cases, operator_cases
from ....strategies.onnx.draft import GENERATORS
from ....strategies.onnx.graphs.aims import OPERATOR_AIMS, PASS_AIMS
from ...target import Facts, Subject
from ..tensor.judging import inventory
from ..tensor.options import with_options
from .base import OrtTarget
from .dialect import DIALECT
from .system import newest_opset

_GENERATED = [op for op in DIALECT.operators if op in GENERATORS]
_GUARDS = ("end", "end", "start")


class Drawn(OrtTarget):
    engine = "atheris"

    def _with_settings(
        self, cases: st.SearchStrategy[Case], levels: Sequence[str], options: Mapping[str, str]
    ) -> st.SearchStrategy[Case]:
        def placed(case: Case, choose: Chooser) -> Case:
            return self.configure(with_options(case, optimize=choose.pick(levels), guard=choose.pick(_GUARDS)), options)

        return followed(cases, placed)


class OneOperator(Drawn):
    def __init__(self, name: str, summary: str, ops: Sequence[str], share: float) -> None:
        self.name = name
        self.summary = summary
        self.share = share
        self._ops = ops

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return self.strategy_for(self._ops, facts, options)

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(op, "operator", "exact") for op in self._ops if versions(op, newest_opset(facts))]

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return self._with_settings(operator_cases(names, max_opset=newest_opset(facts)), ("off", "all"), options)

    def inventory(self) -> frozenset[str]:
        return inventory(DIALECT, self._ops)


class Graphs(Drawn):
    name = "ort-graphs"
    summary = "Valid graphs of 2 to 12 nodes, through the optimizer"
    batch = 50

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return self.strategy_for((), facts, options)

    def subjects(self, facts: Facts) -> list[Subject]:
        operators = [Subject(op, "operator", "exact") for op in OPERATOR_AIMS]
        return [*operators, *(Subject(name, "pass", "exact") for name in PASS_AIMS)]

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        cases = graph_cases(max_opset=newest_opset(facts), aims=names)
        # The highest level runs the lower ones' passes too, and seldom hides what they did.
        return self._with_settings(cases, ("all",) * 5 + ("every",), options)


SPLIT = OneOperator("ort-split", "Split and SplitToSequence, in every opset form", ("Split", "SplitToSequence"), 0.1)
OPERATORS = OneOperator("ort-ops", "One operator, at its boundaries or breaking one rule", _GENERATED, 2.0)
GRAPHS = Graphs()
