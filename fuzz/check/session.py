"""Running the user's script, and answering each launch that it makes."""

import contextlib
import math
import os
import select
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias, get_args

import numpy as np

from ...oracles import ttir
from ..observation import Build, Outcome, adapter_traceback
from ..runner.client import Worker
from ..runner.processes import how_it_ended
from ..runner.server import WORKER_MAIN
from ..targets.triton.launches.case import LaunchCase
from ..targets.triton.launches.examine import examine
from ..targets.triton.launches.sampling import sample
from ..targets.triton.launches.target import LAUNCH_TARGET, MAX_BYTES, id_of, verdicts_on
from ..triage.describing import Failing
from ..triage.harness_errors import UNJUDGED, Guard
from ..triage.pipeline import Pipeline
from ..verdicts import Failure, Verdict, worst
from ..worker import messages
from ..worker.launch_messages import Code, Compiled, Compiling, Crashed, Kernel, Launch, Skipped, Writes

_Message: TypeAlias = Compiling | Compiled | Crashed | Skipped | Launch

_COMPILE_PATIENCE = 10  # Real kernels take far longer to compile than generated ones.
_POLL_SECONDS = 0.2
_WHOSE = {"input": "your kernel", "system": "the compiler"}


@dataclass(frozen=True)
class Launched:
    """`sampled` is how many programs ran, if not all did. The launch's outputs are then incomplete."""

    kernel: str
    grid: tuple[int, ...]
    verdict: Verdict
    sampled: int | None = None


