"""Verdicts on a program: one for each native call, then one for each stage of its IR."""

import enum
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ....oracles import llvm
from ....oracles.bitfield import Call, Copy, Program, endings, layout_of
from ....oracles.bitfield.language import INPUTS, statements
from ....oracles.bitfield.meaning import LAYOUT_SLOTS, outcome, slots
from ....oracles.llvm.words import Word, joined, variable
from ...observation import Observation, Outcome
from ...verdicts import PASS, Failure, Kind, Place, Stage, Verdict, last_line, worst
from ...worker.calls.clang_messages import LINK, NativeCall, NativeResult
from .builds import BitfieldCase, builds, calls

_TEMPLATE_WORDS = 6


class Aspect(enum.Enum):
    """What the compiled code gets wrong. The values are parts of IDs."""

    LAYOUT = "layout"  # `sizeof` or `_Alignof`
    LOCATION = "location"  # A store reaches another memory location.
    VALUE = "value"


@dataclass(frozen=True)
class Counterexample:
    """The witness of each failure but a failure to compile. `known` is as `unknowns` takes it."""

    aspect: Aspect
    known: Mapping[str, int]


class _Difference(NamedTuple):
    label: str
    description: str


FEATURES = ("packed", "ms-struct", "union", "bit-int", "zero-width", "unnamed", "by-value", "copy", "pointer")


def features(program: Program) -> frozenset[str]:
    """What a program uses beyond assigning to the bit-fields of a plain local struct."""
    members = program.record.members
    steps = list(statements(program.body))
    present = {
        "packed": program.record.packing == "packed",
        "ms-struct": program.record.packing == "ms_struct",
        "union": program.record.is_union,
        "bit-int": any(member.precise for member in members),
        "zero-width": any(member.width == 0 for member in members),
        "unnamed": any(not member.named and member.width for member in members),
        "by-value": any(isinstance(step, Call) for step in steps),
        "copy": any(isinstance(step, Copy) for step in steps),
        "pointer": any(storage != "stack" for storage in program.objects),
    }
    return frozenset(name for name, holds in present.items() if holds)


def specification(
    program: Program, inputs: Sequence[Word], memory: Word
) -> tuple[dict[str, llvm.Region], list[llvm.Outcome]]:
    layout = layout_of(program.record, program.architecture)
    regions = {
        "p": llvm.Region.of(memory if "filled" in program.objects else layout.size, layout.alignment),
        "in": llvm.Region.of(joined(inputs)),
        "out": llvm.Region.of(8 * slots(program)[0]),
    }
    return regions, [outcome(program, ending) for ending in endings(program, inputs, memory)]


def unknowns(program: Program, known: Mapping[str, int] | None = None) -> tuple[list[Word], Word]:
    """The inputs `in0`, ..., and `p`, which is what `*p` starts as: variables, or these values with 0 for the rest."""

    def word(name: str, bits: int) -> Word:
        return variable(name, bits) if known is None else Word(bits, known.get(name, 0))

    size = layout_of(program.record, program.architecture).size or 1
    return [word(f"in{number}", 64) for number in range(INPUTS)], word("p", 8 * size)


def judge(case: BitfieldCase, observation: Observation) -> list[Verdict]:
    judging = _Judging(case, observation)
    native_calls = calls(case)
    proofs = judging.proofs()
    if _is_about_layout(proofs[0]):  # Whatever else goes wrong is a consequence.
        return [proofs[0]] * (len(native_calls) + len(proofs))
    return [*(judging.call(input_set, call) for input_set, call in enumerate(native_calls)), *proofs]


def _is_about_layout(verdict: Verdict) -> bool:
    witness = verdict.failure.witness if verdict.failure else None
    return isinstance(witness, Counterexample) and witness.aspect is Aspect.LAYOUT


def _known(call: NativeCall) -> dict[str, int]:
    inputs = {f"in{number}": value for number, value in enumerate(call["inputs"])}
    return {**inputs, "p": int.from_bytes(call["p"], "little")}


def _difference(expected: llvm.Outcome, call: NativeCall, result: NativeResult) -> _Difference | None:
    regions = {"p": result["p"], "out": result["out"]}
    for label, region, start, word in expected.values:
        found = (int.from_bytes(regions[region], "little") >> start) % (1 << word.bits)
        if found != word.value:
            return _Difference(label, f"{label} is {found:#x}, not {word.value:#x}")
    for label, _, byte in expected.untouched:
        if result["p"][byte] != call["p"][byte]:
            return _Difference(label, f"a store changes {label}")
    if result["beside"]:
        return _Difference("p", "a store changes the memory beside *p")
    return None


def _aspect_of(violation: llvm.Violation) -> Aspect:
    if violation.label in LAYOUT_SLOTS:
        return Aspect.LAYOUT
    return Aspect.LOCATION if violation.kind == "stray-store" else Aspect.VALUE


