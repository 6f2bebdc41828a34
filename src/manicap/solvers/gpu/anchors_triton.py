"""The active-set method in one kernel. Each problem keeps its matrix in registers, and sweeps it.

Sweeping the points of the support turns b into their weights there, and into the slack elsewhere.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from manicap.solvers.active_set import RIDGE


def active_set(grams: Tensor, targets: Tensor, floors: Tensor) -> Tensor:
    n_sets, n_draws, size = targets.shape
    padded = max(16, triton.next_power_of_2(size))
    solution, warps = torch.empty_like(targets), max(1, padded**2 // 2048)
    diagonals = grams.diagonal(0, 1, 2).mul(1 + RIDGE).contiguous()
    with torch.cuda.device_of(grams):
        _solve[(n_sets * n_draws,)](
            grams, diagonals, targets, floors, solution, n_draws, size, padded, num_warps=warps
        )
    return solution


@triton.jit(do_not_specialize=["n_draws", "size"])
def _solve(
    grams: tl.tensor,
    diagonals: tl.tensor,
    targets: tl.tensor,
    floors: tl.tensor,
    solutions: tl.tensor,
    n_draws: tl.tensor,
    size: tl.tensor,
    padded: tl.constexpr,
) -> None:
    problem = tl.program_id(0).to(tl.int64)
    which, points = problem // n_draws, tl.arange(0, padded)
    real = points < size
    rows = (which * size + points[:, None]) * size
    table = tl.load(grams + rows + points[None, :], real[:, None] & real[None, :], 0.0)
    diagonal = tl.load(diagonals + which * size + points, real, 1.0)  # the table's own is not kept up
    swept = tl.load(targets + problem * size + points, real, -1.0)
    floor = tl.load(floors + which)
    solution, support = tl.zeros_like(swept), points < 0
    rounds = 3 * size + 20
    while rounds > 0:
        rounds -= 1
        # Move towards the support's solution until a weight would change its sign.
        reach = tl.where(support & (swept <= 0), tl.where(solution > 0, solution / (solution - swept), 0), 2)
        # A point that blocks goes out. Failing that, the one with most slack comes in.
        urgency = tl.where(reach <= 1, 2 - reach, tl.where(support | (swept <= floor), -2, -1 / (1 + swept)))
        most, point = tl.max(urgency, 0, return_indices=True)
        leaves, here = most > 0, points == point
        solution += tl.where(leaves, 2 - most, 1) * (swept - solution)
        solution = tl.where(support & (points != tl.where(leaves, point, -1)), tl.maximum(solution, 0), 0)
        if most == -2:
            rounds = 0
        else:
            pivot = tl.sum(tl.where(here, diagonal, 0))
            value = tl.sum(tl.where(here, swept, 0))
            sign = tl.where(leaves, -1, 1)
            line = tl.sum(tl.where(points[:, None] == point, table, 0), 0)
            line = tl.where(here, pivot - sign, line)
            scaled = line * (1 / pivot)
            table -= line[:, None] * scaled[None, :]
            diagonal = tl.where(here, -1 / pivot, diagonal - line * scaled)
            swept = tl.where(here, sign * value / pivot, swept - value * scaled)
            support ^= here
    tl.store(solutions + problem * size + points, solution, real)
