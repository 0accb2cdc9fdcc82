"""When a run ends: on time, or on a signal."""

import contextlib
import ctypes
import math
import mmap
import signal
import time
from collections.abc import Callable, Iterator

from .summary import Summary

STOP_SIGNALS: tuple[signal.Signals, ...] = (signal.SIGINT, signal.SIGTERM)
if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
    STOP_SIGNALS += (signal.SIGHUP,)

_SHRINK_GRACE = 3.0
_CONFIRM_GRACE = 20.0


class _Deadline(ctypes.Structure):
    _fields_ = (("end", ctypes.c_double), ("is_stopped", ctypes.c_bool))


class Clock:
    """The end of the search, in memory that forked jobs share. What was found by then gets a little longer."""

    def __init__(self, seconds: float | None) -> None:
        self._started = time.monotonic()
        self._deadline = _Deadline.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Deadline)))
        self._deadline.end = self._started + (seconds or math.inf)

    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def postpone(self, seconds: float) -> None:
        """Leave time out of the count, unless the search has been stopped."""
        self._started += seconds
        if not self._deadline.is_stopped:
            self._deadline.end += seconds

    def stop(self) -> None:
        """End the search now, with half the usual grace."""
        self._deadline.end = min(self._deadline.end, time.monotonic())
        self._deadline.is_stopped = True

    def search_is_over(self) -> bool:
        return self._is_past(0)

    def shrinking_is_over(self) -> bool:
        return self._is_past(_SHRINK_GRACE)

    def all_is_over(self) -> bool:
        """Only after a stop. When the time ends, a failure in hand is confirmed however long that takes."""
        return self._deadline.is_stopped and self._is_past(_CONFIRM_GRACE)

    def _is_past(self, grace: float) -> bool:
        if self._deadline.is_stopped:
            grace /= 2
        return time.monotonic() >= self._deadline.end + grace


@contextlib.contextmanager
def on_signals(handle: Callable[[int], None]) -> Iterator[None]:
    before = {number: signal.signal(number, lambda received, _: handle(received)) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def interruptible(summary: Summary, stop: Callable[[], None] = lambda: None) -> Iterator[None]:
    """The first signal is noted in the summary and calls `stop`. The second leaves the block at once."""

    def interrupt(number: int) -> None:
        if not summary.interrupted_by:
            summary.interrupted_by = number
            stop()
        elif number != signal.SIGHUP:  # When a terminal closes, both the shell and the kernel send one.
            raise KeyboardInterrupt

    with on_signals(interrupt), contextlib.suppress(KeyboardInterrupt):
        yield
