"""The public Python names of release 1."""

import pytest
from release_1.interface import breaks, describe, describe_name
from release_1.support import STORED, read_json

from fencepost.fuzz.target import Target
from fencepost.oracles import checked, ttir

API = read_json(STORED / "api.json")


@pytest.mark.parametrize("name", API)
def test_a_public_name_keeps_its_interface(name):
    assert breaks(API[name], describe_name(name)) == []


def test_a_target_inherits_its_optional_attributes():
    for name in ("searches", "signs_early", "share", "batch", "group", "stride", "shrink_runs", "engine"):
        assert hasattr(Target, name), name


def test_a_handler_of_unreadable_ttir_catches_unmodelled_ttir_too():
    assert issubclass(ttir.Unmodelled, ttir.Unreadable)


def test_the_integer_types_are_as_named():
    for bits in (8, 16, 32, 64):
        assert getattr(checked, f"INT{bits}") == checked.IntType(bits, True)
        assert getattr(checked, f"UINT{bits}") == checked.IntType(bits, False)


@pytest.mark.parametrize(
    ("later", "compatible"),
    [
        (lambda a, b=0, *, c: None, True),
        (lambda a, b=0, new=0, *, newer=0, c: None, True),
        (lambda a, new=0, b=0, *, c: None, False),
        (lambda a, b=0, *, c, new: None, False),
        (lambda a, renamed=0, *, c: None, False),
        (lambda a, b, *, c: None, False),
        (lambda a, *, b=0, c: None, False),
        (lambda a, /, b=0, *, c: None, False),
        (lambda a, b=0: None, False),
        (None, False),
    ],
)
def test_only_a_new_optional_parameter_counts_as_compatible(later, compatible):
    assert (breaks(describe(lambda a, b=0, *, c: None), describe(later)) == []) == compatible
