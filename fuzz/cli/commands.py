"""The commands. Each turns its arguments into one call."""

from pathlib import Path
from typing import Any, get_args

import click

from .. import targets
from ..campaign import replay as replaying
from ..campaign.events import Summary
from ..errors import BadInput
from ..findings import corpus, finding
from ..report.terminal import Terminal
from ..reproducer import ORACLES
from ..runner.client import Unavailable, Workers
from ..target import Engine
from ..triage.rerun import decoded
from .bisect import bisect
from .cache import cache
from .check import check
from .common import (
    PATH,
    baseline_option,
    conclude,
    config_options,
    corpus_option,
    exit_zero_option,
    json_option,
    out_option,
    settings_of,
    standing_of,
    system_options,
)
from .prove import prove
from .report import report
from .run import DEFAULT_TIME, launch


@click.group(
    commands=[bisect, cache, check, prove, report],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="fencepost")
def fencepost() -> None:
    """Find the places where an ML compiler's integer reasoning is wrong.

    Exit status: 0 nothing new; 1 a new or regressed finding; 2 bad usage or input; 3 the harness failed.
    """


@fencepost.command("targets")
@system_options
def list_targets(**flags: Any) -> int:
    """What can run here, on which release, and how to get the rest."""

    def work(_: Summary, terminal: Terminal) -> None:
        rows, advice, settings = [], {}, settings_of(flags)
        with Workers(settings.started(terminal.say)) as workers:
            for target in targets.select(()):
                try:
                    facts = workers.get(target.system).facts
                    release, problem = facts["release"], target.lacks(facts, settings.options)
                except Unavailable as error:
                    release, problem = "", f"{error}; {target.system.install}"
                rows.append((target.name, "unavailable" if problem else release, target.summary))
                advice[problem] = None
        terminal.table(("target", "release", "tests"), rows, text_columns=3)
        for problem in filter(None, advice):
            terminal.say(problem)

    return conclude(work, None)


@fencepost.command("ptx-path")
def ptx_path() -> None:
    """Print the folder from which a reproducer imports the PTX machine and the IR interpreters."""
    click.echo(ORACLES)


@fencepost.command()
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
@baseline_option
@exit_zero_option
@system_options
def run(json_path: Path | None, exit_zero: bool, **flags: Any) -> int:
    """Fuzz these targets, or all that can run. A system's prefix, such as ort, selects its targets."""
    return conclude(
        lambda summary, terminal: launch(settings_of(flags), summary, terminal), json_path, exit_zero=exit_zero
    )


@fencepost.command()
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@json_option
@corpus_option
@click.option("--record", is_flag=True, help="Note in each corpus file whether this release fails or passes it.")
@baseline_option
@exit_zero_option
@system_options
def replay(paths: tuple[Path, ...], json_path: Path | None, record: bool, exit_zero: bool, **flags: Any) -> int:
    """Run finding folders or corpus files again. Default: the corpus."""

    def work(summary: Summary, terminal: Terminal) -> None:
        if record and not paths:
            raise BadInput("--record changes files, so name them or their folder")
        settings = settings_of(flags)
        stored = replaying.gather(paths) if paths else corpus.overlay(settings.corpora)
        with Workers(settings.started(terminal.say)) as workers:
            standing = standing_of(settings, workers, terminal)
            replaying.replay(stored, standing, workers, summary, terminal, record=record)

    return conclude(work, json_path, exit_zero=exit_zero)


@fencepost.command()
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="FINDING...")
@click.option("--corpus", multiple=True, metavar="DIR", help="Writes to the first. Default: corpus.")
@click.option("--report", "link", metavar="URL", help="The defect's public report. The entry is then not private.")
@click.option("--include-private", is_flag=True, help="Promote a private finding too.")
@config_options
def promote(paths: tuple[Path, ...], link: str | None, include_private: bool, **flags: Any) -> int:
    """Enter findings in your corpus, so that they are known and replayed."""

    def work(_: Summary, terminal: Terminal) -> None:
        settings, records = settings_of(flags), {path: finding.load(path) for path in paths}
        for path, record in records.items():
            decoded(path, record)
            if (record.private or record.id in settings.private) and not include_private:
                raise BadInput(f"{path} is private (see its report.md); pass --include-private if your corpus is too")
        overlay = corpus.Overlay(settings.corpora or [Path("corpus")])
        for record in records.values():
            terminal.say(f"wrote {overlay.promote(record, link)}")
        if not settings.corpora:
            terminal.say("pass --corpus corpus to run and replay, or --fencepost-corpus corpus to pytest")

    return conclude(work, None)
