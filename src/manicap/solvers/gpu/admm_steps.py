"""The arithmetic of ADMM, for every cell at once."""

import numpy as np
import torch
from torch import Tensor

from manicap.errors import ConvergenceError
from manicap.solvers.admm_steps import ILL_CONDITIONED, RELAXATION
from manicap.solvers.gpu.triangles import invert_triangle
from manicap.tensors import to_host


def in_fast_precision(array: Tensor) -> Tensor:
    # A program may have let single-precision products drop to TF32, which is too coarse to converge.
    matmul = torch.backends.cuda.matmul
    coarse = matmul.fp32_precision == "tf32" if hasattr(matmul, "fp32_precision") else matmul.allow_tf32
    return array.double() if coarse else array.float()


def invert_on_plane(gram: Tensor, penalties: Tensor) -> tuple[np.ndarray, Tensor]:
    normal = penalties.rsqrt()[:, None]
    scaled = gram * normal * normal.mT
    scaled.diagonal(0, 1, 2).add_(1)
    triangle, failed = torch.linalg.cholesky_ex(scaled)
    if failed.any():
        raise ConvergenceError(ILL_CONDITIONED)
    triangle = invert_triangle(triangle)
    inverse = triangle.mT @ triangle
    sums = normal @ inverse
    inverse.addcmul_(sums.mT, sums / (sums @ normal.mT), value=-1)
    return to_host(inverse.diagonal(0, 1, 2).sum(dim=1)), in_fast_precision(inverse)


def advance(state: Tensor, start: Tensor, signs: Tensor, step: Tensor, n_steps: int) -> np.ndarray:
    mu = torch.empty_like(start)
    for index in range(n_steps):
        reflected = torch.copysign(state, signs)
        torch.baddbmm(start, reflected, step, out=mu)
        if index == n_steps - 1:
            value = (start * reflected + mu * (mu - state)).sum(dim=2)
        apart = torch.add(mu, reflected.add_(state), alpha=-0.5, out=reflected)
        state.add_(apart, alpha=RELAXATION)
    return to_host(torch.stack([value, (apart**2).sum(dim=2)])).astype(float)
