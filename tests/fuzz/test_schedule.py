from collections import Counter
from pathlib import Path

from fencepost.fuzz import targets
from fencepost.fuzz.campaign.plan import Plan
from fencepost.fuzz.campaign.schedule import Schedule
from fencepost.fuzz.campaign.slices import Done
from fencepost.fuzz.campaign.summary import Tally
from fencepost.fuzz.findings import corpus
from fencepost.fuzz.runner.environment import Environment


def slices(count, barren=(), **settings):
    """Each slice is said to take one second, and to reach something new unless its target is `barren`."""
    chosen = targets.select(["ort"])
    plan = Plan(chosen, Environment(), Path(), seed=0, corpus=corpus.overlay([]), **settings)
    schedule = Schedule(plan, chosen)
    granted = []
    while len(granted) < count and (work := schedule.next()):
        schedule.finish(Done(work, Tally(cases=work.count, cpu_seconds=1.0, discoveries=work.target not in barren)))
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
