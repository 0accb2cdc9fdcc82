"""Reading and writing the stored JSON formats."""

import codecs
import json
import os
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ..errors import BadInput, explain

FORMAT = 1
MAX_BYTES = 256 << 20
MAX_DEPTH = 200
_LINE_WIDTH = 100

Id = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=128)]  # It becomes a file name.


class Stored(BaseModel):
    """Keys that this release does not know, such as a user's notes, are kept."""

    model_config = ConfigDict(extra="allow", frozen=True)

    format: int = FORMAT


M = TypeVar("M", bound=Stored)


def omitted_if_none() -> Any:
    """A field that is None by default, and is then not written."""
    return Field(default=None, exclude_if=lambda value: value is None)


def read(path: Path, model: type[M], what: str) -> M:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB for a {what}")
        data = json.loads(path.read_bytes())  # From bytes, it detects a byte-order mark and UTF-16.
        _require_shallow(data)
        version = data.get("format") if isinstance(data, dict) else None
        if type(version) is not int or version < 1:
            raise ValueError('"format" is missing or not a positive integer')
        if version > FORMAT:
            raise BadInput(f"{path}: written in format {version}, and this fencepost reads up to {FORMAT}; upgrade it")
        return model.model_validate(data)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {explain(error)}") from None
    except RecursionError:
        raise BadInput(f"{path}: not a valid {what}: it is nested past the limit of {MAX_DEPTH} levels") from None
    except ValueError as error:
        raise BadInput(f"{path}: not a valid {what}: {explain(error)}") from None


def _require_shallow(data: Any) -> None:
    containers = [[data]]
    for _ in range(MAX_DEPTH + 1):
        contents = (container.values() if isinstance(container, dict) else container for container in containers)
        containers = [member for members in contents for member in members if type(member) in (dict, list)]
        if not containers:
            return
    raise RecursionError


def read_text(path: Path, most_bytes: int, what: str) -> str:
    """However an editor saved it: with a byte-order mark, in UTF-16 or Latin-1, or with any line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(2 * most_bytes + 3)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {explain(error)}") from None
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if len(data) > (2 * most_bytes + 2 if wide else most_bytes):
        raise BadInput(f"{path}: larger than the limit of {most_bytes >> 20} MiB for a {what}")
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def to_json(data: Any) -> bytes:
    """Indented for review, with each short or flat value on one line."""

    def layout(value: Any, indent: str) -> str:
        flat = json.dumps(value, allow_nan=False)
        if not isinstance(value, dict | list) or not value or (indent and len(indent + flat) <= _LINE_WIDTH):
            return flat
        inner = indent + "  "
        if isinstance(value, dict):
            members = [f"{inner}{json.dumps(key)}: {layout(member, inner)}" for key, member in value.items()]
            return "{\n" + ",\n".join(members) + f"\n{indent}}}"
        if not any(isinstance(member, dict | list | str) for member in value):
            return flat
        return "[\n" + ",\n".join(inner + layout(member, inner) for member in value) + f"\n{indent}]"

    return (layout(data, "") + "\n").encode()


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def replace(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    if path.exists() and not path.is_file():  # Such as /dev/stdout.
        path.write_bytes(content)
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        write_durably(draft, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_tree(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Files by relative path, which must not lead out of the folder."""
    for name, content in contents.items():
        path = folder / name
        if not path.resolve().is_relative_to(folder.resolve()):
            raise BadInput(f"the file {name} would lie outside its folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_durably(path, content)


def read_tree(folder: Path, paths: Iterable[Path]) -> dict[str, bytes]:
    """Those of the paths that are files, as `write_tree` takes them."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if path.is_file()}


def prepare_ignored_folder(folder: Path, reason: str) -> None:
    """A folder that hides itself from git."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text(f"# {reason}\n*\n")


def prepare_folder(folder: Path, option: str) -> None:
    """Find out now, and not after a night's work, that a folder cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe = folder / f".probe-{uuid.uuid4().hex}"
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise BadInput(f"{option}: cannot write to {folder}: {explain(error)}") from None
