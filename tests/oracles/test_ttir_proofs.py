"""Proofs of rewrites and of masks, on planted rewrites."""

import numpy as np
import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st

from fencepost.oracles import ttir
from fencepost.oracles.ttir import integers
from fencepost.oracles.ttir.arrays import BITS
from fencepost.oracles.ttir.proofs import prove, prove_masks
from fencepost.oracles.ttir.terms import TermBits
from planted.masked_loops import SOUND, UNSOUND, WHOLE_TILES, kernel, tail_mask


@pytest.mark.parametrize("name", SOUND)
def test_sound_versioning_is_proved_for_every_size(name):
    proof = prove(*map(ttir.read, SOUND[name]))
    assert (proof.result, proof.bound) == ("proved", None)
    assert any("overflow" in each for each in proof.preconditions)


@pytest.mark.parametrize("name", UNSOUND)
def test_unsound_versioning_is_refuted_by_inputs_that_show_it(name):
    before, after = map(ttir.read, UNSOUND[name])
    proof = prove(before, after)
    assert proof.result == "refuted" and "trip" in proof.detail and "lane" in proof.detail
    assert ttir.difference(before, after, proof.inputs) == proof.detail
    assert ttir.difference(before, before, proof.inputs) is None


def test_a_mask_is_proved_under_its_guard_and_refuted_without():
    guarded = kernel(tail_mask(), WHOLE_TILES).replace("tt.load %at :", "tt.load %at, %mask :")
    fast, slow = prove_masks(ttir.read(guarded)).values()
    assert (fast.result, fast.bound, slow.result) == ("proved", None, "refuted")
    assert slow.inputs.arguments["n"] % 32 and "is masked off" in slow.detail


def test_no_time_is_no_answer():
    assert prove(*map(ttir.read, UNSOUND["ne"]), seconds=0).result == "inconclusive"


SYNC = """tt.func public @k(%x: !tt.ptr<i32>, %y: !tt.ptr<i32>, %flag: !tt.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %some = arith.cmpi sgt, %n, %c0 : i32
  %a = tt.load %x, %some : !tt.ptr<i32>
  %b = tt.load %x, %some : !tt.ptr<i32>
  %sum = arith.addi %a, %b : i32
  tt.store %y, %sum : !tt.ptr<i32>
  ttg.barrier all
  %again = tt.load %y : !tt.ptr<i32>
  %old = tt.atomic_rmw add, release, gpu, %flag, %again : (!tt.ptr<i32>, i32) -> i32
  scf.for %i = %c0 to %n step %c1 : i32 {
    %at = tt.addptr %y, %i : !tt.ptr<i32>, i32
    tt.store %at, %i : !tt.ptr<i32>
  }
  tt.return
}"""
RELOAD = "  %again = tt.load %y : !tt.ptr<i32>\n"


@pytest.mark.parametrize(
    ("old", "new", "result", "words"),
    [
        ("addi %a, %b", "addi %a, %a", "proved", ""),  # equal loads are merged
        ("%x, %some :", "%x, %some, %c0 :", "proved", ""),  # undefined lanes become zero
        ("release, gpu", "acq_rel, sys", "proved", ""),
        ("release, gpu", "relaxed, gpu", "refuted", "and was release gpu"),
        ("release, gpu", "release, cta", "refuted", "and was release gpu"),
        ("  ttg.barrier all\n", "", "refuted", "fence"),
        ("  ttg.barrier all\n" + RELOAD, RELOAD + "  ttg.barrier all\n", "refuted", "moved across"),
        ("%x, %some :", "%x :", "refuted", "does not read"),
        ("step %c1", "step %c2", "refuted", "ends as"),
        ("tt.store %at, %i", "tt.store %at, %n", "refuted", "ends as"),
        ("rmw add", "rmw or", "refuted", "ends as"),
    ],
)
def test_what_a_rewrite_may_and_may_not_do(old, new, result, words):
    assert old in SYNC
    proof = prove(ttir.read(SYNC), ttir.read(SYNC.replace(old, new)))
    assert proof.result == result and words in proof.detail


def test_a_proof_by_unrolling_says_so():
    body = SYNC[SYNC.index("    %at =") : SYNC.index("  }\n  tt.return")]
    peeled = f"  scf.if %some {{\n{body.replace('%i', '%c0')}  }}\n  scf.for %i = %c1"
    proof = prove(ttir.read(SYNC), ttir.read(SYNC.replace("  scf.for %i = %c0", peeled)))
    assert (proof.result, proof.bound) == ("proved", 3) and "up to 3 trips" in str(proof)


def test_overflow_that_a_rewrite_adds_is_refuted():
    wrapping = "%big = arith.muli %n, %c2 : i32\n  %some = arith.cmpi sgt, %big, %c0 : i32"
    plain = SYNC[: SYNC.index("  scf.for")] + "  tt.return\n}"
    rewritten = plain.replace("%some = arith.cmpi sgt, %n, %c0 : i32", wrapping)
    assert abs(prove(ttir.read(plain), ttir.read(rewritten)).inputs.arguments["n"]) >= 2**30
    assert prove(ttir.read(rewritten), ttir.read(plain)).result == "proved"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from([8, 32, 64]), st.data())
def test_the_integer_table_means_the_same_in_numpy_and_z3(bits, data):
    edges = st.sampled_from([0, 1, -1, 2, 4, 16, 2 ** (bits - 1) - 1, -(2 ** (bits - 1))]) | st.integers(-100, 100)
    pair = data.draw(st.tuples(edges, edges))
    arrays, terms = [np.array(x, f"int{bits}") for x in pair], [z3.BitVecVal(x, bits) for x in pair]
    rules = [each.value for each in integers.BINARY.values() if not (each.undefined and each.undefined(BITS, *arrays))]
    rules += [each.undefined for each in integers.BINARY.values() if each.undefined] + [*integers.PREDICATES.values()]
    rules += [lambda p, a, b, name=name: integers.overflows(p, name, a, b) for name in integers.MAY_OVERFLOW]
    for rule in rules:
        with np.errstate(all="ignore"):
            term = z3.simplify(rule(TermBits(), *terms))
            assert rule(BITS, *arrays) == (z3.is_true(term) if z3.is_bool(term) else term.as_signed_long())
