"""The folder of a benchmark's trials, which must all be of the same code."""

import dataclasses
import hashlib
import json
import re
import sys
from pathlib import Path

from trials import Trial

from fencepost import fuzz, oracles, strategies
from fencepost.fuzz.findings import corpus, files


def path_of(out: Path, trial: Trial) -> Path:
    name = "-".join(map(str, (type(trial).__name__, *dataclasses.astuple(trial))))
    return out / "trials" / (re.sub(r"[^\w.]+", "-", name).lower() + ".json")


def require_same_code(out: Path) -> None:
    """Only the code that writes the tables may change."""
    packages = [Path(package.__path__[0]) for package in (fuzz, oracles, strategies)]
    sources = sorted(path for folder in (*packages, Path(__file__).parent) for path in folder.rglob("*.py"))
    sources.remove(Path(__file__).with_name("results.py"))
    sources += sorted(corpus.SHIPPED.rglob("*.json"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    stamp = out / "code.sha256"
    if not stamp.exists():
        stamp.write_text(digest)
    elif stamp.read_text() != digest:
        sys.exit(f"{out} has trials of other code: delete it, or name another folder with --out")


def record(out: Path, trial: Trial) -> None:
    require_same_code(out)  # Each trial has a process of its own, which imports the code anew.
    files.replace(path_of(out, trial), json.dumps(trial.measure()).encode())
    print(trial, flush=True)
