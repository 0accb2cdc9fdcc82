"""`fencepost run`."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import click

from .. import targets
from ..campaign.events import Event, Reporter
from ..campaign.history import Recorder
from ..campaign.run import run as run_here
from ..campaign.summary import Summary
from ..config import file
from ..config.assembly import plan_of
from ..config.settings import DEFAULT_TIME, Settings
from ..errors import BadInput, FencepostError
from ..findings.store import Store
from ..report.terminal import Terminal
from ..target import Engine
from .ending import conclude
from .flags import (
    baseline_option,
    corpus_option,
    exit_zero_option,
    fail_on_option,
    json_option,
    out_option,
    settings_of,
    system_options,
)
from .starting import likely_output_folder


class _RunCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A night whose command line is refused must not leave the night before as the last one on record."""
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            flags = self.make_context("run", list(given), resilient_parsing=True, ignore_unknown_options=True).params
            out = _output_folder(flags)
            if out.is_dir() and not set(given) & set(ctx.help_option_names):
                Recorder(out, Summary(seed=_random_seed(), error=error.format_message())).save_if_possible()
            raise


@click.command(cls=_RunCommand)
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("--only", multiple=True, metavar="NAME", help="Only this operator or pass. Repeat it, or use commas.")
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
@fail_on_option
@exit_zero_option
@system_options
def run(json_path: Path | None, exit_zero: bool, **flags: Any) -> int:
    """Fuzz these targets, or all that can run. A system's prefix, such as ort, selects its targets."""
    summary = Summary(seed=_random_seed())
    recorder = Recorder(_output_folder(flags), summary)
    recorder.save_if_possible()  # From here on, `report` knows of this run, however it ends.

    def work(summary: Summary, terminal: Terminal) -> None:
        def listen(event: Event) -> None:
            recorder(event)
            terminal(event)

        settings = settings_of(flags)
        summary.fail_on = settings.fail_on
        if settings.seed is not None:
            summary.seed = settings.seed
        if settings.targets:
            summary.asked = [target.name for target in targets.select(settings.targets)]
        summary.only = list(settings.only_names)
        recorder.save_if_possible()
        _run(settings, Reporter(summary, listen))

    return conclude(work, json_path, exit_zero=exit_zero, summary=summary, record=recorder.save)


def _random_seed() -> int:
    return secrets.randbelow(2**32)


def _output_folder(flags: Mapping[str, Any]) -> Path:
    """As far as it can be told when other flags, or the configuration, may be at fault."""
    if flags.get("out") is not None:
        return Path(flags["out"])
    config = flags.get("config")
    no_config = bool(flags.get("no_config"))
    try:
        return Path(file.settle({"environment": None}, config, no_config=no_config).out)
    except FencepostError:
        return likely_output_folder(config, no_config=no_config)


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
