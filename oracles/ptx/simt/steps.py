"""What the scheduler runs: a list of steps, on the threads of one or more blocks. A lane is a thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = Array | None  # the lanes that take part; None for all
Position = tuple[int, ...]  # of a block in its grid

# These take a machine's own kind of block.
Reader = Callable[[Any], Array]
Action = Callable[[Any, Mask], None]

Flow = Literal["plain", "global", "branch", "table", "exit", "collective", "barrier", "wait"]
"""Another block could notice a "global" step. At a "collective" one, threads wait for others of their warp."""


class Barrier(NamedTuple):
    """One instruction."""

    number: Reader
    threads: Reader | None  # how many it waits for, if not the whole block
    waits: bool
    aligned: bool  # whether all the warps of a block must be at this very instruction
    is_plain: bool  # whether every thread names the same barrier, for the whole block
    reduce: Action | None


@dataclass(slots=True)
class Step:
    """The `selector` of a "table" is the index into `targets`, and that of a "collective" its member mask, if that is
    not the whole warp. That of a "wait" says which lanes have what they wait for. The others take the action only if
    nothing else can run.
    """

    guard: Reader | None
    flow: Flow
    action: Action = lambda block, mask: None
    targets: tuple[int, ...] = ()
    selector: Reader | None = None
    barrier: Barrier | None = None


class Source(Protocol):
    """The instruction that a step comes from."""

    @property
    def opcode(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def text(self) -> str: ...


class Code(Protocol):
    """A step is None until it is first reached."""

    @property
    def steps(self) -> Sequence[Step | None]: ...
    @property
    def synchronises(self) -> bool:
        """Whether its blocks must run one at a time."""
        ...

    def decode(self, address: int) -> Step: ...
    def instruction(self, address: int) -> Source: ...


def filled(value: Array, lanes: int) -> Array:
    """One value in every lane, with no memory of its own."""
    return np.ndarray((lanes,), value.dtype, value.tobytes(), 0, (0,))


def pick(values: Array, lanes: Array) -> Array:
    return values if len(lanes) == len(values) else values.take(lanes, 0)
