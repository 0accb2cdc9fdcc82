"""How many times faster this tree checks a script than an earlier commit does, in CPU time, over the same blocks.

Both run in this Python, one after the other, and execute every block of every launch. Compiling and the script's own
work are counted. For Triton's matmul tutorial, whose fp16 part is its 16 autotune configurations at 512^3:

    python benchmarks/check_speed.py 03-matrix-multiplication.py --until 'TORCH_HAS_FP8 ='
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("corpus", "fuzz", "oracles", "strategies")

CHECK = """
import json, pathlib, sys
from fencepost.fuzz import check
report = check.check_script(sys.argv[2], sys.argv[3:], blocks=1 << 62)
launches = [[each.kernel, list(each.grid), each.sampled, each.verdict.result] for each in report.launches]
pathlib.Path(sys.argv[1]).write_text(json.dumps({"module": check.__file__, "launches": launches}))
"""


class Launch(NamedTuple):
    kernel: str
    grid: list[int]
    sampled: int | None
    result: str


class Measured(NamedTuple):
    seconds: float
    launches: list[Launch]


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(path: Path, script: Path, arguments: list[str]) -> Measured:
    """`path` holds a folder `fencepost`, which is imported in place of the installed one."""
    search = os.pathsep.join(filter(None, [str(path), os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"PYTHONPATH": search, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-m", "compileall", "-q", path], check=True)
    result = path / "result.json"
    start = children_seconds()
    command = [sys.executable, "-c", CHECK, result, script, *arguments]
    subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, check=True)
    seconds = children_seconds() - start
    report = json.loads(result.read_text())
    if not Path(report["module"]).is_relative_to(path):
        sys.exit(f"{report['module']} was measured, which is not in {path}")
    return Measured(seconds, [Launch(*launch) for launch in report["launches"]])


def unpacked(commit: str, path: Path) -> Path:
    (path / "fencepost").mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit, *PACKAGES], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", path / "fencepost"], input=archive.stdout, check=True)
    return path


def copied(path: Path) -> Path:
    for package in PACKAGES:
        shutil.copytree(ROOT / package, path / "fencepost" / package)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs="*", help="for the script, after --")
    parser.add_argument("--against", default="93a7f31", metavar="COMMIT")
    parser.add_argument("--until", metavar="TEXT", help="leave out the script from the first line that starts so")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fencepost-speed-") as name:
        folder = Path(name).resolve()
        script = options.script.resolve()
        if options.until:
            kept, found, _ = script.read_text().partition("\n" + options.until)
            if not found:
                sys.exit(f"no line of {script} starts with {options.until!r}")
            script = folder / script.name
            script.write_text(kept + "\n")
        new = measure(copied(folder / "new"), script, options.arguments)
        print(f"this tree: {new.seconds:.1f} CPU-seconds for {len(new.launches)} launches", flush=True)
        old = measure(unpacked(options.against, folder / "old"), script, options.arguments)
        print(f"{options.against}: {old.seconds:.1f} CPU-seconds for {len(old.launches)} launches")
    if new.launches != old.launches or any(launch.sampled or launch.result != "pass" for launch in new.launches):
        sys.exit(f"no ratio, since they did not both pass every block:\n{new.launches}\n{old.launches}")
    print(f"{old.seconds / new.seconds:.1f} times faster, over every block of every launch")


if __name__ == "__main__":
    main()
