"""Adjustment for many tests, and permutation tests, which bring their own."""

import numpy as np

#: The chance, for a whole family of tests, of claiming a difference where there is none.
ALPHA = 0.05


def holm(p: np.ndarray, n_unseen: int = 0) -> np.ndarray:
    """Holm's adjusted p-values. NaN is no test.

    `n_unseen` counts the tests that these were picked from by looking at the data, but that were not made.
    """
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * (len(order) + n_unseen - np.arange(len(order))))
    return np.minimum(adjusted, 1)


def permutation_p_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One-sided p-values for a family of cells, plain and adjusted by the largest standardised value.

    `values` (cells, 1 + permutations) has the true labels first. A column is one permutation throughout, so
    the adjustment costs little for cells that resemble each other.
    """
    # The true labels are standardised with the rest, which keeps the columns exchangeable.
    centered = values - values.mean(axis=1, keepdims=True)
    standardised = centered / np.maximum(centered.std(axis=1, keepdims=True), 1e-300)
    observed = standardised[:, :1] - 1e-9  # a tie counts against the true labels
    return (standardised >= observed).mean(axis=1), (standardised.max(axis=0) >= observed).mean(axis=1)
