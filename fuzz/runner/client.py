"""The driver's side of a worker: a request goes in and an observation comes out. A death is an ordinary outcome."""

import contextlib
import os
import re
import signal
import time
from collections.abc import Callable
from typing import Any, Self, cast

from ..errors import FatalError, HarnessError
from ..observation import Build, Needs, Observation, Outcome, Request
from ..target import Facts, System, Target
from ..worker import messages
from . import surveys
from .confirm import Launcher
from .environment import Environment
from .server import Abandoned, Lost, Server, ServerGone, Unavailable

__all__ = ["Abandoned", "Unavailable", "Worker", "Workers"]

_MOST_DEATHS = 3
# How the C library, Zig and Python say that a disk is full.
_DISK_FULL = re.compile("No space left on device|NoSpaceLeft|Disk quota exceeded|No usable temporary directory")


def _why_not_load_again(slow: Build) -> str | None:
    """For a build whose every load is dear."""
    if slow.runs[-1].status == "timed-out":
        return "an earlier input set ran out of time"
    # An abort may be how the program refuses an input.
    if sum(run.status == "died" and not run.died_of(signal.SIGABRT) for run in slow.runs) >= _MOST_DEATHS:
        return f"{_MOST_DEATHS} earlier input sets died"
    return None


class Worker:
    """One system in a process of its own. `abandon` is polled while waiting, and ends the wait with `Abandoned`.

    `warn`, by default `say`, is told if coverage was asked for and is off.
    """

    def __init__(
        self,
        system: System,
        environment: Environment,
        abandon: Callable[[], bool] = lambda: False,
        say: Callable[[str], None] = lambda text: None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        self.system = system
        self.environment = environment
        self.timeout = environment.timeout_for(system)  # for one step of the last build
        self.memory = environment.memory  # likewise
        # Arrays of the native blocks and Python branches first hit. Whoever asked for coverage takes them.
        self.blocks: list[Any] = []
        self.branches: list[Any] = []
        self.survey_seconds = 0.0
        self._can_warm = True
        self._surveys: dict[str, list[Any]] = {}
        self._abandon = abandon
        self._say = say
        self._warn = warn or say
        self._library = system.library
        self._address_space: int | None = environment.memory
        self.launcher = Launcher(system)
        self.server = Server(system, environment, self._library, abandon, say, self._warn)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def facts(self) -> Facts:
        return self.server.facts

    def facts_for(self, target: Target[Any]) -> Facts:
        """With the target's survey, if it has one."""
        if target.survey is None:
            return self.facts
        if target.name not in self._surveys:
            start = time.monotonic()
            self._surveys[target.name] = surveys.answers(target.survey, self.facts, self.system.adapter, self._survey)
            self.survey_seconds += time.monotonic() - start
        return {**self.facts, "survey": self._surveys[target.name]}

    def _survey(self, request: Request) -> Observation:
        self._say(f"recording valid calls of {self.system.title}, once for this build")
        needed = cast(Needs, request.builds[0]).get("seconds", 0)
        allowed = self.environment.timeout_for(self.system, slow=needed)
        try:
            observation = self.observe(request, haste=allowed / max(allowed, needed))  # `--timeout` is for cases.
        finally:
            self.refresh()
        if lost := sum(run.status == "died" for run in observation[0].runs):
            self._warn(f"{self.system.title} died in {lost} of the {len(request.inputs)} parts of its survey")
        return observation

    @property
    def release(self) -> str:
        return self.facts["release"]

    def close(self) -> None:
        self.launcher.close()
        self.server.close()

    def refresh(self) -> None:
        """Run the next request in a new process, free of any damage that earlier ones did."""
        self.server.kill_child()

    def observe(self, request: Request, haste: float = 1.0) -> Observation:
        """`haste` divides the time allowed for each step."""
        try:
            observation = tuple(self._build(request, cast(Needs, build), haste) for build in request.builds)
        except Abandoned:
            self.refresh()
            raise
        outcomes = (outcome for build in observation for outcome in build.outcomes)
        if self.server.is_armed and any(outcome.died_of(signal.SIGTRAP) for outcome in outcomes):
            self._warn(f"native coverage of {self.system.title} is off: it died of a trap, which may have been ours")
            self._library = None
            self._restart()
            return self.observe(request, haste)
        return observation

    def _restart(self) -> None:
        self.server.close()
        self.server = Server(self.system, self.environment, self._library, self._abandon, self._say, self._warn)

    def _build(self, request: Request, build: Needs, haste: float) -> Build:
        """After a death the program is loaded again, for the input sets that are left."""
        on_gpu = bool(build.get("gpu"))
        self.timeout = self.environment.timeout_for(self.system, gpu=on_gpu, slow=build.get("seconds", 0))
        memory = max(self.environment.memory, build.get("memory", 0))
        # GPU drivers reserve far more address space than they use. Resident memory is watched in any case.
        address_space = None if on_gpu else memory + build.get("address_space", 0)
        if (memory, address_space) != (self.memory, self._address_space):  # Also, an open device slows everything.
            self.refresh()
        self.memory, self._address_space = memory, address_space
        if self.server.is_warming or (build.get("warm") and self._can_warm and not self.server.is_warm):
            self.refresh()
            self.server.warm()
            if not self.server.is_warm:
                self._can_warm = False
                self._restart()
        program, *input_sets = request.frames
        result = self._load_and_run(build, program, input_sets, haste)
        while len(result.runs) < len(input_sets):
            if build.get("seconds") and (reason := _why_not_load_again(result)):
                untried = Outcome("broken", message=f"not run, since {reason}")
                result = Build(result.load, result.runs + (untried,) * (len(input_sets) - len(result.runs)))
                break
            rest = self._load_and_run(build, program, input_sets[len(result.runs) :], haste)
            result = Build(rest.load, result.runs + rest.runs)
        for outcome in result.outcomes:  # A full disk would pass for a crash of the compiler, and be confirmed too.
            if outcome.status != "returned" and _DISK_FULL.search(outcome.message + outcome.log):
                raise FatalError(f"{self.system.title} has no space for its files: free some, or set TMPDIR")
        return result

    def _load_and_run(self, build: Needs, program: bytes, input_sets: list[bytes], haste: float) -> Build:
        """One load, and as many of the input sets as the child lasts for: at least one, if there is one."""
        self._require_child()
        self.server.log.clear()
        try:
            load_message = messages.encode(messages.Load(build, len(input_sets)))
            self.server.send([load_message, program, *input_sets], self.timeout)
            load, is_spoilt = self._answer(haste)
        except Lost as lost:
            load = self.server.outcome_of_loss(lost, self.timeout)
            # A broken worker says nothing of the program, so the other input sets get another try.
            charged = input_sets[:1] if load.status == "broken" else input_sets
            return Build(load, (load,) * len(charged))
        runs = [] if load.status == "returned" else [load] * len(input_sets)
        try:
            while len(runs) < len(input_sets) and not is_spoilt:
                run, is_spoilt = self._answer(haste)
                runs.append(run)
            if not is_spoilt or load.status != "returned":  # Else the child may be at work on the next input set.
                self._take_coverage()
        except Lost as lost:
            outcome = self.server.outcome_of_loss(lost, self.timeout)
            if len(runs) < len(input_sets):
                runs.append(outcome)
            elif runs:  # It was lost while freeing what the last run had used.
                runs[-1] = outcome
        if is_spoilt or any(outcome.status in ("exhausted", "broken") for outcome in (load, *runs)):
            self.refresh()
        return Build(load, tuple(runs))

    def _require_child(self) -> None:
        if self.server.has_child:
            return
        try:
            self.server.fork(self.memory, self._address_space)
        except ServerGone:
            self._restart()
            try:
                self.server.fork(self.memory, self._address_space)
            except ServerGone:
                raise HarnessError(f"the {self.system.title} worker cannot start a process") from None

    def _answer(self, haste: float) -> tuple[Outcome, bool]:
        """The outcome of the next step, and whether that has left the child of no further use."""
        answer = self.server.receive(messages.Answer, self.timeout / haste)
        if answer.status not in messages.STATUSES:
            raise Lost("broken", "unreadable answer")
        outcome = Outcome(
            answer.status,
            answer.value,
            answer.message,
            self.server.log.text(),
            step=answer.step,
            adapter_raised=answer.status == "broken",
        )
        return outcome, answer.status == "refused" and (answer.fatal or self.system.fragile)

    def _take_coverage(self) -> None:
        finished = self.server.receive(messages.Finished, self.timeout)
        if finished.blocks is not None:
            self.blocks.append(finished.blocks)
        if finished.branches is not None:
            self.branches.append(finished.branches)


class Workers(contextlib.ExitStack):
    """A worker for each system, started when first needed."""

    def __init__(
        self,
        environment: Environment,
        abandon: Callable[[], bool] = lambda: False,
        say: Callable[[str], None] = lambda text: None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__()
        self._environment = environment
        self._abandon = abandon
        self._say = say
        self._warn = warn
        self._started: dict[System, Worker] = {}
        self._unavailable: dict[System, Unavailable] = {}

    def get(self, system: System) -> Worker:
        """Raises `Unavailable`, without trying a second time."""
        if system in self._unavailable:
            raise self._unavailable[system]
        if system not in self._started:
            try:
                worker = Worker(system, self._environment, self._abandon, self._say, self._warn)
                self._started[system] = self.enter_context(worker)
            except Unavailable as error:
                self._unavailable[system] = error
                raise
        return self._started[system]

    def cpu_seconds(self) -> float:
        """CPU time of this process, its workers, their launchers and the processes that it has waited for."""
        times = os.times()
        launchers = sum(worker.launcher.cpu_seconds() for worker in self._started.values())
        return self.system_seconds() + launchers + time.process_time() + times.children_user + times.children_system

    def system_seconds(self) -> float:
        """The workers' part of it."""
        return sum(worker.server.cpu_seconds() for worker in self._started.values())

    def scan_seconds(self) -> float:
        """Wall time spent in finding the blocks of libraries, and in surveys."""
        return sum(worker.server.scan_seconds + worker.survey_seconds for worker in self._started.values())
