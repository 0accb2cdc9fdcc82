"""The corpus: triaged cases, each with the releases seen to fail and to pass."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from packaging.version import Version
from pydantic import model_validator

from ... import corpus as shipped
from ..errors import BadInput, explain
from ..target import release_order
from . import files
from .defect import Defect
from .finding import Finding

SHIPPED = Path(shipped.__file__).parent

_LONGEST_SUMMARY = 400
_COPIED_FROM_FINDING = {*Defect.model_fields, "case"}


class _Trial(NamedTuple):
    release: Version
    failed: bool


class Entry(Defect):
    summary: str = ""
    report: str | None = None  # the public report, if there is one
    withdrawn: str | None = files.omitted_if_none()  # why it was a false alarm. Its case must not fail any more.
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

    def _history(self) -> list[_Trial]:
        """Oldest first."""
        failed = [_Trial(release_order(release), failed=True) for release in self.fails]
        passed = [_Trial(release_order(release), failed=False) for release in self.passes]
        return sorted(failed + passed)

    def expected_to_fail(self, release: str) -> bool:
        """An untried build inherits from the nearest recorded release below it, else from the earliest."""
        history = self._history()
        below = [trial for trial in history if trial.release <= release_order(release)]
        return below[-1].failed if below else history[0].failed

    def was_tried(self, release: str) -> bool:
        return any(trial.release == release_order(release) for trial in self._history())

    @property
    def disclosed(self) -> bool:
        """Whether the defect has a public report or a fix."""
        return bool(self.report) or not self._history()[-1].failed

    def recording(self, release: str, *, failed: bool) -> "Entry":
        fails = [other for other in self.fails if release_order(other) != release_order(release)]
        passes = [other for other in self.passes if release_order(other) != release_order(release)]
        (fails if failed else passes).append(without_local_suffix(release))
        return self.model_copy(
            update={"fails": sorted(fails, key=release_order), "passes": sorted(passes, key=release_order)}
        )

    def recording_all(self, failed_by_release: Mapping[str, bool]) -> "Entry":
        entry = self
        for release, failed in failed_by_release.items():
            entry = entry.recording(release, failed=failed)
        return entry


def without_local_suffix(release: str) -> str:
    return release.partition("+")[0]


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


def by_id(entries: Iterable[Entry]) -> defaultdict[str, list[Entry]]:
    grouped: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        grouped[entry.id].append(entry)
    return grouped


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
        entries = overlay(folders)
        self._paths = {_key(entry): path for path, entry in entries.items()}
        self._entries = {_key(entry): entry for entry in entries.values()}

    def promote(self, finding: Finding, report: str | None = None) -> Path:
        """If its case is there or shipped already, its releases join that entry."""
        entry = self._entries.get(_key(finding)) or Entry(
            **finding.model_dump(include=_COPIED_FROM_FINDING),
            summary=f"expected {finding.evidence.expected}; observed {finding.evidence.observed}"[:_LONGEST_SUMMARY],
            fails=[finding.environment.release],
        )
        if bisected := finding.releases:
            entry = entry.recording_all(dict.fromkeys(bisected.fails, True) | dict.fromkeys(bisected.passes, False))
        entry = entry.recording(finding.environment.release, failed=True)
        if report:
            entry = entry.model_copy(update={"report": report, "private": False})
        return self._save(entry)

    def record(self, finding: Finding, failed_by_release: Mapping[str, bool]) -> None:
        """Note which releases fail, in the entry that has this finding's case, if there is one."""
        if entry := self._entries.get(_key(finding)):
            self._save(entry.recording_all(failed_by_release))

    def _save(self, entry: Entry) -> Path:
        path = self._paths.get(_key(entry))
        if path is None or not path.parent.samefile(self._folder):
            path = _free_path(self._folder, entry.id)
        save(path, entry)
        self._paths[_key(entry)] = path
        self._entries[_key(entry)] = entry
        return path


def _key(stored: Entry | Finding) -> tuple[str, str]:
    return stored.id, json.dumps(stored.case, sort_keys=True)


def _free_path(folder: Path, stem: str) -> Path:
    numbered = (f"{stem}.{number}.json" for number in itertools.count(2))
    return next(folder / name for name in itertools.chain([f"{stem}.json"], numbered) if not (folder / name).exists())
