"""The real ONNX Runtime, but a session with certain settings loads a slightly different graph.

PLANTED_FAULT names the faults, separated by spaces.
"""

import ctypes
import importlib
import os
import sys
from pathlib import Path

import onnx

sys.path = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
del sys.modules[__name__]
real = importlib.import_module("onnxruntime")
FAULTS = os.environ["PLANTED_FAULT"].split()
honest_open = real.InferenceSession.__init__
honest_run = real.InferenceSession.run
honest_add = real.SessionOptions.add_initializer


def exchange(graph, op, other):
    for node in graph.node:
        if node.op_type == op:
            node.op_type = other


def scale_results(graph, op, factor):
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == op:
            result = node.output[0]
            node.output[0] = f"{result}_right"
            steps = [
                onnx.helper.make_node("Constant", [], [f"{result}_float"], value_float=factor),
                onnx.helper.make_node("CastLike", [f"{result}_float", node.output[0]], [f"{result}_factor"]),
                onnx.helper.make_node("Mul", [node.output[0], f"{result}_factor"], [result]),
            ]
            for step in reversed(steps):
                graph.node.insert(index + 1, step)


def overwrite_operands(graph, op):
    """It works in place, though later nodes still need its operand."""
    overwritten = {}
    for node in graph.node:
        node.input[:] = [overwritten.get(name, name) for name in node.input]
        if node.op_type == op:
            overwritten[node.input[0]] = node.output[0]


def open_session(self, model, options, *arguments, **settings):
    proto = onnx.load_from_string(model)
    is_optimized = options.graph_optimization_level != real.GraphOptimizationLevel.ORT_DISABLE_ALL
    is_fused = is_optimized and not {"GeluFusionL1", "GeluFusion"} & set(settings.get("disabled_optimizers") or ())
    if "node" in FAULTS:
        scale_results(proto.graph, "Exp", 1.001)
    if "fusion" in FAULTS and is_fused:
        scale_results(proto.graph, "Erf", 1.01)
    if "parallel" in FAULTS and options.execution_mode == real.ExecutionMode.ORT_PARALLEL:
        exchange(proto.graph, "Sub", "Add")
    if "reuse" in FAULTS and options.enable_mem_reuse:
        overwrite_operands(proto.graph, "Sigmoid")
    honest_open(self, proto.SerializeToString(), options, *arguments, **settings)
    self.has_state = "state" in FAULTS and any(node.op_type == "Reciprocal" for node in proto.graph.node)
    self.runs = 0


def run(self, *arguments):
    """Each run leaves something behind for the next."""
    results = honest_run(self, *arguments)
    if self.has_state:
        results[-1] = results[-1] + self.runs
    self.runs += 1
    return results


def add_initializer(self, name, value):
    if "initializer" in FAULTS and value.shape() == [5]:
        ctypes.string_at(value.data_ptr(), value.numpy().nbytes + 1)
    honest_add(self, name, value)


real.InferenceSession.__init__ = open_session
real.InferenceSession.run = run
real.SessionOptions.add_initializer = add_initializer
