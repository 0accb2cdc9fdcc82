"""The ending that every command goes through, however its work has gone."""

import signal
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from ..campaign import summary_file
from ..campaign.clock import on_signals
from ..campaign.summary import Summary
from ..errors import BadInput, FencepostError, HarnessError, explain
from ..findings.files import prepare_folder
from ..report.terminal import Terminal, printable

Work = Callable[[Summary, Terminal], None]


def conclude(work: Work, json_path: Path | None = None, *, exit_zero: bool = False) -> int:
    """Do a command's work. However it ends, print the summary, write the JSON and return the exit status."""
    if json_path is not None:
        _require_writable(json_path)
    summary = Summary()
    terminal = Terminal()
    error = _attempt(work, summary, terminal)
    if error:
        summary.error = str(error)
    with on_signals(lambda number: None):
        if json_path is not None:
            try:
                summary_file.write(json_path, summary)
            except OSError as problem:
                summary.fail(f"cannot write {json_path}: {explain(problem)}")
        terminal.summarize(summary)
    _print_errors(summary)
    status = error.status if error else summary.exit_status
    return 0 if status == 1 and exit_zero else status


def _require_writable(json_path: Path) -> None:
    if json_path.is_dir():
        raise BadInput(f"--json {json_path}: is a folder")
    if json_path.is_file() or not json_path.exists():  # Else it is a device, such as /dev/stdout.
        prepare_folder(json_path.parent, "--json")


def _attempt(work: Work, summary: Summary, terminal: Terminal) -> FencepostError | None:
    def interrupt(number: int) -> None:
        summary.interrupted_by = number
        raise KeyboardInterrupt

    try:
        with terminal, on_signals(interrupt):
            work(summary, terminal)
    except KeyboardInterrupt:
        summary.interrupted_by = summary.interrupted_by or signal.SIGINT
    except FencepostError as error:
        return error
    except Exception as error:  # Python's own status 1 would read as a finding.
        traceback.print_exc()
        return HarnessError(f"internal error: {error!r}")
    return None


def _print_errors(summary: Summary) -> None:
    """One line for each error, with the targets that it concerns."""
    names_by_error: defaultdict[str, list[str]] = defaultdict(list)
    if summary.error:
        names_by_error[summary.error] = []
    for state in summary.targets.values():
        if state.error:
            names_by_error[state.error].append(state.name)
    for error, names in names_by_error.items():
        text = f"{', '.join(names)}: {error}" if names else error
        print(printable(f"fencepost: {text}"), file=sys.stderr)
