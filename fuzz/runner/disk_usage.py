"""Space on disk, where one file may have several names (hard links)."""

import contextlib
import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

_BLOCK_BYTES = 512  # The unit of `st_blocks`, whatever the file system's own.

_Inode = tuple[int, int]  # the device, and the number on it


class DiskUsage:
    """What some files and folders take, as they were when it was made. Symbolic links are not followed."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._bytes: dict[_Inode, int] = {}
        self._names_in_all: dict[_Inode, int] = {}
        self._names_here: Counter[_Inode] = Counter()
        for path in paths:
            for status in _walk(str(path)):
                inode = (status.st_dev, status.st_ino)
                self._bytes[inode] = status.st_blocks * _BLOCK_BYTES
                self._names_in_all[inode] = 1 if stat.S_ISDIR(status.st_mode) else status.st_nlink
                self._names_here[inode] += 1

    def add(self, later: "DiskUsage") -> None:
        """Take in other paths. These may have been removed before those were measured."""
        self._bytes |= later._bytes
        self._names_here.update(later._names_here)
        for inode, names in later._names_in_all.items():
            self._names_in_all.setdefault(inode, names)

    @property
    def total(self) -> int:
        """Bytes, with each file counted once."""
        return sum(self._bytes.values())

    @property
    def unshared(self) -> int:
        """The bytes that removing the paths frees: those of the files that have no name elsewhere."""
        return sum(size for inode, size in self._bytes.items() if self._names_here[inode] >= self._names_in_all[inode])


def _walk(path: str) -> Iterator[os.stat_result]:
    # A run may remove its drafts meanwhile, and a shared cache may hold another user's folders.
    with contextlib.suppress(FileNotFoundError, PermissionError):
        status = os.lstat(path)
        yield status
        if stat.S_ISDIR(status.st_mode):
            with os.scandir(path) as children:
                for child in children:
                    yield from _walk(child.path)
