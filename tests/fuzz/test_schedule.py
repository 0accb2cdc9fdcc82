import json
import shutil
from collections import Counter
from pathlib import Path

from fencepost.fuzz import targets
from fencepost.fuzz.campaign.plan import Plan
from fencepost.fuzz.campaign.schedule import Schedule
from fencepost.fuzz.campaign.slices import Done
from fencepost.fuzz.campaign.summary import Tally
from fencepost.fuzz.findings import corpus
from fencepost.fuzz.runner.environment import Environment
from helpers import ROOT


def slices(count, barren=(), rich=(), out=Path(), **settings):
    """Each slice is said to take one second, and to reach something new unless its target is `barren`.

    One that is `rich` finds a defect in each.
    """
    chosen = targets.select(["ort-split", "ort-ops", "ort-graphs"])
    plan = Plan(chosen, Environment(), out, seed=0, corpus=corpus.overlay([]), **settings)
    schedule = Schedule(plan, chosen)
    granted = []
    while len(granted) < count and (work := schedule.next()):
        tally = Tally(cases=work.count, cpu_seconds=1.0, discoveries=work.target not in barren)
        schedule.finish(Done(work, tally, first_findings=work.target in rich))
        granted.append(work)
    return granted


def test_a_large_corpus_does_not_starve_a_short_search():
    granted = slices(20, seconds=20)
    assert [each.target for each in granted[:3] if each.count] == ["ort-split", "ort-ops", "ort-graphs"]
    assert sum(bool(each.entry) for each in granted) in (10, 11)


def test_time_is_divided_by_share():
    shares = Counter(each.target for each in slices(310, seconds=1, blind=True))
    assert shares == {"ort-split": 10, "ort-ops": 200, "ort-graphs": 100}


def test_a_number_of_cases_is_granted_exactly():
    totals = Counter()
    for each in slices(1000, cases=130):
        totals[each.target] += each.count
    assert set(totals.values()) == {130}


def test_a_target_that_finds_nothing_new_gets_less_time_but_is_not_starved():
    shares = Counter(each.target for each in slices(2000, barren=["ort-ops"], seconds=1, blind=True)[1000:])
    assert 0.48 < shares["ort-ops"] / shares["ort-graphs"] < 0.52  # Its share is twice the other's.


def test_time_moves_to_a_target_that_finds_defects_unless_the_run_is_unguided():
    def shares(**settings):
        return Counter(each.target for each in slices(930, rich=["ort-graphs"], seconds=1, blind=True, **settings))

    guided = shares()
    assert guided["ort-graphs"] > 3 * guided["ort-ops"] > 300 and guided["ort-split"] > 5
    assert shares(engine="hypothesis") == {"ort-split": 30, "ort-ops": 600, "ort-graphs": 300}


def earlier_finding(out, name, **changes):
    path = shutil.copytree(ROOT / "crashes" / "ort-conv-crash", out / name) / "finding.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"id": name, "aliases": []} | changes))


def test_untriaged_findings_are_replayed_before_any_search(tmp_path):
    known = next(entry for entry in corpus.overlay([]).values() if entry.target == "ort-ops" and not entry.withdrawn)
    setting = {"system": "ort", "release": known.fails[-1]}
    earlier_finding(tmp_path, "known", aliases=[known.id], environment=setting)
    earlier_finding(tmp_path, "mild", severity="low")
    earlier_finding(tmp_path, "muted")
    earlier_finding(tmp_path, "severe", severity="critical")
    granted = slices(3, out=tmp_path, seconds=20, muted={"muted": "not ours"})
    assert [each.entry and each.entry.id for each in granted] == ["severe", "mild", None]
    assert not slices(1, out=tmp_path, seconds=20, blind=True)[0].entry


def test_a_replay_that_is_cut_short_counts_as_not_replayed(tmp_path):
    earlier_finding(tmp_path, "a")
    earlier_finding(tmp_path, "b")
    chosen = targets.select(["ort-split", "ort-ops", "ort-graphs"])
    schedule = Schedule(Plan(chosen, Environment(), tmp_path, seed=0, seconds=20), chosen)
    schedule.finish(Done(schedule.next()))
    assert schedule.unreplayed == 1
    schedule.finish(Done(schedule.next(), was_cut_short=True))
    assert schedule.unreplayed == 1
