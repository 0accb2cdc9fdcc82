"""Cured defects for each CPU-second. It writes `results.md` and plots, and goes on where it stopped if run again."""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from folder import path_of, record, require_same_code
from plan import PARTS, PROFILES
from trials import Jobs, Trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", choices=PROFILES, default="full", help="full and tuning take under 4 CPU-hours")
    parser.add_argument("--only", action="append", choices=PARTS, help="measure only this part")
    parser.add_argument("--parallel", type=int, default=1, metavar="N", help="trials at a time")
    parser.add_argument("--out", type=Path, default=Path("build/benchmark"), help="delete it to start afresh")
    given = parser.parse_args()
    profile, out = PROFILES[given.profile], given.out
    (out / "trials").mkdir(parents=True, exist_ok=True)
    require_same_code(out)
    wanted = dict.fromkeys(trial for part in given.only or profile.parts for trial in profile.trials(part))
    for alone in (False, True):
        todo = [each for each in wanted if isinstance(each, Jobs) == alone and not path_of(out, each).exists()]
        with ProcessPoolExecutor(1 if alone else given.parallel, max_tasks_per_child=1) as pool:
            list(pool.map(record, [out] * len(todo), todo))

    def load(trials: list[Trial]) -> list[dict[str, Any]]:
        return [json.loads(path.read_text()) for each in trials if (path := path_of(out, each)).exists()]

    import results

    (out / "results.md").write_text(text := results.write(profile, load, out))
    print(text)


if __name__ == "__main__":
    main()
