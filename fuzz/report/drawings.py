"""The geometry of the page's charts and bars. The template draws them."""

import itertools
import time
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ...oracles.checked import INT64
from ..pictures import Segments
from .digest import Digest

Line: TypeAlias = Sequence[tuple[float, float]]

_MOST_SEGMENTS = 12
_MOST_LINES = 6  # in one chart
# The plot's area, in the chart's own units.
_WIDTH = 280
_HEIGHT = 110


class Bar(NamedTuple):
    """In percent of a track that reaches somewhat beyond the axis on both sides."""

    left: float
    width: float


class Segment(NamedTuple):
    start: int
    size: int
    fits: bool
    bar: Bar


class Bars(NamedTuple):
    axis: Bar
    segments: list[Segment]
    total: int
    wrapped_total: int


def bars(split: Segments) -> Bars:
    unit = max(split.extent, 1)
    low = -0.5 * unit
    high = 2.5 * unit

    def bar(start: int, stop: int) -> Bar:
        left, right = (100 * (min(max(end, low), high) - low) / (high - low) for end in sorted((start, stop)))
        return Bar(round(min(left, 99), 2), round(max(right - left, 1), 2))

    starts = [INT64.wrap(start) for start in itertools.accumulate(split.sizes, initial=0)]
    segments = [
        Segment(start, size, 0 <= start <= start + size <= split.extent, bar(start, start + size))
        for start, size in zip(starts, split.sizes[:_MOST_SEGMENTS], strict=False)
    ]
    return Bars(bar(0, split.extent), segments, sum(split.sizes), starts[-1])


class Chart(NamedTuple):
    title: str
    lines: list[str]  # the points of each SVG polyline
    top: str  # the label of the highest value
    ends: tuple[str, str]  # the labels of the time axis


def day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def charts(digest: Digest) -> list[Chart]:
    return [chart for chart in (*_charts_of_last_run(digest), *_charts_of_all_runs(digest)) if chart]


def _charts_of_last_run(digest: Digest) -> list[Chart | None]:
    timelines = sorted((run.timeline for run in digest.latest_runs if run.timeline), key=len)[-_MOST_LINES:]
    longest = max((timeline[-1].seconds for timeline in timelines), default=0)
    ends = "0", f"{longest / 60:.0f} min" if longest > 150 else f"{longest:.0f} s"
    code: list[Line] = []
    findings: list[Line] = []
    for timeline in timelines:
        code.append([(0, 0), *((sample.seconds, sample.blocks + sample.branches) for sample in timeline)])
        findings.append([(0, 0), *((sample.seconds, sample.findings) for sample in timeline)])
    return [
        _chart("Code reached during the last run", code, ends),
        _chart("Findings during the last run", findings, ends),
    ]


def _charts_of_all_runs(digest: Digest) -> list[Chart | None]:
    if not digest.runs:
        return []
    ends = day(digest.runs[0].started), day(digest.runs[-1].started)
    code = []
    for run in digest.runs:
        total = run.total
        code.append((run.started, total.blocks + total.branches))
    findings = [(run.started, len(run.findings)) for run in digest.runs]
    return [_chart("Code reached by each run", [code], ends), _chart("Findings by each run", [findings], ends)]


def _chart(title: str, lines: Sequence[Line], ends: tuple[str, str]) -> Chart | None:
    """None if there is nothing to see."""
    points = [point for line in lines for point in line]
    top = max((y for _, y in points), default=0)
    if len(points) < 2 or not top:
        return None
    left = min(x for x, _ in points)
    span = (max(x for x, _ in points) - left) or 1
    drawn = [
        " ".join(f"{_WIDTH * (x - left) / span:.1f},{_HEIGHT * (1 - y / top):.1f}" for x, y in line) for line in lines
    ]
    return Chart(title, drawn, f"{top:,.0f}", ends)
