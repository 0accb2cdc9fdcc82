"""Entering findings in the user's corpus."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from . import corpus, files
from .corpus import Entry
from .defect import Defect
from .finding import Finding

_LONGEST_SUMMARY = 400


class Overlay:
    """The user's corpus over the shipped one, for changing. Changes go to the first folder."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folder = folders[0]
        files.prepare_folder(self._folder, "--corpus")
        self._entries = corpus.overlay(folders)
        self._paths = {key: path for path, entry in self._entries.items() for key in corpus.keys_of(entry)}

    def promote(self, finding: Finding, report: str | None = None, *, hidden: bool = False) -> Path:
        """If its case is there or shipped already, its releases join that entry. Git ignores a `hidden` one."""
        entry = self._entry_of(finding) or Entry(
            **finding.model_dump(include={*Defect.model_fields, "case"}),
            summary=f"expected {finding.evidence.expected}; observed {finding.evidence.observed}"[:_LONGEST_SUMMARY],
            fails=[finding.environment.release],
        )
        if bisected := finding.releases:
            entry = entry.recording_all(dict.fromkeys(bisected.fails, True) | dict.fromkeys(bisected.passes, False))
        entry = entry.showing(finding.kind, finding.environment.release)
        if report:
            entry = entry.model_copy(update={"report": report, "private": False})
        elif finding.private and not entry.report:
            entry = entry.model_copy(update={"private": True})
        return self._save(entry, hidden=hidden)

    def hide(self, is_private: Callable[[Entry], bool]) -> int:
        """Move these entries of the first folder out of git's sight. Returns how many they were."""
        own = [entry for path, entry in self._entries.items() if path.parent.samefile(self._folder)]
        moved = [
            self._save(entry.model_copy(update={"private": True}), hidden=True) for entry in own if is_private(entry)
        ]
        return len(moved)

    def record(self, finding: Finding, failed_by_release: Mapping[str, bool]) -> None:
        """Note which releases fail, in the entry that has this finding's case, if there is one."""
        if entry := self._entry_of(finding):
            self._save(entry.recording_all(failed_by_release), hidden=False)

    def _path_of(self, stored: Entry | Finding) -> Path | None:
        return next((self._paths[key] for key in corpus.keys_of(stored) if key in self._paths), None)

    def _entry_of(self, finding: Finding) -> Entry | None:
        path = self._path_of(finding)
        return self._entries[path] if path else None

    def _save(self, entry: Entry, *, hidden: bool) -> Path:
        earlier = self._path_of(entry)
        private_folder = self._folder / corpus.PRIVATE
        was_hidden = earlier is not None and earlier.parent.name == corpus.PRIVATE
        folder = self._folder
        if entry.private and (hidden or was_hidden):
            folder = private_folder
            files.prepare_ignored_folder(folder, "Private defects: neither their cases nor their names are shared.")
        is_in_place = earlier is not None and earlier.parent.samefile(folder)
        path = earlier if earlier and is_in_place else _free_path(folder, entry.id)
        corpus.save(path, entry)
        if (
            earlier
            and not is_in_place
            and earlier.parent.resolve() in map(Path.resolve, (self._folder, private_folder))
        ):
            del self._entries[earlier]
            earlier.unlink()  # It has become private, or public.
        self._entries[path] = entry
        self._paths |= dict.fromkeys(corpus.keys_of(entry), path)
        return path


def _free_path(folder: Path, stem: str) -> Path:
    numbered = (f"{stem}.{number}.json" for number in itertools.count(2))
    return next(folder / name for name in itertools.chain([f"{stem}.json"], numbered) if not (folder / name).exists())
