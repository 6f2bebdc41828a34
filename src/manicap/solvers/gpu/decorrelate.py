"""L-BFGS for many centre subspaces at once. Each round tries one step in every cell."""

import torch
from torch import Tensor
from torch.linalg import solve_triangular, vecdot

from manicap.parallel import check_stopping
from manicap.solvers import decorrelate as host
from manicap.solvers.decorrelate import BARRIER, MAX_STEPS, MEMORY, Limits
from manicap.tensors import beside, to_host, too_small_for_card

_STRIDE = 10  # rounds between looks at which cells are done


def minimise(vectors: Tensor, basis: Tensor, scale: Tensor, limits: Limits, n_jobs: int | None) -> bool:
    work = 200 * vectors.shape[1] ** 2  # a cell's round, in operations
    busy = torch.ones(len(basis), dtype=torch.bool, device=basis.device)
    if not too_small_for_card(basis, work * len(basis)):
        search = _Search(vectors, basis, scale, limits)
        busy = search.busy
        for _ in range(MAX_STEPS // _STRIDE):
            check_stopping()
            for _ in range(_STRIDE):
                search.step()
            if not (n_busy := int(busy.sum())) or too_small_for_card(basis, work * n_busy):
                break
        busy |= search.stationarity > 1e4 * limits.tolerance * search.cost
    # The stragglers, which would hold up the whole card.
    moved = to_host(basis[busy].contiguous())
    converged = host.minimise(
        to_host(vectors[busy]), moved, to_host(scale[busy].contiguous()), limits, n_jobs
    )
    basis[busy] = beside(moved, basis)
    return converged


class _Search:
    """Its tensors change in place, `basis` and `busy` among them."""

    def __init__(self, vectors: Tensor, basis: Tensor, scale: Tensor, limits: Limits) -> None:
        self.tolerance, self.longest_step = limits
        self.vectors, self.gram, self.basis, self.scale = (
            vectors,
            vectors @ vectors.mT,
            basis,
            scale.flatten(1),
        )
        self.cost, self.slope = self._cost_and_gradient(basis)
        # The last moves and changes of slope, oldest first. Zeros stand for none.
        self.history = basis.new_zeros(len(basis), 2, MEMORY, self.slope.shape[1])
        self.gain, self.shrink = torch.ones_like(self.cost), torch.ones_like(self.cost)
        self.stationarity = vecdot(self.scale * self.slope, self.slope)
        self.busy = self.stationarity > self.tolerance * self.cost

    def step(self) -> None:
        direction = _tangent(self._direction().view(self.basis.shape), self.basis)
        length = self.shrink * (self.longest_step / direction.norm(dim=(1, 2))).clamp(max=1)
        descent = length * vecdot(self.slope, direction.flatten(1))
        trial = torch.addcmul(self.basis, length[:, None, None], direction)
        trial = solve_triangular(torch.linalg.cholesky_ex(trial @ trial.mT).L, trial, upper=False)
        cost, slope = self._cost_and_gradient(trial)
        taken = self.busy & (cost <= self.cost + 1e-4 * descent)

        move, change = (trial - self.basis).flatten(1), slope - self.slope
        curvature = vecdot(move, change)
        convex, newest = curvature > 0, torch.stack([move, change], dim=1)[:, :, None]
        gain = torch.where(convex, curvature / vecdot(self.scale * change, change), 2 * self.gain)
        history = torch.cat([self.history[:, :, 1:], newest], dim=2).mul_(convex[:, None, None, None])
        news = (history, gain, trial, cost, slope)
        for new, old in zip(news, (self.history, self.gain, self.basis, self.cost, self.slope), strict=True):
            torch.where(taken.view(-1, *[1] * (old.ndim - 1)), new, old, out=old)
        self.shrink.mul_(0.3).masked_fill_(taken, 1)
        self.stationarity.copy_(vecdot(self.scale * self.slope, self.slope))
        # Rounding may allow no further descent.
        self.busy &= (self.stationarity > self.tolerance * self.cost) & (descent < -1e-15 * self.cost)

    def _direction(self) -> Tensor:
        """The two-loop recursion, as two triangular solves."""
        moves, changes = self.history.unbind(1)
        products = moves @ changes.mT
        curvatures = products.diagonal(0, 1, 2)
        curvatures += curvatures == 0
        downhill = -self.slope[..., None]
        shares = solve_triangular(products, moves @ downhill, upper=True)
        direction = torch.baddbmm(downhill, changes.mT, shares, alpha=-1)
        direction *= (self.gain[:, None] * self.scale)[..., None]
        wanted = torch.baddbmm(curvatures[..., None] * shares, changes, direction, alpha=-1)
        return torch.baddbmm(direction, moves.mT, solve_triangular(products.mT, wanted, upper=False))

    def _cost_and_gradient(self, basis: Tensor) -> tuple[Tensor, Tensor]:
        removed = basis @ self.vectors.mT
        products = torch.baddbmm(self.gram, removed.mT, removed, alpha=-1)
        lengths, left = self.gram.diagonal(0, 1, 2), products.diagonal(0, 1, 2)
        inverse = 1 / torch.maximum(left, 1e-14 * lengths)
        left.zero_()
        pull = products * (inverse[:, None] * inverse[..., None])
        squares, barrier = vecdot(products, pull), BARRIER * lengths * inverse
        pull.diagonal(0, 1, 2).copy_(-(squares + barrier) * inverse)
        gradient = -2 * (removed @ pull) @ self.vectors
        return (0.5 * squares + barrier).sum(dim=1), _tangent(gradient, basis).flatten(1)


def _tangent(rows: Tensor, basis: Tensor) -> Tensor:
    return torch.baddbmm(rows, rows @ basis.mT, basis, alpha=-1)
