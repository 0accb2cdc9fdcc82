"""The target for single calls of every operator. Each call is judged by the strongest oracle that knows it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx.parser
from hypothesis import strategies as st

from ....oracles.tensor import Case, codec
from ....oracles.tensor.case import NARROW_BITS, Input
from ....oracles.tensor.onnx import text
from ....oracles.tensor.onnx.schema import OPSETS
from ....oracles.tensor.onnx.scope import has_oracles
from ....strategies.onnx.calls import Overload, call_cases, overloads_of, standard_overloads
from ....strategies.onnx.draft import GENERATORS
from ....strategies.roles import as_type
from ...clues import Clues
from ...observation import Build, Observation
from ...pictures import Picture
from ...target import Facts, Probe, Reproduction, Subject
from ...verdicts import PASS, Failure, Verdict
from ...worker.calls.ort_types import OrtProgram
from ..tensor import editing
from ..tensor.judging import counted
from ..tensor.options import with_options
from . import consistency
from .base import build, check_options, option, serialized
from .dialect import DIALECT
from .reproducer import reproducer
from .system import newest_opset
from .targets import Drawn

_WAYS = {
    "value": "a changed value in {}",
    "extent": "a changed extent of {}",
    "rank": "a changed rank of {}",
    "empty": "an empty {}",
    "type": "another type for {}",
    "omitted": "no {}",
    "added": "an added {}",
    "count": "another number of {}",
}


def overloads(facts: Facts) -> dict[str, list[Overload]]:
    if facts.get("schemas"):
        return overloads_of(facts["schemas"], facts["kernels"], facts["opsets"])
    return standard_overloads(facts.get("opsets") or {"": newest_opset(facts)})


def is_modelled(case: Case) -> bool:
    """Whether the operators' own oracles know it."""
    return case.program.opset in OPSETS and has_oracles(case.program)


def needs_refill(case: Case) -> bool:
    """Whether only a second run, with other bytes in fresh memory, can show that a result was left unwritten."""
    is_exact = is_modelled(case) and DIALECT.operators[case.program.nodes[0].op].strength == "exact"
    return not is_exact and consistency.is_repeatable(case)


def _has_generator(case: Case) -> bool:
    return consistency.subject_of(case) in GENERATORS


def _oracle_names(case: Case, failure: Failure) -> bool:
    """Whether the failure gets its name from the operator's oracle, and not from the call's changes.

    A defect must get one name, also in opsets and types that no oracle knows, and in `ort-ops`.
    """
    if failure.detail in (consistency.UNWRITTEN, consistency.MISINFERRED):
        return False
    return bool(failure.rule) or _has_generator(case) or not (failure.outcome.status == "died" or failure.shows_heap)


def _modelled_twin(case: Case) -> Case | None:
    """The call in the nearest opset and types that the oracles know, by which they can name the rule that it breaks."""
    program = case.program
    if program.nodes[0].op not in DIALECT.operators or any(declared.container for declared in program.inputs):
        return None
    widened = {
        name: as_type(array, "float32" if "float" in array.dtype.name else array.dtype.name[:-1] + "8")
        for name, array in editing.arrays_of(case).items()
        if array.dtype.name in NARROW_BITS
    }
    opset = min(max(program.opset, OPSETS.start), OPSETS[-1])
    twin = editing.changed(editing.with_arrays(case, widened), opset=opset)
    return replace(twin, changes=case.changes) if is_modelled(twin) else None


