"""The survey of a whole grid, and its plain execution."""

from collections import defaultdict

import numpy as np
import pytest
from grid_kernels import Kernel, generated

from fencepost.oracles import ttir
from fencepost.oracles.ttir import grid, spans
from fencepost.oracles.ttir.execution import programs_of
from fencepost.oracles.ttir.grid import plain, records, sums, surveyor, surveys

PROGRAMS = 200_000
MIDDLE = 123_457
LANES = 256
UNWRITTEN = (160, 240)  # bytes of `out` in the generated kernels


def careful(launch, programs=None):
    return ttir.execute(
        launch.module, launch.function, launch.grid, launch.arguments, launch.buffers, programs=programs
    )


def memory_after(launch):
    outputs = grid.compute(launch, grid.survey(launch))
    assert not outputs.declined
    after = {name: buffer.copy() for name, buffer in launch.buffers.items()}
    for name, offset, content in outputs.changes:
        after[name][offset : offset + len(content)] = content
    return after


def suspected(survey):
    return {(each.kind, each.programs, each.total) for each in survey.suspects}


def strays_of(launch):
    """By place, the programs that the careful interpreter finds out of bounds there."""
    found = defaultdict(list)
    for program in programs_of(launch.grid):
        for fault in careful(launch, [program]).faults.values():
            if fault.kind == "out-of-bounds":
                found[fault.place].append(program)
    return found


def shares_an_element(events):
    """Whether one program stores to an element that another touches."""
    touchers = defaultdict(set)
    stored = set()
    for event in events:
        for offset in event.offsets.tolist():
            touchers[event.buffer, offset].add(event.program)
            if event.kind == "store":
                stored.add((event.buffer, offset))
    return any(len(touchers[cell]) > 1 for cell in stored)


def programs_by_place(events):
    found = defaultdict(set)
    for event in events:
        found[event.place].add(event.program)
    return {place: summary(programs) for place, programs in found.items()}


def summary(programs):
    """As a survey names them: the first and the last in launch order, and how many there are."""
    ordered = sorted(programs, key=lambda program: program[::-1])
    return {ordered[0], ordered[-1]}, len(ordered)


def suspects_by_place(survey, kind):
    return {each.place: (set(each.programs), each.total) for each in survey.suspects if each.kind == kind}


def reads_unwritten(event):
    is_inside = (event.offsets >= UNWRITTEN[0]) & (event.offsets < UNWRITTEN[1])
    return event.kind == "load" and event.buffer == "out" and is_inside.any()


def clashes(event):
    return event.kind == "store" and len(set(event.offsets.tolist())) < len(event.offsets)


def check_agreement(launch):
    run = careful(launch)
    survey = grid.survey(launch, unwritten={"out": [UNWRITTEN]})
    assert not survey.gaps
    assert sum(each.total for each in survey.behaviours) == launch.size

    expected = strays_of(launch)
    found = {each.place: each for each in survey.suspects if each.kind == "out-of-bounds"}
    has_lane_races = any(fault.kind == "race" for fault in run.faults.values())
    assert set(expected) == set(found) or (has_lane_races and set(expected) <= set(found))
    for place, programs in expected.items():
        if not has_lane_races:  # A run keeps only the first fault of each place.
            assert (set(found[place].programs), found[place].total) == ({programs[0], programs[-1]}, len(programs))

    assert suspects_by_place(survey, "clash") == programs_by_place(filter(clashes, run.events))
    assert suspects_by_place(survey, "unwritten") == programs_by_place(filter(reads_unwritten, run.events))

    for name in launch.buffers:
        writes = [event for event in run.events if event.buffer == name and event.kind != "load"]
        starts = np.concatenate([np.zeros(0, np.int64), *(event.offsets for event in writes)])
        assert list(survey.written.get(name, [])) == spans.covering(starts, starts + 4)

    is_racy = shares_an_element(run.events)
    assert is_racy == any(each.kind == "race" for each in survey.suspects)
    if not is_racy and not has_lane_races:
        assert ttir.mismatch(run, memory_after(launch)) is None


@pytest.fixture(params=["whole", "cut up"])
def batches(request, monkeypatch):
    """Small launches take the paths of large ones."""
    if request.param == "cut up":
        monkeypatch.setattr(sums, "_FEW", 0)
        monkeypatch.setattr(surveyor, "_WORTH_ISOLATING", 0)
        monkeypatch.setattr(surveyor, "_MAX_ELEMENTS", 200)
        monkeypatch.setattr(surveyor, "_CHUNK", 100)
        monkeypatch.setattr(surveys, "_BATCH", 10)
        monkeypatch.setattr(plain, "_BATCH_LANES", 100)
        monkeypatch.setattr(plain, "_PAGE", 64)


