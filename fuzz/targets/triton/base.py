"""What the targets that generate Triton kernels share: the user's own pass, the stored form, and blaming a pass."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ...target import Facts, Probe, Target
from ...verdicts import Failure, Stage
from .. import plain
from . import builds
from .builds import OWN_PASSES
from .judging import CHANGED

C = TypeVar("C", bound=builds.Compilation)

LOWERING = "lowering"  # what is blamed when no pass is
_NOT_GIVEN = "?"  # A stored case says that it needs the user's pass. What to run only ever comes from the command line.


def _changed(case: Any, **fields: object) -> Any:
    return replace(case, **fields)


class CompilingTarget(Target[C]):
    case_type: type
    signs_early = True

    def configure(self, case: C, options: Mapping[str, str]) -> C:
        given = {name: options[name] for name in OWN_PASSES if name in options}
        if "setup" in given:
            given["setup"] = str(Path(given["setup"]).absolute())
        return _changed(case, **given)

    def must_count(self, options: Mapping[str, str]) -> str | None:
        return CHANGED if any(name in options for name in OWN_PASSES) else None

    def settings(self, case: C) -> Mapping[str, str]:
        settings = {"warps": str(case.warps), "stages": str(case.stages)}
        for name, value in builds.own_passes(case).items():
            settings[f"needs {name}"] = "" if value == _NOT_GIVEN else "given"
        return settings

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        if "setup" in settings and not Path(settings["setup"]).is_file():
            return f"--setup {settings['setup']}: no such file"
        for name in OWN_PASSES:
            if settings.get(f"needs {name}") == "":
                return f"it was found with your own pass: give --{name} again"
        return None

    def encode(self, case: C) -> Any:
        return plain.encode(_changed(case, **dict.fromkeys(builds.own_passes(case), _NOT_GIVEN)))

    def decode(self, data: Any) -> C:
        case = plain.decode(self.case_type, data)
        if case.without or any(getattr(case, name) not in (None, _NOT_GIVEN) for name in OWN_PASSES):
            raise ValueError("a stored case has all passes on, and names no command or file to run")
        return case

    def is_tiny(self, case: C) -> bool:
        return True  # Each lowered choice would cost a compilation, and few of them would be near the case.

    def may_act(self, pass_name: str, case: C) -> bool:
        """False if the pass can have no work in this kernel, which saves a compilation."""
        return True

    def guilty(self, case: C, failure: Failure, probe: Probe[C], backend: str = "cuda") -> str:
        """The first pass whose absence cures the failure, or else the stage."""
        in_ttir = failure.stage is Stage.PROOF
        for suspect in builds.suspects(case, backend):
            if not self.may_act(builds.pass_name(suspect), case):
                continue
            without = _changed(case, without=suspect)
            if in_ttir or suspect in OWN_PASSES:
                cured = not probe.fails(without)
            else:
                cured = probe.passes(without)
            if cured:
                return builds.pass_name(suspect)
        if failure.outcome.status == "refused":
            return failure.outcome.step
        return "ttir" if in_ttir else LOWERING
