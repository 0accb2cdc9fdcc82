"""What `--only` picks among the subjects of a run's targets."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..target import Subject


def _spellings(subject: Subject) -> set[str]:
    return {name.casefold() for name in (subject.name, *subject.aliases)}


@dataclass(frozen=True)
class Picked:
    """The subjects of one target that were asked for."""

    subjects: tuple[Subject, ...]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(subject.name for subject in self.subjects))

    def is_among(self, names: Iterable[str]) -> bool:
        """Whether one of them is among these names, such as the subject of a stored finding."""
        given = {name.casefold() for name in names}
        return any(given & _spellings(subject) for subject in self.subjects)


def pick(only: Sequence[str], offered: Mapping[str, Sequence[Subject]]) -> dict[str, Picked]:
    """By target, as `offered` is. A target that has none of the names is left out."""
    wanted = {name.casefold() for name in only}
    picked = {}
    for target, subjects in offered.items():
        if matches := tuple(subject for subject in subjects if wanted & _spellings(subject)):
            picked[target] = Picked(matches)
    return picked


def unknown_name(only: Sequence[str], offered: Mapping[str, Sequence[Subject]]) -> str | None:
    """What to tell the user of the first name that no target has, if there is one."""
    known = {
        name.casefold(): name
        for subjects in offered.values()
        for subject in subjects
        for name in (*subject.aliases, subject.name)
    }
    for name in only:
        if name.casefold() not in known:
            problem = f"--only {name}: no such operator, pass or construct in {', '.join(offered)}"
            if close := difflib.get_close_matches(name.casefold(), known, 1):
                return f"{problem}; did you mean {known[close[0]]}?"
            return f"{problem}; `fencepost targets --operators` lists them"
    return None
