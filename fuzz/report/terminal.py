"""Live progress on a terminal, plain lines in a log, and the closing summary."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self, TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from .. import targets
from ..campaign.events import Event, Note, Progress
from ..campaign.summary import Summary, TargetState
from ..errors import HarnessError, explain
from ..findings.status import NEWS, Found, Status
from ..severity import SEVERITIES
from ..target import Target
from ..verdicts import RESULTS, UNJUDGED_RESULTS

_LOG_SECONDS = 10
_SCREEN_LINES = 20
_MOST_LISTED = 5


def printable(text: str) -> str:
    """Compilers' and users' text must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def print_error(text: str) -> None:
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def flush_or_discard_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        _discard(sys.stdout)


def _discard(stream: TextIO) -> None:
    """What it has buffered too: Python would try again as it exits, and change the exit status."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has gone, such as `head`, is no reason to lose a run."""
        self.quiet = True
        _discard(sys.stdout)


class Terminal:
    """If it cannot write, it raises `HarnessError`. With `outlasts_its_output`, it notes the `failure` and goes on."""

    def __init__(self, *, outlasts_its_output: bool = False) -> None:
        self.failure: str | None = None
        self._outlasts_its_output = outlasts_its_output
        self._console = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._is_terminal = self._console.is_terminal
        if not self._is_terminal:
            self._console.width = 500
        self._live: Live | None = None
        self._next_line = _LOG_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            with self._writing():
                self._live.stop()
            self._live = None

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._console.on_broken_pipe()
            if error.errno == errno.EIO and self._is_terminal:  # It has been closed, which is a reader gone too.
                return
            self.failure = f"cannot write to standard output: {explain(error)}"
            if not self._outlasts_its_output:
                raise HarnessError(self.failure) from None

    def say(self, text: str, style: str = "") -> None:
        encoding = self._console.encoding
        with self._writing():
            self._console.print(Text(printable(text).encode(encoding, "replace").decode(encoding), style))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int) -> None:
        with self._writing():
            self._console.print(_table(header, rows, text_columns), soft_wrap=False)

    def __call__(self, event: Event) -> None:
        match event:
            case Note(text, is_warning=True):
                self._say_warning(text)
            case Note(text):
                self.say(text)
            case Found():
                line = f"found {event.id} ({event.kind}, {event.status})"
                self.say(f"{line}  (private)" if event.private else line, _colour(event.status))
            case Progress(summary, elapsed, fraction) if self._console.is_terminal:
                with self._writing():
                    self._show_progress(summary, elapsed, fraction)
            case Progress(summary, elapsed) if elapsed >= self._next_line:
                self._next_line = elapsed + max(_LOG_SECONDS, min(elapsed / 10, 600))
                self.say(_progress_line(summary, elapsed))

    def _show_progress(self, summary: Summary, elapsed: float, fraction: float) -> None:
        if self._live is None:
            # No thread of its own: the campaign forks.
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
            self._live.start()
        bar = ProgressBar(1.0, fraction, width=60)
        self._live.update(Group(_verdict_table(summary), Text(_progress_line(summary, elapsed)), bar), refresh=True)

    def summarize(self, summary: Summary) -> None:
        if summary.targets:
            self.say("")
            with self._writing():
                self._console.print(_verdict_table(summary), soft_wrap=False)
        for state in summary.targets.values():
            self._say_unjudged(state)
            self._say_reach(state)
        if summary.findings:
            self.say("")
        for found in sorted(summary.findings.values(), key=_place_in_list):
            line = f"{found.status:11} {found.severity:8} {found.kind:16} {found.path}"
            self.say(f"{line}  (private)" if found.private else line, _colour(found.status))
        if len(summary.findings) > _SCREEN_LINES:
            news = sum(found.status in NEWS for found in summary.findings.values())
            self.say(f"{news} of these {len(summary.findings)} are new or regressed, and are listed last")
        for name in summary.gone():
            self.say(f"{'gone':11} {name} no longer reproduces", "green")
        for warning in summary.warnings:
            self._say_warning(warning)
        if summary.interrupted_by:
            self.say("interrupted: everything confirmed so far is saved")
        elif summary.complete and not summary.findings and not summary.exit_status:
            self.say(f"no findings: {summary.extent}" if summary.extent else "no findings")
        elif summary.extent:
            self.say(summary.extent)

    def _say_warning(self, text: str) -> None:
        self.say(f"warning: {text}", "yellow")

    def _say_unjudged(self, state: TargetState) -> None:
        for result in UNJUDGED_RESULTS:
            reasons = [f"{text} ({count})" for text, count in state.tally.reasons_for(result).items()]
            if len(reasons) > _MOST_LISTED:
                reasons[_MOST_LISTED:] = [f"{len(reasons) - _MOST_LISTED} more in --json"]
            if reasons:
                self.say(f"{state.name} {result}: {'; '.join(reasons)}", "dim")

    def _say_reach(self, state: TargetState) -> None:
        tally = state.tally
        if state.must_count:
            self.say(f"{state.name}: {tally.counts[state.must_count]} of {tally.cases} {state.must_count}")
        for label in targets.every().get(state.name, Target).notable:
            if tally.counts[label]:
                self.say(f"{state.name}: {tally.counts[label]} of {tally.cases} {label}")
        code = {"native blocks": tally.blocks, "Python branches": tally.branches}
        if reached := " and ".join(f"{count:,} {what}" for what, count in code.items() if count):
            self.say(f"{state.name} reached {reached}, on the {state.engine} engine", "dim")
        if state.inventory and tally.executions:
            missed = [f'"{name}"' for name in sorted(state.inventory - tally.exercised.keys())]
            share = f"{len(state.inventory) - len(missed)} of {len(state.inventory)}"
            line = f"{state.name} exercised {share} {targets.every().get(state.name, Target).inventory_of}"
            if len(missed) > _MOST_LISTED:
                missed[_MOST_LISTED:] = ["..."]
            self.say(f"{line}; missed {', '.join(missed)}" if missed else line, "dim")


def _place_in_list(found: Found) -> tuple[bool, int, str]:
    """The news come last, where they stay on the screen."""
    return found.status in NEWS, SEVERITIES.index(found.severity), found.id


def _colour(status: Status) -> str:
    if status in NEWS:
        return "bold red"
    return "dim" if status == "muted" else "yellow"


def _progress_line(summary: Summary, elapsed: float) -> str:
    total = summary.total
    clock = f"{int(elapsed) // 60}:{int(elapsed) % 60:02}"
    return f"{clock}  {total.cases:,} cases, {total.executions:,} executions, {len(summary.findings)} findings"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> Table:
    table = Table(box=None, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def verdict_rows(summary: Summary) -> list[list[str]]:
    """For each target: its name, its release, its cases, and how many verdicts had each result."""
    rows = []
    for state in summary.targets.values():
        numbers = (state.tally.cases, *(state.tally.verdicts[result] for result in RESULTS))
        rows.append([state.name, state.release or "-", *(f"{number:,}" for number in numbers)])
    return rows


def _verdict_table(summary: Summary) -> Table:
    return _table(("target", "release", "cases", *RESULTS), verdict_rows(summary), text_columns=2)
