"""Loading a recording: what is checked, and left out, once its values have been read."""

import logging
from typing import Any, NamedTuple

import numpy as np

from manicap.data.arrays import as_numbers, as_points
from manicap.data.labelling import encode_labels
from manicap.errors import InputError
from manicap.files import signs
from manicap.files.layers import Recording
from manicap.files.request import Request
from manicap.parallel import split
from manicap.wording import abridged

_BLOCK_VALUES = 2**20
_ENDS = 4  # people put what describes the trials before or after the features

logger = logging.getLogger("manicap")


class Trials(NamedTuple):
    values: np.ndarray  # (trials, features), or with a time axis (trials, features, bins)
    rows: np.ndarray  # the number of each trial in its file


def load_trials(recording: Recording, request: Request) -> Trials:
    """All windows lose the same trials or features to missing values, so that they can be compared."""
    variable, rows, time = recording.variable, recording.own_rows, recording.time
    stored, subject, axis = variable.load(), variable.subject, recording.axes[0]
    axes, places = ((axis, time.axis), (0, -1)) if time else ((axis,), (0,))
    values = np.moveaxis(as_numbers(np.asarray(stored)), axes, places)
    if recording.rows is not None:
        values = values[rows]
    if time:
        values = values[..., time.bins].reshape(len(values), -1, time.bins.stop - time.bins.start)
    else:
        values = as_points(values)
    is_table = hasattr(stored, "columns") and axis == 0
    lines, names = (stored.index[rows], stored.columns) if is_table else (rows, range(values.shape[1]))
    counting = "" if is_table else " (counting from 0)"

    def features(chosen: Any) -> str:
        return abridged((repr(names[at]) for at in np.flatnonzero(chosen)), 5)

    drop_rows, drop_columns = recording.labels[rows] == "", np.zeros(values.shape[1], bool)
    if recording.groups is not None:
        drop_rows |= recording.groups[rows] == ""
    if not request.features and not time:
        drop_columns, doubtful = _bookkeeping(values, recording.labels[rows])
        if doubtful.any():
            raise InputError(
                f"In {subject}, feature {features(doubtful)}{counting} may be a trial number, a clock or "
                f"another label. Leave out the {'column' if is_table else 'matrix'} with --ignore, save the "
                "features alone, or pass --features '*' to keep them all."
            )
        if drop_columns.any():
            message = "Left out of %s: feature %s, which counts points or repeats the labels."
            logger.warning(message, subject, features(drop_columns))
    if recording.rows is not None and values.dtype.kind == "f":  # the units that only other sessions have
        drop_columns |= np.isnan(values).reshape(*values.shape[:2], -1).all(axis=(0, 2))

    bad_rows, bad_columns = _missing(values, ~drop_rows, ~drop_columns)
    cause = "values that were not observed" if variable.bins else "missing or infinite values"
    if variable.fill is not None and (blank := _never_written(values, variable.fill) & ~drop_rows).any():
        cause = f"only {variable.fill:g}s, which HDF5 gives for what was never written,"
        bad_rows, bad_columns = bad_rows | blank, ~drop_columns
    if bad_rows.any() and request.missing == "error":
        raise InputError(
            f"{subject} has {cause} in {getattr(lines, 'name', 'row')} {abridged(lines[bad_rows], 5)}, and "
            f"in feature {features(bad_columns)}{counting}. Pass --missing drop-rows to leave out "
            f"{bad_rows.sum():,} of {len(rows):,} points, or --missing drop-features to leave out "
            f"{bad_columns.sum():,} of {len(names):,} features."
        )
    if request.missing == "drop-rows":
        drop_rows |= bad_rows
        _tell_missing(subject, drop_rows, "points")
    else:
        drop_columns |= bad_columns
        _tell_missing(subject, drop_columns if drop_columns.all() else bad_columns, "features")
    values = values[~drop_rows] if drop_rows.any() else values
    values = values[:, ~drop_columns] if drop_columns.any() else values
    if not time and _is_one_hot(values[:8]) and _is_one_hot(values):
        logger.warning("%s is measured as a layer, but it looks like one-hot labels.", subject)
    return Trials(values, rows[~drop_rows])


