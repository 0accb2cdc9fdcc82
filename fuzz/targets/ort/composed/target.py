"""The target itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import onnx.parser
from hypothesis import strategies as st

from .....oracles.tensor import Case, codec, evaluate
from .....oracles.tensor.onnx import text
from .....oracles.tensor.onnx.schema import program_fault
from .....oracles.tensor.stepwise import exposed
from .....strategies.chooser import Chooser, followed
from .....strategies.onnx.composed import FAMILIES, composed_cases
from ....clues import Clues
from ....observation import Observation, Request
from ....target import Facts, Probe, Reproduction, Subject
from ....verdicts import Failure, Verdict
from ....worker.calls.ort_types import OrtProgram
from ...tensor import editing, graphs, simplify
from ...tensor.options import with_options
from .. import families
from ..base import LEVELS, OrtTarget, provider, serialized
from ..errors import with_template
from ..optimizers import TRANSFORMERS
from ..reproducer import reproducer
from ..sending import guarded_constants, sent_feed
from ..system import newest_opset
from . import judging, settings
from .clues import clues_of
from .judging import REFERENCE, approximate
from .settings import CHOICES, entries, option

# The highest level runs the lower ones' passes too. Without optimizers, only the way of execution is tested.
_DRAWN = {
    "optimize": ("all",) * 12 + ("extended", "extended", "basic", "off"),
    "execution": ("sequential",) * 4 + ("parallel",),
    "reuse": ("on",) * 7 + ("off",),
    "guard": ("end", "end", "start"),
}


def _simpler_graphs(case: Case) -> Iterator[Case]:
    """Of a case with one input set."""
    yield from families.substituted(case)
    yield from simplify.candidates(case, 0, approximate("CPU"))
    yield from graphs.with_stand_ins(case, approximate("CPU"), families.STAND_INS)


def _is_worth_reporting(case: Case) -> bool:
    """A scale of zero is what shrinking likes best, but no quantizer writes one, so it would weaken a report."""
    program = case.program
    if not program.nodes or program_fault(program):
        return False
    arrays = editing.arrays_of(case)
    scales = [node.inputs[1] for node in program.nodes if node.op in ("QuantizeLinear", "DequantizeLinear")]
    return all(arrays[name].all() for name in scales if name in arrays)


class Composed(OrtTarget):
    name = "ort-composed"
    inventory_of = "graph transformers"
    summary = "Graphs of inexact operators around the patterns that get fused, judged node by node"
    oracle = "the ONNX operator specification, within a bound that is derived from the rounding of each node"
    engine = "atheris"
    batch = 15
    stride = 15

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return self._drawn(None, facts, options)

    def subjects(self, facts: Facts) -> list[Subject]:
        usable = [family for family in FAMILIES.values() if min(family.opsets) <= newest_opset(facts)]
        operators = sorted({op for family in usable for op in family.operators})
        passes = sorted({name for family in usable for name in family.passes})
        oracles = approximate("CPU").operators
        return [
            *(Subject(op, "operator", oracles[op].strength if op in oracles else "consistency") for op in operators),
            *(Subject(name, "pass", "exact") for name in passes),
        ]

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        wanted = set(names)
        aimed = [family.name for family in FAMILIES.values() if wanted & {*family.passes, *family.operators}]
        return self._drawn(aimed, facts, options)

    def _drawn(self, aimed: Sequence[str] | None, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        def placed(case: Case, choose: Chooser) -> Case:
            chosen = {name: choose.pick(values) for name, values in _DRAWN.items()}
            return self.configure(with_options(case, **chosen), options)

        return followed(composed_cases(max_opset=newest_opset(facts), families=aimed), placed)

    def inventory(self) -> frozenset[str]:
        return frozenset(f"{name}: modified" for name in TRANSFORMERS)

    def render(self, case: Case) -> Request:
        return Request(
            program=OrtProgram(
                model=serialized(case.program),
                guard=option(case, "guard"),
                constants=guarded_constants(case.program, provider(case)),
            ),
            inputs=[sent_feed(case.program, feed) for feed in case.feeds],
            builds=[
                {**settings.reference_build(case), "model": serialized(exposed(case.program))},
                {**settings.usual_build(case), "trace": True},
            ],
        )

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        kin = families.kin(case)
        verdicts = []
        for verdict in judging.judge(case, observation, provider(case)):
            if failure := verdict.failure:
                relatives = frozenset(other for op in failure.subject for other in kin[op])
                verdict = replace(verdict, failure=replace(failure, kin=relatives))
            verdicts.append(with_template(verdict))
        return verdicts

    def decode(self, data: Any) -> Case:
        case = codec.decode(data)
        if fault := program_fault(case.program) or settings.fault(case):
            raise ValueError(fault)
        try:
            self.render(case)
            for feed in case.feeds:
                evaluate(case.program, feed, approximate("CPU"))
        except (onnx.parser.ParseError, TypeError, LookupError) as error:
            raise ValueError(f"an attribute or operand has the wrong form ({error})") from None
        return case

    def settings(self, case: Case) -> Mapping[str, str]:
        config = {"config": " ".join(entries(case))} if entries(case) else {}
        return {"provider": provider(case), **{name: option(case, name) for name in CHOICES}, **config}

    def clues(self, case: Case, failure: Failure, probe: Probe[Case]) -> Clues:
        return clues_of(case, failure, probe)

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        program, build = case.program, settings.usual_build(case)
        if what.failure.build == REFERENCE:
            program = exposed(program)
            build = settings.reference_build(case)
            build["reuse"] = len(program.nodes) == 1  # One node has nothing to reuse, so the script need not say.
        return reproducer(
            what,
            text=text.render(program),
            model=serialized(program),
            feeds=case.feeds[: what.failure.input_set + 1],
            expectation=what.failure.witness,
            build=build,
            guard=option(case, "guard"),
            program=program,
        )

    def size(self, case: Case) -> tuple[int, ...]:
        size = simplify.size(case, approximate("CPU"))
        optimize, execution, reuse, guard, dimensions = CHOICES.ranks(case)
        return (
            size.feeds,
            provider(case) != "CPU",
            optimize > 0,
            execution + reuse + dimensions + len(entries(case)),
            size.nodes,
            families.particularity(case),
            size.classes,
            families.rank(case),
            *size[size._fields.index("elements") :],
            optimize,
            guard,
        )

    def is_tiny(self, case: Case) -> bool:
        """A fused pattern has no fewer nodes however it is drawn, so Hypothesis would find nothing simpler."""
        return len(case.feeds) == 1

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        def candidates() -> Iterator[Case]:
            yield with_options(case, provider="CPU")
            yield from (with_options(case, optimize=level) for level in LEVELS)
            yield from (with_options(case, **{name: values[0]}) for name, values in CHOICES.items())
            for entry in entries(case):
                yield with_options(case, config=" ".join(other for other in entries(case) if other != entry))
            if len(case.feeds) == 1:
                yield from _simpler_graphs(case)
                return
            yield from simplify.candidates(case, failure.input_set, approximate("CPU"))
            # It needs an earlier run. Any may do, or only one on other inputs.
            last = replace(case, feeds=(case.feeds[failure.input_set],))
            yield from (replace(other, feeds=other.feeds * 2) for other in _simpler_graphs(last))
            yield from (editing.tidy(editing.changed(case, outputs=node.outputs)) for node in case.program.nodes)

        return filter(_is_worth_reporting, candidates())

    def neighbours(self, case: Case) -> Iterator[Case]:
        yield with_options(case, optimize="all", execution="parallel")
        yield with_options(case, optimize="extended", guard="start")


COMPOSED = Composed()
