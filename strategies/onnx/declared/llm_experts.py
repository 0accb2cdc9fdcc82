"""Mixtures of experts, and their routers."""

import math
from typing import Any, NamedTuple

from ...roles import Choice, Data, Flag, Scalar
from ..calls import Call, Context, declare
from .contrib_quantized import SCALES

_ACTIVATIONS = ("swiglu", "relu", "gelu", "silu", "identity")
_BYTES = (0, 1, 0x18, 0x7F, 0x80, 0xA5, 0xFF)


class _Layout(NamedTuple):
    quantization: str
    bits: int
    block: int
    prepacked: int
    scale_type: str | None = None  # if it is not the input's


_SHARED_LAYOUTS = (
    _Layout("int", 3, 32, 0),
    _Layout("int", 4, 32, 1),
    _Layout("int", 2, 64, 1),
    _Layout("nvfp4", 4, 16, 1, "float8_e4m3fn"),
    _Layout("fp4", 4, 32, 1, "float8_e8m0fnu"),
)


def _mixture(c: Context, experts: int, hidden: int, inner: int, activation: str) -> dict[str, Any]:
    """All but the weights. SwiGLU has its gates interleaved with its values, in a first layer of twice the width."""
    tokens = c.pick(((c.extent(),), (c.integer(1, 2), c.integer(1, 3))))
    is_gated = activation == "swiglu"
    return {
        "input": Data((*tokens, hidden)),
        "router_probs": Data((math.prod(tokens), experts), (1.0, 0.5, 0.25, 2.0)),
        "router_weights": c.optional(Data((math.prod(tokens), experts), SCALES)),
        "fc1_experts_bias": c.optional(Data((experts, 2 * inner if is_gated else inner))),
        "fc2_experts_bias": c.optional(Data((experts, hidden))),
        "k": c.integer(1, experts),
        "activation_type": Choice(_ACTIVATIONS, activation),
        "swiglu_fusion": Choice((0, 1, 2), int(is_gated)),
        "swiglu_limit": c.optional(Scalar()),
        "activation_alpha": c.optional(Scalar()),
        "activation_beta": c.optional(Scalar()),
        "normalize_routing_weights": Flag(),
    }


@declare("contrib-MoE")
def mixture_of_experts(c: Context) -> Call:
    experts, hidden, inner = c.shape(3)
    activation = c.pick(_ACTIVATIONS)
    return Call(
        fc1_experts_weights=Data((experts, 2 * inner if activation == "swiglu" else inner, hidden)),
        fc2_experts_weights=Data((experts, hidden, inner)),
        **_mixture(c, experts, hidden, inner, activation),
    )


@declare("contrib-QMoE")
def quantized_mixture_of_experts(c: Context) -> Call:
    """Each row of weights has one scale, or one for each block."""
    if c.dtype() == "bfloat16" or (c.has("accuracy_level") and c.one_in(4)):
        return _in_shared_layout(c)
    experts, bits, block = c.integer(1, 3), c.pick((4, 8, 2)), c.pick((0, 16, 32))
    hidden, inner = ((block or 4) * c.integer(1, 3) for _ in range(2))
    has_zero_points, layers = c.one_in(2), {}
    for name, rows, depth in (("fc1", 2 * inner, hidden), ("fc2", hidden, inner)):
        *leading, last = (experts, rows, depth // block) if block else (experts, rows)
        layers[f"{name}_experts_weights"] = Data((experts, rows, depth * bits // 8), _BYTES, dtype="uint8")
        layers[f"{name}_scales"] = Data((*leading, last), SCALES, dtype=c.dtype())
        layers[f"{name}_zero_points"] = c.when(has_zero_points, Data((*leading, math.ceil(last * bits / 8)), _BYTES))
    return Call(
        expert_weight_bits=Choice((2, 3, 4, 8), bits),
        block_size=c.when(block, block),
        accuracy_level=c.optional(Choice((0, 1, 4))),
        **layers,
        **_mixture(c, experts, hidden, inner, "swiglu"),
    )


def _in_shared_layout(c: Context) -> Call:
    """Weights as the CUDA kernel stores them, which another CPU kernel reads in place."""
    layouts = [layout for layout in _SHARED_LAYOUTS if layout.bits != 3 or c.dtype() != "float32"]
    quantization, bits, block, prepacked, scale_type = c.pick(layouts)
    experts, is_float, layers = c.integer(1, 2), quantization != "int", {}
    hidden = inner = 64 if prepacked and not is_float else 32
    for name, rows, depth in (("fc1", 2 * inner, hidden), ("fc2", hidden, inner)):
        shape = (experts, depth, rows * bits // 8) if prepacked else (experts, rows, depth * bits // 8)
        layers[f"{name}_experts_weights"] = Data(shape, _BYTES, dtype="uint8")
        layers[f"{name}_scales"] = Data((experts, rows, depth // block), SCALES, dtype=scale_type or c.dtype())
        layers[f"{name}_global_scale"] = c.when(is_float, Data((experts,), SCALES))
    return Call(
        quant_type=Choice(("int", "fp4", "nvfp4"), quantization),
        expert_weight_bits=Choice((2, 3, 4, 8), bits),
        block_size=block,
        weights_prepacked=Choice((-1, 0, 1), prepacked),
        **layers,
        **_mixture(c, experts, hidden, inner, "swiglu"),
    )


@declare("contrib-MoEGroupRouter")
def group_router(c: Context) -> Call:
    """It selects experts from the best groups, or else gives every score, perhaps after a projection."""
    selects = not c.one_in(3)
    projects = not selects and c.one_in(2)
    groups, members, tokens = c.integer(1, 3) if selects else 1, c.extent(), c.extent()
    experts, chosen = groups * members, c.integer(1, groups)
    width = 256 if projects else experts
    c.outputs(1 if selects else 3, omitted=() if selects else (0,))
    return Call(
        Data((tokens, width) if projects else (*c.pick(((), (2,))), tokens, width)),
        expert_bias=Data((experts,)),
        projection_weight=c.when(projects, Data((experts, width))),
        n_group=groups,
        topk_group=chosen,
        group_topk=c.optional(c.integer(1, members)),
        top_k=c.integer(1, chosen * members),
        router_sentinel=c.optional(Scalar((-1e4, -1e30))),
    )
