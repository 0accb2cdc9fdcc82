"""One run of NNSmith on ONNX Runtime, in its own environment. Loaded as a worker adapter, for the same breakpoints.

Its start-up is not counted, its crash isolation is off, and it has one thread.
"""

import functools
import hashlib
import json
import logging
import re
import time
from pathlib import Path
from typing import Any

import numpy as np

from .breakpoints import Breakpoints, mapped


class _Spent(BaseException):
    pass


def _cause(log: str, graph: str) -> str:
    if "NOT_IMPLEMENTED" in log:
        return "a missing kernel"
    if "Not equal to tolerance" in log:
        return "values differ, with float16" if "float16" in graph else "values differ, without float16"
    return re.sub(r"\d+", "N", log.strip().splitlines()[-1])[:160]


def main(_control: int, _driver: int, arguments: list[str]) -> None:
    import onnx
    import onnxruntime  # noqa: F401 (the library must be loaded before it is armed)
    import torch
    from hydra import compose, initialize_config_module
    from nnsmith.cli.fuzz import FuzzingLoop

    scan, folder, nodes, seed, seconds = arguments
    # NNSmith 0.1.0 is older than these releases.
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    onnx._serialize = lambda model: model.SerializeToString()
    breakpoints = Breakpoints(mapped("onnxruntime_pybind11_state"), np.load(scan))
    logging.disable()
    with initialize_config_module("nnsmith.config", version_base=None):
        settings = [f"mgen.max_nodes={nodes}", f"fuzz.seed={seed}", f"fuzz.root={folder}/reports"]
        loop = FuzzingLoop(compose("main", ["model.type=onnx", "backend.type=onnxruntime", *settings]))
    models, judge, start = set(), loop.validate_and_report, time.process_time()
    timeline, reports = [(0.0, 0)], []

    def counted(case: Any) -> bool:
        models.add(hashlib.sha256(case.model.native_model.SerializeToString()).digest())
        result, news = judge(case), breakpoints.newly_hit()
        if not result:
            log = next(Path(folder).glob(f"reports/*-{loop.status.n_bugs - 1}/err.log")).read_text()
            ir = case.model.torch_model.ir
            graph = ir.pretty() + " ".join(f"{name}: {each.dtype.name}" for name, each in ir.vars.items())
            reports.append({"cause": _cause(log, graph), "graph": graph, "log": log[-700:]})
        if news is not None:
            timeline.append((round(time.process_time() - start, 2), timeline[-1][1] + len(news)))
        if time.process_time() - start >= float(seconds):
            raise _Spent
        return result

    loop.validate_and_report = counted
    try:
        loop.run()
    except _Spent:
        result = {"cpu_seconds": time.process_time() - start, "cases": len(models), "executions": len(models)}
        result |= {"blocks": timeline[-1][1], "timeline": timeline, "reports": reports}
        Path(folder, "result.json").write_text(json.dumps(result))
