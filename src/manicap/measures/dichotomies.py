"""Random splits of the manifolds in two, and whether the points have the features to separate them."""

import numpy as np

from manicap.data.manifolds import Manifolds
from manicap.solvers.factor import Factor
from manicap.solvers.separability import verdicts

_N_TESTS = 11


def random_dichotomies(manifolds: Manifolds, count: int, generator: np.random.Generator) -> np.ndarray:
    """Signs (count, n_points) that give +1 to ⌊P/2⌋ of the manifolds and −1 to the rest."""
    n_manifolds = manifolds.n_manifolds
    ranks = np.argsort(generator.random((count, n_manifolds)), axis=1)
    return np.take(np.where(ranks < n_manifolds // 2, 1.0, -1.0), manifolds.codes, axis=1)


def why_not_separable(manifolds: Manifolds, factor: Factor, generator: np.random.Generator) -> str | None:
    """None if most dichotomies are separable with all the features; otherwise the cause, and what helps."""
    signs = random_dichotomies(manifolds, _N_TESTS, generator)
    if factor.spans_all:
        return None
    # Just over half of all dichotomies split any given pair, so a vote would be a coin toss.
    if shared := _shared_point(manifolds, factor.gram):
        first, second = (manifolds.names[manifolds.codes[row]] for row in shared)
        return (
            f"The same point stands in two manifolds ({first!r} at row {shared[0]}, {second!r} at row "
            f"{shared[1]}), so no readout can separate them. Drop such points, or use more features."
        )
    votes = [0, 0]
    for separable in verdicts(factor, signs):
        votes[separable] += 1
        if max(votes) > _N_TESTS // 2:
            break
    return None if votes[True] > votes[False] else too_few_features(manifolds, factor)


def too_few_features(manifolds: Manifolds, factor: Factor) -> str:
    """The message for points whose dichotomies mostly cannot be separated."""
    spanned = f" (spanning {factor.rank:,} dimensions)" if factor.rank < manifolds.n_features else ""
    return (
        f"Too few features: with all {manifolds.n_features:,}{spanned}, most splits of these "
        f"{manifolds.n_points:,} points' {manifolds.n_manifolds} manifolds cannot be separated, so there is "
        "no critical dimension. Use fewer points or manifolds, or read the mean-field capacity."
    )


def _shared_point(manifolds: Manifolds, gram: np.ndarray) -> tuple[int, int] | None:
    """Two rows that hold the same point under different labels."""
    lengths = np.diagonal(gram)
    for row, products in enumerate(gram):
        same = 2 * products >= (1 - 1e-13) * (lengths + lengths[row])
        if np.count_nonzero(same) > 1 and (same := same & (manifolds.codes != manifolds.codes[row])).any():
            return row, int(np.argmax(same))
    return None
