"""The commands. Each turns its arguments into one call."""

import os
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from .. import options, targets
from ..campaign import replay as replaying
from ..campaign import run as running
from ..campaign.events import Summary
from ..campaign.plan import Plan
from ..client import Unavailable, Workers
from ..errors import BadInput
from ..findings import corpus, finding
from ..findings.script import ORACLES
from ..report.terminal import Terminal
from ..target import Engine
from .check import check
from .common import (
    PATH,
    conclude,
    corpus_option,
    environment_of,
    exit_zero_option,
    json_option,
    out_option,
    system_options,
    target_options,
)
from .prove import prove

_DEFAULT_TIME = "1m"


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="fencepost")
def fencepost() -> None:
    """Find the places where an ML compiler's integer reasoning is wrong.

    Exit status: 0 nothing new; 1 a new or regressed finding; 2 bad usage or input; 3 the harness failed.
    """


fencepost.add_command(check)
fencepost.add_command(prove)


@fencepost.command("targets")
@system_options
def list_targets(**system: Any) -> int:
    """What can run here, on which release, and how to get the rest."""

    def work(_: Summary, terminal: Terminal) -> None:
        rows, advice = [], {}
        with Workers(environment_of(system, terminal)) as workers:
            for target in targets.select(()):
                try:
                    facts = workers.get(target.system).facts
                    release, problem = facts["release"], target.lacks(facts, target_options(system))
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
@click.argument("names", nargs=-1, metavar="[TARGET]...")
@click.option("--time", "time_", metavar="DURATION", help=f"Wall time, installs aside. Default: {_DEFAULT_TIME}.")
@click.option("--cases", type=click.IntRange(1), metavar="N", help="Cases for each target, in place of --time.")
@click.option("--seed", type=int, metavar="N", help="Default: a random one, which is printed.")
@click.option("--jobs", type=click.IntRange(1, 1024), metavar="N", help="Default: one for each CPU.")
@click.option("--engine", type=click.Choice(get_args(Engine)), help="Default: each target's best; see the manual.")
@click.option("--search", type=PATH, metavar="DIR", help="Keep the search corpus here. Default: .search in --out.")
@click.option("--no-coverage", is_flag=True, help="Leave the system's code as it is, and learn from the oracles alone.")
@out_option
@json_option
@corpus_option
@click.option("--no-corpus", is_flag=True, help="A blind search: no replay, no seeding and no known defects.")
@exit_zero_option
@system_options
def run(
    names: tuple[str, ...],
    time_: str | None,
    cases: int | None,
    seed: int | None,
    jobs: int | None,
    engine: Engine | None,
    search: Path | None,
    no_coverage: bool,
    out: Path,
    json_path: Path | None,
    corpora: tuple[Path, ...],
    no_corpus: bool,
    exit_zero: bool,
    **system: Any,
) -> int:
    """Fuzz these targets, or all that can run. A system's prefix, such as ort, selects its targets."""

    def work(summary: Summary, terminal: Terminal) -> None:
        summary.seed = secrets.randbelow(2**32) if seed is None else seed
        if time_ is not None and cases is not None:
            raise BadInput("give --time or --cases, not both")
        plan = Plan(
            targets=targets.select(names),
            seconds=None if cases else options.duration(_DEFAULT_TIME if time_ is None else time_, "--time"),
            corpus=corpus.overlay(corpora),
            environment=replace(
                environment_of(system, terminal), coverage=not no_coverage and (not cases or engine == "atheris")
            ),
            engine=engine,
            search=None if no_corpus else search or out / ".search",
            out=out,
            seed=summary.seed,
            cases=cases,
            jobs=jobs or _cpus(),
            blind=no_corpus,
            options=target_options(system),
            skip_missing=not names,
        )
        running.run(plan, summary, terminal)

    return conclude(work, json_path, exit_zero=exit_zero)


def _cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@fencepost.command()
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@json_option
@corpus_option
@click.option("--record", is_flag=True, help="Note in each corpus file whether this release fails or passes it.")
@exit_zero_option
@system_options
def replay(
    paths: tuple[Path, ...],
    json_path: Path | None,
    corpora: tuple[Path, ...],
    record: bool,
    exit_zero: bool,
    **system: Any,
) -> int:
    """Run finding folders or corpus files again. Default: the corpus."""

    def work(summary: Summary, terminal: Terminal) -> None:
        if record and not paths:
            raise BadInput("--record changes files, so name them or their folder")
        known = corpus.overlay(corpora)
        stored = replaying.gather(paths) if paths else known
        with Workers(environment_of(system, terminal)) as workers:
            chosen = target_options(system)
            replaying.replay(stored, list(known.values()), workers, summary, terminal, options=chosen, record=record)

    return conclude(work, json_path, exit_zero=exit_zero)


@fencepost.command()
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="FINDING...")
@click.option(
    "--corpus", "corpora", multiple=True, type=PATH, metavar="DIR", help="Writes to the first. Default: corpus."
)
@click.option("--report", metavar="URL", help="The defect's public report. The entry is then not private.")
@click.option("--include-private", is_flag=True, help="Promote a private finding too.")
def promote(paths: tuple[Path, ...], corpora: tuple[Path, ...], report: str | None, include_private: bool) -> int:
    """Enter findings in your corpus, so that they are known and replayed."""

    def work(_: Summary, terminal: Terminal) -> None:
        records = {path: finding.load(path) for path in paths}
        for path, record in records.items():
            replaying.decoded(path, record)
            if record.private and not include_private:
                raise BadInput(f"{path} is private (see its report.md); pass --include-private if your corpus is too")
        for record in records.values():
            terminal.say(f"wrote {corpus.promote(record, corpora or [Path('corpus')], report)}")
        if not corpora:
            terminal.say("pass --corpus corpus to run and replay, or --fencepost-corpus corpus to pytest")

    return conclude(work, None)
