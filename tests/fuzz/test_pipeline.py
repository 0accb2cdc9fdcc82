"""The way from a failure to its folder, in this process, on the planted toy system."""

import itertools
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import strategies as st

from fencepost.fuzz import targets
from fencepost.fuzz.campaign.clock import Clock
from fencepost.fuzz.findings import finding
from fencepost.fuzz.findings.corpus import Entry
from fencepost.fuzz.findings.store import Store, contents_of
from fencepost.fuzz.identity import bucket_of
from fencepost.fuzz.observation import Build, Outcome
from fencepost.fuzz.reproducer import script
from fencepost.fuzz.runner import confirm
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.confirm import run_reproducer
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search.choices import Replay
from fencepost.fuzz.search.draws import Drawer
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.triage.classifier import Classifier
from fencepost.fuzz.triage.describing import Failing
from fencepost.fuzz.triage.harness_errors import HarnessErrors
from fencepost.fuzz.triage.pipeline import Pipeline
from fencepost.fuzz.triage.rerun import replay_case
from fencepost.fuzz.triage.shrinking import Shrinker, failures
from fencepost.fuzz.verdicts import Place, Stage
from helpers import TOY

sys.path.append(TOY["PYTHONPATH"])
from toy_target import Halving

sys.path.remove(TOY["PYTHONPATH"])

ID = "toy-halve-wrong-result"


