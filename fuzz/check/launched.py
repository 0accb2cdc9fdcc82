"""What became of each launch, and of all of them together: how much was judged, and why the rest was not."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from ..verdicts import Verdict
from ..worker.launch_messages import Described
from .wording import counted

_WHOSE = {"input": "your kernel", "system": "the compiler"}
_MOST_REASONS = 5  # in the last line
_MOST_ALIKE = 3  # lines


@dataclass(frozen=True)
class Launched:
    """`sampled` is how many programs were judged, if not all were. `gaps` say what was not checked of the others."""

    kernel: str
    grid: tuple[int, ...]
    verdict: Verdict
    sampled: int | None = None
    gaps: tuple[str, ...] = ()
    compared: int = 0  # elements
    incomplete: bool = False  # The script went on with outputs that a GPU would not have left.
    described: Described | None = field(default=None, compare=False, repr=False)

    @property
    def name(self) -> str:
        return f"{self.kernel}{list(self.grid)}"

    @property
    def finding(self) -> str:
        return f"{self.name}: {self._reason}"

    @property
    def _reason(self) -> str:
        failure = self.verdict.failure
        if failure is None:
            return self.verdict.reason
        return f"{self.verdict.reason} in {_WHOSE[failure.blame]}: {failure.observed}"

    def __str__(self) -> str:
        verdict = self.verdict
        notes = []
        if self.sampled is not None:
            notes.append(f"sampled: {self.sampled} of {math.prod(self.grid)} blocks were judged")
        if verdict.result == "pass":
            notes += self.gaps
            if self.incomplete:
                notes.append("its outputs are incomplete")
        line = f"{verdict.result:12} {self.name}"
        if notes:
            line += f" ({'; '.join(notes)})"
        return f"{line}: {self._reason}" if verdict.reason else line


class Lines:
    """A line for each launch, until a kernel has ended alike a few times. Then one at each power of ten."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._alike: Counter[tuple[object, ...]] = Counter()

    def add(self, launch: Launched) -> None:
        verdict = launch.verdict
        key = (launch.kernel, verdict.result, verdict.failure and (verdict.failure.kind, verdict.failure.detail))
        self._alike[key] += 1
        count = self._alike[key]
        if count <= _MOST_ALIKE:
            self._say(str(launch))
        elif str(count).rstrip("0") == "1":
            self._say(f"{verdict.result:12} {launch.kernel}: {count:,} launches so far")


@dataclass
class Extent:
    """A launch that repeats an earlier one, with the same contents, counts only among the `repeats`."""

    launches: int = 0
    in_full: int = 0
    sampled: int = 0
    elements: int = 0  # that the compiled code wrote, and that were compared with the kernel's meaning
    repeats: int = 0
    unjudged: Counter[str] = field(default_factory=Counter)  # launches, by reason
    partly: Counter[str] = field(default_factory=Counter)  # launches that passed, by what was not checked of them

    def count(self, launch: Launched) -> None:
        self.launches += 1
        self.elements += launch.compared
        if not launch.verdict.is_judged:
            self.unjudged[launch.verdict.reason] += 1
        elif launch.sampled is None:
            self.in_full += 1
        else:
            self.sampled += 1
        if launch.verdict.result == "pass" and launch.gaps:
            self.partly[launch.gaps[0]] += 1

    def add(self, other: "Extent") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"unjudged": dict(self.unjudged), "partly": dict(self.partly)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**{**data, "unjudged": Counter(data["unjudged"]), "partly": Counter(data["partly"])})

    @property
    def judged(self) -> int:
        return self.in_full + self.sampled

    @property
    def counts(self) -> dict[str, int]:
        return {
            "launches judged in full": self.in_full,
            "sampled launches": self.sampled,
            "repeated launches": self.repeats,
            "elements compared": self.elements,
        }

    @property
    def gaps(self) -> list[str]:
        if not self.launches:
            return ["anything (no Triton kernel was launched)"]
        return [*_listed(self.unjudged, ""), *_listed(self.partly, "part of ")]

    def __str__(self) -> str:
        line = (
            f"judged {self.judged:,} of {_launches(self.launches)} ({self.in_full:,} in full, {self.sampled:,} sampled)"
        )
        if self.repeats:
            line += f", not counting {counted(self.repeats, 'repeat')},"
        line += f" and compared {counted(self.elements, 'element')}"
        return f"{line}; not judged: {'; '.join(self.gaps)}" if self.gaps else line


def _launches(count: int) -> str:
    return counted(count, "launch", "launches")


def _listed(reasons: Counter[str], prefix: str) -> list[str]:
    commonest = reasons.most_common(_MOST_REASONS)
    listed = [f"{prefix}{_launches(count)} ({reason})" for reason, count in commonest]
    if others := reasons.total() - sum(count for _, count in commonest):
        listed.append(f"{prefix}{_launches(others)} for {counted(len(reasons) - len(commonest), 'other reason')}")
    return listed
