"""The tests that the pytest plugin makes of corpus files."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from ..config import options
from ..config.flags import WHICH_SYSTEM
from ..errors import FencepostError
from ..findings import corpus
from ..findings.status import status_of
from ..runner.client import Workers
from ..triage.rerun import decoded, replay_stored


class _Shared:
    """The workers of one pytest run, started by the first test that needs them."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.options: dict[str, str] = {}
        for assignment in config.option.fencepost_option or ():
            name, _, value = assignment.partition("=")
            self.options[name] = value
        self.surprises: list[str] = []

    @functools.cached_property
    def workers(self) -> Workers:
        flags = {flag.keyword: self._config.getoption(f"fencepost_{flag.keyword}") for flag in WHICH_SYSTEM}
        given = {keyword: value for keyword, value in flags.items() if value is not None}
        try:
            workers = Workers(options.environment(**given, chosen=self.options))
        except FencepostError as error:
            pytest.exit(f"fencepost: {error}", pytest.ExitCode.USAGE_ERROR)
        self._config.add_cleanup(workers.close)
        return workers

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.surprises:
            terminalreporter.section("fencepost: expected failures that pass")
            for line in [*self.surprises, "Record a fix with `fencepost replay --record FILE`."]:
                terminalreporter.line(line)


class CorpusCase(pytest.Item):
    def __init__(self, *, shared: _Shared, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._shared = shared

    def runtest(self) -> None:
        try:
            entry = corpus.load(self.path)
            decoded(self.path, entry)
        except FencepostError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        result = replay_stored(entry, self._shared.workers, self._shared.options)
        if result.adapter_traceback:
            pytest.fail(f"internal error in the worker:\n{result.adapter_traceback}", pytrace=False)
        if result.release is None or not result.verdict.is_judged:
            pytest.skip(result.verdict.reason)
        if failure := result.failure:
            what = f"{entry.id} on {result.release}: expected {failure.expected}; observed {failure.observed}"
            if status_of(result.release, failure.kind, [entry], shows=lambda _: failure.kind) == "known":
                pytest.xfail(what)
            pytest.fail(f"regressed: {what}", pytrace=False)
        if entry.expected_to_fail(result.release):
            basis = "recorded as affected" if entry.was_tried(result.release) else "never tried"
            self.add_marker(pytest.mark.xfail(reason=f"passes on {result.release}, {basis}", strict=False))
            self._shared.surprises.append(f"{self.path} passes on {result.release}, {basis}")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"corpus case {self.name}"


def collect(session: pytest.Session, folders: Sequence[Path], *, shipped: bool) -> Iterator[pytest.Item]:
    shared = _Shared(session.config)
    session.config.pluginmanager.register(shared)
    if shipped:
        folders = [*folders, corpus.SHIPPED]
    try:
        paths = [path.resolve() for folder in folders for path in corpus.files_in(folder)]
    except FencepostError as error:
        raise pytest.UsageError(f"fencepost: {error}") from None
    for path in dict.fromkeys(paths):
        folder = os.path.relpath(path.parent, session.config.rootpath)
        item = CorpusCase.from_parent(
            session, name=path.stem, path=path, nodeid=f"{folder}::{path.stem}", shared=shared
        )
        session.ihook.pytest_itemcollected(item=item)
        yield item
