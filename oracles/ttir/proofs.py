"""Proofs over all arguments, trips and lanes. No counterexample is given before a concrete run has confirmed it."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import z3

from .comparison import Inputs, difference, run_on
from .domain import Undefined
from .refinement import Claim, Rewritten, Unpaired
from .solver import Solver
from .symbolic import OutOfTime, Symbolic, written_names
from .syntax import Block, Module, Unmodelled
from .terms import Term

__all__ = ["Proof", "prove", "prove_masks"]

SECONDS = 30.0
TRIPS = 3


@dataclass(frozen=True)
class Proof:
    """`detail` is what goes wrong on `inputs`, or why there is no answer. `bound` limits a proof's trips."""

    result: Literal["proved", "refuted", "inconclusive"]
    detail: str = ""
    inputs: Inputs | None = None
    bound: int | None = None
    preconditions: tuple[str, ...] = ()
    summary: str = ""  # Where `detail` names a place, the same without it, so that like answers are counted together.

    def __str__(self) -> str:
        if self.result == "proved":
            return "proved" + (f" by unrolling, for loops of up to {self.bound} trips only" if self.bound else "")
        given = f" with {self.inputs}" if self.inputs and str(self.inputs) else ""
        return f"{self.result}{given}: {self.detail}"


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
        *hints,
    )


def _depth(blocks: Sequence[Block]) -> int:
    inner = ((op.name in ("scf.for", "scf.while")) + _depth(op.regions) for block in blocks for op in block.ops)
    return max(inner, default=0)


def _refuted(solver: Solver, doubt: Term, confirm: Callable[[Inputs], str | None]) -> Proof | None:
    for inputs in solver.witnesses(doubt):
        with contextlib.suppress(Undefined, Unmodelled):
            if shown := confirm(inputs):
                return Proof("refuted", shown, inputs)
    return None


def _decide(attempt: Callable[[int | None, float], Proof], loops: bool, seconds: float, trips: int) -> Proof:
    """With the induction variable symbolic, and failing that by unrolling."""
    proof, deadline = Proof("inconclusive"), time.monotonic() + seconds
    for unroll in (None, trips) if loops and trips else (None,):
        try:
            share = 0.7 if loops and trips and unroll is None else 1
            proof = attempt(unroll, time.monotonic() + share * (deadline - time.monotonic()))
        except OutOfTime:
            proof = Proof("inconclusive", "the solver ran out of time")
        except Unmodelled as refusal:
            proof = Proof("inconclusive", str(refusal), summary=f"{refusal.problem} is not modelled")
        if proof.result != "inconclusive":
            break
    return proof


def _proved(reference: Symbolic, solver: Solver) -> Proof:
    if reference.record.cuts and solver.model() is None:
        return Proof("inconclusive", f"no defined run has loops of only {reference.unroll} trips")
    return Proof("proved", bound=reference.unroll if reference.record.cuts else None)


def _unproved(claim: Claim) -> Proof:
    start = "no counterexample was confirmed, and no proof found that"
    return Proof(
        "inconclusive", f"{start} {claim.text(with_place=True)}", summary=f"{start} {claim.text(with_place=False)}"
    )


def prove(
    before: Module, after: Module, name: str | None = None, *, seconds: float = SECONDS, trips: int = TRIPS
) -> Proof:
    """Wherever BEFORE is defined, does AFTER read only what it reads, leave the same memory, and keep its atomics and
    fences? Undefined lanes may become anything. Raises `ValueError` if the kernels' parameters differ.
    """
    function = before.kernel(name)
    names = [each.name for each in function.parameters]
    if [each.type for each in function.parameters] != [each.type for each in after.kernel(name).parameters]:
        raise ValueError(f"@{function.name} has other parameters in AFTER")
    written, depth = (
        written_names(name, before, after),
        max(_depth([*f.blocks.values()]) for f in before.functions.values()),
    )

    def attempt(unroll: int | None, deadline: float) -> Proof:
        reference = Symbolic(written, deadline, strict=True, unroll=unroll)
        reference.run(before, name)
        solver = Solver(reference, function, deadline)
        # A loop nest may have been flattened into one loop.
        flattened = depth > max(_depth([*each.blocks.values()]) for each in after.functions.values())
        rewritten = Rewritten(
            written, reference, solver, unroll and (unroll ** min(depth, 2) if flattened else unroll) + 1
        )

        def doubts() -> Iterator[tuple[Claim, Term]]:
            try:
                rewritten.run(after, name, names)
            except Unpaired as unpaired:
                yield Claim("the loop", unpaired.op, "has its like in BEFORE"), unpaired.doubt
                return
            claims = list(rewritten.claims())
            if not solver.proves(z3.And([term for _, term in claims])):
                yield from ((claim, z3.Not(term)) for claim, term in claims if not solver.proves(term))

        unproved = []
        for claim, doubt in doubts():
            if refuted := _refuted(solver, doubt, lambda inputs: difference(before, after, inputs, name)):
                return refuted
            unproved.append(claim)
        if unproved:
            return _unproved(unproved[0])
        return _proved(reference, solver)

    loops = any(op.name in ("scf.for", "scf.while") for each in (before, after) for op in each.ops())
    return replace(_decide(attempt, loops, seconds, trips), preconditions=_preconditions(before, name))


def prove_masks(
    module: Module, name: str | None = None, *, seconds: float = SECONDS, trips: int = TRIPS
) -> dict[int, Proof]:
    """For each masked access, by its line: under the guard of its path, is the mask true on every lane of every trip?

    `seconds` is for each of them.
    """
    function, written = module.kernel(name), written_names(name, module)

    def explored(unroll: int | None, deadline: float) -> Symbolic:
        run = Symbolic(written, deadline, strict=True, unroll=unroll)
        run.run(module, name)
        return run

    def confirm(place: str, inputs: Inputs) -> str | None:
        run = run_on(module, name, inputs, strict=True)
        return None if run.doubts else run.masked_off.get(place)

    def attempt(line: int, unroll: int | None, deadline: float) -> Proof:
        run = explored(unroll, deadline)
        solver, steps = Solver(run, function, deadline), [each for each in run.record.steps if each.op.line == line]
        doubt = z3.Or([z3.And(each.at.path, z3.Not(each.active)) for each in steps])
        if solver.model(doubt) is None:
            return _proved(run, solver)
        refuted = _refuted(solver, doubt, lambda inputs: confirm(steps[0].op.place, inputs))
        return refuted or Proof("inconclusive", "no counterexample was confirmed, and no proof found")

    lines = {each.op.line for each in explored(None, np.inf).record.steps if each.access and each.access.mask}
    loops, preconditions = any(op.name in ("scf.for", "scf.while") for op in module.ops()), _preconditions(module, name)
    return {
        line: replace(
            _decide(lambda *a, line=line: attempt(line, *a), loops, seconds, trips), preconditions=preconditions
        )
        for line in sorted(lines)
    }
