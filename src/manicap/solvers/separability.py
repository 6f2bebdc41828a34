"""Whether a hyperplane with a bias separates signed points. Every answer rests on a certificate.

Either a readout gives each point its sign, or (Gordan's theorem) some non-negative mixture of the signed
points is zero. A solver that finds neither raises, since it has shown nothing.

Most problems are settled by a few dozen cheap steps of Douglas-Rachford splitting, which many problems can
take together. Those at the very edge of separability, and tiny ones, go to Newton's method.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from array_api_compat import array_namespace

from manicap.errors import ConvergenceError
from manicap.parallel import check_stopping, thread_map
from manicap.solvers.factor import Factor
from manicap.solvers.hinge import minimise_hinge
from manicap.solvers.readouts import Readouts
from manicap.tensors import Array, beside, to_host, too_small_for_card

_RELAXATION = 1.95
_STRIDE = 5  # steps between looks for a certificate
_CLEARANCE = 1e-5  # of a certificate's least entry, relative to the largest; far above rounding
_TINY = 1e6  # points × features², below which Newton's method costs less than Python does for those steps


def mostly_separable(factor: Factor, signs: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """For each cell, whether its centred points separate most of an odd number of `signs` (rows, n)."""
    return _prove(factor, signs, len(signs) // 2 + 1, n_jobs).sum(axis=1) > len(signs) // 2


def each_separable(factor: Factor, signs: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """(cells, rows): whether each cell's centred points separate each row of `signs` (rows, n)."""
    return _prove(factor, signs, len(signs), n_jobs)


def _prove(factor: Factor, signs: np.ndarray, enough: int, n_jobs: int | None) -> np.ndarray:
    """Which rows (cells, rows) are proven separable, once all are settled or `enough` have one verdict."""
    xp = array_namespace(factor.gram)
    # proven[cell, 0, row] says that the row is separable, and proven[cell, 1, row] that it is not.
    proven = np.zeros((len(factor.ranks), 2, len(signs)), dtype=bool)
    proven[factor.spans_all, 0] = True

    def undecided() -> np.ndarray:
        return (proven.sum(axis=2).max(axis=1) < enough) & ~np.all(proven.any(axis=1), axis=1)

    def project(values: Array) -> Array:
        return factor.reachable(values) + xp.mean(values, axis=2, keepdims=True)

    targets = xp.tile(beside(signs, factor.gram), (len(proven), 1, 1))
    state = xp.zeros_like(targets)
    for _ in range(40):
        if not undecided().any():
            break
        proven |= _seek_certificates(state, targets, project, 2).swapaxes(0, 1)

    def decide(cell: int) -> None:
        points = _where_fastest(factor.of_cell(cell), factor.ranks[cell])
        basis = Readouts(lambda start, stop: points.mT[start:stop], points).basis(points.shape[1])
        for row in np.flatnonzero(~proven[cell].any(axis=0)):
            if undecided()[cell]:
                proven[cell, int(not _by_newton(basis, signs[row], np.zeros(len(basis)))), row] = True

    thread_map(decide, np.flatnonzero(undecided()).tolist(), n_jobs)
    return proven[:, 0]


def is_tiny(n_points: int, n_features: float) -> bool:
    """Whether problems of this size are so quick that solving them together would gain nothing."""
    return n_points * n_features**2 < _TINY


def fewest_separating_directions(
    points: Array, signs: np.ndarray, counts: np.ndarray, guess: float, generator: np.random.Generator
) -> np.ndarray:
    """For each row of `signs`, the least of the rising `counts` of directions along which it is separable.

    All rows share one sequence of Gaussian directions, on which `points` (n, rank) are projected. The search
    starts at `guess`. A row that not even the last count separates gets infinity.
    """
    points = _where_fastest(points, guess)

    def projections(start: int, stop: int) -> Array:
        return beside(generator.standard_normal((stop - start, points.shape[1])), points) @ points.mT

    readouts, searches = Readouts(projections, points), [_Search(row, counts, guess) for row in signs]
    readouts.basis(min(counts[-1], int(guess + guess**0.5)))  # most searches need these; make them at once
    if not is_tiny(len(points), guess):
        # After about so many steps, Newton's method would have been the cheaper.
        _search_together(searches, readouts, patience=300 + guess**2 / 1000)
    for search in searches:
        while not search.done:
            search.try_newton(readouts)
    return np.array([search.fewest for search in searches])


