"""The shipped corpus and the repo's findings."""

import contextlib
import sys

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.campaign.replay import gather
from fencepost.fuzz.findings import corpus
from fencepost.fuzz.findings.store import Store
from fencepost.fuzz.runner.client import Workers
from fencepost.fuzz.runner.confirm import run_reproducer
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.triage.describing import reproduction
from fencepost.fuzz.triage.rerun import decoded, replay_stored
from helpers import PATIENCE, ROOT, TORCH, python_with

ENTRIES = {path.stem: corpus.load(path) for path in corpus.files_in(corpus.SHIPPED)}
MOST_LINES = {"ort-split": 60, "torch-calls": 100}  # The last builds operands of any layout against guard pages.
# The releases that the tests install, besides the one in the development environment.
OLDER = {
    "ort": ["onnxruntime==1.20.1", "onnxruntime==1.24.1", "onnxruntime==1.28.0", "onnxruntime==1.29.0"],
    "triton": ["triton==3.8.0", "triton==3.6.0", "triton==3.2.0"],
    "xpu": ["triton-xpu==3.3.0b1"],
    "clang": [],
    "iree": ["iree-base-compiler==3.11.0", "iree-base-compiler==3.4.0"],
    "torch": [TORCH],
}


@pytest.fixture(scope="module")
def benches():
    with contextlib.ExitStack() as stack:
        started = {}

        def each_release(system):
            for requirement in (None, *OLDER[system.name]):
                if requirement not in started:
                    environment = Environment(
                        python_with(requirement) if requirement else sys.executable, timeout=PATIENCE
                    )
                    started[requirement] = stack.enter_context(Workers(environment))
                yield started[requirement]

        yield each_release


@pytest.mark.slow
@pytest.mark.parametrize("name", ENTRIES)
def test_the_reproducer_and_replay_agree(name, benches, tmp_path):
    """On a release that fails and, if there is one, on a release that is fixed."""
    entry = ENTRIES[name]
    target = targets.every()[entry.target]
    failing = passing = None
    skipped = []
    for workers in benches(target.system):
        result = replay_stored(entry, workers, {})
        skipped.append(result.skipped or "")
        if result.verdict.is_judged:
            assert bool(result.failure) == entry.expected_to_fail(result.release), result.release
            if result.failure:
                failing = failing or (workers.get(target.system), result)
            else:
                passing = passing or workers.get(target.system)
    if not failing and (target.system.name == "torch" or entry.backend == "vulkan"):
        pytest.skip("it needs a Vulkan driver, or an older PyTorch, each of which takes 5 GB")
    if not failing and any("not shown on this CPU" in reason for reason in skipped):
        pytest.skip(f"it needs {entry.vector_bits}-bit vectors")
    if entry.withdrawn:
        assert passing and not failing
        return
    assert failing, "no installed release shows this defect: add one to OLDER"
    worker, result = failing
    contents = target.reproducer(result.case, reproduction(worker, entry.signature, result.failure))
    assert len(contents["repro.py"].splitlines()) < MOST_LINES.get(entry.target, 80)
    with Store(tmp_path).draft(contents) as folder:
        assert run_reproducer(folder, target.system, worker.environment) == 1
        assert passing is None or run_reproducer(folder, target.system, passing.environment) == 0


def test_entries_are_named_for_their_id_and_none_is_private():
    for name, entry in ENTRIES.items():
        assert name.split(".")[0] in entry.names
        assert not entry.private and entry.summary
        assert entry.kind != "out-of-bounds" or not entry.target.startswith("ort") or entry.disclosed, name


def test_the_repos_findings_open_and_are_in_the_corpus():
    for path, record in gather([ROOT / "crashes"]).items():
        assert decoded(path, record) is not None
        assert record.private or any(entry.id == record.id for entry in ENTRIES.values())
