"""Whether the triggers of one finding are one defect: the same release should cure them all.

It fuzzes an old release blind, keeping every trigger, and then replays each on the later releases. A trigger is cured
by the first that passes it. Run it again to go on: the runs and the replays are kept in the output folder.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import click

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from fencepost.fuzz.config import options
from fencepost.fuzz.findings.finding import Finding, Trigger
from fencepost.fuzz.findings.store import Store
from fencepost.fuzz.runner.client import Workers
from fencepost.fuzz.triage.rerun import replay_stored, replay_trigger


class Study(NamedTuple):
    package: str
    releases: str  # the one to fuzz, and then the later ones
    time: str


STUDIES = {
    "ort": Study("onnxruntime", "1.23.2 1.24.1 1.25.0 1.26.0 1.27.0 1.28.0 1.29.0 1.30.0 1.31.1 1.32.0", "10m"),
    "triton": Study("triton", "3.6.0 3.7.0 3.8.0 3.9.0", "5m"),
    "torch": Study("torch", "2.13.0 2.14.0 2.15.0 2.16.0", "5m"),
}
NEVER = "never"


def fuzz(system: str, study: Study, out: Path, seed: int) -> None:
    requirement = f"{study.package}=={study.releases.split()[0]}"
    flags = ["--no-config", "--no-corpus", "--all-triggers", "--exit-zero", f"--seed={seed}", f"--time={study.time}"]
    command = [sys.executable, "-m", "fencepost.fuzz", "run", system, *flags, f"--with={requirement}", f"--out={out}"]
    subprocess.run([*command, f"--json={out / 'summary.json'}"], check=True, stdout=subprocess.DEVNULL)


def result_of(record: Finding, trigger: Trigger | None, workers: Workers) -> str:
    """Of a trigger, or with None of the finding's own case."""
    rerun = replay_trigger(record, trigger, workers, {}) if trigger else replay_stored(record, workers, {})
    return rerun.verdict.result


def cures_of(records: list[Finding], study: Study) -> dict[str, list[str]]:
    """For each defect, the release that cures each trigger. One that no later release can judge is left out."""
    waiting = [(record, trigger) for record in records for trigger in (None, *record.triggers)]
    cures: dict[str, list[str]] = {record.id: [] for record in records}
    still_failing: list[bool] = []
    for release in study.releases.split()[1:]:
        with Workers(options.environment(requirements=[f"{study.package}=={release}"])) as workers:
            results = [result_of(record, trigger, workers) for record, trigger in waiting]
        for (record, _), result in zip(waiting, results, strict=True):
            if result == "pass":
                cures[record.id].append(release)
        waiting = [pair for pair, result in zip(waiting, results, strict=True) if result != "pass"]
        still_failing = [result == "finding" for result in results if result != "pass"]
    for (record, _), fails in zip(waiting, still_failing, strict=True):
        if fails:
            cures[record.id].append(NEVER)
    return cures


@click.command(help=__doc__)
@click.argument("systems", nargs=-1, type=click.Choice(list(STUDIES)))
@click.option("--out", type=click.Path(path_type=Path), default="build/cures", show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(systems: tuple[str, ...], out: Path, seed: int) -> None:
    print("system  defects  triggers  counted  two releases  or one and never")
    for system in systems or STUDIES:
        folder = out / f"{system}-{seed}"
        if not (folder / "summary.json").exists():
            fuzz(system, STUDIES[system], folder, seed)
        kept = folder / "cures.json"
        if not kept.exists():
            kept.write_text(json.dumps(cures_of([record for _, record in Store(folder).findings()], STUDIES[system])))
        cures: dict[str, list[str]] = json.loads(kept.read_text())
        counted = [set(releases) for releases in cures.values() if len(releases) > 1 and set(releases) != {NEVER}]
        two_releases = sum(len(releases - {NEVER}) > 1 for releases in counted)
        mixed = sum(len(releases) > 1 for releases in counted)
        triggers = sum(map(len, cures.values()))
        print(f"{system:6} {len(cures):8} {triggers:9} {len(counted):8} {two_releases:13} {mixed:17}", flush=True)


if __name__ == "__main__":
    main()
