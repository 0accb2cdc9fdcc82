"""`finding.json`."""

import fnmatch
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

from ..verdicts import Kind
from . import files

NAME = "finding.json"
Status: TypeAlias = Literal["known", "regressed", "new", "muted", "preexisting"]
NEWS: tuple[Status, ...] = ("new", "regressed")  # These fail a run.

_LOG_LINES = 60
_INTERPRETER = ("libffi", "_ctypes", "libpython", "python")  # Stack frames of the worker's own fault handler.


class Evidence(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)

    expected: str
    observed: str
    log: list[str] = []
    reproduced: int  # runs of repro.py that showed the symptom
    attempts: int


class Setting(BaseModel):
    """Where a finding was made."""

    model_config = ConfigDict(extra="allow", frozen=True)

    system: str
    release: str
    commit: str | None = None
    versions: dict[str, str] = {}
    platform: str = ""
    provider: str | None = None
    options: dict[str, Any] = {}


class Releases(BaseModel):
    """What `bisect` saw. The first two name a release, or one of the user's builds."""

    model_config = ConfigDict(extra="allow", frozen=True)

    first_failing: str
    first_fixed: str | None = None
    fails: list[str] = []
    passes: list[str] = []


class Finding(files.Stored):
    id: files.Id
    target: str
    kind: Kind
    subject: list[str]
    cause: str
    backend: str = ""
    blame: Literal["system", "input"] = "system"
    private: bool
    environment: Setting
    evidence: Evidence
    releases: Releases | None = None
    case: Any

    def as_json(self) -> bytes:
        return files.to_json(self.model_dump(exclude=None if self.releases else {"releases"}))


def reason_to_mute(id_: str, muted: Mapping[str, str], *, known: bool) -> str:
    """Empty if it is not muted. A pattern does not mute what the corpus knows by name, whose regression must show."""
    patterns = () if known else (reason for pattern, reason in muted.items() if fnmatch.fnmatchcase(id_, pattern))
    return muted.get(id_) or next(iter(patterns), "")


def locate(path: Path) -> Path | None:
    """The `finding.json` that `path` is or holds."""
    if path.name == NAME:
        return path
    return path / NAME if (path / NAME).exists() or (path / "repro.py").exists() else None


def load(path: Path) -> Finding:
    return files.read(locate(path) or path / NAME, Finding, "finding")


def tidy_log(log: str) -> list[str]:
    """The lines that matter, without this machine's folders or the addresses that change with every run."""
    lines = [re.sub(r"(?<![\w.])/(?:[^\s/()]+/)+|\[0x[0-9a-f]+\]$", "", line).rstrip() for line in log.splitlines()]
    lines = [re.sub(r"\x1b\[[0-9;]*m", "", line) for line in lines]
    lines = [line[:300] for line in lines if line and not line.startswith(_INTERPRETER)]
    start = next((i for i, line in enumerate(lines) if "Sanitizer" in line), max(0, len(lines) - _LOG_LINES))
    return lines[start : start + _LOG_LINES]
