"""The points of a stack as exact capacity reads them: through their Gram matrix, or as they are."""

import numpy as np
from array_api_compat import array_namespace

from manicap.data.cloud import FEWER_POINTS, MAX_GRAM_POINTS
from manicap.data.stack import Stack
from manicap.errors import InputError
from manicap.measures import dichotomies
from manicap.parallel import split, thread_map
from manicap.solvers.cone import ConeProjector
from manicap.solvers.separability import each_separable
from manicap.solvers.working_set import WorkingSetProjector
from manicap.tensors import Array, beside, to_host

_MOST_POINTS, _MOST_VALUES = 200_000, 500_000_000


def is_narrow(n_points: int, n_features: int) -> bool:
    """Whether there are so many points for the features that their Gram matrix is not worth making."""
    return n_points > min(max(1500, 8 * n_features), MAX_GRAM_POINTS)


class GramCones:
    """Any number of cells, on any device. `keep` narrows them to those that will be measured."""

    def __init__(self, stack: Stack, n_jobs: int | None) -> None:
        self._stack, self._n_jobs, self._factor = stack, n_jobs, stack.cloud.factor(n_jobs)
        self.ranks, self.most_axes = self._factor.ranks, stack.n_points

    def why_not_separable(self, generator: np.random.Generator) -> list[str | None]:
        return dichotomies.why_not_separable(self._stack, self._factor, generator, self._n_jobs)

    def separable(self, sides: np.ndarray) -> np.ndarray:
        """(cells, splits), for the signs (splits, n_manifolds) of the manifolds."""
        return each_separable(self._factor, sides.take(self._stack.codes, axis=1), self._n_jobs)

    def keep(self, cells: np.ndarray) -> None:
        self._factor = self._factor.take(cells)
        self.ranks = self._factor.ranks

    def batch_size(self, n_cells: int) -> int:
        """How many draws to solve together."""
        return max(64, (2**15 if self._stack.cloud.device == "cpu" else 2**24 // n_cells) // self.most_axes)

    def targets(self, normals: np.ndarray, cells: np.ndarray) -> Array:
        """(cells, rows, n_axes), from `normals` (rows, most_axes)."""
        used = beside(self._factor.used[cells, None].astype(float), self._factor.gram)
        return _at_mean_length(used * beside(normals[:, : used.shape[2]], used), used)

    def projector(self, signs: np.ndarray, normals: np.ndarray) -> ConeProjector:
        return ConeProjector(self._factor, signs, self.targets(normals, self.ranks > 0))

    def squared_distances(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(cells, some, others), on the host."""
        products, lengths = to_host(self._factor.gram[:, some[:, None], others]), self._factor.squared_lengths
        return lengths[:, some, None] + lengths[:, None, others] - 2 * products

    def in_features(self, vectors: np.ndarray, centered: Array, columns: np.ndarray | slice) -> Array:
        """`vectors` (cells, rows, n_axes) along some `columns`, whose values `centered` holds."""
        return self._factor.mixtures(beside(vectors, centered)) @ centered


class NarrowCones:
    """One cell, on the host, in memory that grows as points × features."""

    def __init__(self, stack: Stack, n_jobs: int | None) -> None:
        self._stack, self._n_jobs, cloud = stack, n_jobs, stack.cloud
        if stack.n_points > _MOST_POINTS or stack.n_points * cloud.shape[2] > _MOST_VALUES:
            raise InputError(
                f"{stack.n_points:,} points of {cloud.shape[2]:,} features are more than exact capacity "
                f"takes: {_MOST_POINTS:,} points, and {_MOST_VALUES:,} values in all. {FEWER_POINTS}"
            )
        (means,), (variances,), (usable,) = cloud.moments()
        self._projector = WorkingSetProjector(
            lambda rows: cloud.read(rows, slice(None))[0], stack.n_points, means, variances * usable
        )
        self.most_axes = cloud.shape[2]
        self.ranks = np.array([self.most_axes])

    def why_not_separable(self, generator: np.random.Generator) -> list[str | None]:
        signs = dichotomies.random_dichotomies(self._stack, dichotomies.N_TESTS, generator)
        if rows := dichotomies.copy_in_two_manifolds(self._stack):
            return [dichotomies.point_in_two_manifolds(self._stack, rows)]
        majority = len(signs) // 2 + 1
        votes = self._projector.separable(signs[:majority]).sum()
        if 0 < votes < majority:
            votes += self._projector.separable(signs[majority:]).sum()
        return [None if votes >= majority else dichotomies.too_few_features(self._stack, self.most_axes)]

    def separable(self, sides: np.ndarray) -> np.ndarray:
        def test(rows: slice) -> np.ndarray:
            return self._projector.separable(sides[rows][:, self._stack.codes])

        return np.concatenate(thread_map(test, split(len(sides), self.batch_size(1)), self._n_jobs))[None]

    def keep(self, cells: np.ndarray) -> None:
        pass

    def batch_size(self, n_cells: int) -> int:
        # The draws of a batch share each pass over the points, which matters once those outgrow the cache.
        return 64 if self._stack.n_points * self.most_axes > 2**24 else 16

    def targets(self, normals: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return _at_mean_length(normals[None], np.ones((1, 1, self.most_axes)))

    def projector(self, signs: np.ndarray, normals: np.ndarray) -> WorkingSetProjector:
        return self._projector

    def squared_distances(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        first, second = self._projector.coordinates(some), self._projector.coordinates(others)
        return (np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * first @ second.T)[None]

    def in_features(self, vectors: np.ndarray, centered: Array, columns: np.ndarray | slice) -> Array:
        return vectors[..., columns]


Cones = GramCones | NarrowCones


def _at_mean_length(targets: Array, used: Array) -> Array:
    """A projection scales with its target, so fixing ‖t‖² at its mean removes noise and adds no bias."""
    xp = array_namespace(targets)
    return targets * xp.sqrt(xp.sum(used, axis=2) / xp.vecdot(targets, targets))[..., None]
