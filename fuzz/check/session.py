"""Judging each launch that the user's script or tests make, and answering it."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...oracles import ttir
from ..observation import Build, Outcome, adapter_traceback
from ..runner.client import Worker
from ..targets.triton.launches.case import LaunchCase, Spans
from ..targets.triton.launches.examine import Examined, examine
from ..targets.triton.launches.target import LAUNCH_TARGET, id_of, verdicts_on
from ..targets.triton.machines import text_of
from ..triage.describing import Failing
from ..triage.harness_errors import UNJUDGED, Guard
from ..triage.pipeline import Pipeline
from ..verdicts import Failure, Verdict, worst
from ..worker.launch_memory import LARGE
from ..worker.launch_messages import (
    Answer,
    Compiled,
    Compiling,
    Crashed,
    Described,
    Effect,
    Kernel,
    Launch,
    Leak,
    NoModule,
    Repeated,
    Skipped,
)
from ..worker.launch_spans import spans_of
from .launched import Extent, Launched, Lines
from .script_process import Widener, run_script

_LEAST_EFFORT = 1 / 8  # for a launch whose results the script uses, however often its code has been judged
_TOKEN_EFFORT = 1e-6  # for one that is only timed, of code that has been judged: the suspect programs, or else one
_MAY_BE_OURS = "a fault that may come from the incomplete outputs of an earlier launch"
_STEERED_BY_UNKNOWN = "its addresses may depend on the incomplete outputs of an earlier launch"


@dataclass
class Session:
    """The `pipeline` confirms and stores each failure. Without one, they are only listed."""

    worker: Worker
    say: Callable[[str], None]
    pipeline: Pipeline | None = None
    arch: int | str = 80
    blocks: int | None = None
    on_launch: Callable[[LaunchCase, Described], None] | None = None  # It must not keep the case's buffers.
    after_script: Callable[[Widener], None] | None = None  # called while the script's Triton can still be asked
    is_excused: Callable[[str], bool] = lambda id_: False  # whether a saved finding leaves its test passing
    launches: list[Launched] = field(default_factory=list)
    extent: Extent = field(default_factory=Extent)
    failures: dict[str, Failure] = field(default_factory=dict)  # by ID
    ending: str | None = None  # how the script failed, if it did
    missing_module: str | None = None  # if that was why
    _saved_as: dict[str, str] = field(default_factory=dict)
    _times_judged: Counter[int] = field(default_factory=Counter)  # by the hash of the compiled code

    def __post_init__(self) -> None:
        self._lines = Lines(self.say)

    @property
    def incomplete(self) -> bool:
        """Whether the script has gone on with outputs that a GPU would not have left."""
        return any(launch.incomplete for launch in self.launches)

    def run(self, script: Path, arguments: Sequence[str]) -> None:
        self.ending = run_script(script, arguments, self.worker, self.arch, self, self.after_script)

    def tell(self, message: Compiling | Compiled | Skipped | Repeated | NoModule) -> None:
        match message:
            case Skipped(name, grid, reason):
                self._record(Launched(name, tuple(grid), Verdict("inconclusive", reason), incomplete=True))
            case Repeated():
                self.extent.repeats += 1
            case NoModule(name):
                self.missing_module = name

    def crashed(self, message: Crashed) -> Answer:
        """The compiler failed inside the script. A fresh worker says whether it does so on the kernel alone."""
        kernel = message.kernel
        case = self._case(kernel, grid=[0], arguments=[0] * _parameter_count(kernel["ttir"]))
        with self.guard(case) as guard:
            observation = self.worker.observe(LAUNCH_TARGET.render(case))
            if guard:
                guard.check_adapter(adapter_traceback(observation))
            verdict = worst(verdicts_on(case, observation, ()))
            if verdict.result != "pass":
                verdict = self.record_fault(case, verdict)
                self._record(Launched(case.name, (), verdict))
                return Answer([], self._findings_text(case, [verdict]))
        return Answer([])

    def launch(self, message: Launch, contents: Mapping[str, np.ndarray]) -> Answer:
        buffers = message.buffers
        case = replace(
            self._case(message.kernel, message.grid, message.arguments),
            buffers={buffer["name"]: _read_only(contents[buffer["name"]]) for buffer in buffers},
            unwritten={each["name"]: _pairs(each["unwritten"]) for each in buffers if len(each["unwritten"])},
            unknown={each["name"]: _pairs(each["unknown"]) for each in buffers if len(each["unknown"])},
            support={each["name"]: _pairs(each["touched"]) for each in buffers if each["size"] >= LARGE},
        )
        with self.guard(case):
            if self.on_launch:
                self.on_launch(case, message.described)
            return self._judge(case, message)
        self._record(Launched(case.name, case.grid, UNJUDGED, incomplete=True))
        everything = {name: [(0, len(buffer))] for name, buffer in case.buffers.items() if len(buffer)}
        return Answer(_effects((), everything, everything), incomplete=f"{case.name}: {UNJUDGED.reason}")

    def record_fault(self, case: LaunchCase, verdict: Verdict) -> Verdict:
        """Confirm and save the verdict's failure, if it has one. It counts as no launch."""
        if verdict.failure is None:
            return verdict
        id_ = id_of(case, verdict.failure)
        if self.pipeline and id_ not in self.failures:
            triaged = self.pipeline.from_check(Failing(LAUNCH_TARGET, self.worker, case, verdict.failure))
            if triaged.failure is None:
                return triaged
            self._saved_as[id_] = triaged.reason
        self.failures.setdefault(id_, verdict.failure)
        return verdict

    def _case(self, kernel: Kernel, grid: Sequence[int], arguments: Sequence[Any]) -> LaunchCase:
        given = tuple(ttir.Pointer(*argument) if isinstance(argument, list) else argument for argument in arguments)
        return LaunchCase(kernel["name"], kernel["ttir"], kernel["options"], self.arch, tuple(grid), given, {})

    def guard(self, case: LaunchCase) -> contextlib.AbstractContextManager[Guard | None]:
        return self.pipeline.errors.guard(LAUNCH_TARGET, case) if self.pipeline else contextlib.nullcontext()

    def _effort(self, launch: Launch) -> float:
        times = self._times_judged[hash(text_of(launch.code))]
        if times and launch.purpose != "result" and not launch.wants_outputs:
            return _TOKEN_EFFORT
        return max(_LEAST_EFFORT, 1 / (1 + times))

    def _judge(self, case: LaunchCase, launch: Launch) -> Answer:
        load = Outcome("returned", launch.code)
        effort = self._effort(launch)
        examined = examine(case, load, blocks=self.blocks, effort=effort, wanted=launch.wants_outputs, retry=True)
        self._times_judged[hash(text_of(launch.code))] += 1
        may_be_ours = launch.leak == Leak.SIZES or (launch.leak == Leak.DATA and examined.steered)
        verdicts = []
        for verdict in verdicts_on(case, (Build(load, ()),), examined.verdicts):
            if may_be_ours and verdict.failure and verdict.failure.blame == "input":
                verdicts.append(Verdict("inconclusive", f"{_MAY_BE_OURS}: {verdict.failure.observed}"))
            else:
                verdicts.append(self.record_fault(examined.case, verdict))
        gaps = tuple(examined.gaps)
        if may_be_ours or (case.unknown and examined.steered):
            gaps += (_STEERED_BY_UNKNOWN,)
        is_incomplete = any(examined.unknown.values())
        launched = Launched(
            case.name,
            case.grid,
            worst(verdicts),
            examined.sampled,
            gaps,
            examined.compared.judged,
            is_incomplete and launch.purpose != "trial",
            launch.described,
        )
        self._record(launched)
        return Answer(
            _effects(examined.changes, examined.written, examined.unknown),
            self._findings_text(examined.case, verdicts),
            f"{launched.name}: {_why_incomplete(launched, examined)}" if is_incomplete else "",
        )

    def _findings_text(self, case: LaunchCase, verdicts: Sequence[Verdict]) -> str:
        lines: dict[str, str] = {}  # by ID
        for verdict in verdicts:
            if verdict.failure:
                id_ = id_of(case, verdict.failure)
                line = Launched(case.name, case.grid, verdict).finding
                if id_ not in self._saved_as:
                    lines.setdefault(id_, line)
                elif not self.is_excused(self._saved_as[id_]):
                    lines.setdefault(id_, f"{line} (saved as {self._saved_as[id_]})")
        return "\n".join(lines.values())

    def _record(self, launch: Launched) -> None:
        self.launches.append(launch)
        self.extent.count(launch)
        self._lines.add(launch)


def _read_only(data: np.ndarray) -> np.ndarray:
    view = data.view()
    view.flags.writeable = False
    return view


def _pairs(spans: np.ndarray) -> list[tuple[int, int]]:
    return [(start, end) for start, end in spans.tolist()]


def _effects(changes: Sequence[tuple[str, int, np.ndarray]], written: Spans, unknown: Spans) -> list[Effect]:
    by_buffer = defaultdict(list)
    for name, start, data in changes:
        by_buffer[name].append((int(start), data))
    return [
        Effect(
            name=name,
            changes=by_buffer[name],
            written=spans_of(written.get(name, ())),
            unknown=spans_of(unknown.get(name, ())),
        )
        for name in sorted({*by_buffer, *written, *unknown})
    ]


def _why_incomplete(launch: Launched, examined: Examined) -> str:
    if launch.verdict.reason:
        return launch.verdict.reason
    if launch.sampled is not None and not examined.changes:
        return f"only {launch.sampled} of its blocks ran"
    return "it read the incomplete outputs of an earlier launch"


def _parameter_count(text: str) -> int:
    try:
        return len(ttir.read(text).kernel().parameters)
    except ttir.Unreadable:
        return 0
