"""The folder of findings. A finding appears in it whole or not at all, and nothing of the user's is overwritten."""

import contextlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import filelock

from ..errors import BadInput
from . import files, finding, migrations, writeup
from .finding import Finding, Trigger
from .merging import is_as_good, merged, stored_rank, with_triggers

# A folder's name while it is being written, while it is being replaced, and once it has had to make way.
_DRAFT = ".draft-"
_OLD = ".old-"
_SET_ASIDE = ".kept-"

_STALE_SECONDS = 24 * 3600
_OURS = (finding.NAME, writeup.NAME, ".gitignore")  # beside the files of the reproducer


class Store:
    def __init__(self, folder: Path, *, all_triggers: bool = False) -> None:
        self.folder = folder
        self._all_triggers = all_triggers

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

    def publish(self, draft: Path, record: Finding) -> Finding:
        """Put the draft in place, unless this build already has a finding as good. Returns the one that stands."""
        with self._lock():
            for alias in record.aliases:
                self._absorb(self.folder / alias, record)
            return self._put(draft, record)

    def adopt(self, contents: Mapping[str, bytes]) -> Finding:
        """Publish a whole finding that was made elsewhere."""
        with self.draft(contents) as draft:
            return self.publish(draft, finding.load(draft))

    def get(self, id_: str) -> Finding | None:
        home = self.folder / id_
        with contextlib.suppress(BadInput):
            return None if _is_alias(home) else finding.load(home)
        return None

    def amend(self, name: str, change: Callable[[Finding], Finding]) -> Finding:
        with self._lock():
            home = self.folder / name
            return _update(home, finding.load(home), change)

    def add_trigger(self, id_: str, trigger: Trigger, *, private: bool) -> Finding | None:
        """None if the defect has no folder, as when another job is still confirming it."""

        def change(record: Finding) -> Finding:
            record = record.model_copy(update={"private": record.private or private})
            return with_triggers(record, [trigger], all_triggers=self._all_triggers)

        with contextlib.suppress(BadInput):
            return self.amend(id_, change)
        return None

    def make_private(self, names: Collection[str]) -> None:
        """The findings that have, or have had, one of these IDs."""
        if names and self.folder.is_dir():
            for path, record in self.findings():
                if any(name in names for name in record.names):
                    self.amend(path.name, lambda record: record.model_copy(update={"private": True}))

    def _put(self, draft: Path, record: Finding) -> Finding:
        home = self.folder / record.id
        old = self.folder / f"{_OLD}{record.id}"
        if _is_alias(home):
            home.unlink()
        _retire(old, home)
        if earlier := _load_or_set_aside(home):
            if is_as_good(earlier, record.build, stored_rank(record.kind, record.case, users_own=record.users_own)):
                return _update(home, earlier, lambda _: merged(earlier, record, all_triggers=self._all_triggers))
            if earlier.users_own and not record.users_own:  # Its case and the notes beside it are the user's secrets.
                _set_aside(home)
                earlier = None
            else:
                record = merged(record, earlier, all_triggers=self._all_triggers)
        _write(draft, record)
        if earlier:
            home.rename(old)
        draft.rename(home)
        _retire(old, home)
        if record.private:
            unlink_aliases(home)
        return record

    def _absorb(self, folder: Path, successor: Finding) -> None:
        """The folder of an earlier ID joins that of today's, and a link keeps its path working."""
        earlier = self.get(folder.name) if folder.name != successor.id else None
        if earlier is None:
            return
        with self.draft(contents_of(folder)) as draft:
            standing = self._put(draft, earlier.model_copy(update={"id": successor.id, "aliases": successor.aliases}))
        _retire(folder, self.folder / successor.id)
        if not standing.private:
            with contextlib.suppress(OSError):  # Not every file system has links. Commands find it without one.
                folder.symlink_to(successor.id)

    def folders(self) -> list[Path]:
        """Those of its findings, and of one that a killed run was about to replace."""
        found = []
        for path in sorted(self.folder.iterdir()):
            name = path.name.removeprefix(_OLD)
            was_replaced = name != path.name and (self.folder / name).exists()
            is_hidden = name.startswith(".") or _SET_ASIDE in name or was_replaced or _is_alias(path)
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


def _write(folder: Path, record: Finding) -> None:
    """All but the reproducer. Git ignores a private finding before the folder says that it is one."""
    if record.private:
        files.prepare_ignored_folder(folder, "A private finding: see report.md.")
    files.replace(folder / writeup.NAME, writeup.report_for(folder, record).encode(errors="replace"))
    files.replace(folder / finding.NAME, record.as_json())


def _update(home: Path, record: Finding, change: Callable[[Finding], Finding]) -> Finding:
    """The report is written again only for what it shows, since the user may be editing it."""
    changed = change(record)
    has_other_members = changed.clues and changed.clues.grouped and changed.triggers != record.triggers
    if has_other_members or (changed.private, changed.releases) != (record.private, record.releases):
        _write(home, changed)
        if changed.private:
            unlink_aliases(home)
    elif changed != record:
        files.replace(home / finding.NAME, changed.as_json())
    return changed


def unlink_aliases(home: Path) -> None:
    """A link spells two of a defect's IDs, and lies outside the folder that git ignores."""
    for path in home.parent.iterdir():
        if path.is_symlink() and path.readlink() == Path(home.name):
            path.unlink()


def _is_alias(path: Path) -> bool:
    return path.is_symlink() and path.resolve().parent == path.parent.resolve()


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
        _set_aside(home)
        return None


def _set_aside(home: Path) -> None:
    home.rename(home.with_name(f"{home.name}{_SET_ASIDE}{uuid.uuid4().hex[:8]}"))


def _retire(old: Path, home: Path) -> None:
    """Finish or undo a replacement, if there is one. The user's own files move to the new folder."""
    if not old.exists():
        return
    if not home.exists():
        old.rename(home)
        return
    ours = _own_names(old)
    for path in old.iterdir():
        if path.name not in ours:
            is_taken = os.path.lexists(home / path.name)
            path.rename(home / (f"{old.name.removeprefix(_OLD)}.{path.name}" if is_taken else path.name))
    shutil.rmtree(old)
