"""One launch of the user's own kernel, as plain data."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from .....oracles import ttir
from .....oracles.ptx.values import Array
from .....oracles.ttir import memory, spans
from .....oracles.ttir.execution import part_count
from .....oracles.ttir.spans import Span

Program: TypeAlias = tuple[int, ...]
Spans: TypeAlias = Mapping[str, Sequence[tuple[int, int]]]
"""By buffer: sorted, disjoint ranges of its bytes, each as its start and its end."""

WORK = 400_000  # of the TTIR interpreter, for a launch that is executed in full
LARGE = 16 << 20  # A buffer of more bytes is stored, and hashed, only where it has contents.
_SCANNED_AT_ONCE = 1 << 20

read_ttir = functools.lru_cache(maxsize=32)(ttir.read)


@dataclass(frozen=True)
class LaunchCase:
    """`text` is the TTIR that the front end made. `buffers` are the bytes of whole allocations.

    `arguments` are those of the PTX, in which a descriptor that was made on the host takes several.
    """

    name: str
    text: str
    options: Mapping[str, Any]
    arch: int | str
    grid: tuple[int, ...]
    arguments: tuple[int | float | ttir.Pointer, ...]
    buffers: Mapping[str, Array]
    programs: tuple[Program, ...] | None = None  # those to run, if not all
    unwritten: Spans = field(default_factory=dict)  # Nothing has initialised them.
    unknown: Spans = field(default_factory=dict)  # An earlier launch, which was not run in full, may have written them.
    support: Spans = field(default_factory=dict)  # A buffer that is named here is zero everywhere else.

    def kernel_arguments(self, module: ttir.Module) -> Sequence[Any]:
        """One for each part of each parameter of the TTIR, as `ttir.execute` takes them. Raises `Unmodelled`.

        A descriptor comes as its base, extents and strides, then up to two flags, and then its extents and strides
        again, which are parameters of their own. Older releases pass fewer flags, and those that they lack are false.
        """
        kernel = module.kernel()
        descriptors = sum(parameter.type.descriptor for parameter in kernel.parameters)
        missing = part_count(kernel) - len(self.arguments)
        if not missing:
            return self.arguments
        if missing not in (descriptors, 2 * descriptors):
            raise ttir.Unmodelled(kernel.line, f"passing {len(self.arguments)} arguments to @{kernel.name}")
        given = iter(self.arguments)
        arguments: list[Any] = []
        for parameter in kernel.parameters:
            absent = missing // descriptors if parameter.type.descriptor else 0
            arguments += [next(given) for _ in range(len(parameter.type.parts) - absent)]
            arguments += [0 for _ in range(absent)]
        return arguments

    def execute(self, module: ttir.Module, programs: Sequence[Program] | None, work: int) -> ttir.Run:
        arguments = self.kernel_arguments(module)
        return ttir.execute(
            module, module.kernel(), self.grid, arguments, self.buffers, programs=programs, max_work=work
        )

    def filled(self, name: str) -> Sequence[Span]:
        """Spans outside which this buffer is zero. A large one that has no `support` must be scanned for them."""
        buffer = self.buffers[name]
        if name in self.support:
            return self.support[name]
        if memory.is_blank(buffer):
            return []
        if len(buffer) <= LARGE:
            return [(0, len(buffer))]
        chunks = [
            (start, min(start + _SCANNED_AT_ONCE, len(buffer))) for start in range(0, len(buffer), _SCANNED_AT_ONCE)
        ]
        return spans.union([(start, end) for start, end in chunks if np.count_nonzero(buffer[start:end])])

    def contents(self, name: str) -> tuple[Sequence[Span], Array]:
        """`filled`, and the bytes there."""
        filled = self.filled(name)
        return filled, memory.gathered(self.buffers[name], filled)

    def keeping(self, kept: Spans) -> "LaunchCase":
        """Each buffer that is named keeps the contents of these spans, and is zero elsewhere."""
        buffers = dict(self.buffers)
        support = dict(self.support)
        for name, wanted in kept.items():
            if support.get(name) == wanted:
                continue
            size = len(buffers[name])
            filled = [] if memory.is_blank(buffers[name]) else wanted
            buffers[name] = memory.assembled(size, filled, memory.gathered(buffers[name], filled))
            if size > LARGE:
                support[name] = filled
        return replace(self, buffers=buffers, support=support)
