"""The report as one HTML page, with no script and nothing to fetch. The template escapes every value."""

import contextlib
import itertools
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from ...oracles.checked import INT64
from .. import targets
from ..campaign.events import Summary
from ..pictures import Picture, Segments
from ..verdicts import RESULTS
from .digest import TITLES, Digest, Item

_MOST_SCRIPT_BYTES = 1 << 16
_MOST_SEGMENTS = 12
_MOST_LINES = 6  # in one chart
_PLOT = 280, 110  # Its area, in the chart's own units.


def _picture(item: Item) -> Picture | None:
    """A case that this installation cannot read is still reported, with its words alone."""
    with contextlib.suppress(KeyError, ValueError, RecursionError):
        target = targets.every()[item.record.target]
        return target.picture(target.decode(item.record.case), item.record.evidence.observed)
    return None


def _script(item: Item) -> str:
    try:
        with (item.folder / "repro.py").open("rb") as file:
            text = file.read(_MOST_SCRIPT_BYTES + 1)
    except OSError:
        return "# repro.py is missing"
    return text.decode(errors="replace") + "\n# The rest is in repro.py." * (len(text) > _MOST_SCRIPT_BYTES)


def _bars(split: Segments) -> dict[str, Any]:
    """The axis and each segment, in percent of a line that reaches somewhat beyond the axis on both sides."""
    unit = max(split.extent, 1)
    low, high = -0.5 * unit, 2.5 * unit

    def placed(start: int, stop: int) -> dict[str, float]:
        left, right = (100 * (min(max(each, low), high) - low) / (high - low) for each in sorted((start, stop)))
        return {"left": round(min(left, 99), 2), "width": round(max(right - left, 1), 2)}

    starts = [INT64.wrap(each) for each in itertools.accumulate(split.sizes, initial=0)]
    parts = [
        {
            "start": start,
            "size": size,
            "fits": 0 <= start <= start + size <= split.extent,
            **placed(start, start + size),
        }
        for start, size in zip(starts, split.sizes[:_MOST_SEGMENTS], strict=False)
    ]
    return {"axis": placed(0, split.extent), "parts": parts, "total": sum(split.sizes), "wrapped": starts[-1]}


def _chart(title: str, lines: Sequence[Sequence[tuple[float, float]]], ends: tuple[str, str]) -> dict[str, Any] | None:
    points = [point for line in lines for point in line]
    if len(points) < 2 or not (top := max(y for _, y in points)):
        return None
    left = min(x for x, _ in points)
    span, (width, height) = (max(x for x, _ in points) - left) or 1, _PLOT
    drawn = [
        " ".join(f"{width * (x - left) / span:.1f},{height * (1 - y / top):.1f}" for x, y in line) for line in lines
    ]
    return {"title": title, "lines": drawn, "top": f"{top:,.0f}", "ends": ends}


def _day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def _charts(digest: Digest) -> list[dict[str, Any]]:
    timelines = sorted((each.timeline for each in digest.latest_runs if each.timeline), key=len)[-_MOST_LINES:]
    longest = max((each[-1].seconds for each in timelines), default=0)
    ends = "0", f"{longest / 60:.0f} min" if longest > 150 else f"{longest:.0f} s"
    during = {"Code reached": lambda x: x.blocks + x.branches, "Findings": lambda x: x.findings}
    charts = [
        _chart(
            f"{title} during the last run",
            [[(0, 0), *((x.seconds, value(x)) for x in each)] for each in timelines],
            ends,
        )
        for title, value in during.items()
    ]

    def reached(run: Summary) -> int:
        return run.total("blocks") + run.total("branches")

    for title, measure in (
        {"Code reached": reached, "Findings": lambda run: len(run.findings)}.items() if digest.runs else ()
    ):
        days = _day(digest.runs[0].started), _day(digest.runs[-1].started)
        charts.append(_chart(f"{title} by each run", [[(run.started, measure(run)) for run in digest.runs]], days))
    return [each for each in charts if each]


def render(digest: Digest) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"number": "{:,}".format, "day": _day, "bars": _bars, "kind": lambda each: type(each).__name__}
    pages.tests["link"] = lambda text: re.fullmatch(r"https?://\S+", text) is not None  # pyright: ignore[reportArgumentType]
    return pages.get_template("page.html").render(
        digest=digest, titles=TITLES, results=RESULTS, charts=_charts(digest), picture=_picture, script=_script
    )
