from dataclasses import replace
from pathlib import Path

from fencepost.fuzz.campaign import clock
from fencepost.fuzz.campaign.summary import Summary, TargetState
from fencepost.fuzz.findings.status import Found
from fencepost.fuzz.report.terminal import Terminal
from fencepost.fuzz.severity import SEVERITIES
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


def test_a_failure_in_hand_is_given_up_only_after_a_signal(monkeypatch):
    def phases_over(started, now):
        monkeypatch.setattr(clock.time, "monotonic", lambda: now)
        return [started.search_is_over(), started.shrinking_is_over(), started.all_is_over()].count(True)

    monkeypatch.setattr(clock.time, "monotonic", lambda: 0.0)
    on_time, stopped = clock.Clock(60), clock.Clock(60)
    stopped.stop()
    assert [phases_over(on_time, now) for now in (59, 61, 79, 9999)] == [0, 1, 2, 2]
    assert [phases_over(stopped, now) for now in (1, 9, 11)] == [1, 2, 3]


def announced(*findings, **settings):
    summary = Summary(**settings)
    return summary, [summary.record(replace(Found("a", "t", "crash", (), "new", Path()), **each)) for each in findings]


def test_news_is_taken_after_what_was_not_and_then_stays():
    summary, told = announced({"status": "known"}, {"kind": "hang"}, {"status": "known", "kind": "out-of-bounds"})
    assert told == [True, True, True] and summary.exit_status == 1
    assert (summary.findings["a"].status, summary.findings["a"].kind) == ("new", "out-of-bounds")


def test_privacy_only_tightens():
    assert announced({"private": True}, {"kind": "out-of-bounds"})[0].findings["a"].private
    assert announced({}, {"private": True, "kind": "hang"})[0].findings["a"].private


def test_only_what_is_severe_enough_fails():
    statuses = [announced({"severity": each}, fail_on="high")[0].exit_status for each in SEVERITIES]
    assert statuses == [1, 1, 0, 0]
    assert announced({"severity": "low"})[0].exit_status == 1
    assert announced({"severity": "low"}, {"severity": "high"}, fail_on="high")[0].exit_status == 1
    assert announced({"severity": "critical", "status": "known"}, fail_on="high")[0].exit_status == 0


def test_the_closing_list_ends_with_the_news_of_which_the_worst_is_first(capsys):
    summary = Summary()
    for name, status, severity in (("a", "known", "critical"), ("b", "new", "low"), ("c", "regressed", "high")):
        summary.record(Found(name, "t", "crash", (), status, Path(name), severity=severity))
    Terminal().summarize(summary)
    assert capsys.readouterr().out.split()[3::4] == ["a", "c", "b"]
