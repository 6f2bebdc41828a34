"""A whole measure in one file, as a contributor would write it: how far the points lie from their centres.

It is cheap and its replicates are simple, so the tests of statistics use it too.
"""

from dataclasses import dataclass

import numpy as np

from manicap.data.devices import Cost
from manicap.measures.declaration import Measure, Option, Table, Value
from manicap.measures.result import Result


@dataclass(frozen=True, repr=False)
class Spread(Result):
    spread: float
    by_label: tuple


def measure(stack, *, power, rng, n_jobs):
    folds, results = stack.folds(rng), []
    for points in np.asarray(stack.cloud.points):
        centers = np.array([points[rows].mean(axis=0) for rows in stack.members])
        distances = np.mean(np.abs(points - centers[stack.codes]) ** power, axis=1)
        # Leaving a point out also moves its manifold's centre away from it, which M / (M − 1) allows for.
        sizes = stack.sizes[stack.codes]
        changes = -np.bincount(folds.blocks, distances * sizes / (sizes - 1)) / (
            distances.sum() - distances.mean()
        )
        replicates = folds.replicates(points=folds.sum_blocks(changes))
        by_label = zip(stack.names, (distances[rows].mean() for rows in stack.members), strict=True)
        results.append(Spread(distances.mean(), tuple(by_label), replicates={"spread": replicates}))
    return results


SPREAD = Measure(
    name="spread",
    version=1,
    function=measure,
    cost=lambda size: Cost(size.n_points * size.width / 1e9, 0),
    reads_points=True,
    options=(Option("power", 2.0, float, "The power of the distances."),),
    values=(Value("spread", "Scatter", meaning="How far points lie from their centres.", role="score"),),
    tables=(Table("per_manifold", ("label",), ("spread",), lambda result: result.by_label),),
    method="Scatter was the mean distance from the centre, to the power {power:g}.",
)
