"""Finding and reading `fencepost.toml`, and the `fencepost.local.toml` that lies over it."""

import contextlib
import difflib
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from .. import targets
from ..errors import BadInput, explain
from ..findings.files import FORMAT, read_text
from .settings import Settings, SystemSettings

NAME = "fencepost.toml"
LOCAL_NAME = "fencepost.local.toml"  # For what stays out of version control, such as the IDs of private defects.
MAX_BYTES = 1 << 20

_PATH_KEYS = ("out", "search", "corpus", "with-requirements")
_PATH_OR_NAME_KEYS = ("with", "python", "baseline")


def settle(flags: Mapping[str, Any], config: Path | None = None, *, no_config: bool = False) -> Settings:
    """The configuration under the `flags` that were given, by their fields' names."""
    if "time" in flags and "cases" in flags:
        raise BadInput("give --time or --cases, not both")
    if config:
        settings = read(config)
    else:
        settings = Settings() if no_config else _discovered()
    local = (config.parent if config else Path()) / LOCAL_NAME
    if not no_config and local.exists():
        settings = _overlaid(settings, read(local))
    name = flags.get("environment", settings.environment)
    if name is not None:
        _require_known([name], settings.environments, "environment")
        settings = settings.overridden(settings.environments[name].model_dump(exclude_unset=True))
    return settings.overridden(flags)


def _discovered() -> Settings:
    """Only the working folder is searched, since a configuration can name programs to run."""
    if Path(NAME).exists():
        return read(Path(NAME))
    project = Path("pyproject.toml")
    if project.is_file() and "tool.fencepost" in read_text(project, MAX_BYTES, "configuration file"):
        return read(project)
    return Settings()


def _overlaid(main: Settings, local: Settings) -> Settings:
    """Tables and `private` are added to. Any other key replaces the main file's, as a flag would."""
    changes = {name: getattr(local, name) for name in local.model_fields_set}
    changes["private"] = list(dict.fromkeys([*main.private, *local.private]))
    changes["mute"] = main.mute | local.mute
    changes["shares"] = main.shares | local.shares
    changes["environments"] = main.environments | {
        name: main.environments.get(name, SystemSettings()).overridden(system.model_dump(exclude_unset=True))
        for name, system in local.environments.items()
    }
    return main.overridden(changes)


def read(path: Path) -> Settings:
    """A `fencepost.toml`, or the table `[tool.fencepost]` of a `pyproject.toml`."""
    text = read_text(path, MAX_BYTES, "configuration file")
    try:
        table = tomllib.loads(text)
        if path.name == "pyproject.toml" or list(table) == ["tool"]:
            table = table.get("tool", {}).get("fencepost", {})
        version = table.get("format")
        if type(version) is int and version > FORMAT:
            raise BadInput(f"written in format {version}, and this fencepost reads up to {FORMAT}; upgrade it")
        settings = Settings.model_validate(_prepared(table, Settings, path.parent))
        _require_consistent(settings)
    except (ValueError, RecursionError, AttributeError, BadInput) as error:
        raise BadInput(f"{path}: {explain(error)}") from None
    return settings


def _require_consistent(settings: Settings) -> None:
    if settings.time is not None and settings.cases is not None:
        raise BadInput("give time or cases, not both")
    for id_, reason in settings.mute.items():
        if not reason.strip():
            raise BadInput(f"mute.{id_}: give a reason or a link")
    _require_known(settings.shares, [target.name for target in targets.select((), with_opt_in=True)], "target")


def _require_known(keys: Collection[str], known: Collection[str], what: str, hints: Mapping[str, str] = {}) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key.lower().replace("_", "-"), known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(known) or 'there is none'}"
            raise BadInput(f"unknown {what} {key!r}: {hints.get(key, hint)}")


def _prepared(table: Any, model: type[SystemSettings], folder: Path) -> Any:
    """With its keys checked, and its paths relative to the working folder. A wrong type is left for the model."""
    if not isinstance(table, dict):
        return table
    options = {option.name: option for option in targets.options()}
    known = [field.alias or name for name, field in model.model_fields.items()]
    _require_known(table, known, "key", dict.fromkeys(options, "it belongs in the table [options]"))
    table = dict(table)
    for key in table.keys() & _PATH_KEYS:
        table[key] = _each_text(table[key], lambda text: _path(folder, text))
    for key in table.keys() & _PATH_OR_NAME_KEYS:
        table[key] = _each_text(table[key], lambda text: _path_or_name(folder, text))
    if isinstance(given := table.get("options"), dict):
        _require_known(given, options, "option")
        for name in given:
            if options[name].names != "text":
                given[name] = _each_text(given[name], lambda text: _path_or_name(folder, text))
    if isinstance(environments := table.get("environments"), dict):
        table["environments"] = {name: _prepared(inner, SystemSettings, folder) for name, inner in environments.items()}
    return table


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_each_text(member, change) for member in value]
    if isinstance(value, str):
        with contextlib.suppress(OSError, RuntimeError):  # It is too long for a path, or names an unknown home.
            return change(value)
    return value


def _path(folder: Path, text: str) -> str:
    return str(folder / Path(text).expanduser())


def _path_or_name(folder: Path, text: str) -> str:
    """What is not there beside the configuration is the name of a program, or a requirement."""
    path = folder / Path(text).expanduser()
    if "/" in text:
        return str(path.absolute()) if path.exists() else text
    return str(path) if path.is_file() else text
