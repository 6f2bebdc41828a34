"""What a column's values show of its being no feature. `codes` are labellings, as whole numbers from 0."""

import numpy as np

FEWEST_ROWS = 8  # in fewer, spike counts may run 0, 1, 2, ... by chance


@np.errstate(invalid="ignore")
def is_whole(values: np.ndarray) -> bool:
    """Missing values aside. The first value settles most columns."""
    return not (float(values[0]) % 1 > 0 or (np.abs(values - np.round(values)) > 0).any())


@np.errstate(invalid="ignore")
def what_it_counts(values: np.ndarray, codes: list[np.ndarray]) -> str:
    """In words, or "" if it is no counter."""
    if len(values) < FEWEST_ROWS or not is_whole(values):
        return ""
    if (np.diff(np.sort(values)) == 1).all():
        return "counts the rows"
    for code in codes:
        order = np.argsort(code, kind="stable")
        repeats = np.arange(len(code)) - np.searchsorted(code[order], code[order])
        if repeats.max() > 1 and np.ptp(values[order] - repeats) == 0:
            return "counts the points of each label"
    return ""


def is_design(values: np.ndarray, codes: list[np.ndarray]) -> bool:
    """Whether it only rises, has each of its values equally often, or follows from the labels."""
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
