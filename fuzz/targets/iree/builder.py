"""The body of an MLIR function, one operation at a time."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

Index = int | str  # a number, or the name of a value
IndexingMap = Sequence[Index]  # for each axis of an operand, a loop's name or a fixed position

_FOLDS: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divsi": operator.floordiv,
    "maxsi": max,
    "minsi": min,
}
_RIGHT_IDENTITY = {"addi": 0, "subi": 0, "muli": 1, "divsi": 1}


class Inexpressible(ValueError):
    """The program is not one that can be written here."""


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Inexpressible(otherwise)


class Value(NamedTuple):
    """A tensor."""

    name: str
    element: str
    dims: tuple[Index, ...]

    @property
    def type(self) -> str:
        return tensor_type(self.element, self.dims)

    @property
    def rank(self) -> int:
        return len(self.dims)


def tensor_type(element: str, dims: Sequence[Index]) -> str:
    extents = "".join(f"{dim}x" if isinstance(dim, int) else "?x" for dim in dims)
    return f"tensor<{extents}{element}>"


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def names_and_types(values: Sequence[Value]) -> str:
    return f"{listed(value.name for value in values)} : {listed(value.type for value in values)}"


def dynamic(dims: Sequence[Index]) -> list[str]:
    return [dim for dim in dims if isinstance(dim, str)]


def loops(rank: int) -> list[str]:
    """The names of a `linalg.generic`'s loops, which are also its identity map."""
    return [f"d{axis}" for axis in range(rank)]


def literal(number: float, element: str) -> str:
    require(math.isfinite(number), "a constant that is not finite")
    return f"{float(number):.9e}" if element == "f32" else str(int(number))


class Builder:
    """Values are numbered in the order in which they are emitted."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._index_constants: dict[int, str] = {}

    def function(self, parameters: Sequence[Value], results: Sequence[Value]) -> str:
        """All that has been emitted, as the function `main`."""
        declared = listed(f"{parameter.name}: {parameter.type}" for parameter in parameters)
        body = "".join(f"  {line}\n" for line in [*self._lines, f"return {names_and_types(results)}"])
        return f"func.func @main({declared}) -> ({listed(result.type for result in results)}) {{\n{body}}}\n"

    def emit(self, operation: str, results: int = 1) -> str:
        """The name of its result."""
        name = f"%{next(self._numbers)}"
        defined = name if results == 1 else f"{name}:{results}"
        self._lines += f"{defined} = {operation}".split("\n")
        return name

    def emit_tensor(self, operation: str, element: str, dims: Sequence[Index]) -> Value:
        """For an operation whose text ends in its result's type, which is added here."""
        return Value(self.emit(f"{operation} {tensor_type(element, dims)}"), element, tuple(dims))

    def scalar(self, number: float, element: str) -> str:
        return self.emit(f"arith.constant {literal(number, element)} : {element}")

    def index(self, index: Index) -> str:
        if isinstance(index, str):
            return index
        if index not in self._index_constants:
            self._index_constants[index] = self.scalar(index, "index")
        return self._index_constants[index]

    def arith(self, op: str, left: Index, right: Index) -> Index:
        """Arithmetic on indices. It is folded where it can be, so that a static extent stays static."""
        if isinstance(left, int) and isinstance(right, int):
            return _FOLDS[op](left, right)
        if right == _RIGHT_IDENTITY.get(op):
            return left
        return self.emit(f"arith.{op} {self.index(left)}, {self.index(right)} : index")

    def empty(self, element: str, dims: Sequence[Index]) -> Value:
        return self.emit_tensor(f"tensor.empty({listed(dynamic(dims))}) :", element, dims)

    def filled(self, element: str, dims: Sequence[Index], number: float) -> Value:
        empty = self.empty(element, dims)
        fill = self.scalar(number, element)
        operation = f"linalg.fill ins({fill} : {element}) outs({names_and_types([empty])}) ->"
        return self.emit_tensor(operation, element, dims)

    def generic(
        self,
        ins: Sequence[Value],
        maps: Sequence[IndexingMap],
        outs: Sequence[Value],
        body: Sequence[str],
        reduced_axis: int | None = None,
    ) -> list[Value]:
        """`maps` are those of `ins`. `body` makes `%r0`, ... from `%a0`, ... and `%o0`, ...; an empty one copies."""
        names = loops(outs[0].rank if reduced_axis is None else outs[0].rank + 1)
        parallel = [name for axis, name in enumerate(names) if axis != reduced_axis]
        all_maps = [*maps, *(parallel for _ in outs)]
        indexing = listed(f"affine_map<({listed(names)}) -> ({listed(axes)})>" for axes in all_maps)
        iterators = listed('"parallel"' if name in parallel else '"reduction"' for name in names)
        arguments = [f"%a{number}: {value.element}" for number, value in enumerate(ins)]
        arguments += [f"%o{number}: {value.element}" for number, value in enumerate(outs)]
        prefix = "%r" if body else "%a"
        yielded = listed(f"{prefix}{number}" for number in range(len(outs)))
        lines = [
            f"linalg.generic {{indexing_maps = [{indexing}], iterator_types = [{iterators}]}}",
            f"    ins({names_and_types(ins)}) outs({names_and_types(outs)}) {{",
            f"^bb0({listed(arguments)}):",
            *(f"  {line}" for line in body),
            f"  linalg.yield {yielded} : {listed(out.element for out in outs)}",
            f"}} -> ({listed(out.type for out in outs)})",
        ]
        name = self.emit("\n".join(lines), len(outs))
        if len(outs) == 1:
            return [outs[0]._replace(name=name)]
        return [out._replace(name=f"{name}#{number}") for number, out in enumerate(outs)]

    def mapped(self, source: Value, element: str, body: Sequence[str]) -> Value:
        """`body` makes `%r0` from each element, `%a0`."""
        return self.generic([source], [loops(source.rank)], [self.empty(element, source.dims)], body)[0]

    def extract_slice(
        self, source: Value, axis: int, start: Index, size: Index, step: int, *, drop_axis: bool = False
    ) -> Value:
        offsets: list[Index] = [0] * source.rank
        sizes = list(source.dims)
        strides = [1] * source.rank
        offsets[axis] = start
        sizes[axis] = size
        strides[axis] = step
        dims = sizes[:axis] + sizes[axis + 1 :] if drop_axis else sizes
        ranges = f"[{listed(offsets)}] [{listed(sizes)}] [{listed(strides)}]"
        return self.emit_tensor(f"tensor.extract_slice {source.name}{ranges} : {source.type} to", source.element, dims)
