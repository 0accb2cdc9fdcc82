"""Which system: the Python that workers and reproducers run in, and their limits."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import BadInput
from ..target import System

DEFAULT_MEMORY = 2 << 30
_GPU_TIMEOUT = 10.0  # Opening a device and compiling its kernels.
_SANITIZER_DEFAULTS = "detect_leaks=0:allocator_may_return_null=1"


@dataclass(frozen=True)
class Environment:
    python: str = sys.executable
    variables: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None  # None: each system's default
    memory: int = DEFAULT_MEMORY
    coverage: bool = False  # Workers report the code that each request is the first to reach.

    def timeout_for(self, system: System, *, gpu: bool = False, slow: float = 0) -> float:
        """`slow` is what a build says that it needs."""
        if self.timeout:
            return self.timeout
        if gpu:
            return max(system.timeout, slow, _GPU_TIMEOUT)
        return max(system.timeout, slow)

    def process_variables(self, system: System) -> dict[str, str]:
        # One thread, because workers fork.
        variables = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **system.variables, **self.variables}
        sanitizer_options = _SANITIZER_DEFAULTS
        if own := variables.get("ASAN_OPTIONS"):
            sanitizer_options += f":{own}"  # A later setting overrides an earlier one.
        return variables | {"ASAN_OPTIONS": sanitizer_options, "ORT_DISABLE_TELEMETRY": "1"}


def given_python(name: str) -> str:
    """The user's interpreter. Links are not followed, since a virtual environment's Python is one."""
    found = shutil.which(name)
    if found is None:
        raise BadInput(f"--python {name}: no such executable file")
    return str(Path(found).absolute())
