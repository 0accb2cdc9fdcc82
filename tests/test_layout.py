"""Imports run one way, and each layer needs only what it may."""

import ast
import subprocess
import sys

import pytest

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
    found = [(path, name) for path, name in imports(folder) if path.parent.name != "worker"]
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
