"""Which trials make up each comparison."""

from collections.abc import Mapping
from dataclasses import dataclass

from peer import Peer
from releases import HELD_OUT, NEWEST, TUNING
from trials import Campaign, Jobs, Trial

from fencepost.fuzz import targets

PARTS = ("defects", "guidance", "rates", "throughput", "jobs", "memory")
# The CPU seconds of one run, in the full profile.
_GUIDED_SECONDS = {"ort": 360, "triton": 240, "torch": 300}
_PEER_SECONDS = 360
_RATE_SECONDS = 150  # Ours includes the replay of the corpus. NNSmith's rate is steady, and gets less.
_PEER_RATE_SECONDS = 20
_PEER_SEEDS = 2  # A third would take the whole past 4 CPU-hours.
_THROUGHPUT = {"ort-graphs": 45, "triton-kernels": 60, "ort-ops": 30, "torch-ops": 25, "clang-bitfields": 15}
_THROUGHPUT |= {"iree-bounds": 20, "torch-compile": 30, "torch-ranges": 15}
_REQUIREMENTS = {"torch": NEWEST["torch"], "xpu": "triton-xpu==3.3.0b1"}  # The others are installed beside fencepost.

Groups = dict[tuple[str, str], list[Trial]]
"""The runs of each side of each comparison, one for each seed."""


@dataclass(frozen=True)
class Profile:
    releases: Mapping[str, str]
    seeds: tuple[int, ...]
    scale: float
    parts: tuple[str, ...]  # that run unless others are named

    def _seconds(self, in_full: int) -> int:
        return round(in_full * self.scale)

    def defects(self) -> Groups:
        """Our runs on ONNX Runtime are among those of `guidance`, and are made only once."""
        groups: Groups = {}
        seconds, seeds = self._seconds(_PEER_SECONDS), self.seeds[:_PEER_SEEDS]
        for name, system in (("ort", "ort"), ("torch-compile", "torch")):
            groups[name, "fencepost"] = [Campaign(name, self.releases[system], seconds, seed) for seed in seeds]
            groups[name, "NNSmith"] = [Peer(self.releases[system], seconds, seed) for seed in seeds]
        return groups

    def guidance(self) -> Groups:
        """The guided side is a default run, in which a few targets have no guide of their own."""
        return {
            (system, side): [
                Campaign(system, release, self._seconds(_GUIDED_SECONDS[system]), seed, engine) for seed in self.seeds
            ]
            for system, release in self.releases.items()
            for side, engine in (("unguided", "hypothesis"), ("guided", None))
        }

    def rates(self) -> Groups:
        groups: Groups = {}
        ours, theirs, seeds = self._seconds(_RATE_SECONDS), self._seconds(_PEER_RATE_SECONDS), self.seeds[:_PEER_SEEDS]
        for size, nodes, name in (("one node", 1, "ort-ops"), ("five nodes", 5, "ort-graphs")):
            groups[size, "fencepost"] = [Campaign(name, NEWEST["ort"], ours, seed, blind=False) for seed in seeds]
            groups[size, "NNSmith"] = [Peer(NEWEST["ort"], theirs, seed, nodes) for seed in seeds]
        return groups

    def throughput(self) -> Groups:
        groups: Groups = {}
        for target in targets.select(()):
            release, seconds = _REQUIREMENTS.get(target.system.name), self._seconds(_THROUGHPUT.get(target.name, 8))
            groups[target.name, target.engine] = [Campaign(target.name, release, seconds, seed) for seed in self.seeds]
        return groups

    def jobs(self) -> Groups:
        return {
            ("ort-split", str(jobs)): [Jobs(jobs, self._seconds(12), seed) for seed in self.seeds] for jobs in (1, 2)
        }

    def memory(self) -> Groups:
        return {("ort", "fencepost"): [Campaign("ort", None, 1200, 1)]}

    def trials(self, part: str) -> list[Trial]:
        """Seed by seed, so that a change in the machine's load falls on both sides of a comparison."""
        found = [trial for group in getattr(self, part)().values() for trial in group]
        return sorted(found, key=lambda trial: trial.seed)


PROFILES = {
    "full": Profile(HELD_OUT, (1, 2, 3, 4, 5), 1.0, ("defects", "guidance", "rates")),
    "tuning": Profile(TUNING, (1, 2, 3, 4, 5), 1.0, ("defects", "guidance", "rates")),
    "quick": Profile(TUNING, (1,), 0.4, ("defects", "rates")),
}
