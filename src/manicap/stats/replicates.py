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

    def __sub__(self, other: Self) -> Self:
        """The replicates of the ratio of two values."""
        # A source that one value lacks takes its degrees of freedom from the other.
        ours, theirs = (np.where(each.freedom > 0, each.freedom, np.inf) for each in (self, other))
        return type(self)(
            self.deviations - other.deviations, np.minimum(ours, theirs), self.draws + other.draws
        )

    def spread(self) -> tuple[np.ndarray, np.ndarray]:
        """The standard deviation of the logarithm, and its degrees of freedom by Satterthwaite's rule."""
        variances = np.vecdot(self.deviations, self.deviations)
        total = variances.sum(axis=-1) + self.draws
        with np.errstate(divide="ignore", invalid="ignore"):
            doubt = np.where(variances > 0, variances**2 / self.freedom, 0).sum(axis=-1)
            return np.sqrt(total), np.where(doubt > 0, total**2 / doubt, np.inf)

    def interval(self, value: Any, ceiling: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the 95% interval about `value`, which is positive and at most `ceiling`."""
        low, high = interval(value, *self.spread())
        return low, np.minimum(high, ceiling)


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
