"""Which manifold each point belongs to."""

import copy
import math
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from array_api_compat import is_torch_array

from manicap.data.arrays import Seed, as_generator, as_numbers
from manicap.errors import InputError


class Labelling:
    """A label for each point.

    Attributes
    ----------
    names : tuple
        The distinct labels, in order of first appearance, so that renaming them changes no result.
    codes : ndarray of shape (n_points,)
        Each point's index in `names`.
    groups : ndarray of shape (n_points,) or None
        The number of each point's group, unless all points are independent.
    """

    names: tuple[Hashable, ...]
    codes: np.ndarray
    groups: np.ndarray | None

    @property
    def originals(self) -> np.ndarray:
        """For each point, the first row that has the same values."""
        raise NotImplementedError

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
    def distinct_sizes(self) -> np.ndarray:
        """The number of points in each manifold, with exact copies counted once."""
        return np.bincount(self.codes[self._first_alike(self.originals) == np.arange(self.n_points)])

    @property
    def blocks(self) -> np.ndarray:
        """Each point's block, numbered in order of first appearance.

        Points of one manifold are in one block if they share a group or are exact copies. Blocks are what is
        independent, so they are shuffled, and left out, whole.
        """
        rows = np.arange(self.n_points)
        links = [self._first_alike(each) for each in (self.originals, self.groups) if each is not None]
        firsts = rows
        while any((firsts[link] != firsts).any() for link in links):  # a copy may join two groups
            for link in links:
                lowest = firsts.copy()
                np.minimum.at(lowest, link, firsts)
                firsts = lowest[link]
        return np.unique(firsts, return_inverse=True)[1]

    def shuffled(self, *, rng: Seed = 0) -> Self:
        """The same points with their labels permuted: the control for every measure."""
        other = copy.copy(self)
        (codes,) = self.permuted_codes([as_generator(rng)])
        other.names, other.codes = encode_labels(np.fromiter(self.names, dtype=object)[codes])
        return other

    def permuted_codes(self, generators: Iterable[np.random.Generator]) -> np.ndarray:
        """For each generator, `codes` permuted among the blocks: (generators, n_points).

        A group that holds every label, as a run of a scanner does, is permuted within itself. Its offset
        then falls on every manifold alike, as it does under the true labels.
        """
        blocks = self.blocks
        starts = np.unique(blocks, return_index=True)[1]
        strata = np.zeros(len(starts), int)
        if self.groups is not None:
            groups = self.groups[starts]
            strata = np.where(np.bincount(groups)[groups] == self.n_manifolds, groups + 1, 0)
        places, permuted = np.argsort(strata, kind="stable"), []
        for generator in generators:
            # Rows are permuted, not blocks, so that two layers agree as far as their copies allow.
            turns = np.argsort(generator.permutation(self.n_points))[starts]
            donors = np.empty_like(places)
            donors[places] = np.lexsort((turns, strata))
            permuted.append(self.codes[starts][donors][blocks])
        return np.array(permuted)

    def _first_alike(self, kinds: np.ndarray) -> np.ndarray:
        """For each point, the first row of its manifold that has the same number in `kinds`."""
        _, firsts, inverse = np.unique(
            kinds * self.n_manifolds + self.codes, return_index=True, return_inverse=True
        )
        return firsts[inverse]


def encode_labels(labels: Any, noun: str = "label") -> tuple[tuple[Hashable, ...], np.ndarray]:
    """The `names` and `codes` of a Labelling."""
    if isinstance(labels, str | bytes) or not np.iterable(labels):
        raise InputError(f"{noun}s must be a sequence with one {noun} per point, but it is {labels!r}.")
    shape = tuple(getattr(labels, "shape", ()))
    if len(shape) > 1:
        if math.prod(shape) != max(shape):
            raise InputError(
                f"{noun}s must hold one {noun} per point, but its shape is {shape}. "
                "For one-hot labels, pass labels.argmax(1)."
            )
        labels = (as_numbers(labels) if is_torch_array(labels) else np.asarray(labels)).ravel()
    values = labels.tolist() if hasattr(labels, "tolist") else [_plain(label) for label in labels]
    index: dict[Hashable, int] = {}
    try:
        codes = np.array([index.setdefault(value, len(index)) for value in values], dtype=np.intp)
    except TypeError as error:
        raise InputError(f"Each {noun} must be a single number or text ({error}).") from error
    for name, code in index.items():
        if is_missing(name):
            row = int(np.argmax(codes == code))
            raise InputError(f"The {noun} of row {row} is missing ({name}). Give that point one, or drop it.")
    return tuple(index), codes


def _plain(label: Any) -> Any:
    """NumPy and torch scalars as Python values. Tensors would otherwise be told apart by identity."""
    return label.tolist() if hasattr(label, "tolist") else label


def is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA compares as NA.
    return label is None or str(label == label) != "True"
