"""`fencepost accept`: whatever the runs in an output folder have found becomes known."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from ..errors import BadInput, explain
from ..findings import corpus, files, finding, privacy
from ..findings.catalogue import Catalogue
from ..findings.corpus import Entry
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
    known = corpus.overlay([folder for folder in corpora if folder.exists()])
    catalogue = Catalogue(known.values())
    records = [record for folder in folders for record in _unknown_findings(folder, catalogue, private, say)]

    def is_listed(entry: Entry) -> bool:
        return any(name in private for name in catalogue.names(entry.id))

    if not records and not any(is_listed(entry) for path, entry in known.items() if path.parent == corpora[0]):
        say("nothing to accept: the corpus knows every finding")
        return
    overlay = Overlay(corpora)
    files.replace(corpora[0] / corpus.MARKER, b"fencepost uses this folder as a corpus.\n")
    hidden = overlay.hide(is_listed)
    for record in records:
        path = overlay.promote(record, hidden=True)
        if path.parent.name == corpus.PRIVATE:
            hidden += 1
        else:
            say(f"wrote {path}")
    if hidden:
        say(f"wrote {hidden} private to {corpora[0] / corpus.PRIVATE}, which git ignores")
    say(f"accepted {len(records)}")


def _unknown_findings(
    folder: Path, catalogue: Catalogue, private: Collection[str], say: Callable[[str], None]
) -> list[Finding]:
    """Each is marked private if it is so by now."""
    try:
        paths = Store(folder).folders()
    except OSError as error:
        raise BadInput(f"cannot read the output folder {folder}: {explain(error)}") from None
    if not paths and not history.paths(folder):
        raise BadInput(f"{folder}: no run has written here. Name an output folder, or use promote for one finding")
    statuses: dict[str, Status] = {}
    gone: set[str] = set()
    for run in history.runs(folder, say):
        statuses |= {id_: found.status for id_, found in run.findings.items()}
        gone = (gone - run.findings.keys()) | set(run.gone())
    unknown = []
    for path in paths:
        record = finding.load(path)
        decoded(path, record)
        record = record.model_copy(update={"private": privacy.is_private(record, catalogue, private)})
        is_settled = record.id in gone or record.id in catalogue.withdrawn or statuses.get(record.id) == "muted"
        if not is_settled and not _is_known(record, statuses.get(record.id), catalogue):
            unknown.append(record)
    return unknown


def _is_known(record: Finding, status: Status | None, catalogue: Catalogue) -> bool:
    """`status` is the last run's. One that called it news had seen that the entries do not explain it."""
    release = record.environment.release
    entries = [entry for entry in catalogue.entries(record.id) if entry.expected_to_fail(release)]
    if record.private and not record.users_own and not any(entry.private or entry.report for entry in entries):
        return False
    if status == "known":
        return bool(entries)
    return any(entry.case == record.case and not entry.has_worsened(record.kind, release) for entry in entries)
