"""How the intervals of a value compare with its spread over independent samples."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from manicap.stats.replicates import Replicates, p_value


@dataclass(frozen=True)
class Coverage:
    """All is on the scale of the logarithm.

    Attributes
    ----------
    n_samples : int
    deviation : float
        The true standard deviation, from the differences between independent samples.
    covered : float
        The share of 95% intervals that hold the mean of all samples.
    width : float
        The mean width of the intervals, over the 2 × 1.96 × `deviation` that they need.
    false_at_5, false_at_01 : float
        The share of pairs of independent samples that differ at p < 0.05, and at p < 0.001.
    power : float
        The share of those pairs that differ at p < 0.05 once one value is moved by four standard deviations
        of their difference.
    """

    n_samples: int
    deviation: float
    covered: float
    width: float
    false_at_5: float
    false_at_01: float
    power: float


def coverage(batches, attribute):
    """From lists of a measure's results, each on independent samples. Values that are NaN are left out."""
    kept = [[result for result in batch if np.isfinite(getattr(result, attribute))] for batch in batches]
    results, pairs = [], []
    for batch in kept:
        pairs += combinations(range(len(results), len(results) + len(batch)), 2)
        results += batch
    if not pairs:
        return Coverage(len(results), *[np.nan] * 6)
    first, second = np.transpose(pairs)
    logarithms = np.log([getattr(result, attribute) for result in results])
    replicates = Replicates.unpack([result.replicates[attribute].pack() for result in results])
    differences = logarithms[first] - logarithms[second]
    deviation = np.sqrt(np.mean(differences**2) / 2)

    # Parts of one recording lie closer to their own mean than to the population's, so they are spread out.
    errors = (logarithms - logarithms.mean()) * deviation / logarithms.std()
    half_widths = np.log(replicates.interval(1.0)[1])
    spread = (replicates[first] - replicates[second]).spread()
    unchanged = p_value(differences, *spread)
    moved = p_value(differences + 4 * np.sqrt(2) * deviation, *spread)
    return Coverage(
        n_samples=len(results),
        deviation=deviation,
        covered=np.mean(np.abs(errors) <= half_widths),
        width=half_widths.mean() / (1.96 * deviation),
        false_at_5=np.mean(unchanged < 0.05),
        false_at_01=np.mean(unchanged < 0.001),
        power=np.mean(moved < 0.05),
    )
