"""`fencepost accept`: whatever the runs in an output folder have found becomes known."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from ..errors import BadInput, explain
from ..findings import corpus, files, finding
from ..findings.catalogue import Catalogue
from ..findings.finding import Finding
from ..findings.promotion import Overlay
from ..findings.status import Status
from ..findings.store import Store
from ..triage.rerun import decoded
from . import history


def accept(
    folders: Sequence[Path], corpora: Sequence[Path], private: Collection[str], say: Callable[[str], None]
) -> None:
    """Everything is read before anything is written."""
    catalogue = Catalogue(corpus.overlay([folder for folder in corpora if folder.exists()]).values())
    records = [record for folder in folders for record in _unknown_findings(folder, catalogue, say)]
    if not records:
        say("nothing to accept: the corpus knows every finding")
        return
    overlay = Overlay(corpora)
    files.replace(corpora[0] / corpus.MARKER, b"fencepost uses this folder as a corpus.\n")
    hidden = 0
    for record in records:
        is_private = record.private or any(name in private for name in [*record.names, *catalogue.names(record.id)])
        path = overlay.promote(record.model_copy(update={"private": is_private}), hidden=True)
        if path.parent.name == corpus.PRIVATE:
            hidden += 1
        else:
            say(f"wrote {path}")
    if hidden:
        say(f"wrote {hidden} private to {corpora[0] / corpus.PRIVATE}, which git ignores")
    say(f"accepted {len(records)}")


def _unknown_findings(folder: Path, catalogue: Catalogue, say: Callable[[str], None]) -> list[Finding]:
    try:
        paths = Store(folder).folders()
    except OSError as error:
        raise BadInput(f"cannot read the output folder {folder}: {explain(error)}") from None
    statuses: dict[str, Status] = {}
    gone: set[str] = set()
    for run in history.runs(folder, say):
        statuses |= {id_: found.status for id_, found in run.findings.items()}
        gone = (gone - run.findings.keys()) | set(run.gone())
    unknown = []
    for path in paths:
        record = finding.load(path)
        decoded(path, record)
        is_settled = record.id in gone or record.id in catalogue.withdrawn or statuses.get(record.id) == "muted"
        if not is_settled and not _is_known(record, statuses.get(record.id), catalogue):
            unknown.append(record)
    return unknown


def _is_known(record: Finding, status: Status | None, catalogue: Catalogue) -> bool:
    """`status` is the last run's. One that called it news had seen that the entries do not explain it."""
    release = record.environment.release
    entries = [entry for entry in catalogue.entries(record.id) if entry.expected_to_fail(release)]
    if record.private and not record.users_own and not any(entry.private for entry in entries):
        return False
    if status == "known":
        return bool(entries)
    return any(entry.case == record.case and not entry.has_worsened(record.kind, release) for entry in entries)
