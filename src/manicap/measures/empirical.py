"""Empirical capacity (supplement 1.1): project on random directions, and see when splits separate."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import check_count
from manicap.measures import costs, exact, references
from manicap.measures.declaration import Measure, Option, Table, Value
from manicap.measures.dichotomies import too_few_features
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.measures.splits import SPLITS, Splits, random_sides
from manicap.parallel import serial_blas, split, thread_map
from manicap.solvers.separability import fewest_separating_directions, is_tiny
from manicap.tensors import Array

_N_TRIALS = 101
_MOST_SHARING = 13  # trials of one projection
_FEWEST_PROJECTIONS = 7  # where trials share them: enough to estimate the standard error from
_GUIDING_DRAWS = 64


@dataclass(frozen=True, repr=False, eq=False)
class EmpiricalCapacity(Result):
    """What `empirical_capacity` returns. Unless `separable`, the numbers are NaN and the curve is empty.

    Attributes
    ----------
    capacity : float
        The number of manifolds over `critical_dimension`.
    interval : (float, float)
        Its 95% interval, which covers another sample of the points and features as well as the trials.
    standard_error : float
        Of the trials alone.
    critical_dimension : float
        The number of random directions along which half of the trials are separable.
    lower_bound : float
        What points without structure give.
    separable : bool
        Whether all the features together separate most splits.
    dimensions, separable_fractions : ndarray
        The curve: numbers of directions, and the share of the trials that each separates.
    reason : str or None
        Why some or all splits have no capacity, and what helps.
    """

    capacity: float
    standard_error: float
    critical_dimension: float
    lower_bound: float
    separable: bool
    dimensions: np.ndarray = field(repr=False)
    separable_fractions: np.ndarray = field(repr=False)
    reason: str | None = None


def empirical_capacity(
    manifolds: Manifolds,
    *,
    splits: Any = "balanced",
    n_dichotomies: int = _N_TRIALS,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> EmpiricalCapacity:
    """Capacity as found by trial: how many random directions make splits of the manifolds separable.

    Each trial takes a split and a sequence of Gaussian directions, and searches for the fewest along which a
    hyperplane with a bias separates it. `capacity` estimates the same quantity, many times faster.

    Parameters
    ----------
    manifolds : Manifolds
    splits : "balanced", "one-vs-rest" or mapping
        As for `capacity`. The critical dimension of listed splits is the mean of each one's own.
    n_dichotomies : int
        The number of trials. Listed splits get equally many, and at least two each.
    rng : int or Generator
    device : "auto", "cpu" or "cuda"
    n_jobs : int, optional
        The number of threads; by default all.

    Returns
    -------
    EmpiricalCapacity

    References
    ----------
    Stephenson, Feather, Padhy, Elibol, Tang, McDermott and Chung (2019), Untangling in invariant speech
    recognition, NeurIPS.

    Examples
    --------
    >>> manifolds = mc.synthetic.gaussian(10, 10, 200)
    >>> found = mc.empirical_capacity(manifolds)
    >>> round(found.capacity, 1), found.lower_bound
    (0.2, 0.2)
    """
    options = {"splits": splits, "n_dichotomies": n_dichotomies, "rng": rng, "n_jobs": n_jobs}
    return Stack.measure(measure, manifolds, device, costs.empirical, **options)


class _Trials(NamedTuple):
    """What every cell is tried with. Listed splits take turns, `n_listed` trials to a round."""

    sides: np.ndarray  # (trials, manifolds)
    seeds: np.ndarray
    n_listed: int


@serial_blas
def measure(
    stack: Stack, *, splits: Any = None, n_dichotomies: int = _N_TRIALS, rng: Seed, n_jobs: int | None
) -> list[EmpiricalCapacity]:
    """`empirical_capacity` for each cell."""
    check_count("n_dichotomies", n_dichotomies)
    listed, generator = Splits.of(stack, splits), as_generator(rng)
    if listed.is_balanced:
        sides = random_sides(stack.n_manifolds, n_dichotomies, generator)
    else:
        sides = np.tile(listed.sides, (max(2, math.ceil(n_dichotomies / len(listed.sides))), 1))
    trials = _Trials(sides, generator.integers(2**63, size=len(sides)), len(listed.sides))
    factor = stack.cloud.factor(n_jobs)
    # The exact measure says where to search, how finely, and how far another sample would differ.
    guides = exact.measure(stack, splits=splits, n_draws=_GUIDING_DRAWS, rng=rng, n_jobs=n_jobs)
    return [
        _run(stack, factor.of_cell(cell), guide, trials, n_jobs)
        if guide.separable
        else _not_separable(guide, guide.reason)
        for cell, guide in enumerate(guides)
    ]


def _run(
    stack: Stack, points: Array, guide: exact.Capacity, trials: _Trials, n_jobs: int | None
) -> EmpiricalCapacity:
    rank, expected, n_trials = points.shape[1], guide.critical_dimension, len(trials.sides)
    # The curve rises over a few √N_c dimensions, so it is nearly straight between counts this far apart.
    # What bend there is biases the crossing by the spacing cubed, which must fall as the standard error does.
    spacing = max(1, int(1.85 * math.sqrt(expected) * max(n_trials, _N_TRIALS) ** (-1 / 6)))
    counts = np.append(np.arange(spacing, rank, spacing), rank)
    batches = _batches(trials, 1 if is_tiny(stack.n_points, expected) else _MOST_SHARING)

    def run(batch: slice) -> np.ndarray:
        signs, generator = (
            trials.sides[batch][:, stack.codes],
            np.random.default_rng(trials.seeds[batch.start]),
        )
        return fewest_separating_directions(points, signs, counts, expected, generator)

    needed = np.concatenate(thread_map(run, batches, n_jobs))
    reached = np.sort(needed[np.isfinite(needed)])
    if 2 * len(reached) < n_trials:
        return _not_separable(guide, too_few_features(stack, rank))
    first, last = np.searchsorted(counts, reached[[0, -1]])
    dimensions = np.append(0, counts)[first : last + 2]
    fractions = np.searchsorted(reached, dimensions, side="right") / n_trials
    if trials.n_listed:
        critical, residuals = _mean_of_splits(needed.reshape(-1, trials.n_listed), counts)
    else:
        critical, residuals = _half_way(needed, dimensions, fractions)
    value, error = stack.n_manifolds / critical, _error_of_mean(residuals, batches) / critical
    replicates = {"capacity": replace(guide.replicates["capacity"], draws=np.asarray(error**2))}
    return EmpiricalCapacity(
        value,
        value * error,
        critical,
        guide.lower_bound,
        True,
        dimensions,
        fractions,
        guide.reason,
        replicates=replicates,
    )


def _batches(trials: _Trials, most: int) -> list[slice]:
    """Projecting costs several times as much as a trial does, so a batch of trials shares its directions.

    Trials of different splits stay nearly independent all the same, and those of one split do not.
    """
    n_splits = len({(row == row[0]).tobytes() for row in trials.sides})
    in_round = trials.n_listed or len(trials.sides)
    return [
        slice(start + part.start, start + part.stop)
        for start in range(0, len(trials.sides), in_round)
        for part in split(in_round, min(most, n_splits // _FEWEST_PROJECTIONS))
    ]


def _half_way(needed: np.ndarray, dimensions: np.ndarray, fractions: np.ndarray) -> tuple[float, np.ndarray]:
    """Where the curve crosses one half, and by how many dimensions each trial pulls on that."""
    critical = _crossing(dimensions, fractions, 0.5)
    # The interpolated fraction is a mean over trials. Its error is carried through the curve's slope there.
    after = int(np.searchsorted(dimensions, critical))
    below, above = dimensions[after - 1 : after + 1]
    shares = np.where(needed <= below, 1, (needed <= above) * (critical - below) / (above - below))
    reach = min(0.2, 1.5 / math.sqrt(len(needed)))
    low, high = 0.5 - reach, min(0.5 + reach, fractions[-1])
    width = _crossing(dimensions, fractions, high) - _crossing(dimensions, fractions, low)
    return critical, (shares.mean() - shares) * width / (high - low)


def _mean_of_splits(needed: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean over the listed splits of each one's critical dimension, from `needed` (rounds, splits).

    Their pooled curve may be flat at one half. But one split's own curve is nearly symmetric, so it crosses
    at the mean of what its trials need. As in exact capacity, a trial that fails needs all the features.
    """
    middles = np.append(counts - np.diff(counts, prepend=0) / 2, counts[-1])
    estimates, n_rounds = middles[np.searchsorted(counts, needed)], len(needed)
    residuals = (estimates - estimates.mean(axis=0)) * math.sqrt(n_rounds / (n_rounds - 1))
    return float(estimates.mean()), residuals.ravel()


