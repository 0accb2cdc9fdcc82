"""The report as one HTML page, with no script and nothing to fetch. The template escapes every value."""

import contextlib
import re
from pathlib import Path

import jinja2

from .. import targets
from ..findings.status import NEWS
from ..pictures import Picture
from ..severity import SEVERITIES, Severity
from ..verdicts import RESULTS
from . import drawings
from .digest import TITLES, Digest
from .item import Item, Section

_MOST_SCRIPT_BYTES = 1 << 16


def render(digest: Digest) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["number"] = "{:,}".format
    pages.filters["day"] = drawings.day
    pages.filters["bars"] = drawings.bars
    pages.filters["kind"] = lambda picture: type(picture).__name__
    pages.tests["link"] = _is_link  # pyright: ignore[reportArgumentType]
    return pages.get_template("page.html").render(
        digest=digest,
        counts=digest.counts,
        total=digest.latest.total,
        groups=_groups(digest),
        severities=SEVERITIES,
        titles=TITLES,
        news=NEWS,
        results=RESULTS,
        charts=drawings.charts(digest),
        picture=_picture,
        script=_script,
    )


def _groups(digest: Digest) -> dict[Section, dict[Severity, list[Item]]]:
    groups: dict[Section, dict[Severity, list[Item]]] = {section: {} for section in digest.counts}
    for item in digest.items:
        groups[item.status].setdefault(item.severity, []).append(item)
    return groups


def _is_link(text: str) -> bool:
    return re.fullmatch(r"https?://\S+", text) is not None


def _picture(item: Item) -> Picture | None:
    """A case that this installation cannot read is still reported, with its words alone."""
    record = item.record
    with contextlib.suppress(KeyError, ValueError, RecursionError):
        target = targets.every()[record.target]
        case = target.decode(record.case)
        if record.place and (picture := target.picture_of_place(case, record.place)):
            return picture
        return target.picture(case, record.evidence.observed)
    return None


def _script(item: Item) -> str:
    try:
        with (item.folder / "repro.py").open("rb") as file:
            content = file.read(_MOST_SCRIPT_BYTES + 1)
    except OSError:
        return "# repro.py is missing"
    text = content.decode(errors="replace")
    return text if len(content) <= _MOST_SCRIPT_BYTES else f"{text}\n# The rest is in repro.py."