def _kind_of(violation: llvm.Violation) -> Kind:
    if violation.out_of_bounds:
        return "out-of-bounds"
    return "race" if _aspect_of(violation) is Aspect.LOCATION else "wrong-result"


def _place_of(violation: llvm.Violation) -> Place | None:
    if violation.out_of_bounds:
        return Place(violation.out_of_bounds.region, byte=violation.out_of_bounds.offset)
    return Place(violation.label) if violation.label else None


class _Judging:
    """One case and its observation. A `build` is a position in both that and `builds(case)`."""

    def __init__(self, case: BitfieldCase, observation: Observation) -> None:
        self._case = case
        self._program = case.program
        self._observation = observation
        self._builds = builds(case)

    def proofs(self) -> list[Verdict]:
        regions, outcomes = specification(self._program, *unknowns(self._program))
        with_ir = [build for build, compilation in enumerate(self._builds) if compilation["emits_ir"]]
        return [self._proof(build, regions, outcomes) for build in with_ir]

    def call(self, input_set: int, call: NativeCall) -> Verdict:
        _, outcomes = specification(self._program, *unknowns(self._program, _known(call)))
        native = [build for build, compilation in enumerate(self._builds) if not compilation["emits_ir"]]
        return worst(self._call_in(build, input_set, call, outcomes[0]) for build in native)

    def _proof(self, build: int, regions: Mapping[str, llvm.Region], outcomes: Sequence[llvm.Outcome]) -> Verdict:
        case = self._case
        load = self._observation[build].load
        if load.status != "returned":
            return self._unfinished(build, load, input_set=0, known={})
        try:
            violation = llvm.check(
                load.value,
                case.name,
                regions,
                outcomes,
                uninitialised=case.uninitialised,
                lowered=case.lowering,
                foremost=LAYOUT_SLOTS,
            )
            if violation and case.what_if and llvm.check(load.value, case.name, regions, outcomes):
                return Verdict("inconclusive", "a defect that shows without the what-if too")
        except llvm.Outside as outside:
            return Verdict("inconclusive", f"the IR has {outside}")
        if violation is None:
            return PASS
        observed = violation.description.replace(case.name, "f")
        witness = Counterexample(_aspect_of(violation), violation.inputs)
        failure = self._failure(_kind_of(violation), Stage.PROOF, build, Outcome("returned"), observed, witness)
        return Verdict.of(replace(failure, place=_place_of(violation)))

    def _call_in(self, build: int, input_set: int, call: NativeCall, expected: llvm.Outcome) -> Verdict:
        run = self._observation[build].runs[input_set]
        if run.status != "returned":
            return self._unfinished(build, run, input_set=input_set, known=_known(call))
        difference = _difference(expected, call, run.value)
        if difference is None:
            return PASS
        witness = Counterexample(Aspect.LAYOUT if difference.label in LAYOUT_SLOTS else Aspect.VALUE, _known(call))
        failure = self._failure("wrong-result", Stage.RUN, build, run, difference.description, witness)
        return Verdict.of(replace(failure, input_set=input_set, place=Place(difference.label)))

    def _unfinished(self, build: int, step: Outcome, *, input_set: int, known: Mapping[str, int]) -> Verdict:
        match step.status:
            case "refused" if step.step == LINK:
                return Verdict("inconclusive", last_line(f"cannot link: {step.message}"))
            case "refused":
                template = " ".join(re.findall(r"[A-Za-z]{3,}", step.message)[:_TEMPLATE_WORDS])
                failure = self._failure("crash", Stage.COMPILE, build, step, step.message, witness=None)
                return Verdict.of(replace(failure, expected="the program compiles", detail=template))
            case "died":
                stage = Stage.RUN if self._observation[build].load.status == "returned" else Stage.LOAD
                observed = f"the program dies of {step.message}"
                failure = self._failure("crash", stage, build, step, observed, Counterexample(Aspect.VALUE, known))
                return Verdict.of(replace(failure, input_set=input_set))
            case "unsupported":
                return Verdict("unsupported", last_line(step.message) or step.status)
            case _:
                return Verdict("inconclusive", last_line(step.message) or step.status)

    def _failure(
        self, kind: Kind, stage: Stage, build: int, step: Outcome, observed: str, witness: Counterexample | None
    ) -> Failure:
        return Failure(
            kind=kind,
            subject=("bit-field",),
            rule=None,
            features=features(self._program),
            expected="the values that C gives, and no store beyond a member's memory location",
            observed=f"{self._program.architecture}, {self._builds[build]['label']}: {observed}",
            outcome=step,
            build=build,
            detail=witness.aspect.value if witness else "",
            blame="input" if self._case.what_if else "system",
            witness=witness,
            stage=stage,
        )
