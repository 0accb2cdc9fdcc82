"""How many real defects blind runs find in ONNX Runtime's operators that have no hand-written generator.

It fuzzes two old releases, and replays each finding on the later ones. A finding counts if it is above the lowest
severity, fails again on its own release, and passes on some release and on all after it. Run it again to go on.
"""

import json
from collections import Counter
from pathlib import Path

import click
from cures import STUDIES, Study, fuzz, result_of

from fencepost.fuzz.config import options
from fencepost.fuzz.findings.store import Store
from fencepost.fuzz.runner.client import Workers
from fencepost.strategies.onnx.draft import GENERATORS

RELEASES = STUDIES["ort"].releases.split()


def cured(folder: Path, releases: list[str]) -> dict[str, tuple[str, str]]:
    """For each finding that counts, its operators and the release that cures it."""
    targets = json.loads((folder / "summary.json").read_text())["targets"]
    operators = next(target for target in targets if target["name"] == "ort-calls")["exercised"].keys() - GENERATORS
    records = [record for _, record in Store(folder).findings() if operators & set(record.subject)]
    records = [record for record in records if record.severity != "low"]
    results: dict[str, list[str]] = {record.id: [] for record in records}
    for release in releases:
        with Workers(options.environment(requirements=[f"onnxruntime=={release}"])) as workers:
            for record in records:
                results[record.id].append(result_of(record, None, workers))
    found = {}
    for record in records:
        seen = results[record.id]
        if seen[0] == "finding" and seen[-1] == "pass":
            last_failing = max(index for index, result in enumerate(seen) if result != "pass")
            found[record.id] = " ".join(sorted(operators & set(record.subject))), releases[last_failing + 1]
    return found


@click.command(help=__doc__)
@click.option("--out", type=click.Path(path_type=Path), default="build/reach", show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(out: Path, seed: int) -> None:
    every = {}
    for release in ("1.23.2", "1.26.0"):
        releases = RELEASES[RELEASES.index(release) :]
        folder = out / f"{release}-{seed}"
        if not (folder / "summary.json").exists():
            fuzz("ort", Study("onnxruntime", " ".join(releases), "10m"), folder, seed)
        kept = folder / "cured.json"
        if not kept.exists():
            kept.write_text(json.dumps(cured(folder, releases)))
        found = json.loads(kept.read_text())
        print(f"{release}: {len(found)} cured findings", flush=True)
        every |= found
    # Two findings are surely two defects if their operators differ and share no code, or if their cures differ.
    pairs = {tuple(pair) for pair in every.values()}
    print(f"{len(every)} IDs; {len(pairs)} pairs of operator and cure; {len({op for op, _ in pairs})} operators")
    print("pairs by cure:", dict(sorted(Counter(release for _, release in pairs).items())))


if __name__ == "__main__":
    main()
