"""`ort-calls`, `ort-damaged` and `ort-huge`, on the real ONNX Runtime with and without planted faults."""

import json
import subprocess
import sys

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.targets.ort import CALLS, DAMAGED, HUGE
from fencepost.fuzz.targets.ort.calls import overloads
from fencepost.strategies.onnx import call_cases
from helpers import PATIENCE, fencepost, planted, sample

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def worker():
    with Worker(CALLS.system, Environment(timeout=PATIENCE)) as started:
        yield started


def only_finding(folder, target, fault, only, cases):
    arguments = "--only", only, "--cases", cases, "--seed", 1, "--jobs", 1, "--no-corpus"
    ran = fencepost(folder, "run", target, *arguments, *planted(fault, "careless_ort"))
    assert ran.status == 1 and ran.json["complete"]
    (name,) = ran.findings
    without_the_fault = subprocess.run([sys.executable, folder / "crashes" / name / "repro.py"])
    assert without_the_fault.returncode == 0
    return ran.record(name)


@pytest.mark.parametrize(
    ("fault", "kind", "cause", "private"),
    [
        ("under-read", "out-of-bounds", "A", True),
        ("over-read-initializer", "out-of-bounds", "B", True),
        ("unwritten", "wrong-result", "unwritten-memory", True),
        ("longer", "wrong-result", "inferred-shape", False),
    ],
)
def test_an_operator_with_no_oracle_of_its_own_shows_a_planted_fault(tmp_path, fault, kind, cause, private):
    record = only_finding(tmp_path, "ort-calls", fault, "contrib-BiasGelu", 400)
    assert (record["kind"], record["cause"], record["private"]) == (kind, cause, private)
    assert record["subject"] == ["contrib-BiasGelu"]


def test_an_export_does_not_say_which_operator_a_private_finding_is_in(tmp_path):
    assert only_finding(tmp_path, "ort-calls", "under-read", "contrib-BiasGelu", 400)["private"]
    fencepost(tmp_path, "report", "crashes", "--export", "public")
    exported = [path.read_text() for path in (tmp_path / "public").rglob("*.json")]
    assert exported and not any("biasgelu" in text.lower() for text in exported)


@pytest.mark.parametrize(
    "edit",
    [
        {"attributes": {"axis": -1}},
        {"op": "Cast", "attributes": {"to": 99}},
        {"tensors": [{"dtype": "int8", "shape": [4], "marks": [[1, 100]]}]},
        {"tensors": [{"dtype": "int8", "shape": [-4], "marks": []}]},
    ],
)
def test_a_huge_case_that_the_oracle_does_not_cover_is_refused(edit):
    case = {"op": "ArgMax", "tensors": [{"dtype": "int8", "shape": [4], "marks": [[1, 2]]}], "attributes": {"axis": 0}}
    assert HUGE.decode(case).op == "ArgMax"
    with pytest.raises(ValueError, match=r"axis|form|mark|extents"):
        HUGE.decode(case | edit)


def test_a_damaged_model_shows_a_planted_fault(tmp_path):
    record = only_finding(tmp_path, "ort-damaged", "cycle", "cycle", 20)
    assert (record["kind"], record["evidence"]["stage"]) == ("crash", "load")
    assert [step["name"] for step in record["case"]["damages"]] == ["cycle"]


def test_a_huge_tensor_shows_a_planted_fault(tmp_path):
    record = only_finding(tmp_path, "ort-huge", "narrow-index", "ReduceSum", 1)
    assert (record["id"], record["kind"]) == ("ort-reducesum-huge", "wrong-result")


def test_huge_tensors_run_only_when_named():
    assert HUGE not in targets.select(["ort"]) + targets.select([])
    assert targets.select(["ort-huge"]) == (HUGE,)


def test_nearly_every_operator_has_a_valid_call_that_runs(worker):
    def runs(case):
        return worker.observe(CALLS.render(case))[0].runs[0].status == "returned"

    every = overloads(worker.facts)
    without = [name for name in every if not any(map(runs, sample(call_cases({name: every[name]}, changed=False), 8)))]
    assert len(every) - len(without) >= 285, without


@pytest.mark.parametrize(("target", "count"), [(CALLS, 2000), (DAMAGED, 100), (HUGE, 100)])
def test_every_case_is_stored_whole(worker, target, count):
    for case in sample(target.strategy(worker.facts, {}), count):
        stored = json.dumps(target.encode(case))
        again = target.decode(json.loads(stored))
        assert json.dumps(target.encode(again)) == stored
        assert target.render(again).program["model"] == target.render(case).program["model"]
