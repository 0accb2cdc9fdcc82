"""`iree-bounds`: programs with dynamic, bounded dimensions, compiled and run on a sweep of sizes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from ....oracles.llvm import Outside
from ....oracles.llvm.poison import poisoned
from ....oracles.tensor import Case, codec, evaluate
from ....oracles.tensor.onnx import ONNX
from ....strategies.bounded import bounded_cases
from ...identity import Signature
from ...observation import Observation, Outcome, Request
from ...target import Facts, Probe, Reproduction, Target
from ...verdicts import PASS, Failure, Kind, Verdict, last_line
from ..tensor import judging, simplify
from ..tensor.options import with_options
from . import programs
from .mlir import Writer
from .programs import CHOICES, option
from .reproducer import POISON, reproducer
from .system import IREE

COMPILES = "the program compiles, whatever true bounds its dimensions have"
_FORMED = "impossible allocation"
_ALLOCATION = re.compile(r"stack allocation|shared memory|large vector sizes")
_UNSUPPORTED = re.compile(
    r"failed to legalize operation '(?:torch|onnx)|unsupported|not supported|unimplemented|NYI|must be non-negative",
    re.IGNORECASE,
)
_LOOSE = 1 << 16
_TELLING = {"backwards", "empty"}


def _features(case: Case, classes: frozenset[str]) -> frozenset[str]:
    constants = case.program.constants
    drops = any(
        x.op == "Gather" and x.inputs[1] in constants and not constants[x.inputs[1]].shape for x in case.program.nodes
    )
    present = {
        "onnx": option(case, "entry") == "onnx",
        "rank-reducing": drops,
        "loose-bound": int(case.options.get("bound", 0)) > _LOOSE,
    }
    return frozenset({*classes & _TELLING, *(name for name, holds in present.items() if holds)})


def _words(message: str) -> str:
    """What stays of an error from one program to the next."""
    return " ".join(re.findall(r"[A-Za-z]{3,}", re.sub(r"<.*>|%\w+", "", message))[:7]).lower()


def _compiled(case: Case, load: Outcome) -> Verdict:
    def finding(kind: Kind, observed: str, detail: str, expected: str = COMPILES) -> Verdict:
        subject, features = tuple(sorted({each.op for each in case.program.nodes})), _features(case, frozenset())
        return Verdict("finding", kind, Failure(kind, subject, None, features, expected, observed, load, detail=detail))

    message = load.message
    match load.status:
        case "refused" if _ALLOCATION.search(message):
            return finding("rejected-valid", message, _FORMED)
        case "refused" if found := _UNSUPPORTED.search(message):
            return Verdict("unsupported", re.sub(r"<.*|%\w+", "", message)[:100] or found[0])
        case "refused":
            return finding("rejected-valid", message, _words(message))
        case "died":
            return finding("crash", f"the compiler died: {load.message}", "compiler")
        case "returned":
            try:
                found = next((each for text in load.value for each in poisoned(text)), None)
            except Outside as outside:
                return Verdict("inconclusive", f"the LLVM IR has {outside}")
            expected = "an allocation that cannot be made is refused"
            return (
                finding("wrong-result", f"poison reaches {found[0]}: {found[1]}", POISON, expected) if found else PASS
            )
    return Verdict("inconclusive", f"compiling: {last_line(load.message) or load.status}")


class BoundsTarget(Target[Case]):
    name = "iree-bounds"
    summary = "Slices, pads, gathers and convolutions over bounded dynamic dimensions"
    system = IREE
    share = 2.0
    batch = 1
    shrink_runs = 14
    signs_early = True

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        backends = ["llvm-cpu"] * 16 + ["cuda", "hip"] + ["vulkan"] * 4 * (not facts["missing"]["vulkan"])
        entries = ["mlir"] * 3 + ["onnx"] * facts["onnx"]

        def placed(case: Case, backend: str, entry: str, dims: str) -> Case:
            chosen = {"entry": entry} if entry == "onnx" else {**case.options, "dims": dims}
            wanted = self.configure(replace(case, options={**chosen, "backend": backend}), options)
            return replace(case, options=chosen) if backend == "vulkan" and programs.fault(wanted) else wanted

        settings = map(st.sampled_from, (backends, entries, CHOICES["dims"]))
        return st.builds(placed, bounded_cases(), *settings).filter(lambda case: not programs.fault(case))

    def configure(self, case: Case, options: Mapping[str, str]) -> Case:
        on_gpu = {"backend": "cuda", "device": "cuda"} if options.get("device") == "cuda" else {}
        return with_options(case, **on_gpu)

    def settings(self, case: Case) -> Mapping[str, str]:
        return {"provider": option(case, "backend"), **case.options}

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        for folder in facts["folders"]:  # Every program would be refused.
            if re.search(r"""[\s'"$&;()<>|`\\]""", folder):
                return f"IREE cannot link, since it gives a shell this path unquoted: {folder}"
        for driver in {
            settings.get("device"),
            settings.get("backend") if settings.get("backend") == "vulkan" else None,
        }:
            if problem := facts["missing"].get(driver):
                return f"there is no {driver} device: {last_line(problem)}"
        return "onnx is not installed beside IREE" if settings.get("entry") == "onnx" and not facts["onnx"] else None

    def render(self, case: Case) -> Request:
        build = programs.build(case)
        program = programs.model(case).SerializeToString() if option(case, "entry") == "onnx" else Writer(case).text
        inputs = [[feed[each.name].array for each in case.program.inputs] for feed in case.feeds if build["driver"]]
        return Request(program, inputs, [build], proofs=1)

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        (build,) = observation
        overall = _compiled(case, build.load)
        if overall.failure or build.load.status != "returned":  # What poison then does is chance.
            return [overall] * (len(build.runs) + 1)
        verdicts = []
        for index, outcome in enumerate(build.runs):
            verdict = judging.judge_one(
                case.program, evaluate(case.program, case.feeds[index], ONNX), outcome, index, 0
            )
            if failure := verdict.failure:
                words = _words(outcome.message.partition("; ")[2] or outcome.message) * (outcome.status == "refused")
                verdict = replace(
                    verdict, failure=replace(failure, features=_features(case, failure.features), detail=words)
                )
            verdicts.append(verdict)
        return [*verdicts, overall]

    def encode(self, case: Case) -> Any:
        return codec.encode(case)

    def decode(self, data: Any) -> Case:
        try:
            problem = programs.fault(case := codec.decode(data))
        except (TypeError, LookupError) as error:
            raise ValueError(f"an attribute or operand has the wrong form ({error})") from None
        if problem:
            raise ValueError(problem)
        return case

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        return reproducer(case, what, at_load=what.failure.expected == COMPILES)

    def size(self, case: Case) -> tuple[int, ...]:
        size = simplify.size(case, ONNX)
        odd = CHOICES.ranks(case)
        return (
            size.feeds,
            *odd[:2],
            size.nodes,
            programs.is_dynamic(case),
            "bound" in case.options,
            size.elements.bit_length(),
        )

    def is_tiny(self, case: Case) -> bool:
        return True  # Each attempt costs a compilation.

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        def without(*names: str) -> Case:
            return replace(case, options={k: v for k, v in case.options.items() if k not in names})

        def candidates() -> Iterator[Case]:
            if len(case.feeds) > 1:  # A failure to compile needs no sizes, so it keeps the smallest.
                yield replace(
                    case,
                    feeds=(
                        case.feeds[
                            -1 if failure.expected == COMPILES or failure.detail == POISON else failure.input_set
                        ],
                    ),
                )
                return
            yield from (without("backend", "device"), without("entry"), without("bound", "least"))
            yield from simplify.candidates(case, 0, ONNX)

        return (each for each in candidates() if each.program.nodes and not programs.fault(each))

    def signature(self, case: Case, failure: Failure, probe: Probe[Case]) -> Signature:
        backend = option(case, "backend").replace("llvm-cpu", "")
        if failure.detail in (POISON, _FORMED):  # Two contracts: to form no such allocation, and to let none through.
            cause = "accepted" if failure.detail == POISON else "formed"
            return Signature.named(IREE.name, ["impossible-allocation"], cause, backend, also=failure.subject)
        if failure.kind == "rejected-valid":
            return Signature.named(IREE.name, ["refusal"], failure.detail, backend, also=failure.subject)
        if failure.kind == "wrong-result" and failure.features == {"backwards"}:  # It hides whatever follows it.
            return Signature.named(IREE.name, ["Slice"], "backwards", backend)
        # Which elementwise operation it is makes no difference.
        subject = sorted(
            {"arithmetic" if each in ("Add", "Sub", "Mul", "Max", "Min") else each for each in failure.subject}
        )
        cause = " ".join([*["crash"] * (failure.detail == "compiler"), *sorted(failure.features)]) or failure.kind
        return Signature.named(IREE.name, subject, cause, backend)
