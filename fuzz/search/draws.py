"""Hypothesis strategies read from a tape, and Hypothesis's shrinker started from one."""

import contextlib
import math
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any, ClassVar, Generic, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import HypothesisException, StopTest, UnsatisfiedAssumption
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider
from hypothesis.strategies import SearchStrategy

from ...strategies.chooser import GENERATORS, SHORTCUT, Chooser
from .choices import Replay, Tape, Unfit, fresh

C = TypeVar("C")

_BACKEND = "fencepost"
_LONGEST = 16  # of a string or of bytes, beyond its least length


class _Provider(PrimitiveProvider):
    """A Hypothesis back end. Its sites are told apart by their spans alone."""

    lifetime = "test_case"
    next_tape: ClassVar[Any]  # Hypothesis makes the instance, and passes it nothing.

    def __init__(self, data: Any, /, tape: Tape | None = None) -> None:
        super().__init__(data)
        self._tape = tape or _Provider.next_tape()

    def _below(self, span: int) -> int:
        return self._tape.below(span, -span)

    def draw_boolean(self, p: float = 0.5) -> bool:
        return p >= 1 or (p > 0 and self._below(256) >= min(255, max(1, int(256 * (1 - p)))))

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **_: Any) -> int:
        if min_value is not None and max_value is not None:
            return min_value + self._below(max_value - min_value + 1)
        size = self._below(2 << self._below(66))
        if min_value is not None:
            return min_value + size
        return max_value - size if max_value is not None else size * (1, -1)[self._below(2)]

    def draw_float(
        self,
        *,
        min_value: float = -math.inf,
        max_value: float = math.inf,
        allow_nan: bool = True,
        smallest_nonzero_magnitude: float,
    ) -> float:
        bits = self._below(1 << 64)
        anywhere, share = struct.unpack("d", struct.pack("Q", bits))[0], bits / (1 << 64)
        if allow_nan and math.isnan(anywhere):
            return anywhere
        for value in (anywhere, min_value * (1 - share) + max_value * share):
            if min_value < value < max_value and abs(value) >= smallest_nonzero_magnitude:
                return value
        return min_value if min_value == 0 or abs(min_value) >= smallest_nonzero_magnitude else max_value

    def _elements(self, alphabet: int, least: int, most: int) -> list[int]:
        count = least + self._below(min(most - least, _LONGEST) + 1) if alphabet else 0
        return [self._below(alphabet) for _ in range(count)]

    def draw_string(self, intervals: Any, *, min_size: int = 0, max_size: int = sys.maxsize) -> str:
        return "".join(chr(intervals[at]) for at in self._elements(len(intervals), min_size, max_size))

    def draw_bytes(self, min_size: int = 0, max_size: int = sys.maxsize) -> bytes:
        return bytes(self._elements(256, min_size, max_size))


def _given(strategy: SearchStrategy[C], tape: Callable[[], Tape], test: Callable[[C], None], *phases: Phase) -> None:
    """Independent of the user's profile, and of the one that Hypothesis selects in CI."""
    AVAILABLE_PROVIDERS[_BACKEND], _Provider.next_tape = _Provider, tape

    @settings(
        settings.get_profile("default"),
        backend=_BACKEND,
        phases=phases,
        max_examples=2,  # Hypothesis tries its simplest case before it asks the back end.
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),  # pyright: ignore[reportArgumentType]
        verbosity=Verbosity.quiet,
        report_multiple_bugs=False,
    )
    @given(strategy)
    def run(case: C) -> None:
        test(case)

    with contextlib.suppress(Enough, Unfit, _Fails, HypothesisException):
        run()  # pyright: ignore[reportCallIssue]


def keep_working_folder_clean() -> tempfile.TemporaryDirectory[str]:
    """Hypothesis writes caches into `.hypothesis` unless it is told of another place."""
    home = tempfile.TemporaryDirectory(prefix="fencepost-")
    set_hypothesis_home_dir(home.name)
    return home


def _context(tape: Tape) -> Any:
    """What `@given` sets up for one case, at a tenth of the cost. These names are not public."""
    from hypothesis.control import BuildContext
    from hypothesis.internal.conjecture.data import ConjectureData

    data = ConjectureData(random=None, provider=_Provider, provider_kw={"tape": tape})
    return BuildContext(data, wrapped_test=_context)


class Drawer(Generic[C]):
    def __init__(self, strategy: SearchStrategy[C]) -> None:
        self.strategy, self.direct, self._generate = strategy, True, GENERATORS.get(strategy)
        try:
            _context(Replay(()))
        except (ImportError, TypeError):  # A later Hypothesis: slower, but by its public interface alone.
            self.direct = False

    def draw(self, tape: Tape) -> C | None:
        """None if the strategy rejects the choices."""
        try:
            if self._generate:
                return self._generate(Chooser(tape.below))
            return self._directly(tape) if self.direct else self._publicly(tape)
        except (Unfit, StopTest, UnsatisfiedAssumption):
            return None

    def _directly(self, tape: Tape) -> C:
        token = SHORTCUT.set(Chooser(tape.below))
        try:
            with _context(tape) as context:
                return context.data.draw(self.strategy)
        finally:
            SHORTCUT.reset(token)

    def _publicly(self, tape: Tape) -> C | None:
        drawn: list[C] = []

        def keep(case: C) -> None:
            if tape.choices:
                drawn.append(case)
                raise Enough

        _given(self.strategy, lambda: tape, keep, Phase.generate)
        return drawn[0] if drawn else None


def cases(strategy: SearchStrategy[C], seed: int = 0) -> Iterator[C]:
    """Without end, as an unguided campaign draws them."""
    drawer, source = Drawer(strategy.map(lambda case: [case])), Random(seed)  # A value may be None.
    while True:
        yield from drawer.draw(fresh(source)) or ()


class _Fails(Exception):
    pass


class Enough(BaseException):
    """Raised by a predicate to end shrinking. Hypothesis has no setting for that, and lets this pass through."""


def shrink(strategy: SearchStrategy[C], values: Sequence[int], fails: Callable[[C], bool]) -> None:
    """Show `fails` ever simpler cases, starting from the one that these choices draw."""

    def test(case: C) -> None:
        if fails(case):
            raise _Fails

    _given(strategy, lambda: Replay(values), test, Phase.generate, Phase.shrink)
