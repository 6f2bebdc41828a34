"""`match`: one size of sample for all the cells of a study, small enough for their features to separate."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manicap.data.cells import Cell
from manicap.data.sampling import Sampler
from manicap.errors import InputError, ManicapError
from manicap.measures.exact import capacity
from manicap.parallel import thread_map
from manicap.study.grouping import OBSERVATIONS
from manicap.study.plan import POINTS_PER_FEATURE, Plan
from manicap.wording import counted

_MOST_POINTS = 2_000
_ENOUGH_POINTS = 10  # in a manifold. Fewer manifolds change capacity less than fewer points than this do.
_FEW_REPEATS, _MOST_REPEATS = 3, 20
_N_TRIALS = 24

logger = logging.getLogger("manicap")


class _Shape(NamedTuple):
    cell: Cell
    sizes: np.ndarray
    n_features: int


def matched(cells: Sequence[Cell], plan: Plan, n_jobs: int | None) -> Plan:
    """The plan with every size, and the repeats, filled in. Those that it already has are kept."""
    shapes = list(_shapes(cells))
    n_features = plan.sampling.n_features or min((shape.n_features for shape in shapes), default=0)
    if not (shapes := [shape for shape in shapes if shape.n_features >= n_features]):
        return plan  # each cell will say why it cannot be measured
    plans = [
        plan.with_sizes(n_manifolds=n_manifolds, n_points=n_points, n_features=n_features)
        for n_manifolds, n_points in _falling_sizes(shapes, plan, n_features)
    ]
    plan = plans[_first_separable(shapes, plans, n_jobs)]

    n_manifolds, n_points = plan.sampling.n_manifolds or 0, plan.sampling.n_points or 0
    most_points = max(shape.sizes[shape.sizes >= n_points].sum() for shape in shapes)
    needed = max(most_points / (n_manifolds * n_points), max(s.n_features for s in shapes) / n_features)
    # A mean over sessions averages the choice of samples too, so the sessions share the repeats.
    n_observations = len({tuple(shape.cell.key.get(name) for name in OBSERVATIONS) for shape in shapes})
    most = max(_FEW_REPEATS, math.ceil(_MOST_REPEATS / n_observations))
    plan = replace(plan, repeats=plan.repeats or min(most, math.ceil(needed)))
    logger.info(
        f"Matched: {n_manifolds} manifolds × {counted(n_points, 'point')} × {counted(n_features, 'feature')} "
        f"in every cell, {counted(plan.n_repeats, 'sample')} of each."
    )
    return plan


def _shapes(cells: Sequence[Cell]) -> Iterator[_Shape]:
    for cell in cells:
        with suppress(Exception):  # the cell's own turn reports it
            manifolds = cell.load()
            yield _Shape(cell, manifolds.sizes, manifolds.n_features)


def _falling_sizes(shapes: list[_Shape], plan: Plan, n_features: int) -> list[tuple[int, int]]:
    """Numbers of manifolds and points that every cell can give, from the most that might be separable."""
    wanted_manifolds, wanted_points = plan.sampling.n_manifolds, plan.sampling.n_points
    most_points = wanted_points or min(_points_for_all(s.sizes, wanted_manifolds or 2) for s in shapes)
    # A cell that cannot give two manifolds of the size that the user asked for says so in its own turn.
    counts = [count for shape in shapes if (count := int((shape.sizes >= most_points).sum())) >= 2]
    if not counts:
        raise InputError(f"No cell has two manifolds of {most_points} points. Ask for fewer points.")
    most_manifolds = wanted_manifolds or min(counts)

    sizes: list[tuple[int, int]] = []
    room = min(POINTS_PER_FEATURE * n_features, _MOST_POINTS, most_manifolds * most_points)
    while room >= 8 or not sizes:
        n_points = min(most_points, max(int(room // most_manifolds), _ENOUGH_POINTS))
        n_manifolds = wanted_manifolds or min(
            most_manifolds, max(2, int(room // (wanted_points or n_points)))
        )
        sizes.append((n_manifolds, wanted_points or max(1, min(n_points, int(room // n_manifolds)))))
        room *= 0.85
    return list(dict.fromkeys(sizes))


def _points_for_all(sizes: np.ndarray, n_needed: int) -> int:
    """The size of the smallest manifold, passing over any that is far smaller than the rest."""
    last_needed = np.sort(sizes)[::-1][:n_needed][-1]
    return int(sizes[sizes >= min(_ENOUGH_POINTS, np.median(sizes) / 2, last_needed)].min())


def _first_separable(shapes: list[_Shape], plans: list[Plan], n_jobs: int | None) -> int:
    """The first plan under which nine in ten shuffled samples are separable.

    Silent and sparse neurons count for less than one feature each, so the sizes are tried on the data.
    """
    if len(plans) == 1:
        return 0
    tried = [
        shapes[place] for place in np.linspace(0, len(shapes) - 1, min(len(shapes), _N_TRIALS), dtype=int)
    ]
    # Whether a large sample is separable is nearly certain either way, and costly to find out.
    is_small = (plans[0].sampling.n_manifolds or 0) * (plans[0].sampling.n_points or 0) < 400
    seeds = range(math.ceil(_N_TRIALS / len(tried)) if is_small else 1)
    places = []
    for shape in tried:
        with suppress(ManicapError):
            samplers = [
                Sampler(manifolds, plan.sampling) for manifolds in [shape.cell.load()] for plan in plans
            ]
            found = thread_map(lambda seed, s=samplers: _place(s, plans[0].seed(seed)), seeds, n_jobs)  # type: ignore[misc]
            places += [place for place in found if place is not None]
    return int(np.quantile(places, 0.9, method="lower")) if places else 0


def _place(samplers: list[Sampler], seed: int) -> int | None:
    """The first sampler whose sample is separable when shuffled. None if no size helps."""
    for place, sampler in enumerate(samplers):
        shuffled = sampler.draw(seed).manifolds.with_sampled(()).shuffled(rng=seed)
        if capacity(shuffled, n_draws=2, rng=seed, device="cpu", n_jobs=1).separable:
            return place
    return None
