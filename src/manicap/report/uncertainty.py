"""How wide an interval is, and when a difference is more than noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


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
    # Without repeats, an error rests on hundreds of random draws.
    return float(stdtrit(sum(repeats) - len(repeats) or np.inf, level))


def compare(before: dict, after: dict, measures: Sequence[str], critical: float) -> Change | None:
    """The change in the first of `measures` that both cells have. Different estimates are never mixed."""
    for measure in measures:
        difference = after[measure] - before[measure]
        if np.isfinite(difference):
            clear = abs(difference) > critical * np.hypot(before[f"{measure}_se"], after[f"{measure}_se"])
            return Change(measure, before[measure], after[measure], int(np.sign(difference) * clear))
    return None