class Calls(Drawn):
    name = "ort-calls"
    summary = "A valid call of any operator, with none, one or two changes"
    oracle = "the ONNX operator specification where an independent oracle models the call, or else ONNX Runtime itself"
    inventory_of = "operators with a valid call"
    share = 3.0
    lowers_choices = True

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return self.strategy_for(list(overloads(facts)), facts, options)

    def subjects(self, facts: Facts) -> list[Subject]:
        subjects = []
        for name, (*_, newest) in overloads(facts).items():
            strength = DIALECT.operators[name].strength if name in DIALECT.operators else "consistency"
            aliases = (newest.op, f"{newest.domain}.{newest.op}") if newest.domain else ()
            subjects.append(Subject(name, "operator", strength, aliases))
        return subjects

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        every = overloads(facts)
        return self._with_settings(call_cases({name: every[name] for name in names}), ("off",) * 3 + ("all",), options)

    def inventory_on(self, facts: Facts) -> frozenset[str]:
        return frozenset(f"{name}: valid" for name in overloads(facts))

    def _program(self, case: Case) -> OrtProgram:
        program = super()._program(case)
        if consistency.is_repeatable(case):
            program["refill"] = True
        return program

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        (built,) = observation
        has_run = built.runs[0].status == "returned"
        if verdict := self._by_oracle(case, built):
            return [verdict if has_run else replace(verdict, exercised=frozenset())]
        verdict = consistency.judge(case, built)
        exercised = [f"{consistency.subject_of(case)}: valid"] if has_run and case.changes == () else []
        return [replace(verdict, exercised=frozenset(exercised), counts=counted(verdict, "consistency"))]

    def _by_oracle(self, case: Case, built: Build) -> Verdict | None:
        """None if the operator's own oracle has no more to say than the consistency oracles."""
        (outcome,) = built.runs
        if not is_modelled(case):
            twin = _modelled_twin(case) if outcome.status == "died" else None
            (verdict,) = super().judge(twin, (built,)) if twin else (PASS,)
            if verdict.failure is None or not _oracle_names(case, verdict.failure):
                return None
            failure = replace(verdict.failure, maybe_invalid=case.changes != ())
            return replace(verdict, failure=failure, counts=counted(verdict, "consistency"))
        is_unsteady = outcome.status == "returned" and isinstance(outcome.value, dict)
        first = replace(outcome, value=outcome.value["results"]) if is_unsteady else outcome
        (verdict,) = super().judge(case, (replace(built, runs=(first,)),))
        if verdict.failure:
            failure = replace(verdict.failure, shows_heap=is_unsteady)
            return replace(verdict, failure=failure) if _oracle_names(case, failure) else None
        is_open = outcome.status == "returned" and verdict.counts <= counted(PASS, "consistency")
        return None if is_unsteady or is_open else verdict

    def decode(self, data: Any) -> Case:
        case = codec.decode_any(data)
        if len(case.program.nodes) > 1 or len(case.feeds) > 1 or option(case, "optimize") == "every":
            raise ValueError(f"a case of {self.name} has one node, one input set and one level of optimization")
        if is_modelled(case):
            return super().decode(data)
        check_options(case)
        try:
            self.render(case)
        except onnx.parser.ParseError as error:
            raise ValueError(f"an attribute or operand has the wrong form ({error})") from None
        return case

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        if is_modelled(case) and _oracle_names(case, what.failure):
            return super().reproducer(case, what)
        return reproducer(
            what,
            text=text.render(case.program),
            model=serialized(case.program),
            feeds=case.feeds,
            expectation=consistency.NO_ORACLE,
            build=build(option(case, "optimize"), case.options),
            guard=option(case, "guard"),
            program=case.program,
        )

    def clues(self, case: Case, failure: Failure, probe: Probe[Case]) -> Clues:
        if is_modelled(case) and _oracle_names(case, failure):
            clues = super().clues(case, failure, probe)
            if failure.kind in ("wrong-result", "rejected-valid") and not _has_generator(case):
                # Shrinking cannot move its operands in step, so the boundary classes that are left are there by chance.
                return replace(clues, features=(), symptom="", formerly="")
            return clues
        clues = Clues(subject=failure.subject, sites_vary=True)
        changes = case.changes or ()
        how = " and ".join(_WAYS.get(aspect, "{}").format(operand) for operand, aspect in dict.fromkeys(changes))
        condition = f", with {how}" if how else ""
        if failure.rule:
            return replace(clues, rule=failure.rule)
        if failure.detail == consistency.UNWRITTEN:
            return replace(clues, features=(failure.detail,), summary=f"it depends on unwritten memory{condition}")
        if failure.detail == consistency.MISINFERRED:
            return replace(clues, features=(failure.detail,), summary="its shape is not the inferred one")
        # One operator's shapes are checked in one place, so however many checks are missing there, they are one defect.
        is_of_shape = any(change.aspect in ("extent", "rank", "empty") for change in changes)
        clues = replace(clues, features=("unchecked-shape",) if is_of_shape else (), tentative=len(changes) > 1)
        if overrun := _overrun_operand(case, failure, probe):
            return replace(clues, operand=_unnumbered(overrun), summary=f"outside {overrun}{condition}")
        # A declaration may leave out an optional operand too, and that same call must get the same name.
        operands = " ".join(sorted({_unnumbered(operand) for operand, aspect in changes if aspect != "omitted"}))
        words = consistency.last_words(failure.outcome)
        summary = f"{words or failure.outcome.message}{condition}"
        return replace(clues, operand=operands, template=words, summary=summary)

    def excuse(self, case: Case, failure: Failure, probe: Probe[Case]) -> str | None:
        return super().excuse(case, failure, probe) if is_modelled(case) else None

    def size(self, case: Case) -> tuple[int, ...]:
        if is_modelled(case):
            return 0, len(case.changes or ()), *super().size(case)
        node = case.program.nodes[0]
        arrays = editing.arrays_of(case).values()
        return (
            1,
            len(case.changes or ()),
            option(case, "optimize") != "off",
            sum(map(bool, (*node.inputs, *node.outputs))) + len(node.attributes),
            sum(array.size for array in arrays),
            sum(array.ndim for array in arrays),
            len(case.program.constants),
            sum(declared.dims is None or not editing.is_static(declared.dims) for declared in case.program.inputs),
            option(case, "guard") != "end",
            sum(array.dtype != np.float32 for array in arrays),
            len(str(codec.encode(case))),
        )

    def is_tiny(self, case: Case) -> bool:
        return is_modelled(case) and _has_generator(case) and super().is_tiny(case)

    def picture(self, case: Case, observed: str) -> Picture | None:
        return super().picture(case, observed) if is_modelled(case) else None

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        """Only its form, if no oracle knows it: any other edit would be one more change. Its choices shrink instead."""
        if is_modelled(case) and _oracle_names(case, failure):
            yield from (other for other in super().simplify(case, failure) if _is_one_call(other))
            return
        if not is_modelled(case) and (twin := _modelled_twin(case)):
            yield twin
        yield with_options(case, optimize="off")
        yield with_options(case, guard="end")
        yield from (_as_input(case, name) for name in case.program.constants)
        yield _declared(case, static=True)

    def neighbours(self, case: Case) -> Iterator[Case]:
        if is_modelled(case):
            yield from super().neighbours(case)
            return
        for form in (_declared(case, static=True), _declared(case, static=False)):
            yield with_options(form, optimize="all", guard="end")
            yield with_options(form, optimize="off", guard="start")


