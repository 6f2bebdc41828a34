"""What is checked, and left out, once a layer's values have been read."""

import logging
from typing import Any

import numpy as np

from manicap.data.arrays import as_points
from manicap.data.labelling import encode_labels
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError
from manicap.files import signs
from manicap.files.request import Request
from manicap.parallel import split
from manicap.wording import abridged

_BLOCK_VALUES = 2**20
_ENDS = 4  # people put what describes the trials before or after the features

logger = logging.getLogger("manicap")


def clean_manifolds(
    title: str,
    values: np.ndarray,
    labels: np.ndarray,
    request: Request,
    groups: np.ndarray | None,
    names: tuple[Any, Any] | None = None,
) -> Manifolds:
    """`names` are a table's pandas indexes of rows and columns."""
    points = as_points(values)
    rows, columns = names or (range(len(points)), range(points.shape[1]))
    drop_rows, drop_columns = labels == "", np.zeros(points.shape[1], bool)
    if not request.features:
        certain, doubtful = _bookkeeping(points, labels)
        if doubtful:
            shown = abridged(repr(columns[at]) for at in doubtful)
            raise InputError(
                f"In {title!r}, feature {shown}{'' if names else ' (counting from 0)'} may be a trial number "
                f"or another label. Leave out the {'column' if names else 'matrix'} with --ignore, save the "
                "features alone, or pass --features '*' to keep them all."
            )
        drop_columns[certain] = True
        if drop_columns.any():
            shown = abridged(repr(columns[at]) for at in np.flatnonzero(drop_columns))
            logger.warning(
                "Left out of %r: feature %s, which counts points or repeats the labels.", title, shown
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
    if groups is not None and len(groups) == len(drop_rows):
        groups = groups[~drop_rows]
    return Manifolds(points, labels, groups=groups)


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


def _bookkeeping(points: np.ndarray, labels: np.ndarray) -> tuple[list[int], list[int]]:
    """The features that surely describe the trials, as in [trial, label, rates], and those that may."""
    n_rows, width = points.shape
    if n_rows < signs.FEWEST_ROWS or width < 2:
        return [], []
    with np.errstate(invalid="ignore", over="ignore"):
        start = points[: signs.FEWEST_ROWS].astype(float)
        rising = np.flatnonzero((np.diff(start, axis=0) == 1).all(axis=0)).tolist()
        among_fractions = bool((start % 1 > 0).any())
    names, code = encode_labels(labels)
    # Two labels, 0 and 1, could be matched by a unit that tells them apart perfectly.
    numbers = _as_numbers(labels) if len(names) > 2 else None
    certain, doubtful = [], []
    for at in sorted({*range(width)[:_ENDS], *range(width)[-_ENDS:], *rising}):
        values = points[:, at].astype(float)
        if signs.what_it_counts(values, [code]) or (numbers is not None and (values == numbers).all()):
            certain.append(at)
        elif signs.is_whole(values) and _looks_planned(values, code, among_fractions):
            doubtful.append(at)
    return (certain, doubtful) if len(certain) < width else ([], [])


def _as_numbers(labels: np.ndarray) -> np.ndarray | None:
    try:
        return labels.astype(float)
    except ValueError:
        return None


def _looks_planned(values: np.ndarray, code: np.ndarray, among_fractions: bool) -> bool:
    """Counts of a quiet unit show one sign of a design by chance, so among counts it takes more."""
    if among_fractions:
        return signs.is_design(values, [code])
    always_rises = bool((values[1:] > values[:-1]).all())
    return always_rises or (signs.is_balanced(values) and signs.follows_labels(values, [code]))


def _is_one_hot(points: np.ndarray) -> bool:
    return bool((np.count_nonzero(points, axis=1) == 1).all() and (points.max(axis=1) == 1).all())
