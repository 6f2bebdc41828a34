"""Whether a hyperplane with a bias separates signed points. Every answer rests on a certificate.

Either a readout gives each point its sign, or (Gordan's theorem) some non-negative mixture of the signed
points is zero. A solver that finds neither raises, since it has shown nothing.
"""

import numpy as np
from array_api_compat import array_namespace

from manicap.errors import ConvergenceError
from manicap.parallel import thread_map
from manicap.solvers.factor import Factor, add_to_diagonal
from manicap.solvers.hinge import minimise_hinge
from manicap.solvers.triangles import cholesky, invert_triangle
from manicap.tensors import Array, beside, to_host, too_small_for_card


def mostly_separable(factor: Factor, signs: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """For each cell, whether its centred points separate most of an odd number of `signs` (rows, n)."""
    xp, n_rows = array_namespace(factor.gram), len(signs)
    # proven[cell, 0, row] says that the row is separable, and proven[cell, 1, row] that it is not.
    proven = np.zeros((len(factor.ranks), 2, n_rows), dtype=bool)
    proven[factor.spans_all, 0] = True

    def undecided() -> np.ndarray:
        return proven.sum(axis=2).max(axis=1) <= n_rows // 2

    # Douglas-Rachford between {z : y·z ≥ 1} and the readouts' values, and at once with their complement.
    targets = beside(np.concatenate([signs, signs]), factor.gram)
    state = xp.tile(targets, (len(proven), 1, 1))
    for _ in range(40):
        if not undecided().any():
            break
        inside = xp.where(targets * state > 1, state, targets)
        reflected = 2 * inside - state
        found = factor.reachable(reflected) + xp.mean(reflected, axis=2, keepdims=True)
        found[:, n_rows:] = reflected[:, n_rows:] - found[:, n_rows:]
        proven |= to_host(xp.min(targets * found, axis=2) > 1e-6).reshape(proven.shape)
        state += 1.5 * (found - inside)

    def decide(cell: int) -> None:
        whitened = _whiten(factor.of_cell(cell))
        for row in np.flatnonzero(~proven[cell].any(axis=0)):
            if undecided()[cell]:
                signed = whitened * beside(signs[row], whitened)
                proven[cell, int(not _is_separable(signed, np.zeros(len(signed)))), row] = True

    thread_map(decide, np.flatnonzero(undecided()).tolist(), n_jobs)
    return proven[:, 0].sum(axis=1) > n_rows // 2


def fewest_separating_columns(
    points: Array, signs: np.ndarray, counts: np.ndarray, guess: float
) -> int | None:
    """The least of the rising `counts` for which so many columns of `points` (n, K) separate `signs`, if any.

    It brackets the answer by growing steps from just below `guess`, and then bisects. Failing is the cheaper
    outcome, and leaves a good start for the next count.
    """
    signed = _whiten(points[:, : counts[-1]])
    signed *= beside(signs, signed)
    below, above = -1, len(counts)
    weights = np.zeros(len(signed))
    place, stride = int(np.searchsorted(counts, guess)) - 1, 1.0
    while above - below > 1:
        place = min(max(place, below + 1), above - 1)
        trial = weights[: counts[place] + 1].copy()
        if _is_separable(signed[: len(trial)], trial):
            above, place = place, place - int(stride)
        else:
            weights[: len(trial)], below, place = trial, place, place + int(stride)
        stride *= 1.4
        if below >= 0 and above < len(counts):
            place = (below + above) // 2
    return int(counts[above]) if above < len(counts) else None


def _whiten(points: Array) -> Array:
    """Nearly orthonormal rows (K + 1, n) whose first k + 1 span a constant and the first k columns."""
    if too_small_for_card(points, points.shape[0] * points.shape[1] ** 2 / 8):
        points = to_host(points)
    xp = array_namespace(points)
    rows = xp.concat([xp.ones_like(points.mT[:1]), points.mT])
    rows /= xp.sqrt(xp.vecdot(rows, rows))[:, None]
    products = add_to_diagonal((rows @ rows.mT)[None], 1e-14 * len(rows))
    return invert_triangle(cholesky(products))[0] @ rows


def _is_separable(signed: Array, weights: np.ndarray) -> bool:
    """Whether some w has wᵀ signed > 0. The search starts from `weights`, and improves them."""
    shortfall = minimise_hinge(signed.mT, weights)
    if np.isnan(shortfall):
        raise ConvergenceError(
            "A test of separability did not converge, because the points are nearly dependent. "
            "Standardising the features, or using fewer points, may help."
        )
    return shortfall == 0
