"""`fencepost check`."""

import secrets
from pathlib import Path
from typing import Any

import click

from ..campaign.events import Reporter
from ..campaign.summary import Summary
from ..check.model.command import check_model
from ..check.script import ARCHITECTURES, check_and_save
from ..check.up_to import MOST_ELEMENTS
from ..config.units import element_count
from ..errors import BadInput
from ..report.terminal import Terminal
from ..worker.launch_devices import arch_of
from .ending import conclude
from .flags import (
    PATH,
    baseline_option,
    corpus_option,
    exit_zero_option,
    fail_on_option,
    json_option,
    out_option,
    settings_of,
    system_options,
    target_options,
)


@click.command()
@click.argument("file", type=PATH)
@click.argument("arguments", nargs=-1, metavar="[-- ARGS]")
@click.option(
    "--arch", type=click.Choice([str(arch) for arch in ARCHITECTURES]), help="For a script. Default: 80, for sm_80."
)
@click.option("--blocks", type=click.IntRange(1), metavar="N", help="Sample a launch of more. Default: by their cost.")
@click.option(
    "--up-to", metavar="ELEMENTS", help="Prove that no offset wraps in tensors of up to this size, like 2**33."
)
@click.option(
    "--inputs",
    "inputs_path",
    type=PATH,
    metavar="PATH",
    help="A .npz, .npy or .pb file, or a folder. Default: a sweep.",
)
@click.option("--dim", "dims", multiple=True, metavar="NAME=LO:HI", help="Bound a dynamic dimension. Default: 1:17.")
@click.option("--cases", type=click.IntRange(1, 10_000), default=6, metavar="N", help="Most input sets. Default: 6.")
@click.option("--seed", type=int, metavar="N", help="Default: a random one.")
@click.option("--strict", is_flag=True, help="Status 3 if anything was not judged.")
@out_option
@json_option
@corpus_option
@baseline_option
@fail_on_option
@exit_zero_option
@system_options
def check(
    file: Path,
    arguments: tuple[str, ...],
    arch: str | None,
    blocks: int | None,
    up_to: str | None,
    inputs_path: Path | None,
    dims: tuple[str, ...],
    cases: int,
    seed: int | None,
    strict: bool,
    json_path: Path | None,
    exit_zero: bool,
    **flags: Any,
) -> int:
    """Judge ONNX Runtime on your own model, or each Triton launch of your own script or tests, with no GPU."""

    def be_strict(summary: Summary, gaps: list[str]) -> None:
        fails_anyway = summary.exit_status > 1 or (summary.exit_status == 1 and not exit_zero)
        if strict and gaps and not fails_anyway:
            summary.fail(f"--strict, and not judged: {'; '.join(gaps)}")

    def script(summary: Summary, terminal: Terminal) -> None:
        if inputs_path or dims or target_options(flags):
            raise BadInput("a script brings its own inputs and passes: --inputs, --dim and the like do not apply")
        most = None if up_to is None else element_count(up_to, "--up-to", MOST_ELEMENTS)
        settings = settings_of(flags)
        summary.fail_on = settings.fail_on
        reporter = Reporter(summary, terminal, any_defect=True)
        be_strict(summary, check_and_save(file, arguments, arch_of(arch or "80"), blocks, most, settings, reporter))

    def model(summary: Summary, terminal: Terminal) -> None:
        if arguments or arch or blocks or up_to is not None:
            raise BadInput("arguments, --arch, --blocks and --up-to are for a script, whose name ends in .py")
        summary.seed = secrets.randbelow(2**32) if seed is None else seed
        settings = settings_of(flags)
        summary.fail_on = settings.fail_on
        extent = check_model(file, inputs_path, dims, cases, settings, Reporter(summary, terminal, any_defect=True))
        be_strict(summary, extent.gaps)

    return conclude(script if file.suffix.lower() == ".py" else model, json_path, exit_zero=exit_zero)
