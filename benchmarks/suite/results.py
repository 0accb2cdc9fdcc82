"""The trials' results as Markdown tables and plots. A figure is the median over the seeds, and then their range."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from plan import Profile
from trials import Trial

Run = dict[str, Any]
Load = Callable[[list[Trial]], list[Run]]
_COLOURS = {"hypothesis": "tab:gray", "atheris": "tab:blue", "NNSmith": "tab:orange", "fencepost": "tab:blue"}


def _number(value: float) -> str:
    return (
        f"{value:,.0f}" if abs(value) >= 20 or value == int(value) else f"{value:.1f}" if value >= 2 else f"{value:.2f}"
    )


def _spread(values: Iterable[float], unit: str = "") -> str:
    ordered = sorted(values)
    if not ordered:
        return "-"
    low, middle, high = map(_number, (ordered[0], statistics.median(ordered), ordered[-1]))
    return f"{middle}{unit}" + f" ({low} to {high})" * (low != high)


def _table(title: str, header: str, rows: Iterable[Sequence[object]]) -> str:
    names = header.split(" | ")
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (names, ["---"] * len(names), *rows)]
    return f"### {title}\n\n" + "\n".join(lines) + "\n\n" if len(lines) > 2 else ""


def _reached(run: Run, seconds: float, column: int = 1) -> float:
    timeline = np.array(run["timeline"], float)
    return float(np.interp(seconds, timeline[:, 0], timeline[:, column]))


def _known(run: Run) -> dict[str, float]:
    return {name: when for name, when in run["found"].items() if name in run["known"]}


def _rate(run: Run, what: str, *, searching: bool = False) -> float:
    return run[what] / (run["cpu_seconds"] - searching * run.get("triage_seconds", 0))


def _rediscovery(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    for name, trials in profile.rediscovery().items():
        if runs := load(trials):
            found, fixed = [_known(each) for each in runs], [x for each in runs for x in each["fixed"].values()]
            yield (
                f"`{name}` {runs[0]['release']}",
                len(runs),
                len(runs[0]["known"]),
                _spread(map(len, found)),
                len(set().union(*found)),
                _spread((min(each.values()) for each in found if each), " s"),
                _spread(len(each["found"]) - len(_known(each)) for each in runs),
                f"{sum(fixed)} of {len(fixed)}" if fixed else "-",
            )


def _each_defect(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    for trials in profile.rediscovery().values():
        for name in (runs := load(trials)) and runs[0]["known"]:
            times = [each["found"][name] for each in runs if name in each["found"]]
            yield f"`{name}`", runs[0]["release"], f"{len(times)} of {len(runs)}", _spread(times, " s")


def _throughput(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    for name, trials in profile.throughput().items():
        if runs := load(trials):
            rates = (_spread(_rate(each, what) for each in runs) for what in ("cases", "executions"))
            parts = ("system_seconds", "triage_seconds")
            yield (
                f"`{name}`",
                len(runs),
                *rates,
                *(_spread((round(100 * _rate(x, part)) for x in runs), "%") for part in parts),
            )


def _peer(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    runs = {key: load(trials) for key, trials in profile.peer().items()}
    for size, what in (("one node", "cases"), ("five nodes", "cases"), ("one node", "executions")):
        if (theirs := runs[size, "NNSmith"]) and (ours := runs[size, "fencepost"]):
            base = [_rate(each, what) for each in theirs]
            row = [f"{what.replace('cases', 'models').capitalize()} of {size}", _spread(base)]
            for searching in (False, True):
                rates = [_rate(each, what, searching=searching) for each in ours]
                row += [_spread(rates), f"{statistics.median(rates) / statistics.median(base):.1f}x"]
            yield row


def _long_peer(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    theirs, ours = (load(profile.peer()["long", tool]) for tool in ("NNSmith", "fencepost"))
    if theirs and ours:
        seconds, causes = (
            theirs[0]["cpu_seconds"],
            Counter(re.sub("^onnxruntime.*", "another error", each["cause"]) for each in theirs[0]["reports"]),
        )
        found = [name for name, when in ours[0]["found"].items() if when <= seconds]
        yield "NNSmith", _number(theirs[0]["blocks"]), "; ".join(f"{why}: {n}" for why, n in causes.most_common())
        known = len(set(found) & set(ours[0]["known"]))
        yield "fencepost", _number(_reached(ours[0], seconds)), f"{len(found)} confirmed, {known} of them in the corpus"


def _engines(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    usual = 0.0
    for (name, engine), trials in profile.engines().items():
        if runs := load(trials):
            seconds, column = trials[0].seconds, 1 if runs[0]["blocks"] else 2
            beyond = [_reached(each, seconds, column) - each["warm_up"] for each in runs]
            usual = statistics.median(beyond) if engine == "hypothesis" else usual
            gain = f"{statistics.median(beyond) / usual - 1:+.1%}" if engine != "hypothesis" and usual else ""
            found = [_known(each) for each in runs]
            yield (
                f"`{name}`, {seconds} s",
                engine,
                _spread(beyond),
                gain,
                _spread(map(len, found)),
                len(set().union(*found)),
            )


def _scale(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    one, two = (load(trials) for trials in profile.jobs().values())
    if one and len(one) == len(two):
        ratios = (b["cases"] / b["seconds"] / (a["cases"] / a["seconds"]) for a, b in zip(one, two, strict=True))
        yield "Cases a second with two jobs, against one", _spread(ratios, "x")
    for run in load(profile.long()["ort"]):
        whole, end = [size for _, size in run["memory"]], run["cpu_seconds"]
        first, last = ([x for when, x in run["memory"] if low <= when <= low + 120] for low in (0, end - 120))
        if first and last:
            usual, minutes = statistics.median(first), round(end / 60)
            yield (
                f"Median memory in the last 2 of {minutes} minutes, against the first 2",
                f"{statistics.median(last) / usual:.2f}x of {usual / 2**20:.0f} MiB",
            )
            yield (
                f"Peak memory in {minutes} minutes, against the first 2",
                f"{max(whole) / max(first):.2f}x of {max(first) >> 20} MiB",
            )


def _plot(path: Path, panels: dict[str, dict[str, list[Run]]]) -> None:
    figure = Figure((4.2 * len(panels), 3.2), layout="constrained")
    for axes, (title, sides) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        end = min((each["timeline"][-1][0] for runs in sides.values() for each in runs), default=1)
        times = np.linspace(end / 20, end, 60)
        for label, runs in sides.items():
            if runs:
                blocks = np.array([[_reached(each, time) for time in times] for each in runs]) / 1000
                axes.plot(times, np.median(blocks, 0), color=_COLOURS[label], label=label)
                axes.fill_between(times, blocks.min(0), blocks.max(0), color=_COLOURS[label], alpha=0.2, linewidth=0)
        axes.set(title=title, xlabel="CPU seconds", ylabel="thousands of native blocks")
        axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=90)


def write(profile: Profile, load: Load, out: Path) -> str:
    panels: dict[str, dict[str, list[Run]]] = {}
    for (name, engine), trials in list(profile.engines().items())[:4]:
        panels.setdefault(name, {})[engine] = load(trials)
    _plot(out / "engines.png", panels)
    _plot(out / "peer.png", {"ONNX Runtime": {x: load(profile.peer()["long", x]) for x in ("NNSmith", "fencepost")}})
    (out / "defects.md").write_text(
        _table("Each defect", "ID | Release | Runs | Found after", _each_defect(profile, load))
    )
    tables = (
        (
            "Rediscovery",
            "Release | Runs | Known | Found in a run | In any run | First after | Other IDs | Pass once fixed",
            _rediscovery,
        ),
        (
            "Throughput",
            "Target | Runs | Cases a CPU-second | Executions | In the worker | Shrinking and confirming",
            _throughput,
        ),
        ("Rates", "For each CPU-second | NNSmith | fencepost | Ratio | Search alone | Ratio", _peer),
        ("One long run each", "Tool | Native blocks | Reports", _long_peer),
        ("Engines", "Target | Engine | Beyond the warm-up | Gain | Known defects | In any run", _engines),
        ("Scale", "Measure | Result", _scale),
    )
    return "".join(_table(title, header, rows(profile, load)) for title, header, rows in tables)
