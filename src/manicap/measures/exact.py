"""Exact capacity: P over the statistical dimension of the cone that a random dichotomy spans."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import check_count
from manicap.measures import costs, references
from manicap.measures.declaration import N_DRAWS, Measure, Value
from manicap.measures.dichotomies import random_dichotomies, why_not_separable
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.parallel import serial_blas, split, thread_count, thread_map
from manicap.solvers.cone import ConeProjector
from manicap.solvers.factor import Factor
from manicap.tensors import Array, beside, on_host

TARGET_ERROR = 0.01
MAX_DRAWS = 5_000
_FIRST_DRAWS = 64
_ROUND = 32  # further draws come in multiples of this, so that the cells of a stack make them together


@dataclass(frozen=True, repr=False)
class Capacity(Result):
    """`capacity` is the number of manifolds over `critical_dimension`; both are NaN unless `separable`.

    `lower_bound` is what shuffled labels give, 2 / (points per manifold). `reason` says why the manifolds
    are not separable, and what helps.
    """

    capacity: float
    standard_error: float
    critical_dimension: float
    lower_bound: float
    separable: bool
    n_draws: int
    reason: str | None = None


def capacity(
    manifolds: Manifolds,
    *,
    n_draws: int | None = None,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> Capacity:
    """How many manifolds a linear readout can separate per feature, whatever their correlations.

    The formula is exact, and its value a Monte Carlo mean. By default it draws until the standard error
    is under 1%, or 5,000 times; `n_draws` fixes the count instead.
    """
    return measure(Stack.of(manifolds, device, costs.exact), n_draws=n_draws, rng=rng, n_jobs=n_jobs)[0]


@serial_blas
def measure(stack: Stack, *, n_draws: int | None = None, rng: Seed, n_jobs: int | None) -> list[Capacity]:
    """`capacity` for each cell. All take their draws from the start of one sequence."""
    first = _FIRST_DRAWS if n_draws is None else check_count("n_draws", n_draws, least=2)
    generator = as_generator(rng)
    factor = stack.cloud.factor(n_jobs)
    reasons = why_not_separable(stack, factor, generator, n_jobs)
    separable = np.array([reason is None for reason in reasons])
    lower_bound = 2 * stack.n_manifolds / stack.n_points
    results = [Capacity(math.nan, math.nan, math.nan, lower_bound, False, 0, reason) for reason in reasons]
    if not separable.any():
        return results

    draws = _Draws(stack, factor.take(separable), generator, n_jobs)
    wanted, lengths = np.full(separable.sum(), first), np.empty((separable.sum(), 0))
    while (busy := wanted > lengths.shape[1]).any():
        done, count = lengths.shape[1], wanted[busy].min()
        lengths = np.concatenate([lengths, np.empty((len(busy), count - done))], axis=1)
        lengths[busy, done:] = draws.squared_lengths(busy, count - done)
        for index in np.flatnonzero(wanted == count):
            critical, spread = float(lengths[index].mean()), float(lengths[index].std(ddof=1))
            error = spread / math.sqrt(count) / critical if critical else math.inf
            if n_draws is None and error >= TARGET_ERROR:
                needed = min(MAX_DRAWS, count * (error / TARGET_ERROR) ** 2)
                wanted[index] = min(MAX_DRAWS, _ROUND * (needed // _ROUND + 1))
            value = stack.n_manifolds / critical if critical else math.inf
            found = Capacity(value, value * error, critical, lower_bound, True, int(count))
            results[np.flatnonzero(separable)[index]] = found
    return results


class _Draws:
    """A sequence of dichotomies and Gaussian targets that depends on the seed and the labels alone."""

    def __init__(
        self, stack: Stack, factor: Factor, generator: np.random.Generator, n_jobs: int | None
    ) -> None:
        self._stack, self._factor, self._n_jobs = stack, factor, n_jobs
        self._for_signs, self._for_targets = map(np.random.default_rng, generator.integers(2**63, size=2))
        signs, normals = self._next(8)
        self._projector = ConeProjector(factor, signs, self._targets(normals, factor.ranks > 0))

    def squared_lengths(self, cells: np.ndarray, count: int) -> np.ndarray:
        """‖projection‖² (cells, count) of the next draws, in the `cells` of a mask."""

        def solve(problems: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            signs, targets = problems[0], self._targets(problems[1], cells)
            return self._projector.squared_lengths(cells, signs, targets, self._n_jobs)

        n_points, host = self._stack.n_points, on_host(self._factor.gram)
        batches = split(count, max(100, (2**15 if host else 2**24 // cells.sum()) // n_points))
        found = []
        for wave in split(len(batches), 4 * thread_count(self._n_jobs) if host else 1):
            problems = [self._next(rows.stop - rows.start) for rows in batches[wave]]
            found += thread_map(solve, problems, self._n_jobs)
        return np.concatenate(found, axis=1)

    def _next(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        signs = random_dichotomies(self._stack, count, self._for_signs)
        return signs, self._for_targets.standard_normal(signs.shape)  # enough for any rank

    def _targets(self, normals: np.ndarray, cells: np.ndarray) -> Array:
        """A projection scales with its target, so fixing ‖t‖² at its mean removes noise and adds no bias."""
        used = beside(self._factor.used[cells, None].astype(float), self._factor.gram)
        xp, targets = array_namespace(used), used * beside(normals[:, : used.shape[2]], used)
        return targets * xp.sqrt(xp.sum(used, axis=2) / xp.vecdot(targets, targets))[..., None]


register(
    Measure(
        name="capacity",
        version=1,
        rank=10,
        default=True,
        function=measure,
        cost=costs.exact,
        options=(N_DRAWS,),
        values=(
            Value(
                "capacity",
                "Capacity",
                meaning="How many manifolds a linear readout can separate per feature.",
                heading="exact capacity",
                role="score",
                unit="Manifolds per feature",
                floor="lower_bound",
                error="standard_error",
            ),
        ),
        method="Manifold capacity was computed as the number of manifolds over the statistical dimension of "
        "the cone that a random split of them spans (Amelunxen et al., 2014; Wakhloo et al., 2023).",
        references=(references.AMELUNXEN_2014, references.WAKHLOO_2023),
    )
)
