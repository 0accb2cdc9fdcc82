"""A result against the shape that ONNX Runtime has inferred for it. The driver imports this too."""

from __future__ import annotations

from typing import Any

import numpy as np


def contradicts(dims: list[int | str | None], result: Any) -> bool:
    """A session gives no dimensions for a scalar, nor for an unknown rank."""
    if not dims or not isinstance(result, np.ndarray):
        return False
    if len(dims) != result.ndim:
        return True
    return any(isinstance(dim, int) and dim != extent for dim, extent in zip(dims, result.shape))
