"""Verdicts on a program: one for each native call, then one for each stage of its IR."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ....oracles import llvm
from ....oracles.bitfield import Call, Copy, Program, endings, layout_of
from ....oracles.bitfield.language import INPUTS, statements
from ....oracles.bitfield.meaning import LAYOUT_SLOTS, outcome, slots
from ....oracles.llvm.words import Word, joined, variable
from ...observation import Observation, Outcome
from ...verdicts import PASS, Failure, Kind, Verdict, last_line, worst
from .builds import STAGES, BitfieldCase, builds, calls

COMPILES = "the program compiles"


def features(program: Program) -> frozenset[str]:
    """What a program uses beyond assigning to the bit-fields of a plain local struct."""
    members, steps = program.record.members, list(statements(program.body))
    present = {
        program.record.packing: program.record.packing != "plain",
        "union": program.record.is_union,
        "bit-int": any(each.precise for each in members),
        "zero-width": any(each.width == 0 for each in members),
        "unnamed": any(not each.named and each.width for each in members),
        "by-value": any(isinstance(each, Call) for each in steps),
        "copy": any(isinstance(each, Copy) for each in steps),
        "pointer": any(each != "stack" for each in program.objects),
    }
    return frozenset(name.replace("_", "-") for name, holds in present.items() if holds)


def specification(
    program: Program, inputs: Sequence[Word], memory: Word
) -> tuple[dict[str, llvm.Region], list[llvm.Outcome]]:
    layout = layout_of(program.record, program.architecture)
    regions = {
        "p": llvm.Region.of(memory if "filled" in program.objects else layout.size, layout.alignment),
        "in": llvm.Region.of(joined(inputs)),
        "out": llvm.Region.of(8 * slots(program)[0]),
    }
    return regions, [outcome(program, each) for each in endings(program, inputs, memory)]


def unknowns(program: Program, known: Mapping[str, int] | None = None) -> tuple[list[Word], Word]:
    """The inputs, and what `*p` starts as: variables, or these values."""
    sizes = {f"in{at}": 64 for at in range(INPUTS)} | {
        "p": 8 * (layout_of(program.record, program.architecture).size or 1)
    }
    *inputs, memory = (variable(k, bits) if known is None else Word(bits, known.get(k, 0)) for k, bits in sizes.items())
    return inputs, memory


def known_of(call: Mapping[str, Any]) -> dict[str, int]:
    return {f"in{at}": each for at, each in enumerate(call["in"])} | {"p": int.from_bytes(call["p"], "little")}


def _difference(expected: llvm.Outcome, call: Mapping[str, Any], result: Mapping[str, Any]) -> tuple[str, str] | None:
    for label, region, start, word in expected.values:
        if (got := (int.from_bytes(result[region], "little") >> start) % (1 << word.bits)) != word.value:
            return label, f"{label} is {got:#x}, not {word.value:#x}"
    changed = [label for label, _, byte in expected.untouched if result["p"][byte] != call["p"][byte]]
    changed += ["the memory beside *p"] * result["beside"]
    return (changed[0], f"a store changes {changed[0]}") if changed else None


def judge(case: BitfieldCase, observation: Observation) -> list[Verdict]:
    program, labels, given = case.program, [each["label"] for each in builds(case)], calls(case)

    def finding(kind: Kind, build: int, observed: str, outcome_: Outcome, detail: str, **more: Any) -> Verdict:
        expected = more.pop("expected", "the values that C gives, and no store beyond a member's memory location")
        observed, blame = f"{program.architecture}, {labels[build]}: {observed}", "input" if case.what_if else "system"
        about = kind, ("bit-field",), None, features(program), expected, observed, outcome_
        return Verdict("finding", kind, Failure(*about, build=build, detail=detail, blame=blame, **more))

    def step(build: int, done: Outcome, **more: Any) -> Verdict | None:
        """Unless it returned."""
        if done.status == "refused":
            words = " ".join(re.findall(r"[A-Za-z]{3,}", done.message)[:6])
            return finding("crash", build, done.message, done, words, expected=COMPILES)
        if done.status == "died":
            return finding("crash", build, f"the program dies of {done.message}", done, "value", **more)
        result = "unsupported" if done.status == "unsupported" else "inconclusive"
        return None if done.status == "returned" else Verdict(result, last_line(done.message) or done.status)

    def called(index: int, build: int, expected: llvm.Outcome) -> Verdict:
        done, where = observation[build].runs[index], {"input_set": index, "witness": known_of(given[index])}
        if unfinished := step(build, done, **where):
            return unfinished
        if (wrong := _difference(expected, given[index], done.value)) is None:
            return PASS
        return finding(
            "wrong-result", build, wrong[1], done, "layout" if wrong[0] in LAYOUT_SLOTS else "value", **where
        )

    def refined(build: int) -> Verdict:
        load = observation[build].load
        if unfinished := step(build, load):
            return unfinished
        try:
            found = llvm.check(
                load.value,
                case.name,
                *symbolic,
                uninitialised=case.uninitialised,
                lowered=case.lowering,
                foremost=LAYOUT_SLOTS,
            )
            if found and case.what_if and llvm.check(load.value, case.name, *symbolic):
                return Verdict("inconclusive", "a defect that shows without the what-if too")
        except llvm.Outside as outside:
            return Verdict("inconclusive", f"the IR has {outside}")
        if found is None:
            return PASS
        detail = "layout" if found.label in LAYOUT_SLOTS else "location" if found.kind == "stray-store" else "value"
        kind = (
            "out-of-bounds"
            if found.description.startswith("out of")
            else "race"
            if detail == "location"
            else "wrong-result"
        )
        return finding(
            kind, build, found.description.replace(case.name, "f"), Outcome("returned"), detail, witness=found.inputs
        )

    verdicts, symbolic = [], specification(program, *unknowns(program))
    proofs = [refined(build) for build, label in enumerate(labels) if label in STAGES]
    if proofs[0].failure and proofs[0].failure.detail == "layout":  # Whatever else goes wrong is a consequence.
        return proofs[:1] * (len(given) + len(proofs))
    for index, call in enumerate(given):
        expected = specification(program, *unknowns(program, known_of(call)))[1][0]
        verdicts.append(worst(called(index, build, expected) for build in range(len(STAGES), len(labels))))
    return verdicts + proofs
