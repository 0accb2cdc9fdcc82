"""Programs that take turns. One runs at a time; each that has to pause keeps a thread for its stack."""

import random
import threading
from collections.abc import Callable, Iterable

from .domain import Undefined

_MAX_WAITING = 256


class _Stopped(Exception):
    pass


class Turns:
    """Without a seed, a program runs until it ends or waits. With one, any of them may go on at each access."""

    def __init__(self, programs: Iterable[Callable[[], None]], seed: int | None) -> None:
        self._unstarted, self._order = list(programs)[::-1], None if seed is None else random.Random(seed)
        self._paused: list[threading.Lock] = []
        self._finished, self._error = threading.Event(), None
        self._idle = 0  # waits since anything last changed
        self.waited = False

    def run(self) -> None:
        try:
            self._work()
            self._finished.wait()
        except BaseException as error:
            self._error = self._error or error
        if self._error:
            for lock in self._paused:
                lock.release()
            raise self._error

    def _work(self) -> None:
        try:
            while self._unstarted:
                self._unstarted.pop()()
                self.progress()
                if self._paused:
                    break
        except _Stopped:
            return
        except BaseException as error:
            self._error = error
        if self._paused and not self._error:
            self._paused.pop(0).release()
        else:
            self._finished.set()

    def progress(self) -> None:
        self._idle = 0

    def step(self) -> None:
        """Before an access."""
        if self._order and self._order.random() < 0.5:
            self._order.shuffle(self._paused)
            self._hand_over(start=self._order.random() < 0.5)

    def wait(self, *, stuck: bool) -> None:
        """After a trip that only polled. `stuck`: the next will do just the same, unless memory changes."""
        self.waited, self._idle = True, self._idle + 1 if stuck else 0
        may_start = bool(self._unstarted) and len(self._paused) < _MAX_WAITING
        if not may_start and self._idle > 64 + 16 * len(self._paused):
            raise Undefined("every program waits for another")
        self._hand_over(start=may_start)

    def _hand_over(self, *, start: bool) -> None:
        start = bool(self._unstarted) and len(self._paused) < _MAX_WAITING and (start or not self._paused)
        if not start and not self._paused:
            return
        mine = threading.Lock()
        mine.acquire()
        self._paused.append(mine)
        if start:
            threading.Thread(target=self._work, daemon=True).start()
        else:
            self._paused.pop(0).release()
        mine.acquire()
        if self._error:
            raise _Stopped
