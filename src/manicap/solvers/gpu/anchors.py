"""Thousands of small cone projections at once, by Lawson and Hanson's active-set method.

Every answer is checked, and the rare one that fails goes to the host.
"""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from manicap.solvers import anchors as host
from manicap.solvers.active_set import RIDGE
from manicap.tensors import beside, block_values, to_host

_FITS_REGISTERS = 128  # points


def solve_anchors(grams: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    grams, targets = grams.contiguous(), targets.contiguous()
    floors = 1e-10 + 1e-13 * grams.diagonal(0, 1, 2).amax(dim=1, keepdim=True)
    solve = _fastest(grams.device) if grams.shape[1] <= _FITS_REGISTERS else active_set
    solution = solve(grams, targets, floors)

    slack = torch.baddbmm(targets, solution, grams, alpha=-1)
    values, total = (solution * (targets + slack)).sum(dim=2), solution.sum(dim=2, keepdim=True)
    lowest, (highest, nearest) = targets.amin(dim=2), targets.max(dim=2)
    error = torch.where(solution > 0, slack.abs(), slack).amax(dim=2)
    optimal = error <= host.TOLERANCE * (highest - lowest).clamp(max=1) + floors
    weights = (solution / total.clamp(min=1e-300)).scatter_add_(2, nearest[..., None], (total == 0).double())
    if not optimal.all():
        for which in (~optimal).any(dim=1).nonzero()[:, 0].tolist():
            draws = ~optimal[which]
            redone = host.solve_anchors(to_host(grams[which, None]), to_host(targets[which, draws][None]))
            weights[which, draws], values[which, draws] = (beside(array[0], grams) for array in redone)
    return weights, values


@cache
def _fastest(device: torch.device) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """Triton's kernel where it runs. Besides Triton, it needs a recent card and a C compiler."""
    try:
        from manicap.solvers.gpu import anchors_triton

        ones = torch.ones(1, 1, 1, dtype=torch.float64, device=device)
        anchors_triton.active_set(ones, ones, ones)
    except Exception:
        logging.getLogger("manicap").debug("Going on without Triton.", exc_info=True)
        return active_set
    return anchors_triton.active_set


def active_set(grams: Tensor, targets: Tensor, floors: Tensor) -> Tensor:
    """λ (sets, draws, M). In each round, every unfinished problem gains a point or loses one."""
    solution, support = torch.zeros_like(targets), torch.zeros_like(targets, dtype=torch.bool)
    blocked = torch.zeros_like(support[..., 0])
    for _ in range(3 * targets.shape[2] + 20):
        slack = torch.baddbmm(targets, solution, grams, alpha=-1)
        worst, entering = slack.masked_fill_(support, -torch.inf).max(dim=2, keepdim=True)
        enters = (worst[..., 0] > floors) & ~blocked
        support |= torch.zeros_like(support).scatter_(2, entering, enters[..., None])
        unfinished = (enters | blocked).nonzero()
        if not len(unfinished):
            break
        most = max(1, int(support.sum(dim=2).max()))
        for part in unfinished.split(max(1, block_values(grams.device, 0) // most**2)):
            sets, draws = part[:, :1], part[:, 1:]
            points = support[sets[:, 0], draws[:, 0]].byte().topk(most, dim=1).indices
            used, now = support[sets, draws, points], solution[sets, draws, points]
            matrices = grams[sets[..., None], points[..., None], points[:, None]]
            matrices *= used[..., None] & used[:, None]
            matrices.diagonal(0, 1, 2).mul_(1 + RIDGE).add_(~used)
            triangles = torch.linalg.cholesky_ex(matrices).L
            trial = torch.cholesky_solve((targets[sets, draws, points] * used)[..., None], triangles)[..., 0]
            # Move towards that solution until a weight would change its sign.
            reach = torch.where(used & (trial <= 0), now / (now - trial).clamp(min=1e-300), 2)
            step, blocking = reach.min(dim=1, keepdim=True)
            used &= ~torch.zeros_like(used).scatter_(1, blocking, step <= 1)
            solution[sets, draws, points] = torch.lerp(now, trial, step.clamp(max=1)).relu() * used
            support[sets, draws, points], blocked[sets, draws] = used, step <= 1
    return solution
