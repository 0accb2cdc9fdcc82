"""What the cache holds, and its removal beside runs that may be using it."""

import contextlib
import enum
import math
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import BadInput, explain
from . import cache
from .disk_usage import DiskUsage


class Kind(enum.Enum):
    """Each value is the folder's name."""

    ENVIRONMENT = cache.ENVIRONMENTS
    BLOCKS = cache.BLOCKS
    BRANCHES = cache.BRANCHES
    SURVEYS = cache.SURVEYS
    DOWNLOADS = cache.DOWNLOADS


# FENCEPOST_CACHE may name a folder that holds the user's files too, so only names that fencepost gives are its own.
_OUR_NAMES = {
    Kind.ENVIRONMENT: r"[0-9a-f]{20}",
    Kind.BLOCKS: r"[0-9a-f]{20}(\.draft)?\.npz",
    Kind.BRANCHES: r"[0-9a-f]{24}(\.\d+)?",
    Kind.SURVEYS: r"[0-9a-f]{24}(\.\w{8})?",
}


@dataclass(frozen=True)
class Entry:
    """What is removed as a whole: an environment, one cached file, or the downloads."""

    kind: Kind
    path: Path
    last_used: float
    requirements: str | None = None  # of an environment that was built to the end

    @property
    def name(self) -> str:
        """The files of one folder share one."""
        return self.path.name if self.kind is Kind.ENVIRONMENT else self.kind.value


@dataclass
class Pruned:
    removed: list[Entry] = field(default_factory=list)
    in_use: list[Entry] = field(default_factory=list)
    failed: dict[Entry, str] = field(default_factory=dict)  # with the cause
    usage: DiskUsage = field(default_factory=DiskUsage)  # of what was removed


def entries() -> list[Entry]:
    """By kind, and within a kind the longest unused first."""
    found: list[Entry] = []
    try:
        for kind in Kind:
            of_kind = []
            for path in _paths(kind):
                with contextlib.suppress(FileNotFoundError):  # A run's draft, or another pruning.
                    of_kind.append(_entry(kind, path))
            found += sorted(of_kind, key=lambda entry: entry.last_used)
    except OSError as error:
        raise BadInput(f"cannot read the cache {error.filename}: {explain(error)}; check FENCEPOST_CACHE") from None
    return found


def _paths(kind: Kind) -> list[Path]:
    folder = cache.cache_folder() / kind.value
    try:
        children = list(folder.iterdir())
    except FileNotFoundError:
        return []
    if kind is Kind.DOWNLOADS:
        paths = [folder]
    else:
        paths = [path for path in children if re.fullmatch(_OUR_NAMES[kind], path.name)]
    return [path for path in paths if not path.is_symlink()]


def _entry(kind: Kind, path: Path) -> Entry:
    ready = path / cache.READY
    if kind is Kind.ENVIRONMENT and ready.is_file():
        return Entry(kind, path, ready.stat().st_mtime, ready.read_text(errors="replace").strip())
    status = path.stat()
    if kind in (Kind.BLOCKS, Kind.BRANCHES, Kind.SURVEYS):  # A run only reads these.
        return Entry(kind, path, max(status.st_atime, status.st_mtime))
    return Entry(kind, path, status.st_mtime)


def prune(chosen: Sequence[Entry], unused_since: float = math.inf) -> Pruned:
    """Remove these, apart from any that a run is building or using, or that has been used since that time."""
    pruned = Pruned()
    for entry in chosen:
        if entry.kind is not Kind.DOWNLOADS:
            _remove(entry, unused_since, pruned)
    # The downloads hold a second link to each file of an environment. The environments that stay keep their own.
    if any(entry.kind is Kind.ENVIRONMENT for entry in pruned.removed):
        chosen = entries()
        unused_since = math.inf
    for entry in chosen:
        if entry.kind is Kind.DOWNLOADS:
            _remove(entry, unused_since, pruned)
    return pruned


def _remove(entry: Entry, unused_since: float, pruned: Pruned) -> None:
    if entry.last_used >= unused_since:
        return
    try:
        with _locked(entry):
            if _entry(entry.kind, entry.path).last_used >= unused_since:
                return  # A run has come and gone since it was listed.
            usage = DiskUsage([entry.path])
            if entry.path.is_dir():
                # First, so that no run takes a half-removed environment for whole.
                (entry.path / cache.READY).unlink(missing_ok=True)
                shutil.rmtree(entry.path)
            else:
                entry.path.unlink()
    except BlockingIOError:
        pruned.in_use.append(entry)
    except OSError as error:
        if entry.path.exists():  # Else another pruning came first.
            pruned.failed[entry] = explain(error)
    else:
        pruned.removed.append(entry)
        pruned.usage.add(usage)


@contextlib.contextmanager
def _locked(entry: Entry) -> Iterator[None]:
    """Raises `BlockingIOError` if a run needs the entry."""
    with contextlib.ExitStack() as locks:
        match entry.kind:
            case Kind.ENVIRONMENT:
                locks.enter_context(cache.exclusively(cache.lock_of(entry.path)))
                if (entry.path / cache.READY).exists():
                    with cache.exclusively(entry.path / cache.READY):
                        pass  # No run holds it, and none can start to without the first lock.
            case Kind.BLOCKS:
                key = entry.path.name.partition(".")[0]
                locks.enter_context(cache.exclusively(cache.lock_of(entry.path.with_name(key))))
            case Kind.BRANCHES | Kind.SURVEYS:
                pass  # A worker that misses a file makes it again.
            case Kind.DOWNLOADS:
                locks.enter_context(cache.exclusively(cache.lock_of(entry.path)))
        yield
