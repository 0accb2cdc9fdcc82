"""`clang-bitfields`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hypothesis import strategies as st

from ....oracles.bitfield import Call, Program, endings
from ....oracles.bitfield.language import ARCHITECTURES, Architecture, statements
from ....oracles.llvm import LOWERINGS
from ....strategies.bitfields import bitfield_programs
from ... import worker
from ...identity import Signature
from ...observation import Observation, Request
from ...reproducer import ORACLE_VARIABLES
from ...target import Facts, Option, Probe, Reproduction, Subject, System, Target
from ...verdicts import Failure, Stage, Verdict
from .. import plain
from . import builds, judging, simplify
from .builds import BitfieldCase
from .reproducer import reproducer

_CHOICES = {"uninitialised": ("undef", "poison"), "lowering": LOWERINGS}

CLANG = System(
    name="clang",
    title="clang",
    adapter=Path(worker.__file__).with_name("clang.py"),
    install="pip install ziglang, or pass --with ziglang or --cc PATH",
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
    report_fields=lambda facts: {"clang": facts["release"], "Platform": facts["platform"]},
)


def _allows_calls(options: Mapping[str, str]) -> bool:
    """Passing by value loads a struct's padding as an integer. That is poison however its stores are lowered."""
    return options.get("uninitialised") != "poison"


class BitfieldTarget(Target[BitfieldCase]):
    name = "clang-bitfields"
    summary = "Bit-field stores, layout and passing by value"
    system = CLANG
    share = 0.5
    batch = group = 60
    shrink_runs = 150

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[BitfieldCase]:
        host: list[Architecture] = [name for name in ARCHITECTURES if name == facts["architecture"]]
        programs = bitfield_programs(
            architectures=[*host, *ARCHITECTURES], max_bit_int=facts["max_bit_int"], calls=_allows_calls(options)
        )

        def case_of(program: Program) -> BitfieldCase:
            return self.configure(BitfieldCase(program, native=program.architecture in host), options)

        return programs.map(case_of)

    def subjects(self, facts: Facts) -> list[Subject]:
        names = [name for name in judging.FEATURES if name != "bit-int" or facts["max_bit_int"]]
        return [Subject(name, "construct", "exact") for name in names]

    def strategy_for(
        self, names: Sequence[str], facts: Facts, options: Mapping[str, str]
    ) -> st.SearchStrategy[BitfieldCase]:
        return self.strategy(facts, options).filter(lambda case: not judging.features(case.program).isdisjoint(names))

    def configure(self, case: BitfieldCase, options: Mapping[str, str]) -> BitfieldCase:
        has_call = any(isinstance(step, Call) for step in statements(case.program.body))
        if has_call and not _allows_calls(options):
            return case
        return replace(case, **{name: options[name] for name in _CHOICES if name in options})

    def settings(self, case: BitfieldCase) -> Mapping[str, str]:
        settings: dict[str, str] = {"architecture": case.program.architecture}
        if case.native:
            settings["runs on"] = case.program.architecture
        widest = max((member.type_bits for member in case.program.record.members if member.precise), default=0)
        if widest:
            settings["_BitInt"] = str(widest)
        if case.what_if:
            settings["what-if"] = f"an uninitialised load is {case.uninitialised}, lowering {case.lowering}"
        return settings

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        for name, choices in _CHOICES.items():
            if settings.get(name, choices[0]) not in choices:
                return f"--{name} {settings[name]}: choose from {', '.join(choices)}"
        if settings.get("runs on", facts["architecture"]) != facts["architecture"]:
            return f"it runs on {settings['runs on']}"
        if int(settings.get("_BitInt", 0)) > facts["max_bit_int"]:
            return f"this clang has no _BitInt({settings['_BitInt']})"
        return None

    def render(self, case: BitfieldCase) -> Request:
        compilations = builds.builds(case)
        proofs = sum(compilation["emits_ir"] for compilation in compilations)
        return Request(builds.text(case), builds.calls(case), compilations, proofs=proofs)

    def judge(self, case: BitfieldCase, observation: Observation) -> list[Verdict]:
        return judging.judge(case, observation)

    def encode(self, case: BitfieldCase) -> Any:
        return plain.encode(case)

    def decode(self, data: Any) -> BitfieldCase:
        case = plain.decode(BitfieldCase, data)
        endings(case.program, *judging.unknowns(case.program))  # It raises for a program that C does not define.
        return case

    def reproducer(self, case: BitfieldCase, what: Reproduction) -> dict[str, bytes]:
        return reproducer(case, what)

    def size(self, case: BitfieldCase) -> tuple[int, ...]:
        return case.native, *simplify.size(case.program)

    def is_tiny(self, case: BitfieldCase) -> bool:
        return True

    def simplify(self, case: BitfieldCase, failure: Failure) -> Iterator[BitfieldCase]:
        yield replace(case, native=False)  # The IR alone is several times cheaper.
        for program in simplify.candidates(case.program):
            if case.native and program.architecture != case.program.architecture:
                continue
            if simplify.is_defined(program):
                yield replace(case, program=program)

    def signature(self, case: BitfieldCase, failure: Failure, probe: Probe[BitfieldCase]) -> Signature:
        features = sorted(failure.features)
        if case.what_if:
            subject = ["what-if", case.uninitialised, case.lowering]
            return Signature.named(CLANG.name, subject, " ".join(features) or "stack")
        backend = "" if case.program.architecture == "x86_64" else case.program.architecture
        if failure.stage is Stage.COMPILE:
            return Signature.named(CLANG.name, ["bit-field"], f"crash {failure.detail}".lower(), backend, also=features)
        if "by-value" in features:
            # The calling convention has its own code for each target, whatever the struct that misleads it.
            others = [feature for feature in features if feature != "by-value"]
            return Signature.named(CLANG.name, ["by-value"], failure.detail, backend, also=others)
        return Signature.named(CLANG.name, features or ["plain"], failure.detail, backend)
