"""Cone projections for far more points than features, on the host and without their Gram matrix.

A support has no more points than there are features. So each problem is solved exactly on a small working
set, which then drops the points without weight and takes in those that are furthest on the wrong side, until
none is.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from manicap.errors import ConvergenceError
from manicap.parallel import check_stopping, split
from manicap.solvers.cone import Projections
from manicap.solvers.exactly import exactly
from manicap.solvers.factor import Factor

_FEWEST_NEW = 24  # points that a working set takes in from each side, if so many are wrong
_WRONG = 1e-5  # of a readout's length; a point that is less far on the wrong side may be so by rounding
_MOST_ROUNDS = 300


@dataclass
class _Problem:
    signs: np.ndarray
    target: np.ndarray
    rest: np.ndarray  # the target less its projection on the working set's cone
    bias: float = 0.0
    length: float = 0.0
    support: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))
    gram: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))


class WorkingSetProjector:
    """Has the methods of `ConeProjector`, for one cell whose features are its coordinates.

    `read(rows)` gives a copy of some of the `n_points` points in double precision. `means` and `variances`
    are those of the features. A feature with a variance of zero is ignored.
    """

    def __init__(
        self,
        read: Callable[[np.ndarray | slice], np.ndarray],
        n_points: int,
        means: np.ndarray,
        variances: np.ndarray,
    ) -> None:
        self._read, self._means, self._unused = read, means, variances == 0
        self._size = np.sqrt(variances.sum())
        self._spreads = np.where(variances > 0, np.sqrt(variances), self._size)
        self._weakest = (self._spreads.min() / self._size) ** 2
        # Only the search for wrong points reads them all, and single precision is enough for that.
        self._standard = np.empty((n_points, len(means)), np.float32)
        for rows in split(n_points, 2**20 // len(means)):
            self._standard[rows] = (read(rows) - means) / self._spreads * ~self._unused

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """These points, centred, at the scale that gives all the points a mean squared length of 1."""
        points = self._read(rows)
        points -= self._means
        points /= self._size
        points[:, self._unused] = 0
        return points

    def project(
        self,
        cells: np.ndarray,
        signs: np.ndarray,
        targets: np.ndarray,
        n_jobs: int | None,
        *,
        with_points: bool = False,
    ) -> Projections:
        """Solve for `signs` (rows, n) and `targets` (1, rows, n_features)."""
        problems = [_Problem(row, target, target) for row, target in zip(signs, targets[0], strict=True)]
        slacks, weights = self._solve(problems, testing=False), np.zeros(signs.shape)
        for row, problem in zip(weights, problems, strict=True):
            row[problem.support] = problem.weights
        lengths = np.array([problem.length for problem in problems])
        # The dimension of the face that holds the projection has the same mean as its squared length, and
        # less variance (Amelunxen et al., 2014). A mixture of the two has least.
        faces = np.array([self._dimension(problem.support) for problem in problems])
        reached = np.array([[problem.target - problem.rest for problem in problems]]) if with_points else None
        return Projections(
            lengths[None], 0.75 * (lengths - faces)[None], weights[None], slacks[None], reached
        )

    def separable(self, signs: np.ndarray) -> np.ndarray:
        """For each row of `signs`, whether a hyperplane separates it.

        Each point gets its sign as one more coordinate. That axis then lies in the cone if and only if a
        mixture of one side's points equals a mixture of the other's.
        """
        axis = np.append(np.zeros(len(self._means)), 1.0)
        slacks = self._solve([_Problem(row, axis, axis) for row in signs], testing=True)
        return slacks.min(axis=1) > 0

    def _dimension(self, support: np.ndarray) -> int:
        """That of the face with this `support`. Copies and other dependent points add none."""
        if len(support) < 2:
            return 0
        points = self.coordinates(support) / self._spreads
        edges = points[1:] - points[0]
        return int(Factor((edges @ edges.T)[None]).ranks[0])

    def _solve(self, problems: list[_Problem], *, testing: bool) -> np.ndarray:
        """Improve the problems until they are solved, and return their slacks (rows, n).

        When `testing`, the slacks leave out the last coordinate, and a problem ends once all are positive.
        """
        n_points, n_features = self._standard.shape
        slacks, busy = np.empty((len(problems), n_points)), list(range(len(problems)))
        scales = np.full(n_features, n_features**-0.5) if testing else self._spreads / self._size
        for _ in range(_MOST_ROUNDS):
            check_stopping()
            readouts = np.array([problems[row].rest[:n_features] for row in busy]) * scales
            values = readouts.astype(np.float32) @ self._standard.T
            roundings, unsolved = _WRONG * np.linalg.norm(readouts, axis=1), []
            for row, value, rounding in zip(busy, values, roundings, strict=True):
                problem = problems[row]
                if not len(problem.support):
                    # Any bias will do for an empty support. This one leaves each side some wrong points.
                    problem.bias = (value[problem.signs > 0].max() + value[problem.signs < 0].min()) / 2
                slack = slacks[row]
                np.multiply(problem.bias - value, problem.signs, out=slack, casting="same_kind")
                if problem.rest @ problem.rest < 1e-8:  # the target is in the cone
                    slack[:] = 0
                    continue
                if testing:
                    slack -= rounding + 1e-9  # so that what is left is certain
                    if slack.min() > 0:
                        continue
                    wrong = slack < problem.rest[-1] - 2 * (rounding + 1e-9)
                else:
                    wrong = slack < -rounding - 1e-9 * scales.min()
                wrong[problem.support] = False
                if wrong.any() and self._improve(problem, _worst(slack, wrong, problem), testing):
                    unsolved.append(row)
            if not (busy := unsolved):
                return slacks
        raise ConvergenceError(
            'A cone projection did not converge. normalize="zscore", or fewer points, may help.'
        )

    def _improve(self, problem: _Problem, new: np.ndarray, testing: bool) -> bool:
        """Solve on the support and the `new` points. Returns whether that gained anything."""
        rows, n_old = np.concatenate([problem.support, new]), len(problem.support)
        signs, points = problem.signs[rows].astype(float), self.coordinates(rows)
        if testing:
            points = np.column_stack([points * (self._size / self._spreads / len(self._means) ** 0.5), signs])
        gram = np.empty((len(rows), len(rows)))
        gram[:n_old, :n_old], gram[n_old:] = problem.gram, points[n_old:] @ points.T
        gram[:n_old, n_old:] = gram[n_old:, :n_old].T
        target, start = problem.target[None], np.append(problem.weights, np.zeros(len(new)))[None]
        weakest = 1 / len(self._means) if testing else self._weakest
        (length,), (weights,), (slacks,) = exactly(
            gram, lambda: points, signs[None], target, target @ points.T, start, weakest
        )
        kept, gained = np.flatnonzero(weights), weights[n_old:].any()
        problem.support, problem.weights, problem.gram = rows[kept], weights[kept], gram[np.ix_(kept, kept)]
        problem.rest, problem.length = problem.target - weights @ points, length
        problem.bias = np.median(points @ problem.rest + signs * slacks)
        return gained


def _worst(slack: np.ndarray, wrong: np.ndarray, problem: _Problem) -> np.ndarray:
    """From each side, the `wrong` points with the least slack."""
    count, rows = max(_FEWEST_NEW, len(problem.support) // 3), np.flatnonzero(wrong)
    sides = (rows[problem.signs[rows] == sign] for sign in (1, -1))
    return np.concatenate(
        [side[np.argpartition(slack[side], count)[:count]] if len(side) > count else side for side in sides]
    )
