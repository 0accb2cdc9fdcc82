"""`fencepost targets`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import click

from .. import targets
from ..campaign.run import probe
from ..campaign.summary import Summary, TargetState
from ..report.terminal import Terminal
from ..runner.client import Workers
from ..target import Strength, Subject, Target
from .ending import conclude
from .flags import settings_of, system_options


@click.command("targets")
@click.argument("names", nargs=-1, metavar="[TARGET]...")
@click.option("--operators", is_flag=True, help="List what --only can pick, with the strength of its oracle.")
@system_options
def list_targets(names: tuple[str, ...], operators: bool, **flags: Any) -> int:
    """What can run here, on which release, and how to get the rest. A system's prefix selects its targets."""

    def work(_: Summary, terminal: Terminal) -> None:
        settings = settings_of(flags)
        chosen = targets.select(names, with_opt_in=True)
        with Workers(settings.installed(terminal.say)) as workers:
            states = {target: probe(target, workers, settings.options) for target in chosen}
            if operators:
                started = [target for target, state in states.items() if state.release]
                subjects = {target: target.subjects(workers.get(target.system).facts_for(target)) for target in started}
                terminal.table(("system", "name", "kind", "oracle", "targets"), _subject_rows(subjects), text_columns=5)
            else:
                terminal.table(("target", "release", "tests"), _target_rows(states), text_columns=3)
        for problem in dict.fromkeys(state.error for state in states.values() if state.error):
            terminal.say(problem)

    return conclude(work)


def _target_rows(states: Mapping[Target[Any], TargetState]) -> list[tuple[str, ...]]:
    rows = []
    for target, state in states.items():
        release = "unavailable" if state.error else state.release or ""
        summary = f"{target.summary}. Runs only when named." if target.opt_in else target.summary
        rows.append((target.name, release, summary))
    return rows


def _subject_rows(subjects: Mapping[Target[Any], Sequence[Subject]]) -> list[tuple[str, ...]]:
    """A subject has a row for each strength at which some target judges it, the strongest first."""
    systems = list(dict.fromkeys(target.system.name for target in subjects))
    drawn_by: defaultdict[tuple[str, str, str, str], list[str]] = defaultdict(list)
    for target, offered in subjects.items():
        for subject in offered:
            drawn_by[target.system.name, subject.name, subject.kind, subject.strength].append(target.name)

    def order(row: tuple[str, str, str, str]) -> tuple[int, str, str, int]:
        system, name, kind, strength = row
        return systems.index(system), kind, name.casefold(), -get_args(Strength).index(strength)

    return [(*row, " ".join(drawn_by[row])) for row in sorted(drawn_by, key=order)]
