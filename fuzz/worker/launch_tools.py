"""The tools that scripts measure their kernels with: cuBLAS, the profiler and plots. None needs a GPU or a screen."""

from __future__ import annotations

import importlib
import os
import sys
import types
from typing import Any

from .launch_imports import after_import
from .launch_state import STATE

_NO_PROFILE = "fencepost: there is no profile, since no GPU ran"


class _Cublas:
    """Triton's own binding, and its twin for hipBLAS. It takes the right operand transposed."""

    def __init__(self, workspace: object) -> None:
        pass

    def matmul(self, left: Any, right: Any, out: Any) -> None:
        from . import launch_products, launch_torch

        launch_products.multiply_into(out, left, right.T, launch_torch.allocation_of, is_seen=STATE.may_put_off())

    def gemm(self, left: Any, right: Any, added: Any, out: Any, alpha: float, beta: float) -> None:
        out.copy_(alpha * (left.float() @ right.float().T) + beta * added.float())


def _without_profile(profiler: Any) -> None:
    """Outside a session, Proton's scopes do nothing. Its viewer would then find no file."""
    viewer = types.ModuleType("triton.profiler.viewer")
    vars(viewer).update(
        parse=lambda metrics, *args, **kwargs: (None, metrics),
        print_tree=lambda *args, **kwargs: print(_NO_PROFILE),
    )
    profiler.viewer = viewer
    sys.modules[viewer.__name__] = viewer
    module = sys.modules["triton.profiler.profile"]
    for name in ("start", "activate", "deactivate", "finalize"):
        for holder in (profiler, module):
            setattr(holder, name, lambda *args, **kwargs: 0)


def install() -> None:
    os.environ["MPLBACKEND"] = "agg"
    nvidia = importlib.import_module("triton._C.libtriton").nvidia
    if hasattr(nvidia, "cublas"):
        nvidia.cublas.CublasLt = _Cublas
    amd = getattr(importlib.import_module("triton._C.libtriton"), "amd", None)
    if amd and hasattr(amd, "hipblas"):
        amd.hipblas.HipblasLt = _Cublas
    after_import("triton.profiler", _without_profile)
