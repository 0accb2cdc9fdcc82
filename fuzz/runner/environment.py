"""Which system: the Python that workers and reproducers run in, and their limits."""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import filelock
import platformdirs
import uv

from ..errors import BadInput, HarnessError, explain
from ..target import System
from .processes import Group

DEFAULT_MEMORY = 2 << 30
_GPU_TIMEOUT = 10.0  # Opening a device and compiling its kernels.
_SANITIZER_DEFAULTS = "detect_leaks=0:allocator_may_return_null=1"
_NETWORK_TROUBLE = ("Failed to fetch", "Failed to download", "Request failed", "No space left", "network was disabled")


@dataclass(frozen=True)
class Environment:
    python: str = sys.executable
    variables: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None  # None: each system's default
    memory: int = DEFAULT_MEMORY
    coverage: bool = False  # Workers report the code that each request is the first to reach.

    def timeout_for(self, system: System, *, gpu: bool = False, slow: float = 0) -> float:
        """`slow` is what a build says that it needs."""
        return self.timeout or max(system.timeout, _GPU_TIMEOUT * gpu, slow)

    def process_variables(self, system: System) -> dict[str, str]:
        # One thread, because workers fork.
        variables = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **system.variables, **self.variables}
        # A later setting overrides an earlier one, so the user's own come last.
        variables["ASAN_OPTIONS"] = ":".join(filter(None, (_SANITIZER_DEFAULTS, variables.get("ASAN_OPTIONS"))))
        return variables | {"ORT_DISABLE_TELEMETRY": "1"}


def cache_folder() -> Path:
    return Path(os.environ.get("FENCEPOST_CACHE") or platformdirs.user_cache_dir("fencepost")).absolute()


def given_python(name: str) -> str:
    """The user's interpreter. Links are not followed, since a virtual environment's Python is one."""
    found = shutil.which(name)
    if found is None:
        raise BadInput(f"--python {name}: no such executable file")
    return str(Path(found).absolute())


def built_python(
    requirements: Sequence[str], files: Sequence[Path], systems: Iterable[System], say: Callable[[str], None]
) -> str:
    """The Python of the cached environment that holds these requirements, built first if need be."""
    for requirement in requirements:
        if requirement.startswith("-") or not requirement.strip():
            raise BadInput(f"--with {requirement!r}: not a requirement or a wheel")
    folder = cache_folder() / "environments" / _key(requirements, files)
    python, ready = str(folder / "bin" / "python"), folder / "ready"
    wanted = ", ".join([*requirements, *map(str, files)])
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_suffix(".lock")):
            if ready.exists() and Path(python).exists():
                return python
            say(f"installing {wanted}")
            install = [
                "pip",
                "install",
                "--compile-bytecode",
                "--python",
                python,
                *requirements,
                *(f"--requirements={f}" for f in files),
            ]
            try:
                _uv(wanted, "venv", "--clear", "--no-project", "--python", sys.executable, str(folder))
                _uv(wanted, *install)
                listed = json.loads(_uv(wanted, "pip", "list", "--python", python, "--format=json"))
                installed = {each["name"].lower(): each["version"] for each in listed}
                companions = {each for system in systems for each in system.companions(installed)}
                _uv(wanted, *install, *sorted(companions))
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            ready.write_text(wanted + "\n")
    except OSError as error:
        raise BadInput(
            f"cannot build an environment in {folder.parent}: {explain(error)}; set FENCEPOST_CACHE"
        ) from None
    return python


def _key(requirements: Sequence[str], files: Sequence[Path]) -> str:
    """Local files count by content, so a rebuilt wheel gets a new environment."""
    digest = hashlib.sha256(repr((sys.version, sys.base_prefix, sorted(requirements))).encode())
    for path in [*(Path(each) for each in sorted(requirements) if os.path.exists(each)), *files]:  # noqa: PTH110
        try:
            if path.is_dir():
                digest.update(bytes(path.absolute()))
                continue
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise BadInput(f"cannot read {path}: {explain(error)}") from None
    return digest.hexdigest()[:20]


def published(system: System) -> list[str]:
    """The releases that have a wheel for this machine, oldest first. uv asks the index that it installs from."""
    name, _, oldest = (system.distribution or "").partition(">=")
    if not name:
        raise BadInput(
            f"{system.title} has no published releases that fencepost knows of: name your builds with --build"
        )
    found: list[str] = []
    ask = ("pip", "compile", "-", "--no-deps", "--only-binary=:all:", "--no-header", "--python", sys.executable)
    with contextlib.suppress(BadInput):  # Each answer is the newest below the last, until there is none.
        while True:
            answer = _uv(name, *ask, given=f"{system.distribution}{',<' * bool(found)}{''.join(found[:1])}")
            found.insert(0, answer.split()[0].partition("==")[2])
    if not found:
        raise HarnessError(f"the package index has no wheel of {name} from {oldest} on, for this Python")
    return found


def _uv(wanted: str, *arguments: str, given: str = "") -> str:
    command = [uv.find_uv_bin(), *["--quiet"] * (not given), "--color=never", *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with Group(command, text=True, errors="replace", **pipes) as group:
        output, complaint = group.process.communicate(given)
        if group.process.returncode == 0:
            return output
    cause = " ".join("".join(c if c.isascii() else " " for c in complaint).split())
    ours = any(sign in cause for sign in _NETWORK_TROUBLE)
    raise (HarnessError if ours else BadInput)(f"cannot install {wanted}: {cause}")
