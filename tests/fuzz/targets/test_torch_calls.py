"""`torch-calls` on the real PyTorch, and on planted faults."""

import itertools
import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.findings.store import Store
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search import draws
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.targets.torch.calls import operators
from fencepost.fuzz.triage.describing import severity
from fencepost.fuzz.triage.shrinking import Shrinker
from fencepost.oracles.aten import LAYOUTS, AtenCall, Named, Operand, has_values, is_internal
from fencepost.oracles.tensor import Tensor
from fencepost.oracles.tensor.case import Change
from helpers import ROOT, TORCH, fencepost, floats, python_with

CALLS = targets.every()["torch-calls"]
CHANGED = (Change("self", "extent"),)


@pytest.fixture(scope="module")
def worker():
    with Worker(CALLS.system, Environment(python_with(TORCH))) as started:
        yield started


@pytest.fixture(scope="module")
def planted():
    system = replace(CALLS.system, adapter=ROOT / "tests" / "planted" / "faulty_aten.py")
    with Worker(system, Environment(python_with(TORCH))) as started:
        yield started


def operand(array=None, layout="contiguous", dtype="float32"):
    return Operand(Tensor(floats(2, 3) if array is None else array), dtype, layout)


def unary(op, check, layout="contiguous", **settings):
    return AtenCall(op, {"self": operand(layout=layout)}, check=check, has_values=True, **settings)


# Its result is too large for glibc's per-thread cache, whose blocks are not filled.
UNWRITTEN = AtenCall("leaves_one_unwritten", {"self": operand(floats(20, 20))}, check="strides", has_values=True)


def verdict_of(worker, case):
    (verdict,) = CALLS.judge(case, worker.observe(CALLS.render(case)))
    return verdict


def signed(worker, case):
    failure = verdict_of(worker, case).failure
    signature = Shrinker(CALLS, worker, case, failure, lambda: False).signature()
    return signature.id, severity(signature, failure)


@pytest.mark.slow
def test_the_release_gives_valid_calls_of_nearly_every_cpu_operator(worker):
    drawn = operators(worker.facts_for(CALLS)["survey"])
    assert len(drawn.keys() & set(worker.facts["operators"])) > 0.9 * len(worker.facts["operators"])
    (add,) = [overload for overload in drawn["add"] if overload.name == "add.Tensor"]
    assert (add.out, add.in_place) == ("add.out", "add_.Tensor")
    assert "convolution_backward" in drawn


@pytest.mark.slow
def test_every_drawn_call_is_stored_whole_and_judged(worker):
    cases = list(itertools.islice(draws.cases(CALLS.strategy(worker.facts_for(CALLS), {})), 1500))
    for case in cases:
        stored = json.dumps(CALLS.encode(case), allow_nan=False)
        assert CALLS.render(CALLS.decode(json.loads(stored))).digest == CALLS.render(case).digest or "nan" in stored
    observations = [worker.observe(CALLS.render(case)) for case in cases]
    assert [build.runs[0].message for (build,) in observations if build.runs[0].status == "broken"] == []
    verdicts = [CALLS.judge(case, observation)[0] for case, observation in zip(cases, observations, strict=True)]
    assert sum(verdict.result == "pass" for verdict in verdicts) > 0.75 * len(cases)
    checks = {"survival", "strides", "meta", "decomposition", "out", "in-place", "backward"}
    assert {label.removeprefix("check: ") for verdict in verdicts for label in verdict.counts} > checks


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("dtype", "held"), [("bfloat16", "float32"), ("complex64", "complex64"), ("quint8", "uint8")])
def test_a_layout_keeps_the_values(worker, layout, dtype, held):
    array = np.broadcast_to(floats(1, 3, 1, 4), (2, 3, 1, 4)).astype(held)
    case = AtenCall("clone", {"self": operand(array, layout, dtype)}, check="strides", has_values=True)
    assert verdict_of(worker, case).counts >= {"check: strides"} and verdict_of(worker, case).result == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "identity", "rated"),
    [
        (unary("ignores_strides", "strides", "transposed"), "ignores-strides-strides", "high"),
        (unary("ignores_strides", "strides", "strided"), "ignores-strides-strides", "high"),
        (unary("reads_too_far", "meta"), "reads-too-far-crash", "critical"),
        (UNWRITTEN, "leaves-one-unwritten-unwritten-memory", "high"),
        (unary("other_meta", "meta"), "other-meta-meta-shape", "high"),
        (unary("other_meta", "meta", changes=CHANGED), "other-meta-meta-shape", "medium"),
        (unary("one_for_both", "meta"), "one-for-both-decomposition-type", "high"),
        (unary("one_for_both", "decomposition"), "one-for-both-decomposition-type", "high"),
        (unary("two_faults", "meta"), "two-faults-meta-shape", "high"),
        (unary("no_meta", "meta"), "no-meta-meta-refusal", "medium"),
        (unary("other_decomposition", "decomposition"), "other-decomposition-decomposition-values", "high"),
        (unary("other_out", "out", twin="other_out.out", extra_layout="transposed"), "other-out-out", "high"),
        (unary("other_in_place", "in-place", twin="other_in_place_"), "other-in-place-in-place", "high"),
        (unary("other_gradient", "backward", extra_layout="transposed"), "other-gradient-backward", "high"),
        (unary("_ignores_strides", "strides", "transposed"), "internal-operators-unchecked-layout", "low"),
        (unary("_reads_too_far", "survival", changes=CHANGED), "internal-operators-unchecked-operand", "low"),
        (unary("_reads_too_far", "survival"), "reads-too-far-crash", "critical"),
    ],
)
def test_each_planted_fault_is_caught_and_named(planted, case, identity, rated):
    assert signed(planted, case) == (f"torch-{identity}", rated)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "result"),
    [
        ("sound_but_rounded", "pass"),
        ("sound_but_tied", "inconclusive"),
        ("sound_but_steep", "inconclusive"),
        ("sound_but_singular", "inconclusive"),
        ("wrong_at_a_pole", "finding"),
        ("wrong_at_a_tie", "finding"),
        ("wrong_boolean_at_a_tie", "finding"),
        ("wrong_and_of_unsteady_size", "finding"),
    ],
)
def test_only_what_rounding_explains_is_excused(planted, op, result):
    assert verdict_of(planted, unary(op, "decomposition")).result == result


