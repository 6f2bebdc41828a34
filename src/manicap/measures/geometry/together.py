"""Geometry of all manifolds at once, on balanced splits."""

import math

import numpy as np

from manicap.data.stack import Stack
from manicap.measures.dichotomies import random_dichotomies, why_not_separable
from manicap.measures.geometry.means import N_MEANS, Means, without_center_bias
from manicap.parallel import split, thread_map
from manicap.solvers.cone import ConeProjector
from manicap.solvers.factor import Factor
from manicap.tensors import beside, on_host, to_host

_N_SETS = 4  # of draws, each of which is also described about its own centres
_RIDGE = 1e-11  # so that an axis of no length counts as no direction


def measure_together(
    stack: Stack, n_draws: int | None, generator: np.random.Generator, n_jobs: int | None
) -> Means:
    """The means of a stack's one cell."""
    n_manifolds, factor = stack.n_manifolds, stack.cloud.factor(n_jobs)
    (reason,) = why_not_separable(stack, factor, generator, n_jobs)
    if reason:
        return Means(np.full(N_MEANS, np.nan), n_manifolds, 0, reason=reason)
    n_draws = 8 * max(2, math.ceil((n_draws or min(2048, max(128, 8192 / n_manifolds))) / 8))

    weights, targets, lengths, critical = _solve(stack, factor, n_draws, generator, n_jobs)

    anchors = _Anchors(stack, to_host(factor.gram[0]), np.abs(weights), targets)
    sets = split(n_draws, n_draws // _N_SETS)
    centers = anchors.centers(slice(None), anchors.plain_centers)
    tasks = [(draws, centers) for draws in sets] + [
        (draws, anchors.centers(draws, centers)) for draws in sets
    ]
    described = np.array(thread_map(lambda task: anchors.describe(*task), tasks, n_jobs))
    about_all, about_own = described.reshape(2, _N_SETS, -1).mean(axis=1)
    *rest, center_alignment = without_center_bias(about_all, about_own, _N_SETS).tolist()

    means = np.array([critical.mean(), lengths.mean(), *rest])
    error = critical.reshape(-1, 2).mean(axis=1).std(ddof=1) / math.sqrt(n_draws / 2) / critical.mean()
    return Means(means, n_manifolds, n_draws, float(error), None, center_alignment)


def _solve(
    stack: Stack, factor: Factor, n_draws: int, generator: np.random.Generator, n_jobs: int | None
) -> tuple[np.ndarray, ...]:
    """The weights μ and the points' products with the target (draws, n); a; and the critical dimension."""
    coordinates, rank = factor.coordinates, factor.coordinates.shape[2]
    # Each split is drawn with a target and its opposite, so that the centres settle sooner.
    signs = np.repeat(random_dichotomies(stack, n_draws // 2, generator), 2, axis=0)
    normals = generator.standard_normal((n_draws // 2, rank))
    normals *= np.sqrt(rank / np.vecdot(normals, normals))[:, None]
    targets = beside(np.stack([normals, -normals], axis=1).reshape(1, n_draws, rank), coordinates)
    projector = ConeProjector(factor, signs[:16:2], targets[:, :16:2])
    found = thread_map(
        lambda rows: projector.project(np.ones(1, bool), signs[rows], targets[:, rows], n_jobs),
        split(n_draws, 128 if on_host(targets) else n_draws),
        n_jobs,
    )
    weights, lengths, noise = (
        np.concatenate([getattr(each, name)[0] for each in found]) for name in ("weights", "lengths", "noise")
    )
    return weights, to_host(targets @ coordinates.mT)[0], lengths, lengths - noise


class _Anchors:
    """Each draw's anchors, as weights on the points, which are put in the order of their manifolds."""

    def __init__(self, stack: Stack, gram: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> None:
        order, sizes = np.argsort(stack.codes, kind="stable"), stack.sizes
        self._codes, self._starts = stack.codes[order], np.cumsum(sizes) - sizes
        self._targets, self.plain_centers = targets[:, order], 1 / sizes[self._codes]
        totals = self._sums(weights[:, order])
        self._used = totals > 0
        self._weights = weights[:, order] / np.where(self._used, totals, 1)[:, self._codes]
        # The origin is the mean of the manifolds' means. The mean of the points would lie in the largest.
        self._gram, origin = gram[np.ix_(order, order)], self.plain_centers / len(sizes)
        toward = self._gram @ origin
        toward -= toward @ origin / 2
        self._gram -= toward
        self._gram -= toward[:, None]

    def centers(self, draws: slice, otherwise: np.ndarray) -> np.ndarray:
        """The mean anchors (n,) of some draws, and `otherwise` for a manifold that has none."""
        counts = self._used[draws].sum(axis=0)[self._codes]
        return np.where(counts > 0, self._weights[draws].sum(axis=0) / np.maximum(counts, 1), otherwise)

    def describe(self, draws: slice, centers: np.ndarray) -> np.ndarray:
        """The means of b and c; and of the |cosine| between axes, axes and centres, and centres."""
        n_manifolds, count = len(self._starts), draws.stop - draws.start
        among_centers = self._products(centers[None], centers[None])[0][0]
        center_lengths = np.sqrt(np.abs(among_centers.diagonal()) + _RIDGE)
        others, sums, n_cosines = ~np.eye(n_manifolds, dtype=bool), np.zeros(4), 0
        for some in split(count, 2**21 // n_manifolds**2):
            used = self._used[draws][some]
            axes = (self._weights[draws][some] - centers) * used[:, self._codes]
            among_axes, mixed = self._products(axes, axes, centers)
            among_axes += _RIDGE * np.eye(n_manifolds)
            both_used = used[:, :, None] & used[:, None]
            u = self._sums(axes * self._targets[draws][some])
            for place, matrices in enumerate([among_axes, among_axes + among_centers * both_used]):
                sums[place] += np.vdot(u, np.linalg.solve(matrices, u[..., None]))
            lengths = np.sqrt(np.abs(among_axes.diagonal(axis1=1, axis2=2)))[..., None]
            sums[2] += np.sum(np.abs(among_axes) / lengths / lengths.mT, where=both_used & others)
            sums[3] += np.sum(np.abs(mixed) / lengths / center_lengths, where=both_used & others)
            n_cosines += int(np.sum(both_used & others))
        between_centers = np.abs(among_centers) / center_lengths / center_lengths[:, None]
        return np.array([*sums[:2] / count, *sums[2:] / max(n_cosines, 1), between_centers[others].mean()])

    def _products(self, vectors: np.ndarray, *others: np.ndarray) -> np.ndarray:
        """Products (others, draws, P, P) of the manifolds' parts of `vectors` and of each of `others`."""
        found = np.empty((len(others), len(vectors), len(self._starts), len(self._starts)))
        for manifold, rows in enumerate(np.split(np.arange(len(self._codes)), self._starts[1:])):
            toward = vectors[:, rows] @ self._gram[rows]
            found[:, :, manifold] = [self._sums(toward * other) for other in others]
        return found

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """Over each manifold's points."""
        return np.add.reduceat(values, self._starts, axis=-1)
