"""A run of NNSmith, whose failures are confirmed, replayed, shrunk and grouped as ours are. None of that is charged."""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from releases import NEWEST, PASSES, system_of

from fencepost.fuzz import targets
from fencepost.fuzz.config import options
from fencepost.fuzz.observation import Outcome, Request
from fencepost.fuzz.runner.client import Worker

_REQUIREMENTS = ("nnsmith==0.1.0", "z3-solver==4.12.2.0", "setuptools<80")
_BESIDE = {"ort": "torch==2.13.0", "torch": NEWEST["ort"]}  # It exports through PyTorch, and imports both.
_STEP_SECONDS = 180
_PROBING_SECONDS = 1800
_PARTICULAR = re.compile(r"""'[^']*'|"[^"]*"|\S*[\d/]\S*""")
_WRONG = "wrong values"


class _Model(NamedTuple):
    graph: bytes
    seed: int


def _worker(requirement: str) -> Worker:
    name = system_of(requirement)
    system = next(system for system in targets.systems() if system.name == name)
    variables = {**system.variables, "NNSMITH_SYSTEM": name, "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
    system = replace(system, adapter=Path(__file__).with_name("nnsmith_adapter.py"), variables=variables, fragile=False)
    return Worker(system, options.environment(requirements=[*_REQUIREMENTS, _BESIDE[name], requirement]))


def _ask(worker: Worker, task: str, *arguments: object, seconds: float = _STEP_SECONDS) -> Outcome:
    (outcome,) = worker.observe(Request(task, [arguments], [{"warm": True, "seconds": seconds}]))[0].runs
    if outcome.adapter_raised:
        raise RuntimeError(outcome.message)
    return outcome


def _symptom(outcome: Outcome) -> str | None:
    """None for a pass, and for a missing feature."""
    match outcome.status:
        case "returned":
            return None if outcome.value else _WRONG
        case "refused":
            return " ".join(_PARTICULAR.sub("", outcome.message).split())
        case "died" | "timed-out":
            return f"{outcome.message} {outcome.site}"
        case _:
            return None


def _needed_operators(worker: Worker, model: _Model, symptom: str) -> list[str]:
    """Those that are left when no node can go without the symptom going too."""
    parts = _ask(worker, "parts", model.graph).value
    for graph in parts["smaller"]:
        if _symptom(_ask(worker, "is_right", graph, model.seed)) == symptom:
            return _needed_operators(worker, _Model(graph, model.seed), symptom)
    return parts["operators"]


@dataclass(frozen=True)
class Peer:
    requirement: str
    seconds: int
    seed: int
    nodes: int = 5

    def measure(self) -> dict[str, Any]:
        with _worker(self.requirement) as worker:
            first = _ask(worker, "generate", 0, 1, seconds=_PROBING_SECONDS).value  # Its start is not counted.
            _ask(worker, "is_right", first, 0)
            result, failures = self._search(worker)
            if self.requirement not in NEWEST.values():
                result["cured"] = self._cured(worker, failures)
            return result

    def _search(self, worker: Worker) -> tuple[dict[str, Any], dict[_Model, float]]:
        """With each model that fails, and when."""
        rng = random.Random(self.seed)
        start = worker.server.cpu_seconds()
        judged = 0
        failures = {}
        while (spent := worker.server.cpu_seconds() - start) < self.seconds:
            seed = rng.getrandbits(32)
            if (graph := _ask(worker, "generate", seed, self.nodes).value) is None:
                continue
            outcome = _ask(worker, "is_right", graph, seed)
            judged += 1
            if _symptom(outcome):
                failures[_Model(graph, seed)] = spent
        return {"release": worker.release, "cpu_seconds": spent, "cases": judged, "failures": len(failures)}, failures

    def _cured(self, worker: Worker, failures: dict[_Model, float]) -> dict[str, float]:
        """A defect is named by its symptom and by the operators that it needs."""
        cured: dict[str, float] = {}
        with _worker(NEWEST[system_of(self.requirement)]) as newest:
            for model, when in failures.items():
                if not all(_ask(newest, "is_right", *model).value is True for _ in range(PASSES)):
                    continue
                worker.refresh()
                if symptom := _symptom(_ask(worker, "is_right", *model)):
                    operators = _needed_operators(worker, model, symptom)
                    cured.setdefault(" ".join([symptom, *operators]), round(when, 2))
        return cured
