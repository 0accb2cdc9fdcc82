"""The corpus: triaged cases, each with the releases seen to fail and to pass."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from packaging.version import InvalidVersion, Version
from pydantic import model_validator

from ... import corpus as shipped
from ..errors import BadInput, explain
from ..verdicts import Kind
from . import files
from .finding import Finding
from .signature import Signature

SHIPPED = Path(shipped.__file__).parent


def release_order(release: str) -> Version:
    """Pre-releases sort before their release, and local suffixes are ignored. Anything else counts as newest."""
    try:
        return Version(Version(release).public)
    except InvalidVersion:
        return Version("9999!0")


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
    chosen: dict[tuple[str, bytes], tuple[Path, Entry]] = {}
    for folder in (*folders, SHIPPED):
        for path in files_in(folder):
            entry = load(path)
            chosen.setdefault((entry.id, files.to_json(entry.case)), (path, entry))
    return dict(chosen.values())


def promote(record: Finding, folders: Sequence[Path], report: str | None = None) -> Path:
    """Enter a finding in the first folder. If its case is there or shipped already, its release joins that record."""
    files.prepare_folder(folders[0], "--corpus")
    entry = Entry(
        **record.model_dump(include={"id", "target", "kind", "subject", "cause", "backend", "private", "case"}),
        summary=f"expected {record.evidence.expected}; observed {record.evidence.observed}"[:400],
        fails=[record.environment.release],
    )
    path = next(path for path in _names(folders[0], record.id) if not path.exists())
    for known_path, known in overlay(folders).items():
        if (known.id, known.case) == (record.id, record.case):
            entry = known
            path = known_path if known_path.parent.samefile(folders[0]) else path
    entry = entry.recording(record.environment.release, failed=True)
    save(path, entry.model_copy(update={"report": report, "private": False}) if report else entry)
    return path


def _names(folder: Path, stem: str) -> Iterable[Path]:
    yield folder / f"{stem}.json"
    for number in range(2, 1 << 30):
        yield folder / f"{stem}.{number}.json"
