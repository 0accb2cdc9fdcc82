"""The IDs of release 1, which users have in their trackers and mute tables."""

from release_1.support import STORED, read_json

from helpers import ROOT


def resolvable_ids():
    """Each ID that leads somewhere in this release."""
    entries = [read_json(path) for path in (ROOT / "corpus").glob("*.json")]
    return {name for entry in entries for name in (entry["id"], *entry.get("aliases", ()))}


def test_each_id_still_resolves():
    ids = set((STORED / "ids.txt").read_text().split())
    assert len(ids) == 144
    assert ids - resolvable_ids() == set()
