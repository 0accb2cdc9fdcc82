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
from ..identity import Rank, rank
from . import files, finding, migrations
from .finding import Finding

# A folder's name while it is being written, while it is being replaced, and after it was found unreadable.
_DRAFT = ".draft-"
_OLD = ".old-"
_SET_ASIDE = ".kept-"

_STALE_SECONDS = 24 * 3600
_OURS = (finding.NAME, "report.md", ".gitignore")  # beside the files of the reproducer


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def open(self) -> None:
        """Check that the folder can be written, and clear up after a run that was killed."""
        files.prepare_folder(self.folder, "--out")
        with self._lock():
            for old in self.folder.glob(f"{_OLD}*"):
                _retire(old, self.folder / old.name.removeprefix(_OLD))
            for draft in self.folder.glob(f"{_DRAFT}*"):
                with contextlib.suppress(OSError):
                    if time.time() - draft.stat().st_mtime > _STALE_SECONDS:
                        shutil.rmtree(draft)

    @contextlib.contextmanager
    def draft(self, contents: Mapping[str, bytes]) -> Iterator[Path]:
        """A hidden folder with these files, which goes away unless it is published."""
        draft = self.folder / f"{_DRAFT}{uuid.uuid4().hex}"
        try:
            files.write_tree(draft, contents)
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def publish(self, draft: Path, record: Finding, report: str) -> Finding:
        """Put the draft in place, unless this release already has a finding as good. Returns the one that stands."""
        files.write_durably(draft / "report.md", report.encode(errors="replace"))
        if record.private:
            files.prepare_ignored_folder(draft, "A private finding: see report.md.")
        home = self.folder / record.id
        old = self.folder / f"{_OLD}{record.id}"
        with self._lock():
            _retire(old, home)
            if earlier := _load_or_set_aside(home):
                if _is_as_good(earlier, record):
                    return earlier
                inherited = {**(earlier.model_extra or {}), "releases": record.releases or earlier.releases}
                record = record.model_copy(update=inherited)
            files.write_durably(draft / finding.NAME, record.as_json())
            if earlier:
                home.rename(old)
            draft.rename(home)
            _retire(old, home)
        return record

    def adopt(self, contents: Mapping[str, bytes]) -> Finding:
        """Publish a whole finding that was made elsewhere."""
        with self.draft(contents) as draft:
            return self.publish(draft, finding.load(draft), contents.get("report.md", b"").decode(errors="replace"))

    def amend(self, name: str, change: Callable[[Finding], Finding]) -> None:
        with self._lock():
            path = self.folder / name / finding.NAME
            files.replace(path, change(finding.load(path)).as_json())

    def folders(self) -> list[Path]:
        """Those of its findings, and of one that a killed run was about to replace."""
        found = []
        for path in sorted(self.folder.iterdir()):
            name = path.name.removeprefix(_OLD)
            was_replaced = name != path.name and (self.folder / name).exists()
            is_hidden = name.startswith(".") or _SET_ASIDE in name or was_replaced
            if not is_hidden and path.is_dir() and finding.locate(path):
                found.append(path)
        return found

    def findings(self, say: Callable[[str], None] = lambda text: None) -> Iterator[tuple[Path, Finding]]:
        """Those that can be read."""
        for path in self.folders():
            try:
                yield path, finding.load(path)
            except BadInput as error:
                say(f"left out: {error}")

    def _lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self.folder / ".lock")


def contents_of(folder: Path) -> dict[str, bytes]:
    """A finding's own files, by relative path. The user's notes beside them are no part of it."""
    paths = [path for name in _own_names(folder) for path in (folder / name, *(folder / name).rglob("*"))]
    return files.read_tree(folder, paths)


def _own_names(folder: Path) -> tuple[str, ...]:
    try:
        return *_OURS, *finding.load(folder).reproducer_files
    except BadInput:  # What is left of a folder whose removal was cut short.
        return *_OURS, *migrations.FIRST_RELEASE_FILES


def _load_or_set_aside(home: Path) -> Finding | None:
    if not home.exists():
        return None
    try:
        return finding.load(home)
    except BadInput:  # Damaged, or from a later fencepost: not ours to delete.
        home.rename(home.with_name(f"{home.name}{_SET_ASIDE}{uuid.uuid4().hex[:8]}"))
        return None


def _retire(old: Path, home: Path) -> None:
    """Finish or undo a replacement, if there is one. The user's own files move to the new folder."""
    if not old.exists():
        return
    if not home.exists():
        old.rename(home)
        return
    ours = _own_names(old)
    for path in old.iterdir():
        if path.name not in ours and not os.path.lexists(home / path.name):
            path.rename(home / path.name)
    shutil.rmtree(old)


def _is_as_good(earlier: Finding, fresh: Finding) -> bool:
    def build(record: Finding) -> tuple[str, str | None]:
        return record.environment.release, record.environment.commit

    def stored_rank(record: Finding) -> Rank:
        """One that can be shared counts as simpler than one that is private."""
        return rank(record.kind, (record.private, len(files.to_json(record.case))))

    return build(earlier) == build(fresh) and stored_rank(earlier) <= stored_rank(fresh)
