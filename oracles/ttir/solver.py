"""Asking Z3 under a kernel's preconditions, and turning its models into inputs."""

import time
from collections.abc import Iterator, Sequence

import z3

from .symbolic import OutOfTime, Symbolic
from .terms import Term, flat_index, lane, simplified, start_of, symbols
from .trial import Inputs

_RANGES = (1 << 7, 1 << 10, 1 << 14)
_MAX_PROGRAMS = (2**31 - 1, 65535, 65535)
_MAX_RANK = 20
_MAX_SKEW = 1 << 16
_LONGEST_TIMEOUT = 2**31 - 1  # of Z3, in milliseconds


class Solver:
    """Knows that the reference run is defined, as far as it has been told."""

    def __init__(self, reference: Symbolic, deadline: float) -> None:
        self._reference = reference
        self._deadline = deadline
        self._tried: list[Inputs] = []
        in_grid: list[Term] = []
        for axis, most in enumerate(_MAX_PROGRAMS):
            here = reference.position(axis, count=False)
            count = reference.position(axis, count=True)
            in_grid += [here >= 0, here < count, count <= most]
        record = reference.record
        self._launched = z3.And(*in_grid, *record.cuts)
        # Each holds for every lane and trip. The solver is told of the arbitrary one, and of the first and last lanes.
        self._defined = z3.And(*(each.holds for each in record.requirements), *record.assumed_of_hints)
        corners = [
            z3.substitute(self._defined, *((lane(axis), z3.BitVecVal(end, 32)) for axis in range(4))) for end in (0, -1)
        ]
        self._known = simplified(z3.And(self._launched, self._defined, *corners))

    def _is_satisfiable(self, solver: z3.Solver) -> bool:
        self._reference.check_time()
        solver.set(timeout=int(min(_LONGEST_TIMEOUT, max(1, 1000 * (self._deadline - time.monotonic())))))
        if (answer := solver.check()) == z3.unknown:
            raise OutOfTime
        return answer == z3.sat

    def model(self, *claims: Term) -> z3.ModelRef | None:
        """None if the claims cannot all hold. Raises `OutOfTime`, as all that follow do."""
        self._reference.check_time()
        if z3.is_false(claim := simplified(z3.And(claims))):
            return None
        solver = z3.SolverFor("QF_UFBV")
        solver.add(claim, self._known)
        return solver.model() if self._is_satisfiable(solver) else None

    def proves(self, claim: Term) -> bool:
        return self.model(z3.Not(claim)) is None

    def first_proved(self, claims: Sequence[Term]) -> int | None:
        """The position of one that holds. One that is plainly true spares the others the solver."""
        for at, claim in enumerate(claims):
            self._reference.check_time()
            if z3.is_true(simplified(claim)):
                return at
        return next((at for at, claim in enumerate(claims) if self.proves(claim)), None)

    def assumes_nothing(self) -> bool:
        """Whether the reference is defined on every input, as far as the encoding can tell."""
        return z3.is_true(simplified(self._defined))

    def is_never_defined(self) -> bool:
        """Whether every input has some lane, on some trip, that makes the reference undefined."""
        if self.model() is None:
            return True
        trips = [each.inside.trips[-1] for each in self._reference.record.loops]
        solver = z3.Solver()
        solver.add(self._launched, z3.ForAll([*map(lane, range(_MAX_RANK)), *trips], self._defined))
        return not self._is_satisfiable(solver)

    def witnesses(self, doubt: Term) -> Iterator[Inputs]:
        """Inputs on which `doubt` may be true, small ones first, since they are to be run."""
        reference = self._reference
        values = [*reference.arguments.values(), *(each.found for each in reference.record.steps if each.found)]
        numbers = [x.data for x in values if x.type.kind == "integer" and x.type.bits > 8 and not x.type.shape]
        grid = [reference.position(axis, count=True) for axis in range(3)]
        alone = [each == 1 for each in grid]
        limits: list[Sequence[Term]] = [[*alone, *(z3.ULE(each, most) for each in numbers)] for most in _RANGES]
        limits.append([*(each <= 8 for each in grid), *(z3.And(each >= -1024, each <= 1024) for each in numbers)])
        bounds = [each.loop.bounds for each in reference.record.loops if each.loop.bounds]
        short = [z3.ULE(end.data - start.data, 8 * step.data) for start, end, step in bounds]
        mentioned = symbols(doubt)
        placed = [name for name in reference.arguments if str(start_of(name)) in mentioned]
        for limit in (*limits, short, []):
            if (model := self.model(doubt, *limit)) is not None:
                fresh = [each for each in self._inputs(model, placed) if each not in self._tried]
                self._tried += fresh
                yield from fresh

    def _inputs(self, model: z3.ModelRef, placed: Sequence[str]) -> Iterator[Inputs]:
        """First with the usual memory, then with the model's. `placed` are the pointers whose address matters."""

        def number(term: Term) -> int:
            value: Term = model.eval(term, model_completion=True)
            return int(z3.is_true(value)) if z3.is_bool(value) else value.as_signed_long()

        reference = self._reference
        arguments: dict[str, int | float] = {}
        memory: dict[str, dict[int, int]] = {}
        for name, x in reference.arguments.items():
            if x.type.kind != "pointer" and not x.type.shape:
                arguments[name] = 3.0 if x.type.kind == "float" else number(x.data)
            elif x.type.kind == "integer":
                memory[name] = {number(flat_index(x.type.shape)) * x.type.bytes: number(x.data)}
        program = tuple(number(reference.position(axis, count=False)) for axis in range(3))
        grid = tuple(number(reference.position(axis, count=True)) for axis in range(3))
        skews = {}
        for name in placed:
            address = number(start_of(name)) % _MAX_SKEW
            if skew := address - address % reference.arguments[name].type.pointee.bytes:
                skews[name] = skew
        yield Inputs(arguments, program, grid, skews=skews)
        for step in reference.record.steps:
            if step.access and step.found and step.found.type.kind == "integer" and number(step.active):
                pointer = step.access.pointer
                base = pointer.base or ""
                if reference.arguments[base].type.element == pointer.type.element:
                    offset = number(pointer.data) + skews.get(base, 0)
                    memory.setdefault(base, {}).setdefault(offset, number(step.found.data))
        if memory:
            yield Inputs(arguments, program, grid, memory, skews=skews)
