"""The toy target with a planted fault in its own code: each step that BRITTLE names raises on multiples of 7."""

import os
from dataclasses import replace
from pathlib import Path

from toy_target import Halving


def trip(step, case):
    if step in os.environ.get("BRITTLE", "").split() and case % 7 == 0:
        raise KeyError(f"planted in {step}")
    return case


class Brittle(Halving):
    name = "brittle"
    system = replace(Halving.system, name="brittle", adapter=Path(__file__).with_name("brittle_adapter.py"))

    def strategy(self, facts, options):
        return super().strategy(facts, options).map(lambda case: trip("strategy", case))

    def render(self, case):
        return super().render(trip("render", case))

    def judge(self, case, observation):
        return super().judge(trip("judge", case), observation)

    def encode(self, case):
        return trip("encode", case)

    def simplify(self, case, failure):
        trip("simplify", 0)
        return ()

    def suggested(self, case, failure):
        trip("suggested", 0)
        return ()

    def signature(self, case, failure, probe):
        trip("signature", 0)
        return super().signature(case, failure, probe)

    def reproducer(self, case, what):
        trip("reproducer", 0)
        files = super().reproducer(case, what)
        return {name: text.replace(b"toy_adapter", b"brittle_adapter") for name, text in files.items()}


TARGET = Brittle()
