"""`fencepost run`."""

import contextlib
import secrets
from pathlib import Path
from typing import Any, get_args

import click

from ..campaign.events import Reporter
from ..campaign.history import Recorder
from ..campaign.run import run as run_here
from ..campaign.summary import Summary
from ..config.assembly import plan_of
from ..config.settings import DEFAULT_TIME, Settings
from ..errors import BadInput, HarnessError
from ..findings.store import Store
from ..report.terminal import Terminal
from ..target import Engine
from .ending import conclude
from .flags import (
    baseline_option,
    corpus_option,
    exit_zero_option,
    json_option,
    out_option,
    settings_of,
    system_options,
)


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("--time", metavar="DURATION", help=f"Wall time, installs aside. Default: {DEFAULT_TIME}.")
@click.option("--cases", type=click.IntRange(1), metavar="N", help="Cases for each target, in place of --time.")
@click.option("--seed", type=int, metavar="N", help="Default: a random one, which is printed.")
@click.option("--jobs", type=click.IntRange(1, 1024), metavar="N", help="Default: one for each CPU.")
@click.option("--engine", type=click.Choice(get_args(Engine)), help="Default: each target's best; see the manual.")
@click.option("--search", metavar="DIR", help="Keep the search corpus here. Default: .search in --out.")
@click.option("--no-coverage", is_flag=True, help="Leave the system's code as it is, and learn from the oracles alone.")
@click.option("--cluster", metavar="ADDRESS", help="Send the work to this Dask scheduler.")
@click.option("--shard-time", metavar="DURATION", help="How long a shard on the cluster runs. Default: 10m.")
@out_option
@json_option
@corpus_option
@click.option("--no-corpus", is_flag=True, help="A blind search: no replay, no seeding and no known defects.")
@click.option("--all-triggers", is_flag=True, help="Keep every case that is traced to a defect. Default: a few.")
@baseline_option
@exit_zero_option
@system_options
def run(json_path: Path | None, exit_zero: bool, **flags: Any) -> int:
    """Fuzz these targets, or all that can run. A system's prefix, such as ort, selects its targets."""

    def work(summary: Summary, terminal: Terminal) -> None:
        """However it ends, a run that got as far as its targets leaves its summary in the output folder."""
        settings = settings_of(flags)
        summary.seed = secrets.randbelow(2**32) if settings.seed is None else settings.seed
        recorder = Recorder(Path(settings.out), summary, terminal)
        try:
            _run(settings, Reporter(summary, recorder))
        except HarnessError as error:
            summary.error = str(error)
            with contextlib.suppress(HarnessError):
                recorder.save()
            raise
        try:
            recorder.save()
        except HarnessError as error:
            summary.fail(str(error))
            summary.complete = False

    return conclude(work, json_path, exit_zero=exit_zero)


def _run(settings: Settings, reporter: Reporter) -> None:
    Store(Path(settings.out)).make_private(settings.private)
    if settings.cluster is None:
        run_here(plan_of(settings, reporter), reporter.summary, reporter.listen)
        return
    seconds = settings.seconds
    if seconds is None:
        raise BadInput("--cluster sends shards of so much time, so give --time and not --cases")
    try:
        from ..cluster.driver import Driver
    except ImportError as error:
        raise BadInput(f"--cluster needs Dask: pip install distributed ({error})") from None
    Driver(settings, seconds, reporter).run()
