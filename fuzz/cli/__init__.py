"""The `fencepost` command."""

import os
import signal
import sys
from collections.abc import Sequence

from ..errors import FencepostError

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import click

        from .commands import fencepost

        try:
            return fencepost.main(arguments, "fencepost", standalone_mode=False) or 0
        except click.ClickException as error:
            error.show()
            return 2
        except click.Abort:
            return 128 + signal.SIGINT
    except FencepostError as error:
        from ..report.terminal import printable

        print(f"fencepost: {printable(str(error))}", file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
