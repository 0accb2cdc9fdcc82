"""The flags that say which system to test. It imports next to nothing, so the pytest plugin can load it for free."""

from typing import NamedTuple


class Flag(NamedTuple):
    name: str
    keyword: str  # of `options.environment`
    metavar: str
    repeatable: bool
    help: str


WHICH_SYSTEM = (
    Flag("with", "requirements", "REQUIREMENT", True, "Test this requirement or wheel, in a cached environment."),
    Flag("with-requirements", "requirement_files", "FILE", True, "The same, from a requirements file."),
    Flag("python", "python", "PATH", False, "Test what this Python has installed."),
    Flag("env", "env", "NAME=VALUE", True, "Set a variable for workers and reproducers."),
    Flag("timeout", "timeout", "DURATION", False, "Limit for one load or run. Default: depends on the system."),
    Flag("memory", "memory", "SIZE", False, "Memory that a worker may add to what its imports take. Default: 2G."),
)
