"""Releases from the package index, through uv: which there are, and a cached environment that holds one."""

import contextlib
import hashlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import filelock
import uv
from packaging.utils import canonicalize_name

from ..errors import BadInput, HarnessError, explain
from ..target import System
from . import cache, uv_settings
from .processes import Group
from .requirements import Wanted, read

# uv has one exit status for all failures. These words show that the requirement is not at fault.
_MACHINE_TROUBLE = ("Failed to fetch", "Failed to download", "Request failed", "No space left", "network was disabled")
_NO_MATCH = "No solution found"
# Whoever sets one of these counts on what their own uv cache holds.
_OWN_CACHE_VARIABLES = ("UV_CACHE_DIR", "UV_OFFLINE")


def built_python(
    requirements: Sequence[str], files: Sequence[Path], systems: Iterable[System], say: Callable[[str], None]
) -> str:
    """The Python of the cached environment that holds these requirements, built first if need be.

    An unpinned requirement is looked up at each call, so that a new release gets a new environment. The environment is
    safe from pruning for as long as this process lives.
    """
    wanted = read(requirements, files)
    environments = cache.cache_folder() / cache.ENVIRONMENTS
    try:
        environments.mkdir(parents=True, exist_ok=True)
        try:
            folder = environments / _current_key(wanted)
        except HarnessError as trouble:
            folder = _last_resolved(environments, wanted)
            if folder is None:
                raise
            holds = (folder / cache.READY).read_text(errors="replace").strip()
            say(f"cannot look for new releases, so using the newest cached environment ({holds}): {trouble}")
        else:
            _provide(folder, wanted, systems, say)
    except OSError as error:
        raise BadInput(
            f"cannot build an environment in {environments}: {explain(error)}; set FENCEPOST_CACHE"
        ) from None
    return str(_python_in(folder))


def _python_in(folder: Path) -> Path:
    return folder / "bin" / "python"


def _current_key(wanted: Wanted) -> str:
    """The newest releases go into the key, but are not what is installed: one may need an older release of another."""
    if not wanted.unpinned and not wanted.has_moving_source:
        return wanted.key
    newest = _resolve(str(wanted), wanted.without_paths, [str(file) for file in wanted.files])
    return hashlib.sha256(repr((wanted.key, newest)).encode()).hexdigest()[:20]


def _provide(folder: Path, wanted: Wanted, systems: Iterable[System], say: Callable[[str], None]) -> None:
    with filelock.FileLock(cache.lock_of(folder)):
        if not _is_usable(folder, wanted):
            say(f"installing {wanted}")
            _build(folder, wanted, systems)
        cache.hold(folder)
        with contextlib.suppress(PermissionError):  # Another user built it.
            (folder / cache.answer_to(wanted.key)).touch()


def _last_resolved(environments: Path, wanted: Wanted) -> Path | None:
    """The cached environment that the index most recently led to, now held."""
    times: dict[Path, int] = {environments / wanted.key: 0}  # Where the first release of fencepost kept it.
    for marker in environments.glob(f"*/{cache.answer_to(wanted.key)}"):
        with contextlib.suppress(FileNotFoundError):  # It is being pruned.
            times[marker.parent] = marker.stat().st_mtime_ns
    for folder in sorted(times, key=lambda folder: times[folder], reverse=True):
        with filelock.FileLock(cache.lock_of(folder)):
            if _is_usable(folder, wanted):
                cache.hold(folder)
                return folder
    return None


def _is_usable(folder: Path, wanted: Wanted) -> bool:
    """Its packages are checked too, since the first release of fencepost cached whatever uv installed."""
    return (folder / cache.READY).exists() and _python_in(folder).exists() and not wanted.unmet(_installed(folder))


def _installed(folder: Path) -> dict[str, str]:
    """The release of each package, by its canonical name."""
    sites = [str(site) for site in folder.glob("lib*/*/site-packages")]
    installed: dict[str, str] = {}
    for package in importlib.metadata.distributions(path=sites):
        if package.read_text("METADATA"):
            installed[canonicalize_name(package.name)] = package.version
    return installed


