"""Drawing a Hypothesis strategy from a source of choices, and starting Hypothesis's shrinker from recorded ones."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any, Generic, Self, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import HypothesisException, StopTest, UnsatisfiedAssumption
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS
from hypothesis.strategies import SearchStrategy

from ...strategies.chooser import GENERATORS, SHORTCUT, Chooser
from .choices import MOST_CHOICES, ChoiceSource, Replay, Unfit, fresh
from .provider import Provider

C = TypeVar("C")

DRY_DRAWS = 2000  # So many rejections or repeats in a row mean that the strategy has nothing more to give.
_BACKEND = "fencepost"


class Enough(BaseException):
    """Raised by a predicate to end shrinking. Hypothesis has no setting for that, and lets this pass through."""


class _Fails(Exception):
    pass


class _SourceChooser(Chooser):
    """It is also the context manager of the part that it has just entered."""

    def __init__(self, source: ChoiceSource) -> None:
        super().__init__(source.below)
        self._source = source

    def steered(self, kind: str, options: Sequence[C], name: Callable[[C], str] = str) -> C:
        return options[self._source.steered(kind, len(options), lambda position: name(options[position]))]

    def part(self, label: str) -> Self:
        self._source.enter(label)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._source.leave()


def keep_working_folder_clean() -> tempfile.TemporaryDirectory[str]:
    """Hypothesis writes caches into `.hypothesis` unless it is told of another place."""
    home = tempfile.TemporaryDirectory(prefix="fencepost-")
    set_hypothesis_home_dir(home.name)
    return home


def _given(
    strategy: SearchStrategy[C], sources: Iterator[ChoiceSource], test: Callable[[C], None], *phases: Phase
) -> None:
    """Independent of the user's profile, and of the one that Hypothesis selects in CI."""
    AVAILABLE_PROVIDERS[_BACKEND] = Provider
    Provider.sources = sources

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


def _context(source: ChoiceSource) -> Any:
    """What `@given` sets up for one case, at a tenth of the cost. These names are not public."""
    from hypothesis.control import BuildContext
    from hypothesis.internal.conjecture.data import ConjectureData

    data = ConjectureData(random=None, provider=Provider, provider_kw={"source": source})
    return BuildContext(data, wrapped_test=_context)


class Drawer(Generic[C]):
    def __init__(self, strategy: SearchStrategy[C]) -> None:
        self.strategy = strategy
        self.direct = True
        self._generate = GENERATORS.get(strategy)
        try:
            _context(Replay(()))
        except (ImportError, TypeError):  # A later Hypothesis: slower, but by its public interface alone.
            self.direct = False

    def draw(self, source: ChoiceSource) -> C | None:
        """None if the strategy rejects the choices."""
        try:
            if self._generate:
                return self._generate(_SourceChooser(source))
            return self._directly(source) if self.direct else self._publicly(source)
        except (Unfit, StopTest, UnsatisfiedAssumption):
            return None

    def _directly(self, source: ChoiceSource) -> C:
        token = SHORTCUT.set(_SourceChooser(source))
        try:
            with _context(source) as context:
                return context.data.draw(self.strategy)
        finally:
            SHORTCUT.reset(token)

    def _publicly(self, source: ChoiceSource) -> C | None:
        drawn: list[C] = []

        def keep(case: C) -> None:
            if source.values:
                drawn.append(case)
                raise Enough

        _given(self.strategy, itertools.repeat(source), keep, Phase.generate)
        return drawn[0] if drawn else None


def cases(strategy: SearchStrategy[C], seed: int = 0) -> Iterator[C]:
    """Without end, as an unguided campaign draws them."""
    drawer = Drawer(strategy.map(lambda case: [case]))  # In a list, since a value may be None.
    rng = Random(seed)
    misses = 0
    while misses < DRY_DRAWS:
        drawn = drawer.draw(fresh(rng))
        misses = 0 if drawn else misses + 1
        yield from drawn or ()
    raise ValueError(f"the strategy rejects every draw, or needs more than {MOST_CHOICES} choices for each")


def shrink(strategy: SearchStrategy[C], values: Sequence[int], fails: Callable[[C], bool]) -> None:
    """Show `fails` ever simpler cases, starting from the one that these choices draw."""

    def test(case: C) -> None:
        if fails(case):
            raise _Fails

    _given(strategy, map(Replay, itertools.repeat(values)), test, Phase.generate, Phase.shrink)
