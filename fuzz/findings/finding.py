"""`finding.json`."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_serializer

from ..errors import BadInput
from ..verdicts import Kind, Place
from . import files, migrations
from .defect import Defect
from .files import omitted_if_none

NAME = "finding.json"

_FileName = Annotated[str, Field(pattern=r"^\.*[^./][^/]*$")]  # Not a path, nor "..": it is read within the folder.


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class Evidence(_Part):
    expected: str
    observed: str
    stage: str | None = omitted_if_none()  # None in a finding of the first release
    place: Place | None = omitted_if_none()
    log: list[str] = []
    reproduced: int  # runs of repro.py that showed the symptom
    attempts: int

    @field_serializer("place", when_used="unless-none")
    def _known_parts(self, place: Place) -> dict[str, Any]:
        return {name: part for name, part in dataclasses.asdict(place).items() if part not in (None, "")}


class Setting(_Part):
    """Where a finding was made."""

    system: str
    release: str
    commit: str | None = None
    versions: dict[str, str] = {}
    platform: str = ""
    provider: str | None = None
    options: dict[str, Any] = {}


class Releases(_Part):
    """What `bisect` saw. The first two name a release, or one of the user's builds."""

    first_failing: str
    first_fixed: str | None = None
    fails: list[str] = []
    passes: list[str] = []


class Trigger(_Part):
    """A further case with the same defect."""

    target: str
    kind: Kind
    subject: list[str]
    features: list[str] = []  # its boundary classes
    release: str
    input_set: NonNegativeInt = 0  # the one that failed
    case: Any


class Finding(Defect):
    title: str | None = omitted_if_none()  # None in the first release
    blame: Literal["system", "input"] = "system"
    private: bool  # pyright: ignore[reportGeneralTypeIssues]
    environment: Setting
    evidence: Evidence
    releases: Releases | None = omitted_if_none()
    reproducer: list[_FileName] | None = omitted_if_none()  # its files and folders; None in the first release
    case: Any
    triggers: list[Trigger] = []

    @property
    def place(self) -> Place | None:
        if self.evidence.stage is None:
            return migrations.place_in_first_release(self.evidence.observed)
        return self.evidence.place

    @property
    def reproducer_files(self) -> Sequence[str]:
        return migrations.FIRST_RELEASE_FILES if self.reproducer is None else self.reproducer

    @property
    def build(self) -> tuple[str, str | None]:
        return self.environment.release, self.environment.commit

    def as_trigger(self) -> Trigger:
        release = self.environment.release
        return Trigger(target=self.target, kind=self.kind, subject=self.subject, release=release, case=self.case)

    def with_case_of(self, trigger: Trigger) -> "Finding":
        return self.model_copy(update={"target": trigger.target, "case": trigger.case})

    def as_json(self) -> bytes:
        return files.to_json(self.model_dump())


def locate(path: Path) -> Path | None:
    """The `finding.json` that `path` is or holds."""
    if path.name == NAME:
        return path
    if (path / NAME).exists() or (path / "repro.py").exists():
        return path / NAME
    return None


def renamed(path: Path) -> Path:
    """If there is no such folder, the one beside it whose finding has had that ID."""
    if not path.exists() and path.parent.is_dir():
        for other in sorted(path.parent.glob(f"*/{NAME}")):
            with contextlib.suppress(BadInput):
                if path.name in load(other).aliases:
                    return other.parent
    return path


def load(path: Path) -> Finding:
    return files.read(locate(path) or path / NAME, Finding, "finding")
