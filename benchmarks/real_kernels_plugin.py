"""The pytest plugin of `real_kernels.py`: it takes a seeded sample of the tests, and limits the time of each."""

import math
import random
import signal
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pytest

_SMALL = 1 << 21  # the product of a case's integer parameters


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sample-seed", type=int, default=1)
    parser.addoption("--sample", metavar="START:END:OF", help="This part of a sample of all the cases.")
    parser.addoption("--sample-small", type=int, metavar="N", help="So many small cases of each test function.")
    parser.addoption("--sample-seconds", type=float, default=120, help="The CPU time that one case may take.")


@pytest.fixture
def device() -> str:
    """Triton's repository has this fixture and the next in a file outside its folder of tests."""
    return "cuda"


@pytest.fixture
def fresh_knobs() -> Iterator[Any]:
    from triton._internal_testing import _fresh_knobs_impl  # pyright: ignore[reportAttributeAccessIssue]

    fresh, reset = _fresh_knobs_impl(skipped_attr={"build", "nvidia", "amd"})
    yield fresh()
    reset()


@pytest.fixture(autouse=True)
def time_limit(request: pytest.FixtureRequest) -> Iterator[None]:
    signal.signal(signal.SIGPROF, lambda *_: pytest.fail("out of time"))
    signal.setitimer(signal.ITIMER_PROF, request.config.option.sample_seconds)
    yield
    signal.setitimer(signal.ITIMER_PROF, 0)


def _size(value: object) -> int:
    if isinstance(value, (tuple, list)):
        return math.prod(map(_size, value))
    return max(1, value) if isinstance(value, int) else 1


def _size_of(item: pytest.Item) -> int:
    return _size(list(item.callspec.params.values())) if hasattr(item, "callspec") else 1  # pyright: ignore


def _small_cases(items: list[pytest.Item], count: int, generator: random.Random) -> list[pytest.Item]:
    """A function with no small case gives its smallest."""
    by_function = defaultdict(list)
    for item in items:
        by_function[item.nodeid.partition("[")[0]].append(item)
    chosen = []
    for cases in by_function.values():
        small = [item for item in cases if _size_of(item) <= _SMALL]
        chosen += generator.sample(small, min(count, len(small))) or [min(cases, key=_size_of)]
    return chosen


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    generator = random.Random(config.option.sample_seed)
    items.sort(key=lambda item: item.nodeid)
    if config.option.sample:
        start, end, count = map(int, config.option.sample.split(":"))
        items[:] = generator.sample(items, min(count, len(items)))[start:end]
    elif config.option.sample_small:
        items[:] = _small_cases(items, config.option.sample_small, generator)
