"""Samples: the manifolds, points and features of a cell that are measured, and how they are normalised."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manicap.data.arrays import relative_step
from manicap.data.manifolds import SAMPLED, Manifolds
from manicap.errors import InputError
from manicap.parallel import split
from manicap.tensors import to_host

NORMALIZATIONS = ("zscore", "sqrt")
_BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Sampling:
    """The options of `analyze` that decide what a sample is. None takes all, or leaves things as they are."""

    n_manifolds: int | None = None
    n_points: int | None = None
    n_features: int | None = None
    normalize: str | None = None
    sampled: tuple[str, ...] | None = None

    @property
    def chooses_rows(self) -> bool:
        return self.n_manifolds is not None or self.n_points is not None


@dataclass(frozen=True)
class Sample:
    """What is measured, and how it stands to the cell that it was drawn from.

    Attributes
    ----------
    manifolds : Manifolds
        Its `sampled` names every source of noise, be it another experiment's or only another repeat's.
    shares : dict
        For "points" and "features", the share of the cell's that the sample holds.
    sampled : tuple of str
        What another experiment would draw anew.
    """

    manifolds: Manifolds
    shares: dict[str, float]
    sampled: tuple[str, ...]


class Sampler:
    """Draws the samples of one cell.

    The rows depend only on the labels and the seed, and the features only on their number and the seed. So
    every layer gets the same points, and every time step the same neurons.
    """

    def __init__(self, manifolds: Manifolds, sampling: Sampling) -> None:
        self.manifolds, self.sampling = manifolds, sampling
        self.sampled = manifolds.sampled if sampling.sampled is None else sampling.sampled
        self.n_features = sampling.n_features or manifolds.n_features
        if self.n_features > manifolds.n_features:
            raise InputError(
                f"n_features is {self.n_features:,}, but there are only {manifolds.n_features:,} features."
            )
        needs_features = sampling.normalize or "features" in self.sampled or self._chooses_features
        if needs_features and not manifolds.has_features:
            raise InputError(
                "These manifolds come from a Gram matrix, so they have no features to sample or normalise."
            )

    @property
    def _chooses_features(self) -> bool:
        return self.n_features < self.manifolds.n_features

    def draw(self, seed: int) -> Sample:
        sampling, whole = self.sampling, self.manifolds.redrawn(seed)
        part = whole
        if sampling.chooses_rows:
            part = whole.subsample(n_manifolds=sampling.n_manifolds, n_points=sampling.n_points, rng=seed)
        shares = {
            "points": self._share_of_points(part, whole),
            "features": self.n_features / whole.n_features,
        }

        features: np.ndarray | slice = slice(None)
        if self._chooses_features:
            features = np.sort(
                np.random.default_rng([seed, 1]).permutation(whole.n_features)[: self.n_features]
            )
            part = part.with_points(part.points[:, features])
        if sampling.normalize:
            part = part.with_points(self._normalized(to_host(part.points), features))
        noisy = tuple(source for source in SAMPLED if source in self.sampled or shares[source] < 1)
        return Sample(part.with_sampled(noisy), shares, self.sampled)

    def _share_of_points(self, part: Manifolds, whole: Manifolds) -> float:
        """A few points from every group carry all the groups' noise, so groups count before points do."""
        eligible = whole.sizes[whole.codes] >= (self.sampling.n_points or 1)
        share = part.n_points / eligible.sum()
        if part.groups is not None and whole.groups is not None:
            share = max(share, len(np.unique(part.groups)) / len(np.unique(whole.groups[eligible])))
        return float(share)

    def _normalized(self, points: np.ndarray, features: np.ndarray | slice) -> np.ndarray:
        if self.sampling.normalize == "sqrt" and (points < 0).any():
            raise InputError(
                f'normalize="sqrt" is for counts and rates, but these values go down to '
                f'{np.nanmin(points):.3g}. Use "zscore".'
            )
        some = np.abs(points.ravel()[:: points.size // 4096 + 1].astype(float))
        some = some[np.isfinite(some) & (some > 0)]
        step = relative_step(some) if len(some) and points.dtype.kind == "f" else 0
        normalized = np.empty(
            points.shape, np.result_type(points, np.float32) if points.dtype.kind == "f" else float
        )
        for rows in split(len(points), _BLOCK_VALUES // points.shape[1]):
            block = points[rows].astype(float)
            # No measure depends on a feature's mean, so scaling alone makes the z-scores.
            block = (
                np.sqrt(block) if self.sampling.normalize == "sqrt" else block / self._deviations[features]
            )
            if step:  # Half precision stays half precision, or its rounding would pass for real dimensions.
                fractions, exponents = np.frexp(block)
                block = np.ldexp(np.round(fractions * 2 / step) * step / 2, exponents)
            normalized[rows] = block
        return normalized

    @cached_property
    def _deviations(self) -> np.ndarray:
        """Each feature's standard deviation over all the cell's points."""
        points = self.manifolds.points
        deviations = np.empty(points.shape[1])
        with np.errstate(invalid="ignore", over="ignore"):
            for some in split(points.shape[1], _BLOCK_VALUES // len(points)):
                block = to_host(points[:, some]).astype(float)
                deviations[some] = (block - block[0]).std(axis=0)
        # A constant feature stays constant. One that is not finite is left for the measures to name.
        return np.where(np.isfinite(deviations) & (deviations > 0), deviations, 1)
