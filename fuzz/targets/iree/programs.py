"""What a case of `iree-bounds` is compiled from and for, and whether it is one that IREE must accept."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx
import onnx.parser

from ....oracles.expectation import Returns
from ....oracles.tensor import Case, Evaluation, Node, evaluate
from ....oracles.tensor.onnx import ONNX, text
from ....oracles.tensor.onnx.schema import program_fault
from ....oracles.tensor.onnx.types import TYPE_CODES, value_types
from ...worker.calls.iree_messages import Compilation
from ..tensor.options import Choices
from .builder import Inexpressible
from .mlir import BINARY, Writer

CHOICES = Choices(
    {
        "entry": ("mlir", "onnx"),
        "backend": ("llvm-cpu", "vulkan", "cuda", "hip"),
        "dims": ("i64", "index"),
        "device": ("", "cuda"),
    },
    others=("least", "bound"),
)
option = CHOICES.of
_FLAGS = {
    "llvm-cpu": ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"],
    "vulkan": ["--iree-hal-target-backends=vulkan-spirv"],
    "cuda": ["--iree-hal-target-backends=cuda", "--iree-cuda-target=sm_80"],
    "hip": ["--iree-hal-target-backends=rocm", "--iree-rocm-target=gfx942"],
}
_VULKAN_DTYPES = {"float32", "int32"}  # Its default profile has 32-bit elements only.


def is_dynamic(case: Case) -> bool:
    return any(not isinstance(dim, int) for declared in case.program.inputs for dim in declared.dims or ())


def _driver(case: Case) -> str | None:
    match option(case, "backend"):
        case "llvm-cpu":
            return "local-sync"
        case "vulkan":
            return "vulkan"
        case "cuda" if option(case, "device") == "cuda":
            return "cuda"
        case _:
            return None


def build(case: Case) -> Compilation:
    backend = option(case, "backend")
    driver = _driver(case)
    return Compilation(
        flags=_FLAGS[backend],
        driver=driver,
        gpu=driver in ("vulkan", "cuda"),
        keeps_llvm_ir=backend == "llvm-cpu" and is_dynamic(case),
    )


def _computed(case: Case) -> list[str]:
    return [name for node in case.program.nodes for name in node.outputs]


def model(case: Case) -> onnx.ModelProto:
    """The importer needs the rank of every value."""
    parsed = onnx.parser.parse_model(text.render(case.program))
    writer = Writer(case)
    dtypes = value_types(case.program)
    outputs = {output.name: output for output in parsed.graph.output}
    for name in _computed(case):
        shape = [dim if isinstance(dim, int) else None for dim in writer.tensor(name).dims]
        declaration = outputs[name] if name in outputs else parsed.graph.value_info.add()
        declaration.CopyFrom(onnx.helper.make_tensor_value_info(name, TYPE_CODES[dtypes[name]], shape))
    return parsed


def fault(case: Case) -> str | None:
    """Why this is not a valid case, if it is not."""
    if problem := program_fault(case.program) or CHOICES.fault(case):
        return problem
    least = case.options.get("least", "0")
    bound = case.options.get("bound", "0")
    if not least.isdecimal() or not bound.isdecimal():
        return "options least and bound must be whole numbers"
    for name, dtype in value_types(case.program).items():
        if dtype == "string":
            return f"{name} holds strings, which IREE's tensors cannot"
    evaluations = [evaluate(case.program, feed, ONNX) for feed in case.feeds]
    if not all(map(_is_plainly_valid, evaluations)):
        return "an input set is not plainly valid"
    if not all(isinstance(value, np.ndarray) for evaluation in evaluations for value in evaluation.values.values()):
        return "a result is not exact"
    if "bound" in case.options and not all(int(least) <= size <= int(bound) for size in _dynamic_sizes(case)):
        return "a size is outside its bounds"
    if option(case, "backend") == "vulkan" and not _run_time_dtypes(case) <= _VULKAN_DTYPES:
        return "an element type that Vulkan need not have"
    try:
        writer = Writer(case)
        for name in _computed(case):
            writer.tensor(name)
    except Inexpressible as error:
        return f"it has {error}"
    for evaluation in evaluations:
        for node in case.program.nodes:
            if problem := _misfit(node, writer, evaluation.values):
                return problem
    return None


def _is_plainly_valid(evaluation: Evaluation) -> bool:
    return isinstance(evaluation.expectation, Returns) and not evaluation.expectation.may_refuse


def _dynamic_sizes(case: Case) -> Iterator[int]:
    for feed in case.feeds:
        for declared in case.program.inputs:
            for dim, size in zip(declared.dims or (), feed[declared.name].shape, strict=False):
                if not isinstance(dim, int):
                    yield size


def _run_time_dtypes(case: Case) -> set[str]:
    return {dtype for name, dtype in value_types(case.program).items() if name not in case.program.constants}


def _misfit(node: Node, writer: Writer, values: Mapping[str, Any]) -> str | None:
    """What ONNX allows on these values, and the MLIR form does not."""
    if node.op == "Gather" and np.any(values[node.inputs[1]] < 0):
        return "a negative index"
    if node.op == "ReduceMax" and values[node.inputs[0]].size == 0:
        return "a maximum of nothing"
    if node.op in BINARY and all(name in writer.values for name in node.inputs):
        result_shape = values[node.outputs[0]].shape
        for name in node.inputs:
            from_last = zip(writer.values[name].dims[::-1], values[name].shape[::-1], result_shape[::-1], strict=False)
            if any(dim != 1 and size != result_size for dim, size, result_size in from_last):
                return "a dynamic dimension is broadcast"
    return None
