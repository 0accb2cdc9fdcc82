import itertools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fencepost.fuzz.config import options
from fencepost.fuzz.search import draws
from fencepost.oracles.tensor import Case, Input, Node, Program, Tensor

ROOT = Path(__file__).parent.parent
PLANTED = ROOT / "tests" / "planted"
TOY = {"PYTHONPATH": str(PLANTED / "toy_target")}
TORCH = "torch==2.16.0"
# ONNX Runtime gets one second for a step, and a busy machine must not turn a slow step into a hang.
PATIENCE = 300
PATIENT = ("--timeout", f"{PATIENCE}s")
# For a campaign that draws a case which rightly takes minutes, such as a pool with huge pads.
LESS_PATIENT = ("--timeout", "10s")
FENCEPOST = [sys.executable, "-m", "fencepost.fuzz"]


@dataclass
class Ran:
    status: int
    out: str
    err: str
    folder: Path
    json: dict | None

    @property
    def findings(self):
        return {each["id"]: each for each in self.json["findings"]}

    def record(self, name):
        return json.loads((self.folder / self.findings[name]["path"] / "finding.json").read_text())


def fencepost(folder, *arguments, env=None, command=FENCEPOST):
    """The real command, in `folder`. Commands that take --json write summary.json there."""
    summary = ["--json", "summary.json"] if arguments[0] in ("run", "replay", "check") else []
    done = subprocess.run(
        [*command, arguments[0], *summary, *map(str, arguments[1:])],
        cwd=folder,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    written = json.loads((folder / "summary.json").read_text()) if summary else None
    return Ran(done.returncode, done.stdout, done.stderr, folder, written)


def python_with(*requirements):
    return options.environment(requirements=requirements).python


def planted(fault, system="faulty_ort"):
    return ["--env", f"PYTHONPATH={PLANTED / system}", "--env", f"PLANTED_FAULT={fault}", *PATIENT]


def sample(strategy, count, seed=0):
    """Values as a campaign draws them."""
    return list(itertools.islice(draws.cases(strategy, seed), count))


def one_node(op, *operands, opset=18, outputs=1, **attributes):
    """Lists stand for int64 tensors, and None for an omitted operand."""
    tensors = {
        f"x{i}": Tensor(each, None if isinstance(each, np.ndarray | np.generic) else "int64")
        for i, each in enumerate(operands)
        if each is not None
    }
    names = tuple(f"y{i}" for i in range(outputs))
    node = Node(op, tuple(f"x{i}" if each is not None else "" for i, each in enumerate(operands)), names, attributes)
    inputs = tuple(Input(name, tensor.dtype, tensor.shape) for name, tensor in tensors.items())
    return Case(Program(opset, inputs, {}, (node,), names), (tensors,))


def floats(*shape):
    return np.arange(1, np.prod(shape, dtype=int) + 1, dtype=np.float32).reshape(shape)


def toy_build(folder, release, *, fault):
    """A Python in which the planted toy system has this release."""
    path = folder / f"toy {release}"
    path.write_text(f'#!/bin/sh\nTOY_RELEASE={release} TOY_FAULT={"1" * fault} exec "{sys.executable}" "$@"\n')
    path.chmod(0o755)
    return str(path)
