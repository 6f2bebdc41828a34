"""Random splits of the manifolds in two, and whether the points have the features to separate them."""

import numpy as np
from array_api_compat import array_namespace

from manicap.data.stack import Stack
from manicap.parallel import split
from manicap.solvers.factor import Factor
from manicap.solvers.separability import mostly_separable
from manicap.tensors import beside, to_host

_N_TESTS = 11


def random_dichotomies(stack: Stack, count: int, generator: np.random.Generator) -> np.ndarray:
    """Signs (count, n_points) that give +1 to ⌊P/2⌋ of the manifolds and −1 to the rest."""
    ranks = np.argsort(generator.random((count, stack.n_manifolds)), axis=1)
    return np.take(np.where(ranks < stack.n_manifolds // 2, 1.0, -1.0), stack.codes, axis=1)


def why_not_separable(
    stack: Stack, factor: Factor, generator: np.random.Generator, n_jobs: int | None
) -> list[str | None]:
    """For each cell, None if all its features separate most dichotomies; else the cause, and what helps."""
    signs = random_dichotomies(stack, _N_TESTS, generator)
    reasons: list[str | None] = [None] * stack.n_cells
    if factor.spans_all.all():
        return reasons
    # Just over half of all dichotomies split any given pair, so a vote would be a coin toss.
    for cell, rows in _shared_points(stack).items():
        first, second = (stack.names[stack.codes[row]] for row in rows)
        reasons[cell] = (
            f"The same point stands in two manifolds ({first!r} at row {rows[0]}, {second!r} at row "
            f"{rows[1]}), so no readout can separate them. Drop such points, or use more features."
        )
    voting = np.array([reason is None for reason in reasons])
    if voting.any():
        for cell in np.flatnonzero(voting)[~mostly_separable(factor.take(voting), signs, n_jobs)]:
            reasons[cell] = too_few_features(stack, factor.ranks[cell])
    return reasons


def too_few_features(stack: Stack, rank: int) -> str:
    """The message for points whose dichotomies mostly cannot be separated."""
    spanned = f" (spanning {rank:,} dimensions)" if rank < stack.n_features else ""
    return (
        f"Too few features: with all {stack.n_features:,}{spanned}, most splits of these "
        f"{stack.n_points:,} points' {stack.n_manifolds} manifolds cannot be separated, so there is "
        "no critical dimension. Use fewer manifolds or points, or read the mean-field capacity."
    )


def _shared_points(stack: Stack) -> dict[int, tuple[int, int]]:
    """By cell, two rows that hold the same point under different labels."""
    gram = stack.cloud.gram()
    xp, codes = array_namespace(gram), beside(stack.codes, gram)
    halves = 0.5 * (1 - 1e-13) * xp.linalg.diagonal(gram)
    found: dict[int, tuple[int, int]] = {}
    for rows in split(stack.n_points, stack.cloud.block_length(stack.n_points, 2**16)):
        same = (gram[:, rows] >= halves[:, rows, None] + halves[:, None]) & (codes[rows, None] != codes)
        for cell in np.flatnonzero(to_host(xp.any(same, axis=(1, 2)))).tolist():
            row, other = divmod(int(np.argmax(to_host(same[cell]))), stack.n_points)
            found.setdefault(cell, (rows.start + row, other))
    return found
