"""Live progress on a terminal, plain lines in a log, and the closing summary."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ..campaign.events import Event, Found, Note, Progress, Summary
from ..findings.finding import NEWS
from ..verdicts import RESULTS

_LOG_SECONDS = 10
_MOST_REASONS = 5
_COLOURS = {"new": "bold red", "regressed": "bold red", "known": "yellow", "muted": "dim", "preexisting": "yellow"}


def printable(text: str) -> str:
    """Compilers' and users' text must not steer the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has gone, such as `head`, is no reason to lose a run."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class Terminal:
    def __init__(self) -> None:
        self._console = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        if not self._console.is_terminal:
            self._console.width = 500
        self._live: Live | None = None
        self._next_line = _LOG_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def say(self, text: str, style: str = "") -> None:
        encoding = self._console.encoding
        self._console.print(Text(printable(text).encode(encoding, "replace").decode(encoding), style))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int) -> None:
        self._console.print(_table(header, rows, text_columns), soft_wrap=False)

    def __call__(self, event: Event) -> None:
        match event:
            case Note(text):
                self.say(text)
            case Found():
                self.say(f"found {event.id} ({event.kind}, {event.status})", _COLOURS[event.status])
            case Progress(summary, elapsed, fraction) if self._console.is_terminal:
                if self._live is None:
                    # No thread of its own: the campaign forks.
                    self._live = Live(console=self._console, auto_refresh=False, transient=True)
                    self._live.start()
                bar = ProgressBar(1.0, fraction, width=60)
                self._live.update(Group(_verdict_table(summary), Text(_status(summary, elapsed)), bar), refresh=True)
            case Progress(summary, elapsed) if elapsed >= self._next_line:
                self._next_line = elapsed + max(_LOG_SECONDS, min(elapsed / 10, 600))
                self.say(_status(summary, elapsed))

    def summarize(self, summary: Summary) -> None:
        if summary.targets:
            self._console.print()
            self._console.print(_verdict_table(summary), soft_wrap=False)
        for state in summary.targets.values():
            for result in ("unsupported", "inconclusive"):
                reasons = [f"{why} ({n})" for (kind, why), n in state.tally.reasons.most_common() if kind == result]
                if reasons:
                    more = f"; {len(reasons) - _MOST_REASONS} more in --json" * (len(reasons) > _MOST_REASONS)
                    self.say(f"{state.name} {result}: {'; '.join(reasons[:_MOST_REASONS])}{more}", "dim")
            if label := state.must_count:
                self.say(f"{state.name}: {state.tally.counts[label]} of {state.tally.cases} {label}")
            code = {"native blocks": state.tally.blocks, "Python branches": state.tally.branches}
            if reached := " and ".join(f"{count:,} {what}" for what, count in code.items() if count):
                self.say(f"{state.name} reached {reached}, on the {state.engine} engine", "dim")
            if state.inventory and state.tally.executions:
                missed = sorted(state.inventory - state.tally.exercised.keys())
                reached = f"{len(state.inventory) - len(missed)} of {len(state.inventory)} rules and boundary classes"
                some = "; not " + ", ".join(missed[:_MOST_REASONS]) + ", ..." * (len(missed) > _MOST_REASONS)
                self.say(f"{state.name} exercised {reached}{some if missed else ''}", "dim")
        if summary.findings:
            self._console.print()
        for found in sorted(summary.findings.values(), key=lambda found: (found.status not in NEWS, found.id)):
            self.say(
                f"{found.status:11} {found.kind:16} {found.path}{'  (private)' * found.private}", _COLOURS[found.status]
            )
        for name in summary.gone():
            self.say(f"{'gone':11} {name} no longer reproduces", "green")
        if summary.interrupted_by:
            self.say("interrupted: everything confirmed so far is saved")
        elif summary.complete and not summary.findings and not summary.exit_status:
            self.say("no findings")


def _status(summary: Summary, elapsed: float) -> str:
    tallies = [state.tally for state in summary.targets.values()]
    cases, executions = sum(each.cases for each in tallies), sum(each.executions for each in tallies)
    clock = f"{int(elapsed) // 60}:{int(elapsed) % 60:02}"
    return f"{clock}  {cases:,} cases, {executions:,} executions, {len(summary.findings)} findings"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> Table:
    table = Table(box=None, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _verdict_table(summary: Summary) -> Table:
    rows = []
    for state in summary.targets.values():
        numbers = (state.tally.cases, *(state.tally.verdicts[result] for result in RESULTS))
        rows.append([state.name, state.release or "-", *(f"{number:,}" for number in numbers)])
    return _table(("target", "release", "cases", *RESULTS), rows, 2)
