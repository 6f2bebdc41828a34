"""Manifolds two at a time: which pairs to take, their Gram matrices, and their random draws."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from manicap.data.cloud import MAX_GRAM_POINTS, MOST_ROUNDING, Cloud, center
from manicap.data.devices import Cost, Size
from manicap.data.stack import Stack
from manicap.errors import ConvergenceError
from manicap.parallel import split
from manicap.solvers.factor import RANK_TOLERANCE, Factor
from manicap.solvers.pairs import factorise, project
from manicap.solvers.separability import mostly_separable
from manicap.tensors import to_host
from manicap.wording import abridged

_BATCH_VALUES = 2**16  # in each array of a batch, so that they stay in the cache


def cost(size: Size) -> Cost:
    """Of the Gram matrix alone, since that is all that a card can speed up."""
    n = size.n_points if size.n_points <= MAX_GRAM_POINTS else 0
    return Cost(n**2 * size.width / 4e10, 16 * n**2)


def even_pairs(n_manifolds: int, n_pairs: int, generator: np.random.Generator) -> np.ndarray:
    """At least `n_pairs` different pairs (pairs, 2), or all there are, with each manifold equally often.

    The manifolds sit round a table in a random order, and each round pairs those a given number of seats
    apart. So the first rounds are an even sample too.
    """
    seats, rounds, count = generator.permutation(n_manifolds), [], 0
    for distance in 1 + generator.permutation(n_manifolds // 2):
        pairs = np.stack([seats, np.roll(seats, -distance)], axis=1)
        # Manifolds that sit opposite each other would otherwise be paired twice.
        rounds.append(pairs[:distance] if 2 * distance == n_manifolds else pairs)
        count += len(rounds[-1])
        if count >= n_pairs:
            break
    return np.sort(np.concatenate(rounds), axis=1)


def name_inseparable(names: Sequence[Hashable], pairs: np.ndarray, separable: np.ndarray) -> str:
    """The sentence that counts and names the pairs that no hyperplane separates."""
    lost = sorted(pairs[~separable].tolist())
    named = abridged([(names[first], names[second]) for first, second in lost], most=5)
    return f"No hyperplane separates {len(lost):,} of the {len(pairs):,} pairs, such as {named}."


@dataclass(frozen=True)
class Draws:
    """Solved draws of some pairs. Draws 2k and 2k + 1 have opposite targets, whose noise partly cancels.

    Attributes
    ----------
    normals : ndarray of shape (pairs, draws, axes)
        The targets, along each pair's own axes.
    targets, anchors : ndarray of shape (pairs, draws, n)
        Each point's product with the target, and its weight in its manifold's anchor.
    lengths, faces, totals : ndarray of shape (pairs, draws)
        The projection's squared length, the dimension of the cone's face that it lies on, and the factor that
        turns the difference of the anchors into the projection.
    """

    normals: np.ndarray
    targets: np.ndarray
    anchors: np.ndarray
    lengths: np.ndarray
    faces: np.ndarray
    totals: np.ndarray

    @property
    def critical_dimensions(self) -> np.ndarray:
        """Lengths and faces both have the critical dimension as their mean. This mixture varies least."""
        return 0.25 * self.lengths + 0.75 * self.faces

    def take(self, pairs: np.ndarray, n_draws: int) -> Self:
        """The first draws of the `pairs` at these indices."""
        return type(self)(*(getattr(self, each.name)[pairs, :n_draws] for each in fields(self)))


@dataclass(frozen=True)
class PairBatch:
    """Separable pairs of about one size. A manifold that is too short repeats its last point.

    Attributes
    ----------
    n_first : int
        How many of the n points belong to each pair's first manifold.
    places : ndarray of shape (pairs,)
        Where each pair stands in the list of all that were chosen.
    rows : ndarray of shape (pairs, n)
    midpoints : ndarray of shape (pairs, n)
        Weights that mix the points into the origin, which lies midway between the manifolds' means.
    grams : ndarray of shape (pairs, n, n)
        Inner products about that origin, scaled to a mean diagonal of 1.
    axes, pivots, ranks : ndarray
        As `factorise` gives them.
    """

    n_first: int
    places: np.ndarray
    rows: np.ndarray
    midpoints: np.ndarray
    grams: np.ndarray
    axes: np.ndarray
    pivots: np.ndarray
    ranks: np.ndarray

    @property
    def sides(self) -> np.ndarray:
        """0 for each point of the first manifold, and 1 for each of the second."""
        return (np.arange(self.rows.shape[1]) >= self.n_first).astype(np.intp)

    @property
    def signs(self) -> np.ndarray:
        return 1.0 - 2 * self.sides

    def take(self, pairs: np.ndarray) -> Self:
        """The `pairs` at these rising indices."""
        if len(pairs) == len(self.places):
            return self
        return replace(self, **{each.name: getattr(self, each.name)[pairs] for each in fields(self)[1:]})

    def draw(self, n_draws: int, seed: int) -> Draws:
        """Solve an even number of draws for each pair."""
        n_pairs, n_axes, _ = self.axes.shape
        normals = np.random.default_rng([seed, *self.places[:1]]).standard_normal(
            (n_pairs, n_draws // 2, n_axes)
        )
        normals *= np.arange(n_axes) < self.ranks[:, None, None]
        # A projection scales with its target, so fixing ‖t‖² at its mean removes noise and adds no bias.
        normals *= np.sqrt(self.ranks[:, None] / np.vecdot(normals, normals))[..., None]
        normals = np.stack([normals, -normals], axis=2).reshape(n_pairs, n_draws, n_axes)
        targets = normals @ self.axes
        anchors, found = project(self.grams, self.n_first, targets)
        if np.isnan(found).any():
            raise ConvergenceError(
                "A cone projection did not converge, because the points of two manifolds are nearly "
                "dependent. Standardising the features, or using fewer points, may help."
            )
        return Draws(normals, targets, anchors, *np.moveaxis(found, 2, 0))


class Pairs:
    """Chosen pairs (pairs, 2) of a stack's manifolds. Exact copies within a manifold are taken once."""

    def __init__(self, stack: Stack, chosen: np.ndarray, n_jobs: int | None) -> None:
        self.chosen, self._cloud = chosen, stack.cloud
        kinds = stack.codes * stack.n_points + stack.originals
        self._rows = np.unique(kinds, return_index=True)[1]  # manifold by manifold
        self.sizes = np.bincount(stack.codes[self._rows])
        self._starts = np.cumsum(self.sizes) - self.sizes
        # The whole Gram matrix, which other measures share, unless few of its blocks are wanted or it is
        # far larger than the points.
        n_points, n_features = stack.cloud.shape[1:]
        pays = n_points**2 <= 2 * np.sum(self.sizes[chosen].sum(axis=1) ** 2)
        fits = n_points <= min(MAX_GRAM_POINTS, max(4096, n_features))
        self._gram = None
        if stack.cloud.points is None or (pays and fits):
            gram, self._floors = stack.cloud.gram_and_floors(n_jobs)
            self._gram = to_host(gram)
        else:
            self._floors = stack.cloud.rounding()

    def points(self, cell: int) -> Cloud:
        """One cell's points, to be read on the host."""
        if self._cloud.device == "cpu":
            return self._cloud
        return Cloud(self._cloud.points[cell : cell + 1])

    def batches(self, n_draws: int) -> list[np.ndarray]:
        """The places of pairs to solve together. They depend on the sizes alone, and on no thread count."""
        sizes = np.sort(self.sizes[self.chosen], axis=1)
        classes = np.ceil(np.log(sizes) / np.log(1.25)) @ [100, 1]
        batches = []
        for kind in np.unique(classes):
            places = np.flatnonzero(classes == kind)
            n = sizes[places].max(axis=0).sum()
            batches += [places[some] for some in split(len(places), _BATCH_VALUES // (n * max(n, n_draws)))]
        return batches

    def batch(self, cell: int, places: np.ndarray) -> PairBatch:
        """Those of the pairs at `places` that a hyperplane separates."""
        pairs = self.chosen[places]
        pairs = np.take_along_axis(pairs, np.argsort(self.sizes[pairs], axis=1, kind="stable"), axis=1)
        sides, weights = [], []
        for manifolds in pairs.T:
            sizes = self.sizes[manifolds, None]
            along = np.arange(sizes.max())
            sides.append(self._rows[self._starts[manifolds, None] + np.minimum(along, sizes - 1)])
            weights.append((along < sizes) / (2 * sizes))
        rows, midpoints = np.hstack(sides), np.hstack(weights)

        grams = self._products(cell, rows)
        floors = np.maximum(RANK_TOLERANCE * np.einsum("pii,pi->p", grams, midpoints), self._floors[cell])
        toward = (grams @ midpoints[..., None])[..., 0]
        toward -= np.vecdot(toward, midpoints)[:, None] / 2
        grams -= toward[:, None]
        grams -= toward[..., None]
        scales = np.maximum(
            np.einsum("pii,pi->p", grams, midpoints), np.maximum(floors, np.finfo(float).tiny)
        )
        grams *= 1 / scales[:, None, None]
        floors = np.minimum(floors / scales, MOST_ROUNDING)
        batch = PairBatch(sides[0].shape[1], places, rows, midpoints, grams, *factorise(grams, floors))
        return batch.take(np.flatnonzero(_separable(batch, self.sizes[pairs].sum(axis=1), floors)))

    def _products(self, cell: int, rows: np.ndarray) -> np.ndarray:
        """Inner products (pairs, n, n) of the points in `rows` (pairs, n), about any origin."""
        if self._gram is not None:
            return self._gram[cell].take(rows[:, :, None] * self._gram.shape[1] + rows[:, None])
        cloud, grams = self.points(cell), np.zeros(rows.shape + rows.shape[1:])
        for features in split(cloud.shape[2], max(256, 2**19 // rows.size)):
            points = center(cloud.read(rows.ravel(), features).reshape(*rows.shape, -1))[0]
            with np.errstate(invalid="ignore", over="ignore"):
                grams += points @ points.mT
        if not (np.isfinite(grams).all() and grams.any()):
            # The Gram matrix of few features is cheap, and names what is wrong with the points as a whole.
            cloud.smaller_gram()
        return grams


def _separable(batch: PairBatch, sizes: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Whether a hyperplane separates each pair, whose directions of less than `floors` do not count."""
    separable = batch.ranks >= sizes - 1  # affinely independent points can be given any signs
    if len(open_pairs := np.flatnonzero(~separable)):
        # With the signs as the target's products, the projection is the readout of widest margin. If it is
        # found, and too short to be living off the directions that do not count, it is a proof.
        signs = np.tile(batch.signs, (len(open_pairs), 1, 1))
        lengths = project(batch.grams[open_pairs], batch.n_first, signs)[1][:, 0, 0]
        separable[open_pairs] = (lengths > 0) & (lengths * floors[open_pairs] < 0.1)
    for pair in np.flatnonzero(~separable & (batch.ranks > 0)):
        coordinates = center(batch.axes[pair, : batch.ranks[pair]].T.copy())[0]
        (separable[pair],) = mostly_separable(
            Factor((coordinates @ coordinates.T)[None]), batch.signs[None], 1
        )
    return separable
