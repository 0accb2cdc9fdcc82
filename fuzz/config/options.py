"""The options that say which system to test, shared by the command line and the pytest plugin."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .. import targets
from ..errors import BadInput
from ..runner.environment import DEFAULT_MEMORY, Environment, given_python
from ..runner.installing import built_python

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_LEAST_MEMORY = 64 << 20


def duration(text: str, option: str) -> float:
    """Seconds, from `90`, `30s`, `10m` or `1h30m`."""
    spelled = text.strip().lower()
    spelled += "s" * bool(re.fullmatch(_NUMBER, spelled))
    part = rf"{_NUMBER}\s*(ms|[smhd])\s*"
    if re.fullmatch(f"(?:{part})+", spelled):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, spelled))
        if 0 < seconds < math.inf:
            return seconds
    raise BadInput(f"{option} {text!r}: not a positive duration; write it like 30s, 10m or 1h30m")


def byte_size(text: str, option: str) -> int:
    """Bytes, from `512M` or `2G`. Units are powers of 1024."""
    match = re.fullmatch(rf"{_NUMBER}\s*([kmgt]?)(?:i?b)?", text.strip().lower())
    size = float(match[1]) * 1024 ** " kmgt".index(match[2] or " ") if match else 0
    if not _LEAST_MEMORY <= size < 1 << 60:
        raise BadInput(f"{option} {text!r}: not a size of at least 64M; write it like 512M or 2G")
    return int(size)


def variables_of(assignments: Sequence[str]) -> dict[str, str]:
    for assignment in assignments:
        if "=" not in assignment or assignment.startswith("="):
            raise BadInput(f"--env {assignment!r}: write it as NAME=VALUE")
    return {name: value for name, _, value in (each.partition("=") for each in assignments)}


def environment(
    *,
    requirements: Sequence[str] = (),
    requirement_files: Sequence[str] = (),
    python: str | None = None,
    env: Sequence[str] = (),
    timeout: str | None = None,
    memory: str | None = None,
    chosen: Mapping[str, str] | None = None,
    say: Callable[[str], None] = lambda text: None,
) -> Environment:
    """Checks every option before it installs anything. `chosen` are the systems' own options."""
    variables = {
        each.variable: chosen[each.name]
        for each in targets.options()
        if each.variable and chosen and each.name in chosen
    }
    variables |= variables_of(env)
    seconds = None if timeout is None else duration(timeout, "--timeout")
    cap = DEFAULT_MEMORY if memory is None else byte_size(memory, "--memory")
    if requirements or requirement_files:
        if python is not None:
            raise BadInput("--python runs as given and nothing is installed into it, so it cannot be used with --with")
        python = built_python(requirements, [Path(each) for each in requirement_files], targets.systems(), say)
    return Environment(Environment.python if python is None else given_python(python), variables, seconds, cap)
