"""A kernel's own faults in one launch, by the meaning of its TTIR."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from .domain import Undefined
from .execution import TooLong
from .fillings import faults_of_undefined
from .races import Policy, races
from .syntax import Module
from .trace import Fault, Rule
from .watched import Launch, Watched, watch

GRID_LIMITS = (2**31 - 1, 65535, 65535)
"""CUDA's, on every device that Triton supports."""


@dataclass(frozen=True)
class Inspection:
    run: Watched  # the reference for the compiled code, unless it has `stopped`
    faults: Sequence[Fault] = ()
    doubtful: Sequence[Fault] = ()  # These depend on unknown bytes.


def grid_fault(module: Module, grid: Sequence[int]) -> Fault | None:
    """Its place is where the kernel first asks for its position on that axis."""
    for axis, extent, limit in zip("xyz", grid, GRID_LIMITS, strict=False):
        if extent > limit:
            asking = (op for op in module.ops() if op.name == "tt.get_program_id" and op.words[0] == axis)
            op = next(asking, module.kernel().entry.ops[-1])
            description = f"the grid of the kernel at {op.place} has {extent} programs on axis {axis}"
            return Fault("crash", op.place, f"{description}, and CUDA allows {limit}", (), op.source_line, Rule.GRID)
    return None


def _faults(
    launch: Launch, run: Watched, policy: Policy, is_excused: Callable[[Fault], bool], *, distrust: bool
) -> list[Fault]:
    def shown_by(one: Watched) -> list[Fault]:
        race = next((fault for fault in races(one.events, policy) if not is_excused(fault)), None)
        return [*one.faults.values(), race] if race else [*one.faults.values()]

    faults = shown_by(run)
    if not faults and not isinstance(run.stopped, TooLong):
        faults = list(faults_of_undefined(launch, run, distrust=distrust))
    synchronises = any(event.atomic and event.atomic.semantics != "relaxed" for event in run.events)
    if faults or run.stopped or not synchronises or len(launch.chosen) == 1:
        return faults
    # An acquire that nothing forces to read from its release happens to do so in launch order.
    backwards = watch(replace(launch, programs=launch.chosen[::-1], max_work=4 * run.work), distrust=distrust)
    return [] if backwards.stopped else shown_by(backwards)


def inspect(launch: Launch, policy: Policy, is_excused: Callable[[Fault], bool] = lambda race: False) -> Inspection:
    """`is_excused` says whether something that the TTIR does not show prevents a race."""
    if launch.is_cuda and (fault := grid_fault(launch.module, launch.grid)):
        return Inspection(Watched([], stopped=Undefined(fault.description)), [fault])
    run = watch(launch)
    faults = _faults(launch, run, policy, is_excused, distrust=False)
    is_undecided = run.stopped and not run.faults and not isinstance(run.stopped, TooLong)
    if run.sources and (is_undecided or (faults and run.open_writers)):
        # In practice an undefined lane is zero. With that the run can go on, and leaves outputs that a script can use.
        run = watch(launch, {})
        run.doubts.append("an undefined value, which was taken to be zero, may decide what it does")
        faults = faults or _faults(launch, run, policy, is_excused, distrust=False)
    if not faults or not run.read_unknown:
        return Inspection(run, faults)
    # The bytes that an earlier launch would have left may be any. A fault is certain if it shows all the same.
    involved = {program for fault in faults for program in fault.programs}
    if not run.waited and not any(event.atomic for event in run.events):
        launch = replace(launch, programs=[program for program in launch.chosen if program in involved])
    certain = _faults(launch, watch(launch, distrust=True), policy, is_excused, distrust=True)
    return Inspection(run, certain, () if certain else faults)
