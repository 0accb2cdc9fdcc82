"""The functions that have no body: intrinsics, and C's allocator, which never fails here."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import aliasing, operations
from .memory import NULL, Life, Pointer, Scalar, Storage, Value, cells_of, constant, scalar, undef
from .paths import Access, Path
from .reader import Module
from .syntax import Instruction, Outside
from .words import TRUE, Word, negated

_OVERLOADS = re.compile(r"(?:\.(?:v\d+)?(?:i\d+|p0(?:i8)?))*$")
_HEAP_ALIGNMENT = 16


class _Site(NamedTuple):
    call: Instruction
    module: Module
    path: Path

    def access(self, x: Value, size: int, *, writes: bool = False) -> Access:
        at = self.path.pointer(x, self.call.quoted)
        return Access(at, size, self.call.quoted, writes, tag="".join(self.call.flags.get("!tbaa", ())))


def _malloc(site: _Site, size: Value) -> Value:
    return site.path.allocate("the heap", constant(size, "a size").value, _HEAP_ALIGNMENT, Storage.HEAP)


def _calloc(site: _Site, count: Value, each: Value) -> Value:
    size = constant(count, "a size").value * constant(each, "a size").value
    at = site.path.allocate("the heap", size, _HEAP_ALIGNMENT, Storage.HEAP)
    site.path.regions[at.region].cells = cells_of(Scalar(Word(8 * size, 0)))
    return at


def _free(site: _Site, x: Value) -> Value:
    path, what = site.path, site.call.quoted
    x = path.defined(x, what)
    if isinstance(x, Pointer) and (x.region, x.offset) == (NULL.region, 0):
        return []
    at = path.pointer(x, what)
    region = path.regions[at.region]
    if region.storage is not Storage.HEAP or at.offset:
        raise path.stop(f"{what} frees what `malloc` did not return")
    path.record(Access(at, len(region.cells), what, writes=True, frees=True))
    region.life = Life.RELEASED
    return []


def _length(size: Value, is_volatile: Value) -> int:
    if constant(is_volatile, "a flag").value:
        raise Outside("a volatile copy or fill")
    return constant(size, "a size").value


def _copy(site: _Site, to: Value, source: Value, size: Value, is_volatile: Value, *, may_overlap: bool) -> Value:
    path = site.path
    if not (length := _length(size, is_volatile)):
        return []
    read = site.access(source, length)
    write = site.access(to, length, writes=True)
    cells = path.load(read)
    if not may_overlap and read.overlaps(write) and read.at.offset != write.at.offset:
        path.fault(TRUE, f"the source and destination of {site.call.quoted} overlap")
    if "!tbaa.struct" in site.call.flags:
        fields = aliasing.fields_of(site.call.flags["!tbaa.struct"][0], site.module)
        kept = {byte for start, count, _ in fields for byte in range(start, start + count)}
        for byte in set(range(length)) - kept:  # Padding need not be preserved.
            if cells[byte] is not None:
                cells[byte] = cells_of(undef(8))[0]
        for start, count, tag in fields:
            for whole in (read, write):
                at = whole.at._replace(offset=whole.at.offset + start)
                path.log.append(whole._replace(at=at, size=max(0, min(count, length - start)), tag=tag))
    path.store(write, cells)
    return []


def _fill(site: _Site, to: Value, byte: Value, size: Value, is_volatile: Value) -> Value:
    if length := _length(size, is_volatile):
        access = site.access(to, length, writes=True)
        site.path.require_inside(access.at, length, access.what)
        site.path.store(access, cells_of(scalar(byte)) * length)
    return []


def _lifetime(site: _Site, *operands: Value, life: Life) -> Value:
    """Before LLVM 22 a size came first, which changed nothing."""
    at = operands[-1]
    if isinstance(at, Scalar) and at.is_indeterminate:
        return []
    region = site.path.regions.get(at.region) if isinstance(at, Pointer) and not at.offset else None
    if region is None or region.storage is not Storage.STACK or region.life is Life.RELEASED:
        raise Outside("the lifetime of what is not a stack object")
    region.life = life
    region.cells = [None] * len(region.cells)
    return []


def _assume(site: _Site, condition: Value) -> Value:
    holds = scalar(site.path.defined(condition, site.call.quoted))
    site.path.fault(negated(holds.word), f"{site.call.quoted} is false")
    return []


def _for_debuggers(site: _Site) -> Value:
    return []


_FUNCTIONS: dict[str, tuple[Callable[..., Value], Sequence[int]]] = {  # with the numbers of operands that each takes
    "malloc": (_malloc, [1]),
    "calloc": (_calloc, [2]),
    "free": (_free, [1]),
    "llvm.memcpy": (functools.partial(_copy, may_overlap=False), [4]),
    "llvm.memcpy.inline": (functools.partial(_copy, may_overlap=False), [4]),
    "llvm.memmove": (functools.partial(_copy, may_overlap=True), [4]),
    "llvm.memset": (_fill, [4]),
    "llvm.memset.inline": (_fill, [4]),
    "llvm.lifetime.start": (functools.partial(_lifetime, life=Life.LIVE), [1, 2]),
    "llvm.lifetime.end": (functools.partial(_lifetime, life=Life.DEAD), [1, 2]),
    "llvm.assume": (_assume, [1]),
    **{f"llvm.dbg.{name}": (_for_debuggers, [0]) for name in ("declare", "value", "label", "assign")},
}


def name_of(call: Instruction) -> str:
    """The callee, without the types for which an intrinsic is overloaded."""
    name = call.labels[0][1:].strip('"')
    return _OVERLOADS.sub("", name) if name.startswith("llvm.") else name


def run(call: Instruction, values: Sequence[Value], module: Module, path: Path) -> Value:
    name = name_of(call)
    if name in operations.INTRINSICS:
        meaning, count = operations.INTRINSICS[name]
        if len(values) == count:
            return operations.on_lanes(meaning, values)
    elif name in _FUNCTIONS:
        function, counts = _FUNCTIONS[name]
        if len(values) in counts:
            return function(_Site(call, module, path), *values)
    raise Outside(f"the intrinsic {name}" if name.startswith("llvm.") else f"a call of {name}")
