"""The random draws behind exact capacity, arranged so that few of them give a precise mean.

A draw is one split and one Gaussian target. Draws come in rounds. A round has a target for each listed split,
or for one random split, and as a rule each target's opposite too, which cancels much of their noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from manicap.data.stack import Stack
from manicap.measures.exact.cones import Cones
from manicap.measures.splits import Splits, every_balanced_side, random_sides
from manicap.parallel import split, thread_count, thread_map
from manicap.solvers.cone import ConeProjector, Projections
from manicap.tensors import Array

_MOST_LISTED = 6  # manifolds, whose ten balanced splits are few enough to take each in every round
_MOST_MIRRORED = 100  # splits; more than these give enough draws without the opposite targets
_FEWEST_REGRESSED = 12  # rounds


@dataclass(frozen=True, eq=False)
class Design:
    """What a round holds. `sides` is (splits, n_manifolds), or None for one random split."""

    sides: np.ndarray | None
    mirrored: bool

    @classmethod
    def of(cls, splits: Splits, n_draws: int | None) -> Self:
        n_splits, n_manifolds = splits.sides.shape
        if n_draws is not None:
            return cls(
                splits.sides if n_splits else None, n_draws % 2 == 0 and n_draws >= 8 * max(n_splits, 1)
            )
        if n_splits:
            return cls(splits.sides, n_splits <= _MOST_MIRRORED)
        return cls(every_balanced_side(n_manifolds) if n_manifolds <= _MOST_LISTED else None, True)

    @property
    def n_splits(self) -> int:
        return 1 if self.sides is None else len(self.sides)

    @property
    def n_draws(self) -> int:
        """In one round."""
        return self.n_splits * (1 + self.mirrored)

    def rounds_for(self, n_draws: float) -> int:
        """The fewest rounds that hold so many draws."""
        return int(-(-n_draws // self.n_draws))


class Batch(NamedTuple):
    """Some solved draws. `rounds` (rows,) numbers their rounds, and `targets` is (cells, rows, n_axes)."""

    rounds: np.ndarray
    targets: Array
    projections: Projections


class Draws:
    """A sequence of rounds that depends on the seed and the labels alone, so that all cells can share it.

    The solver is tuned for the labelling `typical` (n_points,).
    """

    def __init__(
        self, stack: Stack, cones: Cones, design: Design, typical: np.ndarray, generator: np.random.Generator
    ) -> None:
        self._stack, self._cones, self._design = stack, cones, design
        self._for_sides, self._for_targets = map(np.random.default_rng, generator.integers(2**63, size=2))
        self._random_sides: list[np.ndarray] = []
        sides, normals = self._next(np.arange(8) * design.n_splits // 8)
        self._projector = cones.projector(sides[:, typical], normals)
        self._random_sides.clear()

    def solve(
        self, cells: np.ndarray, rounds: range, with_points: bool, n_jobs: int | None
    ) -> Iterator[Batch]:
        """The next `rounds` in the `cells` of a mask, a batch at a time. Opposite targets are neighbours."""
        n_splits, repeats = self._design.n_splits, 1 + self._design.mirrored
        places = np.arange(rounds.start * n_splits, rounds.stop * n_splits)

        def solve(problems: tuple[np.ndarray, np.ndarray, np.ndarray]) -> Batch:
            some, (sides, normals) = problems[0], self._mirror(*problems[1:])
            signs, targets = sides.take(self._stack.codes, axis=1), self._cones.targets(normals, cells)
            found = self._projector.project(cells, signs, targets, n_jobs, with_points=with_points)
            return Batch(np.repeat(some // n_splits, repeats), targets, found)

        batches = [
            places[rows] for rows in split(len(places), self._cones.batch_size(cells.sum()) // repeats)
        ]
        for wave in split(len(batches), 2 * thread_count(n_jobs) if self._stack.cloud.device == "cpu" else 1):
            yield from thread_map(
                solve, [(some, *self._next(some % n_splits)) for some in batches[wave]], n_jobs
            )

    def under_each(self, codes: np.ndarray, n_rounds: int, n_jobs: int | None) -> np.ndarray:
        """The critical dimension (cells, labellings) under each row of `codes`, all from the same rounds."""
        sides, normals = self._mirror(*self._next(np.tile(np.arange(self._design.n_splits), n_rounds)))
        cells = np.ones(len(self._cones.ranks), dtype=bool)
        targets = self._cones.targets(normals, cells)

        def solve(places: slice) -> np.ndarray:
            labellings, draws = np.divmod(np.arange(places.start, places.stop), len(sides))
            signs = sides[draws[:, None], codes[labellings]]
            found = self._projector.project(cells, signs, targets[:, draws], n_jobs)
            return found.lengths - found.noise

        batches = split(len(codes) * len(sides), self._cones.batch_size(len(cells)))
        found = thread_map(solve, batches, n_jobs if self._stack.cloud.device == "cpu" else 1)
        return np.concatenate(found, axis=1).reshape(len(cells), len(codes), -1).mean(axis=2)

    def without_luck_of_splits(self, cell: int, values: np.ndarray) -> np.ndarray:
        """One cell's `values` (rounds, 1), less what came from drawing harder or easier splits than usual.

        How hard a split is shows in how badly ridge regression fits it, whose mean over all splits is known.
        Each round's slope comes from the other rounds, which keeps the mean unbiased.
        """
        n_rounds, n_manifolds = len(values), self._stack.n_manifolds
        applies = self._design.sides is None and n_manifolds > _MOST_LISTED and n_rounds >= _FEWEST_REGRESSED
        if not applies or self._misfits is None:
            return values
        sides, misfits = np.concatenate(self._random_sides)[:n_rounds], self._misfits[cell]
        correlation = (n_manifolds % 2 - n_manifolds) / (n_manifolds * (n_manifolds - 1))  # of two signs
        usual = misfits.trace() + correlation * (misfits.sum() - misfits.trace())
        excess = (np.vecdot(sides @ misfits, sides) / usual - 1)[:, None]
        x, y, own = excess - excess.mean(), values - values.mean(), n_rounds / (n_rounds - 1)
        # Where the splits are all alike, the small constant keeps rounding from setting the slope.
        slopes = ((x * y).sum() - own * x * y) / ((x**2).sum() - own * x**2 + 1e-5 * n_rounds)
        return values - slopes * excess

    @cached_property
    def _misfits(self) -> np.ndarray | None:
        if not isinstance(self._projector, ConeProjector):
            return None
        return self._projector.misfits(self._stack.codes == np.arange(self._stack.n_manifolds)[:, None])

    def _next(self, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sides of these `splits` of the design, and normal numbers for a target of each."""
        if self._design.sides is None:
            sides = random_sides(self._stack.n_manifolds, len(splits), self._for_sides)
            self._random_sides.append(sides)
        else:
            sides = self._design.sides[splits]
        return sides, self._for_targets.standard_normal((len(splits), self._cones.most_axes))

    def _mirror(self, sides: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._design.mirrored:
            return sides, normals
        return np.repeat(sides, 2, axis=0), np.stack([normals, -normals], axis=1).reshape(2 * len(sides), -1)
