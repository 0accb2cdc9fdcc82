"""The target. Each optional part leaves a trace that nothing else could, so a test can tell that it was called."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from hypothesis import strategies as st

from fencepost.fuzz.findings.script import FIND_ORACLES, ORACLE_VARIABLES, indented, script
from fencepost.fuzz.findings.signature import Signature, cause_of
from fencepost.fuzz.observation import Request
from fencepost.fuzz.pictures import LaneMap
from fencepost.fuzz.target import Option, System, Target
from fencepost.fuzz.verdicts import Failure, Verdict, judge_outcome, worst
from fencepost.oracles.checked import INT64
from fencepost.oracles.expectation import Rejects, Returns

TILER = System(
    "tiler",
    "Tiler",
    Path(__file__).with_name("tiler_adapter.py"),
    "put the tiler package on PYTHONPATH",
    variables={"TILER_LICENCE": "granted", **ORACLE_VARIABLES},
    options=(Option("unit", "Where tiles are counted: scalar (default) or vector.", "TILER_UNIT"),),
    report_fields=lambda environment: {"Tiler release": environment["release"]},
)


@dataclass(frozen=True)
class Tiling:
    extent: int
    tile: int
    fold: bool = True
    unit: str = "scalar"

    @property
    def boundary(self):
        if self.tile == 0:
            return "empty-tile"
        return "partial" if self.extent % self.tile else "exact"


class Counting(Target[Tiling]):
    name = "tiler-count"
    summary = "How many tiles cover an axis"
    system = TILER
    share = 2.0
    batch = 20
    engine = "hypothesis"

    def strategy(self, facts, options):
        """Only `simplify` reaches a shorter axis, and only `neighbours` a longer one."""
        unit = options.get("unit", facts["units"][0])
        return st.builds(Tiling, st.integers(1000, 999_999), st.integers(0, 9), unit=st.just(unit))

    def render(self, case):
        return Request({"tile": case.tile, "unit": case.unit}, [case.extent], [{"fold": False}, {"fold": case.fold}])

    def judge(self, case, observation):
        verdict = worst(self._judge_build(case, number, build) for number, build in enumerate(observation))
        exercised = frozenset({f"count: {case.boundary}"})
        return [Verdict(verdict.result, verdict.reason, verdict.failure, exercised, frozenset({"tilings"}))]

    def _judge_build(self, case, number, build):
        outcome = build.runs[0]
        if case.tile == 0:
            rule, expectation, expected = "empty-tile", Rejects("empty-tile"), "a clean error"
        else:
            tiles = INT64.ceil_div(case.extent, case.tile)
            rule, expectation, expected = None, Returns(tiles), f"{tiles} tiles"

        def fail(kind, observed):
            features = frozenset({case.boundary, "long"})
            return Failure(kind, ("count",), rule, features, expected, observed, outcome, 0, number)

        def compare(expectation, result):
            return None if result == expectation.values else f"{result} tiles"

        return judge_outcome(expectation, outcome, compare=compare, fail=fail)

    def encode(self, case):
        return asdict(case)

    def decode(self, data):
        try:
            return Tiling(**data)
        except TypeError as error:
            raise ValueError(str(error)) from None

    def size(self, case):
        return (case.extent, case.tile)

    def simplify(self, case, failure):
        if "partial" in failure.features:
            yield replace(case, extent=101, tile=2)

    def neighbours(self, case):
        yield replace(case, extent=case.extent + case.tile * 10**6)

    def signature(self, case, failure, probe):
        folding_is_guilty = probe.fails(case) and probe.passes(replace(case, fold=False))
        subject = [*failure.subject, "Fold"] if folding_is_guilty else failure.subject
        backend = "" if case.unit == "scalar" else case.unit
        return Signature.named(self.system.name, subject, cause_of(failure, {"long"}), backend)

    def settings(self, case):
        return {"unit": case.unit}

    def configure(self, case, options):
        return replace(case, unit=options.get("unit", case.unit))

    def lacks(self, facts, settings):
        unit = settings.get("unit", "scalar")
        return None if unit in facts["units"] else f"this Tiler has no {unit} unit"

    def picture(self, case, observed):
        lanes = tuple("wrong" if lane < case.extent % case.tile else "off" for lane in range(case.tile))
        return LaneMap(((f"after {observed}", lanes),), "The last tile is not counted.")

    def inventory(self):
        return frozenset({"count: exact", "count: partial", "count: empty-tile", "count: never-drawn"})

    def must_count(self, options):
        return "tilings"

    def reproducer(self, case, what):
        steps = f"""\
{FIND_ORACLES}
import ptx
from tiler import system
print(tiles := system.count({case.extent}, {case.tile}, {case.fold}))
return "right" if f"{{tiles}} tiles" == "{what.failure.expected}" else "wrong"
"""
        body = "def attempt():\n" + indented(steps)
        variables = {"TILER_LICENCE": "granted"}
        return {"repro.py": script(what, body, wrong="wrong", right=["right"], imports=set(), variables=variables)}


TARGET = Counting()
