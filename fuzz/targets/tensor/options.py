"""The system's own settings in a tensor Case."""

from collections.abc import Mapping
from dataclasses import replace

from ....oracles.tensor import Case


def with_options(case: Case, **options: str) -> Case:
    return replace(case, options={**case.options, **options})


class Choices(dict[str, tuple[str, ...]]):
    """The values of each option, simplest first. That one is also the default.

    `others` are the options that a case may also have, whose values their target checks.
    """

    def __init__(self, choices: Mapping[str, tuple[str, ...]], others: tuple[str, ...] = ()) -> None:
        super().__init__(choices)
        self._known = (*choices, *others)

    def of(self, case: Case, name: str) -> str:
        return case.options.get(name, self[name][0])

    def ranks(self, case: Case) -> list[int]:
        """For the order of "simpler"."""
        return [allowed.index(self.of(case, name)) for name, allowed in self.items()]

    def fault(self, case: Case) -> str | None:
        for name in case.options:
            if name not in self._known:
                return f"there is no option {name!r}: the options are {', '.join(self._known)}"
        for name, allowed in self.items():
            if self.of(case, name) not in allowed:
                return f"option {name} must be one of {', '.join(allowed)}"
        return None
