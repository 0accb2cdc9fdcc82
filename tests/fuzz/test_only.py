"""`run --only` and `targets --operators`."""

import json
import re
from dataclasses import replace

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.campaign import subjects
from fencepost.fuzz.campaign.plan import Plan
from fencepost.fuzz.campaign.schedule import Schedule
from fencepost.fuzz.cluster import shard
from fencepost.fuzz.cluster.packing import Packer
from fencepost.fuzz.config import file
from fencepost.fuzz.config.settings import Settings
from fencepost.fuzz.errors import BadInput
from fencepost.fuzz.findings import corpus
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.targets.clang.judging import features
from fencepost.fuzz.targets.iree.alloc import PASSES
from fencepost.fuzz.targets.triton import subjects as triton_subjects
from fencepost.fuzz.targets.triton.subjects import involved
from fencepost.strategies.onnx import graph_cases
from fencepost.strategies.onnx.graphs.aims import OPERATOR_AIMS, PASS_AIMS
from helpers import PATIENT, TOY, fencepost, sample

# What the systems' workers would say. Drawing needs no more of them.
FACTS = {
    "ort": {"release": "1.32.0"},
    "torch": {"backends": ["cpp", "triton"]},
    "iree": {
        "release": "3.9.0",
        "missing": {"vulkan": "none"},
        "onnx": True,
        "folders": [],
        "flags": [],
        "vector_widths": [],
    },
    "triton": {
        "release": "3.8.0",
        "backends": ["cuda", "amd"],
        "range_options": ["num_stages", "flatten", "loop_unroll_factor"],
        "language": list(triton_subjects.FEATURES.values()),
        "targets": {"80": [], "90": [], "gfx942": []},
    },
    "clang": {"architecture": "x86_64", "max_bit_int": 128},
}


def ops(case):
    return {node.op for node in case.program.nodes}


@pytest.mark.parametrize(
    ("name", "wanted", "has_it"),
    [
        ("ort-ops", "Trilu", lambda case: ops(case) == {"Trilu"}),
        ("ort-graphs", "Gemm", lambda case: "Gemm" in ops(case)),
        ("ort-graphs", "NotWhereFusion", lambda case: {"Not", "Where"} <= ops(case)),
        ("torch-ops", "unfold", lambda case: ops(case) == {"unfold"}),
        ("torch-compile", "inductor", lambda case: case.options["backend"] == "cpp"),
        ("torch-compile", "softmax", lambda case: "softmax" in ops(case)),
        ("torch-ranges", "ceildiv", lambda case: any(part.op == "ceildiv" for part in case.expression.parts())),
        ("iree-alloc", PASSES["gpu"], lambda case: case.backend == "gpu"),
        ("iree-bounds", "Pad", lambda case: "Pad" in ops(case)),
        ("iree-bounds", "unpack", lambda case: "unpack" in ops(case)),
        ("triton-kernels", "cumsum", lambda case: "op='cumsum'" in repr(case.kernel)),
        ("triton-masks", "fold_true_cmpi", lambda case: case.backend == "amd"),
        ("triton-sync", "lock", lambda case: any(phase.protocol == "lock" for phase in case.phases)),
        ("clang-bitfields", "union", lambda case: case.program.record.is_union),
    ],
)
def test_every_case_involves_the_subject(name, wanted, has_it):
    target = targets.every()[name]
    facts = FACTS[target.system.name]
    assert wanted in [subject.name for subject in target.subjects(facts)]
    assert all(map(has_it, sample(target.strategy_for([wanted], facts, {}), 6)))


def test_every_aim_of_a_graph_is_met():
    for name, aim in (OPERATOR_AIMS | PASS_AIMS).items():
        (case,) = sample(graph_cases(aims=[name]), 1)
        assert aim.is_met_by(ops(case))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count", "used"),
    [
        ("triton-kernels", 1000, involved),
        ("triton-masks", 300, involved),
        ("clang-bitfields", 100, lambda case: features(case.program)),
    ],
)
def test_a_target_that_filters_draws_all_that_it_lists(name, count, used):
    target = targets.every()[name]
    facts = FACTS[target.system.name]
    drawn = set().union(*map(used, sample(target.strategy(facts, {}), count)))
    assert {subject.name for subject in target.subjects(facts)} - drawn == set()


def test_only_the_entries_with_the_subject_are_replayed(tmp_path):
    chosen = targets.select(["ort-ops", "ort-graphs", "iree-bounds"])
    picked = subjects.pick(
        ["pad_fusion", "MAX"], {each.name: each.subjects(FACTS[each.system.name]) for each in chosen}
    )
    plan = Plan(chosen, Environment(), tmp_path, seed=0, cases=1, corpus=corpus.overlay([]))

    def replayed(plan):
        slices = iter(Schedule(plan, chosen).next, None)
        return [work.entry for work in slices if work.entry]

    entries = replayed(replace(plan, picked=picked))
    assert {entry.target for entry in entries} == {"ort-graphs", "iree-bounds"}
    assert entries == [entry for entry in replayed(plan) if {"Pad_Fusion", "Max", "arithmetic"} & set(entry.subject)]


def test_the_configuration_s_names_reach_a_shard(tmp_path):
    config = tmp_path / "fencepost.toml"
    config.write_text('only = ["Conv, Pad", "tile"]')
    order = json.loads(Packer(file.settle({}, config)).pack(1, 0, {})[shard.ORDER])
    theirs = Settings.model_validate(order["settings"])
    assert theirs.only_names == ("Conv", "Pad", "tile")
    assert theirs.search_folder is None
    assert file.settle({"only": ["Abs"]}, config).only_names == ("Abs",)
    with pytest.raises(BadInput, match="needs a name"):
        _ = Settings(only=[" ,"]).only_names


@pytest.mark.slow
def test_a_run_keeps_to_its_names(tmp_path):
    chosen = ("ort-split", "ort-ops", "toy-halving")
    ran = fencepost(tmp_path, "run", *chosen, "--only", "abs,NEG", "--cases", 20, "--jobs", 1, *PATIENT, env=TOY)
    (target,) = ran.json["targets"]
    assert (ran.status, ran.json["only"], ran.json["rechecked"]) == (0, ["abs", "NEG"], {})
    assert target["name"] == "ort-ops" and target["verdicts"]["pass"]
    assert set(target["exercised"]) == {"Abs", "Neg"}
    assert "left out by --only: ort-split, toy-halving" in ran.out


@pytest.mark.slow
def test_an_unknown_name_is_a_usage_error(tmp_path):
    ran = fencepost(tmp_path, "run", "ort-ops", "--only", "Abs", "--only", "convtransose")
    assert ran.status == 2
    assert "--only convtransose" in ran.err and "did you mean ConvTranspose?" in ran.err


@pytest.mark.slow
def test_operators_are_listed_with_their_strength_and_targets(tmp_path):
    ran = fencepost(tmp_path, "targets", "--operators", "ort-split", "ort-graphs", env={"COLUMNS": "200"})
    assert re.search(r"^ort +Split +operator +exact +ort-split ort-graphs *$", ran.out, re.M)
    assert re.search(r"^ort +Pad_Fusion +pass +exact +ort-graphs *$", ran.out, re.M)
    assert "TopK" not in ran.out
