"""Where the cache keeps things, and the locks that keep what a run needs from being pruned."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import platformdirs

ENVIRONMENTS = "environments"
DOWNLOADS = "uv-downloads"  # Not "uv", which would be the user's own cache if FENCEPOST_CACHE were ~/.cache.
BLOCKS = "blocks"
BRANCHES = "branches"
SURVEYS = "surveys"

# An environment gets this file once it is whole. It holds the requirements, and its time is that of the last use.
READY = "ready"

_held: dict[Path, BinaryIO] = {}


def cache_folder() -> Path:
    return Path(os.environ.get("FENCEPOST_CACHE") or platformdirs.user_cache_dir("fencepost")).absolute()


def answer_to(request: str) -> str:
    """An empty file in each environment built for that key. Its time is when the index last led to the environment."""
    return f"answers-{request}"


def lock_of(path: Path) -> Path:
    """Lock files are empty and are never removed: two processes could then each lock a file of the same name."""
    return path.with_suffix(".lock")


def hold(environment: Path) -> None:
    """Record a use, and keep the environment until this process ends. Call it with the environment's lock taken."""
    ready = environment / READY
    file = ready.open("rb")
    fcntl.flock(file, fcntl.LOCK_SH)
    if earlier := _held.get(environment):
        earlier.close()
    _held[environment] = file
    with contextlib.suppress(PermissionError):  # Another user built it.
        os.utime(ready)


@contextlib.contextmanager
def downloads() -> Iterator[Path]:
    """The folder for uv's cache, which is not pruned meanwhile.

    uv installs a file as a hard link into its cache. Removing an environment frees nothing unless that link goes too,
    so the cache has to be one that fencepost may empty.
    """
    folder = cache_folder() / DOWNLOADS
    folder.parent.mkdir(parents=True, exist_ok=True)
    with lock_of(folder).open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield folder


@contextlib.contextmanager
def exclusively(lock: Path) -> Iterator[None]:
    """Raises `BlockingIOError` at once if a run has the file locked. `filelock` takes the same kind of lock."""
    with lock.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
