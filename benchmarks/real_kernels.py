"""How many launches of other people's kernels `check` judges, why it leaves the rest, and what it finds.

Usage: python benchmarks/real_kernels.py RESULTS [--tutorials DIR] [--liger DIR] [--triton-tests DIR] [--only PATTERN]

The folders are Triton's python/tutorials, Liger-Kernel's checkout, and Triton's python/test. This Python needs triton,
torch, pandas and matplotlib, and transformers for Liger. Each part leaves its files in RESULTS and is not run again,
so the command can be stopped and resumed. With no folder it only prints the table.
"""

import argparse
import fnmatch
import importlib.util
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fencepost.fuzz.check.launched import Extent

PLUGIN = Path(__file__).with_name("real_kernels_plugin.py")
CASES_IN_A_PART = 50
MOST_REASONS = 12
# Other back ends, and tests that patch whole models without running them.
NOT_TRITON = ("*cute*", "*cutile*", "*monkey_patch*", "*auto_model*", "*trainer*", "*flex_attention*", "test_utils.py")


@dataclass(frozen=True)
class Part:
    name: str  # its suite, a hyphen, and the rest
    command: list[str]  # It writes report.json in the folder that it runs in.
    imports: tuple[Path, ...] = ()


def tutorial_parts(folder: Path, results: Path) -> Iterator[Part]:
    """Tutorial 07 looks for libdevice in the checkout around it, so they run from a copy that has the wheel's."""
    copy = results / "checkout" / "python" / "tutorials"
    copy.mkdir(parents=True, exist_ok=True)
    backend = results / "checkout" / "third_party" / "nvidia" / "backend"
    if not backend.exists():
        spec = importlib.util.find_spec("triton")
        assert spec is not None and spec.origin is not None
        backend.parent.mkdir(parents=True)
        backend.symlink_to(Path(spec.origin).parent / "backends" / "nvidia")
    for script in sorted(folder.glob("0*.py")):
        command = ["fencepost.fuzz", "check", str(shutil.copyfile(script, copy / script.name)), "--json", "report.json"]
        yield Part(f"tutorials-{script.stem}", [*command, "--no-config"])


def pytest_command(file: Path, seed: int, *options: str) -> list[str]:
    plugins = ["-p", PLUGIN.stem, "-p", "no:cacheprovider"]
    judging = ["--fencepost-kernels", "--fencepost-json=report.json"]
    return ["pytest", str(file), "--tb=short", "-q", *plugins, *judging, f"--sample-seed={seed}", *options]


def liger_parts(folder: Path, seed: int, cases: int) -> Iterator[Part]:
    for file in sorted((folder / "test" / "transformers").glob("test_*.py")):
        if not any(fnmatch.fnmatch(file.name, pattern) for pattern in NOT_TRITON):
            command = pytest_command(file, seed, f"--sample-small={cases}")
            yield Part(f"liger-{file.stem.removeprefix('test_')}", command, (folder / "src", folder))


def core_parts(folder: Path, seed: int, cases: int) -> Iterator[Part]:
    for start in range(0, cases, CASES_IN_A_PART):
        sample = f"--sample={start}:{start + CASES_IN_A_PART}:{cases}"
        yield Part(f"core-{start:04}", pytest_command(folder / "unit" / "language" / "test_core.py", seed, sample))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(part: Part, results: Path, seconds: float) -> None:
    """A part that is out of time is interrupted, and reports what it has judged so far."""
    folder = results / part.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shutil.copy(PLUGIN, folder)
    imports = [*map(str, part.imports), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(imports)}
    start = cpu_seconds()
    is_cut_short = False
    with (folder / "log.txt").open("w") as log:
        command = [sys.executable, "-m", *part.command]
        with subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log) as process:
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                is_cut_short = True
                process.send_signal(signal.SIGINT)
    ending = {"status": process.returncode, "cut_short": is_cut_short, "cpu_seconds": cpu_seconds() - start}
    (folder / "ending.json").write_text(json.dumps(ending))


@dataclass
class Result:
    extent: Extent
    findings: list[str]
    outcomes: Counter[str]  # of its tests, or of the script
    cpu_seconds: float = 0.0

    def add(self, other: "Result") -> None:
        self.extent.add(other.extent)
        self.findings += other.findings
        self.outcomes += other.outcomes
        self.cpu_seconds += other.cpu_seconds


