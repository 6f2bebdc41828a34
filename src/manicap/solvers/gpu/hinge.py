"""Newton's method on the squared hinge loss. The card finds each step, and the host how far to follow it."""

import math

import numpy as np
import torch
from torch import Tensor

from manicap.solvers.hinge import RIDGE, SEPARATED, take_step
from manicap.tensors import beside, to_host


def minimise_hinge(signed: Tensor, weights: np.ndarray) -> float:
    misses = 1 - to_host(signed @ beside(weights, signed))
    ridge = RIDGE * torch.eye(len(weights), dtype=signed.dtype, device=signed.device)
    for _ in range(200 + len(signed)):
        if misses.max() < SEPARATED:
            return 0.0
        active = np.flatnonzero(misses > 0)
        rows = signed[active]
        triangle = torch.linalg.cholesky_ex(torch.addmm(ridge, rows.mT, rows)).L
        step = torch.cholesky_solve(rows.mT @ beside(misses[active, None], rows), triangle)[:, 0]
        if loss := take_step(weights, to_host(step), misses, to_host(signed @ step)):
            return loss
    return math.nan
