"""The capacity of every two manifolds alone: which categories does a layer confuse?"""

import logging
from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from manicap.data.arrays import Seed, as_generator
from manicap.data.cloud import Cloud, check_size
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import check_count
from manicap.measures import costs, exact
from manicap.parallel import split, thread_map
from manicap.progress import progress
from manicap.tensors import to_device, to_host


def pairwise_capacity(
    manifolds: Manifolds,
    *,
    n_draws: int = 1000,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """A symmetric table, by label, of each pair's exact capacity: lower is more easily confused, 4 is best.

    The diagonal is NaN, and so is a pair that no hyperplane separates. The default `n_draws` leaves errors
    of 2 to 7%.
    """
    cloud = Stack.of(manifolds, device, costs.pairwise).cloud
    check_count("n_draws", n_draws, least=2)
    check_size(int(np.sort(manifolds.sizes)[-2:].sum()), "points in a pair")
    seed, members, host = int(as_generator(rng).integers(2**63)), manifolds.members, cloud.device == "cpu"
    if cloud.shape[2] > manifolds.n_points:
        points = cloud.factor(n_jobs).of_cell(0)
    else:
        cloud.smaller_gram(n_jobs)  # names the row of a bad value in the whole set, not in a pair
        points = to_device(cloud.points[0], cloud.device)
    table = np.full((manifolds.n_manifolds,) * 2, np.nan)
    pairs = list(combinations(range(manifolds.n_manifolds), 2))
    # A manifold that is one point, however often repeated, cannot be told from another of that point.
    is_point = [bool((points[rows] == points[rows[0]]).all()) for rows in members]
    firsts = to_host(points[[rows[0] for rows in members]])
    by_sizes = defaultdict(list)
    for first, second in pairs:
        if not (is_point[first] and is_point[second] and (firsts[first] == firsts[second]).all()):
            by_sizes[len(members[first]), len(members[second])].append((first, second))

    def measure(some: list[tuple[int, int]]) -> None:
        rows = np.array([np.concatenate([members[first], members[second]]) for first, second in some])
        codes = (manifolds.codes[rows[0]] == some[0][1]).astype(np.intp)
        stack = Stack((0, 1), codes, manifolds.n_features, Cloud(points[rows], cloud.device))
        for pair, result in zip(
            some, exact.measure(stack, n_draws=n_draws, rng=seed, n_jobs=n_jobs), strict=True
        ):
            table[pair] = table[pair[::-1]] = result.capacity
        advance(len(some))

    stacks = [
        alike[some]
        for sizes, alike in by_sizes.items()
        for some in split(
            len(alike), 1 if host else 2**25 // (sum(sizes) * max(points.shape[1], 4 * sum(sizes)))
        )
    ]
    with progress("Measuring pairs", len(pairs)) as advance:
        thread_map(measure, stacks, n_jobs if host else 1)
    names = manifolds.names
    if lost := [(names[first], names[second]) for first, second in pairs if np.isnan(table[first, second])]:
        logging.getLogger("manicap").warning(
            f"No hyperplane separates {len(lost)} of the {len(pairs)} pairs, such as {lost[0]}. They are the "
            "most confused, and their capacity is NaN. More features or fewer points help."
        )
    labels = pd.Index(manifolds.names, tupleize_cols=False)
    return pd.DataFrame(table, index=labels, columns=labels)
