"""One launch of the user's own kernel, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .....oracles import ttir
from .....oracles.ptx.values import Array

Program: TypeAlias = tuple[int, ...]
Spans: TypeAlias = Mapping[str, Sequence[tuple[int, int]]]
"""By buffer: sorted, disjoint ranges of its bytes, each as its start and its end."""

WORK = 400_000  # of the TTIR interpreter, for a launch that is executed in full


@dataclass(frozen=True)
class LaunchCase:
    """`text` is the TTIR that the front end made. `buffers` are the bytes of whole allocations."""

    name: str
    text: str
    options: Mapping[str, Any]
    arch: int
    grid: tuple[int, ...]
    arguments: tuple[int | float | ttir.Pointer, ...]
    buffers: Mapping[str, Array]
    programs: tuple[Program, ...] | None = None  # those to run, if not all
    unwritten: Spans = field(default_factory=dict)  # Nothing has initialised them.
    unknown: Spans = field(default_factory=dict)  # An earlier launch, which was not run in full, may have written them.
    support: Spans = field(default_factory=dict)  # A buffer that is named here is zero everywhere else.

    def kernel_arguments(self, module: ttir.Module) -> Sequence[Any]:
        """One for each parameter of the TTIR, as `ttir.execute` takes them."""
        return self.arguments

    def execute(self, module: ttir.Module, programs: Sequence[Program] | None, work: int) -> ttir.Run:
        arguments = self.kernel_arguments(module)
        return ttir.execute(module, module.kernel(), self.grid, arguments, self.buffers, programs=programs, max_work=work)