@pytest.mark.parametrize("seed", range(25))
def test_generated_kernels_agree_with_the_careful_interpreter(batches, seed):
    check_agreement(generated(seed))


@pytest.mark.slow
def test_many_generated_kernels_agree_with_the_careful_interpreter(batches):
    for seed in range(25, 125):
        check_agreement(generated(seed))


def rows_kernel(**buffers):
    """A kernel, the offsets of each program's own row of `out`, and the number that `ids` has for it."""
    kernel = Kernel(out=np.zeros(PROGRAMS * LANES, np.int8), **buffers)
    offsets = kernel.linear(kernel.program(), LANES, kernel.lanes(LANES))
    return kernel, offsets, kernel.load("ids", kernel.program())


def ids_with(odd, others=None):
    ids = np.arange(PROGRAMS, dtype=np.int32) if others is None else np.full(PROGRAMS, others, np.int32)
    ids[MIDDLE] = odd
    return ids


def in_the_middle(kind):
    return {(kind, ((MIDDLE, 0, 0),), 1)}


@pytest.mark.parametrize(("programs", "kinds"), [(1 << 19, set()), ((1 << 19) + 1, {"wrap", "out-of-bounds"})])
def test_an_offset_that_wraps_in_the_last_program(programs, kinds):
    kernel = Kernel(x=np.zeros(programs * 4096, np.int8))
    offsets = kernel.linear(kernel.program(), 4096, kernel.lanes(4096))
    kernel.store("x", offsets, kernel.load("x", offsets))
    survey = grid.survey(kernel.launch(programs))
    assert suspected(survey) == {(kind, ((1 << 19, 0, 0),), 1) for kind in kinds}
    assert (survey.gaps, survey.written) == ([], {"x": [(0, 1 << 31)]})


@pytest.mark.parametrize(
    ("row", "expected"), [(9, set()), (10, in_the_middle("out-of-bounds")), (-1, in_the_middle("out-of-bounds"))]
)
def test_a_bad_index_in_one_program(row, expected):
    kernel, offsets, id_ = rows_kernel(ids=ids_with(row, 3), table=np.zeros(10 * LANES, np.int8))
    kernel.store("out", offsets, kernel.load("table", kernel.linear(id_, LANES, kernel.lanes(LANES))))
    survey = grid.survey(kernel.launch(PROGRAMS))
    assert (suspected(survey), survey.gaps) == (expected, [])


def test_a_bad_index_in_one_lane():
    ids = np.zeros(10_000 * LANES, np.int32)
    ids[4321 * LANES + 77] = 5
    kernel = Kernel(ids=ids, table=np.zeros(5, np.int32))
    kernel.load("table", kernel.load("ids", kernel.linear(kernel.program(), LANES, kernel.lanes(LANES))))
    survey = grid.survey(kernel.launch(10_000))
    assert (suspected(survey), survey.gaps) == ({("out-of-bounds", ((4321, 0, 0),), 1)}, [])


def test_a_hash_that_wraps_is_no_suspect():
    kernel, offsets, _ = rows_kernel(ids=ids_with(0), table=np.zeros(256, np.int8))
    kernel.load("table", kernel.op("andi", kernel.op("muli", offsets, 0x1E3779B1), 255))
    survey = grid.survey(kernel.launch(1000))
    assert (suspected(survey), survey.gaps) == (set(), [])


