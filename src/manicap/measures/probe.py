"""The linear probe (supplement 4.7): how well a softmax classifier labels points that it has not seen."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from array_api_compat import array_namespace
from scipy.special import ndtr

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import check_count
from manicap.measures import costs
from manicap.measures.declaration import Measure, Value
from manicap.measures.holdout import Accuracy, Splits, hold_out
from manicap.measures.influence import features_by_fold, fold_deviations, point_deviations
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.parallel import serial_blas, thread_map
from manicap.solvers.factor import Factor
from manicap.solvers.softmax import fit_softmax
from manicap.stats.folds import Folds
from manicap.tensors import Array, beside, to_host, too_small_for_card

PENALTY = 1e-4  # the loss is the mean cross-entropy + ½ PENALTY ‖W‖², on points of mean squared length 1
_HELD_OUT = 0.2
# A point sways the accuracy as a test, which is measured, and as an example, which would take a fit for each
# point. At chance the two are alike, and above it the second fades. This factor allows for it.
_AS_EXAMPLE = 1.4
_BLUR = 0.5  # of the margins' standard deviation


@dataclass(frozen=True, repr=False)
class Probe(Result):
    """What `probe` finds.

    Attributes
    ----------
    accuracy : float
        On held-out points. Every manifold counts alike, so chance is one over their number.
    standard_error : float
        That of the random splits.
    """

    accuracy: float
    standard_error: float
    ceilings: ClassVar = {"accuracy": 1.0}


def probe(
    manifolds: Manifolds,
    *,
    n_splits: int = 10,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> Probe:
    """Train a softmax classifier on 80% of each manifold, and test it on the rest.

    Groups are held out whole, and no tested point is a copy of one that was trained on.

    Parameters
    ----------
    manifolds : Manifolds
    n_splits : int
        How many times to split, train and test.
    rng : int or Generator
        Chooses the splits.
    device : str
        "auto", "cpu" or "cuda".
    n_jobs : int, optional
        Threads. By default every core.

    Returns
    -------
    Probe
        The held-out `accuracy`, with its `interval`.

    References
    ----------
    Stephenson et al. (2019). Untangling in invariant speech recognition, supplement 4.7.

    Examples
    --------
    >>> labels = np.repeat([0, 1, 2], 10)
    >>> points = 9 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(30, 3))
    >>> mc.probe(mc.Manifolds(points, labels)).accuracy
    1.0
    """
    return Stack.measure(measure, manifolds, device, costs.probe, n_splits=n_splits, rng=rng, n_jobs=n_jobs)


@serial_blas
def measure(stack: Stack, *, n_splits: int = 10, rng: Seed, n_jobs: int | None) -> list[Probe]:
    """`probe` for each cell."""
    check_count("n_splits", n_splits, least=2)
    factor, codes, folds = stack.cloud.factor(n_jobs), stack.codes, stack.folds(rng)
    splits = hold_out(stack, n_splits, _HELD_OUT, 1, as_generator(rng))

    def fit(points: Array, split: int) -> tuple[Array, np.ndarray]:
        """One split's weights, and the logits of its tests."""
        xp, trained = array_namespace(points), splits.trained[split]
        weights, bias = fit_softmax(points[trained], beside(codes[trained], points), PENALTY)
        weights = xp.astype(weights, xp.float64)
        return weights, to_host(points[splits.tested[split]] @ weights + bias)

    # The features' deviations repeat much of the points' noise, which then needs no other allowance.
    as_example = 1 if "features" in stack.sampled else _AS_EXAMPLE
    results = []
    for cell, points in enumerate(
        stack.cloud.derive("principal", lambda: _principal(factor, stack.n_manifolds))
    ):
        fits = thread_map(partial(fit, points), range(n_splits), n_jobs)
        scores = np.zeros(splits.tested.shape)
        scores[splits.tested] = np.concatenate([logits.argmax(axis=1) for _, logits in fits])
        accuracy = Accuracy(splits, scores == codes)
        by_point = as_example * point_deviations(folds, -accuracy.surplus.sum(axis=0))
        by_feature = None
        if "features" in stack.sampled:
            changes = _fold_changes(stack.take(np.array([cell])), points, fits, splits, folds)
            by_feature = fold_deviations(changes, folds.fold_of_feature)
        replicates = {"accuracy": accuracy.replicates(folds, by_point, by_feature)}
        results.append(Probe(accuracy.value, accuracy.standard_error, replicates=replicates))
    return results


def _fold_changes(
    cell: Stack, points: Array, fits: list[tuple[Array, np.ndarray]], splits: Splits, folds: Folds
) -> np.ndarray:
    """The change in accuracy as each fold of features is withheld from the fitted classifiers."""
    xp = array_namespace(points)
    logits = np.concatenate([logits for _, logits in fits])
    truths, parts = splits.codes[np.nonzero(splits.tested)[1]], splits.weights[splits.tested]
    # A readout that is written as a mixture of the points applies to their features as well.
    duals = points / xp.sum(points**2, axis=0)
    changes, whole = [], _blurred_accuracy(logits.copy(), truths, parts)
    for (features,) in features_by_fold(cell.cloud, folds):
        features = beside(features, points)
        axes = features.T @ duals
        shares = [features[tested] @ (axes @ fit[0]) for tested, fit in zip(splits.tested, fits, strict=True)]
        changes.append(_blurred_accuracy(logits - to_host(xp.concat(shares)), truths, parts) - whole)
    return np.array(changes)


def _blurred_accuracy(logits: np.ndarray, truths: np.ndarray, parts: np.ndarray) -> float:
    """Accuracy with a soft edge, since a count of errors jumps too much for a jackknife. Spoils `logits`."""
    tests = np.arange(len(truths))
    own = logits[tests, truths]
    logits[tests, truths] = -np.inf
    margins = own - logits.max(axis=1)
    return float(parts @ ndtr(margins / (_BLUR * margins.std() + 1e-12)))


def _principal(factor: Factor, n_manifolds: int) -> list[Array]:
    """Each cell's points in their principal axes, where the classifier's curvature is nearly diagonal."""
    cells = map(factor.of_cell, range(len(factor.ranks)))
    turned = (points @ array_namespace(points).linalg.eigh(points.T @ points)[1] for points in cells)
    work = math.prod(factor.coordinates.shape[1:]) * n_manifolds / 10
    return [to_host(points) if too_small_for_card(points, work) else points for points in turned]


register(
    Measure(
        name="probe",
        version=2,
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
        method="A softmax classifier was trained on 80% of each manifold and tested on the rest, ten times. "
        "Copies of a point, and any groups, were held out whole.",
    )
)
