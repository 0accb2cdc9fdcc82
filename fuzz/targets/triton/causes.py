"""What a failure of a generated kernel says of its cause."""

from collections.abc import Callable
from dataclasses import replace

from ....oracles.kernel import KernelCase
from ...clues import Clues
from ...identity import signature_of
from ...target import Probe
from ...verdicts import Failure, Stage
from . import builds, failures, oddities, simplify, slices
from .architectures import is_amd
from .base import LOWERING
from .constructs import VAGUE, constructs
from .system import TRITON

Blame = Callable[[KernelCase], str]
"""The first pass whose absence cures the failure."""

# These take part in lowering everything, so they do not say which defect it is. The constructs must.
_GENERAL_PASSES = ("coalesce", "remove_layout_conversions", "optimize_module", LOWERING)
_FAMILIES = {"rem": "div"}  # A compiler reasons about a quotient and its remainder in one way.
_RELEASED_CONSTRUCTS = frozenset(
    """
    2d abs aligned and argmax argmin assume atomic broadcast cast cumsum div dot extreme-bound flatten for huge-bound if
    loaded-inner-bound mask minmax not or other other-size other-width reduce rem reshape shl shr stages trans unroll
    where while xor
    """.split()  # noqa: SIM905
)


def _vendor(case: KernelCase, probe: Probe[KernelCase]) -> str:
    """Intel's is a system of its own."""
    if is_amd(case.arch):
        return "" if probe.fails(replace(case, arch=80, options=())) else "amd"
    return "amd" if case.backend == "amd" and not probe.fails(replace(case, backend="cuda")) else ""


def _of_crash(case: KernelCase, failure: Failure, probe: Probe[KernelCase], blame: Blame) -> Clues:
    """Where the compiler names the pass that failed, that is the guilty one.

    The first release blamed the first pass whose absence cures it, so a case that it could draw may have another ID.
    """
    used = constructs(case.kernel, case.launches[0])
    crash: failures.Crash = failure.witness
    template = failures.crash_cause(failure)
    also = tuple(sorted(set(used) - VAGUE))
    clues = Clues(guilty_pass=crash.place, template=template, also=also, far_fetched=crash.is_admitted)
    is_as_released = case.arch in (80, 90) and not case.options and set(used) <= _RELEASED_CONSTRUCTS
    if not (is_as_released or builds.own_passes(case)):
        return clues
    blamed = replace(clues, guilty_pass=blame(case), backend=_vendor(case, probe))
    if builds.own_passes(case) or not crash.is_in_pass:
        return blamed
    return replace(clues, formerly=signature_of(TRITON.name, blamed, failure.kind).id)


def _narrowed(case: KernelCase, failure: Failure, probe: Probe[KernelCase]) -> KernelCase:
    """To the computation in which the failure showed, which compiles faster."""
    if failure.place and failure.place.name:
        part = simplify.with_body(case, slices.using(case.kernel.body, failure.place.name))
        if simplify.size(part) < simplify.size(case) and probe.fails(part):
            return part
    return case


def _of_call(case: KernelCase, failure: Failure, probe: Probe[KernelCase]) -> Clues:
    """Whichever pass made work for it, the fault is in calling a function that is not inlined."""
    symptom = "shared memory" if failure.kind == "race" or not failure.place else "miscompile"
    also = tuple(construct for construct in failure.subject if construct != "noinline")
    culprit = "A function that is not inlined is miscompiled, and"
    return Clues(("noinline",), symptom=symptom, backend=_vendor(case, probe), also=also, culprit=culprit)


def clues(case: KernelCase, failure: Failure, probe: Probe[KernelCase], blame: Blame) -> Clues:
    """The case has one launch."""
    if failure.stage is Stage.COMPILE:
        return _of_crash(case, failure, probe, blame)
    case = _narrowed(case, failure, probe)
    needed = tuple(name for name, without in oddities.removals(case) if not probe.fails(without))
    far_fetched = not oddities.FAR_FETCHED.isdisjoint(needed)
    rule = failure.witness.rule if isinstance(failure.witness, failures.MachineFault) else ""
    if rule and not far_fetched:  # An extreme bound makes a pipeline start copies that it never waits for.
        return Clues(template=f"race {rule}", also=failure.subject, culprit="Shared memory is raced for:", summary=rule)
    if "noinline" in failure.subject and not probe.fails(oddities.inlined(case)):
        return _of_call(case, failure, probe)
    guilty = blame(case)
    backend = _vendor(case, probe)
    if guilty in _GENERAL_PASSES:
        families = sorted({_FAMILIES.get(construct, construct) for construct in failure.subject})
        also = [construct for construct in failure.subject if construct not in families]
        if guilty != LOWERING:
            also.append(guilty)
        subject = (*(families or ["plain"]), *(name for name in needed if name not in families))
        found = Clues(subject, symptom=LOWERING, backend=backend, also=tuple(also), far_fetched=far_fetched)
        if failure.kind == "race":  # The first release did not tell it from a wrong result.
            found = replace(found, symptom="race", formerly=signature_of(TRITON.name, found, failure.kind).id)
        return replace(found, culprit=f"A kernel with {' + '.join(subject)} is miscompiled, and")
    # Whether it then reads too far or computes the wrong thing is chance. What fooled the pass is the defect.
    return Clues(
        guilty_pass=guilty,
        features=needed,
        symptom="miscompile",
        culprit=f"A kernel that {guilty} miscompiles",
        backend=backend,
        also=failure.subject,
        far_fetched=far_fetched,
    )
