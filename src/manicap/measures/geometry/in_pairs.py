"""Geometry two manifolds at a time: the means of each pair, and their pooled value with its replicates."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from manicap.data.stack import Stack
from manicap.errors import InputError
from manicap.measures.dichotomies import REMEDY
from manicap.measures.geometry.influence import Influence, influence_on, replicates_from
from manicap.measures.geometry.means import N_MEANS, Means, log_gradients, without_center_bias
from manicap.measures.pairs import Draws, PairBatch, Pairs, even_pairs, name_inseparable
from manicap.parallel import thread_map
from manicap.progress import progress
from manicap.solvers.pair_anchors import describe
from manicap.stats.folds import Folds

MAX_PAIR_POINTS = 5_000
_SET = 8  # draws. Each set has centres of its own, so that sets are independent
_MOST_LEFT_OUT = 512  # draws of a pair that are solved again for the intervals


class _Found(NamedTuple):
    """For the separable pairs of a batch: their `means` (pairs, N_MEANS), and the first four in each set."""

    places: np.ndarray
    means: np.ndarray
    of_sets: np.ndarray
    influences: list[Influence]


def measure_pairs(
    stack: Stack, n_pairs: int, n_draws: int | None, generator: np.random.Generator, n_jobs: int | None
) -> list[Means]:
    """Each cell's means, over the same even sample of at least `n_pairs` pairs."""
    _check_sizes(stack)
    folds = stack.folds(generator)
    pairs = Pairs(stack, even_pairs(stack.n_manifolds, n_pairs, generator), n_jobs)
    seed = int(generator.integers(2**63))
    n_draws = _SET * max(2, math.ceil((n_draws or _enough_draws(pairs, stack.n_features)) / _SET))
    batches = pairs.batches(n_draws)
    # A draw that is solved again keeps about the square of a manifold's size in numbers.
    n_again = _SET * max(1, min(_MOST_LEFT_OUT, 2**21 // pairs.sizes.max() ** 2) // _SET)
    for_points, for_features = _pairs_for_intervals(stack, pairs)

    def measure_batch(cell: int, places: np.ndarray) -> _Found:
        batch = pairs.batch(cell, places)
        draws = batch.draw(n_draws, seed)
        means, of_sets, centers, described = _means_of(batch, draws)
        influences = []
        for start, stop, reads_points in (0, for_features, True), (for_features, for_points, False):
            if len(some := np.flatnonzero((start <= batch.places) & (batch.places < stop))):
                used = batch.take(some), draws.take(some, n_again), centers[some], described[some, :n_again]
                influences.append(influence_on(*used, folds, pairs.points(cell) if reads_points else None))
        advance(len(places))
        return _Found(batch.places, means, of_sets, influences)

    def measure_cell(cell: int) -> Means:
        return _pool(stack, pairs.chosen, thread_map(partial(measure_batch, cell), batches, n_jobs), folds)

    with progress("Measuring pairs", stack.n_cells * len(pairs.chosen)) as advance:
        return thread_map(measure_cell, range(stack.n_cells), n_jobs)


def _check_sizes(stack: Stack) -> None:
    if (count := np.sort(stack.sizes)[-2:].sum()) > MAX_PAIR_POINTS:
        raise InputError(
            f"The two largest manifolds have {count:,} points, and geometry takes at most "
            f"{MAX_PAIR_POINTS:,} in a pair. Use fewer: --n-points 100, or in Python "
            "manifolds.subsample(n_points=100)."
        )


def _enough_draws(pairs: Pairs, n_features: int) -> float:
    """For each pair. A draw whose support can be large costs more, and it is also less noisy."""
    largest_support = min(2 * pairs.sizes.mean(), n_features)
    in_all = max(384, 80 * len(pairs.sizes)) * np.clip(64 / largest_support, 1 / 6, 1)
    return in_all / len(pairs.chosen)


def _pairs_for_intervals(stack: Stack, pairs: Pairs) -> tuple[int, int]:
    """How many of the first pairs show the influence of the points, and how many that of the features too."""
    n_manifolds = stack.n_manifolds
    # Many manifolds have narrow intervals, which need more rounds. Small ones can afford them.
    for_points = int(np.clip(80 / pairs.sizes.mean(), 4, 12)) if n_manifolds >= 20 else 4
    # A feature takes part in every pair, so fewer will do where they are costly.
    for_features = 2 if n_manifolds * stack.cloud.shape[2] > 30_000 else 4
    return for_points * n_manifolds * bool(stack.sampled), for_features * n_manifolds * (
        "features" in stack.sampled
    )


def _means_of(batch: PairBatch, draws: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The `means` and `of_sets` of `_Found`; the centres (pairs, n); and what `describe` gives about them."""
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


def _pool(stack: Stack, pairs: np.ndarray, found: list[_Found], folds: Folds) -> Means:
    places, means, of_sets = (np.concatenate([each[part] for each in found]) for part in range(3))
    _remove_shared_noise(means, of_sets)
    of_pairs = np.full((len(pairs), N_MEANS), np.nan)
    of_pairs[places] = means
    result = partial(Means, n_together=2, n_draws=_SET * of_sets.shape[1], pairs=pairs, of_pairs=of_pairs)
    reason = None
    if len(places) < len(pairs):
        named = name_inseparable(stack.names, pairs, ~np.isnan(of_pairs[:, 0]))
        if 2 * len(places) <= len(pairs):
            return result(np.full(N_MEANS, np.nan), reason=f"{named} Too few are left for a mean. {REMEDY}")
        reason = f"{named} They are the most confused, and are in no mean, so pair capacity is too high."

    pooled = means.mean(axis=0)
    # Single points have a radius of zero, whose logarithm has no gradient and gets no interval.
    with np.errstate(divide="ignore", invalid="ignore"):
        gradients = log_gradients(*pooled[:4])
        of_draws = (of_sets @ gradients.T).var(axis=1, ddof=1).mean(axis=0) / of_sets.shape[1]
        of_choice = _variance_between_pairs(means[:, :4] @ gradients.T, pairs[places])
        unmeasured = 1 - len(pairs) / math.comb(stack.n_manifolds, 2)
        variances = (of_draws + unmeasured * np.maximum(of_choice - of_draws, 0)) / len(places)
        replicates = replicates_from([each for batch in found for each in batch.influences], folds, variances)
    return result(pooled, relative_error=math.sqrt(variances[0]), reason=reason, replicates=replicates)


def _remove_shared_noise(means: np.ndarray, of_sets: np.ndarray) -> None:
    """Make a, b and c more precise, in place.

    a exceeds the critical dimension by noise alone. So whatever follows that excess from set to set is noise
    too, and can be taken away without changing any mean.
    """
    excess = of_sets[..., 1] - of_sets[..., 0]
    within = excess - excess.mean(axis=1, keepdims=True)
    slopes = np.einsum("ps,psm->m", within, of_sets[..., 2:]) / (np.vdot(within, within) + 1e-12)
    of_sets[..., 1:] -= excess[..., None] * [1, *slopes]
    means[:, 1:4] = np.maximum(means[:, 1:4] - excess.mean(axis=1, keepdims=True) * [1, *slopes], 0)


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
