"""Whether a function's IR does what a specification says, for all inputs and all choices of undef."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import z3

from .lowerings import lowering
from .machine import Machine
from .memory import Pointer, Region, Scalar, Semantics, value_of
from .paths import Fault, Path
from .reader import parse
from .syntax import Outside
from .words import TRUE, Word, any_of, both, compare, extract

_SOLVER_MS = 5000
# The Language Reference leaves the rest of an i20's last byte unspecified until LLVM 22, and has it zero after that.
_LAST_CLANG_WITH_OPEN_PADDING = 22


class Bits(NamedTuple):
    """What a region must hold in the end, from this bit on."""

    label: str
    region: str
    start: int
    word: Word


class Outcome(NamedTuple):
    """One path of the specification. `untouched` are (label, region, byte) that no store may reach."""

    values: Sequence[Bits]
    untouched: Sequence[tuple[str, str, int]] = ()
    condition: Word = TRUE


class Violation(NamedTuple):
    """`kind` is "undefined", "poison", "wrong" or "stray-store". `inputs` has the values of the named variables."""

    kind: str
    label: str
    description: str
    inputs: Mapping[str, int]
    out_of_bounds: Pointer | None = None  # where the access starts, if that is what is undefined


def _doubts(path: Path, outcomes: Sequence[Outcome], semantics: Semantics) -> Iterator[tuple[Word, str, str, Any]]:
    for fault in path.faults:
        yield both(path.condition, fault.condition), "undefined", "", fault
    for outcome in outcomes:
        here = both(path.condition, outcome.condition)
        for label, region, start, want in outcome.values:
            cells = path.regions[region].cells[start // 8 : -(-(start + want.bits) // 8)]
            found = value_of(cells, 8 * len(cells), semantics)
            if not isinstance(found, Scalar):
                raise Outside("a pointer among the results")
            got = extract(found.word, start % 8, want.bits)
            yield both(here, found.poison), "poison", label, f"{label} is poison"
            yield both(here, compare("ne", got, want)), "wrong", label, (got, want)
        for label, region, byte in outcome.untouched:
            if byte in path.regions[region].written:
                yield here, "stray-store", label, f"a store reaches {label}, which is another memory location"


def check(
    text: str,
    name: str,
    regions: Mapping[str, Region],
    outcomes: Sequence[Outcome],
    *,
    uninitialised: str = "undef",
    lowered: str = "emitted",
    foremost: Container[str] = (),
) -> Violation | None:
    """The function takes a pointer to each region. Raises `Outside`, also if the solver gives up.

    Of several violations, one with a `foremost` label is given.
    """
    module = parse(text)
    semantics = Semantics(uninitialised, pads_with_zeros=(module.clang_version or 0) > _LAST_CLANG_WITH_OPEN_PADDING)
    paths = Machine(module, semantics, lowering(lowered, module)).run(name, regions)
    doubts = [
        each for path in paths for each in _doubts(path, outcomes, semantics) if not each[0].known or each[0].value
    ]
    if z3.is_false(anything := z3.simplify(any_of(*(each[0] for each in doubts)).term == 1)):
        return None
    solver = z3.SolverFor("QF_BV")
    solver.set(timeout=_SOLVER_MS)
    solver.add(anything)
    if (answer := solver.check()) == z3.unknown:
        raise Outside("a question that the solver does not answer in time")
    if answer == z3.unsat:
        return None
    model: Any = solver.model()

    def value(word: Word) -> int:
        return model.eval(word.term, model_completion=True).as_long()

    _, kind, label, about = min((each for each in doubts if value(each[0])), key=lambda each: each[2] not in foremost)
    inputs = {each.name(): model[each].as_long() for each in model if "!" not in each.name()}
    if isinstance(about, Fault):
        return Violation(kind, label, about.cause, inputs, about.out_of_bounds)
    description = about if isinstance(about, str) else f"{label} may be {value(about[0]):#x}, not {value(about[1]):#x}"
    return Violation(kind, label, description, inputs)
