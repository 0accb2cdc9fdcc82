"""Verdicts on a kernel: its compilation, and each launch of the result."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ....oracles import ptx, ttir
from ....oracles.kernel import Effects, KernelCase
from ....oracles.kernel.operations import Array
from ....oracles.ttir.proofs import Proof, prove
from ...observation import Observation, Outcome
from ...verdicts import PASS, Failure, Kind, Verdict, last_line, worst
from .builds import effects, launch_of
from .constructs import VAGUE, constructs

COMPILES = "the kernel compiles"
REFINES = "the rewritten TTIR reads no more than the original, and leaves the same memory, atomics and fences"
SAFE = "every access is aligned, in bounds and ordered, and the kernel ends"
CHANGED = "kernels changed by your rewrite"
_PROOF_SECONDS = 2.0
FAULT_KINDS: dict[str, Kind] = {
    "out-of-bounds": "out-of-bounds",
    "misaligned": "crash",
    "trap": "crash",
    "race": "race",
    "divergent-barrier": "hang",
    "runaway": "hang",
}
_DEVICE_ERRORS: dict[str, Kind] = {
    "ILLEGAL_ADDRESS": "out-of-bounds",
    "MISALIGNED_ADDRESS": "crash",
    "ILLEGAL_INSTRUCTION": "crash",
}
_ASSERTION = re.compile(
    r"Assertion [`'](.{1,120})|error: ([^\n]{1,120})|(LLVM ERROR[^\n]{0,120}|UNREACHABLE[^\n]{0,120})"
)


def step_limit(instructions: int, programs: int, expected: Effects) -> int:
    """Generous: pipelining adds a few trips to each loop, and diverged threads run an instruction more than once."""
    return 16 * instructions * (expected.trips + 8 * programs)


def difference(expected: Effects, buffers: Mapping[str, Array]) -> tuple[str, str] | None:
    """What was expected and what was found, at the first wrong element."""
    for name, initial in expected.before.items():
        want, got = expected.after.get(name, initial), buffers[name]
        wrong = (want != got) & ~expected.undefined.get(name, np.False_)
        if wrong.any():
            first = int(wrong.argmax())
            near = slice(first, first + 4)
            return (
                f"{name}[{first}:] = {want[near].tolist()}",
                f"{name}[{first}:] = {got[near].tolist()}; {wrong.sum()} elements differ",
            )
    return None


def complaint(outcome: Outcome) -> str:
    """The compiler's first word on why it failed."""
    found = _ASSERTION.search(outcome.log)
    return next(filter(None, found.groups())) if found else last_line(outcome.message)


def compilation(observation: Observation, finding: Callable[..., Verdict]) -> Verdict:
    """`finding(kind, expected, observed, outcome, **fields)` makes the target's own."""

    def compiled(number: int, load: Outcome) -> Verdict:
        match load.status:
            case "returned":
                return PASS
            case "unsupported":
                return Verdict("unsupported", load.message)
            case "refused" | "died":
                words = " ".join(re.findall(r"[A-Za-z]{3,}", re.sub(r"<.*>", "", complaint(load)))[:6])
                observed = f"{last_line(load.message)}: {complaint(load)}"
                return finding("crash", COMPILES, observed, load, build=number, detail=words or "compiler")
            case _:
                cause = f": {last_line(load.message)}" * (load.status == "broken")
                return Verdict("inconclusive", f"compiling: {load.status}{cause}")

    return worst(compiled(number, build.load) for number, build in enumerate(observation))


def counted(verdict: Verdict, artefacts: Mapping[str, Any]) -> Verdict:
    return replace(verdict, counts=frozenset({CHANGED})) if artefacts.get("changed") else verdict


def proof_of(artefacts: Mapping[str, Any]) -> Proof:
    if artefacts.get("changed") is False:
        return Proof("proved")
    try:
        return _proof(artefacts["before"], artefacts["after"])
    except ttir.Unreadable as refusal:
        return Proof("inconclusive", f"the TTIR reader: {refusal.problem}")
    except ValueError as error:
        return Proof("inconclusive", str(error))


@functools.lru_cache(maxsize=64)
def _proof(before: str, after: str) -> Proof:
    """Switching off a later pass leaves both texts as they were."""
    return prove(ttir.read(before), ttir.read(after), seconds=_PROOF_SECONDS)


def judge(case: KernelCase, observation: Observation) -> list[Verdict]:
    def finding(kind: Kind, expected: str, observed: str, outcome: Outcome, **more: object) -> Verdict:
        failure = replace(Failure(kind, (), None, frozenset(), expected, observed, outcome), **more)
        subject = set(constructs(case.kernel, case.launches[failure.input_set])) - VAGUE
        return Verdict("finding", kind, replace(failure, subject=tuple(sorted(subject))))

    overall = compilation(observation, finding)
    if observation[0].load.status != "returned" or overall.failure:
        return [overall] * (len(case.launches) + case.prove)
    artefacts, code = observation[0].load.value, None

    def launched(index: int) -> Verdict:
        nonlocal code
        launch, outcome = case.launches[index], observation[0].runs[index]
        expected = effects(case.kernel, launch)
        if isinstance(expected, str):
            return Verdict("inconclusive", f"undefined input: {expected}")
        if case.device == "cuda":
            if outcome.status != "returned":
                known = [error for error in _DEVICE_ERRORS if error in outcome.message]
                if known or outcome.status == "timed-out":
                    return finding(
                        _DEVICE_ERRORS[known[0]] if known else "hang", SAFE, outcome.message, outcome, input_set=index
                    )
                return Verdict("inconclusive", f"the device: {last_line(outcome.message) or outcome.status}")
            if damaged := outcome.value["damaged"]:
                return finding("out-of-bounds", SAFE, f"a write beside {damaged[0]}", outcome, input_set=index)
            buffers = outcome.value["buffers"]
        else:
            given = launch_of(case.kernel, launch, expected)
            try:
                code = code or ptx.parse(artefacts["ptx"])
                limit = step_limit(len(code.instructions), math.prod(launch.grid), expected)
                ptx.launch(code, **given, shared=artefacts["shared"], threads=artefacts["threads"], max_steps=limit)
            except ptx.Unknown as unknown:
                return Verdict("inconclusive", f"the PTX machine does not know {unknown}")
            except ptx.Fault as fault:
                return finding(FAULT_KINDS[fault.kind], SAFE, str(fault), outcome, input_set=index, detail=fault.kind)
            buffers = given["arguments"]
        wrong = difference(expected, buffers)
        return finding("wrong-result", *wrong, outcome, input_set=index) if wrong else overall

    def proved() -> Verdict:
        proof = proof_of(artefacts)
        if proof.result == "refuted":
            observed = f"with {proof.inputs}: {proof.detail}"
            return finding("unsound-rewrite", REFINES, observed, observation[0].load, witness=proof.inputs)
        if proof.result == "inconclusive":
            return Verdict(
                "inconclusive",
                "proof: " + re.sub(r" at \S+ \(TTIR line \d+\)| at TTIR line \d+|^line \d+: ", "", proof.detail),
            )
        return Verdict("pass", counts=frozenset({"proofs by unrolling" if proof.bound else "proofs for all sizes"}))

    verdicts = [launched(index) for index in range(len(case.launches))] + ([proved()] if case.prove else [])
    first = replace(verdicts[0], exercised=frozenset(constructs(case.kernel, case.launches[0])))
    return [counted(first, artefacts), *verdicts[1:]]
