"""`fencepost bisect`."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from .. import targets
from ..campaign.bisection import Bisection, Candidate, Range
from ..campaign.summary import Summary
from ..config.settings import Settings
from ..errors import BadInput, HarnessError, explain
from ..findings import corpus, finding
from ..findings.corpus import Entry
from ..findings.finding import Finding, Releases
from ..findings.promotion import Overlay
from ..findings.store import Store
from ..report.terminal import Terminal
from ..runner.installing import published
from ..target import System, release_order
from ..triage.rerun import decoded
from .ending import conclude
from .flags import PATH, corpus_option, settings_of, system_options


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
        settings = settings_of(flags)
        finding_path = finding.locate(finding.renamed(path))
        stored = finding.load(finding_path) if finding_path else corpus.load(path)
        if decoded(path, stored) is None:
            raise BadInput(f"{path}: no target named {stored.target} is installed")
        target = targets.every()[stored.target]
        if builds:
            candidates = _own_builds(builds, settings, flags["requirements"], terminal)
            likely = []
        else:
            candidates = _published_releases(target.system, settings, flags["requirements"], terminal)
            likely = _seen_to_fail(stored, candidates)[-1:]
        bisection = Bisection(stored, target, candidates, settings.options, terminal.say)
        found = bisection.search(likely)
        if found is None:
            tried = sum(trial.result != "skipped" for trial in bisection.trials.values())
            raise HarnessError(f"{stored.id} fails on none of the {tried} that could be tried, of {len(candidates)}")
        releases = _releases(bisection, found)
        _record(finding_path or path, stored, releases, bisection.failed_by_release(), settings)
        _say_doubts(bisection, found, terminal)
        terminal.say(f"first failing: {releases.first_failing}; first fixed: {releases.first_fixed or 'none'}")

    return conclude(work)


def _own_builds(
    builds: tuple[str, ...], settings: Settings, extra: tuple[str, ...], terminal: Terminal
) -> list[Candidate]:
    if extra:
        raise BadInput("--with adds to the published releases, so it cannot be used with --build")
    return [Candidate(name, functools.partial(settings.other(name).installed, terminal.say)) for name in builds]


def _published_releases(
    system: System, settings: Settings, extra: tuple[str, ...], terminal: Terminal
) -> list[Candidate]:
    """`extra` are requirements to install beside each release, such as a provider's plugin."""
    for option in targets.options():
        if option.names == "program" and option.name in settings.options:
            raise BadInput(f"--{option.name} would take the place of every release")
    package = (system.distribution or "").partition(">=")[0]
    candidates = []
    releases = published(system)
    for release in releases:
        # `==2.0` would install 2.0+cpu where the index has both.
        operator = "===" if any(other.startswith(f"{release}+") for other in releases) else "=="
        pinned = settings.overridden({"requirements": [f"{package}{operator}{release}", *extra]})
        candidates.append(Candidate(release, functools.partial(pinned.installed, terminal.say)))
    return candidates


def _seen_to_fail(stored: Entry | Finding, candidates: list[Candidate]) -> list[int]:
    releases = stored.fails if isinstance(stored, Entry) else [stored.environment.release]
    versions = set(map(release_order, releases))
    return [index for index, candidate in enumerate(candidates) if release_order(candidate.name) in versions]


def _releases(bisection: Bisection, found: Range) -> Releases:
    failed = bisection.failed_by_release()
    tried = sorted(failed, key=release_order)
    return Releases(
        first_failing=bisection.candidates[found.first_failing].name,
        first_fixed=None if found.first_fixed is None else bisection.candidates[found.first_fixed].name,
        fails=[release for release in tried if failed[release]],
        passes=[release for release in tried if not failed[release]],
    )


def _record(
    path: Path, stored: Entry | Finding, releases: Releases, failed: Mapping[str, bool], settings: Settings
) -> None:
    if isinstance(stored, Entry):
        corpus.save(path, stored.recording_all(failed))
        return
    folder = path.absolute().parent
    try:
        Store(folder.parent).amend(folder.name, lambda record: record.model_copy(update={"releases": releases}))
    except OSError as error:
        raise HarnessError(f"cannot write {path}: {explain(error)}") from None
    if settings.corpora:
        Overlay(settings.corpora).record(stored, failed)


def _say_doubts(bisection: Bisection, found: Range, terminal: Terminal) -> None:
    names = [candidate.name for candidate in bisection.candidates]
    earlier = [trial for index, trial in bisection.trials.items() if index < found.first_failing]
    if not any(trial.result == "passes" for trial in earlier):
        terminal.say(f"nothing before {names[found.first_failing]} could be tried, so the defect may be older")
    for index in found:
        if index is not None and (skipped := bisection.skipped_before(index)):
            terminal.say(f"in place of {names[index]} it may be {' or '.join(skipped)}, which could not be tried")
