"""The user's uv settings, without those that would change which release is installed, or where.

uv cannot be told to ignore one key, and `--no-config` would lose the user's indexes. So where such a key is set, uv
gets a copy of the settings that lacks it. Otherwise it reads them itself.
"""

import contextlib
import json
import os
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Table = dict[str, Any]

_IGNORED_VARIABLES = ("UV_OVERRIDE", "UV_CONSTRAINT", "UV_EXCLUDE", "UV_RESOLUTION")
# At the top level, or in the table `pip`.
_IGNORED_KEYS = {
    *("override-dependencies", "constraint-dependencies", "exclude-dependencies", "resolution", "no-deps"),
    *("python-version", "python-platform", "universal", "extra", "all-extras", "group", "target", "prefix"),
    # These shape what `uv pip compile` writes. With `output-file` it would overwrite the project's own list.
    *("output-file", "no-emit-package", "generate-hashes", "emit-index-url", "emit-find-links", "emit-build-options"),
    *("emit-marker-expression", "emit-index-annotation"),
}
# uv refuses these outside a pyproject.toml, and they have no bearing on `--with`.
_PROJECT_KEYS = {
    *("workspace", "sources", "dev-dependencies", "default-groups", "dependency-groups", "managed", "package"),
    *("build-backend", "conflicts", "environments", "required-environments"),
}
_LOCATION_KEYS = ("index", "url", "index-url", "extra-index-url", "find-links", "cache-dir")


@contextlib.contextmanager
def variables() -> Iterator[dict[str, str]]:
    """The environment variables to run uv with, valid inside the block."""
    kept = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}
    settings: Table = {}
    for path in _files():
        settings = _merged(settings, _anchored(_settings_in(path) or {}, path.absolute().parent))
    if _without(settings, _IGNORED_KEYS) == settings:
        yield kept
        return
    # Only its owner can read the copy: an index's URL may hold a password.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="fencepost-uv-", suffix=".toml") as copy:
        copy.write("\n".join(_assignments(_without(settings, _IGNORED_KEYS | _PROJECT_KEYS))))
        copy.flush()
        yield kept | {"UV_CONFIG_FILE": copy.name}


def _files() -> list[Path]:
    """Those that uv reads, the strongest first: the project's, the user's and the system's."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        return [Path(named)]
    if _is_on("UV_NO_CONFIG"):
        return []
    start = _workspace_root(Path(os.environ.get("UV_PROJECT", ".")).resolve())
    project = [folder / name for folder in (start, *start.parents) for name in ("uv.toml", "pyproject.toml")]
    user = [Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "uv", "uv.toml").expanduser()]
    system_folders = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    system = [] if _is_on("UV_NO_SYSTEM_CONFIG") else [Path(folder, "uv", "uv.toml") for folder in system_folders]
    found = []
    for candidates in (project, user, system):
        found += [path for path in candidates if _settings_in(path) is not None][:1]
    return found


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "t", "yes", "y", "on")


def _workspace_root(start: Path) -> Path:
    """A member of a workspace has the root's settings, not its own."""
    projects = [folder for folder in (start, *start.parents) if os.path.isfile(folder / "pyproject.toml")]  # noqa: PTH113
    if len(projects) < 2:
        return projects[0] if projects else start
    member, root = projects[:2]
    workspace = (_settings_in(root / "pyproject.toml") or {}).get("workspace", {})

    def is_among(key: str) -> bool:
        return any(member.match(str(root / pattern)) for pattern in workspace.get(key, []))

    return root if is_among("members") and not is_among("exclude") else member


def _settings_in(path: Path) -> Table | None:
    """None if it has none. A file that cannot be read is left for uv to complain of."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        settings = table["tool"]["uv"] if path.name == "pyproject.toml" else table
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None
    return settings if isinstance(settings, dict) else None


def _anchored(value: Any, folder: Path, key: str = "") -> Any:
    """With absolute paths in place of those that are relative to the file's folder."""
    match value:
        case dict() if key in ("", "pip", "index"):
            return {name: _anchored(inner, folder, name) for name, inner in value.items()}
        case list():
            return [_anchored(member, folder, key) for member in value]
        case str() if key in _LOCATION_KEYS and "://" not in value:
            return str(folder / value)
    return value


def _merged(stronger: Any, weaker: Any) -> Any:
    """As uv does it: tables are merged, lists are joined, and of other values the stronger counts."""
    match stronger, weaker:
        case dict(), dict():
            return weaker | {key: _merged(value, weaker.get(key)) for key, value in stronger.items()}
        case list(), list():
            return stronger + weaker
    return stronger


def _without(settings: Table, keys: set[str]) -> Table:
    kept = {key: value for key, value in settings.items() if key not in keys}
    if isinstance(kept.get("pip"), dict):
        kept["pip"] = _without(kept["pip"], keys)
    return kept


def _assignments(table: Table) -> list[str]:
    """The standard library reads TOML, but does not write it."""
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items()]


def _toml(value: Any) -> str:
    match value:
        case dict():
            return "{" + ", ".join(_assignments(value)) + "}"
        case list():
            return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
