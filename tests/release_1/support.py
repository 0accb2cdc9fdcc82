"""What the tests of release 1 share."""

import importlib.metadata
import json
import sys
from pathlib import Path

from helpers import python_with

STORED = Path(__file__).with_name("stored")
TILER = {"PYTHONPATH": str(STORED / "plugin")}
TILER_ID = "tiler-count-fold-partial"
SHORT_RUN = ["--cases", "20", "--seed", "1", "--jobs", "1"]


def read_json(path):
    return json.loads(path.read_bytes())


def losses(old, new, where=""):
    """Where `new` lacks a key of `old` or has another value. It may have more keys, and a later `format`."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = []
        for key, value in old.items():
            if key not in new:
                found.append(f"{where}/{key} is gone")
            elif where or key != "format":
                found += losses(value, new[key], f"{where}/{key}")
        return found
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [loss for at, value in enumerate(old) for loss in losses(value, new[at], f"{where}/{at}")]
    if old == new and isinstance(old, bool) == isinstance(new, bool):
        return []
    return [f"{where} was {old!r}, and is {new!r}"]


def python_having(*requirements):
    """A Python with these releases: this one for as long as it has them, since a later release may have the fix."""
    installed = set()
    for package in importlib.metadata.distributions():
        installed |= {package.name, f"{package.name}=={package.version}"}
    return sys.executable if installed.issuperset(requirements) else python_with(*requirements)
