"""The capacity of every two manifolds alone: which categories does a layer confuse?"""

import logging
from itertools import combinations

import numpy as np
import pandas as pd

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds, check_manifolds
from manicap.errors import check_count
from manicap.measures.exact import capacity
from manicap.parallel import thread_map
from manicap.progress import progress


def pairwise_capacity(
    manifolds: Manifolds, *, n_draws: int = 1000, rng: Seed = 0, n_jobs: int | None = None
) -> pd.DataFrame:
    """A symmetric table, by label, of each pair's exact capacity: lower is more easily confused, 4 is best.

    The diagonal is NaN, and so is a pair that no hyperplane separates. The default `n_draws` leaves errors
    of 2 to 7%.
    """
    check_manifolds(manifolds)
    check_count("n_draws", n_draws, least=2)
    generator, cloud, members = as_generator(rng), manifolds.cloud, manifolds.members
    points = manifolds.points
    if points.shape[1] > manifolds.n_points:
        points = cloud.factor(n_jobs).coordinates
    else:
        cloud.smaller_gram(n_jobs)  # names the row of a bad value in the whole set, not in a pair
    table = np.full((manifolds.n_manifolds,) * 2, np.nan)
    pairs = list(combinations(range(manifolds.n_manifolds), 2))

    def measure(task: tuple[tuple[int, int], int]) -> None:
        (first, second), seed = task
        rows = np.concatenate([members[first], members[second]])
        pair = Manifolds(points[rows], manifolds.codes[rows])
        if (pair.points != pair.points[0]).any():
            result = capacity(pair, n_draws=n_draws, rng=seed, n_jobs=n_jobs)
            table[first, second] = table[second, first] = result.capacity
        advance(1)

    with progress("Measuring pairs", len(pairs)) as advance:
        thread_map(measure, zip(pairs, generator.integers(2**63, size=len(pairs)), strict=True), n_jobs)
    names = manifolds.names
    if lost := [(names[first], names[second]) for first, second in pairs if np.isnan(table[first, second])]:
        logging.getLogger("manicap").warning(
            f"No hyperplane separates {len(lost)} of the {len(pairs)} pairs, such as {lost[0]}. They are the "
            "most confused, and their capacity is NaN. More features or fewer points help."
        )
    labels = pd.Index(manifolds.names, tupleize_cols=False)
    return pd.DataFrame(table, index=labels, columns=labels)
