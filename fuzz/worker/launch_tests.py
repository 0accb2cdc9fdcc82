"""A plugin for pytest, by which a finding fails the test that launched the kernel."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

from .launch_launcher import Launcher
from .launch_state import STATE

_MOST_LISTED = 5
_INCOMPLETE = "This test may fail only because no GPU ran, and these launches left incomplete outputs:"


def is_test_file(path: Path) -> bool:
    """Whether pytest would take it, and running it as a script would run none of its tests."""
    if not (path.name.startswith("test_") or path.name.endswith("_test.py")):
        return False
    try:
        statements = ast.parse(path.read_bytes()).body
    except (SyntaxError, ValueError):
        return False
    definitions = [node for node in statements if isinstance(node, (ast.FunctionDef, ast.ClassDef))]
    tests = {node.name for node in definitions if _is_test(node)}
    others = [node for node in statements if node not in definitions]
    named = {node.id for statement in others for node in ast.walk(statement) if isinstance(node, ast.Name)}
    has_main = any(isinstance(node, ast.If) and "__main__" in ast.dump(node.test) for node in others)
    return bool(tests) and not has_main and not tests & named


def _is_test(node: ast.AST) -> bool:
    if isinstance(node, ast.ClassDef):
        return any(map(_is_test, node.body))
    return isinstance(node, ast.FunctionDef) and node.name.startswith("test")


def _fail(report: Any, findings: list[str]) -> str:
    text = "\n".join(f"fencepost: {finding}" for finding in findings)
    if report.failed:
        report.sections.append(("The test's own failure", report.longreprtext))
    report.outcome = "failed"
    report.longrepr = text
    return text


def plugin(launcher: Launcher) -> object:
    """No exception is raised in the test, which might catch it."""
    pytest = importlib.import_module("pytest")  # Only tests need it.
    incomplete: list[str] = []

    class Findings:
        def pytest_runtest_logstart(self) -> None:
            STATE.start_afresh()
            incomplete.clear()

        @pytest.hookimpl(hookwrapper=True)
        def pytest_make_collect_report(self) -> Generator[None, Any, None]:
            report = (yield).get_result()
            if findings := launcher.take_news().findings:
                _fail(report, findings)

        @pytest.hookimpl(hookwrapper=True, trylast=True)  # Before the marker `xfail` has its say.
        def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
            report = (yield).get_result()
            news = launcher.take_news()
            incomplete.extend(news.incomplete)
            if news.findings:
                try:
                    pytest.fail(_fail(report, news.findings), pytrace=False)
                except pytest.fail.Exception:
                    call.excinfo = pytest.ExceptionInfo.from_current()
            elif report.failed and incomplete:
                report.fencepost_incomplete = True
                text = "\n".join([_INCOMPLETE, *incomplete[:_MOST_LISTED]])
                if hasattr(report.longrepr, "addsection"):
                    report.longrepr.addsection("fencepost", text)
                else:
                    report.sections.append(("fencepost", text))

    return Findings()


def run(launcher: Launcher, arguments: list[str]) -> int:
    try:
        pytest = importlib.import_module("pytest")
    except ImportError:
        raise SystemExit(f"{arguments[0]} holds tests: install pytest there, or add --with pytest") from None

    class InThisProcess:
        @pytest.hookimpl(hookwrapper=True)
        def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
            if getattr(config.option, "numprocesses", None):  # xdist's workers would have no judge.
                config.option.numprocesses = 0
            yield

    return int(pytest.main(arguments, plugins=[plugin(launcher), InThisProcess()]))
