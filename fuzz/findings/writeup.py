"""`report.md`: a draft for the vendor's tracker."""

import re
from collections.abc import Iterable, Sequence

from ..target import System
from .finding import Finding


def fenced(text: str, language: str = "text") -> str:
    """A code block that `text` cannot end early."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def plain(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|#&~$@]|(?<!\w)_)", r"\\\1", " ".join(str(text).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(plain, row))} |" for row in (header, ["---"] * len(header), *rows))


def write_up(record: Finding, system: System, title: str, script: str, *, users_own: bool = False) -> str:
    evidence = record.evidence
    setting = record.environment
    parts = [f"# {plain(title)}"]
    if users_own:
        parts.append("> **Private.** This holds part of your own model or script. Read it before you share it.")
    if premise := setting.options.get("what-if"):
        parts.append(f"> **A what-if, and no defect of {system.title}.** It supposes that {plain(premise)}.")
    elif record.blame == "input":
        parts.append(f"> The fault is in your own code, not in {system.title}.")
    if record.private and record.kind == "out-of-bounds" and system.security_contact:
        parts.append(
            f"> **Private.** This is an out-of-bounds access in {system.title}, which loads other people's input, and "
            f"no fix or public report is known. Send it to {system.security_contact}, not to a public tracker."
        )
    parts += ["## Describe the issue", f"Broken rule or cause: {plain(record.cause)}"]
    parts += ["Expected:", fenced(evidence.expected), "Observed:", fenced(evidence.observed)]
    parts += [
        "## To reproduce",
        f"This script showed the symptom in {evidence.reproduced} of {evidence.attempts} runs. "
        "It exits 1 for the symptom, 0 if the result is right, and 125 if it cannot tell.",
        fenced(script, "python"),
    ]
    if evidence.log:
        parts += ["## Output", fenced("\n".join(evidence.log))]
    fields = {**system.report_fields(setting.model_dump()), **setting.versions, **setting.options}
    if record.vector_bits:
        fields["CPU vectors"] = f"{record.vector_bits} bits. It may not show with another width."
    parts += ["## System information", table(("Field", "Value"), fields.items())]
    return "\n\n".join(parts) + "\n"
