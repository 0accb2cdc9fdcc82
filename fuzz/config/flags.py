"""The names and help of the "which system" options. It imports nothing, so the pytest plugin can load it for free."""

# flag, keyword of `options.environment`, metavar, repeatable, help
WHICH_SYSTEM = (
    ("with", "requirements", "REQUIREMENT", True, "Test this requirement or wheel, in a cached environment."),
    ("with-requirements", "requirement_files", "FILE", True, "The same, from a requirements file."),
    ("python", "python", "PATH", False, "Test what this Python has installed."),
    ("env", "env", "NAME=VALUE", True, "Set a variable for workers and reproducers."),
    ("timeout", "timeout", "DURATION", False, "Limit for one load or run. Default: depends on the system."),
    ("memory", "memory", "SIZE", False, "Memory that a worker may add to what its imports take. Default: 2G."),
)
