import json
import venv

import pytest

from helpers import TOY

pytestmark = pytest.mark.slow


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", TOY["PYTHONPATH"])
    entry = {"format": 1, "id": "toy-a", "target": "toy-halving", "kind": "wrong-result", "subject": [], "cause": ""}
    (pytester.mkdir("mine") / "toy-a.json").write_text(
        json.dumps(entry | {"case": 100, "fails": ["1.0"], "passes": ["2.0"]})
    )
    return pytester


@pytest.mark.parametrize(
    ("release", "fault", "outcome"),
    [
        ("1.0", "1", "xfailed"),
        ("1.5", "1", "xfailed"),
        ("1.5", "", "xpassed"),
        ("2.0", "", "passed"),
        ("3.0", "1", "failed"),
    ],
)
def test_each_file_is_a_test(project, release, fault, outcome):
    settings = ["--env", f"TOY_RELEASE={release}", "--env", f"TOY_FAULT={fault}"]
    result = project.runpytest_subprocess("--fencepost-corpus", "mine", "-o", "xfail_strict=true", *settings)
    result.assert_outcomes(**{outcome: 1})
    assert ("passes on 1.5, never tried" in result.stdout.str()) == (outcome == "xpassed")


def test_a_missing_system_skips_with_the_reason(project):
    venv.create(project.path / "bare", symlinks=True)
    result = project.runpytest_subprocess("--fencepost-corpus", "mine", "--python", "bare/bin/python", "-rs")
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["*Toy does not load*"])


def test_a_damaged_file_fails_alone(project):
    (project.path / "mine" / "broken.json").write_text("{")
    result = project.runpytest_subprocess("--fencepost-corpus", "mine", "--fencepost-env", "TOY_RELEASE=2.0")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*broken.json: not a valid corpus file*"])


def test_a_projects_own_options_and_tests_are_left_alone(project):
    project.makeconftest("def pytest_addoption(parser): parser.addoption('--env')")
    project.makepyfile("def test_mine(request): assert request.config.getoption('--env') == 'staging'")
    project.runpytest_subprocess("--env", "staging").assert_outcomes(passed=1)
    project.runpytest_subprocess("--env", "staging", "--fencepost-corpus=mine").assert_outcomes(passed=1, xpassed=1)
