"""Verdicts on a kernel: its compilation, and each launch of the result."""

import functools
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ....oracles import ptx, ttir
from ....oracles.kernel import Effects, Kernel, KernelCase, Launch
from ....oracles.kernel.language import expressions
from ....oracles.kernel.operations import Array
from ....oracles.ttir.proofs import Proof, prove
from ...observation import Observation, Outcome
from ...verdicts import Place, Stage, Verdict
from ...worker.triton_types import Artefacts, GpuResults
from . import failures, machines, slices
from .architectures import ARCHITECTURES
from .builds import effects, is_executed, launch_of
from .constructs import VAGUE, constructs

REFINES = "the rewritten TTIR reads no more than the original, and leaves the same memory, atomics and fences"
CHANGED = "kernels changed by your rewrite"
ONLY_COMPILED = "kernels were compiled and not executed"
_PROOF_SECONDS = 2.0
_MOST_STEPS = 600_000  # some seconds' worth, for one launch
_TOO_LONG = Verdict("inconclusive", "the machine's limit on steps was reached")
_SHOWN = 4  # elements, from the first that is wrong


def step_limit(instructions: int, programs: int, expected: Effects) -> int:
    """Generous: pipelining adds a few trips to each loop, and diverged threads run an instruction more than once."""
    return 16 * instructions * (expected.trips + 8 * programs)


def difference(expected: Effects, buffers: Mapping[str, Array]) -> ttir.Mismatch | None:
    for name, initial in expected.before.items():
        want = expected.after.get(name, initial)
        got = buffers[name].view(want.dtype)
        wrong = (want != got) & ~expected.undefined.get(name, np.False_)
        if wrong.any():
            first = int(wrong.argmax())
            near = slice(first, first + _SHOWN)
            return ttir.Mismatch(
                name,
                first,
                expected=f"{name}[{first}:] = {want[near].tolist()}",
                observed=f"{name}[{first}:] = {got[near].tolist()}; {wrong.sum()} elements differ",
            )
    return None


def counted(verdict: Verdict, artefacts: Artefacts) -> Verdict:
    return replace(verdict, counts=frozenset({CHANGED})) if artefacts.get("changed") else verdict


def ttir_texts(artefacts: Artefacts) -> tuple[str, str]:
    """Before and after the passes under test. The build must have asked for them."""
    assert "before" in artefacts and "after" in artefacts
    return artefacts["before"], artefacts["after"]


def proof_of(artefacts: Artefacts) -> Proof:
    if artefacts.get("changed") is False:
        return Proof("proved")
    try:
        return _proof(*ttir_texts(artefacts))
    except ttir.Unreadable as refusal:
        return Proof("inconclusive", f"the TTIR reader: {refusal.problem}")
    except ValueError as error:
        return Proof("inconclusive", str(error))


@functools.lru_cache(maxsize=64)
def _proof(before: str, after: str) -> Proof:
    """Switching off a later pass leaves both texts as they were."""
    return prove(ttir.read(before), ttir.read(after), seconds=_PROOF_SECONDS)


def _judge_proof(load: Outcome) -> Verdict:
    proof = proof_of(load.value)
    if proof.result == "refuted":
        return failures.finding(
            "unsound-rewrite",
            load,
            stage=Stage.PROOF,
            expected=REFINES,
            observed=f"with {proof.inputs}: {proof.detail}",
            witness=proof.inputs,
        )
    if proof.result == "inconclusive":
        return Verdict("inconclusive", f"proof: {proof.summary or proof.detail}")
    return Verdict("pass", counts=frozenset({"proofs by unrolling" if proof.bound else "proofs for all sizes"}))


def _judge_on_gpu(expected: Effects, outcome: Outcome) -> Verdict | None:
    if outcome.status != "returned":
        return failures.device_stopped(outcome)
    results: GpuResults = outcome.value
    if results["damaged"]:
        name = results["damaged"][0]
        return failures.finding(
            "out-of-bounds",
            outcome,
            stage=Stage.RUN,
            expected=failures.SAFE,
            observed=f"a write beside {name}",
            place=Place(name=name),
        )
    mismatch = difference(expected, results["buffers"])
    return failures.wrong_result(mismatch, outcome) if mismatch else None


