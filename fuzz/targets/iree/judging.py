"""Verdicts on a case of `iree-bounds`: one for each input set, then one for its compilation."""

import enum
import functools
import signal
from collections.abc import Iterable
from dataclasses import replace

from ....oracles.llvm import Outside
from ....oracles.llvm.poison import poisoned
from ....oracles.tensor import Case, evaluate
from ....oracles.tensor.linalg import LINALG
from ...observation import Build, Outcome
from ...verdicts import PASS, Failure, Kind, Stage, Verdict, last_line
from ..tensor.judging import judge_one
from . import diagnostics, programs
from .programs import option

_LOOSE_BOUND = 1 << 16
_TELLING_CLASSES = {"backwards", "empty"}
_RUNTIME_LIBRARY = "_runtime."


class ImpossibleAllocation(enum.Enum):
    """A failure's witness. IREE has two contracts: to form no such allocation, and to let none through."""

    FORMED = "formed"
    ACCEPTED = "accepted"


def judge(case: Case, build: Build) -> list[Verdict]:
    compilation = _judge_compilation(case, build.load)
    if compilation.failure or build.load.status != "returned":  # What poison does at run time is chance.
        return [compilation] * (len(build.runs) + 1)
    runs = [_judge_run(case, input_set, outcome) for input_set, outcome in enumerate(build.runs)]
    return [*runs, compilation]


def _features(case: Case, classes: Iterable[str] = ()) -> frozenset[str]:
    scalars = {name for name, constant in case.program.constants.items() if constant.shape == ()}
    present = {
        "onnx": option(case, "entry") == "onnx",
        "rank-reducing": any(node.op == "Gather" and node.inputs[1] in scalars for node in case.program.nodes),
        "loose-bound": int(case.options.get("bound", 0)) > _LOOSE_BOUND,
    }
    return frozenset(name for name, holds in present.items() if holds) | _TELLING_CLASSES.intersection(classes)


def _compile_failure(case: Case, load: Outcome, kind: Kind, *, observed: str, detail: str) -> Failure:
    return Failure(
        kind=kind,
        subject=tuple(sorted({node.op for node in case.program.nodes})),
        rule=None,
        features=_features(case),
        expected="the program compiles, whatever true bounds its dimensions have",
        observed=observed,
        outcome=load,
        detail=detail,
        stage=Stage.COMPILE,
    )


def _judge_compilation(case: Case, load: Outcome) -> Verdict:
    match load.status:
        case "returned":
            return _judge_llvm_ir(case, load)
        case "refused":
            return _judge_refusal(case, load)
        case "died":
            observed = f"the compiler died: {load.message}"
            return Verdict.of(_compile_failure(case, load, "crash", observed=observed, detail="compiler"))
        case "unsupported":
            return Verdict("unsupported", load.message)
        case _:
            return Verdict("inconclusive", f"compiling: {last_line(load.message) or load.status}")


def _judge_refusal(case: Case, load: Outcome) -> Verdict:
    message = load.message
    failure = _compile_failure(case, load, "rejected-valid", observed=message, detail=diagnostics.template(message))
    if programs.is_dynamic(case) and diagnostics.is_about_allocation(message):
        return Verdict.of(replace(failure, detail="impossible allocation", witness=ImpossibleAllocation.FORMED))
    if reason := diagnostics.unsupported(message):
        return Verdict("unsupported", reason)
    return Verdict.of(failure)


@functools.lru_cache(maxsize=16)
def _first_poison(text: str, prefix: str) -> tuple[str, str] | None:
    return next(poisoned(text, prefix), None)


def _judge_llvm_ir(case: Case, load: Outcome) -> Verdict:
    """The module may hold other cases' kernels. Of equal kernels it keeps one, under the name of the first."""
    try:
        first = next(filter(None, (_first_poison(text, "") for text in load.value)), None)
        if first is None:
            return PASS
        name = programs.function(case)["name"]
        if any(set(programs.FUNCTION_NAME.findall(text)) - {name} for text in load.value):
            first = next(filter(None, (_first_poison(text, name) for text in load.value)), None)
    except Outside as outside:
        return Verdict("inconclusive", f"the LLVM IR has {outside}")
    if first is None:
        return Verdict("inconclusive", "poison in another program of its module")
    reached, instruction = first
    observed = f"poison reaches {reached}: {instruction}"
    failure = replace(
        _compile_failure(case, load, "wrong-result", observed=observed, detail="poison"),
        expected="an allocation that cannot be made is refused",
        stage=Stage.PROOF,
        witness=ImpossibleAllocation.ACCEPTED,
    )
    return Verdict.of(failure)


def _died_in_runtime(outcome: Outcome) -> bool:
    """Whether the faulting code is the runtime's own, such as its bytecode interpreter, and so no operator's.

    A backtrace ends at a generated kernel, which is in no library. An abort may follow a kernel's damage to the heap.
    """
    return outcome.died_of(signal.SIGSEGV, signal.SIGBUS) and outcome.site.startswith(_RUNTIME_LIBRARY)


def _judge_run(case: Case, input_set: int, outcome: Outcome) -> Verdict:
    evaluation = evaluate(case.program, case.feeds[input_set], LINALG)
    verdict = judge_one(case.program, evaluation, outcome, input_set, 0)
    if verdict.failure is None:
        return verdict
    if _died_in_runtime(outcome):
        return replace(verdict, failure=replace(verdict.failure, subject=("runtime",), features=frozenset()))
    failure = replace(
        verdict.failure,
        features=_features(case, verdict.failure.features),
        detail=diagnostics.runtime_template(outcome.message) if outcome.status == "refused" else "",
        stage=Stage.RUN,
    )
    return replace(verdict, failure=failure)
