"""What an oracle says of one input set."""

from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

from .checked import Overflow

__all__ = ["Expectation", "Huge", "Rejects", "Returns", "Undecided", "Unspecified"]

T = TypeVar("T")


@dataclass(frozen=True)
class Returns(Generic[T]):
    """These values; or a clean error, if `may_refuse` gives the reason why that is left to the implementation."""

    values: T
    may_refuse: str | None = None


@dataclass(frozen=True)
class Huge:
    """Valid, but too large to compute: a clean error, or a first result of this shape."""

    shape: tuple[int, ...]


@dataclass(frozen=True)
class Rejects:
    """Invalid: only a clean error is right."""

    rule: str
    overflow: Overflow | None = field(default=None, compare=False, repr=False)  # the step, if a size does not fit


@dataclass(frozen=True)
class Unspecified:
    """The spec is silent or ambiguous: anything but a crash."""

    reason: str


@dataclass(frozen=True)
class Undecided:
    """The oracle cannot say. A crash is still a defect, and nothing else counts as a pass."""

    reason: str


Expectation: TypeAlias = Returns[T] | Huge | Rejects | Unspecified | Undecided
