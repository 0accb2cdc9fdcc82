"""Asking Z3 under a kernel's preconditions, and turning its models into inputs."""

import time
from collections.abc import Iterator, Sequence

import z3

from .comparison import Inputs
from .symbolic import OutOfTime, Symbolic
from .syntax import Function
from .terms import Term, lane

_RANGES = (1 << 7, 1 << 10, 1 << 14)
_MAX_PROGRAMS = (2**31 - 1, 65535, 65535)


class Solver:
    """Knows that the reference run is defined, as far as it has been told."""

    def __init__(self, reference: Symbolic, function: Function, deadline: float) -> None:
        self._reference, self._deadline = reference, deadline
        self._tried: list[Inputs] = []
        known: list[Term] = []
        for axis, most in enumerate(_MAX_PROGRAMS):
            here, count = (reference.position(axis, count=each) for each in (False, True))
            known += [here >= 0, here < count, count <= most]
        for name, type_, divisor in function.parameters:
            if type_.kind == "integer" and type_.bits > 1 and divisor > 1:
                value = reference.arguments[name].data
                known.append(value & divisor - 1 == 0 if not divisor & divisor - 1 else z3.SRem(value, divisor) == 0)
        # Each holds for every lane and trip. The solver is told of the arbitrary one, and of the first and last lanes.
        every = z3.And([each.holds for each in reference.record.requirements])
        corners = [z3.substitute(every, *((lane(axis), z3.BitVecVal(end, 32)) for axis in range(4))) for end in (0, -1)]
        self._known = z3.simplify(z3.And(*known, every, *corners, *reference.record.cuts))

    def model(self, *claims: Term) -> z3.ModelRef | None:
        """None if the claims cannot all hold. Raises `OutOfTime`."""
        if z3.is_false(claim := z3.simplify(z3.And(claims))):
            return None
        solver = z3.SolverFor("QF_UFBV")
        solver.set(timeout=max(1, int(1000 * (self._deadline - time.monotonic()))))
        solver.add(claim, self._known)
        if (answer := solver.check()) == z3.unknown:
            raise OutOfTime
        return solver.model() if answer == z3.sat else None

    def proves(self, claim: Term) -> bool:
        return self.model(z3.Not(claim)) is None

    def witnesses(self, doubt: Term) -> Iterator[Inputs]:
        """Inputs on which `doubt` may be true, small ones first, since they are to be run."""
        reference = self._reference
        numbers = [
            each.data for each in reference.arguments.values() if each.type.kind == "integer" and each.type.bits > 8
        ]
        loaded = [each.found for each in reference.record.steps if each.found and each.found.type.kind == "integer"]
        numbers += [each.data for each in loaded if each.type.bits > 8 and not each.type.shape]
        grid = [reference.position(axis, count=True) for axis in range(3)]
        alone = [each == 1 for each in grid]
        limits: list[Sequence[Term]] = [[*alone, *(z3.ULE(each, most) for each in numbers)] for most in _RANGES]
        limits.append([*(each <= 8 for each in grid), *(z3.And(each >= -1024, each <= 1024) for each in numbers)])
        short = [
            z3.ULE(b[1].data - b[0].data, 8 * b[2].data) for each in reference.record.loops if (b := each.loop.bounds)
        ]
        for limit in (*limits, short, []):
            if (model := self.model(doubt, *limit)) is not None:
                fresh = [each for each in self._inputs(model) if each not in self._tried]
                self._tried += fresh
                yield from fresh

    def _inputs(self, model: z3.ModelRef) -> Iterator[Inputs]:
        def number(term: Term) -> int:
            value: Term = model.eval(term, model_completion=True)
            return int(z3.is_true(value)) if z3.is_bool(value) else value.as_signed_long()

        reference, memory = self._reference, {}
        scalars = {name: each for name, each in reference.arguments.items() if each.type.kind != "pointer"}
        arguments = {name: 3.0 if each.type.kind == "float" else number(each.data) for name, each in scalars.items()}
        program, grid = (
            tuple(number(reference.position(axis, count=each)) for axis in range(3)) for each in (False, True)
        )
        yield Inputs(arguments, program, grid)
        for step in reference.record.steps:
            if step.access and step.found and step.found.type.kind == "integer" and number(step.active):
                pointer = step.access.pointer
                if reference.arguments[pointer.base or ""].type.element == pointer.type.element:
                    memory.setdefault(pointer.base, {}).setdefault(number(pointer.data), number(step.found.data))
        if memory:
            yield Inputs(arguments, program, grid, memory)
