"""`fencepost targets`."""

from typing import Any

import click

from .. import targets
from ..campaign.run import probe
from ..campaign.summary import Summary
from ..report.terminal import Terminal
from ..runner.client import Workers
from .ending import conclude
from .flags import settings_of, system_options


@click.command("targets")
@system_options
def list_targets(**flags: Any) -> int:
    """What can run here, on which release, and how to get the rest."""

    def work(_: Summary, terminal: Terminal) -> None:
        settings = settings_of(flags)
        with Workers(settings.installed(terminal.say)) as workers:
            states = {target: probe(target, workers, settings.options) for target in targets.select(())}
        rows = [
            (target.name, "unavailable" if state.error else state.release or "", target.summary)
            for target, state in states.items()
        ]
        terminal.table(("target", "release", "tests"), rows, text_columns=3)
        for problem in dict.fromkeys(state.error for state in states.values() if state.error):
            terminal.say(problem)

    return conclude(work)
