"""Small layers for studies."""

from dataclasses import dataclass

import numpy as np

from manicap import Manifolds
from manicap.measures.result import Result

THREE = "capacity,meanfield,total_dimension"  # five calls for a cell and its control


@dataclass(frozen=True, repr=False)
class Toy(Result):
    """The result of the fixture `own_measure`."""

    toy: float
    standard_error: float = 0.0
    left_out: float = 0.0


def clusters(seed=0, *, n_manifolds=6, n_points=4, n_features=40, names=None):
    generator = np.random.default_rng(seed)
    centers = np.repeat(generator.standard_normal((n_manifolds, n_features)), n_points, axis=0)
    labels = [name for name in names or range(n_manifolds) for _ in range(n_points)]
    return Manifolds(centers + 0.5 * generator.standard_normal(centers.shape), labels)


def layers(count=3, **sizes):
    return {f"layer{index}": clusters(index, **sizes) for index in range(count)}
