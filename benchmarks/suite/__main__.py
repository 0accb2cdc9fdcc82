"""Cured defects for each CPU-second. It writes `results.md` and plots, and goes on where it stopped if run again."""

import argparse
import dataclasses
import hashlib
import json
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from plan import PARTS, PROFILES
from trials import Jobs, Trial, record

from fencepost import fuzz, oracles, strategies
from fencepost.fuzz.findings import corpus


def _path(out: Path, trial: Trial) -> Path:
    name = "-".join(map(str, (type(trial).__name__, *dataclasses.astuple(trial))))
    return out / "trials" / (re.sub(r"[^\w.]+", "-", name).lower() + ".json")


def _require_same_code(out: Path) -> None:
    """Trials of different code must not be summed. The code that only writes their tables may change."""
    packages = [Path(package.__path__[0]) for package in (fuzz, oracles, strategies)]
    sources = sorted(path for folder in (*packages, Path(__file__).parent) for path in folder.rglob("*.py"))
    sources = [path for path in sources if path != Path(__file__).with_name("results.py")]
    sources += sorted(path for path in corpus.SHIPPED.rglob("*.json"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    stamp = out / "code.sha256"
    if stamp.exists() and stamp.read_text() != digest:
        sys.exit(f"{out} has trials of other code: delete it, or name another folder with --out")
    stamp.write_text(digest)


def _record(trial: Trial, out: Path) -> None:
    """Each trial has a process of its own, which imports the code anew."""
    _require_same_code(out)
    record(trial, _path(out, trial))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", choices=PROFILES, default="full", help="full and tuning search for 3.7 CPU-hours")
    parser.add_argument("--only", action="append", choices=PARTS, help="measure only this part")
    parser.add_argument("--parallel", type=int, default=1, metavar="N", help="trials at a time")
    parser.add_argument("--out", type=Path, default=Path("build/benchmark"), help="delete it to start afresh")
    given = parser.parse_args()
    profile, out = PROFILES[given.profile], given.out
    (out / "trials").mkdir(parents=True, exist_ok=True)
    _require_same_code(out)
    wanted = dict.fromkeys(trial for part in given.only or profile.parts for trial in profile.trials(part))
    for alone in (False, True):
        todo = [each for each in wanted if isinstance(each, Jobs) == alone and not _path(out, each).exists()]
        with ProcessPoolExecutor(1 if alone else given.parallel, max_tasks_per_child=1) as pool:
            list(pool.map(_record, todo, [out] * len(todo)))

    def load(trials: list[Trial]) -> list[dict[str, Any]]:
        return [json.loads(path.read_text()) for each in trials if (path := _path(out, each)).exists()]

    import results

    (out / "results.md").write_text(text := results.write(profile, load, out))
    print(text)


if __name__ == "__main__":
    main()
