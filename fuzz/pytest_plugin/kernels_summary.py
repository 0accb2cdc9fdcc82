"""The end of a run with `--fencepost-kernels`: what was found, what was judged, and why the rest was not."""

import json
from collections import defaultdict
from typing import Any, TypedDict

import pytest

from ..check.launched import Extent
from ..errors import HarnessError, explain
from ..report.terminal import printable

_MOST_LISTED = 10


class Record(TypedDict):
    """What has happened since the report before."""

    extent: dict[str, Any]
    findings: dict[str, str]  # a line for each ID
    errors: list[str]  # of fencepost itself


class KernelsSummary:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._total = Extent()
        self._extents: defaultdict[str, Extent] = defaultdict(Extent)  # by test
        self._outcomes: dict[str, str] = {}
        self._findings: dict[str, str] = {}
        self._errors: dict[str, None] = {}
        self._incomplete: list[str] = []  # tests that failed after a launch had left incomplete outputs

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._add(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._add(report)

    def _add(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if self._outcomes.get(report.nodeid, "passed") == "passed":
            self._outcomes[report.nodeid] = report.outcome
        if report.failed and hasattr(report, "fencepost_incomplete"):
            self._incomplete.append(report.nodeid)
        record: Record | None = getattr(report, "fencepost", None)
        if record:
            extent = Extent.from_json(record["extent"])
            self._total.add(extent)
            self._extents[report.nodeid].add(extent)
            self._findings.update(record["findings"])
            self._errors.update(dict.fromkeys(record["errors"]))

    def _write_json(self, name: str) -> None:
        tests = {
            test: {"outcome": outcome, "incomplete": test in self._incomplete, **self._extents[test].as_json()}
            for test, outcome in self._outcomes.items()
        }
        data = {"total": self._total.as_json(), "findings": sorted(self._findings), "tests": tests}
        try:
            (self._config.invocation_params.dir / name).write_text(json.dumps(data, indent=1))
        except OSError as error:
            self._errors[f"cannot write {name}: {explain(error)}"] = None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._config.option.fencepost_json:
            self._write_json(self._config.option.fencepost_json)
        if session.exitstatus == pytest.ExitCode.OK and self._config.option.fencepost_strict and self._total.gaps:
            self._errors["--fencepost-strict, and not everything was judged"] = None
        if self._errors and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            session.exitstatus = HarnessError.status

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        lines = [f"found {line}" for _, line in sorted(self._findings.items())]
        lines += [f"{test} may have failed only for incomplete outputs" for test in self._incomplete[:_MOST_LISTED]]
        if len(self._incomplete) > _MOST_LISTED:
            lines.append(f"and so may {len(self._incomplete) - _MOST_LISTED} more tests")
        terminalreporter.section("fencepost: kernels")
        for line in (*lines, str(self._total), *self._errors):
            terminalreporter.line(printable(line))
