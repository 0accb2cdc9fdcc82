"""What ten times the findings, or ten times the corpus, cost in CPU time. Usage: python benchmarks/scaling.py"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def cost(folder: Path, *arguments: str) -> float:
    before = sum(os.times()[2:4])
    done = subprocess.run([sys.executable, "-m", "fencepost.fuzz", *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    done.check_returncode()
    return sum(os.times()[2:4]) - before


def measure(count: int) -> dict[str, float]:
    """On copies of the repo's ONNX Runtime findings, each under an ID of its own."""
    sources = sorted(ROOT.glob("crashes/ort-*"))
    with tempfile.TemporaryDirectory() as name:
        folder, copies = Path(name), [f"crashes/copy-{number}" for number in range(count)]
        for number, copy in enumerate(copies):
            path = shutil.copytree(sources[number % 20], folder / copy) / "finding.json"
            path.write_text(json.dumps(json.loads(path.read_text()) | {"id": f"copy-{number}"}))
        return {
            "report": cost(folder, "report", "--junit=junit.xml", "--markdown=summary.md"),
            "promote": cost(folder, "promote", *copies),
            "replay the corpus": cost(folder, "replay", "corpus"),
        }


if __name__ == "__main__":
    few, many = measure(100), measure(1000)
    for what in few:
        print(f"{what}: {few[what]:.1f} s for 100, {many[what]:.1f} s for 1,000: {many[what] / few[what]:.1f}x")
