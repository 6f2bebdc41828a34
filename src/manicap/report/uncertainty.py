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


def with_labelling_noise(cell: dict) -> dict:
    """The cell with errors that also cover how much one meaningless labelling differs from another.

    The capacities' spreads are fitted to shuffles of 2 to 20 manifolds with flat to steep spectra.
    """
    n_manifolds, n_points = cell["n_manifolds"], cell["n_points"]
    exact = 0.8 / np.sqrt(n_manifolds * n_points) * cell["lower_bound"]
    spreads = {
        "capacity": exact,
        "empirical_capacity": exact,
        "meanfield_capacity": 0.8 / n_manifolds * cell["lower_bound"],
        "probe_accuracy": 1 / np.sqrt(n_manifolds * n_points),
    }
    return cell | {f"{name}_se": np.hypot(cell[f"{name}_se"], spread) for name, spread in spreads.items()}
