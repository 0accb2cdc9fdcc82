"""The faults that `check` blames on the kernel itself, and the sound kernels that look like them."""

import json
import re

import numpy as np
import pytest

from fencepost.fuzz.check import check_script
from fencepost.fuzz.observation import Outcome
from fencepost.fuzz.targets.triton.launches.case import LaunchCase
from fencepost.fuzz.targets.triton.launches.examine import examine
from fencepost.fuzz.targets.triton.launches.target import LAUNCH_TARGET
from fencepost.oracles import ttir
from fencepost.oracles.ttir.memory import blank
from helpers import ROOT, fencepost, python_with

SCRIPT = ROOT / "tests" / "scripts" / "own_faults.py"

# For each launch: the ID without its line, the comment on that line, and a part of what is observed.
FAULTY = {
    "rows_past_int32": ("rows-offset-wraps", "wraps", r"touches x\[-2147483648\] and not x\[2147483648\]"),
    "before_the_start": ("starts-out-of-bounds", "both arms", r"touches sums\[-1\]"),
    "padding_index": ("gather-out-of-bounds", "the lookup", r"touches table\[-1\]"),
    "zero_and_restore": ("restore-race", "reads the zero, or not", r"both touch p\["),
    "shifted_state": ("shift-race", "overtakes the tap", r"both touch state\["),
    "reductions_within_warps": ("in-place-loss-race", "overtakes the chosen one", r"both touch x\[1021\]"),
    "zero_and_count": ("tally-race", "overtakes the zero", r"both touch counts\["),
    "masked_off_in_a_maximum": ("row-max-masked-off-value", "no other", r"lane 100, .* out\[0\], which the store"),
    "masked_off_index": ("gather-masked-off-value", "an index", r"lane 5, .* an address"),
    "masked_off_condition": ("flagged-masked-off-value", "a flag", r"program \[3, 0, 0\].* whether the store"),
    "tail_never_written": ("copy-uninitialised-value", "the copy", r"reads x\[256\].* y\[256\]"),
    "uninitialised_times_zero": ("scaled-uninitialised-value", "times zero", r"reads y\[0\]"),
    "zero_divisor": ("quotients-division-by-zero", "the division", r"lane 0, .* out\[0\]"),
    "zero_tile": ("tiles-division-by-zero", "in the library", r"the division at own_faults.py"),
    "odd_stride": ("aligned-false-hint", "the multiple", r"multiple_of\(..., 16\).* 513"),
    "indices_not_contiguous": ("scattered-false-hint", "the run", r"max_contiguous\(..., 4\).* y\[1\]"),
    "false_assumption": ("claims-false-assumption", "the assumption", r"tl.assume"),
    "failed_assertion": ("claims-failed-assertion", "the assertion", r"'past the end'.* lane 10"),
    "overflow_in_debug": ("tiles-failed-assertion", "in the library", r"overflow"),
    "tall_grid": ("ones-grid-too-large", "the second axis", r"65536 programs on axis y"),
}
SOUND = [
    "few_rows",
    "rows_in_int64",
    "neighbour_in_a_pool",
    "reduction_across_warps",
    "reduction_by_the_only_writer",
    "zero_and_count_past_a_barrier",
    "masked_off_and_discarded",
    "masked_off_index_that_is_checked",
    "masked_off_times_zero",
    "all_written",
    "uninitialised_put_back",
    "zero_divisor_masked_off",
    "even_stride",
    "hint_false_on_a_discarded_tail",
    "assertion_not_compiled",
    "nothing_written",
    "count_of_a_mask",
    "parity_on_request",
    "sums_rounded_differently",
    "sines_summed_over_all_axes",
]


def id_of(launch):
    stem, comment, _ = FAULTY[launch]
    lines = SCRIPT.read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"  # {comment}"))
    return f"triton-{stem}-line-{number}"


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """All in one script, so that each also shows that the faults before it hide nothing."""
    folder = tmp_path_factory.mktemp("faulty")
    return folder, fencepost(folder, "check", SCRIPT, "--", *FAULTY)


@pytest.mark.slow
@pytest.mark.parametrize("launch", FAULTY)
def test_a_fault_is_stored_under_its_rule_and_line(faulty, launch):
    _, ran = faulty
    record = ran.record(id_of(launch))
    assert record["blame"] == "input"
    assert re.search(FAULTY[launch][2], ran.out)
    assert len(json.dumps(record)) < 50_000


@pytest.mark.slow
def test_there_is_no_other_finding_and_each_replays(faulty):
    folder, ran = faulty
    assert ran.status == 1
    assert set(ran.findings) == set(map(id_of, FAULTY))
    assert fencepost(folder, "replay", "crashes").findings.keys() == ran.findings.keys()


@pytest.mark.slow
def test_the_sound_twins_pass():
    report = check_script(SCRIPT, SOUND)
    assert len(report.launches) >= len(SOUND)
    assert [launch for launch in report.launches if launch.verdict.result != "pass"] == []


@pytest.mark.slow
def test_a_launch_with_nothing_to_compare_does_not_pass():
    launches = check_script(SCRIPT, ["nothing_to_compare", "few_rows"]).launches
    assert [launch.verdict.result for launch in launches] == ["inconclusive", "pass"]
    assert "inline assembly" in launches[0].verdict.reason


