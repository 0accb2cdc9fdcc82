import pytest

from fencepost.fuzz.findings.corpus import Entry
from fencepost.fuzz.findings.status import fails_command, status_of

ENTRY = Entry(id="a", target="t", kind="crash", subject=[], cause="c", fails=["1"], passes=["2"], case=0)


@pytest.mark.parametrize(
    ("release", "entries", "still_fails", "muted", "baseline", "status"),
    [
        ("1", [], True, False, None, "new"),
        ("1", [], True, False, False, "new"),
        ("1", [ENTRY], True, False, None, "known"),
        ("1", [ENTRY], False, False, None, "new"),
        ("2", [ENTRY], True, False, None, "regressed"),
        ("1", [ENTRY], True, False, False, "regressed"),
        ("2", [ENTRY], True, True, False, "muted"),
        ("2", [ENTRY], True, True, True, "preexisting"),
    ],
)
def test_the_first_that_applies_counts(release, entries, still_fails, muted, baseline, status):
    given = {"shows": lambda _: "crash" if still_fails else None, "is_muted": muted, "fails_on_baseline": baseline}
    assert status_of(release, "crash", entries, **given) == status


@pytest.mark.parametrize(
    ("release", "own_case_shows", "kind", "status"),
    [
        ("2", "crash", "crash", "regressed"),
        ("3", "crash", "wrong-result", "regressed"),
        ("2", "wrong-result", "crash", "new"),
        ("2", "rejected-valid", "wrong-result", "known"),
        ("1", "crash", "crash", "known"),  # What an older release did is no regression.
        ("1", "crash", "out-of-bounds", "new"),
    ],
)
def test_a_milder_symptom_never_hides_a_worse_one(release, own_case_shows, kind, status):
    known = ENTRY.model_copy(update={"kind": "wrong-result", "fails": ["1", "2"], "passes": []})
    assert status_of(release, kind, [known], shows=lambda _: own_case_shows) == status


def test_which_statuses_fail_a_command():
    statuses = ("new", "regressed", "known", "muted", "preexisting")
    assert [status for status in statuses if fails_command(status)] == ["new", "regressed"]
    assert [status for status in statuses if not fails_command(status, any_defect=True)] == ["preexisting"]
