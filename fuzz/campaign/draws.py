"""Cases from byte strings, and Hypothesis's shrinker started from one.

`fuzz_one_input` is about twice as fast as `@given`, never stops early, and keeps no history in memory.
"""

import contextlib
import sys
import tempfile
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.errors import Flaky
from hypothesis.strategies import SearchStrategy

C = TypeVar("C")

BUFFER_BYTES = 4096


def _settings(**changes: Any) -> settings:
    """Independent of the user's profile, and of the one that Hypothesis selects in CI."""
    return settings(
        settings.get_profile("default"),
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),  # pyright: ignore[reportArgumentType]
        verbosity=Verbosity.quiet,
        report_multiple_bugs=False,
        **changes,
    )


def keep_working_folder_clean() -> tempfile.TemporaryDirectory[str]:
    """Hypothesis writes caches into `.hypothesis` unless it is told of another place."""
    home = tempfile.TemporaryDirectory(prefix="fencepost-")
    set_hypothesis_home_dir(home.name)
    return home


class Drawer(Generic[C]):
    def __init__(self, strategy: SearchStrategy[C]) -> None:
        self._drawn: list[C] = []

        @_settings(database=None)
        @given(strategy)
        def keep(case: C) -> None:
            self._drawn.append(case)

        self._fuzz = keep.hypothesis.fuzz_one_input  # pyright: ignore[reportFunctionMemberAccess]

    def draw(self, buffer: bytes) -> C | None:
        """None if the strategy rejects the bytes or runs out of them."""
        self._fuzz(buffer)
        return self._drawn.pop() if self._drawn else None


class _Fails(Exception):
    pass


class Enough(BaseException):
    """Raised by a predicate to end shrinking. Hypothesis has no setting for that, and lets this pass through."""


def shrink(strategy: SearchStrategy[C], buffer: bytes, fails: Callable[[C], bool]) -> None:
    """Show `fails` ever simpler cases, starting from the one that `buffer` draws."""

    @_settings(database=InMemoryExampleDatabase(), phases=[Phase.reuse, Phase.shrink], max_examples=sys.maxsize)
    @given(strategy)
    def test(case: C) -> None:
        if fails(case):
            raise _Fails

    with contextlib.suppress(Enough):
        with contextlib.suppress(_Fails):
            test.hypothesis.fuzz_one_input(buffer)  # pyright: ignore[reportFunctionMemberAccess]
        with contextlib.suppress(_Fails, Flaky):
            test()  # pyright: ignore[reportCallIssue]
