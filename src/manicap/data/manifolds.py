"""Labelled points: the input of every measure."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Seed, as_generator, as_numbers, as_numbers_in_place, as_points
from manicap.data.cloud import Cloud
from manicap.data.copies import first_equal_rows
from manicap.data.labelling import Labelling, encode_labels
from manicap.errors import InputError, check_choice, check_count
from manicap.parallel import serial_blas, split
from manicap.solvers.factor import Factor
from manicap.tensors import Device, beside, on_host, to_host, zeros

SAMPLED = ("points", "features")


def check_sampled(sampled: str | Iterable[str]) -> tuple[str, ...]:
    """The `sampled` option, from a list or from text with commas."""
    listed = sampled if np.iterable(sampled) and not isinstance(sampled, str) else str(sampled).split(",")
    names = {check_choice("thing sampled", str(name).strip().lower(), SAMPLED) for name in listed}
    return tuple(name for name in SAMPLED if name in names)


class Manifolds(Labelling):
    """Points with a label each. The points of one label form a manifold.

    Parameters
    ----------
    points : array, tensor, memory map or DataFrame
        A row per point; further axes are flattened. It is neither copied nor changed: a CUDA tensor stays on
        its card. Its values are first read, and checked, by a measure.
    labels : sequence
        A number or a text for each point.
    groups : sequence, optional
        For each point its run, block, speaker or sentence. Points of one group are not independent, so the
        control shuffles them as one, and the probe and the intervals leave them out together.
    sampled : str or sequence of str, default ("points", "features")
        What another experiment would draw anew, and so what intervals cover. A model's layer has only
        "points", since its features are all there are.

    Attributes
    ----------
    points : array of shape (n_points, n_features)
        Read-only. After `from_gram`, coordinates in at most n_points axes.
    names : tuple
        The distinct labels, in order of first appearance.
    codes : ndarray of shape (n_points,)
        Each point's index in `names`.
    n_features : int
        The width of the representation that the points came from.

    Examples
    --------
    >>> mc.Manifolds(np.eye(6), ["cat", "cat", "cat", "dog", "dog", "dog"], groups=[1, 2, 3, 1, 2, 3])
    Manifolds(2 manifolds × 3 points × 6 features, in 3 groups)
    """

    def __init__(
        self, points: Any, labels: Any, *, groups: Any = None, sampled: str | Iterable[str] = SAMPLED
    ) -> None:
        self.points = as_points(points)
        self.n_features: int = self.points.shape[1]
        self.sampled = check_sampled(sampled)
        self.has_features = True  # False if only the inner products are the user's
        self._clouds: dict[Device, Cloud] | None = None
        self._originals: np.ndarray | None = None
        self._set_labels(labels)
        self.groups = None if groups is None else encode_labels(groups, "group")[1]
        if self.groups is not None and len(self.groups) != self.n_points:
            raise InputError(
                f"There are {len(self.groups)} groups for {self.n_points} points. Give one group per row."
            )

    @property
    def originals(self) -> np.ndarray:
        if self._originals is None:
            self._originals = first_equal_rows(self.points)
        return self._originals

    def redrawn(self, rng: Seed) -> "Manifolds":
        """The data that one repeat samples from. Only a pseudo-population differs from repeat to repeat."""
        return self

    @classmethod
    def from_arrays(cls, arrays: Iterable[Any] | Mapping[Hashable, Any], *, feature_axis: int = 0) -> Self:
        """One matrix per manifold, in a list or by name. By default each is (n_features, n_points)."""
        if feature_axis not in (0, 1, -1):
            raise InputError(f"feature_axis must be 0 or 1, but it is {feature_axis!r}.")
        blocks = {}
        for name, array in arrays.items() if isinstance(arrays, Mapping) else enumerate(arrays):
            block = as_numbers_in_place(array)
            if block.ndim != 2 or 0 in block.shape:
                raise InputError(
                    f"Manifold {name!r} must be a matrix, but its shape is {tuple(block.shape)}."
                )
            blocks[name] = block.T if feature_axis == 0 else block
        widths = sorted({block.shape[1] for block in blocks.values()})
        if len(widths) != 1:
            raise InputError(
                f"Every manifold needs the same number of features along axis {feature_axis}, but the "
                f"{len(blocks)} arrays have {widths}. If features lie on the other axis, set feature_axis."
            )
        labels = [name for name, block in blocks.items() for _ in range(len(block))]
        parts = list(blocks.values())
        if not any(map(on_host, parts)):
            return cls(array_namespace(*parts).concat([beside(part, parts[0]) for part in parts]), labels)
        points = np.empty((len(labels), widths[0]), np.result_type(*{to_host(p[:0]).dtype for p in parts}))
        return cls(np.concatenate([to_host(part) for part in parts], out=points), labels)

    @classmethod
    def from_gram(cls, gram: Any, labels: Any, *, n_features: int | None = None) -> Self:
        """Points known by their inner products (n_points, n_points), which is all that any measure needs."""
        gram = as_numbers(gram).astype(float)
        if gram.ndim != 2 or gram.shape[0] != gram.shape[1] or not np.isfinite(gram).all():
            raise InputError(f"A Gram matrix is square and finite, but this {gram.shape} array is not.")
        with serial_blas:
            factor = Factor(gram[None]).of_cell(0)
            probe = np.cos(np.arange(len(gram)))
            error = np.linalg.norm(gram @ probe - factor @ (probe @ factor))
        if error > 1e-3 * abs(np.trace(gram)):
            raise InputError("This matrix is not symmetric and positive semidefinite, as inner products are.")
        manifolds = cls(factor if factor.size else np.zeros((len(gram), 1)), labels, sampled="points")
        manifolds.n_features, manifolds.has_features = n_features or manifolds.n_features, False
        return manifolds

    def cloud(self, device: Device = "cpu") -> Cloud:
        """The points as the measures read them."""
        clouds = {} if self._clouds is None else self._clouds
        if device not in clouds:
            clouds[device] = Cloud(self.points[None], device)
        return clouds[device]

    def cached(self) -> Self:
        """A copy that keeps its Gram matrix between measures, and shares it with its relabellings."""
        other = copy.copy(self)
        other._clouds = {} if self._clouds is None else self._clouds
        return other

    def relabeled(self, labels: Any) -> Self:
        """The same points under other labels."""
        other = copy.copy(self)
        other._set_labels(labels)
        return other

    def subsample(
        self, *, n_manifolds: int | None = None, n_points: int | None = None, rng: Seed = 0
    ) -> "Manifolds":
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

    def take(self, rows: np.ndarray) -> "Manifolds":
        """The points in `rows`, with their labels and groups."""
        groups = None if self.groups is None else self.groups[rows]
        other = Manifolds(self.points[rows], self.labels[rows], groups=groups, sampled=self.sampled)
        other.n_features, other.has_features = self.n_features, self.has_features
        return other

    def with_points(self, points: Any) -> "Manifolds":
        """Other features of the same points, with their labels and groups."""
        return Manifolds(points, self.labels, groups=self.groups, sampled=self.sampled)

    def in_memory(self) -> Self:
        """The same manifolds, with a copy of points that were mapped from a file."""
        other = copy.copy(self)
        other.points, other._clouds = as_points(np.array(self.points)), None
        return other

    def with_sampled(self, sampled: tuple[str, ...]) -> Self:
        """The same manifolds, with intervals that cover other sources of noise."""
        other = copy.copy(self)
        other.sampled = sampled
        return other

    def project(self, n_features: int, *, rng: Seed = 0) -> "Manifolds":
        """A Gaussian random projection, as in the paper. No measure needs it. Narrower points are kept."""
        if check_count("n_features", n_features) >= self.n_features:
            return self
        generator, cloud = as_generator(rng), self.cloud(self.points.device)
        projected = zeros((self.n_points, n_features), cloud.read(slice(1), slice(1)))
        with serial_blas:
            for features in split(self.points.shape[1], 1024):
                (block,) = cloud.read(slice(None), features)
                projected += block @ beside(generator.standard_normal((block.shape[1], n_features)), block)
        return self.with_points(projected / n_features**0.5)

    def __repr__(self) -> str:
        fewest, most = self.sizes.min(), self.sizes.max()
        sizes = f"{most}" if fewest == most else f"{fewest} to {most}"
        shape = f"{self.n_manifolds} manifolds × {sizes} points × {self.n_features:,} features"
        return f"Manifolds({shape}{'' if self.groups is None else f', in {self.groups.max() + 1:,} groups'})"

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
