"""`fencepost replay`."""

from pathlib import Path
from typing import Any

import click

from ..campaign.events import Reporter
from ..campaign.replay import Replay, gather
from ..campaign.summary import Summary
from ..config.assembly import classifier_of, pipeline_of
from ..errors import BadInput
from ..findings import corpus
from ..report.terminal import Terminal
from ..runner.client import Workers
from .ending import conclude
from .flags import (
    PATH,
    baseline_option,
    corpus_option,
    exit_zero_option,
    fail_on_option,
    json_option,
    settings_of,
    system_options,
)


@click.command()
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@json_option
@corpus_option
@click.option("--record", is_flag=True, help="Note in each corpus file whether this release fails or passes it.")
@baseline_option
@fail_on_option
@exit_zero_option
@system_options
def replay(paths: tuple[Path, ...], json_path: Path | None, record: bool, exit_zero: bool, **flags: Any) -> int:
    """Run finding folders or corpus files again. Default: the corpus."""

    def work(summary: Summary, terminal: Terminal) -> None:
        if record and not paths:
            raise BadInput("--record changes files, so name them or their folder")
        settings = settings_of(flags)
        summary.fail_on = settings.fail_on
        cases = gather(paths) if paths else corpus.overlay(settings.corpora)
        reporter = Reporter(summary, terminal)
        with Workers(settings.installed(terminal.say)) as workers:
            pipeline = pipeline_of(settings, classifier_of(settings, workers, reporter), reporter)
            Replay(workers, pipeline, settings.options, reporter, record).run(cases)

    return conclude(work, json_path, exit_zero=exit_zero)
