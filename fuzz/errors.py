"""Errors that end a command with one message, and the exit status of each."""

from pydantic import ValidationError


class FencepostError(Exception):
    status: int


class BadInput(FencepostError):
    """The user's arguments or files are at fault."""

    status = 2


class HarnessError(FencepostError):
    """fencepost could not do its job."""

    status = 3


class FatalError(HarnessError):
    """No target can go on, as when the disk is full."""


def explain(error: Exception) -> str:
    """The cause of an error in one line."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc'][:4])) or 'top level'}: {first['msg']}"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error) or type(error).__name__
