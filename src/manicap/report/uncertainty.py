"""How wide an interval is, and when a difference is more than noise."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np


class Change(NamedTuple):
    """A measure in two cells. `sign` is 0 unless the difference exceeds the errors."""

    measure: str
    before: float
    after: float
    sign: int


def critical_value(*repeats: int, n_comparisons: int = 1) -> float:
    """The standard errors that chance exceeds once in twenty times, over `n_comparisons` tries together.

    Give the repeats of one mean, or of each of two. Student's t allows for errors that rest on few repeats.
    """
    level = 1 - 0.025 / max(n_comparisons, 1)
    degrees_of_freedom = sum(repeats) - len(repeats)
    if not degrees_of_freedom:
        return NormalDist().inv_cdf(level)
    from scipy.special import stdtrit  # Slow to import, and most studies have no repeats.

    return float(stdtrit(degrees_of_freedom, level))


def compare(before: dict, after: dict, measures: Sequence[str], critical: float) -> Change | None:
    """The change in the first of `measures` that both cells have: estimates differ, so they are never mixed."""
    for measure in measures:
        difference = after[measure] - before[measure]
        if np.isfinite(difference):
            clear = abs(difference) > critical * np.hypot(before[f"{measure}_se"], after[f"{measure}_se"])
            return Change(measure, before[measure], after[measure], int(np.sign(difference) * clear))
    return None
