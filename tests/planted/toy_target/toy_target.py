"""A whole target for a fake system, added through an entry point."""

from pathlib import Path

from hypothesis import strategies as st

from fencepost.fuzz.observation import Request
from fencepost.fuzz.reproducer import script
from fencepost.fuzz.target import System, Target
from fencepost.fuzz.verdicts import Failure, judge_outcome
from fencepost.oracles.expectation import Returns


class Halving(Target):
    name = "toy-halving"
    summary = "A fake system, for testing the engine"
    system = System("toy", "Toy", Path(__file__).with_name("toy_adapter.py"), install="it is always there")

    def strategy(self, facts, options):
        return st.integers(0, 255)

    def render(self, case):
        return Request("halve", [case])

    def judge(self, case, observation):
        outcome = observation[0].runs[0]

        def fail(kind, observed):
            return Failure(kind, ("halve",), None, frozenset(), str(case // 2), observed, outcome)

        def compare(expected, result):
            return None if result == expected.values else str(result)

        return [judge_outcome(Returns(case // 2), outcome, compare=compare, fail=fail)]

    def encode(self, case):
        return case

    def decode(self, data):
        if not isinstance(data, int):
            raise ValueError("not an integer")
        return data

    def size(self, case):
        return (case,)

    def reproducer(self, case, what):
        body = f"""
def attempt():
    import toy_adapter
    return "right" if toy_adapter.load(None, None)({case}) == {case // 2} else "wrong"
"""
        return {"repro.py": script(what, body, wrong="wrong", right=["right"], imports=set(), variables={})}


TARGET = Halving()
