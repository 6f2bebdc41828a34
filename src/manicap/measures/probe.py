"""The linear probe (supplement 4.7): how well a softmax classifier labels points that it has not seen."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import InputError, check_count
from manicap.measures import costs
from manicap.measures.declaration import Measure, Value
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.parallel import serial_blas, thread_map
from manicap.solvers.factor import Factor
from manicap.solvers.softmax import fit_softmax
from manicap.tensors import Array, beside, to_host, too_small_for_card

PENALTY = 1e-4  # the loss is the mean cross-entropy + ½ PENALTY ‖W‖², on points of mean squared length 1
_HELD_OUT = 0.2


@dataclass(frozen=True, repr=False)
class Probe(Result):
    """Held-out `accuracy`, averaged over manifolds and then splits, with its `standard_error` over splits."""

    accuracy: float
    standard_error: float


def probe(
    manifolds: Manifolds,
    *,
    n_splits: int = 10,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> Probe:
    """Train on 80% of each manifold and test on the rest, `n_splits` times."""
    return measure(Stack.of(manifolds, device, costs.probe), n_splits=n_splits, rng=rng, n_jobs=n_jobs)[0]


@serial_blas
def measure(stack: Stack, *, n_splits: int = 10, rng: Seed, n_jobs: int | None) -> list[Probe]:
    """`probe` for each cell."""
    check_count("n_splits", n_splits, least=2)
    if stack.sizes.min() < 2:
        raise InputError(
            "The probe needs a point to train on and one to test in each manifold, but "
            f"{stack.names[stack.sizes.argmin()]!r} has only one. Drop it, or add points."
        )
    generator, codes, factor = as_generator(rng), stack.codes, stack.cloud.factor(n_jobs)
    n_tested = np.maximum(1, np.rint(_HELD_OUT * stack.sizes)).astype(int)
    splits = np.zeros((n_splits, stack.n_points), dtype=bool)
    for tested in splits:
        for rows, count in zip(stack.members, n_tested, strict=True):
            tested[generator.permutation(rows)[:count]] = True

    def score(points: Array, tested: np.ndarray) -> float:
        xp = array_namespace(points)
        weights, bias = fit_softmax(points[~tested], beside(codes[~tested], points), PENALTY)
        guesses = to_host(xp.argmax(points[tested] @ xp.astype(weights, xp.float64) + bias, axis=1))
        return float(np.mean(np.bincount(codes[tested], guesses == codes[tested]) / n_tested))

    results = []
    for points in stack.cloud.derive("principal", lambda: _principal(factor, stack.n_manifolds)):
        scores = np.array(thread_map(partial(score, points), splits, n_jobs))
        results.append(Probe(float(scores.mean()), float(scores.std(ddof=1)) / math.sqrt(n_splits)))
    return results


def _principal(factor: Factor, n_manifolds: int) -> list[Array]:
    """Each cell's points in their principal axes, where the classifier's curvature is nearly diagonal."""
    cells = map(factor.of_cell, range(len(factor.ranks)))
    turned = (points @ array_namespace(points).linalg.eigh(points.T @ points)[1] for points in cells)
    work = math.prod(factor.coordinates.shape[1:]) * n_manifolds / 10
    return [to_host(points) if too_small_for_card(points, work) else points for points in turned]


register(
    Measure(
        name="probe",
        version=1,
        rank=60,
        function=measure,
        cost=costs.probe,
        values=(
            Value(
                "probe_accuracy",
                "Probe accuracy",
                meaning="How often a linear classifier names the manifold of a point that it has not seen.",
                attribute="accuracy",
                heading="probe accuracy",
                role="score",
                error="standard_error",
                ceiling=1,
            ),
        ),
        method="A softmax classifier was trained on 80% of each manifold and tested on the rest, ten times.",
    )
)
