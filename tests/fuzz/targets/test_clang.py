"""`clang-bitfields` on the real compiler, with faults planted in its IR."""

import json
import platform
import re
import sys
from dataclasses import replace

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.runner.batching import observe_together
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.confirm import run_reproducer
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.targets.clang import builds
from fencepost.fuzz.targets.clang.builds import BitfieldCase
from fencepost.fuzz.verdicts import Place, Stage
from fencepost.oracles.bitfield import Assign, Copy, Member, Operand, Program, Read, Record
from helpers import fencepost, sample

TARGET = targets.every()["clang-bitfields"]
A, B = Operand("input", 0), Operand("input", 1)
TWO = Record(((Member("unsigned int", 3), Member("signed int", 3), Member("unsigned char")),))
BOTH = Assign(0, 0, A), Assign(0, 1, B), Read(0, 0), Read(0, 1)
UNION = Record(((Member("unsigned char"),), (Member("unsigned int", 11),)))
PROGRAMS = (
    Program(TWO, ("stack",), BOTH),
    Program(TWO, ("pointer",), BOTH),
    Program(UNION, ("stack", "stack"), (Assign(0, 1, A), Assign(1, 0, A), Copy(0, 1), Assign(0, 1, B), Read(0, 1))),
)


@pytest.fixture(autouse=True)
def patient_solver(monkeypatch):
    """Its time limit would make a verdict depend on the machine's load."""
    monkeypatch.setattr("fencepost.oracles.llvm.refinement._SOLVER_MS", 600_000)


@pytest.fixture(scope="module")
def worker():
    with Worker(TARGET.system, Environment()) as started:
        yield started


@pytest.mark.parametrize(
    ("uninitialised", "lowering", "poisoned"),
    [
        ("undef", "emitted", [False, False, False]),
        ("poison", "emitted", [True, True, True]),
        ("poison", "freeze-stores", [False, False, False]),
        ("poison", "zero-slot", [False, True, False]),
        ("poison", "freeze-first", [False, False, True]),
    ],
)
def test_which_lowering_survives_poison(worker, uninitialised, lowering, poisoned):
    cases = [BitfieldCase(each, False, uninitialised, lowering) for each in PROGRAMS]
    verdicts = [TARGET.judge(each, worker.observe(TARGET.render(each)))[0] for each in cases]
    assert [each.result for each in verdicts] == ["finding" if each else "pass" for each in poisoned]
    assert all("poison" in each.failure.observed and each.failure.blame == "input" for each in verdicts if each.failure)


FREEZES = r"(%bf\.load\d*) = (load i8, .*)", r"\1.raw = \2\n  \1 = freeze i8 \1.raw"


def judged_with(worker, case, *edits):
    raw, *rest = worker.observe(TARGET.render(case))
    text = raw.load.value
    for pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, text)
        assert count
    return TARGET.judge(case, (replace(raw, load=replace(raw.load, value=text)), *rest))[0]


@pytest.mark.parametrize(
    ("pattern", "replacement", "kind"),
    [
        (r"(and i8 %bf\.load\d*), -57", r"\1, -58", "wrong-result"),  # a wrong clear mask
        (r"(%bf\.shl = shl i8 %\S+) 3", r"\1 4", "wrong-result"),  # a wrong shift
        (r"sext i8", "zext i8", "wrong-result"),  # a lost sign extension
        # A store that is too wide, although it writes back what was there.
        (r"  store i8 %bf\.set, ptr (%\w+).*", r"\g<0>\n  %wide = load i16, ptr \1\n  store i16 %wide, ptr \1", "race"),
    ],
)
def test_a_fault_planted_in_real_ir_is_caught(worker, pattern, replacement, kind):
    case = BitfieldCase(Program(TWO, ("filled",), BOTH))
    assert judged_with(worker, case).result == "pass"
    assert judged_with(worker, case, (pattern, replacement)).failure.kind == kind


def test_an_access_out_of_bounds_has_its_place(worker):
    case = BitfieldCase(Program(TWO, ("filled",), BOTH))
    past = (
        r"  store i8 %bf\.set, ptr (%\w+).*",
        r"\g<0>\n  %past = getelementptr i8, ptr \1, i64 4\n  store i8 0, ptr %past",
    )
    failure = judged_with(worker, case, past).failure
    assert (failure.kind, failure.stage, failure.place) == ("out-of-bounds", Stage.PROOF, Place("p", byte=4))


NATIVE = BitfieldCase(Program(TWO, ("filled",), BOTH, platform.machine()), native=True)


