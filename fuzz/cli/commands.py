"""The command and its subcommands. Each of those turns its arguments into one call."""

import click

from ..reproducer import ORACLES
from .accept import accept
from .bisect import bisect
from .cache import cache
from .check import check
from .promote import promote
from .prove import prove
from .replay import replay
from .report import report
from .run import run
from .targets import list_targets


@click.group(
    commands=[accept, bisect, cache, check, list_targets, promote, prove, replay, report, run],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="fencepost")
def fencepost() -> None:
    """Find the places where an ML compiler's integer reasoning is wrong.

    Exit status: 0 nothing new; 1 a new or regressed finding; 2 bad usage or input; 3 the harness failed.
    """


@fencepost.command("ptx-path")
def ptx_path() -> None:
    """Print the folder from which a reproducer imports the PTX machine and the IR interpreters."""
    click.echo(ORACLES)
