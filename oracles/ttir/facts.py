"""What a kernel's TTIR says about its accesses, fences and waits, with no policy in it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from . import domain
from .domain import Atomic, Value
from .records import Summary
from .symbolic import Symbolic, written_names
from .syntax import Module, Unmodelled, walk
from .terms import Term, TooLarge, applied, indices, simplified, sort_of, symbols

__all__ = ["Access", "Facts", "Fence", "While", "facts_of"]


@dataclass(frozen=True)
class Access:
    """Terms are Z3's, over parameters, `program!AXIS`, `trip!N`, `laneAXIS` (from the last) and observed values.

    `offset` is in bytes from the parameter `base`. `value` and `compare` are a write's operands, if they are integers.
    `deps` are the earlier accesses whose result reaches a write's value, mask or comparand lane for lane:
    exactly those, or fewer.
    """

    kind: str  # "load", "store" or "atomic"
    base: str
    offset: Term
    mask: Term | None
    path: Term
    block_path: tuple[int, ...]
    in_loop: bool
    shape: tuple[int, ...]
    element: str  # "integer" or "float", at the access
    atomic: Atomic | None
    value: Term | None
    compare: Term | None
    deps: tuple[int, ...]
    line: int
    source: str


@dataclass(frozen=True)
class Fence:
    """`position` is a half below the index of the next access. `spaces` has the bits of `rules.SPACES`."""

    name: str
    position: float
    spaces: int
    path: Term
    block_path: tuple[int, ...]
    in_loop: bool
    line: int
    source: str


@dataclass(frozen=True)
class While:
    """`before` and `after` are the accesses of its two regions, whose blocks have the numbers in `blocks`."""

    before: tuple[int, ...]
    after: tuple[int, ...]
    condition: Term
    body: tuple[str, ...]  # the names of the second region's operations
    carries: bool
    parent: int | None  # the index of the one around it
    block_path: tuple[int, ...]
    blocks: tuple[int, int]
    line: int
    source: str


@dataclass(frozen=True)
class Facts:
    accesses: tuple[Access, ...]
    fences: tuple[Fence, ...]
    whiles: tuple[While, ...]
    program_axes: frozenset[int]  # that anything in the module reads, used or not
    _origins: Mapping[str, frozenset[str]]

    def observed(self, term: Term) -> tuple[int, ...]:
        """The loads and atomics whose results a term is made from, through loop-carried values too."""
        seen, pending = set(), list(symbols(term))
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += self._origins.get(name, ())
        return tuple(sorted(int(name.partition("!")[2]) for name in seen if name.startswith("observed!")))


class _Observing(Symbolic):
    def loaded(self, access: domain.Access) -> Term:
        type_ = access.pointer.type.pointee
        return applied(f"observed!{access.number}", sort_of(type_), *self.at.trips, *indices(type_.shape))


def _integer(x: Value | None) -> Term | None:
    return simplified(x.data) if x and x.type.kind == "integer" else None


def facts_of(module: Module, name: str | None = None) -> Facts:
    """Raises `Unmodelled`."""
    run = _Observing(written_names(name, module), math.inf, strict=False)
    run.run(module, name)
    try:
        return _facts(module, run)
    except TooLarge:
        raise Unmodelled(module.kernel(name).line, TooLarge.WHAT) from None


def _facts(module: Module, run: Symbolic) -> Facts:
    steps, loops = run.record.steps, run.record.loops
    counted = {each.number for each in loops if each.loop.bounds}
    accesses, fences = list[Access](), list[Fence]()
    for op, at, block_path, access, _, spaces, _ in steps:
        path, in_loop = simplified(at.path), not counted.isdisjoint(at.loops)
        if access is None:
            fences.append(Fence(op.name, len(accesses) - 0.5, spaces, path, block_path, in_loop, op.line, op.source))
            continue
        pointer, operands = access.pointer, (_integer(access.value), _integer(access.compare))
        deps = tuple(each for each in range(access.number) if access.deps >> each & 1)
        where = pointer.base or "", simplified(pointer.data), _integer(access.mask), path, block_path, in_loop
        what = pointer.type.shape, pointer.type.pointee.kind, access.atomic, *operands, deps
        accesses.append(Access(access.kind, *where, *what, op.line, op.source))
    waits = sorted((each for each in loops if not each.loop.bounds), key=lambda each: each.number)

    def described(each: Summary) -> While:
        op, depth = each.loop.op, len(each.loop.block_path)
        blocks = op.regions[0].path[-1], op.regions[1].path[-1]
        inside = [access for at in each.steps if (access := steps[at].access)]
        before, after = (tuple(a.number for a in inside if a.block_path[depth:].count(block)) for block in blocks)
        parents = [at for at, other in enumerate(waits) if other.number in each.at.loops]
        body, carries = tuple(inner.name for inner in walk(op.regions[1:])), bool(op.operands or op.results)
        place = each.loop.block_path, blocks, op.line, op.source
        return While(before, after, _integer(each.trip.goes_on), body, carries, max(parents, default=None), *place)

    origins = {}
    for each in loops:
        for now, initial, end in zip(each.carried, each.loop.initial, each.trip.carried, strict=True):
            origins[now.data.decl().name()] = frozenset(symbols(initial.data) | symbols(end.data))
        for result, source in zip(each.results, each.carried if each.loop.bounds else each.trip.results, strict=True):
            origins[result.data.decl().name()] = frozenset(symbols(source.data))
    for each in run.record.opaque:
        origins |= {
            x.data.decl().name(): frozenset().union(*(symbols(y.data) for y in each.operands)) for x in each.results
        }
    origins = {name: found for name, found in origins.items() if name.startswith(_Observing.__name__)}
    axes = {"xyz".index(op.words[0]) for op in module.ops() if op.name in ("tt.get_program_id", "tt.get_num_programs")}
    return Facts(tuple(accesses), tuple(fences), tuple(map(described, waits)), frozenset(axes), origins)
