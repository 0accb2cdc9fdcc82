"""A tensor program as MLIR, with its dynamic dimensions bounded. ONNX's operators are written here.

A valid program is either written, or refused with `Inexpressible`. Shrinking tries forms that no strategy
draws, so each operator checks the form of its operands and attributes before it uses them.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from ....oracles.tensor import Case, Input, Node
from ....oracles.tensor.case import Array
from ....oracles.tensor.onnx.types import value_types
from . import control, extensions, layouts, structured
from .builder import (
    BINARY,
    Builder,
    Index,
    Inexpressible,
    Value,
    dynamic,
    identity_of,
    listed,
    literal,
    loops,
    most_static,
    names_and_types,
    require,
)

_ELEMENTS = {"float32": "f32", "float16": "f16", "int64": "i64", "int32": "i32", "int16": "i16", "int8": "i8"}
# Each takes the builder, the result's element type, the operands and the attributes, as its oracle does.
_LINALG_WRITERS = {**structured.WRITERS, **layouts.WRITERS, **extensions.WRITERS, **control.WRITERS}
_PAST_ANY_EXTENT = 1 << 31


def _broadcast_dims(operands: Sequence[Value]) -> list[Index]:
    from_last = itertools.zip_longest(*(reversed(operand.dims) for operand in operands), fillvalue=1)
    return [most_static(dim for dim in dims if dim != 1) for dims in from_last][::-1]


def _broadcast_map(operand: Value, result_dims: Sequence[Index]) -> list[Index]:
    first_axis = len(result_dims) - operand.rank
    return [
        0 if dim == 1 and result_dims[axis] != 1 else f"d{axis}" for axis, dim in enumerate(operand.dims, first_axis)
    ]


def _natural(node: Node, name: str, default: int) -> int:
    value = node.attributes.get(name, default)
    if not isinstance(value, int) or value < 0:
        raise Inexpressible(f"a negative {name}")
    return value


def _one_for_each_axis(node: Node, name: str, default: tuple[int, ...]) -> tuple[int, ...]:
    value = node.attributes.get(name, default)
    if not isinstance(value, tuple) or len(value) != len(default):
        raise Inexpressible(f"{name} of another length")
    return value


class Writer:
    """`values` has every tensor. Arithmetic on dimensions stays in scalars, of the type that option `dims` names."""

    def __init__(self, case: Case) -> None:
        self._program = case.program
        self._options = case.options
        self._scalar_type = case.options.get("dims", "i64")
        self._dtypes = value_types(case.program)
        self._builder = Builder()
        self._scalars: dict[str, str] = {}
        self.values: dict[str, Value] = {}

        require(set(self._dtypes.values()) <= set(_ELEMENTS), "an element type")
        parameters = [self._parameter(declared) for declared in case.program.inputs]
        for _, group in itertools.groupby(case.program.nodes, lambda node: (node.op in BINARY, node.inputs)):
            self._nodes(list(group))
        results = [self.tensor(name) for name in case.program.outputs]
        self.text = self._builder.function(parameters, results)

    def tensor(self, name: str) -> Value:
        """A scalar or a constant becomes a tensor when it is first needed as one."""
        if name not in self.values:
            self.values[name] = self._from_scalar(name) if name in self._scalars else self._from_constant(name)
        require(0 not in self.values[name].dims, "a tensor that is always empty")
        return self.values[name]

    def _element(self, name: str) -> str:
        return _ELEMENTS[self._dtypes[name]]

    def _parameter(self, declared: Input) -> Value:
        if declared.dims is None:
            raise Inexpressible("an input of unknown rank")
        unnamed = tuple(dim if isinstance(dim, int) else "?" for dim in declared.dims)
        parameter = Value(f"%in_{declared.name}", self._element(declared.name), unnamed)
        dims = tuple(self._extent(parameter, axis) for axis in range(parameter.rank))
        name = parameter.name
        if self._options.get("bound") and dynamic(dims):
            name = self._builder.emit(f"flow.tensor.tie_shape {name} : {parameter.type}{{{listed(dynamic(dims))}}}")
        self.values[declared.name] = Value(name, parameter.element, dims)
        return parameter

    def _extent(self, parameter: Value, axis: int) -> Index:
        if isinstance(parameter.dims[axis], int):
            return parameter.dims[axis]
        extent = self._builder.emit(f"tensor.dim {parameter.name}, {self._builder.index(axis)} : {parameter.type}")
        bound = self._options.get("bound")
        if not bound:
            return extent
        least = self._options.get("least", "0")
        divisor = f", udiv = {self._options['divisor']}" if "divisor" in self._options else ""
        return self._builder.emit(f"util.assume.int {extent}<umin = {least}, umax = {bound}{divisor}> : index")

    def _constant(self, name: str) -> Array:
        require(name in self._program.constants, "an operand that must be a constant")
        return self._program.constants[name].array

    def _from_constant(self, name: str) -> Value:
        array = self._constant(name)
        element = self._element(name)
        literals = np.vectorize(lambda number: literal(number, element), [object])(array)
        nested = str(literals.tolist()).replace("'", "")
        return self._builder.emit_tensor(f"arith.constant dense<{nested}> :", element, array.shape)

    def _from_scalar(self, name: str) -> Value:
        scalar = self._scalars[name]
        if self._scalar_type == "index":
            scalar = self._builder.emit(f"arith.index_cast {scalar} : index to i64")
        return self._builder.emit_tensor(f"tensor.from_elements {scalar} :", "i64", (1,))

    def _is_scalar(self, name: str) -> bool:
        constant = self._program.constants.get(name)
        if constant is None:
            return name in self._scalars
        return constant.dtype == "int64" and constant.shape == (1,)

    def _scalar(self, name: str) -> str:
        if name in self._scalars:
            return self._scalars[name]
        return self._builder.scalar(self._constant(name).item(), self._scalar_type)

    def _nodes(self, nodes: Sequence[Node]) -> None:
        """Neighbours with the same operands. Elementwise ones become one operation with several results."""
        first = nodes[0]
        if first.op in BINARY:
            require(len(first.inputs) == 2, "other than two operands")
            if not all(map(self._is_scalar, first.inputs)):
                self._elementwise(nodes)
                return
        for node in nodes:
            if node.op in BINARY:
                self._scalars[node.outputs[0]] = self._scalar_arithmetic(node)
            elif node.op == "Shape":
                self._scalars[node.outputs[0]] = self._shape(node)
            elif node.op in _LINALG_WRITERS:
                (result,) = node.outputs
                operands = map(self.tensor, node.inputs)
                write = _LINALG_WRITERS[node.op]
                self.values[result] = write(self._builder, self._element(result), *operands, **node.attributes)
            else:
                require(node.op in _WRITERS, f"the operator {node.op}")
                self.values[node.outputs[0]] = _WRITERS[node.op](self, node, self.tensor(node.inputs[0]))

    def _elementwise(self, nodes: Sequence[Node]) -> None:
        operands = [self.tensor(name) for name in nodes[0].inputs]
        element = operands[0].element
        dims = _broadcast_dims(operands)
        maps = [_broadcast_map(operand, dims) for operand in operands]
        body = [
            f"%r{number} = arith.{BINARY[node.op].on(element)} %a0, %a1 : {element}"
            for number, node in enumerate(nodes)
        ]
        empty = self._builder.empty(element, dims)
        results = self._builder.generic(operands, maps, [empty] * len(nodes), body)
        for node, result in zip(nodes, results, strict=True):
            self.values[node.outputs[0]] = result

    def _scalar_arithmetic(self, node: Node) -> str:
        left, right = map(self._scalar, node.inputs)
        return self._builder.emit(f"arith.{BINARY[node.op].integer} {left}, {right} : {self._scalar_type}")

    def _shape(self, node: Node) -> str:
        source = self.tensor(node.inputs[0])
        chosen = source.dims[_natural(node, "start", 0) : _natural(node, "end", source.rank)]
        require(len(chosen) == 1, "more than one dimension")
        extent = self._builder.index(chosen[0])
        if self._scalar_type == "index":
            return extent
        return self._builder.emit(f"arith.index_cast {extent} : index to i64")

    def _slice(self, node: Node, source: Value) -> Value:
        operands = [self._constant(name) for name in node.inputs[1:]]
        require([operand.size for operand in operands] == [1, 1, 1, 1], "a slice of other than one axis")
        start, end, axis, step = (operand.item() for operand in operands)
        require(axis >= 0, "a slice of other than one axis")
        arith = self._builder.arith
        extent = source.dims[axis]
        if step > 0:
            first = self._clamped(start, extent, 0, extent)
            stop = self._clamped(end, extent, 0, extent)
            size = self._steps(arith("subi", stop, first), step)
        else:
            last = arith("subi", extent, 1)
            first = self._clamped(start, extent, 0, last)
            stop = self._clamped(end, extent, -1, last)
            size = arith("minsi", self._steps(arith("subi", first, stop), -step), extent)
        return self._builder.extract_slice(source, axis, first, size, step)

    def _clamped(self, position: int, extent: Index, lowest: int, highest: Index) -> Index:
        """One end of a slice. A negative position counts from the end of the axis."""
        arith = self._builder.arith
        if position >= _PAST_ANY_EXTENT:
            return highest
        if position <= -_PAST_ANY_EXTENT:
            return lowest
        if position < 0:
            return arith("maxsi", arith("addi", extent, position), lowest)
        if position == 0:
            return 0
        return arith("minsi", highest, position)

    def _steps(self, distance: Index, step: int) -> Index:
        """How many steps start within a distance, which may be negative."""
        arith = self._builder.arith
        return arith("divsi", arith("addi", arith("maxsi", distance, 0), step - 1), step)

    def _gather(self, node: Node, source: Value) -> Value:
        axis = _natural(node, "axis", 0)
        constant = self._program.constants.get(node.inputs[1])
        if constant is not None and constant.shape == ():
            return self._builder.extract_slice(source, axis, int(constant.array), 1, 1, drop_axis=True)
        indices = self.tensor(node.inputs[1])
        require(indices.rank == 1, "indices of another rank")
        body = [f"%i{loop} = linalg.index {loop} : index" for loop in range(source.rank)]
        body[axis] = f"%i{axis} = arith.index_cast %a0 : {indices.element} to index"
        position = listed(f"%i{loop}" for loop in range(source.rank))
        body.append(f"%r0 = tensor.extract {source.name}[{position}] : {source.type}")
        empty = self._builder.empty(source.element, (*source.dims[:axis], *indices.dims, *source.dims[axis + 1 :]))
        return self._builder.generic([indices], [[f"d{axis}"]], [empty], body)[0]

    def _pad(self, node: Node, source: Value) -> Value:
        require(len(node.inputs) in (2, 3) and not node.attributes, "another kind of pad")
        amounts = self._constant(node.inputs[1])
        require(source.rank > 0 and amounts.shape == (2 * source.rank,) and amounts.min() >= 0, "another kind of pad")
        low, high = amounts.reshape(2, source.rank).tolist()
        given = self._constant(node.inputs[2]) if len(node.inputs) == 3 else np.zeros(())
        require(given.size == 1, "another kind of pad")
        fill = self._builder.scalar(given.item(), source.element)
        dims = [self._builder.arith("addi", dim, low[axis] + high[axis]) for axis, dim in enumerate(source.dims)]
        arguments = listed(f"%i{axis}: index" for axis in range(source.rank))
        region = f"{{\n^bb0({arguments}):\n  tensor.yield {fill} : {source.element}\n}}"
        operation = f"tensor.pad {source.name} low{low} high{high} {region} : {source.type} to"
        return self._builder.emit_tensor(operation, source.element, dims)

    def _concat(self, node: Node, source: Value) -> Value:
        axis = _natural(node, "axis", 0)
        parts = [self.tensor(name) for name in node.inputs]
        dims = [most_static(extents) for extents in zip(*(part.dims for part in parts), strict=True)]
        dims[axis] = source.dims[axis]
        for part in parts[1:]:
            dims[axis] = self._builder.arith("addi", dims[axis], part.dims[axis])
        names = listed(part.name for part in parts)
        types = listed(part.type for part in parts)
        return self._builder.emit_tensor(f"tensor.concat dim({axis}) {names} : ({types}) ->", source.element, dims)

    def _transpose(self, node: Node, source: Value) -> Value:
        order = _one_for_each_axis(node, "perm", tuple(reversed(range(source.rank))))
        require(sorted(order) == list(range(source.rank)), "a negative perm")
        indexing = [f"d{order.index(axis)}" for axis in range(source.rank)]
        empty = self._builder.empty(source.element, [source.dims[axis] for axis in order])
        return self._builder.generic([source], [indexing], [empty], [])[0]

    def _flatten(self, node: Node, source: Value) -> Value:
        split = _natural(node, "axis", 1)
        require(0 < split < source.rank, "a flattening that adds an axis")
        dims = [self._product(source.dims[:split]), self._product(source.dims[split:])]
        groups = [list(range(split)), list(range(split, source.rank))]
        operation = f"tensor.collapse_shape {source.name} {groups} : {source.type} into"
        return self._builder.emit_tensor(operation, source.element, dims)

    def _product(self, dims: Sequence[Index]) -> Index:
        product: Index = 1
        for dim in dims:
            product = self._builder.arith("muli", dim, product)
        return product

    def _reduce(self, node: Node, source: Value) -> Value:
        require(len(node.inputs) == 2 and node.attributes == {"keepdims": 0}, "another kind of reduction")
        axes = self._constant(node.inputs[1])
        require(axes.shape == (1,) and axes.item() >= 0, "another kind of reduction")
        axis = axes.item()
        element = source.element
        reduction = "Add" if node.op == "ReduceSum" else "Max"
        dims = source.dims[:axis] + source.dims[axis + 1 :]
        start = self._builder.filled(element, dims, identity_of(reduction, element))
        body = [f"%r0 = arith.{BINARY[reduction].on(element)} %a0, %o0 : {element}"]
        return self._builder.generic([source], [loops(source.rank)], [start], body, reduced_axis=axis)[0]

    def _cast(self, node: Node, source: Value) -> Value:
        element = self._element(node.outputs[0])
        require(element != source.element, "a cast to the same type")
        return self._builder.converted(source, element)

    def _dequantize(self, node: Node, source: Value) -> Value:
        given_scale = self._constant(node.inputs[1])
        given_zero = self._constant(node.inputs[2]) if len(node.inputs) == 3 else np.zeros(())
        is_per_tensor = given_scale.shape == given_zero.shape == ()
        require(source.element == "i8" and is_per_tensor, "another kind of dequantization")
        scale = self._builder.scalar(given_scale.item(), "f32")
        zero = self._builder.scalar(given_zero.item(), "f32")
        body = [
            "%f = arith.sitofp %a0 : i8 to f32",
            f"%s = arith.subf %f, {zero} : f32",
            f"%r0 = arith.mulf %s, {scale} : f32",
        ]
        return self._builder.mapped(source, "f32", body)

    def _conv(self, node: Node, source: Value) -> Value:
        weights = self.tensor(node.inputs[1])
        is_plain = len(node.inputs) == 2 and set(node.attributes) <= {"strides"}
        require(is_plain and source.rank == 4 and source.element == "f32", "another kind of convolution")
        strides = _one_for_each_axis(node, "strides", (1, 1))
        arith = self._builder.arith
        dims = [source.dims[0], weights.dims[0]]
        for axis, stride in enumerate(strides, 2):
            span = arith("subi", source.dims[axis], weights.dims[axis])
            dims.append(arith("addi", arith("divsi", span, stride), 1))
        start = self._builder.filled("f32", dims, 0)
        attributes = f"{{strides = dense<{list(strides)}> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}}"
        operands = f"ins({names_and_types([source, weights])}) outs({names_and_types([start])})"
        return self._builder.emit_tensor(f"linalg.conv_2d_nchw_fchw {attributes}\n    {operands} ->", "f32", dims)


_WRITERS = {
    "Slice": Writer._slice,
    "Gather": Writer._gather,
    "Pad": Writer._pad,
    "Concat": Writer._concat,
    "Transpose": Writer._transpose,
    "Flatten": Writer._flatten,
    "ReduceSum": Writer._reduce,
    "ReduceMax": Writer._reduce,
    "Cast": Writer._cast,
    "DequantizeLinear": Writer._dequantize,
    "Conv": Writer._conv,
}
