"""PyTorch's adapter, with operators that each have one planted fault. Those named `sound_...` have none."""

import torch
from torch._decomp import decomposition_table

from .torch import describe, load  # noqa: F401

_LIBRARY = torch.library.Library("aten", "FRAGMENT")


def plant(name, kernel, *, meta=torch.empty_like, decomposition=None, out=None, in_place=None):
    _LIBRARY.define(f"{name}(Tensor self) -> Tensor")
    _LIBRARY.impl(name, kernel, "CPU")
    _LIBRARY.impl(name, meta, "Meta")
    if out:
        _LIBRARY.define(f"{name}.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)")
        _LIBRARY.impl(f"{name}.out", out, "CPU")
    if in_place:
        _LIBRARY.define(f"{name}_(Tensor(a!) self) -> Tensor(a!)")
        _LIBRARY.impl(f"{name}_", in_place, "CPU")
    if decomposition:
        decomposition_table[getattr(torch.ops.aten, name).default] = decomposition


def as_if_contiguous(x):
    return x.as_strided(x.shape, torch.empty(x.shape).stride())


def one_too_many(x):
    import ctypes

    ctypes.string_at(x.data_ptr(), (x.numel() + 1) * x.element_size())
    return x.clone()


def last_unwritten(x):
    result = torch.empty(x.shape)
    result.view(-1)[:-1] = 1
    return result


class CarelessBackward(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return as_if_contiguous(gradient).clone()


def refuse(x):
    raise IndexError("a planted refusal")


plant("ignores_strides", lambda x: as_if_contiguous(x) + 1)
plant("_ignores_strides", lambda x: as_if_contiguous(x) + 1)
plant("reads_too_far", one_too_many)
plant("_reads_too_far", one_too_many)
plant("_also_reads_too_far", one_too_many)
plant("leaves_one_unwritten", last_unwritten)
plant("other_meta", torch.neg, meta=lambda x: x.new_empty(x.numel()))
plant("one_for_both", torch.neg, meta=torch.Tensor.double, decomposition=lambda x: -x.double())
plant("two_faults", torch.neg, meta=lambda x: x.new_empty(x.numel()), decomposition=refuse)
plant("no_meta", torch.neg, meta=refuse)
plant("other_decomposition", torch.neg, decomposition=lambda x: -x * 1.001)
plant("other_out", torch.neg, out=lambda x, *, out: as_if_contiguous(out).copy_(-x))
plant("other_in_place", torch.neg, in_place=lambda x: x.abs_())
_LIBRARY.define("other_gradient(Tensor self) -> Tensor")
_LIBRARY.impl("other_gradient", CarelessBackward.apply, "CompositeImplicitAutograd")
plant("sound_but_rounded", lambda x: x / 3, decomposition=lambda x: x * 0.33333)
plant("sound_but_tied", lambda x: (x > 3).float(), decomposition=lambda x: (x >= 3).float())
plant("sound_but_steep", lambda x: 1 / (x - 3.0001), decomposition=lambda x: 1 / (x - 3.00011))
plant("sound_but_singular", lambda x: x / 0, decomposition=lambda x: 2 * x / 0 - x / 0)
plant("wrong_at_a_pole", lambda x: x / 0, decomposition=lambda x: -x / 0)
plant("wrong_at_a_tie", torch.floor, decomposition=lambda x: x + 3)
plant("wrong_boolean_at_a_tie", lambda x: x > 3, decomposition=lambda x: x >= 3)
plant("wrong_and_of_unsteady_size", lambda x: x[x > 3], decomposition=lambda x: x[x > 3] - 777)
