"""The flags that several commands share, and the settings that they make."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from .. import targets
from ..config import file
from ..config.flags import WHICH_SYSTEM
from ..config.options import variables_of
from ..config.settings import Settings
from ..severity import SEVERITIES

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
corpus_option = click.option("--corpus", multiple=True, metavar="DIR", help="Lay this corpus over the shipped one.")
json_option = click.option("--json", "json_path", type=PATH, metavar="FILE", help="Write the summary as JSON.")
out_option = click.option("--out", metavar="DIR", help="For findings. Default: crashes.")
exit_zero_option = click.option("--exit-zero", is_flag=True, help="Turn exit status 1, and only that, into 0.")
fail_on_option = click.option(
    "--fail-on", type=click.Choice(SEVERITIES), help="Only a finding at least this severe is a failure. Default: low."
)
baseline_option = click.option(
    "--baseline", metavar="ENV", help="A Python, requirements file or requirement. What fails there too is excused."
)


def config_options(command: F) -> F:
    command = click.option("--no-config", is_flag=True, help="Read no configuration file.")(command)
    return click.option("--config", type=PATH, metavar="FILE", help=f"Default: {file.NAME}, or pyproject.toml.")(
        command
    )


def system_options(command: F) -> F:
    """Which system to test, the options that systems add, and the configuration. They are for `settings_of`."""
    command = config_options(command)
    for option in reversed(targets.options()):
        command = click.option(f"--{option.name}", help=option.help)(command)
    command = click.option("--environment", metavar="NAME", help="One of the configuration's environments.")(command)
    for flag in reversed(WHICH_SYSTEM):
        add = click.option(
            f"--{flag.name}", flag.keyword, metavar=flag.metavar, multiple=flag.repeatable, help=flag.help
        )
        command = add(command)
    return command


def target_options(flags: Mapping[str, Any]) -> dict[str, str]:
    given = {option.name: flags.get(option.name.replace("-", "_")) for option in targets.options()}
    return {name: value for name, value in given.items() if value is not None}


def settings_of(flags: Mapping[str, Any]) -> Settings:
    """The configuration under the flags that were given. Each flag has the name of its setting."""
    given: dict[str, Any] = {}
    for name, value in flags.items():
        was_given = value is not None and value is not False and value != ()
        if was_given and name in Settings.model_fields:
            given[name] = list(value) if isinstance(value, tuple) else value
    given["env"] = variables_of(flags.get("env", ()))
    given["options"] = target_options(flags)
    return file.settle(given, flags["config"], no_config=flags["no_config"])
