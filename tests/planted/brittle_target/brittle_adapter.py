"""The toy system's adapter, with a planted fault of its own or a hang, if BRITTLE says so."""

import os
import time

import toy_adapter

describe = toy_adapter.describe


def load(program, build):
    def run(number):
        if os.environ.get("BRITTLE") == "adapter" and number % 7 == 0:
            raise KeyError(f"planted in adapter, on {number}")
        if os.environ.get("BRITTLE") == "hang":
            time.sleep(1000)
        return toy_adapter.load(program, build)(number)

    return run
