"""The cases on which fencepost's own code raised an exception. They lie in `.errors` of the output folder."""

from pathlib import Path
from typing import Any

from . import files

FOLDER = ".errors"
SUFFIX = ".error.json"


class KeptCase(files.Stored):
    id: files.Id
    target: str
    traceback: list[str]
    case: Any = None  # None if it could not be drawn or encoded
    description: str = ""  # of the work that was being done, or of a case that could not be encoded
    choices: list[int] = []  # that drew it, if it was drawn


def is_kept_case(path: Path) -> bool:
    return path.name.endswith(SUFFIX)


def load(path: Path) -> KeptCase:
    return files.read(path, KeptCase, "kept case")


def save(out: Path, kept: KeptCase) -> Path:
    """Returns its path within the output folder."""
    files.prepare_ignored_folder(out / FOLDER, "These cases may show private defects.")
    path = Path(FOLDER, kept.id + SUFFIX)
    files.replace(out / path, files.to_json(kept.model_dump()))
    return path
