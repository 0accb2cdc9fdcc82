"""A run's record for the second or two in which fencepost is still being imported. So this imports none of it."""

import argparse
import contextlib
import json
import tomllib
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path


@contextlib.contextmanager
def on_record(arguments: Sequence[str]) -> Iterator[None]:
    """If this is a run, it has an unfinished summary that stays if it is killed. Its own, being later, outranks it."""
    path = None
    if list(arguments[:1]) == ["run"]:
        with contextlib.suppress(OSError, argparse.ArgumentError):  # As when there is no earlier run to mistake for it.
            path = _write_unfinished(_folder_in(arguments[1:]) / ".runs")
    yield
    if path:
        with contextlib.suppress(OSError):
            path.unlink()


def likely_output_folder(config: Path | None, *, no_config: bool) -> Path:
    """The configuration's `out`, whether or not the rest of it is valid."""
    default = Path("crashes")
    if config is None and no_config:
        return default
    path = config or Path("fencepost.toml" if Path("fencepost.toml").exists() else "pyproject.toml")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if path.name == "pyproject.toml" or list(table) == ["tool"]:
            table = table["tool"]["fencepost"]
        return path.parent / Path(table["out"]).expanduser()
    except (OSError, ValueError, KeyError, TypeError, RuntimeError):
        return default


def _folder_in(arguments: Sequence[str]) -> Path:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--no-config", action="store_true")
    flags, _ = parser.parse_known_args(arguments)
    return flags.out or likely_output_folder(flags.config, no_config=flags.no_config)


def _write_unfinished(runs: Path) -> Path:
    now = datetime.now(UTC)
    summary = {"format": 1, "seed": 0, "complete": False, "error": None, "targets": [], "findings": []}
    path = runs / f"{now:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}.json"
    draft = runs / f".{path.name}"
    try:
        draft.write_text(json.dumps(summary | {"started": now.isoformat()}))
        return draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
