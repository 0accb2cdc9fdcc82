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
    given = {"still_fails": lambda _: still_fails, "is_muted": muted, "fails_on_baseline": baseline}
    assert status_of(release, entries, **given) == status


def test_which_statuses_fail_a_command():
    statuses = ("new", "regressed", "known", "muted", "preexisting")
    assert [status for status in statuses if fails_command(status)] == ["new", "regressed"]
    assert [status for status in statuses if not fails_command(status, any_defect=True)] == ["preexisting"]
