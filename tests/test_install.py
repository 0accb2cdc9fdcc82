"""The main job, outside the checkout, in a project that has its own `fuzz` and `strategies`."""

import shutil
import subprocess
import sys

import pytest
import uv

from helpers import ROOT, fencepost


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


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy(route, source, tmp_path):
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