def _build(folder: Path, wanted: Wanted, systems: Iterable[System]) -> None:
    """Install what was asked for, and then what its systems need beside it. A failure leaves no folder."""
    python = f"--python={_python_in(folder)}"
    arguments = [*wanted.requirements, *(f"--requirements={file}" for file in wanted.files)]
    # The user's settings may ask for symbolic links, which would dangle once the downloads are pruned.
    install = ["pip", "install", "--quiet", "--compile-bytecode", "--link-mode=hardlink", python, *arguments]
    shutil.rmtree(folder, ignore_errors=True)
    try:
        _uv(str(wanted), ["venv", "--quiet", "--no-project", f"--python={sys.executable}", str(folder)])
        _uv(str(wanted), install)
        installed = _installed(folder)
        companions = {companion for system in systems for companion in system.companions(installed)}
        if companions:
            _uv(str(wanted), [*install, *sorted(companions)])
            installed = _installed(folder)
        if differences := wanted.unmet(installed):
            raise BadInput(
                f"cannot install {wanted}: after uv's install, {'; '.join(differences)}. "
                "Check uv's settings in uv.toml, [tool.uv] and the UV_ variables"
            )
        contents = [str(wanted), *(f"{name}=={installed[name]}" for name in wanted.unpinned)]
        (folder / cache.READY).write_text(", ".join(contents) + "\n", errors="replace")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def published(system: System) -> list[str]:
    """The releases that have a wheel for this machine, oldest first, with pre-releases and local builds (`2.0+cpu`).

    uv asks the index that it installs from.
    """
    if not system.distribution:
        raise BadInput(
            f"{system.title} has no published releases that fencepost knows of: name your builds with --build"
        )
    name, _, oldest = system.distribution.partition(">=")
    releases: list[str] = []
    requirement = system.distribution
    while release := _newest(name, requirement):
        if release in releases:
            raise HarnessError(f"cannot list the releases of {name}: uv keeps choosing {release}; check its settings")
        releases.insert(0, release)
        # `<2.0` would skip 2.0rc1, and `<2.0+cpu` is not valid. `!=2.0` excludes 2.0+cpu too, but that came earlier.
        requirement += f",!={release}"
    if not releases:
        raise HarnessError(f"the package index has no wheel of {name} from {oldest} on, for this Python")
    return releases


def _newest(name: str, requirement: str) -> str | None:
    try:
        pins = _resolve(name, [requirement], options=["--only-binary=:all:", "--prerelease=allow"])
    except BadInput as error:
        if _NO_MATCH in str(error):
            return None
        raise
    except OSError as error:
        raise BadInput(f"cannot write to {cache.cache_folder()}: {explain(error)}; set FENCEPOST_CACHE") from None
    return pins[0].partition("==")[2] if pins else None


def _resolve(
    wanted: str, requirements: Sequence[str], files: Sequence[str] = (), options: Sequence[str] = ()
) -> list[str]:
    """A pin of the newest release for each requirement, whatever it depends on. Nothing is installed."""
    command = ["pip", "compile", "--no-deps", "--no-header", "--no-annotate", f"--python={sys.executable}", *options]
    sources = ["-", *files] if requirements else files
    return _uv(wanted, [*command, "--", *sources], stdin="\n".join(requirements)).splitlines()


def _uv(wanted: str, arguments: Sequence[str], stdin: str = "") -> str:
    """What uv prints. `wanted` names the requirements in an error."""
    pipe = subprocess.PIPE
    with cache.downloads() as downloads, uv_settings.variables() as variables:
        command = [uv.find_uv_bin(), "--color=never", *arguments]
        if not any(os.environ.get(name) for name in _OWN_CACHE_VARIABLES):
            command.insert(1, f"--cache-dir={downloads}")
        with Group(command, env=variables, text=True, errors="replace", stdin=pipe, stdout=pipe, stderr=pipe) as group:
            output, complaint = group.process.communicate(stdin)
    if group.process.returncode == 0:
        return output
    without_frames = "".join(character if character.isascii() else " " for character in complaint)
    cause = " ".join(without_frames.split())
    if any(sign in cause for sign in _MACHINE_TROUBLE):
        raise HarnessError(f"cannot install {wanted}: {cause}")
    raise BadInput(f"cannot install {wanted}: {cause}")
