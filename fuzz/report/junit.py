"""The report as JUnit XML: a test for each finding and each target. Only news and a broken harness are red."""

from xml.etree import ElementTree as XML

from ..findings.status import NEWS
from .digest import TITLES, Digest, Item
from .terminal import printable


def render(digest: Digest) -> str:
    root = XML.Element("testsuites")
    suite = XML.SubElement(root, "testsuite", name="fencepost")
    for item in digest.items:
        _add_finding(suite, item)
    if total := digest.private.total():
        message = f"{total} private findings, {digest.private_news} of them new or regressed"
        test = _add_test(suite, "fencepost", "private findings")
        _mark(test, "failure" if digest.private_news else "skipped", message)
    for state in digest.latest.targets.values():
        _add_test(suite, state.name, "search", state.tally.cpu_seconds)
    for number, problem in enumerate(digest.problems, 1):
        _mark(_add_test(suite, "fencepost", f"harness {number}"), "error", problem)
    suite.set("tests", str(len(suite)))
    for name, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(name, str(len(suite.findall(f"*/{tag}"))))
    XML.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{XML.tostring(root, "unicode")}\n'


def _add_finding(suite: XML.Element, item: Item) -> None:
    record = item.record
    test = _add_test(suite, record.target, record.id)
    if item.status != "gone":
        message = f"{TITLES[item.status]} {record.kind} {item.reason}".strip()
        text = f"expected: {record.evidence.expected}\nobserved: {record.evidence.observed}\n{item.releases}"
        _mark(test, "failure" if item.status in NEWS else "skipped", message, text)


def _add_test(suite: XML.Element, group: str, name: str, seconds: float = 0) -> XML.Element:
    return XML.SubElement(suite, "testcase", classname=printable(group), name=printable(name), time=f"{seconds:.3f}")


def _mark(test: XML.Element, outcome: str, message: str, text: str = "") -> None:
    """XML has no way to write most control characters."""
    XML.SubElement(test, outcome, message=printable(message)).text = "\n".join(map(printable, text.split("\n")))
