"""Geometry two manifolds at a time: the means of each pair, and their pooled value with its replicates."""

import math
from functools import partial, reduce
from operator import add

import numpy as np

from manicap.data.stack import Stack
from manicap.errors import InputError
from manicap.measures.geometry_means import N_MEANS, NAMES, Means, log_gradients, without_center_bias
from manicap.measures.geometry_sampling import Changes, changes_of, deviations
from manicap.measures.pairs import Draws, PairBatch, Pairs, even_pairs, name_inseparable
from manicap.parallel import thread_map
from manicap.progress import progress
from manicap.solvers.pair_anchors import describe
from manicap.stats.folds import Folds
from manicap.stats.replicates import Replicates

MAX_PAIR_POINTS = 5_000
_SET = 8  # draws. Each set has centres of its own, so that sets are independent
_SAMPLING_ROUNDS = 4  # of `even_pairs`, whose draws are solved again for the intervals
_SAMPLING_DRAWS = 512  # of each such pair, at most


def measure_pairs(
    stack: Stack, n_pairs: int, n_draws: int | None, generator: np.random.Generator, n_jobs: int | None
) -> list[Means]:
    """Each cell's means, over the same even sample of at least `n_pairs` pairs."""
    _check_sizes(stack)
    folds = stack.folds(generator)
    pairs = Pairs(stack, even_pairs(stack.n_manifolds, n_pairs, generator), n_jobs)
    seed = int(generator.integers(2**63))
    n_draws = _SET * max(2, math.ceil((n_draws or _enough_draws(pairs)) / _SET))
    batches = pairs.batches(n_draws)
    # A draw that is solved again keeps about n² numbers.
    n_again = _SET * max(1, min(_SAMPLING_DRAWS, 2**21 // pairs.sizes.max() ** 2) // _SET)

    def measure_batch(
        cell: int, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, Changes | None]:
        batch = pairs.batch(cell, places)
        draws = batch.draw(n_draws, seed)
        means, of_sets, centers, described = _means_of(batch, draws)
        changes, some = None, np.flatnonzero(batch.places < _SAMPLING_ROUNDS * stack.n_manifolds)
        if folds.sampled and len(some):
            used = batch.take(some), draws.take(some, n_again), centers[some], described[some, :n_again]
            changes = changes_of(*used, folds, pairs.points(cell))
        advance(len(places))
        return batch.places, means, of_sets, changes

    def measure_cell(cell: int) -> Means:
        means = np.full((len(pairs.chosen), N_MEANS), np.nan)
        of_sets, changes = np.empty((len(means), n_draws // _SET, 4)), []
        for places, *found, changed in thread_map(partial(measure_batch, cell), batches, n_jobs):
            means[places], of_sets[places] = found
            changes += [changed] if changed else []
        return _pool(stack, pairs.chosen, means, of_sets, changes, folds)

    with progress("Measuring pairs", stack.n_cells * len(pairs.chosen)) as advance:
        return thread_map(measure_cell, range(stack.n_cells), n_jobs)


def _check_sizes(stack: Stack) -> None:
    if (count := np.sort(stack.sizes)[-2:].sum()) > MAX_PAIR_POINTS:
        raise InputError(
            f"The two largest manifolds have {count:,} points, and geometry takes at most {MAX_PAIR_POINTS:,} in "
            "a pair. Use fewer: --n-points 100, or in Python manifolds.subsample(n_points=100)."
        )


def _enough_draws(pairs: Pairs) -> float:
    """For each pair. A draw of large manifolds costs more, and it is also less noisy."""
    size = 2 * pairs.sizes.mean()
    return max(384, 128 * len(pairs.sizes)) * min(1, max(64 / size, 1 / 6)) / len(pairs.chosen)


def _means_of(batch: PairBatch, draws: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The means (pairs, N_MEANS); the first four for each set (pairs, sets, 4); the centres; and what
    `describe` gives about them."""
    n_pairs, n_draws, size = draws.anchors.shape
    by_set = (n_pairs, n_draws // _SET, _SET)
    sums = draws.anchors.reshape(*by_set, size).sum(axis=2)
    # Of two opposite targets at least one has anchors.
    counts = np.sum(draws.faces.reshape(by_set) > 0, axis=2, keepdims=True)
    centers = sums.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    about_all, about_own = (
        describe(batch.grams, batch.n_first, draws.targets, draws.anchors, each)
        for each in (centers, sums / counts)
    )
    each_draw = np.dstack([draws.critical_dimensions, draws.lengths, about_own[..., :4]])
    of_sets = each_draw.reshape(*by_set, N_MEANS).mean(axis=2)
    means = of_sets.mean(axis=1)
    means[:, 2:] = without_center_bias(about_all[..., :4].mean(axis=1), means[:, 2:], by_set[1])
    means[:, 4:] *= n_draws / counts.sum(axis=1)  # a draw without anchors has no cosines
    return means, of_sets[..., :4], centers[:, 0], about_all


def _pool(
    stack: Stack,
    pairs: np.ndarray,
    means: np.ndarray,
    of_sets: np.ndarray,
    changes: list[Changes],
    folds: Folds,
) -> Means:
    separable, n_sets = ~np.isnan(means[:, 0]), of_sets.shape[1]
    found = partial(Means, n_together=2, n_draws=_SET * n_sets, pairs=pairs, of_pairs=means)
    reason = None if separable.all() else name_inseparable(stack.names, pairs, separable)
    if 2 * separable.sum() <= len(pairs):
        advice = "That leaves too few for a mean. More features or fewer points help, as does --match."
        return found(np.full(N_MEANS, np.nan), reason=f"{reason} {advice}")
    if reason:
        reason += " They are the most confused and are in no mean, so pair capacity is too high."

    pooled = means[separable].mean(axis=0)
    with np.errstate(
        divide="ignore", invalid="ignore"
    ):  # single points have no radius to take the logarithm of
        gradients = log_gradients(*pooled[:4])
        of_draws = (of_sets[separable] @ gradients.T).var(axis=1, ddof=1).mean(axis=0) / n_sets
        measured = len(pairs) / math.comb(stack.n_manifolds, 2)
        of_choice = _variance_between_pairs(means[separable, :4] @ gradients.T, pairs[separable])
        variances = np.maximum(of_draws, measured * of_draws + (1 - measured) * of_choice) / separable.sum()
        sources = {}
        if changes:
            total = reduce(add, changes)
            # In expectation the critical dimension and a change alike.
            gradients = log_gradients(total.sums[0], *total.sums)
            sources = deviations(total, gradients[:, 1:] + gradients[:, :1] * [1, 0, 0], folds)
    replicates: dict[str, Replicates] = {
        name: folds.replicates(**{source: each[row] for source, each in sources.items()}, draws=variance)
        for row, (name, variance) in enumerate(zip(NAMES, variances, strict=False))
    }
    return found(pooled, relative_error=math.sqrt(variances[0]), reason=reason, replicates=replicates)


def _variance_between_pairs(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The variance of `values` (pairs, any), less what each manifold adds to all its pairs alike.

    Every even sample holds each manifold equally often, so that part does not change a mean.
    """
    values, counts = values - values.mean(axis=0), np.bincount(pairs.ravel())
    sums = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, pairs, values[:, None])
    squares = np.sum(values**2, axis=0)
    shared = (np.sum(sums**2, axis=0) - 2 * squares) / max(counts @ (counts - 1), 1)
    return squares / max(len(values) - 1, 1) - 2 * np.maximum(shared, 0)
