"""A fake system that halves integers. With TOY_FAULT set, it is wrong from 100 up."""

import os


def describe():
    return {"release": os.environ.get("TOY_RELEASE", "1.0")}


def load(program, build):
    if os.environ.get("TOY_FAULT") == "disk":
        from fencepost_worker.answers import Refused

        raise Refused("cannot write its object file: No space left on device")
    return lambda number: number // 2 + (bool(os.environ.get("TOY_FAULT")) and number >= 100)
