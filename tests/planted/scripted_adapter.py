"""A fake system that does what each input set says. For testing the worker's client."""

import ctypes
import os
import signal

from fencepost_worker.answers import Refused


def describe():
    return {"release": "1.0"}


class Program:
    def __init__(self, parts):
        self.parts = parts

    def __del__(self):
        if "die when freed" in self.parts:
            os.abort()

    def __call__(self, order):
        if order == "pid":
            return os.getpid()
        if order in ("refuse", "refuse fatally"):
            raise Refused("no", step="planted", fatal=order != "refuse")
        if order == "be killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if order == "hang":
            signal.pause()
        if order == "overrun":
            ctypes.string_at(1 << 20, 1)
        if order == "run out of memory":
            os.write(2, b"terminate called after throwing an instance of 'std::bad_alloc'\n")
        if order in ("abort", "run out of memory"):
            os.abort()
        return order


def load(program, build):
    if "refuse to load" in program:
        raise Refused("no")
    return Program(program)
