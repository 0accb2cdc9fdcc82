"""What the commands share: options, and the ending that every outcome goes through."""

import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from .. import targets
from ..campaign import summary_file
from ..campaign.events import Summary
from ..campaign.run import on_signals
from ..config.flags import WHICH_SYSTEM
from ..config.options import variables_of
from ..config.settings import FILE, Settings, settle
from ..errors import BadInput, FencepostError, HarnessError, explain
from ..findings import corpus
from ..findings.files import prepare_folder
from ..report.terminal import Terminal, printable
from ..runner.client import Workers
from ..triage.classifier import Standing

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
corpus_option = click.option("--corpus", multiple=True, metavar="DIR", help="Lay this corpus over the shipped one.")
json_option = click.option("--json", "json_path", type=PATH, metavar="FILE", help="Write the summary as JSON.")
out_option = click.option("--out", metavar="DIR", help="For findings. Default: crashes.")
exit_zero_option = click.option("--exit-zero", is_flag=True, help="Turn exit status 1, and only that, into 0.")
baseline_option = click.option(
    "--baseline", metavar="ENV", help="A Python, requirements file or requirement. What fails there too is excused."
)


def config_options(command: F) -> F:
    command = click.option("--no-config", is_flag=True, help="Read no configuration file.")(command)
    return click.option("--config", type=PATH, metavar="FILE", help=f"Default: {FILE}, or pyproject.toml.")(command)


def system_options(command: F) -> F:
    """Which system to test, the options that systems add, and the configuration. They are for `settings_of`."""
    command = config_options(command)
    for each in reversed(targets.options()):
        command = click.option(f"--{each.name}", help=each.help)(command)
    command = click.option("--environment", metavar="NAME", help="One of the configuration's environments.")(command)
    for flag, keyword, metavar, repeatable, text in reversed(WHICH_SYSTEM):
        command = click.option(f"--{flag}", keyword, metavar=metavar, multiple=repeatable, help=text)(command)
    return command


def target_options(flags: Mapping[str, Any]) -> dict[str, str]:
    given = {each.name: flags.get(each.name.replace("-", "_")) for each in targets.options()}
    return {name: value for name, value in given.items() if value is not None}


def settings_of(flags: Mapping[str, Any]) -> Settings:
    """The configuration under the flags that were given. Each flag has the name of its setting."""
    given = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in flags.items()
        if name in Settings.model_fields and value is not None and value is not False and value != ()
    }
    given |= {"env": variables_of(flags.get("env", ())), "options": target_options(flags)}
    return settle(given, flags["config"], no_config=flags["no_config"])


def standing_of(settings: Settings, workers: Workers, terminal: Terminal) -> Standing:
    """The baseline's workers end with `workers`."""
    baseline = settings.started_baseline(terminal.say)
    return Standing(
        corpus.overlay(settings.corpora).values(),
        options=settings.options,
        muted=settings.mute,
        baseline=baseline and workers.enter_context(Workers(baseline)),
        say=terminal.say,
    )


def conclude(work: Callable[[Summary, Terminal], None], json_path: Path | None, *, exit_zero: bool = False) -> int:
    """Do a command's work. However it ends, print the summary, write the JSON and return the exit status."""
    summary, terminal, failed = Summary(), Terminal(), None
    if json_path is not None and (json_path.is_file() or not json_path.exists()):
        prepare_folder(json_path.parent, "--json")
    elif json_path is not None and json_path.is_dir():
        raise BadInput(f"--json {json_path}: is a folder")

    def interrupt(number: int) -> None:
        summary.interrupted_by = number
        raise KeyboardInterrupt

    try:
        with terminal, on_signals(interrupt):
            work(summary, terminal)
    except KeyboardInterrupt:
        summary.interrupted_by = summary.interrupted_by or signal.SIGINT
    except FencepostError as error:
        failed = error
    except Exception as error:  # Python's own status 1 would read as a finding.
        traceback.print_exc()
        failed = HarnessError(f"internal error: {error!r}")
    summary.error = str(failed) if failed else summary.error
    with on_signals(lambda number: None):
        if json_path is not None:
            try:
                summary_file.write(json_path, summary)
            except OSError as error:
                summary.error = summary.error or f"cannot write {json_path}: {explain(error)}"
        terminal.summarize(summary)
    problems: dict[str, list[str]] = {summary.error: []} if summary.error else {}
    for state in summary.targets.values():
        if state.error:
            problems.setdefault(state.error, []).append(state.name)
    for problem, names in problems.items():
        print(printable(f"fencepost: {', '.join(names)}{': ' * bool(names)}{problem}"), file=sys.stderr)
    status = failed.status if failed else summary.exit_status
    return 0 if status == 1 and exit_zero else status
