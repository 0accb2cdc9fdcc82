"""What a case of `iree-bounds` is compiled from and for, and whether it is one that IREE must accept."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import onnx.parser

from ....oracles.expectation import Returns
from ....oracles.tensor import Case, evaluate
from ....oracles.tensor.onnx import ONNX, text
from ....oracles.tensor.onnx.schema import program_fault
from ..tensor.options import Choices
from .mlir import Inexpressible, Writer

CHOICES = Choices(
    {
        "entry": ("mlir", "onnx"),
        "backend": ("llvm-cpu", "vulkan", "cuda", "hip"),
        "dims": ("i64", "index"),
        "device": ("", "cuda"),
    }
)
option = CHOICES.of
_FLAGS = {
    "llvm-cpu": ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"],
    "vulkan": ["--iree-hal-target-backends=vulkan-spirv"],
    "cuda": ["--iree-hal-target-backends=cuda", "--iree-cuda-target=sm_80"],
    "hip": ["--iree-hal-target-backends=rocm", "--iree-rocm-target=gfx942"],
}


def is_dynamic(case: Case) -> bool:
    return any(not isinstance(dim, int) for each in case.program.inputs for dim in each.dims or ())


def build(case: Case) -> dict[str, Any]:
    """With no driver, it is only compiled."""
    backend = option(case, "backend")
    driver = {"llvm-cpu": "local-sync", "vulkan": "vulkan", option(case, "device"): "cuda"}.get(backend)
    return {
        "flags": _FLAGS[backend],
        "driver": driver,
        "gpu": driver in ("vulkan", "cuda"),
        "dump": backend == "llvm-cpu" and is_dynamic(case),
    }


def model(case: Case) -> onnx.ModelProto:
    """The importer needs the rank of every value."""
    made, writer = onnx.parser.parse_model(text.render(case.program)), Writer(case)
    outputs = {each.name: each for each in made.graph.output}
    for name in (name for node in case.program.nodes for name in node.outputs):
        code = text.TYPE_CODES[text.value_types(case.program)[name]]
        info = onnx.helper.make_tensor_value_info(
            name, code, [x if isinstance(x, int) else None for x in writer.tensor(name).dims]
        )
        (outputs[name] if name in outputs else made.graph.value_info.add()).CopyFrom(info)
    return made


def _misfit(case: Case, writer: Writer, values: Mapping[str, Any]) -> str | None:
    """What ONNX allows on these values, and the MLIR form does not."""
    for node in case.program.nodes:
        arrays = [values[each] for each in node.inputs if each]
        if node.op == "Gather" and np.any(arrays[1] < 0):
            return "a negative index"
        if node.op == "ReduceMax" and arrays[0].size == 0:
            return "a maximum of nothing"
        if node.op in ("Add", "Sub", "Mul", "Div", "Max", "Min") and all(each in writer.values for each in node.inputs):
            for name, array in zip(node.inputs, arrays, strict=True):
                sizes = zip(
                    writer.values[name].dims[::-1], array.shape[::-1], values[node.outputs[0]].shape[::-1], strict=False
                )
                if any(dim != 1 and own != whole for dim, own, whole in sizes):
                    return "a dynamic dimension is broadcast"
    return None


def fault(case: Case) -> str | None:
    """Why this is not a valid case, if it is not."""
    if problem := program_fault(case.program):
        return problem
    numbers = [case.options.get(name, "0") for name in ("least", "bound")]
    if CHOICES.fault(case) or not all(map(str.isdecimal, numbers)):
        return "an option has no such value"
    evaluations = [evaluate(case.program, feed, ONNX) for feed in case.feeds]
    if not all(isinstance(x.expectation, Returns) and not x.expectation.may_refuse for x in evaluations):
        return "an input set is not plainly valid"
    if any(not isinstance(value, np.ndarray) for each in evaluations for value in each.values.values()):
        return "a result is not exact"
    sizes = [
        size
        for feed in case.feeds
        for x in case.program.inputs
        for dim, size in zip(x.dims or (), feed[x.name].shape, strict=False)
        if not isinstance(dim, int)
    ]
    if "bound" in case.options and not all(int(numbers[0]) <= size <= int(numbers[1]) for size in sizes):
        return "a size is outside its bounds"
    # Vulkan's default profile has 32-bit elements only.
    if option(case, "backend") == "vulkan" and not {
        np.asarray(x).dtype.name for k, x in evaluations[0].values.items() if k not in case.program.constants
    } <= {"float32", "int32"}:
        return "an element type that Vulkan need not have"
    try:
        writer = Writer(case)
        for name in (name for node in case.program.nodes for name in node.outputs):
            writer.tensor(name)
    except Inexpressible as error:
        return f"it has {error}"
    return next(filter(None, (_misfit(case, writer, each.values) for each in evaluations)), None)