def plant_in_source(monkeypatch, statement):
    """At the end of the function, whether the worker or a reproducer compiles it."""
    render = builds.source.render
    monkeypatch.setattr(
        builds.source, "render", lambda *arguments: f"{render(*arguments).rstrip().removesuffix('}')}{statement} }}"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "kind", "stage"),
    [
        ("p->m0 ^= 1;", "wrong-result", Stage.RUN),
        ("p->m2 ^= 1;", "wrong-result", Stage.RUN),
        ("((char *)p)[sizeof *p] = 0;", "wrong-result", Stage.RUN),
        ("((char *)p)[-1] = 0;", "wrong-result", Stage.RUN),
        ("__builtin_trap();", "crash", Stage.RUN),
        ("no_such_type x;", "crash", Stage.COMPILE),
    ],
)
def test_the_worker_and_the_reproducer_see_the_same_native_fault(worker, monkeypatch, tmp_path, statement, kind, stage):
    with monkeypatch.context() as patch:
        plant_in_source(patch, statement)
        failure = TARGET.judge(NATIVE, worker.observe(TARGET.render(NATIVE)))[0].failure
        assert (failure.kind, failure.stage) == (kind, stage)
        what = Reproduction("planted", failure, worker.timeout, worker.environment.memory)
        faulty = TARGET.reproducer(NATIVE, what)["repro.py"]
    for script, status in ((faulty, 1), (TARGET.reproducer(NATIVE, what)["repro.py"], 0)):
        (tmp_path / "repro.py").write_bytes(script)
        assert run_reproducer(tmp_path, TARGET.system, worker.environment) == status


def test_a_library_that_does_not_load_is_no_finding_and_no_fault_of_ours(worker, monkeypatch):
    plant_in_source(monkeypatch, "void no_such_function(void); no_such_function();")
    observation = worker.observe(TARGET.render(NATIVE))
    assert not any(build.load.adapter_raised for build in observation)
    verdict = TARGET.judge(NATIVE, observation)[0]
    assert verdict.result == "inconclusive" and "no_such_function" in verdict.reason


@pytest.mark.slow
def test_a_clang_with_no_linker_still_has_its_ir_checked(tmp_path):
    clang = tmp_path / "clang"
    clang.write_text(f'#!/bin/sh\n[ "$1" = -nostdlib ] && exit 1\nexec "{sys.executable}" -m ziglang clang "$@"\n')
    clang.chmod(0o755)
    with Worker(TARGET.system, Environment(variables={"FENCEPOST_CC": str(clang)})) as worker:
        observation = worker.observe(TARGET.render(NATIVE))
    assert not any(build.load.adapter_raised for build in observation)
    assert [verdict.result for verdict in TARGET.judge(NATIVE, observation)] == ["inconclusive"] * 4 + ["pass"] * 2


def test_a_removed_freeze_is_caught(worker):
    case = BitfieldCase(PROGRAMS[0], uninitialised="poison")
    assert judged_with(worker, case, FREEZES).result == "pass"
    removed = r"%bf\.load = freeze i8 (\S+)", r"%bf.load = add i8 \1, 0"
    assert judged_with(worker, case, FREEZES, removed).failure.kind == "wrong-result"


@pytest.mark.slow
def test_a_batch_is_judged_as_its_programs_are_alone(worker):
    cases = sample(TARGET.strategy(worker.facts, {}), 40)
    assert all(TARGET.decode(json.loads(json.dumps(TARGET.encode(case)))) == case for case in cases)
    together = observe_together(worker, [TARGET.render(each) for each in cases])
    results = [[x.result for x in TARGET.judge(*pair)] for pair in zip(cases, together, strict=True)]
    assert sum(set(each) == {"pass"} for each in results) > 35
    assert results[:4] == [
        [x.result for x in TARGET.judge(each, worker.observe(TARGET.render(each)))] for each in cases[:4]
    ]


@pytest.mark.slow
def test_a_blind_what_if_is_marked_as_one(tmp_path):
    how = "--uninitialised", "poison", "--lowering", "zero-slot"
    ran = fencepost(tmp_path, "run", "clang", "--no-corpus", "--cases", 20, "--seed", 1, "--jobs", 1, *how)
    assert list(ran.findings) == ["clang-what-if-poison-zero-slot-pointer"]
    assert "no defect of clang" in (tmp_path / "crashes" / next(iter(ran.findings)) / "report.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "words"), [("--cc=/no/such/cc", "no program /no/such/cc"), ("--lowering=x", "choose from")]
)
def test_a_bad_option_is_named(tmp_path, option, words):
    ran = fencepost(tmp_path, "run", "clang", option)
    assert ran.status == 3 and words in ran.err
