"""ADMM for the projections of `cone`: one inverse serves them all, and an iteration is one matrix product.

Its state is q = z + ν/ρ, where z is the part of q with the right signs (the primal iterate) and ν, the
rest, is the dual one.
"""

import numpy as np
from scipy.linalg import lapack

from manicap.errors import ConvergenceError
from manicap.solvers.compiled import kernel
from manicap.solvers.factor import Factor

GAP = 2e-3  # the duality gap allowed to each projection; the value taken within it is far closer
_RESIDUAL = 7e-3  # how far the two halves of the splitting may disagree; the value's error is its square
_RELAXATION = 1.75
_STRIDE = 6  # iterations between looks at the residual


class Admm:
    """`signs` (rows, n) and `linear` (rows, n) are a few typical problems, which set the step size."""

    def __init__(self, factor: Factor, signs: np.ndarray, linear: np.ndarray) -> None:
        self._factor = factor
        # A penalty in proportion to each point's squared length, since the cone ignores lengths.
        lengths = np.diagonal(factor.gram)
        lengths = np.maximum(lengths, 0.02 * np.sort(lengths)[len(lengths) // 2] + 1e-6)
        self._set_penalty(1.5 * factor.typical_eigenvalue * lengths / np.exp(np.log(lengths).mean()))
        self._balance(signs.astype(np.float32), linear)

    def solve(
        self, signs: np.ndarray, targets: np.ndarray, linear: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's ‖projection‖², or NaN where it is still unproven; and the last z of those rows."""
        lengths = np.full(len(signs), np.nan)
        pending = np.arange(len(signs))
        y = signs.astype(np.float32)
        start = (linear @ self._inverse).astype(np.float32)
        state = start.copy()
        wanted = np.full(len(y), _RESIDUAL**2)
        steps, patience = 0, 1.0
        while len(pending) and steps < patience:
            estimate, residual = self._iterate(state, start, y, linear)
            # Past this many steps, the active-set method is the cheaper way to finish.
            support = min(max(estimate.mean(), 0), self._factor.rank)
            steps, patience = steps + _STRIDE, 24 + 2 * support**2 / y.shape[1]
            ready = np.flatnonzero(residual <= wanted * np.maximum(estimate, 0.1))
            if len(ready) == 0 or (2 * len(ready) < len(pending) and steps < patience):
                continue
            lower, upper = self._bounds(state[ready], y[ready], linear[ready], targets[pending[ready]])
            proven = np.abs(upper - lower) <= GAP * np.maximum(lower, 0.1)
            lengths[pending[ready[proven]]] = np.clip(estimate[ready], lower, np.maximum(lower, upper))[
                proven
            ]
            wanted[ready] /= 3
            left = np.isnan(lengths[pending])
            pending, y, linear, start, state, wanted = (
                array[left] for array in (pending, y, linear, start, state, wanted)
            )
        return lengths, np.where(y * state > 0, state, 0).astype(float)

    def _set_penalty(self, penalty: np.ndarray) -> None:
        """Invert G + diag(ρ) on the plane Σ μ = 0, which is how the bias comes for free."""
        matrix = self._factor.gram.copy()
        matrix.flat[:: len(matrix) + 1] += penalty
        triangle, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        if failed:
            raise ConvergenceError("The Gram matrix is too ill-conditioned to project on its cones.")
        inverse = lapack.dpotri(triangle, overwrite_c=True)[0].T
        self._step = np.empty(inverse.shape, dtype=np.float32)
        _restrict_to_plane(inverse, penalty, self._step)
        self._inverse, self._penalty = inverse, penalty

    def _balance(self, signs: np.ndarray, linear: np.ndarray) -> None:
        """Move ρ towards ‖ν‖ / ‖z‖. Tight manifolds need it 100 times larger than shuffled ones."""
        state, floor = None, 1e-4 * self._penalty.mean()
        for _ in range(4):
            start = (linear @ self._inverse).astype(np.float32)
            state = start.copy() if state is None else state
            self._iterate(state, start, signs, linear, steps=8)
            primal = signs * state > 0
            squares = self._penalty * np.square(state, dtype=float)
            ratio = np.sqrt((squares[~primal].sum() + 1e-30) / (squares[primal].sum() + 1e-30))
            # Early iterates understate how far off ρ is.
            change = np.clip(ratio**1.25, 1 / 30, 30)
            if 0.5 < change < 2.5 or change * self._penalty.mean() < max(floor, 1e-11):
                return
            self._set_penalty(change * self._penalty)
            state[~primal] /= change

    def _iterate(
        self,
        state: np.ndarray,
        start: np.ndarray,
        signs: np.ndarray,
        linear: np.ndarray,
        steps: int = _STRIDE,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Advance `state` in place. Returns each row's estimate of the value, and its squared residual."""
        reflected = np.copysign(state, signs)
        product = np.empty_like(state)
        for step in range(steps):
            np.matmul(reflected, self._step, out=product)
            if step == steps - 1:
                diagnosis = _diagnose(state, reflected, product, start, linear, self._penalty)
            _relax(state, reflected, product, start, signs)
        return diagnosis[0], diagnosis[1]

    def _bounds(
        self, state: np.ndarray, signs: np.ndarray, linear: np.ndarray, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values of a point of the cone, from below, and of one of its polar cone, from above.

        With fewer features than points, ν counts as a polar point once a readout reaches it to within the
        residual. The origin always is one.
        """
        primal, dual = _feasible_pair(state, signs, self._penalty)
        point = primal @ self._factor.coordinates
        reach = np.maximum(np.vecdot(primal, linear), 0)
        lower = reach**2 / np.maximum(np.vecdot(point, point), 1e-300)
        reached = self._factor.reachable(dual)
        rest = targets - self._factor.readout(reached)
        upper = np.vecdot(rest, rest)
        if not self._factor.spans_all:
            missed = dual - dual.mean(axis=1, keepdims=True) - reached
            upper[np.vecdot(missed, missed) > _RESIDUAL**2 * np.vecdot(reached, reached)] = np.inf
        return lower, np.minimum(upper, np.vecdot(targets, targets))


@kernel
def _restrict_to_plane(inverse: np.ndarray, penalty: np.ndarray, step: np.ndarray) -> None:
    """From the lower triangle of K, make K − K11ᵀK / 1ᵀK1 in place, and diag(ρ) times that in `step`."""
    n = len(inverse)
    for corner in range(0, n, 16):  # in strips, so that the columns stay in cache
        for j in range(corner, n):
            for i in range(corner, min(corner + 16, j)):
                inverse[i, j] = inverse[j, i]
    sums = np.zeros(n)
    total = 0.0
    for i in range(n):
        for j in range(n):
            sums[j] += inverse[i, j]
    for j in range(n):
        total += sums[j]
    for i in range(n):
        share, scale = sums[i] / total, penalty[i]
        for j in range(n):
            inverse[i, j] -= share * sums[j]
            step[i, j] = scale * inverse[i, j]


@kernel
def _relax(
    state: np.ndarray, reflected: np.ndarray, product: np.ndarray, start: np.ndarray, signs: np.ndarray
) -> None:
    """q += α (μ − z), where μ = start + product and z = (q + reflected) / 2; then reflect again."""
    for row in range(state.shape[0]):
        for i in range(state.shape[1]):
            primal = np.float32(0.5) * (state[row, i] + reflected[row, i])
            moved = state[row, i] + np.float32(_RELAXATION) * (start[row, i] + product[row, i] - primal)
            state[row, i] = moved
            reflected[row, i] = signs[row, i] * abs(moved)


@kernel
def _diagnose(
    state: np.ndarray,
    reflected: np.ndarray,
    product: np.ndarray,
    start: np.ndarray,
    linear: np.ndarray,
    penalty: np.ndarray,
) -> np.ndarray:
    """Per row, −2 × the Lagrangian at (μ, ν), which errs only to second order, and ‖μ − z‖² weighted by ρ."""
    diagnosis = np.empty((2, state.shape[0]))
    for row in range(state.shape[0]):
        value = residual = 0.0
        for i in range(state.shape[1]):
            mu = start[row, i] + product[row, i]
            value += mu * (linear[row, i] + penalty[i] * (mu - state[row, i]))
            apart = mu - np.float32(0.5) * (state[row, i] + reflected[row, i])
            residual += penalty[i] * apart * apart
        diagnosis[0, row], diagnosis[1, row] = value, residual
    return diagnosis


@kernel
def _feasible_pair(
    state: np.ndarray, signs: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """z, with its two signs rescaled to sum to zero, and ν."""
    primal, dual = np.empty(state.shape), np.empty(state.shape)
    for row in range(state.shape[0]):
        positive = negative = 0.0
        for i in range(state.shape[1]):
            z = float(state[row, i]) if signs[row, i] * state[row, i] > 0 else 0.0
            primal[row, i] = z
            dual[row, i] = penalty[i] * (state[row, i] - z)
            positive += z if z > 0 else 0.0
            negative -= z if z < 0 else 0.0
        for i in range(state.shape[1]):
            primal[row, i] *= negative if primal[row, i] > 0 else positive
    return primal, dual