@pytest.mark.slow
def test_a_launch_with_little_to_compare_says_so(tmp_path):
    ran = fencepost(tmp_path, "check", SCRIPT, "--strict", "--", "little_to_compare")
    assert ran.status == 3
    assert re.search(r"compared 1 element; not judged: part of 1 launch .*inline assembly", ran.out)


@pytest.mark.slow
def test_a_sampled_launch_hides_no_later_fault(tmp_path):
    ran = fencepost(tmp_path, "check", SCRIPT, "--blocks", 4, "--", "many_blocks", "padding_index")
    assert list(ran.findings) == [id_of("padding_index")]


@pytest.mark.slow
def test_a_front_end_that_counts_in_one_bit_is_blamed(tmp_path):
    ran = fencepost(tmp_path, "check", SCRIPT, "--with", "triton==3.2.0", "--", "count_of_a_mask")
    record = ran.record("triton-running-count-sum-in-one-bit")
    assert (record["kind"], record["blame"]) == ("wrong-result", "system")
    assert "the sum of flags at own_faults.py:" in ran.out


@pytest.mark.slow
@pytest.mark.parametrize("release", ["3.4.0", "3.6.0"])
def test_a_sum_in_one_bit_that_was_asked_for_passes_however_the_release_spells_it(release):
    assert check_script(SCRIPT, ["parity_on_request"], python=python_with(f"triton=={release}")).clean


LOOKUP = """tt.func public @lookup(%table: !tt.ptr<i32>, %ids: !tt.ptr<i32>, %out: !tt.ptr<i32>, %at: i32) {
  %index = tt.load %ids : !tt.ptr<i32>
  %from = tt.addptr %table, %index : !tt.ptr<i32>, i32
  %found = tt.load %from : !tt.ptr<i32>
  %to = tt.addptr %out, %at : !tt.ptr<i32>, i32
  tt.store %to, %found : !tt.ptr<i32>
  tt.return
}
"""


def lookup(index=0, at=0, table=None, text=LOOKUP, **more):
    buffers = {
        "table": np.zeros(16, np.uint8) if table is None else table,
        "ids": np.array([index], np.int32).view(np.uint8),
        "out": np.zeros(16, np.uint8),
    }
    arguments = (*map(ttir.Pointer, buffers), at)
    return LaunchCase("lookup", text, {}, 80, (1, 1, 1), arguments, buffers, ((0, 0, 0),), **more)


def verdicts_on(case):
    return examine(case, Outcome("unsupported")).verdicts


def test_a_fault_that_unknown_bytes_steer_is_inconclusive():
    assert [each.result for each in verdicts_on(lookup(index=9))] == ["finding"]
    assert [each.result for each in verdicts_on(lookup(index=9, unknown={"ids": [(0, 4)]}))] == ["inconclusive"]


def test_a_fault_beside_unknown_bytes_is_a_finding():
    (verdict,) = verdicts_on(lookup(at=9, unknown={"table": [(0, 16)]}))
    assert "out[9]" in verdict.failure.observed


def test_a_fault_of_a_huge_launch_is_stored_small_and_shows_again():
    table = np.zeros(1 << 30, np.uint8)
    table[[0, 1 << 29]] = 7
    examined = examine(lookup(index=1 << 27, at=9, table=table, unwritten={"out": [(4, 8)]}), Outcome("unsupported"))
    stored = json.dumps(LAUNCH_TARGET.encode(examined.case))
    again = LAUNCH_TARGET.decode(json.loads(stored))
    assert len(stored) < 2000
    assert (again.buffers["table"][0], again.buffers["table"][1 << 29]) == (0, 7)
    assert LAUNCH_TARGET.render(again).digest == LAUNCH_TARGET.render(examined.case).digest
    assert verdicts_on(again) == examined.verdicts


@pytest.mark.parametrize(
    "damage",
    [{"unwritten": {"out": [[0, 17]]}}, {"unknown": {"other": [[0, 1]]}}, {"sizes": {"out": 99}}],
    ids=["past the end", "no such buffer", "contents without spans"],
)
def test_damaged_spans_are_refused(damage):
    with pytest.raises(ValueError, match="spans"):
        LAUNCH_TARGET.decode(LAUNCH_TARGET.encode(lookup()) | damage)


SQUARED = LOOKUP.replace("  %from = tt.addptr %table, %index", "  %square = arith.muli %index, %index : i32\nMORE")


@pytest.mark.parametrize(
    ("rest", "rules"),
    [
        ("%from = tt.addptr %table, %square", [{"offset-wraps"}]),
        ("%slot = arith.remui %square, %index : i32\n%from = tt.addptr %table, %slot", []),
    ],
    ids=["an offset", "a hash"],
)
def test_a_wrap_that_stays_in_bounds_is_found_unless_it_is_a_hash(rest, rules):
    case = lookup(index=65537, table=blank(1 << 40), text=SQUARED.replace("MORE", rest))
    assert [verdict.failure.features for verdict in verdicts_on(case)] == rules
