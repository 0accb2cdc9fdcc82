"""How many IDs the first release's 106 findings get today, against the 77 defects that they are.

Each case is taken from git's history, run on the release that it names, shrunk and identified, with no corpus, alias or
mute. `first_release_duplicates.tsv` says which findings are one defect. It is model-labelled.
"""

import contextlib
import csv
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import click

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from fencepost.fuzz import targets
from fencepost.fuzz.config import options
from fencepost.fuzz.findings.finding import Finding
from fencepost.fuzz.findings.store import Store
from fencepost.fuzz.runner.client import Workers
from fencepost.fuzz.triage.classifier import Classifier
from fencepost.fuzz.triage.describing import Failing
from fencepost.fuzz.triage.harness_errors import HarnessErrors
from fencepost.fuzz.triage.pipeline import Pipeline
from fencepost.fuzz.triage.rerun import replay_stored
from fencepost.fuzz.triage.shrinking import Shrinker

HERE = Path(__file__).parent
RELEASE = "93a7f31"
PACKAGES = {
    "ort": "onnxruntime",
    "triton": "triton",
    "xpu": "triton-xpu",
    "iree": "iree-base-compiler",
    "torch": "torch",
}


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=HERE.parent, text=True)


def stored_findings(prefixes: tuple[str, ...]) -> list[Finding]:
    names = git("ls-tree", "--name-only", f"{RELEASE}:crashes").split()
    texts = [git("show", f"{RELEASE}:crashes/{name}/finding.json") for name in names if name.startswith(prefixes)]
    return [Finding.model_validate(json.loads(text)) for text in texts]


def recomputed(record: Finding, workers: Workers, pipeline: Pipeline) -> str | None:
    """None if the case does not fail here."""
    result = replay_stored(record, workers, {})
    if result.failure is None:
        print(f"{record.id}: {result.verdict.result} ({result.verdict.reason})")
        return None
    target = targets.every()[record.target]
    worker = workers.get(target.system)
    shrinker = Shrinker(target, worker, result.case, result.failure, hurry=lambda: False)
    shrinker.by_structure()
    id_ = pipeline.namer.identify(Failing(target, worker, shrinker.case, shrinker.failure), shrinker.signature()).id
    if id_ != record.id:
        print(f"{record.id} -> {id_}", flush=True)
    return id_


def report(ids: dict[str, str], duplicates: list[dict[str, str]]) -> None:
    original = {row["id"]: row["duplicate_of"] for row in duplicates}
    inferred = {row["id"] for row in duplicates if row["basis"] == "inferred"}
    defects_of: defaultdict[str, set[str]] = defaultdict(set)
    for stored, id_ in ids.items():
        defects_of[id_].add(original.get(stored, stored))
        if stored in original and ids.get(original[stored]) != id_:
            print(f"apart: {stored}{' (only inferred)' if stored in inferred else ''}")
    defects = len(set().union(*defects_of.values()))
    shown = {id_ for stored, id_ in ids.items() if stored not in inferred}
    print(f"{len(ids)} cases fail, of {defects} defects")
    print(f"{len(defects_of)} IDs, {len(defects_of) / defects:.2f} for each defect")
    print(f"{len(shown)} IDs, {len(shown) / defects:.2f} for each, without the duplicates that are only inferred")
    print("IDs that two defects share:", [id_ for id_, shared in defects_of.items() if len(shared) > 1] or "none")


@click.command(help=__doc__)
@click.argument("prefixes", nargs=-1, metavar="[PREFIX]...")
def main(prefixes: tuple[str, ...]) -> None:
    ids = {}
    with contextlib.ExitStack() as stack:
        out = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pipeline = Pipeline(Store(out), Classifier(), HarnessErrors(out, print), print)
        started: dict[str, Workers] = {}
        for record in stored_findings(prefixes or ("",)):
            requirement = f"{PACKAGES[record.environment.system]}=={record.environment.release.partition('+')[0]}"
            if requirement not in started:
                started[requirement] = stack.enter_context(Workers(options.environment(requirements=[requirement])))
            if id_ := recomputed(record, started[requirement], pipeline):
                ids[record.id] = id_
    with (HERE / "first_release_duplicates.tsv").open() as file:
        report(ids, list(csv.DictReader(file, delimiter="\t")))


if __name__ == "__main__":
    main()
