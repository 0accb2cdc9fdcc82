"""What the parts of the stand-in know together about the script."""

from __future__ import annotations

import sys
from typing import Callable

from .launch_messages import Leak

Instruction = tuple[int, int]


def script_instruction() -> Instruction | None:
    """The frame of the script that has called Triton or the stand-in, and how far it has got."""
    frame = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith((f"{__package__}.", "triton.")):
        frame = frame.f_back
    return (id(frame), frame.f_lasti) if frame else None


class _State:
    def __init__(self) -> None:
        self.is_watching: Callable[[], bool] = lambda: False  # whether PyTorch's calls are seen just now
        self.is_in_backward = False
        self.any_unknown = False  # Some launch has left bytes that a GPU would not have.
        self._leak = Leak.NONE
        self._held: dict[int, tuple[Leak, Instruction | None]] = {}

    def may_put_off(self) -> bool:
        """Autograd's engine reads what it is given without asking first."""
        return self.is_watching() and not self.is_in_backward

    @property
    def leaked(self) -> Leak:
        return max([self._leak, *(leak for leak, _ in self._held.values())])

    def leak(self, leak: Leak) -> None:
        self._leak = max(self._leak, leak)

    def hand_over(self, key: int, leak: Leak) -> None:
        """Unknown bytes go to the script in memory whose reads cannot be seen."""
        self.leak(self._held.get(key, (Leak.NONE,))[0])
        self._held[key] = (leak, script_instruction())

    def dropped(self, key: int) -> None:
        """That memory is freed. If the launch is only now returning, the script never had the chance to read it."""
        if key in self._held:
            leak, instruction = self._held.pop(key)
            if instruction != script_instruction():
                self.leak(leak)

    def start_afresh(self) -> None:
        """For a test, which takes no numbers from the one before. Allocations keep what is known of them."""
        self.any_unknown = False
        self._leak = Leak.NONE
        self._held.clear()


STATE = _State()
