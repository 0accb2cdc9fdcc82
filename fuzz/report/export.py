"""`report --export`: an output folder with what the report shows, and one run that stands for the latest ones."""

from dataclasses import replace
from pathlib import Path

from ..campaign import history
from ..findings.status import Found
from ..findings.store import Store, contents_of
from .digest import Digest


def export(digest: Digest, folder: Path) -> None:
    store = Store(folder)
    store.open()
    findings: dict[str, Found] = {}
    gone = list(digest.fixed)
    for item in digest.items:
        record = store.adopt(contents_of(item.folder))
        if item.status == "gone":
            gone.append(record.id)
            continue
        path = folder / record.id
        subject = tuple(record.subject)
        findings[record.id] = Found(record.id, record.target, record.kind, subject, item.status, path, record.private)
    if digest.runs:
        merged = replace(
            digest.latest,
            findings=findings,
            rechecked=dict.fromkeys(gone, False),
            withheld=digest.private,
            timeline=max((run.timeline for run in digest.latest_runs), key=len, default=[]),
        )
        history.Recorder(folder, merged).save()
