"""A kernel's accesses under an assumption on how its launch grows, and asking the solver about them."""

import time
from collections.abc import Mapping, Sequence

import z3

from ..domain import Value
from ..interpreter import Interpreter
from ..symbolic import OutOfTime
from ..syntax import Module, Unmodelled
from .formulas import Growth, Sizes
from .numbers import Number, Term
from .unbounded import PROGRAM, PROGRAMS, Site, Unbounded, applications

_MEMORY_MB = 2000


def _variable(name: str) -> Term:
    return z3.Int(f"argument {name}")


class Model:
    """`names` are those of the kernel's parameters. Raises `Unmodelled` and `OutOfTime`."""

    def __init__(self, module: Module, names: Sequence[str], most: int, deadline: float) -> None:
        self.module = module
        self._deadline = deadline
        function = module.kernel()
        if any(each.type.window or each.type.shape for each in function.parameters):
            raise Unmodelled(function.line, "a descriptor as a kernel's parameter")
        self.parameters = dict(zip(names, function.parameters, strict=True))
        domain = Unbounded(most, deadline)
        arguments = []
        for name, parameter in self.parameters.items():
            type_ = parameter.type
            if type_.bits == 1:
                arguments.append(Value(type_, Number(_variable(name) != 0, 1)))
            elif type_.kind == "integer":
                arguments.append(Value(type_, Number(_variable(name), type_.bits)))
            else:
                base = name if type_.kind == "pointer" else None
                arguments.append(Value(type_, Number(z3.IntVal(0), type_.bits), base=base))
        Interpreter(module, domain).call(function, arguments)
        self.record = domain.record

    def used_slots(self) -> list[int | str]:
        """The axes of the grid, and the parameters, on which an address, a mask, a condition or a bound depends."""
        terms = [term for site in self.record.sites for term in (site.offset, site.active)]
        terms += [hazard.condition for hazard in self.record.hazards]
        used = {each.decl().name() for each in applications(*terms)}
        axes = [axis for axis in range(3) if {PROGRAM[axis].decl().name(), PROGRAMS[axis].decl().name()} & used]
        return [*axes, *(name for name in self.parameters if _variable(name).decl().name() in used)]

    def depends_on_data(self, site: Site) -> bool:
        names = (each.decl().name() for each in applications(site.offset, site.active))
        return any(name.startswith(("loaded!", "unknown!")) for name in names)

    def shared_out(self) -> set[str]:
        """The tensors of which each program takes a part that its number alone decides."""
        programs = {each.decl().name() for each in PROGRAM}
        return {
            site.base
            for site in self.record.sites
            if not self.depends_on_data(site) and programs & {each.decl().name() for each in applications(site.offset)}
        }

    def bound(self, term: Term, growth: Growth, sizes: Sizes) -> Term:
        """With the arguments and the grid of the launch that has these sizes."""
        grid = [*(formula.value(sizes) for formula in growth.grid), 1, 1]
        pairs = [(_variable(name), formula.value(sizes)) for name, formula in growth.integers.items()]
        pairs += zip(PROGRAMS, grid, strict=False)
        return z3.substitute(term, *((variable, z3.IntSort().cast(value)) for variable, value in pairs))

    def solve(self, condition: Term, growth: Growth, sizes: Sizes, seconds: float) -> z3.ModelRef | None:
        """A program, trip and lane for which the condition holds, or None. Raises `OutOfTime` if it is not known."""
        launched = [z3.And(here >= 0, here < count) for here, count in zip(PROGRAM, PROGRAMS, strict=True)]
        seconds = min(seconds, self._deadline - time.monotonic())
        if seconds <= 0:
            raise OutOfTime
        solver = z3.Solver()
        solver.set(timeout=max(1, int(1000 * seconds)), max_memory=_MEMORY_MB)
        solver.add(z3.simplify(self.bound(z3.And(condition, *launched, *self.record.facts), growth, sizes)))
        answer = solver.check()
        if answer == z3.unknown:
            raise OutOfTime
        return solver.model() if answer == z3.sat else None


def inside(site: Site, growth: Growth, sizes: Mapping[str, Term]) -> Term:
    """That the true offset lies within its tensor."""
    tensor = growth.tensors[site.base]
    return z3.And(site.offset >= 0, site.offset + site.size <= tensor.span(sizes) * tensor.element_bytes)
