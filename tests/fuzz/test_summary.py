from pathlib import Path

from fencepost.fuzz.campaign import clock
from fencepost.fuzz.campaign.summary import Summary, TargetState
from fencepost.fuzz.findings.status import Found
from fencepost.fuzz.verdicts import PASS, Verdict


def concluded(*verdicts, must_count=None):
    summary = Summary(targets={"t": TargetState("t", must_count=must_count)})
    for verdict in verdicts:
        summary.targets["t"].tally.count(verdict)
    summary.conclude()
    return summary


def test_a_run_that_tested_nothing_is_no_success():
    assert concluded(PASS, Verdict("unsupported", "no kernel")).exit_status == 0
    unjudged = concluded(Verdict("unsupported", "no kernel"))
    assert (unjudged.exit_status, unjudged.targets["t"].error) == (3, "judged nothing (no kernel)")
    assert concluded(PASS, must_count="changed kernels").exit_status == 3
    assert concluded(Verdict("pass", counts=frozenset({"changed kernels"})), must_count="changed kernels").complete


def test_a_defect_is_gone_only_if_none_of_its_cases_fails():
    summary = Summary()
    for results in ({"a": True, "b": False, "c": False}, {"a": False, "b": False, "c": True}):
        summary.recheck(results)
    assert summary.gone() == ["b"]


def test_a_milder_symptom_does_not_replace_a_worse_one():
    summary = Summary()
    kinds = ("crash", "hang", "out-of-bounds", "crash")
    told = [summary.record(Found("a", "t", kind, (), "known", Path(), cpu_seconds=at)) for at, kind in enumerate(kinds)]
    assert told == [True, False, True, False]
    assert (summary.findings["a"].kind, summary.findings["a"].cpu_seconds) == ("out-of-bounds", 0)


def test_a_failure_in_hand_gets_a_while_longer_than_the_search(monkeypatch):
    def phases_over(started, now):
        monkeypatch.setattr(clock.time, "monotonic", lambda: now)
        return [started.search_is_over(), started.shrinking_is_over(), started.all_is_over()].count(True)

    monkeypatch.setattr(clock.time, "monotonic", lambda: 0.0)
    on_time, stopped = clock.Clock(60), clock.Clock(60)
    stopped.stop()
    assert [phases_over(on_time, now) for now in (59, 61, 79, 81)] == [0, 1, 2, 3]
    assert [phases_over(stopped, now) for now in (1, 9, 11)] == [1, 2, 3]
