import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.worker import messages, wire
from fencepost.oracles.tensor import Case, Input, Node, Program, Tensor
from helpers import PATIENCE, PLANTED, floats

TARGET = targets.every()["ort-split"]


def faulty(fault, **changes):
    variables = {"PYTHONPATH": str(PLANTED / "faulty_ort"), "PLANTED_FAULT": fault, **changes.pop("variables", {})}
    return Worker(TARGET.system, Environment(variables=variables, timeout=PATIENCE, **changes))


def request(*lengths):
    """The planted faults show at length 3."""
    program = Program(13, (Input("x", "float32", None),), {}, (Node("Split", ("x",), ("y",)),), ("y",))
    return TARGET.render(Case(program, tuple({"x": Tensor(floats(n))} for n in lengths)))


def statuses(worker, *lengths):
    return [run.status for run in worker.observe(request(*lengths))[0].runs]


def test_the_wire_keeps_every_value():
    message = [
        2**64,
        float("inf"),
        b"\x00\xff",
        {"$": "text"},
        np.zeros((0, 2**40), np.int8),
        np.array("é"),
        floats(2, 3).T,
    ]
    back = wire.decode(wire.encode(message))
    assert back[:4] == message[:4]
    assert all(a.dtype == b.dtype and np.array_equal(a, b) for a, b in zip(back[4:], message[4:], strict=True))


@pytest.mark.parametrize("data", [None, [], ["Forked"], ["Forked", 1, 2], ["Ended", 1, None]])
def test_a_message_of_another_type_or_form_is_garbled(data):
    assert messages.parse(["Forked", 1], messages.Reap, messages.Forked) == messages.Forked(pid=1)
    with pytest.raises(wire.Garbled):
        messages.parse(data, messages.Reap, messages.Forked)


@pytest.mark.parametrize(("fault", "out_of_bounds"), [("segfault", False), ("over-read", True)])
def test_the_faulting_address_tells_an_overrun_from_a_null_pointer(fault, out_of_bounds):
    with faulty(fault) as worker:
        (died,) = worker.observe(request(3))[0].runs
    assert died.died_of(signal.SIGSEGV) and (died.fault.address > 0) == out_of_bounds
    assert replace(died, log="").out_of_bounds == out_of_bounds


def test_a_death_is_charged_to_its_own_input_set():
    with faulty("segfault") as worker:
        assert statuses(worker, 1, 3, 2, 3, 3, 4) == ["returned", "died", "returned", "died", "died", "returned"]


def test_the_worker_recovers_from_being_killed():
    with faulty("none") as worker:
        assert statuses(worker, 1) == ["returned"]
        os.killpg(os.getpgid(worker.server.process.pid), signal.SIGKILL)
        assert statuses(worker, 1, 2) == ["broken", "returned"]


def test_resident_memory_is_capped_where_address_space_is_not():
    plain = request(3, 1)
    with faulty("memory", memory=128 << 20) as worker:
        (build,) = worker.observe(replace(plain, builds=[{**plain.builds[0], "gpu": True}]))
    assert [(run.status, run.message) for run in build.runs] == [
        ("exhausted", "over the memory limit"),
        ("returned", ""),
    ]


def test_under_a_sanitizer_its_report_is_the_evidence():
    def library(name):
        try:
            return subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        except FileNotFoundError:
            return name

    if not os.path.isabs(library("libasan.so")):
        pytest.skip("gcc's AddressSanitizer is not installed")
    preload = {"LD_PRELOAD": f"{library('libasan.so')} {library('libstdc++.so')}"}
    with faulty("over-read", variables=preload) as worker:
        assert worker.facts["sanitizer"]
        fine, fatal = worker.observe(request(1, 3))[0].runs
    assert fine.status == "returned" and fatal.out_of_bounds and "AddressSanitizer" in fatal.log


@pytest.mark.parametrize(("side", "offset"), [("end", "a.nbytes"), ("start", "-1")])
def test_one_byte_beyond_a_guarded_array_faults(side, offset):
    code = f"""
import ctypes, numpy as np
from fencepost.fuzz.worker.guard import GuardedBuffers
a = (buffers := GuardedBuffers()).place(0, np.arange(5), "{side}")
print(a.sum(), flush=True)
ctypes.string_at(a.ctypes.data + {offset}, 1)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("10\n", -signal.SIGSEGV)
