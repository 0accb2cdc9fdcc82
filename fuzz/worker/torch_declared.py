"""A valid call of each operator that the release's own samples lack. One that a release refuses is left out."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import functools
from typing import Any, Callable

import torch
from torch import ones, tensor, zeros
from torch.nn import functional

aten = torch.ops.aten


def _x(*shape: int) -> Any:
    return torch.randn(shape)


def _positive(*shape: int) -> Any:
    return torch.rand(shape) + 0.25


def _ints(*shape: int, dtype: Any = torch.int64) -> Any:
    return torch.randint(0, 4, shape, dtype=dtype)


def _learnt(x: Any) -> Any:
    """So that its backward operator is recorded too."""
    return x.requires_grad_()


def _key() -> Any:
    return tensor([3, 0], dtype=torch.uint64)


def _lists(count: int) -> list[list[Any]]:
    return [[_positive(5), _positive(2, 9)] for _ in range(count)]


def _adam(op: Any) -> None:
    settings = {"lr": 0.5, "beta1": 0.5, "beta2": 0.75, "weight_decay": 0.25, "eps": 0.125}
    op(*_lists(5), [tensor(1.0), tensor(2.0)], **settings, amsgrad=True, maximize=False)


def _int4_matmul() -> Any:
    packed = aten._convert_weight_to_int4pack_for_cpu(_ints(16, 32, dtype=torch.int32), 2)
    return aten._weight_int4pack_mm_for_cpu(_x(3, 32), packed, 32, _x(1, 16, 2))


def _dynamic_4bit_matmul() -> Any:
    packed = aten._dyn_quant_pack_4bit_weight(_ints(4, 16, dtype=torch.uint8), _positive(4, 1), None, 32, 32, 4)
    return aten._dyn_quant_matmul_4bit(_x(3, 32), packed, 32, 32, 4)


def _embedding_bag_backward(mode: int) -> Any:
    indices = _ints(6)
    result, _, sizes, largest = aten._embedding_bag(_learnt(_x(4, 3)), indices, tensor([0, 2, 5]), False, mode)
    to_bag = tensor([0, 0, 1, 1, 1, 2])
    return aten._embedding_bag_dense_backward(_x(*result.shape), indices, to_bag, sizes, largest, 4, False, mode, None)


_CHANNELS = (_positive(3), zeros(3, dtype=torch.int32))
_PER_CHANNEL = {"scales": _positive(3).double(), "zero_points": _ints(3), "axis": 1}

DECLARED: list[Callable[[], Any]] = [
    lambda: (_ints(2, 3) << _ints(3), _ints(2, 3) >> _ints(3), _ints(5) << 2, _ints(5) >> 1),
    lambda: (_ints(5).__ilshift__(_ints(5)), _ints(5).__irshift__(1)),
    lambda: aten._add_relu(_x(2, 3), _x(2, 3)),
    lambda: aten._addmm_activation(_x(4), _x(2, 3), _x(3, 4)),
    lambda: (aten._aminmax(_x(2, 3)), aten._aminmax(_x(2, 3), 1)),
    lambda: aten._amp_foreach_non_finite_check_and_unscale_(*_lists(1), zeros(1), ones(1)),
    lambda: aten._amp_update_scale_(ones(1), zeros(1, dtype=torch.int32), zeros(1), 2.0, 0.5, 1),
    lambda: (aten._assert_async(ones(1)), aten._functional_assert_async(ones(1), "holds", aten._make_dep_token())),
    lambda: aten._compute_linear_combination(_x(3, 4), _x(2, 3)),
    lambda: aten._convert_indices_from_coo_to_csr(tensor([0, 0, 2]), 3),
    lambda: aten._convert_indices_from_csr_to_coo(tensor([0, 2, 2, 3]), tensor([0, 1, 1])),
    lambda: aten._validate_compressed_sparse_indices(True, tensor([0, 2, 2, 3]), tensor([0, 1, 1]), 3, 2, 3),
    _int4_matmul,
    _dynamic_4bit_matmul,
    lambda: aten._weight_int8pack_mm(_x(3, 32), _ints(8, 32, dtype=torch.int8), _positive(8)),
    lambda: aten._int_mm(_ints(3, 8, dtype=torch.int8), _ints(8, 4, dtype=torch.int8)),
    lambda: aten._dirichlet_grad(torch.rand(2, 3), _positive(2, 3), _positive(2, 3) + 2),
    lambda: (aten._sample_dirichlet(_positive(2, 3)), aten._standard_gamma(_learnt(_positive(2, 3)))),
    lambda: (torch.binomial(_ints(5).float(), torch.rand(5)), torch.poisson(_positive(2, 3)), torch.randperm(5)),
    *(functools.partial(_embedding_bag_backward, mode) for mode in range(3)),
    *(
        functools.partial(lambda mode: functional.embedding_bag(_ints(2, 3), _x(4, 5), mode=mode), mode)
        for mode in ("sum", "mean", "max")
    ),
    lambda: aten.embedding_renorm_(_x(4, 3), _ints(5), 1.0, 2.0),
    lambda: aten._empty_affine_quantized([2, 3], scale=0.5, zero_point=1, dtype=torch.quint8),
    lambda: aten._empty_per_channel_affine_quantized([2, 3], **_PER_CHANNEL, dtype=torch.quint8),
    lambda: aten._make_per_tensor_quantized_tensor(_ints(2, 3, dtype=torch.uint8), 0.5, 1),
    lambda: aten._make_per_channel_quantized_tensor(_ints(2, 3, dtype=torch.uint8), *_PER_CHANNEL.values()),
    lambda: (torch.quantize_per_tensor(_x(2, 3), 0.5, 1, torch.quint8).dequantize(), _x(3).dequantize()),
    lambda: torch.quantize_per_tensor_dynamic(_x(2, 3), torch.quint8, False),
    lambda: torch.quantize_per_channel(_x(2, 3), *_PER_CHANNEL.values(), torch.qint8),
    lambda: torch.fake_quantize_per_tensor_affine(_learnt(_x(2, 3)), 0.5, 1, 0, 15),
    lambda: torch.fake_quantize_per_tensor_affine(_x(2, 3), ones(1), zeros(1, dtype=torch.int32), 0, 15),
    lambda: torch.fake_quantize_per_channel_affine(_learnt(_x(2, 3)), *_CHANNELS, 1, 0, 15),
    lambda: aten._fake_quantize_learnable_per_tensor_affine(_learnt(_x(2, 3)), ones(1), zeros(1), 0, 15),
    lambda: aten._fake_quantize_learnable_per_channel_affine(_learnt(_x(2, 3)), ones(3), zeros(3), 1, 0, 15),
    lambda: aten._fused_moving_avg_obs_fq_helper(
        _x(2, 3), tensor([1]), tensor([1]), zeros(1), ones(1), ones(1), zeros(1, dtype=torch.int32), 0.5, 0, 255, 0
    ),
    lambda: _adam(aten._fused_adam_),
    lambda: _adam(aten._fused_adamw_),
    lambda: aten._fused_adagrad_(
        *_lists(3), [tensor(1.0), tensor(2.0)], lr=0.5, lr_decay=0.25, weight_decay=0.25, eps=0.125, maximize=False
    ),
    lambda: aten._fused_sgd_(
        *_lists(3),
        weight_decay=0.25,
        momentum=0.5,
        lr=0.5,
        dampening=0.0,
        nesterov=False,
        maximize=False,
        is_first_step=False,
    ),
    lambda: aten._fused_sdp_choice(_x(1, 2, 3, 4), _x(1, 2, 3, 4), _x(1, 2, 3, 4)),
    lambda: aten._jagged_to_padded_dense_forward(_x(5, 2), [tensor([0, 2, 5])], [3]),
    lambda: aten._padded_dense_to_jagged_forward(_x(2, 3, 2), [tensor([0, 2, 5])], 5),
    lambda: aten._linalg_eigvals(_x(3, 3)),
    lambda: aten.linalg__powsum(_x(2, 3), 2, [1]),
    lambda: aten._masked_softmax(_learnt(_x(2, 5)), _ints(2, 5) == 0, 1, 2),
    lambda: aten._nested_compute_contiguous_strides_offsets(tensor([[2, 3], [1, 3]])),
    lambda: aten._nested_tensor_from_mask_left_aligned(_x(2, 3, 4), ones(2, 3, dtype=torch.bool)),
    lambda: aten._nested_tensor_from_mask(_x(2, 3, 4), ones(2, 3, dtype=torch.bool)),
    lambda: aten._nested_from_padded(_x(2, 3, 4), tensor([[2, 4], [3, 4]])),
    lambda: (aten._philox_key_fold_in(_key(), 5), aten._philox_key_split(_key(), 3)),
    lambda: (aten._philox_normal_(_x(2, 3), _key()), aten._philox_uniform_(_x(2, 3), _key())),
    lambda: aten._philox_randint_(_ints(2, 3), _key(), 0, 9),
    lambda: aten._spdiags(_x(2, 3), tensor([0, -1]), [3, 3]),
    lambda: aten._stack([_x(2, 3), _x(2, 3)], 1),
    lambda: (
        _x(2, 4).to_sparse_csr(),
        _x(2, 4).to_sparse_csc(),
        _x(2, 4).to_sparse_bsr((2, 2)),
        _x(2, 4).to_sparse_bsc((1, 2)),
    ),
    lambda: _x(2, 3).to_mkldnn(),
    lambda: aten._transform_bias_rescale_qkv(_x(2, 3, 12), _x(12), 2),
    lambda: aten._upsample_bicubic2d_aa(_learnt(_x(1, 2, 5, 4)), [3, 6], False),
    lambda: aten._upsample_lanczos2d_aa(_learnt(_x(1, 2, 5, 4)), [3, 6], False),
    lambda: aten._weight_norm_interface(_learnt(_x(3, 4)), _learnt(_x(3, 1)), 0),
    lambda: aten.adaptive_avg_pool3d_backward(_x(1, 2, 2, 2), _x(1, 3, 4, 5), grad_input=_x(1, 3, 4, 5)),
    lambda: aten.batch_norm_update_stats(_x(4, 3, 2), _x(3), _positive(3), 0.5),
    lambda: aten.glu_jvp(_x(2, 2), _x(2, 4), _x(2, 4), 1),
    lambda: aten.glu_backward_jvp(_x(2, 4), _x(2, 2), _x(2, 4), _x(2, 2), _x(2, 4), 1),
    lambda: aten.native_channel_shuffle(_x(2, 4, 3), 2),
    lambda: aten.native_dropout(_learnt(_x(2, 3)), 0.5, True),
    lambda: (aten.range(0, 4, 1), aten.is_set_to(_x(2), _x(2))),
    lambda: torch.unique_consecutive(_ints(4, 2), return_inverse=True, return_counts=True, dim=0),
]