def _is_one_call(case: Case) -> bool:
    return len(case.program.nodes) == 1 and is_modelled(case)


def _overrun_operand(case: Case, failure: Failure, probe: Probe[Case]) -> str | None:
    """The first whose guard alone is enough, if the failure needs one."""
    if failure.kind != "out-of-bounds" or probe.fails(with_options(case, only="")):
        return None
    names = filter(None, case.program.nodes[0].inputs)
    return next((name for name in names if probe.fails(with_options(case, only=name))), None)


def _unnumbered(operand: str) -> str:
    """The members of a variadic input go by one name."""
    return re.sub(r"_\d+$", "", operand)


def _as_input(case: Case, name: str) -> Case:
    constants = dict(case.program.constants)
    tensor = constants.pop(name)
    inputs = (*case.program.inputs, Input(name, tensor.dtype, None))
    return replace(editing.changed(case, inputs=inputs, constants=constants), feeds=({**case.feeds[0], name: tensor},))


def _declared(case: Case, *, static: bool) -> Case:
    """With every tensor's shape, or with none."""
    feed = case.feeds[0]
    inputs = [
        replace(declared, dims=feed[declared.name].shape if static and not declared.container else None)
        for declared in case.program.inputs
    ]
    return editing.changed(case, inputs=tuple(inputs))


CALLS = Calls()
