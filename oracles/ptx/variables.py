"""Where a module's variables lie, and the spaces that hold nothing else: local, constant and parameter memory."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .simt.buffers import VECTOR
from .simt.errors import Fault, Unknown
from .simt.memory import Cells, Kind, check_alignment, put, rows_of, table_address
from .simt.shared import UNSET
from .syntax import Kernel, Variable
from .values import Array

_REGION_BITS = 24  # Addresses in these spaces may have 32 bits.
_MOST_VARIABLES = 254
_MOST_BYTES = 1 << 28  # of one variable, over all lanes


class Layout:
    """`addresses` are in each variable's own space, by the name of its function ("" for the module) and its own."""

    def __init__(self, kernel: Kernel) -> None:
        self.addresses: dict[tuple[str, str], int] = {}
        self.by_space: dict[str, list[Variable]] = {"global": [], "const": [], "local": [], "param": []}
        self.static_shared = 0  # in bytes; dynamic shared memory follows it
        declared = [("", variable) for variable in kernel.variables.values()]
        for function in (kernel.entry, *kernel.functions.values()):
            declared += [(function.name, variable) for variable in function.variables.values()]
        for owner, variable in sorted(declared, key=lambda pair: pair[1].size == 0):
            if variable.space == "shared":
                start = self.static_shared + -self.static_shared % variable.alignment
                self.addresses[owner, variable.name] = start
                self.static_shared = start + variable.size
            elif variable.space != "param":
                self._place(owner, variable)
        for parameter in kernel.entry.parameters:  # Those of calls have no address.
            self._place(kernel.name, parameter)

    def _place(self, owner: str, variable: Variable) -> None:
        """One that finds no room has no address, which refuses the instructions that name it."""
        neighbours = self.by_space[variable.space]
        if variable.space == "global":
            self.addresses[owner, variable.name] = table_address(len(neighbours))
        elif len(neighbours) < _MOST_VARIABLES:
            self.addresses[owner, variable.name] = len(neighbours) + 1 << _REGION_BITS
        else:
            return
        neighbours.append(variable)


class VariableMemory:
    """Each variable has its bounds. Each of `lanes` threads has its own local ones; the others hold `contents`."""

    def __init__(
        self,
        space: str,
        variables: Sequence[Variable],
        lanes: int,
        contents: Callable[[Variable], Array] = Variable.contents,
    ) -> None:
        self._space = space
        self._contents = contents
        self._variables = variables
        self._copies = lanes if space == "local" else 1
        self._storage: dict[int, Array] = {}

    def _bytes(self, number: int) -> Array:
        if number not in self._storage:
            variable = self._variables[number]
            if self._copies * variable.size > _MOST_BYTES:
                raise Unknown(f"{variable.size} bytes of {self._space} memory")
            storage = np.full((self._copies, variable.size + -variable.size % VECTOR), UNSET, np.uint8)
            if self._space != "local":
                storage[0, : variable.size] = self._contents(variable)
            self._storage[number] = storage
        return self._storage[number]

    def _locate(self, addresses: Array, size: int, lanes: Array, kind: Kind) -> Iterator[Cells]:
        addresses = addresses.astype(np.int64)
        regions = addresses + (1 << _REGION_BITS - 1) >> _REGION_BITS
        for region in np.unique(regions).tolist():
            chosen = regions == region
            if not 0 < region <= len(self._variables):
                raise Fault(
                    "out-of-bounds", f"{self._space} address {int(addresses[chosen][0]):#x} is near no variable"
                )
            variable = self._variables[region - 1]
            offsets = addresses[chosen] - (region << _REGION_BITS)
            outside = (offsets < 0) | (offsets + size > variable.size)
            if outside.any():
                place = f"byte {int(offsets[outside][0])} of {self._space} {variable.name}"
                raise Fault("out-of-bounds", f"{kind} of {size} bytes at {place}, which has {variable.size}")
            check_alignment(variable.name, offsets, size)
            storage = self._bytes(region - 1)
            if self._space == "local":
                offsets += lanes[chosen] * storage.shape[1]
            yield Cells(chosen, storage.reshape(-1, size), rows_of(offsets, size))

    def load(self, addresses: Array, size: int, lanes: Array) -> Array:
        data = np.empty((len(addresses), size), np.uint8)
        for chosen, table, rows in self._locate(addresses, size, lanes, "a load"):
            data[chosen] = table[rows]
        return data

    def store(self, addresses: Array, data: Array, lanes: Array) -> None:
        if self._space != "local":
            raise Unknown(f"a store to {self._space} memory")
        for chosen, table, rows in self._locate(addresses, data.shape[1], lanes, "a store"):
            put(table, rows, data[chosen])

    def update(self, addresses: Array, size: int, lanes: Array, used: int | None = None) -> Iterator[Cells]:
        raise Unknown(f"an atomic on {self._space} memory")
