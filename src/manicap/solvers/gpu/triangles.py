"""Cholesky factors and their inverses, for many matrices at once."""

import numpy as np
import torch
from torch import Tensor

from manicap.solvers import triangles as host
from manicap.tensors import beside, to_host, too_small_for_card

_PANEL = 64
_LEAF = 128


def cholesky(matrices: Tensor) -> Tensor:
    triangles, failed = torch.linalg.cholesky_ex(matrices)
    return triangles.masked_fill_(failed[:, None, None] != 0, 0)


def invert_triangle(triangles: Tensor) -> Tensor:
    """By halves, since matrix products run several times faster than batched triangular solves."""
    n = triangles.shape[1]
    if n <= _LEAF or len(triangles) == 1:
        identity = torch.eye(n, dtype=triangles.dtype, device=triangles.device)
        return torch.linalg.solve_triangular(triangles, identity, upper=False)
    inverse, half = torch.zeros_like(triangles), n // 2
    inverse[:, :half, :half] = first = invert_triangle(triangles[:, :half, :half])
    inverse[:, half:, half:] = second = invert_triangle(triangles[:, half:, half:])
    inverse[:, half:, :half] = -(second @ (triangles[:, half:, :half] @ first))
    return inverse


def solve_transposed(triangles: Tensor, columns: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(triangles.mT, columns, upper=True)


def pivoted_cholesky(matrices: Tensor, tolerances: np.ndarray) -> tuple[Tensor, np.ndarray, np.ndarray]:
    n_cells, n = matrices.shape[:2]
    if n_cells == 1 and too_small_for_card(matrices, 10 * n**2):
        coordinates, pivots, ranks = host.pivoted_cholesky(to_host(matrices), tolerances)
        return beside(coordinates, matrices), pivots, ranks
    rest, left = matrices.clone(), matrices.diagonal(0, 1, 2).clone()
    floor, cells = beside(tolerances, left), torch.arange(n_cells, device=left.device)
    columns = torch.zeros_like(rest)  # of F, as rows
    turn = torch.full_like(left, n, dtype=torch.long)  # when each point became a pivot
    for start in range(0, n, _PANEL):
        panel = columns[:, start : start + _PANEL]
        for step in range(panel.shape[1]):
            largest, pivot = left.max(dim=1)
            earlier = panel[cells, :, pivot][:, None]
            column = torch.baddbmm(rest[cells, pivot][:, None], earlier, panel, alpha=-1)[:, 0]
            going = largest > floor
            panel[:, step] = torch.where(going[:, None] & (turn == n), column * largest.rsqrt()[:, None], 0)
            turn[cells, pivot] = torch.where(going, start + step, turn[cells, pivot])
            left = torch.where(turn == n, left - panel[:, step] ** 2, 0)
        if not going.any():
            break
        rest.baddbmm_(panel.mT, panel, alpha=-1)
    order = to_host(turn)
    ranks = (order < n).sum(axis=1)
    return columns[:, : ranks.max()].mT.contiguous(), np.argsort(order, axis=1, kind="stable"), ranks
