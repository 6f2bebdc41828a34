"""Eigenvalues of many symmetric matrices. torch's own solver takes them one by one, past 32 rows."""

import math

import numpy as np
import torch
from torch import Tensor

from manicap.tensors import to_host

_PANEL = 32
_FEW = 48  # matrices, below which one by one is faster


def leading_axes(matrices: Tensor, count: int) -> Tensor:
    """One alone is found by repeated squaring, which tells apart eigenvalues a ten-millionth apart."""
    if count > 1:
        return torch.linalg.eigh(matrices).eigenvectors[..., -count:].mT
    for _ in range(28):
        matrices = matrices / matrices.diagonal(0, 1, 2).sum(dim=1)[:, None, None]
        matrices = matrices @ matrices
    longest = matrices.diagonal(0, 1, 2).argmax(dim=1)
    axis = matrices.take_along_dim(longest[:, None, None], dim=1)
    return axis / axis.norm(dim=2, keepdim=True)


def eigenvalues(matrices: Tensor, n_jobs: int | None) -> np.ndarray:
    if len(matrices) < _FEW or matrices.shape[1] <= 32:
        return to_host(torch.linalg.eigvalsh(matrices.double()))
    return to_host(_by_counting(*(part.to(matrices.dtype) for part in _tridiagonal(matrices.double()))))


def _by_counting(diagonal: Tensor, beside_it: Tensor) -> Tensor:
    """Narrow an interval about each eigenvalue, by Sturm's count of those below seven points inside it."""
    n, kind = diagonal.shape[1], torch.finfo(diagonal.dtype)
    width = (diagonal.abs().amax(dim=1) + 2 * beside_it.abs().amax(dim=1))[:, None] * 2
    low = -0.5 * width.expand_as(diagonal)
    ranks, eighths = torch.arange(n, device=low.device)[:, None], torch.arange(1, 8, device=low.device)
    squares = beside_it.square().clamp(min=kind.tiny).T[..., None, None].unbind()
    entries = diagonal.T[..., None, None].unbind()
    for _ in range(math.ceil(-math.log(kind.eps / 16, 8))):
        width = width / 8
        shifts = low[..., None] + width[..., None] * eighths
        pivots = entries[0] - shifts
        below = pivots.signbit().short()
        for entry, square in zip(entries[1:], squares, strict=True):
            pivots = (entry - shifts).addcdiv_(square, pivots, value=-1)
            below += pivots.signbit()
        low = low + width * (below <= ranks).sum(dim=2)
    return low + width / 2


def _tridiagonal(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The diagonals and off-diagonals that Householder's reflections leave, applied a panel at a time."""
    diagonal, beside_it = [], []
    while n := matrices.shape[1]:
        # The matrices as they stand are `matrices` − leftᵀ right.
        left, right = matrices.new_zeros(2, len(matrices), 2 * _PANEL, n)
        for k in range(min(_PANEL, n)):
            row = torch.baddbmm(matrices[:, k, None], left[:, None, :, k], right, alpha=-1)
            diagonal.append(row[:, 0, k].clone())
            if k == n - 1:
                break
            row[..., : k + 1] = 0
            length = torch.copysign(row.norm(dim=2), row[..., k + 1])
            beside_it.append(length[:, 0])
            row[..., k + 1] += length
            v = torch.nn.functional.normalize(row, dim=2, eps=1e-30)
            w = torch.baddbmm(v @ matrices, v @ left.mT, right, beta=2, alpha=-2)
            w -= v * (v * w).sum(dim=2, keepdim=True)
            left[:, 2 * k : 2 * k + 2], right[:, 2 * k : 2 * k + 2] = (
                torch.cat([v, w], 1),
                torch.cat([w, v], 1),
            )
        rest = slice(_PANEL, None)
        matrices = torch.baddbmm(matrices[:, rest, rest], left[..., rest].mT, right[..., rest], alpha=-1)
    return torch.stack(diagonal, dim=1), torch.stack(beside_it, dim=1)
