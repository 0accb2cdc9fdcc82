"""The corpus: triaged cases, each with the releases seen to fail and to pass."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from packaging.version import Version
from pydantic import model_validator

from ... import corpus as shipped
from ..errors import BadInput, explain
from ..severity import severity_of, worst_severity
from ..target import release_order
from ..verdicts import Kind, is_worse
from . import files
from .defect import Defect
from .finding import Finding

SHIPPED = Path(shipped.__file__).parent

PRIVATE = "private"
"""The subfolder of a corpus for its private entries, which git ignores."""
MARKER = ".fencepost"
"""The file by which `accept` marks a folder as a corpus. Only with it is `DEFAULT` used unasked."""
DEFAULT = Path("corpus")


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

    def has_worsened(self, shown: Kind, release: str) -> bool:
        """Whether its case now has a worse symptom. `kind` is that of the newest release to fail, not of older ones."""
        return is_worse(shown, self.kind) and self._is_newest(release)

    def _is_newest(self, release: str) -> bool:
        return all(release_order(other) <= release_order(release) for other in self.fails)

    def showing(self, kind: Kind, release: str) -> "Entry":
        """With a failure of this release recorded."""
        entry = self.recording(release, failed=True)
        if not self.has_worsened(kind, release):
            return entry
        severity = worst_severity([self.severity, severity_of(kind)])
        return entry.model_copy(update={"kind": kind, "severity": severity})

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
    paths = sorted(folder.iterdir())
    if (folder / PRIVATE).is_dir():
        paths += sorted((folder / PRIVATE).iterdir())
    return [path for path in paths if path.suffix.lower() == ".json" and not path.name.startswith(".")]


def overlay(folders: Sequence[Path]) -> dict[Path, Entry]:
    """The entries of these folders and of the shipped corpus. Of two with one ID and one case, the first counts."""
    chosen: dict[Path, Entry] = {}
    paths: dict[tuple[str, str], Path] = {}
    for folder in (*folders, SHIPPED):
        for path in files_in(folder):
            entry = load(path)
            first = next((paths[key] for key in keys_of(entry) if key in paths), None)
            if first is None:
                chosen[path] = entry
                paths |= dict.fromkeys(keys_of(entry), path)
            elif entry.withdrawn or chosen[first].id != entry.id:  # The user's copy predates that.
                update = {"id": entry.id, "aliases": entry.aliases, "withdrawn": entry.withdrawn}
                chosen[first] = chosen[first].model_copy(update=update)
    return chosen


def keys_of(stored: Entry | Finding) -> list[tuple[str, str]]:
    """Two are copies of one trigger if they have one of these in common."""
    case = json.dumps(stored.case, sort_keys=True)
    return [(name, case) for name in stored.names]