def _tell_missing(subject: str, missing: np.ndarray, noun: str) -> None:
    if missing.all():
        raise InputError(f"All {noun} of {subject} have missing values, so dropping them leaves nothing.")
    if missing.any():
        logger.warning(
            "Left out of %s for missing values: %s of %s %s.", subject, missing.sum(), len(missing), noun
        )


def _missing(values: np.ndarray, *wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the `wanted` rows and columns hold a value that is not finite."""
    rows, columns = np.zeros(len(values), bool), np.zeros(values.shape[1], bool)
    if values.dtype.kind == "f":
        # In blocks along the slower axis, so that a mapped file is read once, in order.
        by_column = values.strides[1] > values.strides[0]
        length = values.shape[by_column]
        for part in split(length, max(1, _BLOCK_VALUES * length // values.size)):
            block = (slice(None), part) if by_column else (part, slice(None))
            if not (finite := np.isfinite(values[block])).all():
                bad = ~finite.reshape(*finite.shape[:2], -1).all(axis=2)
                bad &= wanted[0][block[0], None] & wanted[1][block[1]]
                rows[block[0]] |= bad.any(axis=1)
                columns[block[1]] |= bad.any(axis=0)
    return rows, columns


def _never_written(values: np.ndarray, fill: float) -> np.ndarray:
    """The trials that hold nothing but `fill`, provided that no other trial comes near to that."""
    blank = values[:, 0].reshape(len(values), -1)[:, 0] == fill
    if blank.any():
        n_written = np.array([np.count_nonzero(trial != fill) for trial in values])
        blank = (n_written == 0) & (n_written[n_written > 0] >= 8).all() & n_written.any()
    return blank


def _bookkeeping(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features that surely describe the trials, as in [trial, label, rates], and those that may."""
    width = points.shape[1]
    certain, doubtful = np.zeros((2, width), bool)
    if len(points) < signs.FEWEST_ROWS or width < 2:
        return certain, doubtful
    with np.errstate(invalid="ignore", over="ignore"):
        start = points[: signs.FEWEST_ROWS].astype(float)
        rising = np.flatnonzero((np.diff(start, axis=0) == 1).all(axis=0)).tolist()
        among_fractions = bool((start % 1 > 0).any())
    names, code = encode_labels(labels)
    try:
        # Two labels, 0 and 1, could be matched by a unit that tells them apart perfectly.
        numbers = labels.astype(float) if len(names) > 2 else np.nan
    except ValueError:
        numbers = np.nan
    for at in {*range(width)[:_ENDS], *range(width)[-_ENDS:], *rising}:
        values = points[:, at].astype(float)
        certain[at] = signs.is_counter(values, [code]) or (values == numbers).all()
        # Responses to a sweep of stimuli rise in stretches too, but do not dwarf the others.
        is_clock = signs.is_clock(values, [code]) and signs.dwarfs(values, signs.usual_spread(points.T))
        if is_clock or (values[1:] > values[:-1]).all():
            doubtful[at] = True
        elif signs.is_whole(values) and among_fractions:
            doubtful[at] = signs.is_design(values, [code])
        elif signs.is_whole(values):  # counts of a quiet unit show one sign by chance, so it takes two
            doubtful[at] = signs.is_balanced(values) and signs.follows_labels(values, [code])
    doubtful &= ~certain
    # Where most features look like that, they are what the layer is made of.
    return certain & ~certain.all(), doubtful & (doubtful.sum() <= _ENDS) & ~certain.all()


def _is_one_hot(points: np.ndarray) -> bool:
    return bool((np.count_nonzero(points, axis=1) == 1).all() and (points.max(axis=1) == 1).all())
