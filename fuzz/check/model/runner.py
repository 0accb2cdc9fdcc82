"""Running pieces of the user's model in a worker."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import BadInput
from ...observation import Build, Outcome, Request
from ...runner.client import Worker
from ...targets.ort.base import build
from ...targets.ort.errors import own_words
from ...verdicts import Verdict, last_line
from ...worker.calls.ort_types import InFile, OrtBuild, OrtProgram
from .graph import Piece
from .values import content, received

_MOST_SENT = 32 << 20  # bytes. A larger tensor goes through a file, since a message is copied several times.


@dataclass(frozen=True)
class Runner:
    worker: Worker
    folder: Path  # with the model's weights
    options: Mapping[str, str]

    @property
    def provider(self) -> str:
        return self.options.get("provider", "CPU")

    def run(self, piece: Piece, level: str) -> Outcome:
        return self.observe(piece, build(level, self.options)).runs[0]

    def observe(self, piece: Piece, how: OrtBuild, *, refill: bool = False) -> Build:
        """With `refill`, the value of the one run may be an `Unsteady`."""
        path = self.folder / "piece.onnx"
        path.write_bytes(piece.model.SerializeToString())
        program = OrtProgram(
            model=str(path), guard=piece.guard, refill=refill, result_bytes=_MOST_SENT, folder=str(self.folder)
        )
        feed = {name: self._sent(content(value), slot) for slot, (name, value) in enumerate(piece.feed.items())}
        (observed,) = self.worker.observe(Request(program, [feed], [how]))
        (outcome,) = observed.runs
        if outcome.adapter_raised:
            error = RuntimeError(f"in the worker: {last_line(outcome.message)}")
            error.add_note(outcome.message)
            raise error
        if outcome.status != "returned" or isinstance(outcome.value, dict):
            return observed
        results = list(map(received, map(_mapped, outcome.value), observed.load.value["types"]))
        return Build(observed.load, (replace(outcome, value=results),))

    def _sent(self, value: Any, slot: int) -> Any:
        if not isinstance(value, np.ndarray) or value.nbytes <= _MOST_SENT:
            return value
        path = self.folder / f"input{slot}.npy"
        np.save(path, value)
        return InFile(file=str(path))


def _mapped(result: Any) -> Any:
    if not (isinstance(result, dict) and "file" in result):
        return result
    array = np.asarray(np.load(result["file"], mmap_mode="r"))
    Path(result["file"]).unlink()  # The map keeps it for as long as it is needed.
    return array


def unfinished(what: str, outcome: Outcome) -> Verdict:
    """The verdict on something that did not run to its end, where no oracle says that it should have."""
    result = "unsupported" if outcome.status == "unsupported" else "inconclusive"
    if outcome.status == "exhausted":
        return Verdict(result, f"{what}: out of memory; raise --memory")
    return Verdict(result, f"{what}: {_words(outcome) or outcome.status}")


def _words(outcome: Outcome) -> str:
    """Of its error, without the path of our own copy of the model."""
    return last_line(own_words(re.sub(r"(?s).*Load model from .*? failed:", "", outcome.message)))


def convert(worker: Worker, source: Path, target: Path) -> None:
    """From ONNX Runtime's own format, which only it reads."""
    how: OrtBuild = {**build("off", {}), "save": str(target), "config": {"session.load_model_format": "ORT"}}
    (observed,) = worker.observe(Request(OrtProgram(model=str(source.absolute()), guard="end"), [], [how]))
    if observed.load.status != "returned":
        why = _words(observed.load)
        raise BadInput(f"{source}: ONNX Runtime {worker.release} cannot read this model in its own format: {why}")
