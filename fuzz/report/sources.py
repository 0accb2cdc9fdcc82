"""Reading the output folders that a report merges, and noting what cannot be read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..campaign import history, summary_file
from ..campaign.summary import Summary
from ..errors import BadInput, explain
from ..findings import finding
from ..findings.finding import Finding
from ..findings.store import Store


class Copy(NamedTuple):
    """A finding, in one of the folders that have it."""

    folder: Path
    record: Finding


class Unreadable(NamedTuple):
    folder: Path
    error: str

    @property
    def looks_private(self) -> bool:
        return (self.folder / ".gitignore").exists()


@dataclass
class Source:
    """One output folder."""

    copies: list[Copy] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    runs: list[Summary] = field(default_factory=list)  # oldest first
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read(folder: Path) -> Source:
    source = Source()
    try:
        _read_runs(folder, source)
        _read_findings(folder, source)
    except OSError as error:
        if not folder.is_dir():
            raise BadInput(f"cannot read the output folder {folder}: {explain(error)}") from None
        source.problems.append(f"cannot read all of the output folder {folder}: {explain(error)}")
    if source == Source():
        source.problems.append(f"{folder} holds no run and no finding")
    return source


def _read_findings(folder: Path, source: Source) -> None:
    for path in Store(folder).folders():
        try:
            source.copies.append(Copy(path, finding.load(path)))
        except BadInput as error:
            source.unreadable.append(Unreadable(path, str(error)))


def _read_runs(folder: Path, source: Source) -> None:
    """A damaged summary is a problem if it may be the last, since the run before would pass for the last one."""
    paths = history.paths(folder)
    for path in paths:
        try:
            source.runs.append(summary_file.read(path))
        except BadInput as error:
            if history.stamp_of(path) == history.stamp_of(paths[-1]):
                source.problems.append(f"the last run is left out: {error}")
            else:
                source.warnings.append(f"an earlier run is left out: {error}")
    source.runs.sort(key=lambda run: run.started)
