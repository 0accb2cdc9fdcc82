import pytest

from fencepost.fuzz.targets import excerpts

MODULE = '''\
from __future__ import annotations

import json
import math
from typing import Any

from .other import double, unused

LIMIT: int = 3


def spare() -> str:
    return json.dumps(unused)


def capped(number: Any) -> Any:
    """At most the limit."""
    result: Any = min(double(math.floor(number)), LIMIT)
    return result
'''


@pytest.fixture(autouse=True)
def _planted_calls(tmp_path, monkeypatch):
    (tmp_path / "sample.py").write_text(MODULE)
    (tmp_path / "other.py").write_text("unused = 1\ndef double(x): return 2 * x\n")
    monkeypatch.setattr(excerpts, "_CALLS", tmp_path)


def test_an_excerpt_stands_alone_and_has_only_what_it_needs():
    text = excerpts.excerpt("sample", "capped")
    exec(text, scope := {})
    assert [scope["capped"](number) for number in (1.5, 9)] == [2, 3]
    assert scope.keys() == {"__builtins__", "math", "double", "LIMIT", "capped"} and "At most the limit." in text


def test_a_name_that_is_not_there():
    with pytest.raises(LookupError, match="does not define missing"):
        excerpts.excerpt("sample", "missing")
