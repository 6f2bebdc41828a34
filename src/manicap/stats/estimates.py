"""Values with their noise, alone or averaged over observations, and the test of whether two differ."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from manicap.stats.replicates import Replicates, interval, p_value, scatter

#: A mean that lacks more of its parts than this may be biased by more than its noise.
MOST_LEFT_OUT = 0.1
_PAIRS_AT_ONCE = 20_000


class Ratios(NamedTuple):
    """For pairs of cells, the second over the first, with its 95% interval and the test that it is 1."""

    ratio: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray


@dataclass(frozen=True, eq=False)
class Estimates:
    """One positive value for each of some cells.

    Attributes
    ----------
    values : ndarray of shape (cells,)
    within : Replicates
        The noise of sampling points and features, and of the random draws.
    left_out : ndarray of shape (cells,)
        The share of each mean's parts that could not be measured. Those are the least separable ones.
    between : Replicates or None
        After `averaged`, the scatter of the observations.
    same_points : bool
        Whether the observations may have been measured on the same points, as the seeds of a network are.
    """

    values: np.ndarray
    within: Replicates
    left_out: np.ndarray
    between: Replicates | None = None
    same_points: bool = False

    def averaged(self, members: list[np.ndarray], observations: np.ndarray, *, same_points: bool) -> Self:
        """The mean of each set of cells, in which each number in `observations` (cells,) counts once.

        Two means that share an observation are paired in it. A cell whose number is −1 is no observation of
        anything further, so it has only its own noise.
        """
        means, left_out = np.full((2, len(members)), np.nan)
        within, between = Replicates.unknown(len(members)), Replicates.unknown(len(members))
        for place, every in enumerate(members):
            cells = every[np.isfinite(self.values[every])]
            if not len(cells):
                continue
            seen, inverse, counts = np.unique(observations[cells], return_inverse=True, return_counts=True)
            each = np.bincount(inverse, self.values[cells]) / counts
            means[place] = each.mean()
            left_out[place] = 1 - (1 - self.left_out[cells]).sum() / len(every)
            between[place] = scatter(each, seen) if seen.max() >= 0 else Replicates.none()
            weights, noise = 1 / (counts[inverse] * len(seen)), self.within[cells]
            within[place] = Replicates(
                np.tensordot(weights, noise.deviations, 1),
                noise.freedom.min(axis=0),
                weights**2 @ noise.draws,
            )
        return type(self)(means, within, left_out, between, same_points)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends of each value's 95% interval."""
        return interval(self.values, *self._spread(self.within, self.between))

    def ratios(self, first: np.ndarray, second: np.ndarray) -> Ratios:
        """Compare the cells at the indices `second` with those at `first`."""
        deviation, freedom = np.empty((2, len(first)))
        for start in range(0, len(first), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            deviation[some], freedom[some] = self._spread(
                self.within[second[some]] - self.within[first[some]],
                self.between and self.between[second[some]] - self.between[first[some]],
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = self.values[second] / self.values[first]
            logarithm = np.where(np.isfinite(np.log(ratio)), np.log(ratio), np.nan)
        return Ratios(ratio, *interval(ratio, deviation, freedom), p_value(logarithm, deviation, freedom))

    def may_be_bias(self, first: np.ndarray, second: np.ndarray, *, is_score: bool) -> np.ndarray:
        """Whether parts left out of a mean could explain each difference. They raise a score."""
        biased, rises = self.left_out > MOST_LEFT_OUT, self.values[second] > self.values[first]
        return np.where(rises, biased[second], biased[first]) if is_score else biased[first] | biased[second]

    def _spread(self, within: Replicates, between: Replicates | None) -> tuple[Any, Any]:
        own, own_freedom = within.spread()
        if between is None:
            return own, own_freedom
        scattered, freedom = between.spread()
        # The scatter of the observations cannot show the noise of points that they all share.
        shared = np.nan_to_num(np.sum(within.deviations[..., 0, :] ** 2, axis=-1)) * self.same_points
        # A few observations can agree by chance, but their mean is no surer than their own samples allow.
        variance = np.maximum(scattered**2 + shared, np.nan_to_num(own**2))
        has_scatter = between.freedom[..., -1] > 0
        is_alone = ~has_scatter & ~np.isnan(scattered)
        freedom = np.where(np.isinf(freedom), between.freedom[..., -1], freedom)
        return np.where(is_alone, own, np.sqrt(variance)), np.where(is_alone, own_freedom, freedom)
