"""The report as JUnit XML: a test for each defect and target. Only severe news and a broken harness are red."""

from xml.etree import ElementTree as XML

from .digest import TITLES, Digest
from .item import Item
from .terminal import printable


def render(digest: Digest) -> str:
    root = XML.Element("testsuites")
    suite = XML.SubElement(root, "testsuite", name="fencepost")
    for item in digest.items:
        _add_finding(suite, item, is_failure=digest.is_failure(item))
    if total := digest.private.total():
        message = f"{total} private findings, {digest.private_news} of them new or regressed"
        test = _add_test(suite, "fencepost", "private findings")
        _mark(test, "failure" if digest.private_failures else "skipped", message)
    for state in digest.latest.targets.values():
        _add_test(suite, state.name, "search", state.tally.cpu_seconds)
    for number, problem in enumerate(digest.problems, 1):
        _mark(_add_test(suite, "fencepost", f"harness {number}"), "error", problem)
    for number, warning in enumerate(digest.warnings, 1):
        _mark(_add_test(suite, "fencepost", f"warning {number}"), "skipped", warning)
    suite.set("tests", str(len(suite)))
    for name, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(name, str(len(suite.findall(f"*/{tag}"))))
    XML.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{XML.tostring(root, "unicode")}\n'


def _add_finding(suite: XML.Element, item: Item, *, is_failure: bool) -> None:
    record = item.record
    test = _add_test(suite, record.target, item.id)
    properties = XML.SubElement(test, "properties")
    XML.SubElement(properties, "property", name="severity", value=item.severity)
    if item.aliases:
        XML.SubElement(properties, "property", name="aliases", value=" ".join(item.aliases))
    if item.status != "gone":
        message = f"{TITLES[item.status]} {record.kind} ({item.severity}) {item.reason}".strip()
        lines = [record.title] if record.title else []
        lines += [f"expected: {record.evidence.expected}", f"observed: {record.evidence.observed}", item.releases]
        _mark(test, "failure" if is_failure else "skipped", message, "\n".join(lines))


def _add_test(suite: XML.Element, group: str, name: str, seconds: float = 0) -> XML.Element:
    return XML.SubElement(suite, "testcase", classname=printable(group), name=printable(name), time=f"{seconds:.3f}")


def _mark(test: XML.Element, outcome: str, message: str, text: str = "") -> None:
    """XML has no way to write most control characters."""
    XML.SubElement(test, outcome, message=printable(message)).text = "\n".join(map(printable, text.split("\n")))
