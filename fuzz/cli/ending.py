"""The ending that every command goes through, however its work has gone."""

import contextlib
import signal
import traceback
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from ..campaign import summary_file
from ..campaign.clock import on_signals
from ..campaign.summary import Summary
from ..errors import BadInput, FencepostError, HarnessError, explain
from ..findings.files import prepare_folder
from ..report.terminal import Terminal, print_error, printable

Work = Callable[[Summary, Terminal], None]


def conclude(
    work: Work,
    json_path: Path | None = None,
    *,
    exit_zero: bool = False,
    summary: Summary | None = None,
    record: Callable[[], None] = lambda: None,
) -> int:
    """Do a command's work. However it ends, `record` the summary, write it, print it and return the exit status."""
    summary = summary or Summary()
    terminal = Terminal(outlasts_its_output=True)
    error = _attempt(work, summary, terminal, json_path)
    if error:
        summary.error = str(error)
    with on_signals(lambda number: None):
        _note_failure(summary, terminal.failure)
        _save(summary, json_path, record)  # First, since printing may block.
        terminal.summarize(summary)
        if terminal.failure and not summary.error:
            _note_failure(summary, terminal.failure)
            _save(summary, json_path, record)
        _print_errors(summary)
    status = error.status if error else summary.exit_status
    return 0 if status == 1 and exit_zero else status


def _note_failure(summary: Summary, failure: str | None) -> None:
    if failure:
        summary.fail(failure)
        summary.complete = False


def _save(summary: Summary, json_path: Path | None, record: Callable[[], None]) -> None:
    try:
        record()
    except HarnessError as error:
        _note_failure(summary, str(error))
    if json_path is not None:
        try:
            summary_file.write(json_path, summary)
        except OSError as error:
            summary.fail(f"cannot write {json_path}: {explain(error)}")
            with contextlib.suppress(HarnessError):
                record()


def _prepare_json(json_path: Path, summary: Summary) -> None:
    if json_path.is_dir():
        raise BadInput(f"--json {json_path}: is a folder")
    if json_path.is_file() or not json_path.exists():  # Else it is a device, such as /dev/stdout.
        prepare_folder(json_path.parent, "--json")
    if json_path.is_file() and not json_path.is_symlink():
        with contextlib.suppress(OSError):  # If this command is killed, an earlier one's result must not pass for its.
            summary_file.write(json_path, summary)


def _attempt(work: Work, summary: Summary, terminal: Terminal, json_path: Path | None) -> FencepostError | None:
    def interrupt(number: int) -> None:
        if number == signal.SIGHUP and summary.interrupted_by:  # A terminal that closes may send two.
            return
        summary.interrupted_by = number
        raise KeyboardInterrupt

    try:
        with terminal, on_signals(interrupt):
            if json_path is not None:
                _prepare_json(json_path, summary)
            work(summary, terminal)
    except KeyboardInterrupt:
        summary.interrupted_by = summary.interrupted_by or signal.SIGINT
    except FencepostError as error:
        return error
    except Exception as error:  # Python's own status 1 would read as a finding.
        print_error(traceback.format_exc().rstrip())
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
        print_error(printable(f"fencepost: {text}"))
