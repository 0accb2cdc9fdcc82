"""Imports run one way, and each layer needs only what it may."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest

from fencepost.fuzz import targets
from helpers import ROOT

SYSTEMS = {"onnxruntime", "triton", "torch", "iree"}
# The parts of `fuzz/`, from the top down. Each may import only those after it.
LAYERS = (
    *("__main__", "cli", "pytest_plugin", "cluster", "report", "check", "config", "campaign"),
    *("triage", "search", "findings", "runner", "targets"),
    *("reproducer", "target", "identity", "clues", "severity", "pictures", "verdicts", "observation", "errors"),
    *("worker", "__init__"),
)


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


def part_of(path):
    return path.relative_to(ROOT / "fuzz").parts[0].removesuffix(".py")


def engine_imports():
    """Each file of `fuzz/`, with a file of it that it imports. Imports inside functions count too."""
    for path, name in imports("fuzz"):
        parts = name.split(".")[1:] if name.startswith("fencepost.fuzz.") else []
        while parts:
            files = [ROOT.joinpath(*parts).with_suffix(".py"), ROOT.joinpath(*parts, "__init__.py")]
            if imported := next((file for file in files if file.exists()), None):
                yield path, imported
                break
            parts.pop()


def test_the_engine_s_parts_import_only_downwards():
    assert {part_of(path) for path in (ROOT / "fuzz").rglob("*.py")} == set(LAYERS)
    edges = {(part_of(path), part_of(imported)) for path, imported in engine_imports()}
    assert ("campaign", "triage") in edges
    assert [(upper, lower) for upper, lower in edges if LAYERS.index(upper) > LAYERS.index(lower)] == []


def test_no_modules_import_each_other():
    sorter = graphlib.TopologicalSorter()
    for path, imported in engine_imports():
        sorter.add(path, imported)
    sorter.prepare()  # It raises for a cycle.


def test_only_check_knows_a_target_by_name():
    registry = ROOT / "fuzz" / "targets" / "__init__.py"
    users = {
        part_of(path) for path, imported in engine_imports() if part_of(imported) == "targets" and imported != registry
    }
    assert users == {"targets", "check"}


def test_the_manual_shows_the_layers_as_they_are():
    table = (ROOT / "docs" / "architecture.md").read_text().partition("## The layers")[2].partition("\n## ")[0]
    listed = [name for cell in re.findall(r"^\| (`.*?) \|", table, re.M) for name in re.findall(r"`(\w+)", cell)]
    assert listed == [name for name in LAYERS if not name.startswith("_")]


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
        (x.name, x.share, x.engine) for x in targets.select((), with_opt_in=True)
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
