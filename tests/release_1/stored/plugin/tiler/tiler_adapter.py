"""The adapter, which runs in the worker."""

import os
import time

from fencepost_worker.answers import Refused, Unsupported

from tiler import system


def describe():
    return {"release": system.RELEASE, "units": ["scalar"] if system.RELEASE < "2" else ["scalar", "vector"]}


def load(program, build):
    if program["unit"] != os.environ.get("TILER_UNIT", program["unit"]):
        raise RuntimeError("the case and the option's variable name different units")
    time.sleep(float(os.environ.get("TILER_SLEEP", "0")))
    bytes(int(os.environ.get("TILER_ALLOCATE", "0")))

    def run(extent):
        try:
            return system.count(extent, program["tile"], build["fold"])
        except ValueError as error:
            raise Refused(str(error)) from None
        except NotImplementedError as error:
            raise Unsupported(str(error)) from None

    return run
