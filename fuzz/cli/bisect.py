"""`fencepost bisect`."""

import functools
from pathlib import Path
from typing import Any

import click

from .. import targets
from ..campaign.bisection import Bisection, Candidate
from ..campaign.events import Summary
from ..config.settings import Settings
from ..errors import BadInput, HarnessError, explain
from ..findings import corpus, finding
from ..findings.corpus import Entry, release_order
from ..findings.finding import Finding, Releases
from ..findings.store import Store
from ..report.terminal import Terminal
from ..runner.installing import published
from ..target import System
from ..triage.rerun import decoded
from .common import PATH, conclude, corpus_option, settings_of, system_options


@click.command()
@click.argument("path", type=PATH, metavar="FINDING")
@click.option(
    "--build",
    "builds",
    multiple=True,
    metavar="ENV",
    help="In place of the published releases, oldest first: a Python, a requirements file or a requirement.",
)
@corpus_option
@system_options
def bisect(path: Path, builds: tuple[str, ...], **flags: Any) -> int:
    """Find the first release that fails a finding or corpus file, and the first that is fixed, and record them."""

    def work(_: Summary, terminal: Terminal) -> None:
        if flags["python"] or flags["requirement_files"]:
            raise BadInput("bisect chooses the system itself: name your own with --build, oldest first")
        settings, record = settings_of(flags), finding.locate(path)
        stored = finding.load(record) if record else corpus.load(path)
        if decoded(path, stored) is None:
            raise BadInput(f"{path}: no target named {stored.target} is installed")
        target = targets.every()[stored.target]
        if not builds and "cc" in settings.options:
            raise BadInput("--cc would take the place of every release")
        candidates = _candidates(target.system, builds, settings, flags["requirements"], terminal)
        bisection = Bisection(stored, target, candidates, settings.options, terminal.say)
        seen = stored.fails if isinstance(stored, Entry) else [stored.environment.release]
        likely = [
            at
            for at, each in enumerate(candidates)
            if not builds and release_order(each.name) in map(release_order, seen)
        ]
        if (found := bisection.search(likely[-1:])) is None:
            tried = sum(each is not None for each in bisection.failed.values())
            raise HarnessError(f"{stored.id} fails on none of the {tried} that could be tried, of {len(candidates)}")
        first, fixed = (None if at is None else candidates[at].name for at in found)
        _record(record or path, stored, Releases(first_failing=first or "", first_fixed=fixed), bisection, settings)
        if not any(bisection.failed.get(at) is False for at in range(found[0])):
            terminal.say(f"nothing before {first} could be tried, so the defect may be older")
        for at in filter(None, found):
            if untried := bisection.untried_before(at):
                terminal.say(
                    f"in place of {candidates[at].name} it may be {' or '.join(untried)}, which could not be tried"
                )
        terminal.say(f"first failing: {first}; first fixed: {fixed or 'none'}")

    return conclude(work, None)


def _candidates(
    system: System, builds: tuple[str, ...], settings: Settings, extra: tuple[str, ...], terminal: Terminal
) -> list[Candidate]:
    """`extra` are requirements to install beside each release, such as a provider's plugin."""
    if builds:
        if extra:
            raise BadInput("--with adds to the published releases, so it cannot be used with --build")
        return [Candidate(name, functools.partial(settings.other(name).started, terminal.say)) for name in builds]
    name = (system.distribution or "").partition(">=")[0]
    chosen = {each: settings.overridden({"requirements": [f"{name}=={each}", *extra]}) for each in published(system)}
    return [Candidate(release, functools.partial(each.started, terminal.say)) for release, each in chosen.items()]


def _record(path: Path, stored: Entry | Finding, ends: Releases, bisection: Bisection, settings: Settings) -> None:
    verdicts = bisection.verdicts
    if isinstance(stored, Entry):
        corpus.save(path, stored.recording_all(verdicts))
        return
    lists = {
        key: sorted((release for release in verdicts if verdicts[release] == failed), key=release_order)
        for key, failed in (("fails", True), ("passes", False))
    }
    try:
        folder = path.absolute().parent
        Store(folder.parent).amend(
            folder.name, lambda x: x.model_copy(update={"releases": ends.model_copy(update=lists)})
        )
    except OSError as error:
        raise HarnessError(f"cannot write {path}: {explain(error)}") from None
    if settings.corpora:
        corpus.Overlay(settings.corpora).record(stored, verdicts)