@pytest.mark.slow
def test_a_factory_is_held_against_its_out_form(worker):
    arguments = {"end": 5, "dtype": Named("float32"), "pin_memory": False}
    case = AtenCall("arange", arguments, check="out", twin="arange.out", extra_layout="strided", has_values=True)
    assert "check: out" in verdict_of(worker, case).counts


@pytest.mark.slow
def test_a_reproducer_cannot_tell_where_it_cannot_make_its_operands(planted, tmp_path):
    failure = verdict_of(planted, unary("no_meta", "meta")).failure
    case = AtenCall("neg", {"self": operand(dtype="no_such_type")}, check="meta")
    assert reproduced(planted, tmp_path, case, failure) == 125


@pytest.mark.slow
def test_what_is_not_compared_is_no_pass(worker):
    misnamed = AtenCall("neg", {"other": operand()}, check="strides")
    no_gradient = unary("argmax", "backward", extra_layout="offset")
    assert [verdict_of(worker, case).result for case in (misnamed, no_gradient)] == ["unsupported"] * 2


@pytest.mark.slow
def test_a_short_timeout_does_not_cut_a_survey_short(tmp_path, monkeypatch):
    python = python_with(TORCH)
    monkeypatch.setenv("FENCEPOST_CACHE", str(tmp_path))
    one_share = replace(CALLS.survey, program=200, inputs=[0])
    monkeypatch.setattr(CALLS, "survey", one_share)
    with Worker(CALLS.system, Environment(python, timeout=0.2)) as hasty:
        assert operators(hasty.facts_for(CALLS)["survey"])
    assert len(list((tmp_path / "surveys").iterdir())) == 1


@pytest.mark.slow
def test_a_refusal_of_a_changed_call_by_the_other_form_is_not_a_pass(planted):
    assert verdict_of(planted, unary("no_meta", "meta", changes=CHANGED)).result == "unsupported"


@pytest.mark.slow
def test_an_operator_that_the_release_lacks_is_unsupported(worker):
    assert verdict_of(worker, unary("ignores_strides", "strides")).result == "unsupported"


def reproduced(worker, folder, case, failure, prelude=""):
    """The exit status of its reproducer, with `prelude` run first."""
    text = CALLS.reproducer(case, Reproduction("", failure, 60, 1 << 32))["repro.py"].decode()
    assert len(text.splitlines()) < 100
    (folder / "repro.py").write_text(text.replace("def attempt():\n", f"def attempt():\n    {prelude}\n"))
    return subprocess.run([worker.environment.python, folder / "repro.py"]).returncode


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "check", "layout", "settings"),
    [
        ("ignores_strides", "strides", "transposed", {}),
        ("other_meta", "meta", "contiguous", {}),
        ("other_decomposition", "decomposition", "contiguous", {}),
        ("other_out", "out", "offset", {"twin": "{}.out", "extra_layout": "transposed"}),
        ("other_in_place", "in-place", "contiguous", {"twin": "{}_"}),
        ("other_gradient", "backward", "contiguous", {"extra_layout": "transposed"}),
    ],
)
def test_a_reproducer_tells_a_planted_fault_from_a_sound_operator(planted, tmp_path, op, check, layout, settings):
    def call(name):
        return unary(name, check, layout, **{key: value.format(name) for key, value in settings.items()})

    failure = verdict_of(planted, call(op)).failure
    source = (ROOT / "tests" / "planted" / "faulty_aten.py").read_text().replace("from .torch", "#")
    assert reproduced(planted, tmp_path, call(op), failure, f"exec({source!r}, scope := {{}})") == 1
    assert reproduced(planted, tmp_path, call("neg"), failure) == 0


