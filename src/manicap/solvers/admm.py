"""ADMM for the projections of `cone`: one inverse serves them all, and an iteration is one matrix product.

Its state is q = z + ν/ρ, where z is the part of q with the right signs (the primal iterate) and ν, the
rest, is the dual one. Problems are laid out as (cells, rows, n).
"""

import numpy as np
from array_api_compat import array_namespace

from manicap.solvers.admm_steps import advance, feasible_pair, invert_on_plane
from manicap.solvers.factor import Factor, PerCell, diagonals
from manicap.tensors import Array, beside, on_host, to_host

GAP = 2e-3  # the duality gap allowed to each projection; the value taken within it is far closer
_RESIDUAL = 7e-3  # how far the two halves of the splitting may disagree; the value's error is its square
_STRIDE = 6  # iterations between looks at the residual
_CARD_PATIENCE = 900


class Admm(PerCell):
    """`signs` and `linear` are a few typical problems, which set the step size."""

    def __init__(self, factor: Factor, signs: Array, linear: Array) -> None:
        factor.prepare_readouts()
        self._factor = factor
        # A penalty in proportion to each point's squared length, since the cone ignores lengths.
        lengths = diagonals(factor.gram)
        lengths = np.maximum(lengths, 0.02 * np.sort(lengths)[:, lengths.shape[1] // 2, None] + 1e-6)
        scale = 1.5 * np.exp(
            np.log(factor.variances).sum(axis=1) / factor.ranks - np.log(lengths).mean(axis=1)
        )
        self._penalty = beside(scale[:, None] * lengths, linear)
        self._inverse, self._step = invert_on_plane(factor.gram, self._penalty)
        self._balance(signs, linear)

    def solve(self, signs: Array, targets: Array, linear: Array) -> tuple[np.ndarray, np.ndarray]:
        """Each row's ‖projection‖², or NaN where it is still unproven; and the last z of those rows."""
        xp, (n_cells, n_rows, n) = array_namespace(linear), linear.shape
        lengths, last = np.full((n_cells, n_rows), np.nan), np.zeros((n_cells, n_rows, n))
        cells, rows = np.meshgrid(np.arange(n_cells), np.arange(n_rows), indexing="ij")
        admm, start = self, self._start(linear)
        state, wanted = xp.asarray(start, copy=True), np.full(lengths.shape, _RESIDUAL**2)
        # Weak directions leave stragglers to least squares, which is slower than the active-set method.
        steps, patience, cost = 0, 1.0, 2 if self._factor.variances.min() > 1e-5 else 10
        while steps < patience:
            estimate, residual = advance(state, start, signs, linear, admm._step, admm._penalty, _STRIDE)
            # Past this many steps, the active-set method is the cheaper way to finish.
            support = min(max(estimate.mean(), 0), targets.shape[2])
            patience = 24 + cost * support**2 / n if on_host(state) else _CARD_PATIENCE
            steps += _STRIDE
            pending = np.isnan(lengths[cells, rows])
            ready = pending & (residual <= wanted * np.maximum(estimate, 0.1))
            if not ready.any() or (2 * ready.sum() < pending.sum() and steps < patience):
                continue
            some = ... if ready.all() else (np.arange(len(ready))[:, None], _first(ready))
            lower, upper = admm._bounds(state[some], signs[some], linear[some], targets[some])
            proven = ready[some] & (np.abs(upper - lower) <= GAP * np.maximum(lower, 0.1))
            value = np.clip(estimate[some], lower, np.maximum(lower, upper))
            lengths[cells[some][proven], rows[some][proven]] = value[proven]
            wanted[ready] /= 3
            pending = np.isnan(lengths[cells, rows])
            if not pending.any():
                return lengths, last
            # Dropping cells copies the matrices of the others, so it waits until half are done.
            busy = pending.any(axis=1)
            busy |= 2 * busy.sum() > len(busy)
            admm, left = admm.take(busy), (np.flatnonzero(busy)[:, None], _first(pending[busy]))
            cells, rows, wanted, state, start, signs, linear, targets = (
                array[left] for array in (cells, rows, wanted, state, start, signs, linear, targets)
            )
        last[cells, rows] = to_host(state * (signs * state > 0))
        return lengths, last

    def _start(self, linear: Array) -> Array:
        xp = array_namespace(linear)
        return xp.astype(linear @ self._inverse, xp.float32)

    def _balance(self, signs: Array, linear: Array) -> None:
        """Move ρ towards ‖ν‖ / ‖z‖. Tight manifolds need it 100 times larger than shuffled ones."""
        xp, state = array_namespace(linear), None
        level = to_host(xp.mean(self._penalty, axis=1))
        floor, off = np.maximum(1e-4 * level, 1e-11), np.ones(len(level), dtype=bool)
        for _ in range(4):
            start = self._start(linear)
            state = xp.asarray(start, copy=True) if state is None else state
            advance(state, start, signs, linear, self._step, self._penalty, 8)
            primal = signs * state > 0
            squares = self._penalty[:, None] * xp.astype(state, xp.float64) ** 2
            of_z, of_nu = (to_host(xp.sum(squares * part, axis=(1, 2))) + 1e-30 for part in (primal, ~primal))
            # Early iterates understate how far off ρ is.
            change = np.clip(np.sqrt(of_nu / of_z) ** 1.25, 1 / 30, 30)
            off &= ((change <= 0.5) | (change >= 2.5)) & (change * level >= floor)
            if not off.any():
                return
            change = np.where(off, change, 1)
            level = level * change
            self._penalty *= beside(change[:, None], state)
            if off.all():
                self._inverse, self._step = invert_on_plane(self._factor.gram, self._penalty)
            else:
                self._inverse[off], self._step[off] = invert_on_plane(
                    self._factor.gram[off], self._penalty[off]
                )
            state = xp.where(primal, state, state / beside(change.astype(np.float32)[:, None, None], state))

    def _bounds(
        self, state: Array, signs: Array, linear: Array, targets: Array
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values of a point of the cone, from below, and of one of its polar cone, from above.

        With fewer features than points, the nearest readout to ν stands in for it, once that is within the
        residual. It may put points on the wrong side, which is priced at twice their weights so far. The
        origin always is a polar point.
        """
        xp, factor = array_namespace(state), self._factor
        primal, dual = feasible_pair(state, signs, self._penalty)
        point, reached = primal @ factor.coordinates, factor.reachable(dual)
        rest = targets - factor.readout(reached)
        pairs = [(primal, linear), (point, point), (rest, rest), (targets, targets)]
        if not factor.spans_all.all():
            values = reached + xp.mean(dual, axis=2, keepdims=True)
            wrong, missed = values * ((signs * values > 0) & (signs * state > 0)), dual - values
            pairs += [
                (wrong, xp.astype(state, xp.float64)),
                *((part, part / self._penalty[:, None]) for part in (missed, reached)),
            ]
        reach, size, upper, whole, *more = to_host(xp.stack([xp.vecdot(*pair) for pair in pairs]))
        lower = np.maximum(reach, 0) ** 2 / np.maximum(size, 1e-300)
        if more:
            price, off, on = more
            # At the edge of separability the weights creep up for long, and understate the price.
            strictness = np.where(lower > (factor.ranks - 4 * np.sqrt(factor.ranks))[:, None], 100, 4)
            upper = np.where(
                strictness * off > _RESIDUAL**2 * on, np.inf, np.maximum(upper, lower) + 4 * price
            )
        return lower, np.minimum(upper, whole)


def _first(mask: np.ndarray) -> np.ndarray:
    """In each cell the rows that `mask` (cells, rows) picks, and then others, so that all have as many."""
    return np.argsort(~mask, axis=1, kind="stable")[:, : mask.sum(axis=1).max()]
