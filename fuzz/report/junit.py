"""The report as JUnit XML: a test for each finding and each target. Only news and a broken harness are red."""

from xml.etree import ElementTree as XML

from ..findings.finding import NEWS
from .digest import TITLES, Digest
from .terminal import printable


def render(digest: Digest) -> str:
    suite = XML.Element("testsuite", name="fencepost")

    def add(group: str, name: str, outcome: str = "", message: str = "", text: str = "", seconds: float = 0) -> None:
        case = XML.SubElement(
            suite, "testcase", classname=printable(group), name=printable(name), time=f"{seconds:.3f}"
        )
        if outcome:  # XML has no way to write most control characters.
            XML.SubElement(case, outcome, message=printable(message)).text = "\n".join(map(printable, text.split("\n")))

    for item in digest.items:
        record, outcome = item.record, "failure" if item.status in NEWS else "" if item.status == "gone" else "skipped"
        text = f"expected: {record.evidence.expected}\nobserved: {record.evidence.observed}\n{item.releases}"
        add(record.target, record.id, outcome, f"{TITLES[item.status]} {record.kind} {item.reason}".strip(), text)
    if total := digest.private.total():
        message = f"{total} private findings, {digest.private_news} of them new or regressed"
        add("fencepost", "private findings", "failure" if digest.private_news else "skipped", message)
    for state in digest.latest.targets.values():
        add(state.name, "search", seconds=state.tally.cpu_seconds)
    for number, problem in enumerate(digest.problems, 1):
        add("fencepost", f"harness {number}", "error", problem)
    suite.set("tests", str(len(suite)))
    for name, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(name, str(len(suite.findall(f"*/{tag}"))))
    (root := XML.Element("testsuites")).append(suite)
    XML.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{XML.tostring(root, "unicode")}\n'
