"""What is checked, and left out, once a layer's values have been read."""

import logging
from typing import Any

import numpy as np

from manicap.data.arrays import as_points
from manicap.data.files.request import Request
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError
from manicap.parallel import split
from manicap.wording import abridged

_BLOCK_VALUES = 2**20
FEWEST_ROWS = 8  # in fewer, spike counts may run 0, 1, 2, ... by chance

logger = logging.getLogger("manicap")


def clean_manifolds(
    title: str, values: np.ndarray, labels: np.ndarray, request: Request, names: tuple[Any, Any] | None = None
) -> Manifolds:
    """`names` are a table's pandas indexes of rows and columns."""
    points = as_points(values)
    rows, columns = names or (range(len(points)), range(points.shape[1]))
    drop_rows, drop_columns = labels == "", np.zeros(points.shape[1], bool)
    if not request.features:
        drop_columns[_bookkeeping(points, labels)] = True
        if drop_columns.any():
            shown = abridged(repr(columns[at]) for at in np.flatnonzero(drop_columns))
            logger.warning(
                "Left out of %r: feature %s, which counts the rows or repeats the labels.", title, shown
            )

    bad_rows, bad_columns = _missing(points, ~drop_rows)
    if bad_rows.any() and request.missing == "error":
        some_rows = abridged((str(rows[at]) for at in np.flatnonzero(bad_rows)), 5)
        some_columns = abridged((repr(columns[at]) for at in np.flatnonzero(bad_columns)), 5)
        raise InputError(
            f"{title!r} has missing or infinite values in {getattr(rows, 'name', 'row')} {some_rows}, and in "
            f"feature {some_columns}{'' if names else ' (counting from 0)'}. Pass --missing drop-rows to "
            f"leave out {bad_rows.sum():,} of {len(rows):,} points, or --missing drop-features to leave out "
            f"{bad_columns.sum():,} of {len(columns):,} features."
        )
    if request.missing == "drop-rows":
        drop_rows |= bad_rows
        points, labels = _without(title, points, drop_rows, 0), labels[~drop_rows]
    elif bad_columns.any():
        points, drop_columns = _without(title, points, bad_columns, 1), drop_columns[~bad_columns]
    if drop_columns.any():
        points = points[:, ~drop_columns]
    if _is_one_hot(points[:8]) and _is_one_hot(points):
        logger.warning("%r is measured as a layer, but it looks like one-hot labels.", title)
    return Manifolds(points, labels)


def _without(title: str, points: np.ndarray, missing: np.ndarray, axis: int) -> np.ndarray:
    noun = "features" if axis else "points"
    if missing.all():
        raise InputError(f"All {noun} of {title!r} have missing values, so dropping them leaves nothing.")
    if not missing.any():
        return points
    logger.warning(
        "Left out of %r for missing values: %s of %s %s.", title, missing.sum(), len(missing), noun
    )
    return points.compress(~missing, axis)


def _missing(points: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the `wanted` rows, and which columns, hold a value that is not finite."""
    rows, columns = np.zeros(len(points), bool), np.zeros(points.shape[1], bool)
    if points.dtype.kind == "f":
        # In blocks along the slower axis, so that a mapped file is read once, in order.
        by_column = points.strides[1] > points.strides[0]
        for part in split(points.shape[by_column], max(1, _BLOCK_VALUES // points.shape[not by_column])):
            block = (slice(None), part) if by_column else (part, slice(None))
            if not (finite := np.isfinite(points[block])).all():
                bad = ~finite & wanted[block[0], None]
                rows[block[0]] |= bad.any(axis=1)
                columns[block[1]] |= bad.any(axis=0)
    return rows, columns


def _bookkeeping(points: np.ndarray, labels: np.ndarray) -> list[int]:
    """The features that count the rows, or are the labels, as in a matrix [trial, label, rates]."""
    if len(points) < FEWEST_ROWS or points.shape[1] < 2:
        return []
    with np.errstate(invalid="ignore", over="ignore"):
        start = points[:3].astype(float)
        rising = np.flatnonzero((np.diff(start, axis=0) == 1).all(axis=0))
        found = [int(at) for at in rising if (np.diff(points[:, at].astype(float)) == 1).all()]
    # Two labels, 0 and 1, could be matched by a unit that tells them apart perfectly.
    if len(set(labels)) > 2 and all(label.isdecimal() for label in set(labels)):
        numbers = labels.astype(float)
        ends = {*range(min(4, points.shape[1])), *range(max(points.shape[1] - 4, 0), points.shape[1])}
        found += [at for at in ends if np.array_equal(points[:, at], numbers)]
    return found if len(found) < points.shape[1] else []


def _is_one_hot(points: np.ndarray) -> bool:
    return bool((np.count_nonzero(points, axis=1) == 1).all() and (points.max(axis=1) == 1).all())