def _judge_launch(case: KernelCase, launch: Launch, artefacts: Artefacts, outcome: Outcome) -> Verdict | None:
    """None if the launch did what it must."""
    if not is_executed(case):
        return Verdict("pass", counts=frozenset({ONLY_COMPILED}))
    if artefacts["shared"] > (ARCHITECTURES[case.arch].shared or 0) and case.device != "cuda":
        return Verdict("unsupported", "it needs more shared memory than the device has")
    expected = effects(case.kernel, launch)
    if isinstance(expected, str):
        return Verdict("inconclusive", f"undefined input: {expected}")
    if case.device == "cuda":
        return _judge_on_gpu(expected, outcome)
    given = launch_of(case.kernel, launch, expected)
    limit = math.inf
    try:
        limit = step_limit(machines.parsed(artefacts).length, math.prod(launch.grid), expected)
        machines.launch(artefacts, **given, max_steps=min(limit, _MOST_STEPS))
    except (ptx.Fault, ptx.Unknown) as error:
        is_cut_short = isinstance(error, ptx.Fault) and error.kind == "runaway" and limit > _MOST_STEPS
        return _TOO_LONG if is_cut_short else failures.machine_stopped(error, outcome)
    mismatch = difference(expected, given["arguments"])
    return failures.wrong_result(mismatch, outcome) if mismatch else None


def _boundary_classes(kernel: Kernel, launch: Launch) -> frozenset[str]:
    """Most kernels divide and mask. Without these, one defect there would share its bucket with every other."""
    expected = effects(kernel, launch)
    found = set() if isinstance(expected, str) else set(expected.boundaries)
    for expr in expressions(kernel.body):
        if expr.op in ("load", "read") and len(expr.args) == 3 and expr.args[2].op != "const":
            found.add("varying-other")
    return frozenset(found)


def _attributed(verdict: Verdict, case: KernelCase, input_set: int = 0) -> Verdict:
    """To the constructs of the computation in which it showed. A crash has its complaint to tell it from others."""
    failure = verdict.failure
    if failure is None or failure.stage is Stage.COMPILE:
        return verdict
    kernel = case.kernel
    if failure.place and failure.place.name:
        kernel = replace(kernel, body=slices.using(kernel.body, failure.place.name))
    launch = case.launches[input_set]
    subject = set(constructs(kernel, launch)) - VAGUE
    features = _boundary_classes(kernel, launch) if failure.stage is Stage.RUN else frozenset()
    return failures.with_failure(verdict, subject=tuple(sorted(subject)), features=features, input_set=input_set)


def _has_run_away(verdict: Verdict) -> bool:
    witness = verdict.failure and verdict.failure.witness
    return verdict == _TOO_LONG or witness == failures.MachineFault("runaway")


def judge(case: KernelCase, observation: Observation) -> list[Verdict]:
    """A launch that is right gets the verdict on compiling, which covers the builds that are not executed."""
    compiled = failures.compilation(observation)
    executed = observation[0]
    if executed.load.status != "returned" or compiled.failure:
        return [compiled] * (len(case.launches) + int(case.prove))
    artefacts: Artefacts = executed.load.value
    verdicts = []
    for index, launch in enumerate(case.launches):
        if any(map(_has_run_away, verdicts)):
            verdicts.append(Verdict("inconclusive", "not run, since an earlier launch did not end"))
            continue
        verdict = _judge_launch(case, launch, artefacts, executed.runs[index]) or compiled
        verdicts.append(_attributed(verdict, case, index))
    if case.prove:
        verdicts.append(_attributed(_judge_proof(executed.load), case))
    first = replace(verdicts[0], exercised=frozenset(constructs(case.kernel, case.launches[0])))
    return [counted(first, artefacts), *verdicts[1:]]
