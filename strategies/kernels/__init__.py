"""Strategies for tile kernels, their mask predicates and their loop bounds."""

from .cases import LoopBounds, MaskPredicate, kernel_cases, loop_bounds, mask_kernel_cases, mask_predicates

__all__ = ["LoopBounds", "MaskPredicate", "kernel_cases", "loop_bounds", "mask_kernel_cases", "mask_predicates"]
