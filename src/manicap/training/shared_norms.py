"""Batch normalisation over a batch that is spread across processes.

Without it, eight processes would normalise a batch of 16 two clips at a time. torch's SyncBatchNorm runs
only on GPUs, and would replace the network's own modules.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed, nn

from manicap.networks.deepspeech2 import FrameNorm


@contextmanager
def shared_norms(network: nn.Module) -> Iterator[None]:
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)]
    for norm in norms:
        vars(norm)["forward"] = partial(_normalise, norm)
    try:
        yield
    finally:
        for norm in norms:
            del vars(norm)["forward"]


def _normalise(norm: Any, inputs: Tensor) -> Tensor:
    if not norm.training:
        return type(norm).forward(norm, inputs)
    axis = -1 if isinstance(norm, FrameNorm) else 1
    values = inputs.movedim(axis, -1)
    others = tuple(range(values.ndim - 1))
    count = _Sum.apply(values.new_tensor(values[..., 0].numel()))
    mean = _Sum.apply(values.sum(others)) / count
    centred = values - mean
    variance = _Sum.apply(centred.square().sum(others)) / count
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
        norm.num_batches_tracked += 1
    return (centred * (norm.weight * (variance + norm.eps).rsqrt()) + norm.bias).movedim(-1, axis)


class _Sum(torch.autograd.Function):
    """The sum over the processes. Every process's loss depends on it, so its gradient is such a sum too."""

    @staticmethod
    def forward(_: Any, part: Tensor) -> Tensor:
        total = part.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        return _Sum.apply(*gradients)
