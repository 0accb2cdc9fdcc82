"""The toy system's adapter, with a planted fault of its own if BRITTLE says so."""

import os

import toy_adapter

describe = toy_adapter.describe


def load(program, build):
    def run(number):
        if os.environ.get("BRITTLE") == "adapter" and number % 7 == 0:
            raise KeyError(f"planted in adapter, on {number}")
        return toy_adapter.load(program, build)(number)

    return run