def _error_of_mean(residuals: np.ndarray, batches: list[slice]) -> float:
    """Sharing directions can only add variance, so an estimate below that of independent trials is chance."""
    if len(batches) < 2:
        return math.nan
    sums = np.add.reduceat(residuals, [batch.start for batch in batches])
    return math.sqrt(max(len(sums) * sums.var(ddof=1), residuals @ residuals)) / len(residuals)


def _crossing(dimensions: np.ndarray, fractions: np.ndarray, level: float) -> float:
    """Where the rising curve first reaches `level`, between two of its dimensions."""
    after = int(np.searchsorted(fractions, level))
    return float(np.interp(level, fractions[after - 1 : after + 1], dimensions[after - 1 : after + 1]))


def _not_separable(guide: exact.Capacity, reason: str | None) -> EmpiricalCapacity:
    curve = np.empty(0, int), np.empty(0)
    return EmpiricalCapacity(math.nan, math.nan, math.nan, guide.lower_bound, False, *curve, reason)


def _curve(result: EmpiricalCapacity) -> Iterable[tuple[int, float]]:
    return zip(result.dimensions.tolist(), result.separable_fractions.tolist(), strict=True)


register(
    Measure(
        name="empirical_capacity",
        version=3,
        rank=50,
        function=measure,
        cost=costs.empirical,
        options=(Option("n_dichotomies", _N_TRIALS, int, "Trials for empirical capacity.", least=1), SPLITS),
        values=(
            Value(
                "empirical_capacity",
                "Empirical capacity",
                meaning="Capacity as found by separating random splits of the manifolds.",
                attribute="capacity",
                heading="empirical capacity",
                role="score",
                unit="Manifolds per feature",
                floor="lower_bound",
                error="standard_error",
            ),
        ),
        tables=(Table("curves", ("dimension",), ("separable_fraction",), _curve, each_repeat=True),),
        method="Empirical capacity was the number of manifolds over the number of random directions along "
        "which half of {n_dichotomies} trials separated a split of them (Stephenson et al., 2019).",
        references=(references.STEPHENSON_2019,),
    )
)
