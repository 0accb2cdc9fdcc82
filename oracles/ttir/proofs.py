"""Proofs over all arguments, trips and lanes. No counterexample is given before a concrete run has confirmed it."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import z3

from .comparison import Baseline, check_signatures, counterpart
from .domain import Undefined
from .execution import TooLong
from .parameters import written_parameters
from .records import REPORTS
from .refinement import Claim, Rewritten, Unpaired
from .samples import Samples
from .solver import Solver
from .symbolic import OutOfTime, Symbolic, written_names
from .syntax import Block, Module, Op, Unmodelled, walk
from .terms import Term, TooLarge
from .trial import WORK, Inputs, run_on

__all__ = ["Proof", "prove", "prove_masks"]

SECONDS = 30.0
TRIPS = 3
_LOOPS = ("scf.for", "scf.while")
# How many samples are tried in all: before the solver is asked, if it has a doubt, and if it has no answer.
_FIRST_TRIALS = 6
_MORE_TRIALS = 40
_ALL_TRIALS = 200
_WORK_FOR_EACH_OP = 3


@dataclass(frozen=True)
class Proof:
    """`detail` is what goes wrong on `inputs`, why there is no answer, or why a proof may say little. `bound` limits a
    proof's trips.
    """

    result: Literal["proved", "refuted", "inconclusive"]
    detail: str = ""
    inputs: Inputs | None = None
    bound: int | None = None
    preconditions: tuple[str, ...] = ()
    summary: str = ""  # Where `detail` names a place, the same without it, so that like answers are counted together.

    def __str__(self) -> str:
        text = self.result
        if self.bound:
            text += f" by unrolling, for loops of up to {self.bound} trips only"
        if self.inputs and str(self.inputs):
            text += f" with {self.inputs}"
        return f"{text}: {self.detail}" if self.detail else text


OUT_OF_TIME = Proof("inconclusive", "the solver ran out of time")
NEVER_DEFINED = Proof("inconclusive", "BEFORE is undefined on every input, so any AFTER would do")
NO_DEFINED_RUN = "no run of BEFORE was seen to be defined, so this may hold of no input"


def _preconditions(module: Module, name: str | None) -> tuple[str, ...]:
    hints = [
        f"{each.name} is a multiple of {each.divisibility}"
        for each in module.kernel(name).parameters
        if each.divisibility > 1 and each.type.kind == "integer"
    ]
    return (
        "pointer parameters address separate buffers",
        "index arithmetic does not overflow: no signed +, - or * behind an address, a mask, a bound or a branch",
        "steps are positive, divisors are not zero, assumptions and hints are true, and no branch is undefined",
        "every loop ends",
        *hints,
    )


def _blocks(module: Module, name: str | None) -> list[Block]:
    return [block for function in module.reached(name) for block in function.blocks.values()]


def _depth(blocks: Sequence[Block]) -> int:
    inner = ((op.name in _LOOPS) + _depth(op.regions) for block in blocks for op in block.ops)
    return max(inner, default=0)


def _acquires(op: Op) -> bool:
    return not {"acquire", "acq_rel"}.isdisjoint(op.words) or op.attrs.get("isVolatile") is True


def _part(deadline: float, share: float) -> float:
    """When so much of the time that is left will have passed."""
    now = time.monotonic()
    return now + share * (deadline - now)


def _answer(attempt: Callable[[], Proof]) -> Proof:
    try:
        return attempt()
    except OutOfTime:
        return OUT_OF_TIME
    except TooLarge:
        return Proof("inconclusive", f"{TooLarge.WHAT} is not modelled")
    except Unmodelled as refusal:
        return Proof("inconclusive", str(refusal), summary=f"{refusal.problem} is not modelled")


def _proved(reference: Symbolic, solver: Solver) -> Proof:
    if not reference.record.cuts:
        return Proof("proved")
    if solver.model() is None:
        return Proof("inconclusive", f"no defined run has loops of only {reference.unroll} trips")
    return Proof("proved", bound=reference.unroll)


def _unproved(claim: Claim) -> Proof:
    start = "no counterexample was confirmed, and no proof found that"
    return Proof(
        "inconclusive", f"{start} {claim.text(with_place=True)}", summary=f"{start} {claim.text(with_place=False)}"
    )


class _Pair:
    """A function and its rewrite."""

    def __init__(self, before: Module, after: Module, name: str | None) -> None:
        check_signatures(before, after, name)
        self.before = before
        self.after = after
        self.function = before.kernel(name)
        self.names = self.function.name, counterpart(self.function.name, after)
        old, new = _blocks(before, self.names[0]), _blocks(after, self.names[1])
        self.depths = _depth(old), _depth(new)
        self.ops = list(walk(old + new))

    def clocked(self) -> set[str]:
        """After an acquire, even a buffer that the kernel only reads may hold what another kernel has written."""
        parameters = self.function.parameters
        found = {parameters[at].name for at in written_parameters(self.before, self.names[0])}
        found |= {parameters[at].name for at in written_parameters(self.after, self.names[1])}
        if any(map(_acquires, self.ops)):
            found |= {each.name for each in parameters if each.type.kind == "pointer" or each.type.window}
        if any(op.name in ("tt.assert", "tt.print") for op in self.ops):
            found.add(REPORTS)
        return found

    def unroll_of_after(self, unroll: int | None) -> int | None:
        """A trip may have been peeled, or a loop nest flattened into one loop."""
        if unroll is None:
            return None
        before, after = self.depths
        return unroll ** (min(before, 2) if before > after else 1) + 1


class _Conditions:
    """What must hold for a proof: by induction, or with loops unrolled. Raises `OutOfTime` and `Unmodelled`."""

    def __init__(self, pair: _Pair, unroll: int | None, deadline: float) -> None:
        clocked = pair.clocked()
        self.reference = Symbolic(clocked, deadline, strict=True, unroll=unroll)
        self.reference.run(pair.before, pair.names[0])
        self.solver = Solver(self.reference, deadline)
        rewritten = Rewritten(clocked, self.reference, self.solver, pair.unroll_of_after(unroll))
        self._unpaired: Unpaired | None = None
        self._claims: list[tuple[Claim, Term]] = []
        try:
            rewritten.run(pair.after, pair.names[1], [each.name for each in pair.function.parameters])
        except Unpaired as unpaired:
            self._unpaired = unpaired
        else:
            self._claims = list(rewritten.claims())

    def hold(self) -> bool:
        return self._unpaired is None and self.solver.proves(z3.And([term for _, term in self._claims]))

    def doubts(self) -> Iterator[tuple[Claim, Term]]:
        """Each claim that has no proof, and when it is false."""
        if self._unpaired:
            yield Claim.paired("loop", self._unpaired.op), self._unpaired.doubt
        for claim, term in self._claims:
            if not self.solver.proves(term):
                yield claim, z3.Not(term)


class _Search:
    """Concrete runs of a pair."""

    def __init__(self, pair: _Pair) -> None:
        self._pair = pair
        self._samples = Samples(pair.before, pair.after, pair.names)
        self.seen_defined = False

    def _refutation(self, inputs: Inputs, deadline: float, work: int) -> Proof | None:
        """Raises `TooLong` if BEFORE is."""
        pair = self._pair
        try:
            baseline = Baseline(pair.before, pair.names[0], inputs, work=work, deadline=deadline)
        except TooLong:
            raise
        except (Undefined, Unmodelled):
            return None
        self.seen_defined = True
        with contextlib.suppress(Undefined, Unmodelled):
            if shown := baseline.difference(pair.after):
                return Proof("refuted", shown, inputs)
        return None

    def among(self, witnesses: Iterable[Inputs], deadline: float) -> Proof | None:
        for inputs in witnesses:
            with contextlib.suppress(TooLong):
                if refuted := self._refutation(inputs, deadline, WORK + _WORK_FOR_EACH_OP * len(self._pair.ops)):
                    return refuted
        return None

    def among_samples(self, count: int, deadline: float) -> Proof | None:
        """Until there have been `count`. The first must be short, so that one does not take the time of many."""
        while self._samples.count < count and time.monotonic() < deadline:
            inputs = next(self._samples)
            work = WORK // 10 + _WORK_FOR_EACH_OP * len(self._pair.ops)
            try:
                if refuted := self._refutation(inputs, deadline, work * (1 + self._samples.count // _FIRST_TRIALS)):
                    return refuted
            except TooLong:
                self._samples.too_long(inputs)
        return None


def _unless_vacuous(proof: Proof, solver: Solver, search: _Search, deadline: float) -> Proof:
    """Anything can be proved of a BEFORE that is never defined. One defined run shows that it is not such."""
    if search.seen_defined or solver.assumes_nothing():
        return proof
    with contextlib.suppress(OutOfTime):
        for inputs in solver.witnesses(z3.BoolVal(True)):
            if refuted := search.among([inputs], deadline):
                return refuted
            if search.seen_defined:
                return proof
        if solver.is_never_defined():
            return NEVER_DEFINED
    refuted = search.among_samples(_MORE_TRIALS, _part(deadline, 0.25))
    return refuted or (proof if search.seen_defined else replace(proof, detail=NO_DEFINED_RUN))


def _attempt(pair: _Pair, search: _Search, unroll: int | None, deadline: float) -> Proof:
    conditions = _Conditions(pair, unroll, deadline)
    solver = conditions.solver
    if conditions.hold():
        proof = _proved(conditions.reference, solver)
        return _unless_vacuous(proof, solver, search, deadline) if proof.result == "proved" else proof
    if refuted := search.among_samples(_MORE_TRIALS, _part(deadline, 0.5)):
        return refuted
    unproved = []
    for claim, doubt in conditions.doubts():
        if refuted := search.among(solver.witnesses(doubt), deadline):
            return refuted
        unproved.append(claim)
    return _unproved(unproved[0])


def _is_open(proof: Proof) -> bool:
    return proof.result == "inconclusive" and proof is not NEVER_DEFINED


def _decide(pair: _Pair, deadline: float, trips: int) -> Proof:
    search = _Search(pair)
    unrolls = trips > 0 and any(pair.depths)
    if refuted := search.among_samples(_FIRST_TRIALS, _part(deadline, 0.2)):
        return refuted
    proof = _answer(functools.partial(_attempt, pair, search, None, _part(deadline, 0.5 if unrolls else 0.75)))
    if _is_open(proof) and unrolls:
        # These come first, since many have longer loops than the unrolling covers.
        refuted = search.among_samples(_MORE_TRIALS, _part(deadline, 0.15))
        proof = refuted or _answer(functools.partial(_attempt, pair, search, trips, deadline))
    if _is_open(proof):
        return search.among_samples(_ALL_TRIALS, deadline) or proof
    return proof


def prove(
    before: Module, after: Module, name: str | None = None, *, seconds: float = SECONDS, trips: int = TRIPS
) -> Proof:
    """Wherever BEFORE is defined: is AFTER defined too, does it read only what BEFORE reads, leave the same memory and
    results, and keep the atomics, fences, assertions and prints? Undefined lanes may become anything.

    Raises `ValueError` if the signatures differ, and its subclass `Unreadable` if a function is missing or refused.
    """
    deadline = time.monotonic() + seconds
    proof = _decide(_Pair(before, after, name), deadline, trips)
    return replace(proof, preconditions=_preconditions(before, name))


def solve(
    before: Module, after: Module, name: str | None = None, *, seconds: float = SECONDS, unroll: int | None = None
) -> Proof:
    """One attempt of `prove` with no concrete run, so it refutes nothing. It is for testing the encoding."""

    def attempt() -> Proof:
        conditions = _Conditions(_Pair(before, after, name), unroll, time.monotonic() + seconds)
        if conditions.hold():
            return _proved(conditions.reference, conditions.solver)
        return Proof("inconclusive", "a condition of the proof fails")

    return _answer(attempt)


def _masked_lane(module: Module, name: str | None, place: str, inputs: Inputs, deadline: float) -> str | None:
    with contextlib.suppress(Undefined, Unmodelled):
        run = run_on(module, name, inputs, strict=True, deadline=deadline)
        if not (run.undefined or run.failed or run.choice):
            return run.masked_off.get(place)
    return None


def _attempt_mask(module: Module, name: str | None, line: int, unroll: int | None, deadline: float) -> Proof:
    run = Symbolic(written_names(name, module), deadline, strict=True, unroll=unroll)
    run.run(module, name)
    solver = Solver(run, deadline)
    steps = [each for each in run.record.steps if each.op.line == line]
    doubt = z3.Or([z3.And(each.at.path, z3.Not(each.active)) for each in steps])
    if solver.model(doubt) is None:
        if not run.record.cuts and solver.model() is None:
            return Proof("inconclusive", "the kernel is undefined on every input")
        return _proved(run, solver)
    for inputs in solver.witnesses(doubt):
        if shown := _masked_lane(module, name, steps[0].op.place, inputs, deadline):
            return Proof("refuted", shown, inputs)
    return Proof("inconclusive", "no counterexample was confirmed, and no proof found")


def prove_masks(
    module: Module, name: str | None = None, *, seconds: float = SECONDS, trips: int = TRIPS
) -> dict[int, Proof]:
    """For each masked access, by its line: under the guard of its path, is the mask true on every lane of every trip?

    `seconds` is for each of them.
    """
    run = Symbolic(written_names(name, module), math.inf, strict=True)
    run.run(module, name)
    unrolls = trips > 0 and _depth(_blocks(module, name)) > 0
    found = {}
    for line in sorted({each.op.line for each in run.record.steps if each.access and each.access.mask}):
        deadline = time.monotonic() + seconds
        proof = _answer(
            functools.partial(_attempt_mask, module, name, line, None, _part(deadline, 0.7 if unrolls else 1))
        )
        if proof.result == "inconclusive" and unrolls:
            proof = _answer(functools.partial(_attempt_mask, module, name, line, trips, deadline))
        found[line] = replace(proof, preconditions=_preconditions(module, name))
    return found