class Shrinking(Halving):
    """It fails from 100 up, and shrinks there in a few steps."""

    def simplify(self, case, failure):
        return [case // 2, case - 10, case - 1]


class Overrunning(Shrinking):
    system = replace(Halving.system, security_contact="its vendor")

    def judge(self, case, observation):
        (verdict,) = super().judge(case, observation)
        if verdict.failure:
            verdict = replace(verdict, failure=replace(verdict.failure, kind="out-of-bounds", place=Place("x", byte=0)))
        return [verdict]


class NeedsWideVectors(Shrinking):
    def vector_bits(self, case, signature, facts):
        return 512


class Unreproducible(Shrinking):
    def __init__(self, status):
        self.status = status

    def reproducer(self, case, what):
        return {"repro.py": f"raise SystemExit({self.status})".encode()}


@pytest.fixture(scope="module")
def worker():
    with Worker(Halving.system, Environment(variables=TOY | {"TOY_FAULT": "a secret"})) as started:
        yield started


@pytest.fixture
def announced():
    return []


@pytest.fixture
def pipeline(tmp_path, announced, monkeypatch):
    monkeypatch.setitem(targets.every(), Halving.name, Halving())
    return Pipeline(Store(tmp_path), Classifier(), HarnessErrors(tmp_path, pytest.fail), announced.append)


def failing(target, worker, case):
    return Failing(target, worker, case, failures(target, worker, case)[0])


def entry(**changes):
    fields = {"id": ID, "target": Halving.name, "kind": "wrong-result", "subject": [], "cause": "c", "fails": ["1.0"]}
    return Entry(**fields | {"case": 100} | changes)


def test_a_failure_is_shrunk_saved_and_announced_once(pipeline, worker, announced):
    for case in (255, 180):
        assert pipeline.from_search(failing(Shrinking(), worker, case)) is None
    (found,) = announced
    record = finding.load(found.path)
    assert (found.id, found.status, found.private, pipeline.first_findings) == (ID, "new", False, 1)
    assert (record.case, record.evidence.observed, record.evidence.stage) == (100, "51", "run")
    assert "TOY_FAULT" in record.environment.options["env"]
    assert not any(b"a secret" in path.read_bytes() for path in found.path.iterdir())


def test_a_failure_that_does_not_repeat_is_no_finding(pipeline, worker, announced):
    verdict = pipeline.from_search(replace(failing(Shrinking(), worker, 200), case=3))
    assert verdict.result == "inconclusive" and not announced and not pipeline.store.folders()


def test_a_failure_that_its_reproducer_does_not_show_is_no_finding_and_blocks_none(pipeline, worker, announced):
    assert pipeline.from_search(failing(Unreproducible(0), worker, 100)).result == "inconclusive"
    assert pipeline.from_check(failing(Unreproducible(125), worker, 100)).result == "inconclusive"
    assert not announced and not list(pipeline.store.folder.iterdir())
    pipeline.from_search(failing(Halving(), worker, 200))
    assert finding.load(announced[0].path).case == 200


def test_a_target_s_extra_files_belong_to_the_finding_and_the_user_s_do_not(pipeline, worker, announced):
    class WithData(Halving):
        def reproducer(self, case, what):
            return super().reproducer(case, what) | {"data/input.txt": b"200"}

    pipeline.from_search(failing(WithData(), worker, 200))
    folder = announced[0].path
    (folder / "notes.txt").write_text("mine")
    assert contents_of(folder).keys() == {"finding.json", "report.md", "repro.py", "data/input.txt"}
    pipeline.from_stored(failing(Overrunning(), worker, 100), entry())
    assert (folder / "notes.txt").exists() and not (folder / "data").exists()


def test_the_user_s_own_failure_is_private(pipeline, worker, announced):
    assert pipeline.from_check(failing(Shrinking(), worker, 255)).reason == ID
    assert announced[0].private and (announced[0].path / ".gitignore").exists()
    assert finding.load(announced[0].path).case == 100


@pytest.mark.parametrize(
    ("known", "private"),
    [
        (None, True),
        ({}, True),
        ({"report": "https://example.org/1"}, False),
        ({"passes": ["2.0"]}, False),
        ({"fails": ["0.5"], "passes": ["0.9"]}, True),  # The fix has missed this variant.
    ],
)
def test_a_memory_error_is_private_until_it_is_disclosed(pipeline, worker, announced, known, private):
    entries = [] if known is None else [entry(id="toy-halve-out-of-bounds", **known)]
    pipeline.classifier = Classifier(entries, blind=True)
    pipeline.from_search(failing(Overrunning(), worker, 100))
    (found,) = announced
    record = finding.load(found.path)
    assert (found.private, record.private, found.status, record.place) == (private, private, "new", Place("x", byte=0))


def test_an_earlier_run_s_worse_finding_is_the_one_announced(pipeline, worker, announced):
    known = entry()
    pipeline.from_stored(failing(Overrunning(), worker, 100), known)
    replace(pipeline, claims=type(pipeline.claims)()).from_stored(failing(Halving(), worker, 100), known)
    assert [(found.kind, found.private) for found in announced] == [("out-of-bounds", True)] * 2


def test_a_case_that_needs_another_cpu_may_fail_but_cannot_pass(pipeline, worker, announced):
    pipeline.from_search(failing(NeedsWideVectors(), worker, 100))
    assert finding.load(announced[0].path).vector_bits == 512
    assert replay_case(entry(vector_bits=512), worker).failure
    assert "not shown on this CPU" in replay_case(entry(vector_bits=512, case=3), worker).skipped
    assert replay_case(entry(case=3), worker).verdict.result == "pass"


def test_a_failure_in_hand_when_the_time_ends_is_saved_as_it_is(pipeline, worker, announced):
    ended = Clock(1)
    ended.postpone(-3600)
    pipeline = replace(pipeline, shrinking_is_over=ended.shrinking_is_over, all_is_over=ended.all_is_over)
    assert pipeline.from_search(failing(Shrinking(), worker, 255)) is None
    assert finding.load(announced[0].path).case == 255


def test_a_reproducer_gets_the_time_that_its_case_had(worker, tmp_path, monkeypatch):
    """Each look at the clock is a minute later, and the script shows its hang only after the tenth."""
    minutes = itertools.count(1)

    def now():
        if (minute := next(minutes)) == 10:
            (tmp_path / "go").touch()
        return 60 * min(minute, 10)

    monkeypatch.setattr(confirm, "time", SimpleNamespace(monotonic=now))
    wait = f"import os, time\nwhile not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.01)\nexit(1)"
    (tmp_path / "repro.py").write_text(wait)
    assert run_reproducer(tmp_path, Halving.system, worker.environment) == 125
    minutes = itertools.count(1)
    assert run_reproducer(tmp_path, Halving.system, worker.environment, timeout=180) == 1


def test_shrinking_ends_with_its_budget(worker):
    class Slow(Halving):
        shrink_runs = 5

        def simplify(self, case, failure):
            return [case - 1]

    shrinker = Shrinker(Slow(), worker, 200, failures(Slow(), worker, 200)[0], lambda: False)
    shrinker.by_structure()
    assert shrinker.case == 195


def test_a_hang_that_a_machine_has_seen_is_confirmed_by_its_word(tmp_path, worker):
    failure = replace(failures(Halving(), worker, 100)[0], kind="hang")
    body = "def attempt():\n    return 'runaway'"
    what = Reproduction("a title", failure, 1.0, 1 << 30)
    for by_word, status in ((True, 1), (False, 125)):
        text = script(what, body, wrong="runaway", right=["right"], imports=set(), variables={}, by_word=by_word)
        (tmp_path / "repro.py").write_bytes(text)
        assert run_reproducer(tmp_path, Halving.system, worker.environment) == status


def test_a_worse_symptom_of_a_saved_defect_is_no_repeat(pipeline, worker, announced):
    class SameId(Overrunning):
        def signature(self, case, failure, probe):
            return entry().signature

    pipeline.from_search(failing(Shrinking(), worker, 200))
    worse = failing(SameId(), worker, 200)
    pipeline.claims.add_core(bucket_of(worse.failure))
    pipeline.from_search(worse)
    assert [(found.id, found.kind) for found in announced] == [(ID, "wrong-result"), (ID, "out-of-bounds")]


def test_hypothesis_s_result_is_taken_only_if_it_is_simpler(worker):
    class WithLuckyJump(Halving):
        def simplify(self, case, failure):
            return [100] if case == 255 else []

    shrinker = Shrinker(WithLuckyJump(), worker, 255, failures(Halving(), worker, 255)[0], lambda: False)
    shrinker.by_structure()
    strategy = st.integers(150, 255)
    Drawer(strategy).draw(drawn := Replay([105]))
    shrinker.by_choices(strategy, drawn)
    assert shrinker.case == 100


def test_a_candidate_that_compiles_is_not_judged_while_a_crash_of_the_compiler_is_shrunk():
    judged = []

    class PlantedCompiler:
        timeout = 1

        def observe(self, request, haste=1):
            load = Outcome("refused" if request.inputs[0] >= 100 else "returned", request.inputs[0] // 2)
            return (Build(load, (load,)),)

    class Compiling(Shrinking):
        def judge(self, case, observation):
            judged.append(case)
            (verdict,) = super().judge(case, observation)
            return [replace(verdict, failure=verdict.failure and replace(verdict.failure, stage=Stage.COMPILE))]

    target, compiler = Compiling(), PlantedCompiler()
    shrinker = Shrinker(target, compiler, 255, failures(target, compiler, 255)[0], lambda: False)
    assert shrinker.fails(255)
    shrinker.by_structure()
    assert shrinker.case == 100 and min(judged) == 100
    assert shrinker.passes(99)
