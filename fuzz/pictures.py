"""What a target can offer the report, to show a finding at a glance. Plain data: the report draws it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..oracles.checked import Overflow

__all__ = ["Lane", "LaneMap", "Overflow", "Picture", "Segments"]

Lane: TypeAlias = Literal["on", "off", "touched", "wrong"]  # `touched`: off, and accessed all the same


@dataclass(frozen=True)
class LaneMap:
    """A row for each access to the buffer at fault: its label, and what each lane did."""

    rows: tuple[tuple[str, tuple[Lane, ...]], ...]
    note: str = ""


@dataclass(frozen=True)
class Segments:
    """An axis, and the sizes that it is to be cut into."""

    extent: int
    sizes: tuple[int, ...]


Picture: TypeAlias = LaneMap | Segments | Overflow
