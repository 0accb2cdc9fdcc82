"""NNSmith 0.1.0 as a worker's adapter, so that a crash costs it only a fork, as it does us.

A model is a pickled graph and the seed of its weights and inputs. NNSmith makes and judges it with its own defaults.
"""

import functools
import logging
import os
import pickle
import warnings
from collections.abc import Callable
from typing import Any

import onnx
import onnxruntime
import torch
from multipledispatch import dispatch
from nnsmith.abstract.extension import activate_ext
from nnsmith.abstract.op import Constant, Input, Placeholder
from nnsmith.backends.factory import BackendFactory
from nnsmith.gir import GraphIR, InstExpr
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import BugReport, Model, Symptom, TestCase
from nnsmith.materialize.torch import TorchModel
from nnsmith.narrow_spec import auto_opset
from nnsmith.util import set_seed

from .answers import Refused, Unsupported
from .calls.torch import compile_with_inductor
from .calls.torch_errors import answer_for

_IS_ORT = os.environ["NNSMITH_SYSTEM"] == "ort"
_MODEL = Model.init("onnx" if _IS_ORT else "torch", backend_target="cpu")


class _Compiler(BackendFactory):
    """NNSmith's release has no such back end. Like that in its repository, it has static shapes and no gradients."""

    system_name = "torch.compile"

    @dispatch(TorchModel)
    def make_backend(self, model: TorchModel) -> Callable[[dict[str, Any]], dict[str, Any]]:
        net = model.torch_model.eval()
        steps = [(function, operands, results) for function, operands, results, _ in net.instructions]
        outputs = list(net.output_like)

        def forward(values: dict[str, Any]) -> list[Any]:
            for function, operands, results in steps:
                returned = function(*[values[name] for name in operands])
                values = {**values, **dict(zip(results, returned if isinstance(returned, list) else [returned]))}  # noqa: B905
            return [values[name] for name in outputs]

        @torch.no_grad()
        def run(arrays: dict[str, Any]) -> dict[str, Any]:
            torch._dynamo.reset()
            compiled = compile_with_inductor(forward, {}, dynamic=False)
            try:
                results = compiled({name: torch.from_numpy(array) for name, array in arrays.items()})
            except Exception as error:
                raise answer_for(error) from None
            return {name: x.detach().resolve_conj().numpy() for name, x in zip(outputs, results, strict=True)}

        return run


_FACTORY = BackendFactory.init("onnxruntime") if _IS_ORT else _Compiler()


def describe() -> dict[str, str]:
    logging.disable()
    warnings.simplefilter("ignore")
    _MODEL.add_seed_setter()
    # NNSmith 0.1.0 is older than these releases.
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    onnx._serialize = lambda model: model.SerializeToString()
    if _IS_ORT:
        return {"release": onnxruntime.__version__}
    from . import torch as own_adapter  # It gets our linker, cache and warm process.

    return {"release": own_adapter.describe()["release"]}


def warm() -> None:
    if not _IS_ORT:
        from . import torch as own_adapter

        own_adapter.warm()


@functools.cache
def _operators() -> list[Any]:
    """NNSmith tries each with each type, once, and keeps the answers. That would take hours with a compiler."""
    operators = auto_opset(_MODEL, _FACTORY if _IS_ORT else None)
    activate_ext(opset=operators, factory=_FACTORY)
    return operators


def _generate(seed: int, nodes: int) -> bytes:
    operators = _operators()
    set_seed(seed)
    try:
        return pickle.dumps(
            model_gen(operators, "symbolic-cinit", nodes, seed, max_elem_per_tensor=2**16).make_concrete()
        )
    except Exception as error:
        raise Unsupported(f"NNSmith could not make a graph ({type(error).__name__})") from None


def _is_right(graph: bytes, seed: int) -> bool:
    set_seed(seed)
    try:
        model = _MODEL.from_gir(pickle.loads(graph))
        model.refine_weights()
        case = TestCase(model, model.make_oracle())
    except Exception as error:
        raise Unsupported(f"NNSmith could not make a model ({type(error).__name__})") from None
    report = _FACTORY.verify_testcase(case)
    if report is None or report.symptom is Symptom.INCONSISTENCY:
        return report is None
    error = report.log.strip().splitlines()[-1]
    raised = error.partition(":")[0].rpartition(".")[2]  # NNSmith keeps only the traceback's text.
    if raised == Unsupported.__name__ or (_lacks_kernel(report) and not _is_optimizer_s_fault(case)):
        raise Unsupported(error)
    raise Refused(error)


def _lacks_kernel(report: BugReport | None) -> bool:
    return report is not None and "NOT_IMPLEMENTED" in (report.log or "")


def _is_optimizer_s_fault(case: TestCase) -> bool:
    """A kernel that only the optimized model needs is a defect, as it is in our runs."""
    return _IS_ORT and not _lacks_kernel(BackendFactory.init("onnxruntime", optmax=False).verify_testcase(case))


def _nodes(graph: GraphIR) -> list[Any]:
    return [node for node in graph.insts if not isinstance(node.iexpr.op, Input | Constant)]


def _without(graph: GraphIR, removed: Any) -> GraphIR:
    """Inputs take the place of its results."""
    kept = [node for node in _nodes(graph) if node is not removed]
    constants = {node.retval(): node.iexpr.op for node in graph.insts if isinstance(node.iexpr.op, Constant)}
    smaller, names = GraphIR(), {}
    for node in kept:
        for name in node.iexpr.args:
            if name not in names:
                source = constants.get(name) or Placeholder(graph.vars[name]).to_input()
                names[name] = smaller.add_inst(InstExpr(source, [])).retval()
        added = smaller.add_inst(InstExpr(node.iexpr.op, [names[name] for name in node.iexpr.args]))
        names.update(zip(node.retvals(), added.retvals(), strict=True))
    return smaller


def _parts(graph: bytes) -> dict[str, Any]:
    """Its operators, and the graphs that have one node fewer."""
    whole = pickle.loads(graph)
    nodes = _nodes(whole)
    smaller = [pickle.dumps(_without(whole, node)) for node in nodes] if len(nodes) > 1 else []
    return {"operators": sorted({type(node.iexpr.op).__name__ for node in nodes}), "smaller": smaller}


def load(task: str, build: object) -> Callable[[list[Any]], Any]:
    function = {"generate": _generate, "is_right": _is_right, "parts": _parts}[task]
    return lambda arguments: function(*arguments)
