"""What the user's script, under the stand-in for the GPU, says to its judge.

Launch <- Wanted, the touched bytes of those buffers <- Answer
Crashed <- Answer
Ended, and then any number of times <- Widen, Widened; <- Done
"""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Protocol, TypedDict

import numpy as np

from .triton_types import Code

Purpose = Literal["result", "benchmark", "trial"]  # A trial is an autotuner's, and must leave no trace.


def address_of(number: int) -> int:
    """Where the judge's machines have a launch's buffer."""
    return (number + 1) << 48


class Leak(enum.IntEnum):
    """What the script's own code may have made of bytes that a GPU would not have left."""

    NONE = 0
    DATA = 1  # the contents of any later buffer
    SIZES = 2  # any later argument, size or grid too


class Kernel(TypedDict):
    name: str
    ttir: str  # as the front end made it
    options: dict[str, Any]


class Buffer(TypedDict):
    """A whole allocation. The last three are `launch_spans.Spans`."""

    name: str
    size: int
    digest: str
    touched: np.ndarray  # It is zero everywhere else.
    unwritten: np.ndarray
    unknown: np.ndarray


class TensorArgument(TypedDict):
    name: str
    shape: list[int]
    strides: list[int]  # in elements
    element_size: int


class Described(TypedDict):
    """A launch as its author sees it. A member of a tuple is `NAME_INDEX`, a part of a descriptor `NAME.PART`."""

    names: list[str]  # one for each of the launch's `arguments`
    types: list[str]  # the same, as Triton spells them: "*fp16", "i32"
    tensors: list[TensorArgument]
    constexprs: dict[str, Any]  # What is not a number, a string or None is given as its `str`.
    specialised: list[str]  # those constexprs that are not declared so: Triton made them of a 1 or a None


class Compiling(NamedTuple):
    """If the script dies before it says more, the compiler has killed it."""

    kernel: Kernel


class Compiled(NamedTuple):
    """The compiler is done, or has refused the kernel in its front end."""


class Crashed(NamedTuple):
    kernel: Kernel


class Skipped(NamedTuple):
    name: str
    grid: list[int]
    reason: str


class Repeated(NamedTuple):
    """A launch had the kernel, the grid, the arguments and the contents of an earlier one, and took its answer."""


class Launch(NamedTuple):
    kernel: Kernel
    code: Code
    grid: list[int]
    arguments: list[Any]  # each a number, or a buffer's name and an offset in it
    buffers: list[Buffer]
    described: Described
    purpose: Purpose
    wants_outputs: bool  # even if the launch is sampled
    leak: int


class Wanted(NamedTuple):
    """The judge still has the other buffers, from the launch before."""

    names: list[str]


class Effect(TypedDict):
    """What a launch has done to one buffer."""

    name: str
    changes: list[tuple[int, np.ndarray]]  # each an offset, and the bytes from there on
    written: np.ndarray  # spans, whether or not their bytes have changed
    unknown: np.ndarray  # those of them that may not hold what a GPU would have left


class Answer(NamedTuple):
    """The two texts are for people, and empty if there is nothing to say."""

    effects: list[Effect]
    finding: str = ""
    incomplete: str = ""


class NoModule(NamedTuple):
    """The script has failed to import it."""

    name: str


class Ended(NamedTuple):
    """The script is over, but its Triton can still be asked."""


class Widen(NamedTuple):
    """Asks for a kernel's TTIR as the front end makes it if these integer arguments need 64 bits."""

    ttir: str
    names: list[str]


class Widened(NamedTuple):
    ttir: str | None  # None if the front end refuses


class Done(NamedTuple):
    pass


class Judge(Protocol):
    def tell(self, message: Compiling | Compiled | Skipped | Repeated | NoModule) -> None: ...

    def crashed(self, message: Crashed) -> Answer: ...

    def launch(self, message: Launch, contents: Mapping[str, np.ndarray]) -> Answer: ...
