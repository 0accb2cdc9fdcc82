"""How much of a run's time each target gets: its share, and in a guided run more or less by what it still yields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..target import Target
from .slices import Done

_LEAST_WEIGHT = 0.1  # of its share, so that every target is still tested
_MOST_WEIGHT = 5.0
_WHEN_BARREN = 0.25  # of its weight, for a target that has long reached nothing new
_NOVELTY_MEMORY = 0.9  # How much novelty is left after a slice that reached nothing new.
_PRIOR_DEFECTS = 2.0  # It takes about so many to move a weight far from 1.
_DEFECT_MEMORY = 0.98  # How much of the earlier yield still counts after each defect of the run.


@dataclass
class Account:
    """What one target has had."""

    target: Target[Any]
    share: float
    slices: int = 0
    cases: int = 0  # granted, whether or not they have run yet
    charged: float = 0.0  # CPU time of its search, divided by its share and its weight at the time
    novelty: float = 1.0
    recent_defects: float = 0.0
    recent_seconds: float = 0.0


def charge(accounts: Mapping[str, Account], done: Done, *, is_guided: bool) -> None:
    """Triage is not charged, or a target would lose time for finding defects."""
    account = accounts[done.work.target]
    seconds = max(0.0, done.tally.cpu_seconds - done.tally.triage_seconds)
    account.charged += seconds / (account.share * (_weight(account, accounts) if is_guided else 1))
    for each in accounts.values():
        each.recent_defects *= _DEFECT_MEMORY**done.first_findings
        each.recent_seconds *= _DEFECT_MEMORY**done.first_findings
    account.recent_defects += done.first_findings
    account.recent_seconds += done.tally.cpu_seconds
    if done.first_findings:
        account.novelty = 1.0
    else:
        account.novelty += (bool(done.tally.discoveries) - account.novelty) * (1 - _NOVELTY_MEMORY)


def _weight(account: Account, accounts: Mapping[str, Account]) -> float:
    defects = sum(each.recent_defects for each in accounts.values())
    seconds = sum(each.recent_seconds for each in accounts.values())
    expected = defects * account.recent_seconds / (seconds or 1)
    # Squared, since a target's yield falls as it gets more time.
    by_defects = ((account.recent_defects + _PRIOR_DEFECTS) / (expected + _PRIOR_DEFECTS)) ** 2
    by_novelty = _WHEN_BARREN + (1 - _WHEN_BARREN) * account.novelty
    return max(_LEAST_WEIGHT, min(by_defects * by_novelty, _MOST_WEIGHT))
