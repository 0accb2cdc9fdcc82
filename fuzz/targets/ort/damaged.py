"""`ort-damaged`: a model with a damaged structure may be refused or run, and may not take the process down."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import onnx.parser
from hypothesis import strategies as st

from ....oracles.expectation import Unspecified
from ....oracles.tensor import Case, Input, Node, Program, Tensor, codec
from ....strategies.chooser import GENERATORS, Chooser, chosen
from ....strategies.onnx import composed_cases, graph_cases
from ....strategies.onnx.damaged import DAMAGES, FORMS, DamagedCase, Step, built, damaged_cases, refitted
from ....strategies.onnx.damaged.parts import sites
from ....strategies.onnx.damaged.steps import Draft, damaged_operators, edit_of
from ...clues import Clues
from ...observation import Observation, Outcome, Request
from ...reproducer import indented, script
from ...target import Facts, Probe, Reproduction, Subject, Target
from ...verdicts import PASS, Failure, Kind, Stage, Verdict, judge_outcome
from ...worker.calls.ort_types import OrtProgram
from .. import plain
from ..excerpts import excerpt
from ..tensor import editing, graphs
from ..tensor.judging import counted, stage_of
from ..tensor.literals import literal
from ..tensor.options import Choices, with_options
from . import reproducer
from .base import LEVELS, build, provider
from .dialect import DIALECT
from .optimizers import guilty_optimizer
from .system import ORT, VARIABLES, newest_opset, provider_named, provider_problem

_RULE = "well-formed-model"
_SUBJECT = "damaged"  # Every finding has it, so that any two are compared by where they die.
_CHOICES = Choices({"optimize": ("off", "all"), "guard": ("end", "start")}, others=("provider",))
_MOST_PLACEMENTS = 60

_ROWS = Tensor([[1, 2, 3], [4, 5, 6]], "float32")
_STAND_IN = Case(
    Program(
        opset=18,
        inputs=(Input("x", "float32", _ROWS.shape),),
        constants={"w": _ROWS},
        nodes=(Node("Add", ("x", "w"), ("s",)), Node("Transpose", ("s",), ("y",), {"perm": (1, 0)})),
        outputs=("y",),
    ),
    ({"x": _ROWS},),
)
"""It has a part of each kind. A damage that also kills it needs no particular operator."""

_BODY = """\
feed = {feed}
options = {options}
try:
    session = open_session(pathlib.Path(__file__).with_name("model.onnx").read_bytes(), options, "{level}", {providers})
    print([(output.type, output.shape) for output in session.get_outputs()], flush=True)
    print(session.run(None, feed))
    del session
except Exception as error:
    print(ascii(str(error)))
    return "refused"
