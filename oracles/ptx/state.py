"""The state of running blocks, and how an instruction's operands read and write it.

A lane is a thread. Several blocks may run as one, with their threads numbered on from one block to the next.
"""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .copies import Copies
from .pending import Pending
from .simt.blocks import Blocks
from .simt.errors import Unknown
from .simt.memory import GlobalMemory
from .simt.shared import UNSET
from .simt.steps import Mask, filled
from .syntax import Function, Kernel, Operand, Variable
from .values import BITS, TYPES, Array, literal, width
from .variables import Layout, VariableMemory

_SPECIAL = re.compile(
    r"%(n?tid|n?ctaid|n?clusterid|cluster_n?ctaid)\.[xyz]"
    r"|%(laneid|warpid|cluster_n?ctarank|dynamic_smem_size|lanemask_(eq|l[te]|g[te]))"
)
_ADDRESS = re.compile(r"\[([%\w$]+)(?:(?:\+|(?=-))(-?\w+))?\]")
_NUMBERED = re.compile(r"(.*\D)(0|[1-9]\d{0,8})")
_UNSET = {dtype: np.full(bits // 8, UNSET, np.uint8).view(dtype) for bits, dtype in BITS.items()}
_UNSET[TYPES["pred"]] = np.zeros(1, bool)


class Registers(dict[str, Array]):
    """An array is never changed once it is here. Literals are registers too, so decoded code fits any number of lanes.

    `initial` has the value of each name before it is written. `fresh` is what all blocks of this size start from.
    """

    def __init__(self, initial: dict[str, Array], fresh: dict[str, Array], lanes: int) -> None:
        super().__init__(fresh)
        self._initial = initial
        self._fresh = fresh
        self._lanes = lanes

    def __missing__(self, name: str) -> Array:
        value = self[name] = self._fresh[name] = filled(self._initial[name], self._lanes)
        return value


class Launch(NamedTuple):
    """What all blocks have in common."""

    layout: Layout
    arguments: dict[str, Array]  # the bytes of each of the entry's parameters
    global_memory: GlobalMemory
    threads: int  # in a block
    dynamic_shared: int
    has_proxy: bool  # whether the code uses the asynchronous one


class Block(Blocks):
    def __init__(self, launch: Launch, count: int, registers: Registers) -> None:
        shared = launch.layout.static_shared + launch.dynamic_shared
        super().__init__(count, launch.threads, 32, launch.global_memory, shared, has_proxy=launch.has_proxy)
        self.launch = launch
        self.registers = registers
        self.parameters: dict[str, Array] = {}  # of calls: a row of bytes for each lane
        self.matrices: dict[object, tuple[list[Array], Array]] = {}  # `mma`'s latest, and their registers

    @functools.cached_property
    def pending(self) -> Pending:
        return Pending()

    @functools.cached_property
    def copies(self) -> Copies:
        return Copies(self.shared)

    @functools.cached_property
    def local(self) -> VariableMemory:
        return VariableMemory("local", self.launch.layout.by_space["local"], len(self.lanes))

    @functools.cached_property
    def const(self) -> VariableMemory:
        return VariableMemory("const", self.launch.layout.by_space["const"], len(self.lanes))

    @functools.cached_property
    def arguments(self) -> VariableMemory:
        parameters = self.launch.layout.by_space["param"]
        return VariableMemory("param", parameters, len(self.lanes), lambda each: self.launch.arguments[each.name])


Reader = Callable[[Block], Array]
Writer = Callable[[Block, Array, Mask], None]
Action = Callable[[Block, Mask], None]


class Operands:
    """Readers and writers for the operands of one function. No call is recursive, so its registers exist once."""

    def __init__(self, kernel: Kernel, function: Function, layout: Layout, initial: dict[str, Array]) -> None:
        self.function = function
        self.is_entry = function is kernel.entry
        self._kernel = kernel
        self._layout = layout
        self._initial = initial
        self._dtypes: dict[str, np.dtype[Any] | None] = {}
        self._readers: dict[tuple[str, str], Reader] = {}

    def key(self, name: str) -> str:
        """For a register or a parameter: a name that no other function uses."""
        return name if self.is_entry else f"{self.function.name} {name}"

    def register(self, name: str) -> np.dtype[Any] | None:
        """How a declared register is stored."""
        if name in self._dtypes:
            return self._dtypes[name]
        declared = self.function.registers.get(name)
        if declared is None:
            family, number = _numbered(name)
            type_, count = self.function.families.get(family, (None, 0))
            declared = type_ if number < count else None
        dtype = None
        if declared is not None:
            if declared not in TYPES:
                raise Unknown(f"a register of type {declared}")
            dtype = TYPES["pred"] if declared == "pred" else BITS[width(declared)]
            self._initial[self.key(name)] = _UNSET[dtype]
        self._dtypes[name] = dtype
        return dtype

    def variable(self, name: str) -> Variable | None:
        return self.function.variables.get(name) or self._kernel.variables.get(name)

    def constant(self, operand: Operand, type_: str) -> Array | None:
        """The value of a literal, or the address of a variable. None for a register."""
        name = scalar(operand)
        if self.register(name) is not None or _SPECIAL.fullmatch(name):
            return None
        symbol, plus, offset = name.partition("+")
        owner = self.function.name if symbol in self.function.variables else ""
        address = self._layout.addresses.get((owner, symbol))
        if address is None:
            return _literal(name, type_)
        if address >> width(type_) or TYPES[type_].kind not in "iu":
            raise Unknown(f"the address of {symbol} as {type_}")
        return _literal(str(address + (int(_literal(offset, "s64")) if plus else 0)), type_)

    def reader(self, operand: Operand, type_: str) -> Reader:
        name = operand if isinstance(operand, str) else scalar(operand)
        read = self._readers.get((name, type_))
        if read is None:
            read = self._readers[name, type_] = self._reader(name, type_)
        return read

    def _reader(self, name: str, type_: str) -> Reader:
        dtype = TYPES[type_]
        stored = self.register(name)
        key = self.key(name)
        if stored is None:
            if type_ == "pred" and name.startswith("!") and not name.startswith("!!"):
                positive = self.reader(name[1:], type_)
                return lambda block: ~positive(block)
            constant = self.constant(name, type_)
            if constant is None:
                key, stored = name, BITS[32]
            else:
                key, stored = f"{key} as {type_}", dtype
                self._initial[key] = constant
        if stored == dtype:
            return lambda block: block.registers[key]
        if stored.itemsize < dtype.itemsize or "b" in (stored.kind, dtype.kind):
            raise Unknown(f"register {name} as {type_}")
        if stored.itemsize == dtype.itemsize:
            return lambda block: block.registers[key].view(dtype)
        bits = BITS[width(type_)]
        return lambda block: block.registers[key].astype(bits).view(dtype)

    def number(self, operand: Operand) -> int:
        value = self.constant(operand, "s32")
        if value is None:
            raise Unknown(f"register {operand} in place of a number")
        return int(value)

    def writer(self, operand: Operand, type_: str) -> Writer:
        """A value narrower than its register is extended by its own sign."""
        name = operand if isinstance(operand, str) else scalar(operand)
        if name == "_":
            return lambda block, value, mask: None
        stored = self.register(name)
        if stored is None:
            raise Unknown(f"register {name}")
        itemsize = stored.itemsize
        if itemsize < TYPES[type_].itemsize or (stored.kind == "b") != (type_ == "pred"):
            raise Unknown(f"register {name} as {type_}")
        key = self.key(name)

        def write(block: Block, value: Array, mask: Mask) -> None:
            if value.dtype is not stored:
                if value.itemsize == itemsize:
                    value = value.view(stored)
                else:
                    value = (value.view(BITS[8 * value.itemsize]) if value.dtype.kind == "f" else value).astype(stored)
            block.registers[key] = value if mask is None else np.where(mask, value, block.registers[key])

        return write

    def readers(self, operand: Operand, type_: str, count: int) -> list[Reader]:
        return [self.reader(each, type_) for each in vector(operand, count)]

    def writers(self, operand: Operand, type_: str, count: int) -> list[Writer]:
        return [self.writer(each, type_) for each in vector(operand, count)]

    def address(self, operand: Operand, space: str) -> Reader:
        """In the spaces that fit 32 bits, so do the addresses."""
        name, offset = address_parts(operand)
        variable = self.variable(name)
        if variable and variable.space != space and (variable.space, space) != ("global", "generic"):
            raise Unknown(f"the {variable.space} variable {name} as a {space} address")
        type_ = "u64" if space in ("global", "generic") else "u32"
        base = self.reader(name, type_)
        if not offset:
            return base
        addend = np.array(offset % (1 << width(type_)), TYPES[type_])
        return lambda block: base(block) + addend

    @functools.cached_property
    def swapped_words(self) -> set[Operand]:
        """The addresses of 32-bit `atom.cas`."""
        return {
            each.operands[1]
            for each in self.function.instructions
            if each.opcode == "atom" and {"cas", "b32"} <= set(each.modifiers) and len(each.operands) > 1
        }


@functools.lru_cache(maxsize=4096)
def _literal(text: str, type_: str) -> Array:
    return literal(text, TYPES[type_])


@functools.lru_cache(maxsize=4096)
def _numbered(name: str) -> tuple[str, int]:
    """`%r12` is number 12 of the family `%r`."""
    parts = _NUMBERED.fullmatch(name)
    return (parts[1], int(parts[2])) if parts else ("", 0)


def address_parts(operand: Operand) -> tuple[str, int]:
    parts = _ADDRESS.fullmatch(operand) if isinstance(operand, str) else None
    if parts is None:
        raise Unknown(f"address {operand}")
    return parts[1], int(_literal(parts[2], "s64")) if parts[2] else 0


def vector(operand: Operand, count: int) -> tuple[str, ...]:
    """Triton's inline assembly puts braces around a scalar too."""
    parts = (operand,) if isinstance(operand, str) else operand
    if len(parts) != count:
        raise Unknown(f"{len(parts)} values in place of {count}")
    return parts


def scalar(operand: Operand) -> str:
    return vector(operand, 1)[0]


def with_predicate(operand: Operand) -> tuple[str, str]:
    """The two destinations of `d|p`. Without a second, it is the sink."""
    first, bar, second = scalar(operand).partition("|")
    return first, second if bar else "_"


def gather(readers: list[Reader], block: Block) -> Array:
    """The bytes of these registers, as a row for each lane."""
    first = readers[0](block)
    values = np.empty((len(first), len(readers)), first.dtype)
    values[:, 0] = first
    for column in range(1, len(readers)):
        values[:, column] = readers[column](block)
    return values.view(np.uint8)


def scatter(writers: list[Writer], block: Block, columns: Array, mask: Mask) -> None:
    for column, write in enumerate(writers):
        write(block, columns[:, column], mask)
