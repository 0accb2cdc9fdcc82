"""From a shrunk failure to a confirmed finding in the store."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ..campaign.events import Found
from ..findings.finding import Evidence, Finding, Setting, tidy_log
from ..findings.store import Store
from ..findings.writeup import write_up
from ..identity import Signature
from ..runner.client import Worker
from ..runner.confirm import confirm
from ..target import Reproduction, Target
from ..verdicts import Failure
from .classifier import Standing

C = TypeVar("C")

_CERTAIN = ("accepted-invalid", "rejected-valid", "unsound-rewrite")


def reproduction(worker: Worker, signature: Signature, failure: Failure) -> Reproduction:
    cause = signature.cause.removeprefix(failure.kind).strip()
    title = f"{worker.system.title} {worker.facts['release']}: {failure.kind} in {' + '.join(signature.subject)}"
    title = title.partition(": ")[2] if failure.blame == "input" else title
    return Reproduction(title + (f" ({cause})" if cause else ""), failure, worker.timeout, worker.environment.memory)


@dataclass(frozen=True)
class Triage:
    store: Store
    standing: Standing
    abandon: Callable[[], bool] = lambda: False

    def save(
        self, target: Target[C], worker: Worker, case: C, failure: Failure, signature: Signature, *, own: bool = False
    ) -> Found | None:
        """None if the reproducer does not show the failure. `own` marks a case made from the user's own input."""
        system, facts, environment = target.system, worker.facts, worker.environment
        what = reproduction(worker, signature, failure)
        contents = target.reproducer(case, what)
        sensitive = failure.kind == "out-of-bounds" and system.security_contact is not None
        with self.store.draft(contents) as draft:
            shown, attempts = confirm(draft, failure.kind, system, environment, self.abandon)
            if not shown:
                return None
            status = self.standing.status(signature.id, target, case, worker)
            options = dict(target.settings(case))
            record = Finding(
                id=signature.id,
                target=target.name,
                kind=failure.kind,
                subject=list(signature.subject),
                cause=signature.cause,
                backend=signature.backend,
                blame=failure.blame,
                private=own or (sensitive and not self.standing.is_disclosed(signature.id, facts["release"])),
                environment=Setting(
                    system=system.name,
                    release=facts["release"],
                    commit=facts.get("commit"),
                    versions={name: facts[name] for name in ("python", "numpy") if name in facts},
                    platform=facts["platform"],
                    provider=options.pop("provider", None),
                    # Only the names of the variables: a finding is made to be shared, and values may be secret.
                    options=options | ({"env": sorted(environment.variables)} if environment.variables else {}),
                ),
                evidence=Evidence(
                    expected=failure.expected,
                    observed=failure.observed,
                    log=tidy_log(failure.outcome.log),
                    reproduced=shown,
                    attempts=attempts,
                ),
                case=target.encode(case),
            )
            report = write_up(record, system, what.title, contents["repro.py"].decode(), users_own=own)
            record = self.store.publish(draft, record, report)
        path = self.store.folder / record.id
        return Found(record.id, target.name, record.kind, signature.subject, status, path, record.private)