@pytest.mark.slow
def test_a_blind_run_gathers_internal_operators_in_one_report(tmp_path):
    only = ["_fused_sgd", "_nested_compute_contiguous_strides_offsets"]
    flags = ["--no-corpus", "--cases=200", "--seed=1", "--jobs=1", f"--with={TORCH}", f"--only={','.join(only)}"]
    ran = fencepost(tmp_path, "run", "torch-calls", *flags, "--out", tmp_path / "found")
    record = Store(tmp_path / "found").get("torch-internal-operators-unchecked-layout")
    assert record.id in ran.findings and record.severity == "low"
    section = (tmp_path / "found" / record.id / "report.md").read_text().partition("## Operators")[2].partition("##")[0]
    assert all(name.lstrip("_") in section for name in only)


@pytest.mark.parametrize(
    "damage",
    [
        {"op": "add; import os"},
        {"check": "exec"},
        {"twin": "add.out"},
        {"arguments": {"self": {"torch": "float32)"}}},
        {
            "arguments": {
                "self": {"values": {"type": "object", "shape": [], "elements": [1]}, "dtype": "x", "layout": "offset"}
            }
        },
        {
            "arguments": {
                "self": {"values": {"type": "int8", "shape": [2], "elements": [1]}, "dtype": "x", "layout": "offset"}
            }
        },
        {"arguments": []},
        {"unknown": 1},
    ],
)
def test_a_damaged_case_is_refused(damage):
    with pytest.raises(ValueError):
        CALLS.decode(CALLS.encode(unary("neg", "strides")) | damage)


@pytest.mark.parametrize(
    ("op", "values", "arguments", "is_open"),
    [
        ("linalg_matrix_norm", [[0.1, 0.3], [0.7, -0.5]], {"ord": 1}, True),
        ("linalg_matrix_norm", [[0.1, 0.3], [0.7, -0.5]], {"ord": 1, "dim": (1, 0)}, False),
        ("linalg_matrix_norm", [[1, 1, 2]], {"ord": 1}, False),
        ("linalg_matrix_norm", [[1, 1, 2]], {"ord": -1}, True),
        ("linalg_matrix_norm", [[1, -1], [2, 2]], {"ord": "fro"}, False),
        ("linalg_norm", [[1, -1], [2, 2]], {"ord": 2, "dim": None}, False),
        ("linalg_norm", [[1, -1], [2, 2]], {"ord": 1, "dim": (0,)}, False),
        ("linalg_norm", [[1, -1], [2, 2]], {"ord": 1, "dim": (0, None)}, False),
        ("linalg_norm", [[1, -1], [2, 2]], {"ord": 1, "dim": (0, 2**63 - 1)}, False),
        ("linalg_norm", [3, -3, 2], {"ord": 1}, False),
        ("linalg_cond", [[1, 2], [0, 3]], {"p": 1}, True),  # The sums of its inverse tie.
        ("linalg_cond", [[1, 2], [0, 4]], {"p": 1}, False),
    ],
)
def test_the_gradient_of_a_matrix_norm_is_open_only_where_the_extreme_sums_tie(op, values, arguments, is_open):
    arguments = {"self": operand(np.array(values, np.float32)), **arguments}
    assert has_values(op, arguments, frozenset())
    assert has_values(op, arguments, frozenset({"gradient"})) != is_open


def test_values_are_compared_only_where_pytorch_defines_them():
    infinite = {"self": operand(np.array([1, np.inf], np.float32))}
    assert has_values("neg", infinite, frozenset({"pointwise"})) and not has_values("mm", infinite, frozenset())
    assert not has_values("rand_like", {"self": operand()}, frozenset({"nondeterministic_seeded"}))
    distinct, repeated = ({"index": operand(np.array(at), dtype="int64")} for at in ([0, 1], [1, 1]))
    assert has_values("scatter", distinct, frozenset()) and not has_values("scatter", repeated, frozenset())
    assert has_values("isin", distinct | {"assume_unique": True}, frozenset())
    assert not has_values("isin", repeated | {"assume_unique": True}, frozenset())
    at_nan = {"self": operand(np.array([1], np.uint8), dtype="quint8"), "value": np.nan}
    assert not has_values("threshold", at_nan, frozenset({"pointwise"}))
    assert has_values("threshold", at_nan | {"value": np.inf}, frozenset({"pointwise"}))
    pooled = [{"self": operand(floats(1, 2, 5)), "dilation": steps} for steps in ((2, 3), (3, 2))]
    assert [has_values("max_pool2d_with_indices", each, frozenset()) for each in pooled] == [True, False]
    assert [is_internal(op) for op in ("_softmax", "gelu_backward", "__and__.Tensor", "gelu")] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.slow
def test_a_boolean_result_is_not_widened_to_a_number(worker):
    arguments = {"self": operand(), "fill_value": 0.5, "dtype": Named("bool")}
    case = AtenCall("full_like", arguments, check="out", twin="full_like.out", extra_layout="widened", has_values=True)
    assert verdict_of(worker, case).result == "pass"
