"""`fencepost promote`."""

from pathlib import Path
from typing import Any

import click

from ..campaign.summary import Summary
from ..errors import BadInput
from ..findings import corpus, finding, privacy
from ..findings.catalogue import Catalogue
from ..findings.promotion import Overlay
from ..report.terminal import Terminal
from ..triage.rerun import decoded
from .ending import conclude
from .flags import PATH, config_options, settings_of


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="FINDING...")
@click.option("--corpus", multiple=True, metavar="DIR", help="Writes to the first. Default: corpus.")
@click.option("--report", "link", metavar="URL", help="The defect's public report. The entry is then not private.")
@click.option("--include-private", is_flag=True, help="Promote a private finding too.")
@config_options
def promote(paths: tuple[Path, ...], link: str | None, include_private: bool, **flags: Any) -> int:
    """Enter findings in your corpus, so that they are known and replayed."""

    def work(_: Summary, terminal: Terminal) -> None:
        settings = settings_of(flags)
        records = {path: finding.load(finding.renamed(path)) for path in paths}
        catalogue = Catalogue(corpus.overlay([folder for folder in settings.corpora if folder.exists()]).values())
        for path, record in records.items():
            decoded(path, record)
            if privacy.is_private(record, catalogue, settings.private) and not include_private:
                raise BadInput(f"{path} is private (see its report.md); pass --include-private if your corpus is too")
        overlay = Overlay(settings.corpora or [corpus.DEFAULT])
        for record in records.values():
            terminal.say(f"wrote {overlay.promote(record, link)}")
        if not settings.corpora:
            terminal.say("pass --corpus corpus to run and replay, or --fencepost-corpus corpus to pytest")

    return conclude(work)