@dataclass
class Session:
    """The `pipeline` confirms and stores each failure. Without one, they are only listed."""

    worker: Worker
    say: Callable[[str], None]
    pipeline: Pipeline | None = None
    arch: int = 80
    blocks: int | None = None
    launches: list[Launched] = field(default_factory=list)
    failures: dict[str, Failure] = field(default_factory=dict)  # by ID
    incomplete: bool = False  # The script has gone on with outputs that a GPU would not have left.
    ending: str | None = None  # how the script failed, if it did
    _trials: dict[bytes, Writes] = field(default_factory=dict)  # since the last real launch, by digest

    def run(self, script: Path, arguments: Sequence[str]) -> None:
        ours, theirs = socket.socketpair()
        last_message = None
        with ours, tempfile.TemporaryDirectory(prefix="fencepost-") as cache:
            with theirs:
                process = self._start(script, arguments, theirs.fileno(), cache)
            try:
                for last_message in self._messages(ours, process):
                    self._handle(last_message, ours)
                status = process.wait()
            finally:
                process.kill()
                process.wait()
        if isinstance(last_message, Compiling):
            self._blame_compiler(last_message.kernel)
        self.ending = how_it_ended(status) if status else None

    def _start(self, script: Path, arguments: Sequence[str], descriptor: int, cache: str) -> subprocess.Popen[bytes]:
        environment = self.worker.environment
        loader = [environment.python, WORKER_MAIN, WORKER_MAIN.with_name("launching.py"), descriptor, os.getpid()]
        command = [str(part) for part in (*loader, self.arch, MAX_BYTES, script, *arguments)]
        variables = environment.process_variables(self.worker.system) | {"TRITON_CACHE_DIR": cache}
        return subprocess.Popen(command, pass_fds=[descriptor], env=variables)

    def _messages(self, line: socket.socket, process: subprocess.Popen[bytes]) -> Iterator[_Message]:
        """A process that the script has started may keep the line open after the script has ended."""
        seconds_left = math.inf
        with contextlib.suppress(EOFError, ConnectionError):
            while seconds_left > 0:
                has_message, _, _ = select.select([line], [], [], _POLL_SECONDS)
                if has_message:
                    message = messages.receive(line, *get_args(_Message))
                    seconds_left = (
                        _COMPILE_PATIENCE * self.worker.timeout if isinstance(message, Compiling) else math.inf
                    )
                    yield message
                elif process.poll() is None:
                    seconds_left -= _POLL_SECONDS
                else:
                    return
            process.kill()

    def _handle(self, message: _Message, line: socket.socket) -> None:
        match message:
            case Launch():
                messages.send(line, self._answer(message))
            case Crashed(kernel):
                self._blame_compiler(kernel)
            case Skipped(name, grid, reason):
                self._record(Launched(name, tuple(grid), Verdict("inconclusive", reason)))
                self.incomplete = True

    def _case(self, kernel: Kernel, grid: Sequence[int], arguments: Sequence[Any], buffers: Any = ()) -> LaunchCase:
        given = tuple(ttir.Pointer(*argument) if isinstance(argument, list) else argument for argument in arguments)
        return LaunchCase(
            kernel["name"], kernel["ttir"], kernel["options"], self.arch, tuple(grid), given, dict(buffers)
        )

    def _guard(self, case: LaunchCase) -> contextlib.AbstractContextManager[Guard | None]:
        return self.pipeline.errors.guard(LAUNCH_TARGET, case) if self.pipeline else contextlib.nullcontext()

    def _blame_compiler(self, kernel: Kernel) -> None:
        """The compiler failed inside the script. A fresh worker says whether it does so on the kernel alone."""
        case = self._case(kernel, grid=[0], arguments=[0] * _parameter_count(kernel["ttir"]))
        with self._guard(case) as guard:
            observation = self.worker.observe(LAUNCH_TARGET.render(case))
            if guard:
                guard.check_adapter(adapter_traceback(observation))
            verdict = worst(verdicts_on(case, observation, ()))
            if verdict.result != "pass":
                self._record(Launched(case.name, (), self._triaged(case, verdict)))

    def _answer(self, launch: Launch) -> Writes:
        """An autotuner tries each configuration and then launches one of them, which need not be judged again."""
        case = self._case(launch.kernel, launch.grid, launch.arguments, launch.buffers)
        digest = LAUNCH_TARGET.render(case).digest
        if digest not in self._trials:
            self._trials[digest] = _writes(case.buffers, self._results_of(case, launch.code))
        if launch.is_trial:
            return Writes([])
        writes = self._trials[digest]
        self._trials.clear()
        return writes

    def _results_of(self, case: LaunchCase, code: Code) -> Mapping[str, np.ndarray]:
        """What the launch leaves in the buffers, as far as that is known."""
        with self._guard(case):
            return self._judge(replace(case, programs=sample(case, self.blocks)), Outcome("returned", code)) or {}
        self._record(Launched(case.name, case.grid, UNJUDGED))
        self.incomplete = True
        return {}

    def _judge(self, case: LaunchCase, load: Outcome) -> Mapping[str, np.ndarray] | None:
        examined = examine(case, load)
        verdicts = verdicts_on(case, (Build(load, ()),), examined.verdicts)
        blames_kernel = any(verdict.failure and verdict.failure.blame == "input" for verdict in verdicts)
        if blames_kernel and self.incomplete and examined.steered:
            verdict = Verdict("inconclusive", "a fault that may come from the incomplete outputs of an earlier launch")
        else:
            verdict = worst([self._triaged(case, verdict) for verdict in verdicts])
        sampled = None if case.programs is None else len(case.programs)
        self._record(Launched(case.name, case.grid, verdict, sampled))
        if sampled or examined.results is None or verdict.failure:
            self.incomplete = True
        return examined.results

    def _triaged(self, case: LaunchCase, verdict: Verdict) -> Verdict:
        if verdict.failure is None:
            return verdict
        id_ = id_of(case, verdict.failure)
        if self.pipeline and id_ not in self.failures:
            triaged = self.pipeline.from_check(Failing(LAUNCH_TARGET, self.worker, case, verdict.failure))
            if triaged.failure is None:
                return triaged
        self.failures.setdefault(id_, verdict.failure)
        return verdict

    def _record(self, launch: Launched) -> None:
        self.launches.append(launch)
        verdict = launch.verdict
        line = f"{verdict.result:12} {launch.kernel}{list(launch.grid)}"
        if launch.sampled:
            total = math.prod(launch.grid)
            line += f" (sampled: {launch.sampled} edge blocks of {total} ran, so its outputs are incomplete)"
        if verdict.failure:
            line += f": {verdict.reason} in {_WHOSE[verdict.failure.blame]}: {verdict.failure.observed}"
        elif verdict.reason:
            line += f": {verdict.reason}"
        self.say(line)


def _writes(before: Mapping[str, np.ndarray], after: Mapping[str, np.ndarray]) -> Writes:
    """Of each buffer, the bytes from the first that differs to the last."""
    spans = []
    for name, content in after.items():
        changed = np.flatnonzero(content != before[name])
        if len(changed):
            spans.append((name, int(changed[0]), content[changed[0] : changed[-1] + 1]))
    return Writes(spans)


def _parameter_count(text: str) -> int:
    try:
        return len(ttir.read(text).kernel().parameters)
    except ttir.Unreadable:
        return 0
