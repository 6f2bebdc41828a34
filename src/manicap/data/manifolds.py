"""Labelled points: the input of every measure."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from manicap.data.arrays import Seed, as_generator, as_numbers, as_points, encode_labels
from manicap.data.cloud import Cloud
from manicap.errors import InputError, check_count
from manicap.parallel import serial_blas, split
from manicap.solvers.factor import Factor


class Manifolds:
    """Points with a label each. The points of one label form a manifold.

    `points` has a row per point; further axes are flattened. It may be an array, a tensor, a memory map or
    a DataFrame, and is neither copied nor changed. Its values are first read, and checked, by a measure.

    Attributes:
        points: (n_points, n_features), read-only. After `from_gram`, coordinates in at most n_points axes.
        names: the distinct labels, in order of first appearance.
        codes: (n_points,), each point's index in `names`.
        n_features: the width of the representation that the points came from.
    """

    def __init__(self, points: Any, labels: Any) -> None:
        self.points = as_points(points)
        self.n_features: int = self.points.shape[1]
        self._cloud: Cloud | None = None
        self._set_labels(labels)

    @classmethod
    def from_arrays(cls, arrays: Iterable[Any] | Mapping[Hashable, Any], *, feature_axis: int = 0) -> Self:
        """One matrix per manifold, in a list or by name. By default each is (n_features, n_points)."""
        if feature_axis not in (0, 1, -1):
            raise InputError(f"feature_axis must be 0 or 1, but it is {feature_axis!r}.")
        blocks = {}
        for name, array in arrays.items() if isinstance(arrays, Mapping) else enumerate(arrays):
            block = as_numbers(array)
            if block.ndim != 2 or block.size == 0:
                raise InputError(f"Manifold {name!r} must be a matrix, but its shape is {block.shape}.")
            blocks[name] = block.T if feature_axis == 0 else block
        widths = sorted({block.shape[1] for block in blocks.values()})
        if len(widths) != 1:
            raise InputError(
                f"Every manifold needs the same number of features along axis {feature_axis}, but the "
                f"{len(blocks)} arrays have {widths}. If features lie on the other axis, set feature_axis."
            )
        labels = [name for name, block in blocks.items() for _ in block]
        points = np.empty((len(labels), widths[0]), np.result_type(*{b.dtype for b in blocks.values()}))
        return cls(np.concatenate(list(blocks.values()), out=points), labels)

    @classmethod
    def from_gram(cls, gram: Any, labels: Any, *, n_features: int | None = None) -> Self:
        """Points known by their inner products (n_points, n_points), which is all that any measure needs."""
        gram = as_numbers(gram).astype(float)
        if gram.ndim != 2 or gram.shape[0] != gram.shape[1] or not np.isfinite(gram).all():
            raise InputError(f"A Gram matrix is square and finite, but this {gram.shape} array is not.")
        with serial_blas:
            factor = Factor(gram).coordinates
            probe = np.cos(np.arange(len(gram)))
            error = np.linalg.norm(gram @ probe - factor @ (probe @ factor))
        if error > 1e-3 * abs(np.trace(gram)):
            raise InputError("This matrix is not symmetric and positive semidefinite, as inner products are.")
        manifolds = cls(factor if factor.size else np.zeros((len(gram), 1)), labels)
        manifolds.n_features = n_features or manifolds.n_features
        return manifolds

    @property
    def n_points(self) -> int:
        """The number of points in all."""
        return len(self.codes)

    @property
    def n_manifolds(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        """The number of points in each manifold, in the order of `names`."""
        return np.bincount(self.codes)

    @property
    def labels(self) -> np.ndarray:
        """Each point's label."""
        return np.fromiter(self.names, dtype=object)[self.codes]

    @property
    def members(self) -> list[np.ndarray]:
        """The rows of each manifold, in the order of `names`."""
        return np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes)[:-1])

    @property
    def cloud(self) -> Cloud:
        """The points as the measures read them."""
        return self._cloud or Cloud(self.points)

    def cached(self) -> Self:
        """A copy that keeps its Gram matrix between measures, and shares it with its relabellings."""
        other = copy.copy(self)
        other._cloud = self.cloud
        return other

    def relabeled(self, labels: Any) -> Self:
        """The same points under other labels."""
        other = copy.copy(self)
        other._set_labels(labels)
        return other

    def shuffled(self, *, rng: Seed = 0) -> Self:
        """The same points with their labels permuted: the control for every measure."""
        return self.relabeled(as_generator(rng).permutation(self.labels))

    def subsample(
        self, *, n_manifolds: int | None = None, n_points: int | None = None, rng: Seed = 0
    ) -> Self:
        """A random `n_manifolds` of the manifolds that have `n_points` points, and so many of each."""
        generator = as_generator(rng)
        least = 1 if n_points is None else check_count("n_points", n_points)
        members = [rows for rows in self.members if len(rows) >= least]
        wanted = (
            max(2, len(members)) if n_manifolds is None else check_count("n_manifolds", n_manifolds, least=2)
        )
        if len(members) < wanted:
            raise InputError(
                f"{wanted} manifolds of at least {least} points are needed, but {len(members)} of the "
                f"{self.n_manifolds} have that many (the largest has {self.sizes.max()}). Ask for fewer."
            )
        chosen = [members[index] for index in generator.permutation(len(members))[:wanted]]
        return self.take(np.sort(np.concatenate([generator.permutation(rows)[:n_points] for rows in chosen])))

    def take(self, rows: np.ndarray) -> Self:
        """The points in `rows`, with their labels."""
        other = type(self)(self.points[rows], self.labels[rows])
        other.n_features = self.n_features
        return other

    def project(self, n_features: int, *, rng: Seed = 0) -> Self:
        """A Gaussian random projection, as in the paper. No measure needs it. Narrower points are kept."""
        if check_count("n_features", n_features) >= self.n_features:
            return self
        generator, cloud = as_generator(rng), self.cloud
        projected = np.zeros((self.n_points, n_features))
        with serial_blas:
            for features in split(self.points.shape[1], 1024):
                block = cloud.read(slice(None), features)
                projected += block @ generator.standard_normal((block.shape[1], n_features))
        return type(self)(projected / np.sqrt(n_features), self.labels)

    def __repr__(self) -> str:
        fewest, most = self.sizes.min(), self.sizes.max()
        sizes = f"{most}" if fewest == most else f"{fewest} to {most}"
        return f"Manifolds({self.n_manifolds} manifolds × {sizes} points × {self.n_features:,} features)"

    def _set_labels(self, labels: Any) -> None:
        self.names, self.codes = encode_labels(labels)
        n_rows, n_columns = self.points.shape
        if len(self.codes) != n_rows:
            hint = " They match the columns, so transpose the points." if len(self.codes) == n_columns else ""
            raise InputError(
                f"There are {len(self.codes)} labels for {n_rows} points. Give one label per row.{hint}"
            )
        if len(self.names) < 2:
            raise InputError(
                f"Every point has the label {self.names[0]!r}, which makes one manifold. "
                "At least two are needed to tell manifolds apart."
            )


def check_manifolds(manifolds: object) -> None:
    if not isinstance(manifolds, Manifolds):
        raise InputError(
            f"A measure takes Manifolds, not a {type(manifolds).__name__}. Pass Manifolds(points, labels) or "
            "Manifolds.from_arrays(arrays); for several layers, use analyze."
        )
