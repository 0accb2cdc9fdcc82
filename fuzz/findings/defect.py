"""What a finding and a corpus entry both say of their defect."""

import dataclasses
import operator
from typing import Any

from pydantic import Field, PositiveInt, field_serializer, model_validator

from ..clues import Clues
from ..identity import Signature
from ..severity import Severity
from ..verdicts import Kind
from . import files, migrations
from .files import omitted_if_none

_NOT_STORED = ("tentative", "sites_vary", "formerly")  # These clues are of use only while it is being triaged.


class Defect(files.Stored):
    id: files.Id
    aliases: list[files.Id] = []  # its earlier IDs
    target: str
    kind: Kind
    severity: Severity = "low"
    subject: list[str]
    cause: str
    backend: str = ""
    clues: Clues | None = omitted_if_none()  # None if its target offers none, and in the first release
    private: bool = False
    users_own: bool = Field(default=False, exclude_if=operator.not_)  # It holds part of the user's model or script.
    vector_bits: PositiveInt | None = omitted_if_none()  # the width of the CPU's vectors, if it may matter

    @field_serializer("clues", when_used="unless-none")
    def _known_clues(self, clues: Clues) -> dict[str, Any]:
        known = {name: clue for name, clue in dataclasses.asdict(clues).items() if clue and name not in _NOT_STORED}
        return {name: list(clue) if isinstance(clue, tuple) else clue for name, clue in known.items()}

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, data: Any) -> Any:
        return migrations.with_later_keys(data, cls) if isinstance(data, dict) else data

    @property
    def names(self) -> list[str]:
        return [self.id, *self.aliases]

    @property
    def signature(self) -> Signature:
        return Signature(self.id, tuple(self.subject), self.cause, self.backend, self.clues)