@pytest.mark.parametrize(("step", "expected"), [(-1, set()), (0, in_the_middle("clash"))])
def test_lanes_that_store_to_one_element_in_one_program(step, expected):
    kernel, _, id_ = rows_kernel(ids=ids_with(step, 1))
    middle = kernel.linear(kernel.program(), LANES, LANES // 2)
    kernel.store("out", kernel.linear(kernel.lanes(4), id_, middle), kernel.cast("trunci", kernel.lanes(4), "i8"))
    assert suspected(grid.survey(kernel.launch(PROGRAMS))) == expected


@pytest.mark.parametrize(("is_guarded", "expected"), [(True, set()), (False, in_the_middle("undefined"))])
def test_a_divisor_that_is_zero_in_one_program_and_steers_nothing(is_guarded, expected):
    kernel, offsets, id_ = rows_kernel(ids=ids_with(0, 3))
    with kernel.when(kernel.compare("ne", id_, 0 if is_guarded else 1)):
        kernel.store("out", offsets, kernel.cast("trunci", kernel.op("divsi", 100, id_), "i8"))
    assert suspected(grid.survey(kernel.launch(PROGRAMS))) == expected


@pytest.mark.parametrize("is_atomic", [False, True])
def test_two_programs_that_write_one_row(is_atomic):
    kernel, _, id_ = rows_kernel(ids=ids_with(77))
    offsets = kernel.linear(id_, LANES, kernel.lanes(LANES))
    value = kernel.cast("trunci", kernel.program(), "i8")
    if is_atomic:
        kernel.atomic("add", "out", offsets, value)
    else:
        kernel.store("out", offsets, value)
    survey = grid.survey(kernel.launch(PROGRAMS))
    assert suspected(survey) == (set() if is_atomic else {("race", ((77, 0, 0), (MIDDLE, 0, 0)), 2)})
    assert survey.written == {"out": [(0, MIDDLE * LANES), ((MIDDLE + 1) * LANES, PROGRAMS * LANES)]}


def test_a_program_that_reads_past_its_own_row_into_one_that_is_written():
    kernel, offsets, shift = rows_kernel(ids=ids_with(1, 0))
    kernel.store("out", offsets, kernel.load("out", kernel.op("addi", offsets, shift)))
    survey = grid.survey(kernel.launch(PROGRAMS))
    assert suspected(survey) == {("race", ((MIDDLE, 0, 0), (MIDDLE + 1, 0, 0)), 2)}


def test_an_assertion_that_fails_in_one_program():
    kernel, _, id_ = rows_kernel(ids=ids_with(-4))
    kernel.lines.append(f'tt.assert {kernel.compare("sge", id_, 0).name}, "negative" : i1')
    assert suspected(grid.survey(kernel.launch(PROGRAMS))) == in_the_middle("undefined")


@pytest.mark.parametrize(("start", "expected"), [(48, set()), (40, in_the_middle("false-hint"))])
def test_a_hint_that_is_false_in_one_program(start, expected):
    kernel, _, first = rows_kernel(ids=ids_with(start, 32))
    hint = "{tt.divisibility = dense<16> : tensor<1xi32>}"
    kernel.load("out", kernel.op("addi", first, kernel.lanes(LANES), hint=hint))
    assert suspected(grid.survey(kernel.launch(PROGRAMS))) == expected


@pytest.mark.parametrize(("lane", "expected"), [(198, in_the_middle("unwritten")), (199, set())])
def test_one_unwritten_byte_among_those_that_are_skipped(lane, expected):
    kernel, offsets, _ = rows_kernel(ids=ids_with(0))
    kernel.load("out", offsets, kernel.compare("eq", kernel.op("remsi", kernel.lanes(LANES), 66), 0))
    byte = MIDDLE * LANES + lane
    assert suspected(grid.survey(kernel.launch(PROGRAMS), unwritten={"out": [(byte, byte + 1)]})) == expected


def test_each_behaviour_has_a_representative():
    lengths = ids_with(100, LANES)
    lengths[[5, 6]] = 0
    lengths[70_000] = 2 * LANES
    kernel, offsets, length = rows_kernel(ids=lengths)
    mask = kernel.compare("slt", kernel.lanes(LANES), length)
    kernel.store("out", offsets, kernel.load("out", offsets, mask), mask)
    with kernel.when(kernel.compare("sgt", length, LANES)):
        kernel.load("out", offsets)
    survey = grid.survey(kernel.launch(PROGRAMS))
    found = {(each.program[0], each.total, each.writes) for each in survey.behaviours}
    assert found == {(0, PROGRAMS - 4, True), (5, 2, False), (70_000, 1, True), (MIDDLE, 1, True)}


def test_an_address_from_an_atomic_is_a_gap():
    kernel = Kernel(counter=np.zeros(1, np.int32), out=np.zeros(10, np.int32), x=np.zeros(1, np.int32))
    kernel.store("out", kernel.atomic("add", "counter", 0, 1), kernel.load("x", 0))
    survey = grid.survey(kernel.launch(1000))
    (gap,) = survey.gaps
    assert "the addresses of the store" in gap and "the launch itself writes" in gap
    assert survey.written == {"counter": [(0, 4)], "out": [(0, 40)]}


def test_an_address_from_the_launch_s_own_store_is_a_gap():
    kernel = Kernel(ids=np.zeros(1000, np.int32), table=np.zeros(10, np.int32))
    kernel.store("ids", kernel.program(), kernel.program())
    kernel.load("table", kernel.load("ids", kernel.program()))
    (gap,) = grid.survey(kernel.launch(1000)).gaps
    assert "the addresses of the load" in gap and "the launch itself writes" in gap


def test_an_address_from_unknown_bytes_is_a_gap_and_hides_no_other_fault():
    kernel, _, id_ = rows_kernel(ids=ids_with(-1))
    kernel.load("out", id_)
    survey = grid.survey(kernel.launch(PROGRAMS), unknown={"ids": [(40, 44)]})
    (gap,) = survey.gaps
    assert "an earlier launch" in gap and suspected(survey) == in_the_middle("out-of-bounds")


def test_a_branch_on_an_atomic_is_followed_both_ways():
    kernel, _, id_ = rows_kernel(ids=ids_with(-1), counter=np.zeros(1, np.int32))
    with kernel.when(kernel.compare("eq", kernel.atomic("add", "counter", 0, 1), 999)):
        kernel.load("out", id_)
    survey = grid.survey(kernel.launch(PROGRAMS))
    assert (suspected(survey), survey.gaps) == (in_the_middle("out-of-bounds"), [])


@pytest.mark.parametrize("is_counted", [False, True])
def test_the_later_trips_of_a_loop_of_unknown_length_are_a_gap(is_counted):
    kernel = Kernel(counter=np.zeros(1, np.int32), x=np.zeros(2, np.int32))
    end = kernel.atomic("add", "counter", 0, 1)
    zero = kernel.op("addi", 0, 0)

    def trip(at):
        kernel.load("x", at)
        return kernel.op("addi", at, 1)

    if is_counted:
        kernel.count(0, end, zero, lambda _, at: trip(at))
    else:
        kernel.repeat(zero, lambda at: kernel.compare("slt", at, end), trip)
    (gap,) = grid.survey(kernel.launch(100)).gaps
    assert "the addresses of the load" in gap


def test_a_survey_that_runs_out_of_work_says_how_many_programs_it_missed():
    kernel, offsets, id_ = rows_kernel(ids=ids_with(0))
    kernel.store("out", kernel.op("xori", offsets, 1), kernel.cast("trunci", id_, "i8"))
    survey = grid.survey(kernel.launch(PROGRAMS), max_work=30_000_000)
    seen = sum(each.total for each in survey.behaviours)
    assert 0 < seen < PROGRAMS and f"{PROGRAMS - seen} of its {PROGRAMS} programs" in survey.gaps[0]
    assert survey.written == {"out": [(0, PROGRAMS * LANES)]}


def test_writes_that_are_too_scattered_to_compare_are_a_gap(monkeypatch):
    monkeypatch.setattr(surveyor, "MAX_RUNS", records.MAX_RUNS >> 12)
    kernel = Kernel(out=np.zeros(2 * 100 * LANES, np.int32))
    kernel.store("out", kernel.op("muli", kernel.linear(kernel.program(), LANES, kernel.lanes(LANES)), 2), 1)
    survey = grid.survey(kernel.launch(100))
    (gap,) = survey.gaps
    assert gap.startswith("races of the store") and survey.written == {"out": [(0, 8 * 100 * LANES - 4)]}


def test_programs_take_turns_under_a_lock():
    kernel = Kernel(locks=np.zeros(3, np.int32), totals=np.zeros(3, np.int32))
    group = kernel.op("remsi", kernel.program(), 3)
    kernel.atomic("add", "totals", group, kernel.op("addi", 0, 0))
    kernel.repeat(group, lambda _: kernel.compare("eq", kernel.atomic("exch", "locks", group, 1), 1), lambda x: x)
    kernel.store("totals", group, kernel.op("addi", kernel.load("totals", group), kernel.program()))
    kernel.atomic("exch", "locks", group, 0)
    launch = kernel.launch(100)
    assert memory_after(launch)["totals"].view(np.int32).tolist() == [sum(range(at, 100, 3)) for at in range(3)]
    assert not launch.buffers["totals"].any()


def test_each_lane_of_an_atomic_finds_what_those_before_it_left():
    kernel = Kernel(counter=np.zeros(1, np.int32), out=np.zeros(5000, np.int32))
    kernel.store("out", kernel.atomic("add", "counter", 0, 1), kernel.program())
    assert sorted(memory_after(kernel.launch(5000))["out"].view(np.int32)) == list(range(5000))


def test_outputs_are_declined_where_a_program_waits_for_a_later_one():
    kernel = Kernel(flag=np.zeros(1, np.int32))
    kernel.repeat(kernel.program(), lambda _: kernel.compare("eq", kernel.atomic("or", "flag", 0, 0), 0), lambda x: x)
    launch = kernel.launch(4)
    assert "wait" in grid.compute(launch, grid.survey(launch)).declined


@pytest.mark.parametrize("max_work", [1_000_000, 300_000_000])
def test_outputs_are_declined_past_the_budget(max_work):
    kernel, offsets, id_ = rows_kernel(ids=ids_with(0))
    kernel.atomic("add", "out", offsets, kernel.cast("trunci", id_, "i8"))
    launch = kernel.launch(PROGRAMS)
    outputs = grid.compute(launch, grid.survey(launch), max_work=max_work)
    assert outputs.declined and not outputs.changes and outputs.written == {"out": [(0, PROGRAMS * LANES)]}
