"""What a command is asked to do. `file.py` reads it from `fencepost.toml`, and flags override that."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictInt

from ..errors import BadInput
from ..findings.corpus import DEFAULT, MARKER
from ..findings.files import FORMAT
from ..runner.environment import Environment
from ..severity import Severity
from ..target import Engine
from . import options, units

DEFAULT_TIME = "1m"

# Whoever gives one of these has replaced them all.
_ALTERNATIVES = (("time", "cases"), ("requirements", "requirement_files", "python"))
_MERGED = ("env", "options")
_ARCHIVES = (".whl", ".tar.gz", ".zip")

_Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]
_Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
_Count = Annotated[StrictInt, Field(ge=1)]


class SystemSettings(BaseModel):
    """Which system to test. The keys are spelled as the flags are."""

    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=lambda name: name.replace("_", "-"))

    requirements: _Texts = Field(default=[], alias="with")
    requirement_files: _Texts = Field(default=[], alias="with-requirements")
    python: str | None = None
    env: dict[str, _Text] = {}
    timeout: _Text | None = None
    memory: _Text | None = None
    options: dict[str, _Text] = {}  # the systems' own, such as provider

    def overridden(self, changes: Mapping[str, Any]) -> Self:
        update: dict[str, Any] = {}
        for group in _ALTERNATIVES:
            if changes.keys() & group:
                update |= {name: type(self).model_fields[name].default for name in group}
        for name, value in changes.items():
            update[name] = getattr(self, name) | value if name in _MERGED else value
        return self.model_copy(update=update)

    def installed(self, say: Callable[[str], None]) -> Environment:
        """The environment to run it in, built first if need be."""
        return options.environment(
            requirements=self.requirements,
            requirement_files=self.requirement_files,
            python=self.python,
            env=[f"{name}={value}" for name, value in self.env.items()],
            timeout=self.timeout,
            memory=self.memory,
            chosen=self.options,
            say=say,
        )


class Settings(SystemSettings):
    format: StrictInt = FORMAT
    targets: _Texts = []
    only: _Texts = []  # each a name, or several with commas between
    time: _Text | None = None
    cases: _Count | None = None
    seed: StrictInt | None = None
    jobs: Annotated[_Count, Field(le=1024)] | None = None
    shares: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}
    engine: Engine | None = None
    search: str | None = None
    no_coverage: StrictBool = False
    no_corpus: StrictBool = False
    all_triggers: StrictBool = False
    out: str = "crashes"
    corpus: _Texts = []
    baseline: str | None = None
    fail_on: Severity = "low"  # A milder finding does not fail a command.
    cluster: str | None = None
    shard_time: _Text | None = None
    environment: str | None = None
    environments: dict[str, SystemSettings] = {}
    mute: dict[str, str] = {}  # for each ID, a reason or a link
    private: _Texts = []  # IDs that are private, whatever symptom a run happens to see

    @property
    def corpora(self) -> list[Path]:
        if not self.corpus and (DEFAULT / MARKER).is_file():
            return [DEFAULT]
        return [Path(folder) for folder in self.corpus]

    @property
    def seconds(self) -> float | None:
        """Of a run; None if it is bounded by cases."""
        if self.cases:
            return None
        return units.duration(DEFAULT_TIME if self.time is None else self.time, "--time")

    @property
    def only_names(self) -> tuple[str, ...]:
        names = [name.strip() for listed in self.only for name in listed.split(",")]
        if self.only and not any(names):
            raise BadInput("--only needs a name: `fencepost targets --operators` lists them")
        return tuple(filter(None, names))

    @property
    def search_folder(self) -> Path | None:
        """None with `only`: a narrowed strategy reads the stored choices otherwise, and so they would be dropped."""
        if self.no_corpus or self.only:
            return None
        return Path(self.search) if self.search else Path(self.out, ".search")

    def other(self, name: str) -> SystemSettings:
        """A baseline or a build: one of `environments`, a Python, a requirements file, or a requirement.

        It has the same variables and limits, but not the systems' options, which may name the build under test.
        """
        shared = SystemSettings(env=self.env, timeout=self.timeout, memory=self.memory)
        if name in self.environments:
            return shared.overridden(self.environments[name].model_dump(exclude_unset=True))
        return shared.overridden(_meaning_of(name))

    def installed_baseline(self, say: Callable[[str], None]) -> Environment | None:
        return None if self.baseline is None else self.other(self.baseline).installed(say)


def _meaning_of(name: str) -> dict[str, Any]:
    """The setting that a Python, a virtual environment, a requirements file or a requirement stands for."""
    path = Path(name)
    if (path / "pyvenv.cfg").is_file():
        return {"python": str(path / "bin" / "python")}
    if path.suffix.lower() in (".txt", ".in"):
        return {"requirement_files": [name]}
    # A bare name may be both a program and a package, so only that of a Python counts as a program.
    if path.suffix != ".whl" and shutil.which(name) and ("/" in name or name.startswith("python")):
        return {"python": name}
    if path.is_file() and not name.endswith(_ARCHIVES):
        return {"requirement_files": [name]}
    if name.startswith(("/", "./", "../")) and not path.exists():
        raise BadInput(f"{name}: no such Python, requirements file or wheel")
    return {"requirements": [name]}
