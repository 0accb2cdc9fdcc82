"""What the driver makes of each thing that a worker can do, on a planted system that does as it is told."""

import signal

import pytest

from fencepost.fuzz.observation import Request
from fencepost.fuzz.runner.batching import observe_together
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.target import System
from helpers import PLANTED


@pytest.fixture(scope="module")
def worker():
    system = System("scripted", "Scripted", PLANTED / "scripted_adapter.py", install="", timeout=120)
    with Worker(system, Environment()) as started:
        yield started


def runs(worker, *orders, program=()):
    return worker.observe(Request(program, orders))[0].runs


@pytest.mark.parametrize(
    ("order", "status"), [("abort", "died"), ("be killed", "broken"), ("run out of memory", "exhausted")]
)
def test_only_a_death_of_its_own_making_is_the_system_s(worker, order, status):
    assert [run.status for run in runs(worker, 1, order, 2)] == ["returned", status, "returned"]


@pytest.mark.parametrize(("order", "is_replaced"), [("refuse", False), ("refuse fatally", True)])
def test_a_fatal_refusal_has_the_process_replaced(worker, order, is_replaced):
    before, refusal, after = runs(worker, "pid", order, "pid")
    assert (refusal.status, refusal.step, before.value != after.value) == ("refused", "planted", is_replaced)


def test_a_death_while_freeing_is_charged_to_the_last_input_set(worker):
    assert [run.status for run in runs(worker, 1, 2, program=["die when freed"])] == ["returned", "died"]


def test_a_fault_is_not_inherited_by_the_next_death(worker):
    overrun, abort = runs(worker, "overrun", "abort")
    assert overrun.fault.address == 1 << 20 and overrun.out_of_bounds
    assert abort.died_of(signal.SIGABRT) and abort.fault is None and not abort.out_of_bounds


def test_each_request_of_a_batch_gets_its_own_outcomes(worker):
    requests = [Request([], [1, 2]), Request([], [3]), Request(["refuse to load"], [4]), Request([], [5, 6])]
    values = [[run.value for run in build.runs] for (build,) in observe_together(worker, requests)]
    assert values == [[1, 2], [3], [None], [5, 6]]


def test_a_slow_build_s_hang_is_waited_for_once(worker):
    request = Request((), ["hang", "hang", 1], [{"seconds": 120}])
    assert [run.status for run in worker.observe(request, haste=60)[0].runs] == ["timed-out", "broken", "broken"]
