"""`pytest --fencepost-kernels`: the tests run on the stand-in for a GPU, and each launch is judged in their process."""

import argparse
import contextlib
import functools
import os
import tempfile
import warnings
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from ..campaign.events import Reporter
from ..campaign.summary import Summary
from ..check.launched import Extent
from ..check.script import saving_session
from ..check.session import Session
from ..config import file, options
from ..errors import FencepostError
from ..findings.status import fails_command
from ..runner.client import Workers
from ..severity import is_at_least
from ..worker import launch_tests
from ..worker.launch_gpu import StandIn
from ..worker.launch_messages import Answer, Compiled, Compiling, Crashed, Launch, NoModule, Repeated, Skipped
from .kernels_summary import KernelsSummary, Record


class Kernels:
    """A plugin, and the judge of the stand-in's launches. Under xdist each worker has its own."""

    def __init__(self, config: pytest.Config, asked: argparse.Namespace) -> None:
        if asked.fencepost_blocks is not None and asked.fencepost_blocks < 1:
            raise pytest.UsageError("fencepost: --fencepost-blocks must be at least 1")
        self._config = config
        self._arch = asked.fencepost_arch or 80
        self._blocks = asked.fencepost_blocks
        # Tests change the folder and the variables, so all that depends on those is settled now.
        try:
            settings = file.settle({"out": asked.fencepost_out} if asked.fencepost_out else {})
            self._settings = settings.overridden({"out": str(Path(settings.out).absolute())})
            self._environment = options.environment(timeout=asked.fencepost_timeout, memory=asked.fencepost_memory)
        except FencepostError as error:
            raise pytest.UsageError(f"fencepost: {error}") from None
        self._summary = Summary(fail_on=settings.fail_on)
        self._extent = Extent()  # since the last report
        self._reported: set[str] = set()
        cache = tempfile.TemporaryDirectory(prefix="fencepost-")
        config.add_cleanup(cache.cleanup)
        os.environ.update(TRITON_CACHE_DIR=cache.name, TRITON_INTERPRET="0")
        os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")
        stand_in = StandIn(self, self._arch)
        config.pluginmanager.register(launch_tests.plugin(stand_in.launcher))

    @functools.cached_property
    def _session(self) -> Session:
        workers = Workers(self._environment)
        self._config.add_cleanup(workers.close)
        reporter = Reporter(self._summary, lambda event: None, any_defect=True)
        session = saving_session(self._arch, self._blocks, self._settings, workers, reporter)
        session.is_excused = self._is_excused
        session.extent = self._extent
        return session

    def _is_excused(self, id_: str) -> bool:
        """As for the exit status of `check`."""
        found = self._summary.findings.get(id_)
        if found is None:
            return False
        return not (fails_command(found.status, any_defect=True) and is_at_least(found.severity, self._summary.fail_on))

    @contextlib.contextmanager
    def _apart_from_the_test(self) -> Iterator[Session]:
        """The test may have made errors of warnings, and may catch any exception."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                yield self._session
            except FencepostError as error:
                self._summary.fail(str(error))
                pytest.exit(f"fencepost: {error}", error.status)

    def tell(self, message: Compiling | Compiled | Skipped | Repeated | NoModule) -> None:
        with self._apart_from_the_test() as session:
            session.tell(message)

    def crashed(self, message: Crashed) -> Answer:
        with self._apart_from_the_test() as session:
            return session.crashed(message)

    def launch(self, message: Launch, contents: Mapping[str, np.ndarray]) -> Answer:
        with self._apart_from_the_test() as session:
            return session.launch(message, contents)

    def pytest_configure(self, config: pytest.Config) -> None:
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(KernelsSummary(config))

    def _take_record(self) -> Record:
        summary = self._summary
        findings = {id_: f"{found.kind:16} {found.path}" for id_, found in summary.findings.items()}
        errors = [summary.error, *(state.error for state in summary.targets.values())]
        record = Record(
            extent=self._extent.as_json(),
            findings={id_: line for id_, line in findings.items() if id_ not in self._reported},
            errors=[error for error in errors if error],
        )
        self._reported.update(findings)
        vars(self._extent).update(vars(Extent()))
        return record

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, Any]:
        report = yield
        if report.failed:  # xdist passes on no other, so the rest waits for the first test's report.
            report.fencepost = self._take_record()
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        """xdist carries a report's attributes to the process that sums up."""
        report = yield
        report.fencepost = self._take_record()
        return report
