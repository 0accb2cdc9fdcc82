"""What a finding says of a confirmed failure: its title, and the content of `finding.json`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Generic, TypeVar

from ..findings.finding import Evidence, Finding, Setting, Trigger
from ..identity import Signature
from ..observation import INTERPRETER_LIBRARIES
from ..runner.client import Worker
from ..runner.confirm import Confirmation
from ..severity import Severity, severity_of
from ..target import Reproduction, Target
from ..verdicts import Failure, Kind

C = TypeVar("C")

_VERBS: dict[Kind, str] = {
    "out-of-bounds": "accesses memory out of bounds",
    "crash": "crashes",
    "hang": "hangs",
    "race": "has a data race",
    "wrong-result": "gives a wrong result",
    "unsound-rewrite": "makes an unsound rewrite",
    "accepted-invalid": "accepts an invalid input",
    "rejected-valid": "refuses a valid input",
}
_LOG_LINES = 60
_LOG_WIDTH = 300
_FOLDER_OR_ADDRESS = re.compile(r"(?<![\w.])/(?:[^\s/()]+/)+|\[0x[0-9a-f]+\]$")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Failing(Generic[C]):
    """A case, and how it has failed on a worker."""

    target: Target[C]
    worker: Worker
    case: C
    failure: Failure


def reproduction(worker: Worker, signature: Signature, failure: Failure) -> Reproduction:
    title = _title(signature, failure)
    if failure.blame == "system":
        title = f"{worker.system.title} {worker.release}: {title}"
    return Reproduction(title, failure, worker.timeout, worker.memory)


def _title(signature: Signature, failure: Failure) -> str:
    clues = signature.clues
    if clues is None:
        cause = signature.cause.removeprefix(failure.kind).strip()
        title = f"{failure.kind} in {' + '.join(signature.subject)}"
        return f"{title} ({cause})" if cause else title
    operators = " + ".join(clues.subject or clues.also)
    title = f"{clues.culprit or clues.guilty_pass or operators} {_VERBS[failure.kind]}"
    if clues.guilty_pass and operators and not clues.culprit:
        title += f" with {operators}"
    if clues.summary:
        return f"{title}: {clues.summary}"
    if clues.rule:
        return f"{title}: no check for {clues.rule}"
    if clues.template:
        return f"{title} ({clues.template})"
    features = [feature for feature in clues.features if feature != failure.kind]
    return f"{title} ({', '.join(features)})" if features else title


def severity(signature: Signature, failure: Failure) -> Severity:
    if signature.clues and signature.clues.grouped:
        return "low"
    far_fetched = signature.clues is not None and signature.clues.far_fetched
    invalid_input = failure.rule is not None or failure.maybe_invalid
    return severity_of(failure.kind, invalid_input=invalid_input, far_fetched=far_fetched)


def trigger(failing: Failing[Any]) -> Trigger:
    return Trigger(
        target=failing.target.name,
        kind=failing.failure.kind,
        subject=list(failing.failure.subject),
        features=sorted(failing.failure.features),
        release=failing.worker.release,
        input_set=failing.failure.input_set,
        case=failing.target.encode(failing.case),
    )


def describe(failing: Failing[Any], signature: Signature, confirmation: Confirmation, paths: Iterable[str]) -> Finding:
    """`paths` are those of the reproducer's files."""
    failure = failing.failure
    return Finding(
        id=signature.id,
        title=reproduction(failing.worker, signature, failure).title,
        target=failing.target.name,
        kind=failure.kind,
        severity=severity(signature, failure),
        subject=list(signature.subject),
        cause=signature.cause,
        backend=signature.backend,
        clues=signature.clues,
        blame=failure.blame,
        private=False,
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
    lines = [line[:_LOG_WIDTH] for line in lines if line and not line.startswith(INTERPRETER_LIBRARIES)]
    # A sanitizer says most at the start of its report, and anything else at the end.
    start = next((index for index, line in enumerate(lines) if "Sanitizer" in line), max(0, len(lines) - _LOG_LINES))
    return lines[start : start + _LOG_LINES]
