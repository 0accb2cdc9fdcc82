"""Imports run one way, and each layer needs only what it may."""

import ast
import re
import subprocess
import sys

import pytest

from fencepost.fuzz import targets
from helpers import ROOT

SYSTEMS = {"onnxruntime", "triton", "torch", "iree"}


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        package = ["fencepost", *path.relative_to(ROOT).parent.parts]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) - node.level + 1] if node.level else []
                for alias in node.names:
                    yield path, ".".join([*base, *filter(None, [node.module]), alias.name])


@pytest.mark.parametrize(
    ("folder", "banned"),
    [
        (
            "oracles",
            {"fencepost.fuzz", "fencepost.strategies", "hypothesis", "subprocess", "multiprocessing", *SYSTEMS},
        ),
        ("strategies", {"fencepost.fuzz", *SYSTEMS}),
        ("fuzz", SYSTEMS),
    ],
)
def test_imports_run_one_way(folder, banned):
    found = [(path, name) for path, name in imports(folder) if "worker" not in path.relative_to(ROOT).parts]
    assert found
    assert [(path, name) for path, name in found if any(f"{name}.".startswith(f"{each}.") for each in banned)] == []


def test_the_worker_needs_only_numpy_and_its_system():
    for path, name in imports("fuzz/worker"):
        top = name.split(".")[0].removesuffix("_ep_webgpu")
        assert name.startswith("fencepost.fuzz.worker") or top in {
            *sys.stdlib_module_names,
            "numpy",
            "sympy",
            *SYSTEMS,
        }, path
        ast.parse(path.read_text(), feature_version=(3, 9))


def loaded_by(module):
    code = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_the_driver_loads_no_system():
    assert not SYSTEMS & loaded_by("fencepost.fuzz.cli.commands")


def test_the_unused_pytest_plugin_loads_nothing_heavy():
    assert not {"numpy", "hypothesis", "onnx", "pydantic"} & loaded_by("fencepost.fuzz.pytest_plugin")


def test_the_manual_shows_the_target_that_the_tests_run():
    page = (ROOT / "docs" / "adding-a-target.md").read_text()
    for name in ("toy_adapter.py", "toy_target.py"):
        assert (ROOT / "tests" / "planted" / "toy_target" / name).read_text() in page


def test_the_manual_lists_each_target_as_it_is():
    rows = re.findall(r"^\| \[?`([\w-]+)`.* \| ([\d.]+) \| (\w+) \|$", (ROOT / "docs" / "targets.md").read_text(), re.M)
    assert sorted((a, float(b), c) for a, b, c in rows) == sorted(
        (x.name, x.share, x.engine) for x in targets.select(())
    )


def test_the_manual_s_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / name if name else page
            assert path.exists(), (page, name)
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else []
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings], (
                page,
                anchor,
            )


def test_the_manual_lists_the_repo_s_findings():
    listed = re.findall(r"\(\.\./crashes/([\w-]+)\)", (ROOT / "docs" / "defects.md").read_text())
    assert sorted(listed) == sorted(each.parent.name for each in ROOT.glob("crashes/*/finding.json"))
