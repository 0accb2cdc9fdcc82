"""Running the user's script, and answering each launch that it makes."""

import contextlib
import functools
import math
import os
import select
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...oracles import ttir
from .. import worker as worker_package
from ..campaign.events import Found, Listener, Note
from ..observation import Build, Outcome
from ..runner.client import Worker
from ..runner.processes import how_it_ended
from ..targets.triton.launches.examine import LaunchCase, examine, sample
from ..targets.triton.launches.target import LAUNCH_TARGET, MAX_BYTES, verdicts_on
from ..triage.publishing import Triage
from ..triage.shrinking import Shrinker
from ..verdicts import Failure, Verdict, worst
from ..worker import wire

_WORKER = Path(worker_package.__file__).parent
_COMPILE_PATIENCE = 10  # Real kernels take far longer to compile than generated ones.


@dataclass(frozen=True)
class Launched:
    """`sampled` is how many programs ran, if not all did. The launch's outputs are then incomplete."""

    kernel: str
    grid: tuple[int, ...]
    verdict: Verdict
    sampled: int | None = None


@dataclass
class Session:
    """`triage` confirms and stores each failure. Without one, they are only listed."""

    worker: Worker
    listen: Listener
    triage: Triage | None = None
    arch: int = 80
    blocks: int | None = None
    launches: list[Launched] = field(default_factory=list)
    failures: dict[str, Failure] = field(default_factory=dict)
    found: dict[str, Found] = field(default_factory=dict)
    incomplete: bool = False  # The script has gone on with outputs that a GPU would not have left.
    ending: str | None = None  # how the script failed, if it did
    _last_trials: dict[bytes, Any] = field(default_factory=dict)

    def run(self, script: Path, arguments: Sequence[str]) -> None:
        ours, theirs = socket.socketpair()
        environment, compiling = self.worker.environment, None
        command = [environment.python, _WORKER / "__main__.py", _WORKER / "launching.py", theirs.fileno(), os.getpid()]
        with ours, tempfile.TemporaryDirectory(prefix="fencepost-") as cache:
            variables = environment.process_variables(self.worker.system) | {"TRITON_CACHE_DIR": cache}
            with theirs:
                line = [*map(str, (*command, self.arch, MAX_BYTES, script)), *arguments]
                process = subprocess.Popen(line, pass_fds=[theirs.fileno()], env=variables)
            try:
                for word, content in self._messages(ours, process):
                    compiling = content if word == "compiling" else None
                    if word == "launch":
                        ours.sendall(wire.encode(self._answer(content)))
                    elif word == "crashed":
                        self._crashed(content)
                    elif word == "skipped":
                        self._record(
                            Launched(content["name"], tuple(content["grid"]), Verdict("inconclusive", content["why"]))
                        )
                        self.incomplete = True
                status = process.wait()
            finally:
                process.kill()
                process.wait()
        if compiling:
            self._crashed(compiling)
        self.ending = how_it_ended(status) if status else None

    def _messages(self, line: socket.socket, process: subprocess.Popen[bytes]) -> Iterator[tuple[str, Any]]:
        """A process that the script has started may keep the line open after the script has ended."""
        waited, limit = 0.0, math.inf
        with contextlib.suppress(EOFError, ConnectionError):
            while waited < limit:
                if select.select([line], [], [], 0.2)[0]:
                    word, content = wire.receive(line)
                    waited, limit = 0.0, _COMPILE_PATIENCE * self.worker.timeout if word == "compiling" else math.inf
                    yield word, content
                elif process.poll() is None:
                    waited += 0.2
                else:
                    return
            process.kill()

    def _case(self, message: Mapping[str, Any]) -> LaunchCase:
        arguments = tuple(
            ttir.Pointer(*each) if isinstance(each, list) else each for each in message.get("arguments", ())
        )
        buffers, grid = dict(message.get("buffers", ())), tuple(message.get("grid", (0,)))
        return LaunchCase(message["name"], message["ttir"], message["options"], self.arch, grid, arguments, buffers)

    def _crashed(self, message: Mapping[str, Any]) -> None:
        """The compiler failed inside the script. A fresh worker says whether it does so on the kernel alone."""
        case = self._case(message)
        case = replace(case, arguments=(0,) * _parameter_count(case.text))
        verdict = worst(verdicts_on(case, self.worker.observe(LAUNCH_TARGET.render(case)), ()))
        if verdict.result != "pass":
            self._record(Launched(case.name, (), self._settled(case, verdict)))

    def _answer(self, message: Mapping[str, Any]) -> list[Any]:
        """For each buffer that has changed: its name, and its bytes from the first that differs to the last."""
        case = self._case(message)
        digest = LAUNCH_TARGET.render(case).digest
        if digest not in self._last_trials:  # An autotuner tries each configuration, and then launches one of them.
            results = self._judge(case, Outcome("returned", message["code"])) or {}
            spans = {name: np.flatnonzero(each != case.buffers[name]) for name, each in results.items()}
            self._last_trials[digest] = [
                [k, int(at[0]), results[k][at[0] : at[-1] + 1]] for k, at in spans.items() if len(at)
            ]
        answer = self._last_trials[digest]
        if not message["trial"]:
            self._last_trials.clear()
        return [] if message["trial"] else answer

    def _judge(self, case: LaunchCase, load: Outcome) -> Mapping[str, np.ndarray] | None:
        case = replace(case, programs=sample(case, self.blocks))
        examined = examine(case, load)
        verdicts = verdicts_on(case, (Build(load, ()),), examined.verdicts)
        if (
            self.incomplete
            and examined.steered
            and any(each.failure and each.failure.blame == "input" for each in verdicts)
        ):
            verdicts = [
                Verdict("inconclusive", "a fault that may come from the incomplete outputs of an earlier launch")
            ]
        verdict = worst([self._settled(case, each) for each in verdicts])
        self._record(Launched(case.name, case.grid, verdict, case.programs and len(case.programs)))  # pyright: ignore[reportArgumentType]
        self.incomplete |= case.programs is not None or examined.results is None or verdict.result == "finding"
        return examined.results

    def _record(self, launch: Launched) -> None:
        self.launches.append(launch)
        verdict, total = launch.verdict, math.prod(launch.grid)
        whose = {"input": "your kernel", "system": "the compiler"}
        why = (
            f"{verdict.reason} in {whose[verdict.failure.blame]}: {verdict.failure.observed}"
            if verdict.failure
            else verdict.reason
        )
        sampled = f" (sampled: {launch.sampled} edge blocks of {total} ran, so its outputs are incomplete)"
        label = f"{launch.kernel}{list(launch.grid)}{sampled * bool(launch.sampled)}"
        self.listen(Note(f"{verdict.result:12} {label}{': ' * bool(why)}{why}"))

    def _settled(self, case: LaunchCase, verdict: Verdict) -> Verdict:
        if verdict.failure is None:
            return verdict
        signature = LAUNCH_TARGET.signature(case, verdict.failure)
        if self.triage and signature.id not in self.failures:
            shrinker = Shrinker(LAUNCH_TARGET, self.worker, case, verdict.failure, lambda: False)
            shrinker.by_structure()
            save = functools.partial(self.triage.save, LAUNCH_TARGET, self.worker, signature=signature, own=True)
            if (found := save(shrinker.case, shrinker.failure)) is None:
                return Verdict("inconclusive", f"{verdict.failure.kind} that its reproducer did not show")
            self.found[found.id] = found
        self.failures.setdefault(signature.id, verdict.failure)
        return verdict


def _parameter_count(text: str) -> int:
    try:
        return len(ttir.read(text).kernel().parameters)
    except ttir.Unreadable:
        return 0
