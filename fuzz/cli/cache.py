"""`fencepost cache`."""

import math
import time
from collections.abc import Iterable, Sequence

import click

from ..config.units import duration
from ..errors import BadInput, HarnessError
from ..report.terminal import Terminal
from ..runner import pruning
from ..runner.cache import DOWNLOADS, cache_folder
from ..runner.disk_usage import DiskUsage
from ..runner.pruning import Entry, Kind, Pruned

_CONTENTS = {
    Kind.ENVIRONMENT: "an environment that is not finished",
    Kind.BLOCKS: "coverage of native code",
    Kind.BRANCHES: "coverage of Python code",
    Kind.SURVEYS: "valid calls, recorded from a release's own samples",
    Kind.DOWNLOADS: "the packages that environments are built from",
}


@click.group(invoke_without_command=True)
@click.pass_context
def cache(context: click.Context) -> None:
    """List the cached environments and coverage data, or prune them."""
    if context.invoked_subcommand is None:
        _list(Terminal())


@cache.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "everything", is_flag=True, help="Remove everything.")
@click.option("--unused-for", metavar="DURATION", help="Remove only what has not been used for this long, such as 30d.")
def prune(names: tuple[str, ...], everything: bool, unused_for: str | None) -> None:
    """Remove entries, apart from those that a run is using.

    NAME is a name that `fencepost cache` lists, or one of an environment's requirements as it is listed.
    """
    if everything and (names or unused_for is not None):
        raise BadInput("--all removes everything, so it cannot be used with a name or --unused-for")
    if not everything and not names and unused_for is None:
        raise BadInput("say what to prune: names from `fencepost cache`, --unused-for DURATION, or --all")
    unused_since = math.inf
    if unused_for is not None:
        unused_since = time.time() - duration(unused_for, "--unused-for")
    chosen = pruning.entries()
    if names:
        chosen = _named(chosen, names)
    pruned = pruning.prune(chosen, unused_since)
    _tell(pruned, Terminal())
    if pruned.failed:
        raise HarnessError("; ".join(f"cannot remove {entry.path}: {cause}" for entry, cause in pruned.failed.items()))


def _list(terminal: Terminal) -> None:
    rows = []
    whole = DiskUsage()
    for name, entries in _by_name(pruning.entries()).items():
        usage = DiskUsage(entry.path for entry in entries)
        whole.add(usage)
        last_used = time.localtime(max(entry.last_used for entry in entries))
        rows.append((name, _contents(entries[0]), time.strftime("%Y-%m-%d %H:%M", last_used), _size(usage.total)))
    if not rows:
        terminal.say(f"nothing is cached in {cache_folder()}")
        return
    terminal.table(("name", "holds", "last used", "size"), rows, text_columns=3)
    terminal.say(f"{_size(whole.total)} in {cache_folder()}, with shared files counted once")


def _named(entries: Sequence[Entry], names: Sequence[str]) -> list[Entry]:
    for name in names:
        if not any(name in _names_of(entry) for entry in entries):
            raise BadInput(f"nothing named {name!r} is in {cache_folder()}: `fencepost cache` lists what is")
    return [entry for entry in entries if _names_of(entry).intersection(names)]


def _names_of(entry: Entry) -> set[str]:
    if not entry.requirements:
        return {entry.name}
    return {entry.name, entry.requirements, *entry.requirements.split(", ")}


def _tell(pruned: Pruned, terminal: Terminal) -> None:
    for name, entries in _by_name(pruned.removed).items():
        if entries[0].kind in (Kind.BLOCKS, Kind.BRANCHES, Kind.SURVEYS):
            terminal.say(f"removed {len(entries)} of the files in {name}")
        else:
            terminal.say(f"removed {name} ({_contents(entries[0])})")
    for name, entries in _by_name(pruned.in_use).items():
        terminal.say(f"kept {name} ({_contents(entries[0])}): a run is using it")
    freed = pruned.usage.unshared
    terminal.say(f"freed {_size(freed)}")
    linked = pruned.usage.total - freed
    if not linked or not any(entry.kind is Kind.ENVIRONMENT for entry in pruned.removed):
        return
    if any(entry.kind is Kind.DOWNLOADS for entry in pruned.in_use):
        terminal.say(f"to free up to {_size(linked)} more, run `fencepost cache prune {DOWNLOADS}` after the install")
    elif any(entry.kind is Kind.ENVIRONMENT for entry in pruning.entries()):
        terminal.say(f"{_size(linked)} stays on disk, shared with other environments or with uv's own cache")
    else:
        terminal.say(
            f"{_size(linked)} stays on disk, linked from outside; if from uv's own cache, see `uv cache clean`"
        )


def _by_name(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.name, []).append(entry)
    return groups


def _contents(entry: Entry) -> str:
    return entry.requirements or _CONTENTS[entry.kind]


def _size(count: int) -> str:
    for unit, size in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"
