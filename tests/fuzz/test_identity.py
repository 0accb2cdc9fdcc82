from dataclasses import replace

import pytest

from fencepost.fuzz import identity
from fencepost.fuzz.identity import Signature, bucket_of, rank
from fencepost.fuzz.observation import Outcome
from fencepost.fuzz.verdicts import Failure, Stage


def failure(kind="crash", subject="AB", rule=None, features="", message="SIGSEGV", **more):
    return Failure(kind, tuple(subject), rule, frozenset(features), "e", "o", Outcome("died", message=message), **more)


def test_ids_are_readable_and_never_merge():
    assert Signature.named("ort", ("Split",), "negative-size").id == "ort-split-negative-size"
    assert Signature.named("s", ["A"], "c", "gpu", also=["B"]) == Signature("s-a-c-gpu", ("A", "B"), "c", "gpu")
    ids = {Signature.named("s", (subject,), "c").id for subject in ("//", "%", "../x", "x" * 200, "x" * 201)}
    assert len(ids) == 5 and all(len(id_) <= 96 and id_.replace("-", "").isalnum() for id_ in ids)


def test_the_cause_is_the_rule_or_else_the_classes():
    assert identity.cause_of(failure(rule="negative-size", features="x")) == "negative-size"
    assert identity.cause_of(failure(features="yxv"), vague={"v"}) == "x y"
    assert identity.cause_of(failure(features="v"), vague={"v"}) == "crash v"


def test_a_bucket_ignores_what_varies_within_one_defect():
    assert bucket_of(failure(rule="r", features="x")) == bucket_of(failure(rule="r", features="y", message="SIGBUS"))
    assert bucket_of(failure(features="x")) != bucket_of(failure(features="y"))
    assert bucket_of(failure()) != bucket_of(failure(message="SIGFPE"))
    assert bucket_of(failure()) == bucket_of(replace(failure(), expected="other", observed="words"))


@pytest.mark.parametrize(
    ("shrunk", "original", "allowed"),
    [
        (failure(subject="A"), failure(), True),
        (failure(subject="C"), failure(), False),
        (failure(subject="C"), failure(kin=frozenset("C")), True),
        (failure(message="SIGFPE"), failure(), False),
        (failure("hang"), failure(), False),
        (failure(features="x"), failure(features="xy"), True),
        (failure(features="z"), failure(features="xy"), False),
        (failure(rule="s"), failure(rule="r"), False),
        (failure("out-of-bounds", rule="r"), failure(rule="r"), True),
        (failure("accepted-invalid", rule="r"), failure(rule="r"), False),
        (failure("wrong-result", "A"), failure("rejected-valid"), True),
        (failure("wrong-result", "A"), failure("rejected-valid", "A"), False),
        (failure("wrong-result", "A"), failure("rejected-valid", stage=Stage.COMPILE), False),
    ],
)
def test_shrinking_keeps_to_one_defect(shrunk, original, allowed):
    assert identity.stands_for(shrunk, original) == allowed


def test_a_core_keeps_the_first_name_of_a_subject_that_was_swapped():
    assert identity.core_of(failure(), failure(subject="A")).involved == {"A"}
    assert identity.core_of(failure(), failure(subject="C")).involved == {"A", "B"}


def test_an_old_release_may_refuse_a_valid_input_for_another_reason():
    assert not identity.may_be_recorded_defect(failure("rejected-valid"), "wrong-result")
    assert identity.may_be_recorded_defect(failure(rule="r"), "accepted-invalid")
    assert identity.may_be_recorded_defect(failure("wrong-result"), "out-of-bounds")


def test_the_worse_kind_ranks_before_the_simpler_case():
    assert rank("out-of-bounds", (9,)) < rank("crash", (1,)) < rank("crash", (2,))
