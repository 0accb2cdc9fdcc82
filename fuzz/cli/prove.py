"""`fencepost prove`."""

from pathlib import Path

import click

from ...oracles import ttir
from ...oracles.ttir import proofs
from ...oracles.ttir.tokens import MAX_CHARACTERS
from ..campaign.summary import Summary
from ..config import units
from ..errors import BadInput, HarnessError
from ..findings.files import read_text
from ..report.terminal import Terminal
from .ending import conclude
from .flags import PATH

_COLOURS = {"proved": "green", "refuted": "red"}


def _module(path: Path) -> ttir.Module:
    try:
        return ttir.read(read_text(path, MAX_CHARACTERS, "TTIR file"))
    except ttir.Unmodelled as refusal:
        raise HarnessError(f"cannot say: {path}: {refusal}") from None
    except ttir.Unreadable as problem:
        raise BadInput(f"{path}: {problem}") from None


@click.command()
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
@click.option("--timeout", default="30s", metavar="DURATION", help="For each kernel. Default: 30s.")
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
        old = _module(before)
        new = _module(after)
        results = set()
        try:
            for name in [function.name for function in old.functions.values() if function.public] or [
                old.kernel().name
            ]:
                proof = proofs.prove(old, new, name, seconds=seconds, trips=unroll)
                terminal.say(f"@{name}: {proof}", _COLOURS.get(proof.result, "yellow"))
                terminal.say("\n".join(["preconditions:", *(f"  {text}" for text in proof.preconditions)]), "dim")
                results.add(proof.result)
        except ValueError as problem:
            raise BadInput(f"{before} and {after}: {getattr(problem, 'problem', problem)}") from None
        summary.defect_fails = "refuted" in results
        if "inconclusive" in results and not summary.defect_fails:
            raise HarnessError("cannot say whether the rewrite is sound")

    return conclude(work)
