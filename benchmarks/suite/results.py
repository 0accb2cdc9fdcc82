"""The trials' results as Markdown tables and plots. A figure is the median over the seeds, and then their range."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from plan import Groups, Profile
from trials import Trial

Run = dict[str, Any]
Load = Callable[[list[Trial]], list[Run]]
_COLOURS = {"unguided": "tab:gray", "guided": "tab:blue", "NNSmith": "tab:orange", "fencepost": "tab:blue"}


def _number(value: float) -> str:
    return (
        f"{value:,.0f}" if abs(value) >= 20 or value == int(value) else f"{value:.1f}" if value >= 2 else f"{value:.2f}"
    )


def _spread(values: Iterable[float], unit: str = "") -> str:
    ordered = sorted(values)
    if not ordered:
        return "-"
    low, middle, high = map(_number, (ordered[0], statistics.median(ordered), ordered[-1]))
    return f"{middle}{unit}" if low == high else f"{middle}{unit} ({low} to {high})"


def _table(title: str, header: str, rows: Iterable[Sequence[object]]) -> str:
    names = header.split(" | ")
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (names, ["---"] * len(names), *rows)]
    return f"### {title}\n\n" + "\n".join(lines) + "\n\n" if len(lines) > 2 else ""


def _rate(run: Run, what: str, *, searching: bool = False) -> float:
    left_out = run["triage_seconds"] if searching else 0
    return run[what] / (run["cpu_seconds"] - left_out)


def _sides(groups: Groups, load: Load) -> dict[str, dict[str, list[Run]]]:
    """The comparisons of which both sides have run, on the seeds that both have."""
    found: dict[str, dict[str, list[Run]]] = {}
    for (name, side), trials in groups.items():
        sides = [others for (other, _), others in groups.items() if other == name]
        complete = [
            trial for trial, *same_seed in zip(trials, *sides, strict=True) if len(load(same_seed)) == len(sides)
        ]
        if complete:
            found.setdefault(name, {})[side] = load(complete)
    return found


def _total(runs: list[Run], what: str = "cured") -> int:
    """All of NNSmith's inputs are valid."""
    return sum(len(run.get(what, run["cured"])) for run in runs)


def _defects(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    for name, sides in _sides(profile.defects(), load).items():
        theirs = sum(max(_total([run]), 1) for run in sides["NNSmith"])  # In each run, none counts as one.
        for tool, runs in sides.items():
            totals = _total(runs), _total(runs, "cured_on_valid_input")
            yield (
                f"`{name}` {runs[0]['release']}",
                tool,
                f"{len(runs)} of {profile.defects()[name, tool][0].seconds} s",
                *(_spread(run[what] for run in runs) for what in ("cases", "failures")),
                *(f"{total} ({total / theirs:.1f}x)" if tool == "fencepost" else total for total in totals),
            )


def _guidance(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    for name, sides in _sides(profile.guidance(), load).items():
        unguided, guided = _total(sides["unguided"]), _total(sides["guided"])
        gain = f"{guided / unguided - 1:+.0%}" if unguided else "-"
        yield f"`{name}` {sides['guided'][0]['release']}", len(sides["guided"]), unguided, guided, gain


def _rates(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    for size, sides in _sides(profile.rates(), load).items():
        theirs = [_rate(run, "cases") for run in sides["NNSmith"]]
        row = [f"Models of {size}", _spread(theirs)]
        for searching in (False, True):
            ours = [_rate(run, "cases", searching=searching) for run in sides["fencepost"]]
            row += [_spread(ours), f"{statistics.median(ours) / statistics.median(theirs):.1f}x"]
        yield row


def _throughput(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    for (name, _), trials in profile.throughput().items():
        if runs := load(trials):
            rates = [_spread(_rate(run, what) for run in runs) for what in ("cases", "executions")]
            parts = ("system_seconds", "triage_seconds")
            shares = [_spread((round(100 * _rate(run, part)) for run in runs), "%") for part in parts]
            yield f"`{name}`", len(runs), *rates, *shares


def _scale(profile: Profile, load: Load) -> Iterator[Sequence[object]]:
    one, two = (load(trials) for trials in profile.jobs().values())
    if one and len(one) == len(two):
        ratios = (b["cases"] / b["seconds"] / (a["cases"] / a["seconds"]) for a, b in zip(one, two, strict=True))
        yield "Cases a second with two jobs, against one", _spread(ratios, "x")
    for run in load(profile.memory()["ort", "fencepost"]):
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
    if not panels:
        return
    figure = Figure((4.2 * len(panels), 3.2), layout="constrained")
    for axes, (name, sides) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        every = [run for runs in sides.values() for run in runs]
        times = np.linspace(0, min(run["cpu_seconds"] for run in every), 400)
        for label, runs in sides.items():
            counts = np.array([np.searchsorted(sorted(run["cured"].values()), times, "right") for run in runs])
            axes.plot(times, np.median(counts, 0), color=_COLOURS[label], label=label)
            axes.fill_between(times, counts.min(0), counts.max(0), color=_COLOURS[label], alpha=0.2, linewidth=0)
        axes.set(title=f"{name} {every[0]['release']}", xlabel="CPU seconds", ylabel="cured defects")
        axes.set_ylim(0, max(1, axes.get_ylim()[1]))
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(loc="upper left", frameon=False)
    figure.savefig(path, dpi=90)


def write(profile: Profile, load: Load, out: Path) -> str:
    _plot(out / "defects.png", _sides(profile.defects(), load))
    _plot(out / "guidance.png", _sides(profile.guidance(), load))
    tables = (
        ("Cured defects", "Release | Tool | Runs | Cases | Reports | Cured, summed | On valid input", _defects),
        ("Guidance", "Release | Seeds | Unguided | Guided | Gain", _guidance),
        ("Rates", "For each CPU-second | NNSmith | fencepost | Ratio | Search alone | Ratio", _rates),
        (
            "Throughput",
            "Target | Runs | Cases a CPU-second | Executions | In the worker | Shrinking and confirming",
            _throughput,
        ),
        ("Scale", "Measure | Result", _scale),
    )
    return "".join(_table(title, header, rows(profile, load)) for title, header, rows in tables)
