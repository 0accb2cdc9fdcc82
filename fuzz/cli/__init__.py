"""The `fencepost` command."""

import os
import signal
import sys
from collections.abc import Sequence

from ..errors import FencepostError, HarnessError, explain
from .starting import on_record

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # The oracles multiply small matrices. On a busy machine, threads that wait for each other take far longer than one.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with on_record(sys.argv[1:] if arguments is None else arguments):
            return _dispatch(arguments)
    except FencepostError as error:
        return _fail(error)
    except (
        OSError
    ) as error:  # Such as help that is printed to a full disk. Python's own status would read as a finding.
        return _fail(HarnessError(f"{error.filename}: {explain(error)}" if error.filename else explain(error)))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _dispatch(arguments: Sequence[str] | None) -> int:
    import click

    from .commands import fencepost

    try:
        return fencepost.main(arguments, "fencepost", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort:
        return 128 + signal.SIGINT


def _fail(error: FencepostError) -> int:
    from ..report.terminal import flush_or_discard_output, print_error, printable

    flush_or_discard_output()
    print_error(f"fencepost: {printable(str(error))}")
    return error.status
