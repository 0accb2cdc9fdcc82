"""An exception of ours on one case. The case is kept, the command will end with status 3, and the target goes on."""

import contextlib
import hashlib
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any

from ..errors import FatalError, FencepostError, explain
from ..findings import files, kept
from ..findings.kept import KeptCase
from ..observation import Request, adapter_traceback
from ..runner.client import Abandoned, Worker
from ..search.choices import ChoiceSource
from ..target import Target
from ..verdicts import Verdict, last_line

UNJUDGED = Verdict("inconclusive", "harness error")

_LONGEST_DESCRIPTION = 1 << 16


@dataclass(frozen=True)
class CaseError:
    """The event of a harness error. There is one for each place in the code, however many cases reach it."""

    target: str
    message: str


def internal_error(error: BaseException) -> str:
    """One line on an exception of ours."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"internal error: {last_line(repr(error))} at {Path(frame.filename).name}:{frame.lineno}"


def worker_error(traceback_text: str) -> str:
    """The same, for one in the worker."""
    return f"internal error in the worker: {last_line(traceback_text)}"


class HarnessErrors:
    def __init__(self, out: Path, report: Callable[[CaseError], None]) -> None:
        self._out = out
        self._report = report
        self._kept: set[str] = set()

    def guard(
        self, target: Target[Any], case: Any = None, source: ChoiceSource | None = None, description: str = ""
    ) -> "Guard":
        """`source` has the choices that drew the case. `description` says what the work is, if it is not running it."""
        return Guard(self, target, case, source, description)

    def keep(self, guard: "Guard", where: str, message: str, traceback_text: str) -> None:
        """Only the first case is kept for each `where`, the place in the code."""
        name = re.sub(r"[^a-z0-9]+", "-", guard.target.name.lower()).strip("-")
        id_ = f"{name}-{hashlib.sha256(where.encode(errors='replace')).hexdigest()[:8]}"
        if id_ in self._kept:
            return
        self._kept.add(id_)
        case, description = _stored_form(guard)
        record = KeptCase(
            id=id_,
            target=guard.target.name,
            traceback=traceback_text.splitlines(),
            case=case,
            description=description,
            choices=list(guard.source.seed.values) if guard.source else [],
        )
        try:
            path = kept.save(self._out, record)
        except OSError as error:
            raise FatalError(f"cannot save to {self._out}: {explain(error)}") from None
        self._report(CaseError(guard.target.name, f"{message}; see {path} in the output folder"))


@dataclass
class Guard:
    """Around work on one case. An error that concerns the whole target or command passes through."""

    errors: HarnessErrors
    target: Target[Any]
    case: Any
    source: ChoiceSource | None
    description: str
    tripped: bool = False

    def check_adapter(self, traceback_text: str | None) -> None:
        """Keep the case too if our code has raised in the worker. The work goes on: other input sets may count."""
        if traceback_text:
            # Without the exception's own line, which may differ from case to case.
            frames = "".join(line for line in traceback_text.splitlines() if line.startswith(" "))
            self.errors.keep(self, frames, worker_error(traceback_text), traceback_text)

    def judged(self, worker: Worker, request: Request) -> list[Verdict]:
        """Run the case's request, and judge it."""
        observation = worker.observe(request)
        self.check_adapter(adapter_traceback(observation))
        return self.target.judge(self.case, observation)

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, _: object, error: BaseException | None, frames: TracebackType | None) -> bool:
        if not isinstance(error, Exception) or isinstance(error, FencepostError | Abandoned):
            return False
        self.tripped = True
        frame = traceback.extract_tb(frames)[-1]
        where = f"{type(error).__name__} {frame.filename}:{frame.lineno}"
        if self.case is not None:  # A case that only leads to the error must not keep out one that raises it.
            where += self.description
        self.errors.keep(self, where, internal_error(error), "".join(traceback.format_exception(error)))
        return True


def _stored_form(guard: Guard) -> tuple[Any, str]:
    """The case as JSON data, or else a description: the code that is at fault may be the very code that encodes."""
    if guard.case is None:
        return None, guard.description
    with contextlib.suppress(Exception):
        encoded = guard.target.encode(guard.case)
        files.to_json(encoded)
        return encoded, guard.description
    return None, repr(guard.case)[:_LONGEST_DESCRIPTION]
