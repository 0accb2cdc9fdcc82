"""The options that say which system to test, shared by the command line and the pytest plugin."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .. import targets
from ..errors import BadInput
from ..runner.environment import DEFAULT_MEMORY, Environment, given_python
from ..runner.installing import built_python
from .units import byte_size, duration


def variables_of(assignments: Sequence[str]) -> dict[str, str]:
    variables = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not name or not equals:
            raise BadInput(f"--env {assignment!r}: write it as NAME=VALUE")
        variables[name] = value
    return variables


def environment(
    *,
    requirements: Sequence[str] = (),
    requirement_files: Sequence[str] = (),
    python: str | None = None,
    env: Sequence[str] = (),
    timeout: str | None = None,
    memory: str | None = None,
    chosen: Mapping[str, str] = {},
    say: Callable[[str], None] = lambda text: None,
) -> Environment:
    """Checks every option before it installs anything. `chosen` are the systems' own options."""
    variables = {
        option.variable: chosen[option.name]
        for option in targets.options()
        if option.variable and option.name in chosen
    }
    variables |= variables_of(env)
    seconds = None if timeout is None else duration(timeout, "--timeout")
    cap = DEFAULT_MEMORY if memory is None else byte_size(memory, "--memory")
    if requirements or requirement_files:
        if python is not None:
            raise BadInput("--python runs as given and nothing is installed into it, so it cannot be used with --with")
        python = built_python(requirements, [Path(name) for name in requirement_files], targets.systems(), say)
    return Environment(Environment.python if python is None else given_python(python), variables, seconds, cap)
