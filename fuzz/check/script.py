"""`fencepost check script.py`, as a function for tests."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..config import options
from ..errors import BadInput, HarnessError
from ..runner.client import Unavailable, Worker
from ..runner.environment import Environment
from ..targets.triton.system import TRITON
from ..verdicts import Failure
from .session import Launched, Session

ARCHITECTURES = (80, 86, 89, 90)


@dataclass(frozen=True)
class ScriptReport:
    """Each failure has a `kind`, a `blame` ("input" for the kernel's own, or "system"), `expected` and `observed`."""

    launches: tuple[Launched, ...]
    failures: tuple[Failure, ...]

    @property
    def clean(self) -> bool:
        """Whether every launch was judged, and passed."""
        return all(each.verdict.result == "pass" for each in self.launches)


def start(script: Path, environment: Environment) -> Worker:
    if not script.is_file():
        raise BadInput(f"{script}: no such file")
    try:
        return Worker(TRITON, environment)
    except Unavailable as error:
        raise HarnessError(f"{error}; {TRITON.install}") from None


def require_ending(script: Path, session: Session) -> None:
    """A script may well fail after a launch that was wrong, and the finding is then the news."""
    if session.failures:
        return
    if session.ending and session.incomplete:
        raise HarnessError(f"{script} ended with {session.ending}, perhaps because a launch left incomplete outputs")
    if session.ending:
        raise BadInput(f"{script} ended with {session.ending}")
    if not session.launches:
        raise HarnessError(f"{script} launched no Triton kernel")


def check_script(
    script: str | os.PathLike[str],
    arguments: Sequence[str] = (),
    *,
    python: str | None = None,
    requirements: Sequence[str] = (),
    arch: int = 80,
    blocks: int | None = None,
) -> ScriptReport:
    """Run a script with no GPU and judge each launch. Nothing is saved.

    Raises `BadInput` if the script fails by itself, and `HarnessError` if it launches nothing or Triton is missing.
    """
    if arch not in ARCHITECTURES or (blocks is not None and blocks < 1):
        raise BadInput(f"arch must be one of {ARCHITECTURES}, and blocks positive")
    with start(Path(script), options.environment(python=python, requirements=requirements)) as worker:
        session = Session(worker, lambda event: None, arch=arch, blocks=blocks)
        session.run(Path(script), arguments)
    require_ending(Path(script), session)
    return ScriptReport(tuple(session.launches), tuple(session.failures.values()))
