"""Replicates: how a value would differ in another experiment, kept so that two values can be compared.

Each source of noise has a row of deviations, one for each fold. Their squares add up to the variance that
the source gives to the value's logarithm. Cells on the same points have the same folds, so subtracting their
deviations cancels the noise that they share. If they share none, the products of their deviations average to
zero and the variances add. So one subtraction serves paired and unpaired comparisons alike.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import stdtr, stdtrit

N_FOLDS = 32
SOURCES = ("points", "features", "repeats")
LEVEL = 0.95
_PACKED_LENGTH = len(SOURCES) * (N_FOLDS + 1) + 1


@dataclass(frozen=True, eq=False)
class Replicates:
    """The noise in the logarithm of a value. Any leading axes run over cells.

    Attributes
    ----------
    deviations : ndarray of shape (..., 3, N_FOLDS)
        For each of `SOURCES`. Zero for a source that plays no part, and NaN if the noise is unknown.
    freedom : ndarray of shape (..., 3)
        The degrees of freedom of each source's variance.
    draws : ndarray of shape (...)
        The variance that the measure's own random draws add.
    """

    deviations: np.ndarray
    freedom: np.ndarray
    draws: np.ndarray

    @classmethod
    def unknown(cls, *shape: int) -> Self:
        """Replicates that give no interval and no test."""
        return cls.unpack(np.full((*shape, _PACKED_LENGTH), np.nan))

    @classmethod
    def none(cls) -> Self:
        """The replicates of a value that no source of noise touches."""
        return cls.unpack(np.zeros(_PACKED_LENGTH))

    @classmethod
    def unpack(cls, packed: Any) -> Self:
        """The inverse of `pack`."""
        packed = np.asarray(packed, dtype=float)
        sources = packed[..., 1:].reshape(*packed.shape[:-1], len(SOURCES), N_FOLDS + 1)
        return cls(sources[..., 1:], sources[..., 0], packed[..., 0])

    def pack(self) -> np.ndarray:
        """Everything along one last axis, in single precision, to be stored."""
        sources = np.concatenate([self.freedom[..., None], self.deviations], axis=-1)
        flat = sources.reshape(*sources.shape[:-2], _PACKED_LENGTH - 1)
        return np.concatenate([np.asarray(self.draws)[..., None], flat], axis=-1).astype(np.float32)

    def __getitem__(self, cells: Any) -> Self:
        return type(self)(self.deviations[cells], self.freedom[cells], self.draws[cells])

    def __setitem__(self, cells: Any, other: "Replicates") -> None:
        self.deviations[cells], self.freedom[cells] = other.deviations, other.freedom
        self.draws[cells] = other.draws

    def __sub__(self, other: Self) -> Self:
        """The replicates of the ratio of two values."""
        variances = np.stack([np.vecdot(each.deviations, each.deviations) for each in (self, other)], axis=-1)
        freedom = np.stack([self.freedom, other.freedom], axis=-1)
        # Deviations in the same folds are one sample of differences, and others are two samples.
        paired = ((self.deviations != 0) & (other.deviations != 0)).any(axis=-1) | ~variances.any(axis=-1)
        fewest = np.where(freedom.min(axis=-1) > 0, freedom.min(axis=-1), freedom.max(axis=-1))
        joint = np.where(paired, fewest, _satterthwaite(variances, freedom))
        return type(self)(self.deviations - other.deviations, joint, self.draws + other.draws)

    def spread(self) -> tuple[np.ndarray, np.ndarray]:
        """The standard deviation of the logarithm, and its degrees of freedom."""
        variances = np.vecdot(self.deviations, self.deviations)
        return np.sqrt(variances.sum(axis=-1) + self.draws), _satterthwaite(
            variances, self.freedom, self.draws
        )

    def interval(self, value: Any, ceiling: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the 95% interval about `value`, which is positive and at most `ceiling`."""
        low, high = interval(value, *self.spread())
        return low, np.minimum(high, ceiling)


def scatter(values: np.ndarray, numbers: np.ndarray) -> Replicates:
    """The replicates of the mean of independent `values`. Equal `numbers` pair them with another mean's."""
    if len(values) < 2:
        return Replicates.unknown()
    deviations, freedom = np.zeros((len(SOURCES), N_FOLDS)), np.zeros(len(SOURCES))
    folds = numbers % N_FOLDS
    counts, n = np.bincount(folds), len(values)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Without folds that hold several values, the divisor is the usual n (n − 1).
        deviations[-1] = np.bincount(folds, values / values.mean() - 1, N_FOLDS) / np.sqrt(
            n**2 - counts @ counts
        )
    freedom[-1] = np.count_nonzero(counts) - 1
    return Replicates(deviations, freedom, np.zeros(()))


def mean_of_repeats(
    values: np.ndarray, each: Replicates, numbers: np.ndarray, shares: np.ndarray, is_sampled: np.ndarray
) -> Replicates:
    """The replicates of the mean of `values`, which were measured on overlapping samples of the same data.

    For each source, a sample holds one of the `shares` of the data. That share of its variance belongs to the
    data, so no number of repeats removes it (Hoeffding 1948), and it counts if the source `is_sampled`. The
    rest belongs to the choice of the sample, and averages out.
    """
    n = len(values)
    # Each repeat dealt its own folds, so this sum has the mean of their variances.
    deviations = each.deviations.sum(axis=0) / np.sqrt(n)
    variances, draws = np.vecdot(deviations, deviations), each.draws.mean() / n
    deviations *= np.sqrt(shares * is_sampled + (1 - shares) / n)[:, None]
    freedom = each.freedom.min(axis=0)
    if n > 1:
        # Repeats scatter by more than those sources explain if they also differ in their manifolds.
        seen = scatter(values, numbers)
        explained, variance = variances @ (1 - shares) / n + draws, np.sum(seen.deviations**2)
        if variance > explained:
            deviations[-1], freedom[-1] = (
                seen.deviations[-1] * np.sqrt(1 - explained / variance),
                seen.freedom[-1],
            )
    return Replicates(deviations, freedom, draws)


def _satterthwaite(variances: np.ndarray, freedom: np.ndarray, known: Any = 0.0) -> np.ndarray:
    """The degrees of freedom of a sum of estimated variances, along the last axis, and a known one."""
    with np.errstate(divide="ignore", invalid="ignore"):
        doubt = np.where(variances > 0, variances**2 / freedom, 0).sum(axis=-1)
        return np.where(doubt > 0, (variances.sum(axis=-1) + known) ** 2 / doubt, np.inf)


def interval(value: Any, deviation: Any, freedom: Any) -> tuple[np.ndarray, np.ndarray]:
    """Student's 95% interval about a positive `value` whose logarithm has this standard deviation."""
    with np.errstate(over="ignore", invalid="ignore"):
        factor = np.exp(stdtrit(freedom, (1 + LEVEL) / 2) * deviation)
        return value / factor, value * factor


def p_value(log_ratio: Any, deviation: Any, freedom: Any) -> np.ndarray:
    """Student's two-sided test that a ratio is 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        # A ratio that differs from 1 by rounding alone is no difference, even where nothing else is noisy.
        statistic = np.abs(log_ratio) / np.maximum(deviation, 1e-7)
    return 2 * stdtr(freedom, -statistic)
