"""What a finding says of a confirmed failure: its title, and the content of `finding.json`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Generic, TypeVar

from ..findings.finding import Evidence, Finding, Setting
from ..identity import Signature
from ..runner.client import Worker
from ..runner.confirm import Confirmation
from ..severity import severity_of
from ..target import Reproduction, Target
from ..verdicts import Failure

C = TypeVar("C")

_LOG_LINES = 60
_LOG_WIDTH = 300
_FOLDER_OR_ADDRESS = re.compile(r"(?<![\w.])/(?:[^\s/()]+/)+|\[0x[0-9a-f]+\]$")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_INTERPRETER = ("libffi", "_ctypes", "libpython", "python")  # Stack frames of the worker's own fault handler.


@dataclass(frozen=True)
class Failing(Generic[C]):
    """A case, and how it has failed on a worker."""

    target: Target[C]
    worker: Worker
    case: C
    failure: Failure


def reproduction(worker: Worker, signature: Signature, failure: Failure) -> Reproduction:
    title = f"{failure.kind} in {' + '.join(signature.subject)}"
    if failure.blame == "system":
        title = f"{worker.system.title} {worker.release}: {title}"
    if cause := signature.cause.removeprefix(failure.kind).strip():
        title += f" ({cause})"
    return Reproduction(title, failure, worker.timeout, worker.environment.memory)


def describe(
    failing: Failing[Any],
    signature: Signature,
    confirmation: Confirmation,
    paths: Iterable[str],
    *,
    private: bool,
    vector_bits: int | None,
) -> Finding:
    """`paths` are those of the reproducer's files."""
    failure = failing.failure
    return Finding(
        id=signature.id,
        target=failing.target.name,
        kind=failure.kind,
        severity=severity_of(
            failure.kind,
            invalid_input=failure.rule is not None,
            far_fetched=bool(signature.clues and signature.clues.far_fetched),
        ),
        clues=signature.clues,
        subject=list(signature.subject),
        cause=signature.cause,
        backend=signature.backend,
        blame=failure.blame,
        private=private,
        vector_bits=vector_bits,
        environment=_setting(failing),
        evidence=Evidence(
            expected=failure.expected,
            observed=failure.observed,
            stage=failure.stage.value,
            place=failure.place,
            log=tidy_log(failure.outcome.log),
            reproduced=confirmation.reproduced,
            attempts=confirmation.attempts,
        ),
        reproducer=sorted({PurePath(path).parts[0] for path in paths}),
        case=failing.target.encode(failing.case),
    )


def _setting(failing: Failing[Any]) -> Setting:
    worker = failing.worker
    options: dict[str, Any] = dict(failing.target.settings(failing.case))
    provider = options.pop("provider", None)
    if worker.environment.variables:  # Only their names: a finding is made to be shared, and values may be secret.
        options["env"] = sorted(worker.environment.variables)
    return Setting(
        system=failing.target.system.name,
        release=worker.release,
        commit=worker.facts.get("commit"),
        versions={name: worker.facts[name] for name in ("python", "numpy") if name in worker.facts},
        platform=worker.facts["platform"],
        provider=provider,
        options=options,
    )


def tidy_log(log: str) -> list[str]:
    """The lines that matter, without this machine's folders or the addresses that change with every run."""
    lines = [_COLOUR.sub("", _FOLDER_OR_ADDRESS.sub("", line).rstrip()) for line in log.splitlines()]
    lines = [line[:_LOG_WIDTH] for line in lines if line and not line.startswith(_INTERPRETER)]
    # A sanitizer says most at the start of its report, and anything else at the end.
    start = next((index for index, line in enumerate(lines) if "Sanitizer" in line), max(0, len(lines) - _LOG_LINES))
    return lines[start : start + _LOG_LINES]
