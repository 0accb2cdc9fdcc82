"""One-node programs: a generator's calls, merged into one program and its input sets."""

from collections.abc import Sequence

from hypothesis import strategies as st

from ...oracles.tensor.case import Case, Dims, Input, Node, Program, Shape, Tensor
from ...oracles.tensor.onnx import ONNX
from ...oracles.tensor.onnx.schema import OPSETS, signature, versions
from ..chooser import Chooser, chosen
from .draft import GENERATORS, Draft, Operands


def operator_cases(ops: Sequence[str] | None = None, *, max_opset: int = OPSETS[-1]) -> st.SearchStrategy[Case]:
    """One node of one of `ops` (default: all that have a generator), with up to 8 input sets.

    Each input set is valid or breaks one rule. Operands are run-time inputs, initializers or attributes, and shapes
    are static, symbolic or undeclared. Shrinks towards one input set of small run-time inputs with static shapes.
    """
    if unknown := set(ops or ()) - set(GENERATORS):
        raise ValueError(f"no generator for {min(unknown)!r}: choose from {', '.join(sorted(GENERATORS))}")
    newest = min(max_opset, OPSETS[-1])
    available = [op for op in ops or GENERATORS if versions(op, newest)]
    if not available:
        raise ValueError(f"none of these operators exists in opsets {OPSETS.start} to {max_opset}")

    # An operator with more rules has more ways of being wrong, and gets more cases.
    weighted = [op for op in available for _ in range(3 + len(ONNX.operators[op].rules))]

    def generate(choose: Chooser) -> Case:
        op = choose.steered("operator", weighted)
        opset = choose.pick(versions(op, newest))
        with choose.part(op):
            calls = list(GENERATORS[op](Draft(choose, op, opset, feeds=choose.pick((1, 1, 1, 8)))))
        return _merge(choose, op, opset, calls)

    return chosen(generate)


def _merge(choose: Chooser, op: str, opset: int, calls: list[Operands]) -> Case:
    def program_of(call: Operands) -> object:
        return call.attributes, call.outputs, [None if each is None else each.dtype.kind for each in call.inputs]

    first = calls[0]
    calls = [call for call in calls if program_of(call) == program_of(first)]
    formal = signature(op, opset).inputs
    style = choose.pick(("static", "static", "symbolic", "undeclared"))
    form = choose.pick(("inputs", "inputs", "parameters", "mixed"))
    names, inputs, constants = [], [], {}
    feeds: list[dict[str, Tensor]] = [{} for _ in calls]
    for position, operand in enumerate(first.inputs):
        if operand is None:
            names.append("")
            continue
        name = formal[position].name.lower() if len(formal) >= len(first.inputs) else f"x{position}"
        names.append(name)
        tensors = [Tensor(array) for call in calls if (array := call.inputs[position]) is not None]
        constant = position > 0 if form == "parameters" else form == "mixed" and choose.one_in(2)
        if constant and len(set(tensors)) == 1:
            constants[name] = tensors[0]
            continue
        inputs.append(Input(name, tensors[0].dtype, declare(name, [tensor.shape for tensor in tensors], style)))
        for feed, tensor in zip(feeds, tensors, strict=True):
            feed[name] = tensor
    outputs = ("out",) if first.outputs == 1 else tuple(f"out{index}" for index in range(first.outputs))
    node = Node(op, tuple(names), outputs, first.attributes)
    return Case(Program(opset, tuple(inputs), constants, (node,), outputs), tuple(feeds))


def declare(name: str, shapes: Sequence[Shape], style: str) -> Dims | None:
    """Dimensions that all of `shapes` satisfy, as static as they allow unless `style` says otherwise."""
    if style == "undeclared" or len({len(shape) for shape in shapes}) > 1:
        return None
    return tuple(
        extents[0] if style == "static" and len(set(extents)) == 1 else f"{name}_{axis}"
        for axis, extents in enumerate(zip(*shapes, strict=True))
    )
