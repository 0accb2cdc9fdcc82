"""Releases from the package index, through uv: which there are, and a cached environment that holds one."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import filelock
import uv

from ..errors import BadInput, HarnessError, explain
from ..target import System
from . import cache
from .processes import Group

# uv has one exit status for all failures. These words show that the requirement is not at fault.
_MACHINE_TROUBLE = ("Failed to fetch", "Failed to download", "Request failed", "No space left", "network was disabled")
# Whoever sets one of these counts on what their own uv cache holds.
_OWN_CACHE_VARIABLES = ("UV_CACHE_DIR", "UV_OFFLINE")


def built_python(
    requirements: Sequence[str], files: Sequence[Path], systems: Iterable[System], say: Callable[[str], None]
) -> str:
    """The Python of the cached environment that holds these requirements, built first if need be.

    The environment is safe from pruning for as long as this process lives.
    """
    for requirement in requirements:
        if requirement.startswith("-") or not requirement.strip():
            raise BadInput(f"--with {requirement!r}: not a requirement or a wheel")
    folder = cache.cache_folder() / cache.ENVIRONMENTS / _key(requirements, files)
    python = _python_in(folder)
    ready = folder / cache.READY
    wanted = ", ".join([*requirements, *map(str, files)])
    arguments = [*requirements, *(f"--requirements={file}" for file in files)]
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(cache.lock_of(folder)):
            if not (ready.exists() and python.exists()):
                say(f"installing {wanted}")
                _build(folder, wanted, arguments, systems)
                ready.write_text(wanted + "\n", errors="replace")
            cache.hold(folder)
    except OSError as error:
        raise BadInput(
            f"cannot build an environment in {folder.parent}: {explain(error)}; set FENCEPOST_CACHE"
        ) from None
    return str(python)


def _python_in(folder: Path) -> Path:
    return folder / "bin" / "python"


def _key(requirements: Sequence[str], files: Sequence[Path]) -> str:
    """Local files count by content, so a rebuilt wheel gets a new environment."""
    ordered = sorted(requirements)
    digest = hashlib.sha256(repr((sys.version, sys.base_prefix, ordered)).encode())
    # `Path.exists` raises on a requirement that is too long to be a file's name.
    local = [Path(requirement) for requirement in ordered if os.path.exists(requirement)]  # noqa: PTH110
    for path in [*local, *files]:
        try:
            digest.update(_fingerprint(path))
        except OSError as error:
            raise BadInput(f"cannot read {path}: {explain(error)}") from None
    return digest.hexdigest()[:20]


def _fingerprint(path: Path) -> bytes:
    if path.is_dir():
        return bytes(path.absolute())
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _build(folder: Path, wanted: str, arguments: Sequence[str], systems: Iterable[System]) -> None:
    """Install what was asked for, and then what its systems need beside it. A failure leaves no folder."""
    python = f"--python={_python_in(folder)}"
    # The user's settings may ask for symbolic links, which would dangle once the downloads are pruned.
    install = ["pip", "install", "--quiet", "--compile-bytecode", "--link-mode=hardlink", python, *arguments]
    shutil.rmtree(folder, ignore_errors=True)
    try:
        _uv(wanted, ["venv", "--quiet", "--no-project", f"--python={sys.executable}", str(folder)])
        _uv(wanted, install)
        packages = json.loads(_uv(wanted, ["pip", "list", python, "--format=json"]))
        installed = {package["name"].lower(): package["version"] for package in packages}
        companions = {companion for system in systems for companion in system.companions(installed)}
        if companions:
            _uv(wanted, [*install, *sorted(companions)])
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def published(system: System) -> list[str]:
    """The releases that have a wheel for this machine, oldest first. uv asks the index that it installs from."""
    if not system.distribution:
        raise BadInput(
            f"{system.title} has no published releases that fencepost knows of: name your builds with --build"
        )
    name, _, oldest = system.distribution.partition(">=")
    releases: list[str] = []
    requirement = system.distribution
    while release := _newest(name, requirement):
        releases.insert(0, release)
        requirement = f"{system.distribution},<{release}"
    if not releases:
        raise HarnessError(f"the package index has no wheel of {name} from {oldest} on, for this Python")
    return releases


def _newest(name: str, requirement: str) -> str | None:
    resolve = ["pip", "compile", "-", "--no-deps", "--only-binary=:all:", "--no-header", f"--python={sys.executable}"]
    try:
        pin = _uv(name, resolve, stdin=requirement).split()[0]
    except BadInput:
        return None
    except OSError as error:
        raise BadInput(f"cannot write to {cache.cache_folder()}: {explain(error)}; set FENCEPOST_CACHE") from None
    return pin.partition("==")[2]


def _uv(wanted: str, arguments: Sequence[str], stdin: str = "") -> str:
    """What uv prints. `wanted` names the requirements in an error."""
    pipe = subprocess.PIPE
    with cache.downloads() as downloads:
        command = [uv.find_uv_bin(), "--color=never", *arguments]
        if not any(os.environ.get(name) for name in _OWN_CACHE_VARIABLES):
            command.insert(1, f"--cache-dir={downloads}")
        with Group(command, text=True, errors="replace", stdin=pipe, stdout=pipe, stderr=pipe) as group:
            output, complaint = group.process.communicate(stdin)
    if group.process.returncode == 0:
        return output
    without_frames = "".join(character if character.isascii() else " " for character in complaint)
    cause = " ".join(without_frames.split())
    if any(sign in cause for sign in _MACHINE_TROUBLE):
        raise HarnessError(f"cannot install {wanted}: {cause}")
    raise BadInput(f"cannot install {wanted}: {cause}")
