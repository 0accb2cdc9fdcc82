"""`fencepost prove`."""

import time
from pathlib import Path
from typing import NamedTuple

import click

from ...oracles import ttir
from ...oracles.ttir import proofs
from ...oracles.ttir.proofs import Proof
from ...oracles.ttir.reader import read_functions
from ...oracles.ttir.tokens import MAX_CHARACTERS
from ..campaign.summary import Summary
from ..config import units
from ..errors import BadInput, HarnessError
from ..findings.files import read_text
from ..report.terminal import Terminal
from .ending import conclude
from .flags import PATH

_COLOURS = {"proved": "green", "refuted": "red"}


def _module(path: Path, deadline: float) -> ttir.Module:
    try:
        return read_functions(read_text(path, MAX_CHARACTERS, "TTIR file"), deadline)
    except TimeoutError:
        raise HarnessError(f"cannot say: {path} was not read within --timeout") from None
    except ttir.Unmodelled as refusal:
        raise HarnessError(f"cannot say: {path}: {refusal}") from None
    except ttir.Unreadable as problem:
        raise BadInput(f"{path}: {problem}") from None


class _File(NamedTuple):
    path: Path
    module: ttir.Module


def _proof(old: _File, new: _File, name: str, seconds: float, unroll: int) -> Proof:
    """Raises `BadInput` if this function cannot be compared."""
    if name not in new.module.public:
        raise BadInput(f"{new.path}: there is no public function @{name}")
    if name not in old.module.public:
        return Proof("inconclusive", f"{old.path} has no such public function to compare it with")
    refusals = [(file.path, file.module.refused[name]) for file in (old, new) if name in file.module.refused]
    for path, refusal in refusals:
        if not isinstance(refusal, ttir.Unmodelled):
            raise BadInput(f"{path}: {refusal}")
    if refusals:
        path, refusal = refusals[0]
        return Proof("inconclusive", f"{path}: {refusal}")
    try:
        return proofs.prove(old.module, new.module, name, seconds=seconds, trips=unroll)
    except ValueError as problem:
        raise BadInput(f"{old.path} and {new.path}: {problem}") from None


def _show(terminal: Terminal, name: str, proof: Proof) -> None:
    terminal.say(f"@{name}: {proof}", _COLOURS.get(proof.result, "yellow"))
    if proof.preconditions:
        terminal.say("\n".join(["preconditions:", *(f"  {text}" for text in proof.preconditions)]), "dim")


@click.command()
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
@click.option("--timeout", default="30s", metavar="DURATION", help="For each function. Default: 30s.")
@click.option(
    "--unroll",
    type=click.IntRange(0, 16),
    default=proofs.TRIPS,
    metavar="N",
    help="Trips, where induction fails. Default: 3.",
)
def prove(before: Path, after: Path, timeout: str, unroll: int) -> int:
    """Is this rewrite of TTIR sound? Exit status: 0 proved, 1 refuted, 3 cannot say."""

    def work(summary: Summary, terminal: Terminal) -> None:
        seconds = units.duration(timeout, "--timeout")
        deadline = time.monotonic() + seconds  # The reading counts towards the first function's time.
        old = _File(before, _module(before, deadline))
        new = _File(after, _module(after, deadline))
        if not old.module.public:
            raise BadInput(f"{before}: there is no public function")
        results = set()
        problems = []
        for name in dict.fromkeys(old.module.public + new.module.public):
            try:
                proof = _proof(old, new, name, deadline - time.monotonic(), unroll)
            except BadInput as problem:
                terminal.say(f"@{name}: not compared: {problem}", "red")
                problems.append(problem)
            else:
                _show(terminal, name, proof)
                results.add(proof.result)
            deadline = time.monotonic() + seconds
        summary.defect_fails = "refuted" in results
        if problems:
            raise problems[0]
        if "inconclusive" in results and not summary.defect_fails:
            raise HarnessError("cannot say whether the rewrite is sound")

    return conclude(work)
