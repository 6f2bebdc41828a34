"""The arithmetic of ADMM, for every cell at once."""

import numpy as np
import torch
from torch import Tensor

from manicap.errors import ConvergenceError
from manicap.solvers.admm_steps import ILL_CONDITIONED, RELAXATION
from manicap.solvers.gpu.triangles import invert_triangle
from manicap.tensors import to_host


def invert_on_plane(gram: Tensor, penalty: Tensor) -> tuple[Tensor, Tensor]:
    triangle, failed = torch.linalg.cholesky_ex(gram + torch.diag_embed(penalty))
    if failed.any():
        raise ConvergenceError(ILL_CONDITIONED)
    triangle = invert_triangle(triangle)
    inverse = triangle.mT @ triangle
    sums = inverse.sum(dim=1, keepdim=True)
    inverse.addcmul_(sums.mT, sums / sums.sum(dim=2, keepdim=True), value=-1)
    # A program may have let single-precision products drop to TF32, which is too coarse to converge.
    matmul, step = torch.backends.cuda.matmul, penalty[..., None] * inverse
    coarse = matmul.fp32_precision == "tf32" if hasattr(matmul, "fp32_precision") else matmul.allow_tf32
    return inverse, step if coarse else step.float()


def advance(
    state: Tensor, start: Tensor, signs: Tensor, linear: Tensor, step: Tensor, penalty: Tensor, n_steps: int
) -> np.ndarray:
    start = start.to(step.dtype)
    mu = torch.empty_like(start)
    for index in range(n_steps):
        reflected = torch.copysign(state, signs)
        torch.baddbmm(start, reflected.to(step.dtype), step, out=mu)
        apart = torch.add(mu, reflected.add_(state), alpha=-0.5, out=reflected)
        if index == n_steps - 1:
            estimate = (mu * torch.addcmul(linear, penalty[:, None], mu - state)).sum(dim=2)
            residual = (penalty[:, None] * apart**2).sum(dim=2)
        state.add_(apart, alpha=RELAXATION)
    return to_host(torch.stack([estimate, residual]))


def feasible_pair(state: Tensor, signs: Tensor, penalty: Tensor) -> tuple[Tensor, Tensor]:
    state = state.double()
    primal = state * (signs * state > 0)
    positive, negative = primal.relu().sum(dim=2, keepdim=True), (-primal).relu().sum(dim=2, keepdim=True)
    return primal * torch.where(primal > 0, negative, positive), penalty[:, None] * (state - primal)
