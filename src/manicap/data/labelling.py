"""Which manifold each point belongs to."""

import copy
import math
from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from array_api_compat import is_torch_array

from manicap.data.arrays import Seed, as_generator, as_numbers
from manicap.errors import InputError


class Labelling:
    """A label for each point.

    Attributes:
        names: the distinct labels, in order of first appearance, so that renaming them changes no result.
        codes: (n_points,), each point's index in `names`.
    """

    names: tuple[Hashable, ...]
    codes: np.ndarray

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

    def shuffled(self, *, rng: Seed = 0) -> Self:
        """The same points with their labels permuted: the control for every measure."""
        other = copy.copy(self)
        other.names, other.codes = encode_labels(as_generator(rng).permutation(self.labels))
        return other


def encode_labels(labels: Any) -> tuple[tuple[Hashable, ...], np.ndarray]:
    """The `names` and `codes` of a Labelling."""
    if isinstance(labels, str | bytes) or not np.iterable(labels):
        raise InputError(f"labels must be a sequence with one label per point, but it is {labels!r}.")
    shape = tuple(getattr(labels, "shape", ()))
    if len(shape) > 1:
        if math.prod(shape) != max(shape):
            raise InputError(
                f"labels must hold one label per point, but its shape is {shape}. "
                "For one-hot labels, pass labels.argmax(1)."
            )
        labels = (as_numbers(labels) if is_torch_array(labels) else np.asarray(labels)).ravel()
    values = labels.tolist() if hasattr(labels, "tolist") else [_plain(label) for label in labels]
    index: dict[Hashable, int] = {}
    try:
        codes = np.array([index.setdefault(value, len(index)) for value in values], dtype=np.intp)
    except TypeError as error:
        raise InputError(f"Each label must be a single number or text ({error}).") from error
    for name, code in index.items():
        if is_missing(name):
            row = int(np.argmax(codes == code))
            raise InputError(f"The label of row {row} is missing ({name}). Label that point or drop it.")
    return tuple(index), codes


def _plain(label: Any) -> Any:
    """NumPy and torch scalars as Python values. Tensors would otherwise be told apart by identity."""
    return label.tolist() if hasattr(label, "tolist") else label


def is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA compares as NA.
    return label is None or str(label == label) != "True"
