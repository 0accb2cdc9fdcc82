from fencepost.fuzz.identity import Bucket, Manner, rank
from fencepost.fuzz.triage.claims import Claims, RemoteClaims

SMALL = rank("crash", (1,))
LARGE = rank("crash", (2,))


def bucket(involved, kind="crash"):
    return Bucket(Manner(kind, None, ""), frozenset(involved))


def test_a_bucket_is_shrunk_at_each_power_of_two():
    claims = Claims()
    assert [hit for hit in range(1, 20) if claims.is_due(bucket("a"))] == [1, 2, 4, 8, 16]


def test_second_looks_wait_for_the_search_and_first_ones_never_do():
    claims = Claims()
    due = [claims.is_due(bucket([name])) for _ in range(2) for name in range(100)]
    assert all(due[:100]) and due[100:].count(True) == 40
    for _ in range(32):
        claims.searched()
    assert [claims.is_due(bucket([name])) for name in (0, 97, 98, 99)] == [False, True, True, False]


def test_what_a_failure_shrank_to_gathers_the_failures_that_hold_it():
    claims = Claims()
    claims.add_core(bucket("a"))
    assert [claims.is_due(bucket(involved)) for involved in ("ab", "ac", "ad", "ae")] == [True, False, True, False]
    assert claims.is_due(bucket("bc")) and claims.is_due(bucket("ab", "hang"))


def test_an_unconfirmed_claim_does_not_block_the_next():
    claims = Claims()
    assert claims.claim("a", SMALL) and not claims.claim("a", LARGE)
    assert not claims.settle("a", SMALL, confirmed=False)
    assert claims.claim("a", LARGE) and claims.settle("a", LARGE, confirmed=True)


def test_a_saved_finding_stays_claimed_when_a_better_one_falls_through():
    claims = Claims()
    claims.claim("a", LARGE)
    claims.settle("a", LARGE, confirmed=True)
    assert claims.claim("a", SMALL)
    claims.settle("a", SMALL, confirmed=False)
    assert not claims.claim("a", LARGE) and claims.claim("a", SMALL)
    assert not claims.settle("a", SMALL, confirmed=True)  # It is not the first.


def test_another_machine_s_finding_yields_only_to_a_worse_symptom():
    claims = Claims({"a": "crash"})
    assert claims.is_claimed("a", "crash") and not claims.is_claimed("a", "out-of-bounds")
    assert not claims.claim("a", SMALL) and not claims.claim_full_shrink("a", "crash")
    assert claims.claim_full_shrink("a", "out-of-bounds") and not claims.claim_full_shrink("a", "out-of-bounds")
    assert claims.claim("a", rank("out-of-bounds", (9,)))


def test_a_job_forwards_every_call():
    assert {name for name in vars(Claims) if not name.startswith("_")} <= vars(RemoteClaims).keys()
