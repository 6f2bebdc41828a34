"""The capacity of every two manifolds alone: which categories does a layer confuse?"""

import logging
import math
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from manicap.data.arrays import Seed, as_generator
from manicap.data.cloud import Cloud, check_size
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import check_count
from manicap.measures import exact
from manicap.measures.pairs import Pairs, cost, name_inseparable
from manicap.parallel import serial_blas, split, thread_map
from manicap.progress import progress

_MOST_PIVOTED = 120  # points in a pair. For more, the solver of `capacity` is the faster
_MOST_DRAWS = 4096  # at a time


def pairwise_capacity(
    manifolds: Manifolds,
    *,
    n_draws: int = 256,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Each pair's exact capacity, as a square table: lower is more easily confused, and 4 is best.

    It is the column `pair_capacity` of `geometry(...).per_pair`, for every pair and from more draws.

    Parameters
    ----------
    manifolds : Manifolds
    n_draws : int, default 256
        Random draws for each pair. The default leaves errors of 1 or 2%.
    rng : int or Generator, default 0
    device : {"auto", "cpu", "cuda"}
    n_jobs : int, optional
        Threads. By default one for each core.

    Returns
    -------
    DataFrame
        Symmetric, by label. The diagonal is NaN, and so is a pair that no hyperplane separates.

    References
    ----------
    As for `capacity`.

    Examples
    --------
    >>> table = mc.pairwise_capacity(mc.synthetic.points(3, 10))
    >>> table.round(1)
         0    1    2
    0  NaN  4.0  4.0
    1  4.0  NaN  4.0
    2  4.0  4.0  NaN
    """
    return Stack.measure(_tables, manifolds, device, cost, n_draws=n_draws, rng=rng, n_jobs=n_jobs)


@serial_blas
def _tables(stack: Stack, *, n_draws: int, rng: Seed, n_jobs: int | None) -> list[pd.DataFrame]:
    n_opposite = math.ceil(check_count("n_draws", n_draws, least=2) / 2)
    check_size(int(np.sort(stack.sizes)[-2:].sum()), "points in a pair")
    seed = int(as_generator(rng).integers(2**62))
    pairs = Pairs(stack, np.array(list(combinations(range(stack.n_manifolds), 2))), n_jobs)
    capacities = np.full(len(pairs.chosen), np.nan)

    def measure(places: np.ndarray) -> None:
        if pairs.sizes[pairs.chosen[places[0]]].sum() > _MOST_PIVOTED:
            for place in places:
                (found,) = exact.measure(
                    _alone(stack, pairs.chosen[place]), n_draws=n_draws, rng=seed, n_jobs=n_jobs
                )
                capacities[place] = found.capacity
        else:
            batch, total = pairs.batch(0, places), 0
            for some in split(n_opposite, _MOST_DRAWS // 2):
                total += batch.draw(2 * (some.stop - some.start), seed + some.start).critical_dimensions.sum(
                    axis=1
                )
            capacities[batch.places] = 4 * n_opposite / total
        advance(len(places))

    with progress("Measuring pairs", len(capacities)) as advance:
        thread_map(measure, pairs.batches(n_draws), n_jobs)
    if np.isnan(capacities).any():
        logging.getLogger("manicap").warning(
            f"{name_inseparable(stack.names, pairs.chosen, ~np.isnan(capacities))} They are the most "
            "confused, and their capacity is NaN. More features or fewer points help."
        )
    table, (first, second) = np.full((stack.n_manifolds,) * 2, np.nan), pairs.chosen.T
    table[first, second] = table[second, first] = capacities
    labels = pd.Index(stack.names, tupleize_cols=False)
    return [pd.DataFrame(table, index=labels, columns=labels)]


def _alone(stack: Stack, pair: np.ndarray) -> Stack:
    """Two manifolds without the others."""
    rows = np.flatnonzero(np.isin(stack.codes, pair))
    cloud = Cloud(stack.cloud.points[:, rows], stack.cloud.device)
    return Stack((0, 1), (stack.codes[rows] == pair[1]).astype(np.intp), stack.n_features, cloud)
