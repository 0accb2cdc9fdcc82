"""A launch's buffers: how long each must be, and what is left in those that it writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from .dtypes import holds_floats, numpy_dtype
from .language import Buffer
from .library.addresses import BUFFER_SPAN
from .operations import Array, Lanes, Undefined, defined, exactly, in_full, summed

_MAX_OFFSET = 1 << 20
_ATOMICS = {"max": np.maximum, "min": np.minimum, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}

Access = tuple[str, Array, Array]  # the buffer, each lane's offset, and which lanes are active


@dataclass
class _Use:
    length: int = 0
    is_read: bool = False
    gives_old_values: bool = False
    atomics: set[str | None] = field(default_factory=set)  # None stands for a store.
    writes: list[tuple[Array, Array, Array]] = field(default_factory=list)  # offsets, values, and which are undefined


class Memory:
    def __init__(self, buffers: Sequence[Buffer], log: list[Access] | None) -> None:
        self._buffers = buffers
        self._numbers = {buffer.name: number for number, buffer in enumerate(buffers)}
        self._uses = [_Use() for _ in buffers]
        self._log = log

    def start_of(self, name: str) -> Array:
        return np.array(self._numbers[name] * BUFFER_SPAN, np.int64)

    def _reach(self, number: int, offsets: Array) -> None:
        if offsets.size:
            if offsets.min() < 0 or offsets.max() >= _MAX_OFFSET:
                raise Undefined("an offset is negative or very large")
            self._uses[number].length = max(self._uses[number].length, int(offsets.max()) + 1)

    def declare(self, last: int, *, is_described: bool) -> None:
        """A tensor ends at this pointer. Its buffer holds all of it, whichever windows are used."""
        number, offset = divmod(last, BUFFER_SPAN)
        self._reach(number, np.array([offset]))
        if is_described and not self._buffers[number].aligned:
            raise Undefined("a descriptor's base is not aligned")

    def _by_buffer(self, pointers: Lanes, mask: Lanes | None) -> Iterator[tuple[int, Array, Array]]:
        """The number of each buffer that some lanes point into, all lanes' offsets from it, and which are active."""
        values = pointers[0]
        active = np.broadcast_to(True if mask is None else defined(mask, "a mask"), values.shape)
        if pointers[1] is not False:
            defined((values, in_full(pointers)[active]), "an address")
        numbers = ((values + BUFFER_SPAN // 2) // BUFFER_SPAN).clip(0, len(self._buffers) - 1)
        for number in range(int(numbers.min()), int(numbers.max()) + 1):
            is_here = numbers == number
            if is_here.any():
                offsets = values - number * BUFFER_SPAN
                self._reach(number, offsets[active & is_here])
                if self._log is not None:
                    self._log.append((self._buffers[number].name, offsets, active & is_here))
                yield number, offsets, active & is_here

    def _initial(self, pointers: Lanes, mask: Lanes | None, other: Lanes | None, *, is_atomic: bool) -> Lanes:
        result = other
        for number, offsets, active in self._by_buffer(pointers, mask):
            self._uses[number].is_read |= not is_atomic
            self._uses[number].gives_old_values |= is_atomic
            values = self._buffers[number].at(offsets)
            unknown = exactly(values.astype(np.float64), values.dtype)[1] if holds_floats(values.dtype) else False
            filler, unfilled = result or (values, True)
            result = np.where(active, values, filler), np.where(active, unknown, unfilled)
        assert result
        return result

    def load(self, pointers: Lanes, mask: Lanes | None = None, other: Lanes | None = None) -> Lanes:
        return self._initial(pointers, mask, other, is_atomic=False)

    def old_values(self, pointers: Lanes, mask: Lanes | None) -> Lanes:
        """For an atomic, which must be the only one of the launch at each element."""
        return self._initial(pointers, mask, None, is_atomic=True)

    def store(self, pointers: Lanes, value: Lanes, mask: Lanes | None, atomic: str | None) -> None:
        for number, offsets, active in self._by_buffer(pointers, mask):
            values, unknown = (np.broadcast_to(each, offsets.shape)[active] for each in value)
            self._uses[number].atomics.add(atomic)
            self._uses[number].writes.append((offsets[active], values, unknown))

    def results(self) -> Iterator[tuple[str, Array, Lanes | None]]:
        """Each buffer's name, its contents before the launch, and those after it if it is written."""
        for buffer, use in zip(self._buffers, self._uses, strict=True):
            initial = buffer.at(np.arange(use.length))
            if not use.writes:
                yield buffer.name, initial, None
                continue
            offsets, values, unknown = map(np.concatenate, zip(*use.writes, strict=True))
            is_contested = use.gives_old_values and len(np.unique(offsets)) < len(offsets)
            if use.is_read or len(use.atomics) > 1 or is_contested:
                raise Undefined("the order of a buffer's accesses matters")
            values = values.astype(numpy_dtype(buffer.dtype), copy=False)
            yield buffer.name, initial, _written(initial, next(iter(use.atomics)), offsets, values, unknown)


def _written(initial: Array, atomic: str | None, offsets: Array, values: Array, unknown: Array) -> Lanes:
    result, undefined = initial.copy(), np.zeros(len(initial), bool)
    if atomic == "add":

        def added(start: Array, amounts: Array) -> Array:
            np.add.at(total := start.copy(), offsets, amounts)
            return total

        result, inexact = summed(added, initial.dtype, initial, values)
        undefined |= inexact
    elif atomic:
        _ATOMICS[atomic].at(result, offsets, values)
    else:
        result[offsets] = values
        unknown = unknown | (result[offsets] != values)  # Lanes that disagree about one element race for it.
    undefined[offsets[unknown]] = True
    return result, undefined
