"""The comparison of a concrete run with the buffers that compiled code has left."""

import numpy as np
import pytest

from fencepost.oracles import ttir
from fencepost.oracles.ttir.results import compare


def run_of(body, **buffers):
    """In `body`, `%x` points to the first byte of each buffer `x`."""
    parameters = ", ".join(f"%{name}: !tt.ptr<i8>" for name in buffers)
    module = ttir.read(f"tt.func public @k({parameters}) {{\n{body}\ntt.return\n}}")
    return ttir.execute(module, module.kernel(), (1,), [*map(ttir.Pointer, buffers)], buffers)


def pointer(name, buffer, offset, element):
    return f"""%{name}_offset = arith.constant {offset} : i32
%{name}_byte = tt.addptr %{buffer}, %{name}_offset : !tt.ptr<i8>, i32
%{name} = tt.bitcast %{name}_byte : !tt.ptr<i8> -> !tt.ptr<{element}>
"""


def store(value, offset, element):
    name = f"to_{offset}_{element}"
    return pointer(name, "out", offset, element) + f"tt.store %{name}, %{value} : !tt.ptr<{element}>\n"


VALUES = """%one = arith.constant 1.0 : f32
%e = math.exp %one : f32
%seven = arith.constant 7 : i32
%byte = arith.constant 9 : i8
%poison = ub.poison : f32
"""
MIXED = VALUES + store("e", 0, "f32") + store("seven", 4, "i32") + store("poison", 8, "f32") + store("one", 12, "f32")


def mixed_results():
    out = np.array([np.e, 0, 123, 1, 0, 0], np.float32)
    out.view(np.int32)[1] = 7
    return out


def test_each_element_is_counted_and_judged_as_the_type_that_it_was_written_as():
    compared = compare(run_of(MIXED, out=np.zeros(6, np.float32)), {"out": mixed_results()})
    assert (compared.exact, compared.bounded, compared.open, compared.mismatch) == (2, 1, 1, None)


@pytest.mark.parametrize(("element", "expected"), [(0, "out[0] between"), (1, "out[1] = 7"), (3, "out[3] = 1.0")])
def test_a_wrong_element_of_a_buffer_of_several_types_is_seen(element, expected):
    results = mixed_results()
    results[element] = 2.7
    assert ttir.mismatch(run_of(MIXED, out=np.zeros(6, np.float32)), {"out": results})[0].startswith(expected)


def test_the_last_write_decides_the_type():
    run = run_of(VALUES + store("seven", 0, "i32") + store("e", 0, "f32"), out=np.zeros(1, np.float32))
    compared = compare(run, {"out": np.array([np.e], np.float32)})
    assert (compared.written, compared.bounded, compared.mismatch) == (1, 1, None)


def test_what_is_left_of_an_integer_under_a_narrower_write_is_compared():
    run = run_of(VALUES + store("seven", 0, "i32") + store("byte", 1, "i8"), out=np.zeros(4, np.uint8))
    assert compare(run, {"out": np.array([7, 9, 0, 0], np.uint8)}).exact == 4
    assert not ttir.mismatch(run, {"out": np.array([7, 9, 0, 0], np.uint8)})
    assert ttir.mismatch(run, {"out": np.array([7, 9, 1, 0], np.uint8)})[0] == "out[2] = 0"


def test_a_write_that_the_run_does_not_make_is_seen_in_the_spans_that_were_stored():
    run = run_of(VALUES + store("one", 0, "f32"), out=np.zeros(4096, np.float32), other=np.zeros(3, np.uint8))
    results = {"out": np.zeros(4096, np.float32), "other": np.zeros(3, np.uint8)}
    results["out"][[0, 3000]] = 1
    assert ttir.mismatch(run, results) == ("out[3000] = 0.0", "out[3000] = 1.0; 1 elements differ")
    assert compare(run, results, {"out": [(2, 8), (8192, 1 << 20)]}).mismatch.element == 3000
    assert compare(run, results, {"out": [(0, 4096)]}).mismatch is None
    results["other"][2] = 1
    assert compare(run, results, {"other": [(0, 4096)]}).mismatch.buffer == "other"


def test_a_write_that_is_missing_is_seen_though_nothing_was_stored():
    run = run_of(VALUES + store("one", 4, "f32"), out=np.zeros(2, np.float32))
    assert compare(run, {"out": np.zeros(2, np.float32)}, {}).mismatch.element == 1
