"""Rows of the table, grouped by their keys."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

#: Keys whose values are independent observations of the same thing. Each may lie within those before it.
OBSERVATIONS = ("subject", "session", "seed")


def numbered(table: pd.DataFrame, keys: Sequence[str]) -> np.ndarray:
    """For each row, the number of its combination of `keys`, in order of first appearance."""
    numbers = np.zeros(len(table), dtype=np.intp)
    for key in keys:
        codes = pd.factorize(table[key])[0] + 1  # a missing key is a value like any other
        numbers = pd.factorize(numbers * (len(table) + 1) + codes)[0]
    return numbers


def members(numbers: np.ndarray) -> list[np.ndarray]:
    """The places that hold each number, from the lowest number up."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else []
