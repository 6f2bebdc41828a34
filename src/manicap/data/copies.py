"""Points that are exact copies of each other."""

import hashlib

import numpy as np

from manicap.tensors import Array, to_host

_SCREENED = 48  # features, which tell almost all points apart without reading the rest


def first_equal_rows(points: Array) -> np.ndarray:
    """For each row of `points` (n_points, n_features), the first row that has the same values."""
    stride = -(-points.shape[1] // _SCREENED)
    firsts = _first_equal([row.tobytes() for row in _comparable(points[:, ::stride])])
    if stride > 1:
        suspects = np.flatnonzero(np.bincount(firsts)[firsts] > 1)
        digests = [hashlib.sha256(_comparable(points[row]).data).digest() for row in suspects.tolist()]
        firsts[suspects] = suspects[_first_equal(digests)]
    return firsts


def _comparable(values: Array) -> np.ndarray:
    """Values whose bytes are equal if they are. Adding zero turns −0.0 into 0.0."""
    with np.errstate(invalid="ignore"):
        return np.ascontiguousarray(to_host(values) + 0)


def _first_equal(items: list[bytes]) -> np.ndarray:
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(item, place) for place, item in enumerate(items)], dtype=np.intp)
