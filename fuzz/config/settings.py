"""What a command is asked to do: `fencepost.toml`, and the flags that override it."""

import contextlib
import difflib
import shutil
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictInt

from .. import targets
from ..errors import BadInput, explain
from ..findings.files import FORMAT, read_text
from ..runner.environment import Environment
from ..target import Engine
from . import options

FILE = "fencepost.toml"
MAX_BYTES = 1 << 20
# Whoever gives one of these has replaced them all.
_ALTERNATIVES = (("time", "cases"), ("requirements", "requirement_files", "python"))

_Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]
_Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
_Count = Annotated[StrictInt, Field(ge=1)]


class Which(BaseModel):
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
        cleared = {
            x: type(self).model_fields[x].default for group in _ALTERNATIVES if changes.keys() & group for x in group
        }
        merged = {name: getattr(self, name) | changes[name] for name in ("env", "options") if name in changes}
        return self.model_copy(update={**cleared, **changes, **merged})

    def started(self, say: Callable[[str], None]) -> Environment:
        """Installs it first, if need be."""
        plain = self.model_dump(include={"requirements", "requirement_files", "python", "timeout", "memory"})
        return options.environment(**plain, env=[f"{k}={v}" for k, v in self.env.items()], chosen=self.options, say=say)


class Settings(Which):
    format: StrictInt = FORMAT
    targets: _Texts = []
    time: _Text | None = None
    cases: _Count | None = None
    seed: StrictInt | None = None
    jobs: Annotated[_Count, Field(le=1024)] | None = None
    shares: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}
    engine: Engine | None = None
    search: str | None = None
    no_coverage: StrictBool = False
    no_corpus: StrictBool = False
    out: str = "crashes"
    corpus: _Texts = []
    baseline: str | None = None
    cluster: str | None = None
    shard_time: _Text | None = None
    environment: str | None = None
    environments: dict[str, Which] = {}
    mute: dict[str, str] = {}  # for each ID, a reason or a link
    private: _Texts = []  # IDs that are private, whatever symptom a run happens to see

    @property
    def corpora(self) -> list[Path]:
        return [Path(each) for each in self.corpus]

    def other(self, name: str) -> Which:
        """A baseline or a build: one of `environments`, a Python, a requirements file, or a requirement.

        It has the same variables and limits, but not the systems' options, which may name the build under test.
        """
        shared = Which().overridden({"env": self.env, "timeout": self.timeout, "memory": self.memory})
        if name in self.environments:
            return shared.overridden(self.environments[name].model_dump(exclude_unset=True))
        path = Path(name) / "bin" / "python" if (Path(name) / "pyvenv.cfg").is_file() else Path(name)
        listed = path.suffix.lower() in (".txt", ".in")
        if (
            not listed
            and path.suffix != ".whl"
            and shutil.which(str(path))
            and ("/" in name or name.startswith("python"))
        ):
            return shared.overridden({"python": name if path == Path(name) else str(path)})
        if listed or (path.is_file() and not name.endswith((".whl", ".tar.gz", ".zip"))):
            return shared.overridden({"requirement_files": [name]})
        if name.startswith(("/", "./", "../")) and not path.exists():
            raise BadInput(f"{name}: no such Python, requirements file or wheel")
        return shared.overridden({"requirements": [name]})

    def started_baseline(self, say: Callable[[str], None]) -> Environment | None:
        return None if self.baseline is None else self.other(self.baseline).started(say)


def _require_known(keys: Collection[str], known: Collection[str], what: str, homes: Mapping[str, str] = {}) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key.lower().replace("_", "-"), known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(known) or 'there is none'}"
            raise BadInput(f"unknown {what} {key!r}: {homes.get(key, hint)}")


def _checked(table: Any, model: type[Which], folder: Path) -> Any:
    """The table with its paths made relative to the working folder. A value of a wrong type is left for the model."""
    if not isinstance(table, dict):
        return table
    own = [each.name for each in targets.options()]
    known = [each.alias or name for name, each in model.model_fields.items()]
    _require_known(table, known, "key", dict.fromkeys(own, "it belongs in the table [options]"))
    if isinstance(table.get("options"), dict):
        _require_known(table["options"], own, "option")

    def placed(value: Any, always: bool) -> Any:
        if isinstance(value, list):
            return [placed(each, always) for each in value]
        if not isinstance(value, str):
            return value
        with contextlib.suppress(OSError, RuntimeError):
            path = folder / Path(value).expanduser()
            if always or path.is_file() or ("/" in value and path.exists()):  # Else a program or a requirement.
                return str(path.absolute() if "/" in value and not always else path)
        return value

    table = table | {
        key: placed(table[key], True) for key in table.keys() & {"out", "search", "corpus", "with-requirements"}
    }
    table |= {key: placed(table[key], False) for key in table.keys() & {"with", "python", "baseline"}}
    if isinstance(table.get("options"), dict):
        table["options"] = {k: placed(v, False) if k in ("setup", "cc") else v for k, v in table["options"].items()}
    if isinstance(table.get("environments"), dict):
        table["environments"] = {name: _checked(each, Which, folder) for name, each in table["environments"].items()}
    return table


def read(path: Path) -> Settings:
    """A `fencepost.toml`, or the table `[tool.fencepost]` of a `pyproject.toml`."""
    text = read_text(path, MAX_BYTES, "configuration file")
    try:
        table = tomllib.loads(text)
        if path.name == "pyproject.toml" or list(table) == ["tool"]:
            table = table.get("tool", {}).get("fencepost", {})
        if type(version := table.get("format")) is int and version > FORMAT:
            raise BadInput(f"written in format {version}, and this fencepost reads up to {FORMAT}; upgrade it")
        settings = Settings.model_validate(_checked(table, Settings, path.parent))
        if settings.time is not None and settings.cases is not None:
            raise BadInput("give time or cases, not both")
        for name in (name for name, reason in settings.mute.items() if not reason.strip()):
            raise BadInput(f"mute.{name}: give a reason or a link")
        _require_known(settings.shares, [each.name for each in targets.select(())], "target")
    except (ValueError, RecursionError, AttributeError, BadInput) as error:
        raise BadInput(f"{path}: {explain(error)}") from None
    return settings


def _discovered() -> Settings:
    """Only the working folder is searched, since a configuration can name programs to run."""
    if Path(FILE).exists():
        return read(Path(FILE))
    project = Path("pyproject.toml")
    ours = project.is_file() and "tool.fencepost" in read_text(project, MAX_BYTES, "configuration file")
    return read(project) if ours else Settings()


def settle(flags: Mapping[str, Any], config: Path | None = None, *, no_config: bool = False) -> Settings:
    """`flags` are those that were given, by their fields' names."""
    if "time" in flags and "cases" in flags:
        raise BadInput("give --time or --cases, not both")
    settings = read(config) if config else Settings() if no_config else _discovered()
    if (name := flags.get("environment", settings.environment)) is not None:
        _require_known([name], settings.environments, "environment")
        settings = settings.overridden(settings.environments[name].model_dump(exclude_unset=True))
    return settings.overridden(flags)
