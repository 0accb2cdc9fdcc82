"""What the targets that generate Triton kernels share: the user's own pass, the stored form, and blaming a pass."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ...target import Facts, Probe, Target
from ...verdicts import Failure
from .. import plain
from . import builds
from .judging import CHANGED

C = TypeVar("C", bound=builds.Compilation)

_OWN = ("rewrite", "setup")
_NOT_GIVEN = "?"  # A stored case says that it needs the user's pass. What to run only ever comes from the command line.


def _changed(case: Any, **fields: object) -> Any:
    return replace(case, **fields)


class CompilingTarget(Target[C]):
    case_type: type
    signs_early = True

    def configure(self, case: C, options: Mapping[str, str]) -> C:
        given = {name: options[name] for name in _OWN if name in options}
        return _changed(case, **given | ({"setup": str(Path(given["setup"]).absolute())} if "setup" in given else {}))

    def must_count(self, options: Mapping[str, str]) -> str | None:
        return CHANGED if any(name in options for name in _OWN) else None

    def settings(self, case: C) -> Mapping[str, str]:
        own = {
            f"needs {name}": "given" if value != _NOT_GIVEN else "" for name in _OWN if (value := getattr(case, name))
        }
        return {"warps": str(case.warps), "stages": str(case.stages), **own}

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        if "setup" in settings and not Path(settings["setup"]).is_file():
            return f"--setup {settings['setup']}: no such file"
        missing = [name for name in _OWN if settings.get(f"needs {name}") == ""]
        return f"it was found with your own pass: give --{missing[0]} again" if missing else None

    def encode(self, case: C) -> Any:
        return plain.encode(_changed(case, **{name: _NOT_GIVEN for name in _OWN if getattr(case, name)}))

    def decode(self, data: Any) -> C:
        case = plain.decode(self.case_type, data)
        if case.without or any(getattr(case, name) not in (None, _NOT_GIVEN) for name in _OWN):
            raise ValueError("a stored case has all passes on, and names no command or file to run")
        return case

    def is_tiny(self, case: C) -> bool:
        return True  # Each of Hypothesis's attempts would cost a compilation, and few of them would be near the case.

    def guilty(self, case: C, failure: Failure, probe: Probe[C], backend: str = "cuda") -> str:
        """The first pass whose absence cures the failure, or else the stage."""
        in_ttir = failure.kind == "unsound-rewrite"
        for suspect in builds.suspects(case, backend):
            without = _changed(case, without=suspect)
            if (not probe.fails(without)) if in_ttir or suspect in _OWN else probe.passes(without):
                return builds.pass_name(suspect)
        return (
            failure.outcome.message.partition(":")[0]
            if failure.outcome.status == "refused"
            else "ttir"
            if in_ttir
            else "lowering"
        )
