"""What installing fencepost brings: the declared requirements, the command outside the checkout, and the plugin."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
import uv
from packaging.requirements import Requirement

from fencepost.fuzz.pytest_plugin import OLDEST_PYTEST
from helpers import ROOT, fencepost

pytestmark = pytest.mark.slow


def call(*command, cwd=None):
    subprocess.run(list(map(str, command)), check=True, cwd=cwd)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the package as it is now."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("fuzz", "oracles", "strategies", "corpus"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    call("git", "init", "-q", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "test", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def declared():
    """What a user may install, by name."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    texts = list(project["dependencies"])
    for extra, requirements in project["optional-dependencies"].items():
        if extra not in ("all", "dev"):
            texts += requirements
    return {requirement.name: requirement.specifier for requirement in map(Requirement, texts)}


def test_each_requirement_has_the_bounds_that_it_needs(declared):
    for name, specifier in declared.items():
        assert ">=" in {clause.operator for clause in specifier}, f"scripts/lower-bounds cannot try {name}"
    for name in ("hypothesis", "atheris"):
        assert "<" in {clause.operator for clause in declared[name]}, f"{name} is used through private names"
    assert declared["pytest"] == ">={}.{}".format(*OLDEST_PYTEST)


def test_each_requirement_is_pinned_within_its_bounds(declared):
    lines = [line.partition("#")[0].strip() for line in (ROOT / "constraints.txt").read_text().splitlines()]
    pins = dict(line.split("==") for line in lines if line)
    for name in declared.keys() - {"torch"}:  # Tests install it apart.
        assert pins[name] in declared[name], name


@pytest.mark.parametrize("release", ["6.2.5", "7.4.4"])
def test_an_old_pytest_works_until_it_is_asked_for_a_corpus(release, source, tmp_path):
    python = tmp_path / "env" / "bin" / "python"
    install = (uv.find_uv_bin(), "--quiet", "pip", "install", "--python", python)
    call(uv.find_uv_bin(), "--quiet", "venv", "--python", sys.executable, tmp_path / "env")
    call(*install, f"pytest=={release}", "pluggy==1.0.0")
    call(*install, "--no-deps", source)
    (tmp_path / "conftest.py").write_text("def pytest_addoption(parser): parser.addoption('--timeout')")
    (tmp_path / "test_mine.py").write_text("def test_mine(): pass")

    def run(*arguments):
        command = [python, "-m", "pytest", *arguments]
        return subprocess.run(command, cwd=tmp_path, env={"PATH": os.defpath}, capture_output=True, text=True)

    for arguments in ([], ["-o", "fencepost_corpus=mine", "test_mine.py"]):
        ran = run(*arguments)
        assert ran.returncode == 0 and "1 passed" in ran.stdout and "plugins: fencepost" in ran.stdout, ran.stderr
    for arguments in (
        ["--fencepost-shipped"],
        ["--fencepost-corpus=mine", "--env=A=1"],
        ["-o", "fencepost_corpus=mine"],
    ):
        ran = run(*arguments)
        assert ran.returncode == pytest.ExitCode.USAGE_ERROR
        assert f"needs pytest 8.4 or later, and this is {release}" in ran.stderr


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy(route, source, tmp_path):
    """The main job, in a project that has its own `fuzz` and `strategies`."""
    installer, python = (uv.find_uv_bin(), "--quiet"), tmp_path / "env" / "bin" / "python"
    package = f"git+{source.as_uri()}"
    if route == "wheel":
        call(*installer, "build", "--wheel", "--out-dir", tmp_path, source)
        (package,) = tmp_path.glob("*.whl")
    call(*installer, "venv", "--python", sys.executable, tmp_path / "env")
    call(*installer, "pip", "install", "--python", python, "--constraint", ROOT / "constraints.txt", package)
    project = tmp_path / "my prøject"
    for name in ("fuzz", "strategies", "oracles", "corpus"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("raise ImportError('this is the user\\'s own package')")
    command, variables = [python.with_name("fencepost")], {"PYTHONPATH": str(project)}
    ran = fencepost(project, "run", "ort-split", "--cases", 100, "--exit-zero", command=command, env=variables)
    assert ran.status == 0 and ran.json["targets"][0]["cases"] == 100
    assert "known" in [each["status"] for each in ran.findings.values()]
    assert fencepost(project, "replay", "crashes", command=command, env=variables).status == 1
