"""What values show of their being no responses. `codes` are labellings, as whole numbers from 0."""

from statistics import median_low
from typing import Any

import numpy as np

FEWEST_ROWS = 8  # in fewer, spike counts may run 0, 1, 2, ... by chance


@np.errstate(invalid="ignore")
def is_whole(values: np.ndarray) -> bool:
    """Missing values aside. The first value settles most columns."""
    return not (float(values[0]) % 1 > 0 or (np.abs(values - np.round(values)) > 0).any())


@np.errstate(invalid="ignore")
def is_counter(values: np.ndarray, codes: list[np.ndarray]) -> bool:
    """Whether it numbers the rows in any order, or the points of each label."""
    if len(values) < FEWEST_ROWS or not is_whole(values):
        return False
    for code in codes:
        order = np.argsort(code, kind="stable")
        repeats = np.arange(len(code)) - np.searchsorted(code[order], code[order])
        if repeats.max() > 1 and np.ptp(values[order] - repeats) == 0:
            return True
    return bool((np.diff(np.sort(values)) == 1).all())


def is_clock(values: np.ndarray, orders: list[np.ndarray]) -> bool:
    """Whether it rises from row to row, in the file or sorted by one of `orders`, but for a few restarts."""
    if len(values) < FEWEST_ROWS:
        return False
    # Among few rows, responses could rise nearly everywhere by chance.
    restarts = len(values) // 5 if len(values) >= 3 * FEWEST_ROWS else 0
    sortings = [values, *(values[np.argsort(order, kind="stable")] for order in orders)]
    return any(np.count_nonzero(each[1:] > each[:-1]) >= len(values) - 1 - restarts for each in sortings)


@np.errstate(invalid="ignore", over="ignore")
def usual_spread(columns: Any) -> float:
    return median_low([float(each.std(dtype=float)) for each in columns[:: 1 + len(columns) // 16]] or [0])


def dwarfs(values: np.ndarray, spread: float) -> bool:
    return usual_spread([values]) > 50 * spread > 0


def is_design(values: np.ndarray, codes: list[np.ndarray]) -> bool:
    """Whether it never falls, has each of its values equally often, or follows from the labels."""
    if len(values) < FEWEST_ROWS or len(np.unique(values)) < 2:
        return False
    return follows_labels(values, codes) or is_balanced(values) or bool((values[1:] >= values[:-1]).all())


def is_balanced(values: np.ndarray) -> bool:
    counts = np.unique(values, return_counts=True)[1]
    return len(counts) > 1 and counts.min() == counts.max() > 1


def follows_labels(values: np.ndarray, codes: list[np.ndarray]) -> bool:
    return any(
        2 * len(set(code)) <= len(code) and len(set(zip(code, values, strict=True))) == len(set(code))
        for code in codes
    )


@np.errstate(all="ignore")
def first_summary(points: np.ndarray, codes: list[np.ndarray]) -> int | None:
    """A row with a new label that is the mean or the sum of all rows above it, as a subtotal is."""
    sample = points[:, :32].astype(float)
    sums, ranges = sample.cumsum(0), np.maximum.accumulate(sample) - np.minimum.accumulate(sample)
    for row in sorted(
        {int(row) for code in codes for row in np.unique(code, return_index=True)[1] if row > 2}
    ):
        total, rounding = sums[row - 1], 0.01 * ranges[row - 1]
        agrees = any((abs(sample[row] - summary) <= rounding).all() for summary in (total, total / row))
        if agrees and np.count_nonzero(rounding) > 5:
            return row
    return None
