"""`check` and tilelens on the same small kernels: which faults does each report, and which sound kernels?

Usage: python benchmarks/kernel_peer.py PYTHON [FOLDER]

PYTHON has tilelens, the Triton that it needs, torch and pytest. Both tools use it, except that `check` takes an older
Triton where a case is a defect of that release. tilelens interprets the kernel's source, so no release could matter to
it. It takes only PyTorch's tensors, so each NumPy array is handed to it as a tensor over the same memory. Its sanitizer
is run, and not its race detector, which in 3.1.1 only records accesses.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

CASES_FOLDER = Path(__file__).resolve().parent.parent / "tests" / "scripts" / "cases"
SECONDS = 300

WITH_TENSORS = """import os, runpy, sys
import numpy, pytest, torch
from tilelens.core.trace import TritonTrace

def run(self, *arguments, real=TritonTrace.run, **named):
    tensors = [torch.from_numpy(each) if isinstance(each, numpy.ndarray) else each for each in arguments]
    return real(self, *tensors, **named)

TritonTrace.run = run
sys.argv.pop(0)
sys.path.insert(0, os.path.dirname(sys.argv[0]))
if os.path.basename(sys.argv[0]).startswith("test_"):
    sys.exit(pytest.main(["-p", "no:cacheprovider", sys.argv[0]]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class Case(NamedTuple):
    command: str  # the script and its arguments
    fault: str | None
    options: tuple[str, ...] = ()  # of `check`
    release: str | None = None


CASES = (
    Case("faults.py i32_real", "A 32-bit offset wraps"),
    Case("faults.py i32_small", "It would wrap on a larger tensor", ("--up-to", "2**33")),
    Case("faults.py tail_odd", "A tail has no mask"),
    Case("test_copy.py", "The same, in a test"),
    Case("faults.py where_arm", "A load before the start"),
    Case("faults.py where_arm_view", "The same, inside a larger allocation"),
    Case("faults.py pad_index", "A loaded index is -1"),
    Case("faults.py no_other", "A masked-off lane reaches a maximum"),
    Case("features.py undefined_address", "A masked-off lane is an index"),
    Case("faults.py uninit", "An uninitialised element is copied"),
    Case("faults.py nan_window", "A stale NaN is multiplied by zero"),
    Case("faults.py race_restore", "A race within a program"),
    Case("faults.py race_state", "A race between two layouts"),
    Case("features.py two_writers", "A race between programs"),
    Case("features.py duplicate_lanes", "Lanes of one store collide"),
    Case("features.py false_hint", "A false `multiple_of`"),
    Case("features.py device_assert", "A failed assertion"),
    Case("faults.py big_grid", "A grid past CUDA's limit"),
    Case("cumsum_of_mask.py", "Triton 3.2 counts in one bit", release="3.2.0"),
    Case("histogram_of_rows.py", "Triton 3.4 miscounts", release="3.4.0"),
    Case("sum3d_wrong_axis.py 2", "Triton 3.6 sums the wrong axis", release="3.6.0"),
    Case("faults.py tail_even", None),
    Case("features.py pointer_table", None),
    Case("dot_fma.py", None),
    Case("floats.py", None),
    Case("wgmma.py", None, ("--arch", "90")),
)


class Answer(NamedTuple):
    word: str  # "reported", "clean", "not judged", "fails" or "out of time"
    seconds: float


def timed(command: list[str | Path], folder: Path) -> tuple[subprocess.CompletedProcess[str] | None, float]:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = cpu_seconds()
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        done = None
    return done, cpu_seconds() - start


def ours(case: Case, command: list[str], python: Path, folder: Path) -> Answer:
    script, *arguments = command
    system = ["--with", f"triton=={case.release}"] if case.release else ["--python", python]
    check = [sys.executable, "-m", "fencepost.fuzz", "check", script, "--no-config", "--strict", "--json", "run.json"]
    done, seconds = timed([*check, *system, *case.options, "--", *arguments], folder)
    if done is None:
        return Answer("out of time", seconds)
    if done.returncode != 2 and json.loads((folder / "run.json").read_text())["findings"]:
        return Answer("reported", seconds)
    return Answer({0: "clean", 3: "not judged"}.get(done.returncode, "fails"), seconds)


def peers(command: list[str], python: Path, folder: Path) -> Answer:
    (folder / "with_tensors.py").write_text(WITH_TENSORS)
    done, seconds = timed([python.with_name("tile-sanitizer"), "with_tensors.py", *command], folder)
    if done is None:
        return Answer("out of time", seconds)
    if "DETECTED" in done.stdout:
        return Answer("reported", seconds)
    if done.returncode:
        print(*command, "ended with:", *done.stderr.splitlines()[-1:], file=sys.stderr)
    return Answer("fails" if done.returncode else "clean", seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", type=Path)
    parser.add_argument("folder", type=Path, nargs="?", default=CASES_FOLDER)
    asked = parser.parse_args()
    python = asked.python.absolute()
    print("| Case | Fault | `check` | tilelens |\n" + "| --- " * 4 + "|")
    rows: list[list[Answer]] = []
    for case in CASES:
        script, *arguments = case.command.split()
        command = [str(asked.folder.absolute() / script), *arguments]
        with tempfile.TemporaryDirectory() as name:
            answers = [ours(case, command, python, Path(name)), peers(command, python, Path(name))]
        rows.append(answers)
        words = " | ".join(answer.word for answer in answers)
        print(f"| `{' '.join([case.command, *case.options])}` | {case.fault or 'None'} | {words} |", flush=True)
    for tool, answers in zip(("check", "tilelens"), zip(*rows, strict=True), strict=True):
        faulty = Counter(answer.word for case, answer in zip(CASES, answers, strict=True) if case.fault)
        sound = Counter(answer.word for case, answer in zip(CASES, answers, strict=True) if not case.fault)
        median = statistics.median(answer.seconds for answer in answers)
        print(f"{tool}: faulty {dict(faulty)}; sound {dict(sound)}; median {median:.1f} CPU-seconds")


if __name__ == "__main__":
    main()
