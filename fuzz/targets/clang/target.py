"""`clang-bitfields`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hypothesis import strategies as st

from ....oracles.bitfield import Call, endings
from ....oracles.bitfield.language import ARCHITECTURES, Architecture, statements
from ....oracles.llvm import LOWERINGS
from ....strategies.bitfields import bitfield_programs
from ... import worker
from ...identity import Signature
from ...observation import Observation, Request
from ...reproducer import ORACLE_VARIABLES
from ...target import Facts, Option, Probe, Reproduction, System, Target
from ...verdicts import Failure, Verdict
from .. import plain
from . import builds, judging, simplify
from .builds import BitfieldCase
from .reproducer import reproducer

_CHOICES = {"uninitialised": ("undef", "poison"), "lowering": LOWERINGS}

CLANG = System(
    name="clang",
    title="clang",
    adapter=Path(worker.__file__).with_name("clang.py"),
    install="install fencepost[clang], or pass --with ziglang or --cc PATH",
    timeout=60.0,
    distribution="ziglang>=0.14",
    variables=ORACLE_VARIABLES,
    options=(
        Option(
            "cc",
            "The clang to test, in place of the one in the ziglang wheel.",
            variable="FENCEPOST_CC",
            names="program",
        ),
        Option("uninitialised", "A what-if for clang: an uninitialised load yields undef (default) or poison."),
        Option("lowering", f"A what-if for clang: how bit-field stores are lowered: {', '.join(LOWERINGS)}."),
    ),
    companions=lambda installed: ("numpy", "z3-solver") if "ziglang" in installed else (),
    report_fields=lambda setting: {"clang": setting["release"], "Platform": setting["platform"]},
)


class BitfieldTarget(Target[BitfieldCase]):
    name = "clang-bitfields"
    summary = "Bit-field stores, layout and passing by value"
    system = CLANG
    share = 0.5
    batch = group = 60
    shrink_runs = 150

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[BitfieldCase]:
        host: list[Architecture] = [each for each in ARCHITECTURES if each == facts["architecture"]]
        # Passing by value loads a struct's padding as an integer. That is poison however its stores are lowered.
        calls = options.get("uninitialised") != "poison"
        programs = bitfield_programs(
            architectures=[*host, *ARCHITECTURES], max_bit_int=facts["max_bit_int"], calls=calls
        )
        return programs.map(lambda each: self.configure(BitfieldCase(each, each.architecture in host), options))

    def configure(self, case: BitfieldCase, options: Mapping[str, str]) -> BitfieldCase:
        by_value = any(isinstance(each, Call) for each in statements(case.program.body))
        return (
            case
            if by_value and options.get("uninitialised") == "poison"
            else replace(case, **{k: options[k] for k in _CHOICES if k in options})
        )

    def settings(self, case: BitfieldCase) -> Mapping[str, str]:
        widest = max((each.type_bits for each in case.program.record.members if each.precise), default=0)
        found = {"architecture": case.program.architecture} | (
            {"runs on": case.program.architecture} if case.native else {}
        )
        found |= {"_BitInt": str(widest)} if widest else {}
        return found | (
            {"what-if": f"an uninitialised load is {case.uninitialised}, lowering {case.lowering}"}
            if case.what_if
            else {}
        )

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        for name, choices in _CHOICES.items():
            if settings.get(name, choices[0]) not in choices:
                return f"--{name} {settings[name]}: choose from {', '.join(choices)}"
        if settings.get("runs on", facts["architecture"]) != facts["architecture"]:
            return f"it runs on {settings['runs on']}"
        return (
            f"this clang has no _BitInt({settings['_BitInt']})"
            if int(settings.get("_BitInt", 0)) > facts["max_bit_int"]
            else None
        )

    def render(self, case: BitfieldCase) -> Request:
        made = builds.builds(case)
        return Request(builds.text(case), builds.calls(case), made, proofs=min(len(made), len(builds.STAGES)))

    def judge(self, case: BitfieldCase, observation: Observation) -> list[Verdict]:
        return judging.judge(case, observation)

    def encode(self, case: BitfieldCase) -> Any:
        return plain.encode(case)

    def decode(self, data: Any) -> BitfieldCase:
        case = plain.decode(BitfieldCase, data)
        endings(case.program, *judging.unknowns(case.program))
        return case

    def reproducer(self, case: BitfieldCase, what: Reproduction) -> dict[str, bytes]:
        return reproducer(case, what)

    def size(self, case: BitfieldCase) -> tuple[int, ...]:
        return case.native, *simplify.size(case.program)

    def is_tiny(self, case: BitfieldCase) -> bool:
        return True

    def simplify(self, case: BitfieldCase, failure: Failure) -> Iterator[BitfieldCase]:
        yield replace(case, native=False)  # The IR alone is several times cheaper.
        for each in simplify.candidates(case.program):
            if (each.architecture == case.program.architecture or not case.native) and simplify.is_defined(each):
                yield replace(case, program=each)

    def signature(self, case: BitfieldCase, failure: Failure, probe: Probe[BitfieldCase]) -> Signature:
        present, architecture = sorted(failure.features), case.program.architecture
        if case.what_if:
            return Signature.named(
                "clang", ["what-if", case.uninitialised, case.lowering], " ".join(present) or "stack"
            )
        backend = architecture * (architecture != "x86_64")
        if failure.expected == judging.COMPILES:
            return Signature.named("clang", ["bit-field"], f"crash {failure.detail}".lower(), backend, also=present)
        # The calling convention has its own code for each target, whatever the struct that misleads it.
        subject = ["by-value"] if "by-value" in present else present or ["plain"]
        return Signature.named("clang", subject, failure.detail, backend, also=[x for x in present if x not in subject])