class _Search:
    """One row's search among the counts: growing steps until the answer is bracketed, then bisection."""

    def __init__(self, signs: np.ndarray, counts: np.ndarray, guess: float) -> None:
        self.signs, self._counts = signs, counts
        self._below, self._above = -1, len(counts)  # the places known to fail, and to succeed
        self._place, self._stride = max(0, int(np.searchsorted(counts, guess)) - 1), 1.0
        self._weights = np.zeros(counts[-1] + 1)

    @property
    def count(self) -> int:
        """The count to try next."""
        return int(self._counts[self._place])

    @property
    def done(self) -> bool:
        return self._above - self._below <= 1

    @property
    def fewest(self) -> float:
        return float(self._counts[self._above]) if self._above < len(self._counts) else np.inf

    def record(self, separable: bool) -> None:
        """Take the verdict on `count`, and move on."""
        if separable:
            self._above, place = self._place, self._place - int(self._stride)
        else:
            self._below, place = self._place, self._place + int(self._stride)
        self._stride *= 1.4
        if self._below >= 0 and self._above < len(self._counts):
            place = (self._below + self._above) // 2
        self._place = min(max(place, self._below + 1), self._above - 1)

    def try_newton(self, readouts: Readouts) -> None:
        weights = self._weights[: self.count + 1].copy()
        separable = _by_newton(readouts.basis(self.count), self.signs, weights)
        if not separable:  # a failure leaves a good start for the larger counts that follow it
            self._weights[: len(weights)] = weights
        self.record(separable)


def _search_together(searches: list[_Search], readouts: Readouts, patience: float) -> None:
    """Finish the searches. Each is a row of the same matrix products, whatever count it is trying."""
    first = readouts.quick_basis(searches[0].count)
    xp = array_namespace(first)
    signs = xp.astype(beside(np.stack([search.signs for search in searches]), first), first.dtype)
    state, ages = xp.zeros_like(signs), np.zeros(len(searches))
    while searches:
        counts = np.array([search.count for search in searches])
        basis = readouts.quick_basis(counts.max())
        project = partial(_project, basis, beside(np.arange(len(basis)) <= counts[:, None], basis))
        ended = np.zeros(len(searches), dtype=bool)
        while not ended.any():
            separable, inseparable = _seek_certificates(state, signs, project, _STRIDE)
            ages += _STRIDE
            ended = separable | inseparable | (ages > patience)
        for row in np.flatnonzero(ended):
            if separable[row] or inseparable[row]:
                searches[row].record(separable[row])
            else:
                searches[row].try_newton(readouts)
        ages[ended] = 0  # their states stay, as a start for the next count
        going = np.flatnonzero([not search.done for search in searches])
        searches, state, signs, ages = (
            [searches[row] for row in going],
            state[going],
            signs[going],
            ages[going],
        )


def _project(basis: Array, allowed: Array, values: Array) -> Array:
    """Each row of `values`, projected on its own `allowed` rows of `basis`."""
    return ((basis @ values.mT).mT * allowed) @ basis


def _seek_certificates(
    state: Array, signs: Array, project: Callable[[Array], Array], n_steps: int
) -> np.ndarray:
    """Advance `state` (..., n) in place. Says (2, ...) which rows are proven separable, and which not.

    Values with the right signs split into what readouts can give, which `project` finds, and a rest that is
    orthogonal to all readouts. If the first keeps every sign, it separates the points. If the rest does, it
    is Gordan's mixture. The steps are Douglas-Rachford's, with the absolute value smoothed so that no entry
    settles at zero. They drift towards whichever certificate exists.
    """
    xp = array_namespace(state)
    for _ in range(n_steps):
        check_stopping()
        values = signs * xp.sqrt(state * state + 1)
        reached = project(values)
        state += _RELAXATION * (reached - 0.5 * (state + values))
    parts = xp.stack([reached, values - reached]) * signs
    return to_host(xp.min(parts, axis=-1) > _CLEARANCE * xp.max(values * signs, axis=-1))


def _by_newton(basis: Array, signs: np.ndarray, weights: np.ndarray) -> bool:
    """Whether some readout in `basis` gives these signs. It starts from `weights`, and improves them."""
    shortfall = minimise_hinge((basis * beside(signs, basis)).mT, weights)
    if np.isnan(shortfall):
        raise ConvergenceError(
            "A test of separability did not converge, because the points are nearly dependent. "
            "Standardising the features, or using fewer points, may help."
        )
    return shortfall == 0


def _where_fastest(points: Array, n_features: float) -> Array:
    return to_host(points) if too_small_for_card(points, len(points) * n_features**2 / 8) else points
