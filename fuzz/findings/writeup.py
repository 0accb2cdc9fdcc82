"""`report.md`: a draft for the vendor's tracker."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import targets
from ..clues import Clues
from ..target import System, Target
from .finding import Finding

NAME = "report.md"

_PRIVATE_MARK = "> **Private.**"
_PRIVATE = f"{_PRIVATE_MARK} Do not send this to a public tracker."
_DEATHS = ("out-of-bounds", "crash")


def fenced(text: str, language: str = "text") -> str:
    """A code block that `text` cannot end early."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def plain(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|#&~$@]|(?<!\w)_)", r"\\\1", " ".join(str(text).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(plain, row))} |" for row in (header, ["---"] * len(header), *rows))


def report_for(folder: Path, record: Finding) -> str:
    """A finding of the first release, or of a target that is not installed, keeps the report that it has."""
    target = targets.every().get(record.target)
    if target and record.title:
        return _write_up(record, target, _text_of(folder / "repro.py"))
    report = _text_of(folder / NAME)
    return f"{_PRIVATE}\n\n{report}" if record.private and _PRIVATE_MARK not in report else report


def _text_of(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _write_up(record: Finding, target: Target[Any], script: str) -> str:
    evidence = record.evidence
    parts = [f"# {plain(record.title)}", *_notices(record, target.system)]
    parts += ["## Describe the issue", "Expected:", fenced(evidence.expected), "Observed:", fenced(evidence.observed)]
    if record.clues and record.clues.grouped:
        members = {*record.clues.also, *(name for trigger in record.triggers for name in trigger.subject)}
        listed = plain(", ".join(sorted(members.difference(record.clues.subject))))
        parts += ["## Operators", f"The script shows one of these, and `finding.json` has a case of each: {listed}."]
    parts += ["## Releases", _releases(record)]
    parts += [
        "## To reproduce",
        "The script exits 1 for the symptom, 0 if the result is right, and 125 if it cannot tell.",
        fenced(script, "python"),
    ]
    if evidence.log:
        parts += ["## Output", fenced("\n".join(evidence.log))]
    parts += ["## Why we are sure", "\n".join(f"- {reason}" for reason in _reasons(record, target))]
    setting = record.environment
    fields = {**target.system.report_fields(setting.model_dump()), **setting.versions, **setting.options}
    if record.vector_bits:
        fields["CPU vectors"] = f"{record.vector_bits} bits. It may not show with another width."
    parts += ["## System information", table(("Field", "Value"), fields.items())]
    return "\n\n".join(parts) + "\n"


def _notices(record: Finding, system: System) -> Iterator[str]:
    if record.users_own:
        yield f"{_PRIVATE_MARK} This holds part of your own model or script. Read it before you share it."
    if premise := record.environment.options.get("what-if"):
        yield f"> **A what-if, and no defect of {system.title}.** It supposes that {plain(premise)}."
    elif record.blame == "input":
        yield f"> The fault is in your own code, not in {system.title}."
    may_be_memory_error = record.kind in (*_DEATHS, "accepted-invalid") or bool(record.clues and record.clues.rule)
    if record.private and system.security_contact and may_be_memory_error:
        yield (
            f"{_PRIVATE_MARK} This may be a memory error in {system.title}, which loads other people's input, and no "
            f"fix or public report is known. Send it to {system.security_contact}, not to a public tracker."
        )
    elif record.private and not record.users_own:
        yield _PRIVATE


def _releases(record: Finding) -> str:
    seen = f"Found in {plain(record.environment.release)}."
    bisected = record.releases
    if bisected is None:
        return f"{seen} The script has not been run on others."
    fixed = f"is fixed in {plain(Path(bisected.first_fixed).name)}" if bisected.first_fixed else "no later one passes"
    rows = [("Fails", ", ".join(bisected.fails)), ("Passes", ", ".join(bisected.passes) or "none")]
    summary = (
        f"{seen} Of the releases tried, it first fails in {plain(Path(bisected.first_failing).name)}, and {fixed}."
    )
    return f"{summary}\n\n{table(('Result', 'Releases'), rows)}"


def _reasons(record: Finding, target: Target[Any]) -> Iterator[str]:
    clues = record.clues or Clues()
    if record.kind in _DEATHS and record.evidence.stage != "proof" and record.blame == "system":
        yield "No input may do this, whether it is valid or not: the worst that is allowed is a clean error."
    if clues.rule or record.kind not in _DEATHS:
        yield f"What is expected comes from {plain(target.oracle)}."
    if clues.rule:
        yield f"The input breaks the rule {plain(clues.rule)}."
    if clues.guilty_pass:
        yield f"Running it with and without each suspect points to {plain(clues.guilty_pass)}."
    if features := [feature for feature in clues.features if feature != record.kind]:
        yield f"What it depends on: {plain(', '.join(features))}."
    if clues.operand:
        yield f"The operand at fault: {plain(clues.operand)}."
    elif not clues.rule and not clues.features and not clues.guilty_pass:
        yield f"Reduced as far as it would go, the cause reads: {plain(record.cause)}."
    evidence = record.evidence
    yield f"In a fresh process, the script showed the symptom in {evidence.reproduced} of {evidence.attempts} runs."