def script_result(report: dict[str, Any]) -> Result:
    (target,) = report["targets"]
    counts = Counter(target["counts"])
    extent = Extent(
        launches=target["cases"],
        in_full=counts["launches judged in full"],
        sampled=counts["sampled launches"],
        elements=counts["elements compared"],
        repeats=counts["repeated launches"],
        unjudged=Counter(target["reasons"]["inconclusive"]) + Counter(target["reasons"]["unsupported"]),
    )
    outcomes = Counter(["script failed"] if report["error"] else [])
    return Result(extent, [finding["id"] for finding in report["findings"]], outcomes)


def tests_result(report: dict[str, Any]) -> Result:
    outcomes = Counter(
        "failed on incomplete outputs" if test["incomplete"] else test["outcome"] for test in report["tests"].values()
    )
    return Result(Extent.from_json(report["total"]), report["findings"], outcomes)


def result_of(folder: Path) -> Result:
    ending = json.loads((folder / "ending.json").read_text())
    if (folder / "report.json").exists():
        report = json.loads((folder / "report.json").read_text())
        result = tests_result(report) if "tests" in report else script_result(report)
    else:
        result = Result(Extent(), [], Counter([f"ended with status {ending['status']} and no report"]))
    if ending["cut_short"]:
        result.outcomes["cut short"] += 1
    result.cpu_seconds = ending["cpu_seconds"]
    return result


def row(name: str, result: Result) -> str:
    extent = result.extent
    share = f"{extent.judged / extent.launches:.1%}" if extent.launches else "-"
    numbers = [f"{number:,}" for number in (extent.launches, extent.in_full, extent.sampled)]
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in result.outcomes.most_common())
    cells = [name, *numbers, share, str(len(result.findings)), f"{result.cpu_seconds:.0f}", outcomes]
    return f"| {' | '.join(cells)} |"


def tabulate(results: Path) -> None:
    print("| Part | Launches | In full | Sampled | Judged | Findings | CPU s | Tests |\n" + "| --- " * 8 + "|")
    suites: defaultdict[str, Result] = defaultdict(lambda: Result(Extent(), [], Counter()))
    for ending in sorted(results.glob("*/ending.json")):
        result = result_of(ending.parent)
        result.findings = [f"{ending.parent.name}/crashes/{id_}" for id_ in result.findings]
        print(row(ending.parent.name, result))
        suites[ending.parent.name.partition("-")[0]].add(result)
    for name, suite in suites.items():
        print(row(f"**{name}**", suite))
    for name, suite in suites.items():
        print(f"\n{name}:")
        for reason, count in suite.extent.unjudged.most_common(MOST_REASONS):
            print(f"{count:6} not judged: {reason}")
        for reason, count in suite.extent.partly.most_common(MOST_REASONS):
            print(f"{count:6} judged in part: {reason}")
        for finding in suite.findings:
            print(f"       finding: {finding}")


def main() -> None:
    def folder(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=folder)
    parser.add_argument("--tutorials", type=folder)
    parser.add_argument("--liger", type=folder)
    parser.add_argument("--triton-tests", type=folder)
    parser.add_argument("--only", action="append", metavar="PATTERN", help="of the parts' names, such as 'liger-r*'")
    parser.add_argument("--again", action="store_true", help="run the parts that have results too")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--core-cases", type=int, default=500)
    parser.add_argument("--liger-cases", type=int, default=2, help="of each test function")
    parser.add_argument("--minutes", type=float, default=30, help="of wall time, for one part")
    asked = parser.parse_args()
    asked.results.mkdir(parents=True, exist_ok=True)
    parts: list[Part] = []
    if asked.tutorials:
        parts += tutorial_parts(asked.tutorials, asked.results)
    if asked.liger:
        parts += liger_parts(asked.liger, asked.seed, asked.liger_cases)
    if asked.triton_tests:
        parts += core_parts(asked.triton_tests, asked.seed, asked.core_cases)
    for part in parts:
        is_chosen = any(fnmatch.fnmatch(part.name, pattern) for pattern in asked.only or ["*"])
        if is_chosen and (asked.again or not (asked.results / part.name / "ending.json").exists()):
            run(part, asked.results, 60 * asked.minutes)
            print(row(part.name, result_of(asked.results / part.name)), file=sys.stderr, flush=True)
    tabulate(asked.results)


if __name__ == "__main__":
    main()
