"""What our machines need of a compiled kernel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .triton_types import Code


def code_of(stages: Mapping[str, Any], metadata: Mapping[str, Any]) -> Code:
    """`stages` has the result of each that has run."""
    target = metadata["target"]
    threads = target.warp_size * metadata["num_warps"]
    code = Code(ptx=stages.get("ptx", ""), shared=metadata.get("shared", 0), threads=threads)
    if target.backend == "hip" and "llir" in stages:
        code["llir"] = stages["llir"]
    if metadata.get("global_scratch_size"):
        code["scratch"] = metadata["global_scratch_size"]
    if metadata.get("tensordesc_meta"):
        code["tensor_maps"] = metadata["tensordesc_meta"]
    return code
