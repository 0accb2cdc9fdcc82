"""Where the basic blocks of an x86-64 shared library start. It needs no symbols: unwind tables give the functions."""

import hashlib
import platform
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from ..errors import explain
from ..worker.breakpoints import WRAPPED
from .cache import cache_folder

_TABLE_ENCODING = b"\x01\x1b\x03\x3b"  # .eh_frame_hdr as every linker writes it: signed 32-bit offsets.
_PF_X = 1
_GOT_RELOCATIONS = (6, 7)  # R_X86_64_GLOB_DAT and R_X86_64_JUMP_SLOT


class NoCoverage(Exception):
    """Why native coverage is not possible."""


def scanned(library: Path, say: Callable[[str], None], watch: Callable[[], None]) -> Path:
    """The cached scan of this library for `worker/breakpoints.py`, made if need be. `watch` may raise to end it."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise NoCoverage("it needs x86-64 Linux")
    try:
        status = library.stat()
        build = repr((str(library), status.st_size, status.st_mtime_ns, WRAPPED))
        path = cache_folder() / "blocks" / f"{hashlib.sha256(build.encode()).hexdigest()[:20]}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            if not _is_whole(path):
                say(f"finding the blocks of {library.name}, once for this build")
                draft = path.with_suffix(".draft.npz")
                np.savez(draft, **_scan(library, watch))
                draft.replace(path)
    except (OSError, ImportError) as error:
        raise NoCoverage(explain(error)) from None
    return path


def _is_whole(path: Path) -> bool:
    """Whether it has every array, each with the right checksum."""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {f"{name}.npy" for name in ("text", "sites", *WRAPPED)}
            return set(archive.namelist()) == arrays and archive.testzip() is None
    except Exception:  # A damaged header makes zipfile raise errors of many kinds.
        return False


def _scan(library: Path, watch: Callable[[], None]) -> dict[str, Any]:
    from elftools.elf.elffile import ELFFile

    image = np.memmap(library, np.uint8, "r")
    with library.open("rb") as file:
        elf: Any = ELFFile(file)
        segments = [segment.header for segment in elf.iter_segments()]
        code = [segment for segment in segments if segment.p_type == "PT_LOAD" and segment.p_flags & _PF_X]
        table = next((segment for segment in segments if segment.p_type == "PT_GNU_EH_FRAME"), None)
        if not code or table is None or bytes(image[table.p_offset :][:4]) != _TABLE_ENCODING:
            raise NoCoverage(f"{library.name} has no table of its functions")
        text = max(code, key=lambda segment: segment.p_filesz)
        slots = {name: np.array(list(_slots(elf, name)), np.int64) for name in WRAPPED}
    starts, lengths = _functions(image, table.p_offset)
    starts += table.p_vaddr - text.p_vaddr
    inside = (starts >= 0) & (lengths > 0) & (starts + lengths <= text.p_filesz)
    data = bytes(image[text.p_offset : text.p_offset + text.p_filesz])
    sites = _blocks(data, zip(starts[inside].tolist(), lengths[inside].tolist(), strict=True), watch)
    return {"text": [text.p_vaddr, text.p_offset, text.p_filesz], "sites": sites, **slots}


def _functions(image: Any, table: int) -> tuple[Any, Any]:
    """Each function's start, relative to the table, and its length."""

    def words(at: Any) -> Any:
        return np.ascontiguousarray(image[at[:, None] + np.arange(4)]).view("<i4")[:, 0].astype(np.int64)

    count = int(words(np.array([table + 8]))[0])
    starts, entries = np.frombuffer(image, "<i4", 2 * count, table + 12).astype(np.int64).reshape(-1, 2).T
    # An entry holds its length, its parent, its function's start relative to that field, and the function's length.
    usual = (entries + table >= 0) & (entries + table + 16 <= len(image))
    starts = starts[usual]
    entries = entries[usual]
    usual = words(entries + table + 8) + entries + 8 == starts
    return starts[usual], words(entries + table + 12)[usual]


def _blocks(text: bytes, functions: Iterator[tuple[int, int]], watch: Callable[[], None]) -> Any:
    """Entries, branch targets and what follows a branch. A function that holds data is left alone."""
    from iced_x86 import Decoder, FlowControl, Instruction

    instruction = Instruction()
    sites = np.zeros(len(text), bool)
    branches = (FlowControl.CONDITIONAL_BRANCH, FlowControl.UNCONDITIONAL_BRANCH)
    ends = (*branches, FlowControl.INDIRECT_BRANCH, FlowControl.RETURN)
    plain = FlowControl.NEXT
    for start, length in functions:
        watch()
        found = [start]
        decoder = Decoder(64, text[start : start + length], ip=start)
        while decoder.can_decode:
            decoder.decode_out(instruction)
            if (flow := instruction.flow_control) == plain:
                continue
            if instruction.is_invalid:
                break
            if flow in ends:
                found.append(instruction.next_ip)
            if flow in branches:
                found.append(instruction.near_branch_target)
        else:
            sites[[site for site in found if start <= site < start + length]] = True
    return np.flatnonzero(sites & (np.frombuffer(text, np.uint8) != 0xCC)).astype(np.uint32)


def _slots(elf: Any, name: str) -> Iterator[int]:
    """The places where the library keeps the address of an imported function."""
    symbols = elf.get_section_by_name(".dynsym")
    if symbols is None:
        raise NoCoverage("its section headers are stripped")
    names = symbols.stringtable.data()
    entries = np.frombuffer(symbols.data(), "<u4").reshape(-1, 6)
    wanted = [at for at, offset in enumerate(entries[:, 0].tolist()) if names.startswith(f"{name}\0".encode(), offset)]
    for section in elf.iter_sections("SHT_RELA"):
        place, info, _ = np.frombuffer(section.data(), "<u8").reshape(-1, 3).T
        yield from place[np.isin(info >> 32, wanted) & np.isin(info & 0xFFFFFFFF, _GOT_RELOCATIONS)].tolist()
