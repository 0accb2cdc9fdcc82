"""Which trials make up each comparison."""

from dataclasses import dataclass

from trials import NEWEST_TORCH, Campaign, Jobs, Peer, Trial

from fencepost.fuzz import targets

XPU = "triton-xpu==3.3.0b1"
# Releases with known defects that have since been fixed, where there are any.
OLD = {
    "ort": "onnxruntime==1.28.0",
    "triton": "triton==3.6.0",
    "xpu": XPU,
    "clang": "ziglang==0.17.1",
    "iree": "iree-base-compiler==3.11.0",
    "torch-ops torch-ranges": "torch==2.6.0",
}
# The targets on which the engines are compared, and the CPU seconds of each run.
COMPARED = {"ort-graphs": 45, "triton-kernels": 60, "ort-ops": 30, "torch-ops": 25}
_OTHERS = {"iree-bounds": 20, "torch-compile": 30, "clang-bitfields": 15, "torch-ranges": 15}
_REQUIREMENTS = {"torch": NEWEST_TORCH, "xpu": XPU}


@dataclass(frozen=True)
class Profile:
    seeds: tuple[int, ...]
    scale: float
    parts: tuple[str, ...]

    def _campaigns(self, name: str, seconds: int, **more: str) -> list[Trial]:
        requirement = _REQUIREMENTS.get(targets.every()[name].system.name)
        return [Campaign(name, requirement, round(seconds * self.scale), seed, **more) for seed in self.seeds]

    def rediscovery(self) -> dict[str, list[Trial]]:
        return {
            name: [Campaign(name, old, round(40 * self.scale), seed) for seed in self.seeds]
            for name, old in OLD.items()
        }

    def engines(self) -> dict[tuple[str, str], list[Trial]]:
        names = list(COMPARED)[: None if "throughput" in self.parts else 2]
        pairs = [(name, engine) for name in names for engine in ("hypothesis", "atheris")]
        return {(name, engine): self._campaigns(name, COMPARED[name], engine=engine) for name, engine in pairs}

    def throughput(self) -> dict[str, list[Trial]]:
        """On each target's default engine. Where the engines were compared, those runs serve."""
        return {
            each.name: self._campaigns(each.name, (COMPARED | _OTHERS).get(each.name, 8), engine=each.engine)
            for each in targets.select(())
        }

    def peer(self) -> dict[tuple[str, str], list[Trial]]:
        ours, long = self.throughput(), self.long()["ort"]
        return {
            ("one node", "NNSmith"): [Peer(1, round(15 * self.scale), seed) for seed in self.seeds],
            ("one node", "fencepost"): ours["ort-ops"],
            ("five nodes", "NNSmith"): [Peer(5, round(15 * self.scale), seed) for seed in self.seeds],
            ("five nodes", "fencepost"): ours["ort-graphs"],
            ("long", "NNSmith"): [Peer(5, round(300 * self.scale**2), 1)],
            ("long", "fencepost"): long,
        }

    def long(self) -> dict[str, list[Trial]]:
        return {"ort": [Campaign("ort", None, 1200 if "long" in self.parts else round(300 * self.scale**2), 1)]}

    def jobs(self) -> dict[int, list[Trial]]:
        return {jobs: [Jobs(jobs, round(12 * self.scale), seed) for seed in self.seeds] for jobs in (1, 2)}

    def trials(self, part: str) -> list[Trial]:
        """Seed by seed, so that a change in the machine's load falls on both sides of a comparison."""
        found = [trial for group in getattr(self, part)().values() for trial in group]
        return sorted(found, key=lambda trial: trial.seed)


PROFILES = {
    "full": Profile((1, 2, 3, 4, 5), 1.0, ("engines", "long", "peer", "throughput", "rediscovery", "jobs")),
    "quick": Profile((1, 2, 3), 0.4, ("engines", "peer", "jobs")),
}
