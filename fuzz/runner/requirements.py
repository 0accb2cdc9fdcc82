"""What `--with` and `--with-requirements` ask for, through every file that they include.

uv reads the same files to install them, and reports any mistake. This reading serves to tell when a cached environment
is out of date, and whether it holds what was asked for.
"""

import contextlib
import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from ..errors import BadInput, explain

_INCLUDE = re.compile(r"(?P<flag>-r|-c|--requirement|--constraint)[\s=]*(?P<name>.+)")
_COMMENT = re.compile(r"(^|\s)#.*")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_COMMIT = re.compile(r"@[0-9a-f]{40}\b")


@dataclass
class Wanted:
    requirements: Sequence[str]
    files: Sequence[Path]
    named: list[Requirement] = field(default_factory=list)  # those that apply to this Python
    constraints: list[Requirement] = field(default_factory=list)
    # What else decides the result: the fingerprints of local files, and lines with their variables filled in.
    inputs: list[bytes] = field(default_factory=list)
    has_moving_source: bool = False  # such as a git branch, or a list that only uv can read

    def __str__(self) -> str:
        return ", ".join([*self.requirements, *map(str, self.files)])

    @property
    def key(self) -> str:
        """Local files count by content, so a rebuilt wheel gets a new environment."""
        request = repr((sys.version, sys.base_prefix, sorted(self.requirements)))
        return hashlib.sha256(request.encode() + b"".join(self.inputs)).hexdigest()[:20]

    @property
    def unpinned(self) -> list[str]:
        """The packages whose release the index decides."""
        pinned = {_name(requirement) for requirement in (*self.named, *self.constraints) if _is_pin(requirement)}
        return sorted({_name(requirement) for requirement in self.named} - pinned)

    @property
    def without_paths(self) -> list[str]:
        """The requirements that are not local files or folders."""
        return [text for text in self.requirements if not _is_path(text.partition("[")[0])]

    def unmet(self, installed: Mapping[str, str]) -> list[str]:
        """How these packages, by their canonical names, differ from what was asked for."""
        differences = [
            f"{requirement.name} is missing" for requirement in self.named if _name(requirement) not in installed
        ]
        for requirement in (*self.named, *self.constraints):
            release = installed.get(_name(requirement))
            if release and not requirement.specifier.contains(release, prereleases=True):
                differences.append(f"{requirement.name} is {release}, not {requirement.specifier}")
        return differences


def read(requirements: Sequence[str], files: Sequence[Path]) -> Wanted:
    wanted = Wanted(requirements, files)
    for text in sorted(requirements):
        if text.startswith("-") or not text.strip():
            raise BadInput(f"--with {text!r}: not a requirement or a wheel")
        _add_requirement(wanted, text, wanted.named)
    for path in files:
        _add_file(wanted, path, wanted.named)
    return wanted


def _add_file(wanted: Wanted, path: Path, into: list[Requirement], includers: tuple[str, ...] = ()) -> None:
    real_path = os.path.realpath(path)
    if real_path in includers:
        return
    wanted.inputs.append(_fingerprint(path))
    if path.name.startswith("pylock.") and path.suffix == ".toml":
        return
    if path.suffix in (".toml", ".py", ".cfg"):
        wanted.has_moving_source = True
        return
    for written in _lines(path):
        line = _VARIABLE.sub(lambda match: os.environ.get(match[1], match[0]), written)
        if include := _INCLUDE.fullmatch(line):
            name = include["name"].strip("\"'")
            if name.startswith(("http://", "https://")):
                wanted.has_moving_source = True
            else:
                inner = wanted.constraints if include["flag"] in ("-c", "--constraint") else into
                _add_file(wanted, path.parent / _local_path(name), inner, (*includers, real_path))
        elif not line.startswith("-"):
            if line != written:
                wanted.inputs.append(os.fsencode(line))
            without_options = re.split(r"\s--", line)[0]
            _add_requirement(wanted, without_options, into)


def _lines(path: Path) -> Iterator[str]:
    """Without comments, and with continued lines joined."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {explain(error)}") from None
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    lines = [_COMMENT.sub("", line) for line in data.decode(encoding, errors="replace").splitlines()]
    for line in "\n".join(lines).replace("\\\n", " ").splitlines():
        if line.strip():
            yield line.strip()


def _add_requirement(wanted: Wanted, text: str, into: list[Requirement]) -> None:
    if _is_path(text):
        wanted.inputs.append(_fingerprint(Path(text)))
        into.extend(_pin_of_wheel(text))
        return
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        _add_source(wanted, text)
        return
    try:
        if requirement.marker and not requirement.marker.evaluate():
            return
    except (ValueError, KeyError):  # uv ignores a comparison that has no meaning.
        wanted.has_moving_source = True
        return
    if requirement.url:
        _add_source(wanted, requirement.url)
    elif requirement.name.endswith((".whl", ".tar.gz", ".zip")):
        _add_source(wanted, requirement.name)
        return
    into.append(requirement)


def _is_path(text: str) -> bool:
    """uv takes `triton` for a package, even beside a checkout of that name."""
    is_name = re.fullmatch(r"\w[\w-]*", text)
    # `Path.exists` raises on a requirement that is too long to be a file's name.
    return not is_name and os.path.exists(text)  # noqa: PTH110


def _add_source(wanted: Wanted, text: str) -> None:
    """A path or a URL, perhaps with extras or a marker."""
    if text.startswith("git+"):
        if not _COMMIT.search(text):
            wanted.has_moving_source = True
        return
    path = _local_path(re.split(r"\[|\s*;", text)[0])
    if os.path.exists(path):  # noqa: PTH110
        wanted.inputs.append(_fingerprint(path))


def _local_path(text: str) -> Path:
    return Path(unquote(urlsplit(text).path) if text.startswith("file:") else text)


def _pin_of_wheel(path: str) -> Iterator[Requirement]:
    """Nothing for a folder or a source archive. A wheel's metadata may lack the local suffix that its name has."""
    with contextlib.suppress(InvalidWheelFilename):
        name, version, _, _ = parse_wheel_filename(Path(path).name)
        yield Requirement(f"{name}=={version.public}")


def _fingerprint(path: Path) -> bytes:
    try:
        if path.is_dir():
            return bytes(path.absolute())
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {path}: {explain(error)}") from None


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def _is_pin(requirement: Requirement) -> bool:
    if requirement.url:
        return True
    return any(clause.operator in ("==", "===") and "*" not in clause.version for clause in requirement.specifier)
