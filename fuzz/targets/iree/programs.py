"""What a case of `iree-bounds` is compiled from and for, and whether it is one that IREE must accept."""

import hashlib
import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import onnx.parser

from ....oracles.expectation import Returns
from ....oracles.tensor import Case, Evaluation, Node, evaluate
from ....oracles.tensor.linalg import LINALG, OPERATORS
from ....oracles.tensor.onnx import text
from ....oracles.tensor.onnx.schema import node_fault
from ....oracles.tensor.onnx.types import TYPE_CODES, value_types
from ....strategies.bounded import dynamic_sizes
from ...worker.calls.iree_messages import Compilation, Function
from ..tensor.options import Choices
from .builder import BINARY, Inexpressible
from .mlir import Writer

CPU_VECTOR_BITS = {"generic": None, "x86-64-v3": 256, "x86-64-v4": 512}
# Each is a session's own flag. The others belong to the process, which could set them only once.
FLAG_SETS = {
    "": [],
    "o3": ["--iree-opt-level=O3"],
    "no-ukernels": ["--iree-llvmcpu-enable-ukernels=none", "--iree-llvmcpu-link-ukernel-bitcode=false"],
    "all-ukernels": ["--iree-llvmcpu-enable-ukernels=all"],
    "global-rewrites": ["--iree-opt-aggressively-propagate-transposes=true", "--iree-opt-outer-dim-concat=true"],
    "img2col": [
        "--iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-preprocessing-convert-conv2d-to-img2col))"
    ],
}
CHOICES = Choices(
    {
        "entry": ("mlir", "onnx"),
        "backend": ("llvm-cpu", "vulkan", "cuda", "hip"),
        "dims": ("i64", "index"),
        "device": ("", "cuda"),
        "tiling": ("default", "off", "on"),
        "cpu": tuple(CPU_VECTOR_BITS),
        "flags": tuple(FLAG_SETS),
    },
    others=("least", "bound", "divisor"),
)
option = CHOICES.of
FUNCTION_NAME = re.compile(r"main_[0-9a-f]{12}")
_FLAGS = {
    "llvm-cpu": ["--iree-hal-target-backends=llvm-cpu"],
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


def _flags(case: Case) -> list[str]:
    backend = option(case, "backend")
    flags = list(_FLAGS[backend])
    if backend == "llvm-cpu":
        flags += [f"--iree-llvmcpu-target-cpu={option(case, 'cpu')}", "--iree-llvmcpu-debug-symbols=false"]
    if option(case, "entry") == "mlir":  # The front ends' dialects, which are then not loaded, slow every pass.
        flags.append("--iree-input-type=none")
    if option(case, "tiling") != "default":
        flags.append(f"--iree-opt-data-tiling={'true' if option(case, 'tiling') == 'on' else 'false'}")
    return flags + FLAG_SETS[option(case, "flags")]


def build(case: Case) -> Compilation:
    """Keeping the LLVM IR costs half as much again, so cases that share a module do so only with the plainest flags."""
    driver = _driver(case)
    is_plain = option(case, "cpu") == "generic" and option(case, "tiling") != "on"
    return Compilation(
        flags=_flags(case),
        driver=driver,
        gpu=driver in ("vulkan", "cuda"),
        keeps_llvm_ir=option(case, "backend") == "llvm-cpu",
        also_if_shared=is_plain,
        model=_digest(model(case).SerializeToString()) if option(case, "entry") == "onnx" else "",
    )


def _digest(source: bytes) -> str:
    return hashlib.blake2b(source, digest_size=6).hexdigest()


def function(case: Case) -> Function:
    """Its name is its own, so that it can share a module."""
    if option(case, "entry") == "onnx":
        return Function(name="main", source=model(case).SerializeToString())
    written = Writer(case).text
    name = f"main_{_digest(written.encode())}"
    return Function(name=name, source=written.replace("@main", f"@{name}", 1))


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
    if problem := CHOICES.fault(case) or _form_fault(case):
        return problem
    least = case.options.get("least", "0")
    bound = case.options.get("bound", "0")
    divisor = case.options.get("divisor", "1")
    if (
        not (least + bound + divisor).isascii()
        or not all(map(str.isdecimal, (least, bound, divisor)))
        or not int(divisor)
    ):
        return "options least, bound and divisor must be whole numbers, and the last positive"
    for name, dtype in value_types(case.program).items():
        if dtype == "string":
            return f"{name} holds strings, which IREE's tensors cannot"
    evaluations = [evaluate(case.program, feed, LINALG) for feed in case.feeds]
    if not all(map(_is_plainly_valid, evaluations)):
        return "an input set is not plainly valid"
    if not all(isinstance(value, np.ndarray) for evaluation in evaluations for value in evaluation.values.values()):
        return "a result is not exact"
    if "bound" in case.options and not all(int(least) <= size <= int(bound) for size in dynamic_sizes(case)):
        return "a size is outside its bounds"
    if any(size % int(divisor) for size in dynamic_sizes(case)):
        return "a size is no multiple of the divisor"
    if option(case, "backend") == "vulkan" and not suits_vulkan(case):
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


def is_onnx(case: Case) -> bool:
    return not any(node.op in OPERATORS for node in case.program.nodes)


def _form_fault(case: Case) -> str | None:
    if option(case, "entry") == "onnx" and not is_onnx(case):
        return "an operator that ONNX lacks"
    types = value_types(case.program)
    for node in case.program.nodes:
        if node.op not in OPERATORS:
            if problem := node_fault(node, case.program.opset, types):
                return problem
            continue
        try:
            inspect.signature(OPERATORS[node.op].meaning).bind(None, *node.inputs, **node.attributes)
        except TypeError as error:
            return f"{node.op} has other operands or attributes ({error})"
        if len(node.outputs) != 1 or "" in (*node.inputs, *node.outputs):
            return f"{node.op} has one result, and omits no operand"
    return None


def suits_vulkan(case: Case) -> bool:
    types = value_types(case.program)
    is_whole_bytes = not any("bits" in node.attributes for node in case.program.nodes)
    return is_whole_bytes and {types[name] for name in types.keys() - case.program.constants.keys()} <= _VULKAN_DTYPES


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
