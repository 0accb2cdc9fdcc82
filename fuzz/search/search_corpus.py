"""The cases that reached something new, kept so that the next run starts from them. One file for each target."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import filelock

from ..errors import BadInput
from ..findings import files
from .choices import Seed

MOST_SEEDS = 2000  # for one target. The oldest go first.


class _File(files.Stored):
    seeds: list[tuple[int, list[int]]]  # each one's shape, then its choices


def read(folder: Path, target: str, say: Callable[[str], None] = lambda text: None) -> list[Seed]:
    """Oldest first."""
    path = folder / f"{target}.json"
    try:
        stored = files.read(path, _File, "search corpus").seeds if path.exists() else []
    except BadInput as error:
        say(f"{error}; the search of {target} starts afresh")
        return []
    return [Seed(tuple(values), shape) for shape, values in stored]


def update(folder: Path, target: str, added: Sequence[Seed], dropped: Iterable[Seed] = ()) -> None:
    """What another run has written meanwhile is kept."""
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".lock"):
        moved_or_dropped = {*added, *dropped}
        seeds = [seed for seed in read(folder, target) if seed not in moved_or_dropped]
        seeds += dict.fromkeys(added)
        stored = [[seed.shape, list(seed.values)] for seed in seeds[-MOST_SEEDS:]]
        files.replace(folder / f"{target}.json", files.to_json({"format": files.FORMAT, "seeds": stored}))


class Pool:
    """One target's seeds during a run. Each stored one is run again, and stays only if it still reaches something new.

    The newest go first: they reach the rare code, and on the way most of what the older ones were kept for.
    """

    def __init__(self, folder: Path | None, target: str, say: Callable[[str], None]) -> None:
        self.unfit = 0  # stored seeds that the strategy no longer reads
        self._folder = folder
        self._target = target
        self._waiting = read(folder, target, say) if folder else []
        self._added: deque[Seed] = deque(maxlen=MOST_SEEDS)
        self._dropped: list[Seed] = []
        self._unshared: dict[int, deque[Seed]] = {}  # by the job that has yet to get them

    def take(self, count: int) -> tuple[Seed, ...]:
        return tuple(self._waiting.pop() for _ in range(min(count, len(self._waiting))))

    def record(self, job: int, kept: Sequence[Seed], tried: Sequence[Seed], unfit: int) -> None:
        self._added += [seed for seed in kept if seed not in tried]
        self._dropped += [seed for seed in tried if seed not in kept]
        self.unfit += unfit
        for other, queue in self._unshared.items():
            if other != job:
                queue.extend(kept)

    def found_by_others(self, job: int) -> tuple[Seed, ...]:
        """Since this job last asked."""
        seeds = tuple(self._unshared.get(job, ()))
        self._unshared[job] = deque(maxlen=MOST_SEEDS)
        return seeds

    def save(self) -> None:
        if self._folder and (self._added or self._dropped):
            update(self._folder, self._target, list(self._added), self._dropped)
        self._added.clear()
        self._dropped.clear()
