"""The linear probe (supplement 4.7): how well a softmax classifier labels points that it has not seen."""

import math
from dataclasses import dataclass

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds, check_manifolds
from manicap.errors import InputError, check_count
from manicap.measures.result import Result
from manicap.parallel import serial_blas, thread_map
from manicap.solvers.softmax import fit_softmax

PENALTY = 1e-4  # the loss is the mean cross-entropy + ½ PENALTY ‖W‖², on points of mean squared length 1
_HELD_OUT = 0.2


@dataclass(frozen=True, repr=False)
class Probe(Result):
    """Held-out `accuracy`, averaged over manifolds and then splits, with its `standard_error` over splits."""

    accuracy: float
    standard_error: float


@serial_blas
def probe(manifolds: Manifolds, *, n_splits: int = 10, rng: Seed = 0, n_jobs: int | None = None) -> Probe:
    """Train on 80% of each manifold and test on the rest, `n_splits` times."""
    check_manifolds(manifolds)
    check_count("n_splits", n_splits, least=2)
    if manifolds.sizes.min() < 2:
        raise InputError(
            "The probe needs a point to train on and one to test in each manifold, but "
            f"{manifolds.names[manifolds.sizes.argmin()]!r} has only one. Drop it, or add points."
        )
    generator, codes = as_generator(rng), manifolds.codes
    cloud = manifolds.cloud
    points = cloud.derive("principal", lambda: _principal(cloud.factor(n_jobs).coordinates))
    n_tested = np.maximum(1, np.rint(_HELD_OUT * manifolds.sizes)).astype(int)

    def draw_split() -> np.ndarray:
        tested = np.zeros(manifolds.n_points, dtype=bool)
        for rows, count in zip(manifolds.members, n_tested, strict=True):
            tested[generator.permutation(rows)[:count]] = True
        return tested

    def score(tested: np.ndarray) -> float:
        weights, bias = fit_softmax(points[~tested], codes[~tested], PENALTY)
        right = np.argmax(points[tested] @ weights + bias, axis=1) == codes[tested]
        return float(np.mean(np.bincount(codes[tested], right) / n_tested))

    scores = np.array(thread_map(score, [draw_split() for _ in range(n_splits)], n_jobs))
    return Probe(float(scores.mean()), float(scores.std(ddof=1)) / math.sqrt(n_splits))


def _principal(points: np.ndarray) -> np.ndarray:
    """The points in their principal axes, where the classifier's curvature is nearly diagonal."""
    return points @ np.linalg.eigh(points.T @ points)[1]