return "returned"
"""


@dataclass(frozen=True)
class _Steps:
    forms: tuple[Step, ...] = ()
    damages: tuple[Step, ...] = ()


def _option(case: DamagedCase, name: str) -> str:
    return _CHOICES.of(case.base, name)


def _with_options(case: DamagedCase, **options: str) -> DamagedCase:
    return replace(case, base=with_options(case.base, **options))


def _names(steps: Sequence[Step]) -> list[str]:
    return sorted({step.name for step in steps})


def _may_take_long(case: DamagedCase, stage: Stage) -> bool:
    """A damage may leave a valid model with other sizes, or an endless loop. An unoptimized load computes nothing."""
    if stage is Stage.LOAD and _option(case, "optimize") == "off" and "sparse" not in _names(case.forms):
        return False
    return any(DAMAGES[step.name].may_add_work for step in case.damages)


def _valid_cases(facts: Facts) -> st.SearchStrategy[Case]:
    newest = newest_opset(facts)
    generators = [GENERATORS[graph_cases(max_opset=newest)], GENERATORS[composed_cases(max_opset=newest)]]

    def generate(choose: Chooser) -> Case:
        case = choose.pick(generators)(choose)
        return replace(case, options={name: choose.pick(values) for name, values in _CHOICES.items()})

    return chosen(generate)


class DamagedModels(Target[DamagedCase]):
    name = "ort-damaged"
    summary = "Models with a damaged structure: names, arities, attributes, tensors, subgraphs, functions"
    system = ORT
    oracle = "the rule that no model may take down the process that loads it"
    inventory_of = "damages"
    signs_early = True
    share = 0.5
    engine = "atheris"
    batch = 50
    stride = 25

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[DamagedCase]:
        return self.strategy_for((), facts, options)

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(name, "construct", "consistency", (edit.group,)) for name, edit in DAMAGES.items()]

    def strategy_for(
        self, names: Sequence[str], facts: Facts, options: Mapping[str, str]
    ) -> st.SearchStrategy[DamagedCase]:
        generate = GENERATORS[damaged_cases(_valid_cases(facts), names)]
        return chosen(lambda choose: self.configure(generate(choose), options))

    def inventory(self) -> frozenset[str]:
        return frozenset(f"{name}: judged" for name in DAMAGES)

    def render(self, case: DamagedCase) -> Request:
        draft = built(case)
        return Request(
            program=OrtProgram(model=draft.model.SerializeToString(), guard=_option(case, "guard")),
            inputs=[{name: tensor.array for name, tensor in _feed(draft).items()}],
            builds=[build(_option(case, "optimize"), case.base.options)],
        )

    def judge(self, case: DamagedCase, observation: Observation) -> list[Verdict]:
        outcome, stage = observation[0].runs[0], stage_of(observation[0])

        def fail(kind: Kind, observed: str) -> Failure:
            steps = "; ".join(f"{step.name} at {step.at}" for step in case.damages) or "none is needed"
            return Failure(
                kind=kind,
                subject=(_SUBJECT, *_names(case.damages)),
                rule=_RULE,
                features=frozenset(),
                expected=f"a clean error, or any results (damage: {steps})",
                observed=observed,
                outcome=outcome,
                detail=outcome.site,
                stage=stage,
            )

        verdict = self._verdict(outcome, fail, may_take_long=_may_take_long(case, stage))
        exercised = frozenset(f"{name}: judged" for name in _names(case.damages) if verdict.is_judged)
        return [replace(verdict, exercised=exercised, counts=counted(verdict, "consistency"))]

    def _verdict(self, outcome: Outcome, fail: Any, *, may_take_long: bool) -> Verdict:
        match outcome.status:
            case "unsupported":  # Of a damaged model, that is one more way to refuse.
                return PASS
            case "timed-out" if not may_take_long:
                return Verdict.of(fail("hang", outcome.message))
            case "exhausted" if not may_take_long:
                return Verdict("inconclusive", "memory limit")
            case _:
                return judge_outcome(Unspecified("damaged"), outcome, compare=lambda *_: None, fail=fail)

    def clues(self, case: DamagedCase, failure: Failure, probe: Probe[DamagedCase]) -> Clues:
        """The steps are its symptom and no rule, so that the place of death alone says which defect it is."""
        guilty = ""
        if _option(case, "optimize") != "off" and not probe.fails(_with_options(case, optimize="off")):
            guilty = guilty_optimizer(lambda names: not probe.fails(_with_options(case, without=" ".join(names))))
        operators = []
        if case.base.program != _STAND_IN.program:
            operators = sorted(set(damaged_operators(case) or (node.op for node in case.base.program.nodes)))
        own = provider(case.base)
        steps = [*_names(case.damages), *_names(case.forms)]
        return Clues(
            subject=(_SUBJECT, *operators),
            guilty_pass=guilty,
            symptom=" ".join(steps),
            backend="" if own == "CPU" or probe.fails(_with_options(case, provider="CPU")) else own,
            also=tuple(_names(case.damages)),
            culprit=guilty or ("Loading a model" if failure.stage is Stage.LOAD else "Running a model"),
            summary=", ".join([*steps, *operators]),
        )

    def size(self, case: DamagedCase) -> tuple[int, ...]:
        program = case.base.program
        return (
            len(case.damages),
            len(case.forms),
            provider(case.base) != "CPU",
            *_CHOICES.ranks(case.base),
            program != _STAND_IN.program,
            len(program.nodes),
            len(program.outputs),
        )

    def is_tiny(self, case: DamagedCase) -> bool:
        return len(case.base.program.nodes) <= len(_STAND_IN.program.nodes)

    def simplify(self, case: DamagedCase, failure: Failure) -> Iterator[DamagedCase]:
        def candidates() -> Iterator[DamagedCase]:
            for index in range(len(case.damages)):
                yield replace(case, damages=case.damages[:index] + case.damages[index + 1 :])
            for index in range(len(case.forms)):
                yield replace(case, forms=case.forms[:index] + case.forms[index + 1 :])
            yield replace(case, base=replace(case.base, options={name: _option(case, name) for name in _CHOICES}))
            yield from (_with_options(case, **{name: values[0]}) for name, values in _CHOICES.items())
            stand_in = DamagedCase(replace(_STAND_IN, options=case.base.options), (), ())
            if case.forms:  # A damage inside a subgraph has no place without it, but may do as much harm elsewhere.
                yield from itertools.islice(_placements(stand_in, case.damages), _MOST_PLACEMENTS)
            if case.base.program != _STAND_IN.program:
                yield from (replace(case, base=base) for base in _smaller(case.base))
                yield from itertools.islice(_placements(stand_in, case.steps), _MOST_PLACEMENTS)

        return filter(None, map(refitted, candidates()))

    def neighbours(self, case: DamagedCase) -> Iterator[DamagedCase]:
        for level, guard in itertools.product(*_CHOICES.values()):
            yield _with_options(case, optimize=level, guard=guard)

    def encode(self, case: DamagedCase) -> Any:
        return {"base": codec.encode(case.base), **plain.encode(_Steps(case.forms, case.damages))}

    def decode(self, data: Any) -> DamagedCase:
        if not isinstance(data, dict) or "base" not in data:
            raise ValueError("a damaged case needs a base")
        steps = plain.decode(_Steps, {key: value for key, value in data.items() if key != "base"})
        for given, table in ((steps.forms, FORMS), (steps.damages, DAMAGES)):
            if unknown := set(_names(given)) - table.keys():
                raise ValueError(f"there is no step {min(unknown)!r}: choose from {', '.join(table)}")
        case = DamagedCase(codec.decode_any(data["base"]), steps.forms, steps.damages)
        if fault := _CHOICES.fault(case.base):
            raise ValueError(fault)
        if not provider(case.base).isalnum():
            raise ValueError("option provider must be a provider's name")
        try:
            built(case)
        except (onnx.parser.ParseError, TypeError, LookupError) as error:
            raise ValueError(f"the base is not a valid model ({error})") from None
        return case

    def configure(self, case: DamagedCase, options: Mapping[str, str]) -> DamagedCase:
        return _with_options(case, provider=provider_named(options["provider"])) if "provider" in options else case

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        return provider_problem(facts, provider_named(settings.get("provider", "CPU")))

    def settings(self, case: DamagedCase) -> Mapping[str, str]:
        return {"provider": provider(case.base), **{name: _option(case, name) for name in _CHOICES}}

    def reproducer(self, case: DamagedCase, what: Reproduction) -> dict[str, bytes]:
        """ONNX's textual syntax cannot say most damages, so the model is a file beside the script."""
        draft = built(case)
        feed = _feed(draft)
        guard = _option(case, "guard")
        how = reproducer.opening(provider(case.base))
        entries = [f'{name!a}: guarded({literal(tensor.array)}, "{guard}")' for name, tensor in feed.items()]
        running = _BODY.format(
            feed="{" + ", ".join(entries) + "}",
            options=how.options,
            providers=how.providers,
            level=LEVELS[_option(case, "optimize")],
        )
        body = "def attempt():\n" + indented("\n".join([excerpt("guard", "guarded"), how.definitions, running]))
        right = ["returned", "refused"]
        return {
            "repro.py": script(what, body, wrong="wrong", right=right, imports={"pathlib"}, variables=VARIABLES),
            "model.onnx": draft.model.SerializeToString(),
            "model.textproto": str(draft.model).encode(),
            **reproducer.test_data(feed, Unspecified("")),
        }


def _feed(draft: Draft) -> dict[str, Tensor]:
    """For the inputs that the model still has."""
    names = {declared.name for declared in draft.model.graph.input}
    return {name: tensor for name, tensor in draft.feed.items() if name in names}


def _smaller(base: Case) -> Iterator[Case]:
    for other in graphs.fewer_nodes(base, DIALECT):
        if other.program.nodes and _keeps_its_values(other, base):
            yield editing.tidy(other)


def _keeps_its_values(other: Case, base: Case) -> bool:
    """A node that is bypassed changes what its readers get, which may break their rules."""
    return all(node in base.program.nodes for node in other.program.nodes)


def _placements(case: DamagedCase, steps: Sequence[Step]) -> Iterator[DamagedCase]:
    """The case with these further steps, at each place that will take them."""
    if not steps:
        yield case
        return
    step, *rest = steps
    field = "forms" if step.name in FORMS else "damages"
    for site in sites(built(case).model, edit_of(step).kind):
        longer = refitted(replace(case, **{field: (*getattr(case, field), replace(step, at=site.address))}))
        if longer:
            yield from _placements(longer, rest)


DAMAGED = DamagedModels()
