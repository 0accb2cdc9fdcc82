"""`fencepost accept`."""

from pathlib import Path
from typing import Any

import click

from ..campaign.accepting import accept as accept_findings
from ..campaign.summary import Summary
from ..findings import corpus
from ..report.terminal import Terminal
from .ending import conclude
from .flags import PATH, config_options, settings_of


@click.command()
@click.argument("folders", nargs=-1, type=PATH, metavar="[DIR]...")
@click.option("--corpus", multiple=True, metavar="DIR", help="Writes to the first. Default: corpus.")
@config_options
def accept(folders: tuple[Path, ...], **flags: Any) -> int:
    """Make all the findings in these output folders known. Git ignores the private ones. Default: crashes."""

    def work(_: Summary, terminal: Terminal) -> None:
        settings = settings_of(flags)
        corpora = settings.corpora or [corpus.DEFAULT]
        accept_findings(folders or [Path(settings.out)], corpora, settings.private, terminal.say)
        if flags["corpus"] and corpora[0] != corpus.DEFAULT:
            terminal.say(f"pass --corpus {corpora[0]} to run and replay, or set corpus in the configuration")

    return conclude(work)
