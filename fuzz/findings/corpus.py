"""The corpus: triaged cases, each with the releases seen to fail and to pass."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from packaging.version import Version
from pydantic import model_validator

from ... import corpus as shipped
from ..errors import BadInput, explain
from ..identity import Signature
from ..target import release_order
from ..verdicts import Kind
from . import files
from .finding import Finding

SHIPPED = Path(shipped.__file__).parent


class Entry(files.Stored):
    id: files.Id
    target: str
    kind: Kind
    subject: list[str]
    cause: str
    backend: str = ""
    summary: str = ""
    report: str | None = None  # the public report, if there is one
    private: bool = False
    fails: list[str]
    passes: list[str] = []
    case: Any

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.fails and not self.passes:
            raise ValueError("no release is recorded in fails or passes")
        if both := set(map(release_order, self.fails)) & set(map(release_order, self.passes)):
            raise ValueError(f"release {min(both)} is in both fails and passes")
        return self

    @property
    def signature(self) -> Signature:
        return Signature(self.id, tuple(self.subject), self.cause, self.backend)

    def _history(self) -> list[tuple[Version, bool]]:
        return sorted([(release_order(r), True) for r in self.fails] + [(release_order(r), False) for r in self.passes])

    def expected_to_fail(self, release: str) -> bool:
        """An untried build inherits from the nearest recorded release below it, else from the earliest."""
        history, here = self._history(), release_order(release)
        return next((failed for version, failed in reversed(history) if version <= here), history[0][1])

    def was_tried(self, release: str) -> bool:
        return any(version == release_order(release) for version, _ in self._history())

    @property
    def disclosed(self) -> bool:
        """Whether the defect has a public report or a fix."""
        return bool(self.report) or not self._history()[-1][1]

    def recording(self, release: str, *, failed: bool) -> "Entry":
        def updated(releases: list[str], include: bool) -> list[str]:
            others = [each for each in releases if release_order(each) != release_order(release)]
            return sorted(others + [release.partition("+")[0]] * include, key=release_order)

        return self.model_copy(
            update={"fails": updated(self.fails, failed), "passes": updated(self.passes, not failed)}
        )

    def recording_all(self, verdicts: Mapping[str, bool]) -> "Entry":
        entry = self
        for release, failed in verdicts.items():
            entry = entry.recording(release, failed=failed)
        return entry


def load(path: Path) -> Entry:
    return files.read(path, Entry, "corpus file")


def save(path: Path, entry: Entry) -> None:
    try:
        files.replace(path, files.to_json(entry.model_dump()))
    except OSError as error:
        raise BadInput(f"cannot write {path}: {explain(error)}") from None


def files_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise BadInput(f"{folder}: no such corpus folder")
    return sorted(path for path in folder.iterdir() if path.suffix.lower() == ".json" and not path.name.startswith("."))


def overlay(folders: Sequence[Path]) -> dict[Path, Entry]:
    """The entries of these folders and of the shipped corpus. Of two with one id and one case, the first counts."""
    chosen: dict[tuple[str, str], tuple[Path, Entry]] = {}
    for folder in (*folders, SHIPPED):
        for path in files_in(folder):
            entry = load(path)
            chosen.setdefault(_key(entry), (path, entry))
    return dict(chosen.values())


class Overlay:
    """The user's corpus over the shipped one, for changing. Changes go to the first folder."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folder = folders[0]
        files.prepare_folder(self._folder, "--corpus")
        self._known = {_key(entry): (path, entry) for path, entry in overlay(folders).items()}

    def _save(self, entry: Entry) -> Path:
        path, _ = self._known.get(_key(entry), (None, None))
        if path is None or not path.parent.samefile(self._folder):
            path = next(each for each in _names(self._folder, entry.id) if not each.exists())
        save(path, entry)
        self._known[_key(entry)] = path, entry
        return path

    def promote(self, record: Finding, report: str | None = None) -> Path:
        """If its case is there or shipped already, its releases join that record."""
        fresh = Entry(
            **record.model_dump(include={"id", "target", "kind", "subject", "cause", "backend", "private", "case"}),
            summary=f"expected {record.evidence.expected}; observed {record.evidence.observed}"[:400],
            fails=[record.environment.release],
        )
        _, entry = self._known.get(_key(record), (None, fresh))
        if seen := record.releases:
            entry = entry.recording_all(dict.fromkeys(seen.fails, True) | dict.fromkeys(seen.passes, False))
        entry = entry.recording(record.environment.release, failed=True)
        return self._save(entry.model_copy(update={"report": report, "private": False}) if report else entry)

    def record(self, record: Finding, verdicts: Mapping[str, bool]) -> Path | None:
        """Note which releases fail, in the entry that has this finding's case, if there is one."""
        _, entry = self._known.get(_key(record), (None, None))
        return entry and self._save(entry.recording_all(verdicts))


def _key(stored: Entry | Finding) -> tuple[str, str]:
    return stored.id, json.dumps(stored.case, sort_keys=True)


def _names(folder: Path, stem: str) -> Iterable[Path]:
    yield folder / f"{stem}.json"
    for number in range(2, 1 << 30):
        yield folder / f"{stem}.{number}.json"
