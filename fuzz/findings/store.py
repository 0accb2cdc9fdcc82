"""The folder of findings. A finding appears in it whole or not at all, and nothing of the user's is overwritten."""

import contextlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import filelock

from ..errors import BadInput
from ..verdicts import KINDS
from . import files, finding
from .finding import Finding

_STALE_SECONDS = 24 * 3600
_OURS = (
    "finding.json",
    "repro.py",
    "report.md",
    "model.onnx",
    "inputs.npz",
    "slack.npz",
    "repro.c",
    "repro.mlir",
    "kernel.ttir",
    "before.mlir",
    "after.mlir",
    "test_data_set_0",
    ".gitignore",
)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def open(self) -> None:
        """Check that the folder can be written, and clear up after a run that was killed."""
        files.prepare_folder(self.folder, "--out")
        with self._lock():
            for old in self.folder.glob(".old-*"):
                self._retire(old, self.folder / old.name.removeprefix(".old-"))
            for draft in self.folder.glob(".draft-*"):
                with contextlib.suppress(OSError):
                    if time.time() - draft.stat().st_mtime > _STALE_SECONDS:
                        shutil.rmtree(draft)

    @contextlib.contextmanager
    def draft(self, contents: Mapping[str, bytes]) -> Iterator[Path]:
        """A hidden folder with these files, which goes away unless it is published."""
        draft = self.folder / f".draft-{uuid.uuid4().hex}"
        try:
            for name, content in contents.items():
                if not (draft / name).resolve().is_relative_to(draft.resolve()):
                    raise BadInput(f"a finding cannot hold the file {name}")
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                files.write_durably(draft / name, content)
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def publish(self, draft: Path, record: Finding, report: str) -> Finding:
        """Put the draft in place, unless this release already has a finding as good. Returns the one that stands."""
        files.write_durably(draft / "report.md", report.encode(errors="replace"))
        files.write_durably(draft / finding.NAME, record.as_json())
        if record.private:
            (draft / ".gitignore").write_text("# A private finding: see report.md.\n*\n")
        home, old = self.folder / record.id, self.folder / f".old-{record.id}"
        with self._lock():
            if old.exists():
                self._retire(old, home)
            if home.exists():
                try:
                    standing = finding.load(home)
                except BadInput:  # Damaged, or from a later fencepost: not ours to delete.
                    home.rename(home.with_name(f"{home.name}.kept-{uuid.uuid4().hex[:8]}"))
                else:
                    if _as_good(standing, record):
                        return standing
                    kept = {**(standing.model_extra or {}), "releases": record.releases or standing.releases}
                    files.write_durably(draft / finding.NAME, (record := record.model_copy(update=kept)).as_json())
                    home.rename(old)
            draft.rename(home)
            if old.exists():
                self._retire(old, home)
        return record

    def adopt(self, contents: Mapping[str, bytes]) -> Finding:
        """Publish a whole finding that was made elsewhere."""
        with self.draft(contents) as draft:
            return self.publish(draft, finding.load(draft), contents.get("report.md", b"").decode(errors="replace"))

    def amend(self, name: str, change: Callable[[Finding], Finding]) -> None:
        with self._lock():
            path = self.folder / name / finding.NAME
            files.replace(path, change(finding.load(path)).as_json())

    def findings(self, say: Callable[[str], None] = lambda text: None) -> Iterator[tuple[Path, Finding]]:
        """Those that can be read, and one that a killed run was about to replace."""
        for path in sorted(self.folder.iterdir()):
            name = path.name.removeprefix(".old-")
            hidden = name.startswith(".") or ".kept-" in name or (name != path.name and (self.folder / name).exists())
            if not hidden and path.is_dir() and finding.locate(path):
                try:
                    yield path, finding.load(path)
                except BadInput as error:
                    say(f"left out: {error}")

    def _retire(self, old: Path, home: Path) -> None:
        """Finish or undo a replacement. The user's own files move to the new folder."""
        if not home.exists():
            old.rename(home)
            return
        for entry in old.iterdir():
            if entry.name not in _OURS and not os.path.lexists(home / entry.name):
                entry.rename(home / entry.name)
        shutil.rmtree(old)

    def _lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self.folder / ".lock")


def contents_of(folder: Path) -> dict[str, bytes]:
    """A finding's own files, by relative path. The user's notes beside them are no part of it."""
    paths = [each for name in _OURS for each in (folder / name, *(folder / name).rglob("*"))]
    return {str(each.relative_to(folder)): each.read_bytes() for each in paths if each.is_file()}


def _as_good(standing: Finding, fresh: Finding) -> bool:
    def build(record: Finding) -> tuple[str, str | None]:
        return record.environment.release, record.environment.commit

    def rank(record: Finding) -> tuple[int, bool, int]:
        return KINDS.index(record.kind), record.private, len(files.to_json(record.case))

    return build(standing) == build(fresh) and rank(standing) <= rank(fresh)
