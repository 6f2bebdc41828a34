"""Splits into points to learn from and points to test on, and the accuracy over such splits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manicap.data.labelling import Labelling
from manicap.errors import InputError
from manicap.stats.folds import Folds
from manicap.stats.replicates import Replicates


@dataclass(frozen=True, eq=False)
class Splits:
    """Which points each split trains on, and which it tests: two masks (n_splits, n_points).

    `units` (n_points,) numbers the groups, or without groups the sets of exact copies. No group, and no set
    of copies, has points on both sides of a split.
    """

    codes: np.ndarray
    units: np.ndarray
    trained: np.ndarray
    tested: np.ndarray

    @cached_property
    def weights(self) -> np.ndarray:
        """(n_splits, n_points): each test's part in the accuracy. Every manifold has the same part."""
        counts = self.by_manifold(self.tested)
        each = 1 / (np.maximum(counts, 1) * (counts > 0).sum(axis=0) * counts.shape[1])
        return self.tested * each[:, self.codes]

    def by_manifold(self, values: np.ndarray) -> np.ndarray:
        """`values` (n_splits, n_points), summed over each manifold (n_splits, n_manifolds)."""
        sizes = np.bincount(self.codes)
        in_order = values[:, np.argsort(self.codes, kind="stable")]
        return np.add.reduceat(in_order, np.cumsum(sizes) - sizes, axis=1, dtype=float)


class Accuracy:
    """The mean of `scores` (n_splits, n_points), which lie from 0 to 1, over the tests of `splits`.

    Attributes
    ----------
    value, standard_error : float
        The error is that of the choice of splits.
    per_manifold : ndarray of shape (n_manifolds,)
    surplus : ndarray of shape (n_splits, n_points)
        What each test adds to the value, beyond the average test of its manifold.
    """

    def __init__(self, splits: Splits, scores: np.ndarray) -> None:
        earned = splits.by_manifold(splits.weights * scores).sum(axis=0)
        self.per_manifold = earned / splits.by_manifold(splits.weights).sum(axis=0)
        self.value = float(self.per_manifold.mean())
        self.surplus = splits.weights * (scores - self.per_manifold[splits.codes])
        self.standard_error = float(self.surplus.sum(axis=1).std(ddof=1) * np.sqrt(len(scores)))

    def replicates(self, folds: Folds, points: np.ndarray | None, features: np.ndarray | None) -> Replicates:
        """From deviations of the accuracy itself, not of its logarithm. An accuracy of 0 has no interval."""
        if self.value == 0:
            return Replicates.unknown()
        # The points' deviations come from the same tests, so they hold the noise of the splits already.
        variance = 0.0 if "points" in folds.sampled else self.standard_error**2
        if folds.sampled:
            # A sample without a single error does not show that there are none. With this much more
            # variance, its interval reaches 2.3 errors, at which one sample in ten shows none.
            variance += 1.3 / len(folds.fold_of_block) ** 2
        return folds.replicates(
            points=None if points is None else points / self.value,
            features=None if features is None else features / self.value,
            draws=variance / self.value**2,
        )


def hold_out(
    labelling: Labelling, n_splits: int, share: float, n_examples: int, generator: np.random.Generator
) -> Splits:
    """Random splits that test about `share` of each manifold, but leave `n_examples` of it to train on."""
    codes, originals = labelling.codes, labelling.originals
    units = np.unique(originals if labelling.groups is None else labelling.groups, return_inverse=True)[1]
    contents = [np.unique(units[rows], return_counts=True) for rows in labelling.members]
    turns = generator.random((n_splits, units.max() + 1))
    held = _share_of_each_stratum([its for its, _ in contents], turns, share, generator)

    # Where groups hold some labels and not others, a manifold may so far lack one side or the other.
    for its, _ in contents:
        lacking = np.flatnonzero(~held[:, its].any(axis=1))
        held[lacking, its[turns[lacking][:, its].argmin(axis=1)]] = True
    for its, sizes in contents:
        shortfall = n_examples - ~held[:, its] @ sizes
        lacking = np.flatnonzero(shortfall > 0)[:, None]
        order = np.argsort(-turns[lacking, its], axis=1)
        offered = sizes[order] * held[lacking, its[order]]
        held[lacking, its[order]] &= np.cumsum(offered, axis=1) - offered >= shortfall[lacking]

    tested = held[:, units]
    trained = ~tested
    if labelling.groups is not None and (originals != np.arange(len(codes))).any():
        # Joining the groups that share a point could join them all, as trials without a spike would.
        for learned, asked in zip(trained, tested, strict=True):
            asked &= ~np.isin(originals, originals[learned])
    splits = Splits(codes, units, trained, tested)
    for code in np.flatnonzero(~splits.by_manifold(tested).any(axis=0)).tolist():
        raise InputError(_why_untested(labelling, code, len(contents[code][0]), n_examples))
    return splits


def _share_of_each_stratum(
    units_of_manifold: list[np.ndarray], turns: np.ndarray, share: float, generator: np.random.Generator
) -> np.ndarray:
    """A mask (n_splits, n_units) of the units whose `turns` come first, in each stratum.

    A unit's stratum is the rarest manifold in it. So groups nested in labels are drawn label by label, and
    groups crossed with labels from one pool.
    """
    strata = np.empty(turns.shape[1], int)
    for stratum, its in enumerate(sorted(units_of_manifold, key=len, reverse=True)):
        strata[its] = stratum
    counts = np.bincount(strata)
    places = np.argsort(np.argsort(strata + turns, axis=1), axis=1) - (np.cumsum(counts) - counts)[strata]
    # A stratum too small for a whole unit gives one now and then.
    sometimes = generator.random((len(turns), len(counts))) < share * counts
    return places < np.maximum(np.rint(share * counts), sometimes)[:, strata]


def _why_untested(labelling: Labelling, code: int, n_units: int, n_examples: int) -> str:
    size = labelling.sizes[code]
    if size <= n_examples:
        has = f"only {size}"
    elif labelling.groups is None:
        has = f"{size}, of which only {labelling.distinct_sizes[code]} differ, and copies stay on one side"
    else:
        has = f"{size} in {n_units} group{'s' * (n_units > 1)}, and groups and copies stay on one side"
    return (
        f"Each manifold needs {n_examples} point{'s' * (n_examples > 1)} to learn from and another to test, "
        f"but {labelling.names[code]!r} has {has}. Drop it, "
        f"{'ask for fewer shots, ' * (n_examples > 1)}or add points."
    )
