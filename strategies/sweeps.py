"""Building one tensor program together with a sweep of its dynamic sizes. A node stays only if it suits every size."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from ..oracles.expectation import Returns
from ..oracles.tensor import Case, Input, Node, Program, Tensor
from ..oracles.tensor.case import Array, Attribute
from ..oracles.tensor.evaluate import apply
from ..oracles.tensor.operator import Dialect
from .chooser import Chooser
from .tensors import ramp

Dim = int | str

_MOST_ELEMENTS = 1 << 17


class Sweep:
    """`sizes` gives each symbol's value in each input set. Values are named by strings, and None is a failed step."""

    def __init__(self, choose: Chooser, dialect: Dialect, opset: int, sizes: Mapping[str, Sequence[int]]) -> None:
        self.choose = choose
        self.sizes = {symbol: list(values) for symbol, values in sizes.items()}
        self._dialect = dialect
        self._opset = opset
        self._count = len(next(iter(sizes.values())))
        self.values: dict[str, list[Array]] = {}
        self._inputs, self._constants, self.nodes = list[Input](), dict[str, Tensor](), list[Node]()

    def input(
        self, dims: Sequence[Dim], dtype: str, make: Callable[[tuple[int, ...], int], Array] | None = None
    ) -> str:
        """`make(shape, input set)` gives the contents. By default each input is another ramp of small numbers."""
        name, skip = f"x{len(self._inputs)}", 3 * len(self._inputs)
        shapes = [
            tuple(each if isinstance(each, int) else self.sizes[each][at] for each in dims) for at in range(self._count)
        ]
        self.values[name] = [
            make(shape, at).astype(dtype) if make else ((ramp(shape, "int64") + skip) % 23 - 4).astype(dtype)
            for at, shape in enumerate(shapes)
        ]
        self._inputs.append(Input(name, dtype, tuple(dims)))
        return name

    def constant(self, values: object, dtype: str = "int64") -> str:
        name = f"c{len(self._constants)}"
        self._constants[name] = Tensor(np.array(values), dtype)
        self.values[name] = [self._constants[name].array] * self._count
        return name

    def dtype(self, name: str) -> str:
        return self.values[name][0].dtype.name

    def rank(self, name: str) -> int:
        return self.values[name][0].ndim

    def axis(self, name: str) -> int:
        """Draw one of a value's axes."""
        return self.choose.integer(0, self.rank(name) - 1)

    def extents(self, name: str, axis: int) -> list[int]:
        """In each input set."""
        return [each.shape[axis] for each in self.values[name]]

    def dim(self, extents: Sequence[int]) -> Dim:
        """The dimension that has these extents in the input sets: static if it can be, or else perhaps a new symbol."""
        if len(set(extents)) == 1:
            return extents[0]
        symbol = next((name for name, values in self.sizes.items() if values == list(extents)), f"s{len(self.sizes)}")
        self.sizes[symbol] = list(extents)
        return symbol

    def dims(self, name: str) -> list[Dim]:
        return [self.dim(self.extents(name, axis)) for axis in range(self.rank(name))]

    def node(self, op: str, *operands: str, **attributes: Attribute) -> str | None:
        node, results = Node(op, operands, (f"v{len(self.nodes)}",), attributes), []
        for at in range(self._count):
            found = apply(
                self._dialect, self._opset, node, [self.values[each][at] if each else None for each in operands]
            )[0]
            if not isinstance(found, Returns) or not isinstance(result := found.values[0], np.ndarray):
                return None
            if math.prod(result.shape) > _MOST_ELEMENTS or (
                result.size == 0 and not any(0 in x for x in self.sizes.values())
            ):
                return None
            results.append(result)
        if not any(result.size for result in results):
            return None
        self.nodes.append(node)
        self.values[node.outputs[0]] = results
        return node.outputs[0]

    def last(self, op: str, *operands: str, **attributes: Attribute) -> None:
        """A node that may well be invalid, and that nothing may use."""
        self.nodes.append(Node(op, operands, (f"v{len(self.nodes)}",), attributes))

    def undo(self, count: int) -> None:
        """Keep only that many nodes."""
        for node in self.nodes[count:]:
            self.values.pop(node.outputs[0], None)
        del self.nodes[count:]

    def is_input(self, name: str) -> bool:
        return any(declared.name == name for declared in self._inputs)

    def case(self, options: Mapping[str, str], observed: Collection[str] = ()) -> Case:
        """Its outputs are the results that nothing else uses, and those that are `observed`."""
        used = {name for node in self.nodes for name in node.inputs}
        results = [node.outputs[0] for node in self.nodes]
        outputs = tuple(name for name in results if name not in used or name in observed)
        inputs = tuple(each for each in self._inputs if each.name in used)
        constants = {name: each for name, each in self._constants.items() if name in used}
        feeds = [{each.name: Tensor(self.values[each.name][at]) for each in inputs} for at in range(self._count)]
        distinct = {tuple(feed.values()): feed for feed in feeds}
        return Case(
            Program(self._opset, inputs, constants, tuple(self.nodes), outputs), tuple(distinct.values()), options
        )
