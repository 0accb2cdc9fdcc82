"""Running blocks: control flow, barriers, and the order in which blocks take turns."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .buffers import Span
from .errors import Fault, Unknown
from .instructions import COLLECTIVE, decode
from .memory import GlobalMemory, SharedMemory
from .parser import Instruction, Kernel, parse
from .state import Action, Block, Mask, Operands, Reader, active
from .values import BITS, TYPES, Array

_MAX_STEPS = 1_000_000


@dataclass(frozen=True)
class _Step:
    """`flow` is "branch", "exit", "barrier", "collective", "global" (another block could notice it), or nothing."""

    guard: Reader | None
    flow: str
    action: Action | None = None
    target: int = 0


class Touch(NamedTuple):
    """A barrier, or what one instruction of a block did to one buffer. `offsets` are in bytes."""

    block: tuple[int, ...]
    instruction: Instruction
    buffer: str = ""
    size: int = 0
    offsets: Array = np.zeros(0, np.int64)
    warps: Array = np.zeros(0, np.int64)
    changed: Array = np.zeros(0, bool)


def _report(
    watch: Callable[[Touch], None], block: tuple[int, ...], memory: GlobalMemory, instruction: Instruction, warps: Array
) -> None:
    if instruction.opcode in ("bar", "barrier") and "warp" not in instruction.modifiers:
        watch(Touch(block, instruction))
    while memory.log:
        buffer, chosen, offsets, before = memory.log.pop(0)
        size = before.shape[1]
        changed = (buffer.storage.reshape(-1, size)[buffer.positions(offsets) // size] != before).any(1)
        # A copy that reads nothing in some threads leaves them out, and its warps are then not known.
        known = warps[chosen] if isinstance(chosen, slice) or len(chosen) == len(warps) else warps[:0]
        lanes = known if len(known) == len(offsets) else np.full(len(offsets), -1)
        watch(Touch(block, instruction, buffer.name, size, offsets, lanes, changed))


class _Program:
    def __init__(self, kernel: Kernel, threads: int) -> None:
        self.kernel, self.operands = kernel, Operands(kernel, threads)
        self.steps: list[_Step | None] = [None] * len(kernel.instructions) + [_Step(None, "exit")]

    def decode(self, index: int) -> _Step:
        each = self.kernel.instructions[index]
        guard = self.operands.reader(each.guard, "pred") if each.guard else None
        if each.opcode == "bra" and each.operands[0] in self.kernel.labels:
            step = _Step(guard, "branch", target=self.kernel.labels[str(each.operands[0])])
        elif each.opcode in ("ret", "exit"):
            step = _Step(guard, "exit")
        elif each.opcode == "bar" and each.modifiers == ("warp", "sync"):
            step = _Step(guard, "collective", lambda block, mask: None)
        elif (
            each.opcode in ("bar", "barrier")
            and set(each.modifiers) - {"cta", "aligned"} == {"sync"}
            and len(each.operands) == 1
        ):
            step = _Step(guard, "barrier", lambda block, mask: block.shared.barrier())
        else:
            visible = each.opcode in ("ld", "st", "atom", "red") and not any(
                m.startswith(("shared", "param")) for m in each.modifiers
            )
            flow = "collective" if each.opcode in COLLECTIVE else "global" if visible else ""
            step = _Step(guard, flow, decode(each, self.operands))
        self.steps[index] = step
        return step


def _run(
    program: _Program, block: Block, budget: list[int], watch: Callable[[Instruction, Array], None] | None
) -> Iterator[None]:
    """Pauses before each access to global memory.

    Threads that diverge form groups. The one at the lowest address runs first, which brings them together again.
    """
    steps, everyone = program.steps, np.ones(program.operands.threads, bool)
    others: dict[int, Array] = {}  # groups that can run, by address
    parked: dict[int, Array] = {}  # groups that wait for others at a barrier or a collective
    index, group, released = 0, None, False

    def join(groups: dict[int, Array], address: int, threads: Mask) -> None:
        threads = everyone if threads is None else threads
        if threads.any():
            groups[address] = groups[address] | threads if address in groups else threads

    try:
        while True:
            budget[0] -= 1
            if budget[0] < 0:
                raise Fault("runaway", "the kernel does not end")
            step = steps[index] or program.decode(index)
            mask, flow = group, step.flow
            waits = group is not None and not released and flow in ("barrier", "collective")
            if step.guard and not waits:
                mask = step.guard(block) if group is None else step.guard(block) & group
                count = np.count_nonzero(mask)
                mask, flow = None if count == len(mask) else mask, flow if count else "skip"
            if waits:
                join(parked, index, group)
            elif flow in ("branch", "exit"):
                if flow == "branch" and mask is None:
                    index = step.target
                    continue
                if flow == "branch":
                    join(others, step.target, mask)
                if mask is not None:
                    join(others, index + 1, ~mask if group is None else group & ~mask)
            else:
                if flow == "global":
                    yield
                elif mask is not None and flow in ("barrier", "collective"):
                    _require_together(flow, mask)
                if flow != "skip" and step.action:
                    step.action(block, mask)
                    if watch:
                        watch(program.kernel.instructions[index], active(np.arange(len(everyone)) >> 5, mask))
                index, released = index + 1, False
                if group is None:
                    continue
                join(others, index, group)
            if not others and not parked:
                return
            # With nothing else to run, a collective goes before a barrier, which its threads may still reach.
            released = not others
            groups = others or parked
            index = min(groups, key=lambda at: (released and (steps[at] or step).flow == "barrier", at))
            group = groups.pop(index)
            group = None if group.all() else group
    except Fault as fault:
        if index < len(program.kernel.instructions):
            fault.where = f", in `{program.kernel.instructions[index].text}`"
        raise
    except Unknown as unknown:
        if index < len(program.kernel.instructions):
            unknown.instruction = program.kernel.instructions[index].text
        raise


def _require_together(flow: str, mask: Array) -> None:
    if flow == "barrier":
        raise Fault("divergent-barrier", f"only {np.count_nonzero(mask)} of {len(mask)} threads reach it")
    by_warp = mask.reshape(-1, 32)
    if (by_warp.any(-1) != by_warp.all(-1)).any():
        raise Unknown("a warp-wide instruction in part of a warp")


def _parameters(
    kernel: Kernel,
    arguments: Mapping[str, Any],
    buffers: Mapping[str, Array],
    skews: Mapping[str, int],
    memory: GlobalMemory,
) -> dict[str, Array]:
    """Triton appends pointers to scratch space, which are null here."""
    if len(arguments) > len(kernel.parameters):
        raise ValueError(f"{kernel.name} takes {len(kernel.parameters)} arguments, not {len(arguments)}")
    starts = {name: memory.allocate(name, array, 0) for name, array in buffers.items()}
    values = [memory.allocate(k, v, skews.get(k, 0)) if isinstance(v, np.ndarray) else v for k, v in arguments.items()]
    values = [starts[each[0]] + each[1] if isinstance(each, tuple) else each for each in values]
    parameters = {}
    for (name, type_), value in zip(kernel.parameters, itertools.chain(values, itertools.repeat(0)), strict=False):
        if type_ not in TYPES or "[" in name:
            raise Unknown(f"a parameter of type {type_}")
        size = TYPES[type_].itemsize
        if isinstance(value, float | np.floating):
            parameters[name] = np.array([value], f"f{size}").view(np.uint8)
        else:
            parameters[name] = np.array([int(value) % (1 << 8 * size)], BITS[8 * size]).view(np.uint8)
    return parameters


def launch(
    kernel: Kernel | str,
    grid: Sequence[int],
    arguments: Mapping[str, Any],
    *,
    shared: int = 0,
    threads: int | None = None,
    skews: Mapping[str, int] | None = None,
    seed: int | None = None,
    max_steps: int = _MAX_STEPS,
    buffers: Mapping[str, Array] | None = None,
    blocks: Sequence[tuple[int, ...]] | None = None,
    watch: Callable[[Touch], None] | None = None,
    in_place: bool = True,
) -> dict[str, list[Span]]:
    """Run a kernel. Raises `Fault` if it misbehaves, and `Unknown` if the machine cannot say.

    `arguments` are in the kernel's order, and named for messages. An array is a buffer of its own, and is updated in
    place; `skews` puts one so many bytes past a 16-byte boundary. `shared` is the size of dynamic shared memory.
    Blocks run one after the other, or with a `seed` in a random interleaving at their accesses to global memory.

    An argument may also be a pair: the name of one of `buffers`, and a byte offset into it. `blocks` are the (x, y, z)
    of those to run, if not all. `watch` is told of each barrier, and of each access to global memory.

    Returns the changed pages of each buffer. Unless `in_place`, the arrays themselves are only read.
    """
    kernel = parse(kernel) if isinstance(kernel, str) else kernel
    threads = threads or kernel.threads
    if not threads or threads % 32 or threads > 1024:
        raise Unknown("a block that is not 1 to 32 whole warps")
    program = kernel.decoded.get(threads) or kernel.decoded.setdefault(threads, _Program(kernel, threads))
    memory, budget, extents = GlobalMemory(), [max_steps], (*grid, 1, 1)[:3]
    parameters, numbers = (
        _parameters(kernel, arguments, buffers or {}, skews or {}, memory),
        np.arange(threads, dtype=np.uint32),
    )
    zeros = numbers * 0
    common = {"%tid.x": numbers, "%tid.y": zeros, "%tid.z": zeros, "%laneid": numbers & 31, "%warpid": numbers >> 5}
    common |= {"%ntid.x": zeros + threads, "%ntid.y": zeros + 1, "%ntid.z": zeros + 1, "%cluster_ctarank": zeros}

    def start(position: tuple[int, ...]) -> Iterator[None]:
        registers = dict(common)
        for axis, here, extent in zip("xyz", position, extents, strict=True):  # A cluster is one block.
            registers[f"%ctaid.{axis}"] = registers[f"%clusterid.{axis}"] = zeros + here
            registers[f"%nctaid.{axis}"] = registers[f"%nclusterid.{axis}"] = zeros + extent
            registers[f"%cluster_ctaid.{axis}"], registers[f"%cluster_nctaid.{axis}"] = zeros, zeros + 1
        block = Block(registers, parameters, memory, SharedMemory(shared, threads // 32))
        return _run(program, block, budget, functools.partial(_report, watch, position, memory) if watch else None)

    memory.log = [] if watch else None
    chosen = map(
        start, (each[::-1] for each in itertools.product(*map(range, extents[::-1]))) if blocks is None else blocks
    )
    with np.errstate(all="ignore"):
        if seed is None:
            for _ in itertools.chain.from_iterable(chosen):
                pass
        else:
            running, order = list(chosen), random.Random(seed)
            while running:
                turn = order.randrange(len(running))
                if next(running[turn], running) is running:
                    del running[turn]
    return memory.finish(in_place)
