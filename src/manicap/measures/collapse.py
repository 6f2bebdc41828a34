"""Neural collapse: how far the manifolds spread along the directions in which their centres differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from manicap.data.arrays import Seed
from manicap.data.devices import Cost, Size
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import InputError
from manicap.measures.declaration import Measure, Value
from manicap.measures.influence import features_by_fold, fold_deviations
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.measures.scatter import Scatter
from manicap.parallel import serial_blas
from manicap.solvers.factor import RANK_TOLERANCE
from manicap.stats.folds import Folds
from manicap.tensors import to_host

_COLLAPSED = 1e-24  # an NC1 below this is the rounding of zero


@dataclass(frozen=True, repr=False)
class Collapse(Result):
    """What `collapse` finds.

    Attributes
    ----------
    nc1 : float
        tr(Σ_within Σ_between⁺) / P. It is 0 when each manifold is a single point.
    """

    nc1: float


def collapse(
    manifolds: Manifolds, *, rng: Seed = 0, device: Any = "auto", n_jobs: int | None = None
) -> Collapse:
    """Neural collapse (NC1): the variance within manifolds, in units of the variance between their centres.

    Each manifold counts alike in both covariances, whatever its size.

    Parameters
    ----------
    manifolds : Manifolds
    rng : int or Generator
        Deals the folds behind the interval. The value does not depend on it.
    device : str
        "auto", "cpu" or "cuda".
    n_jobs : int, optional
        Threads. By default every core.

    Returns
    -------
    Collapse
        With `nc1` and its `interval`.

    References
    ----------
    Papyan, Han and Donoho (2020). Prevalence of neural collapse during the terminal phase of deep learning
    training. PNAS, 117, 24652–24663.

    Examples
    --------
    >>> points = np.array([[-3.0], [-1.0], [1.0], [3.0]])
    >>> round(mc.collapse(mc.Manifolds(points, ["a", "a", "b", "b"])).nc1, 3)
    0.125
    """
    return Stack.measure(measure, manifolds, device, cost, rng=rng, n_jobs=n_jobs)


@serial_blas
def measure(stack: Stack, *, rng: Seed, n_jobs: int | None) -> list[Collapse]:
    """`collapse` for each cell."""
    folds, results = stack.folds(rng), []
    for cell, gram in enumerate(stack.cloud.gram(n_jobs)):
        scatter = Scatter(gram, stack.codes)
        if np.isnan(nc1 := _nc1(scatter.centers, scatter.cross, stack.codes)):
            raise InputError(
                "All manifolds have the same centre, so NC1, which is measured in distances between "
                "centres, is undefined. Was each category centred?"
            )
        if nc1 < _COLLAPSED:
            results.append(Collapse(0.0))
            continue
        points = features = None
        if "points" in stack.sampled:
            points = fold_deviations(_changes(_without_points(scatter, folds), nc1), folds.fold_of_point)
        if "features" in stack.sampled:
            left = _without_features(scatter, stack.take(np.array([cell])), folds)
            features = fold_deviations(_changes(left, nc1), folds.fold_of_feature)
        results.append(Collapse(nc1, replicates={"nc1": folds.replicates(points=points, features=features)}))
    return results


def _nc1(centers: np.ndarray, cross: np.ndarray, codes: np.ndarray) -> float:
    """The mean squared length of the coefficients that best mix the centres into a point's offset."""
    inverse, sizes = _pseudoinverse(centers), np.bincount(codes)
    mixtures = cross @ inverse
    return float(np.vecdot(mixtures, mixtures) @ (1 / sizes[codes])) / len(sizes) if inverse.any() else np.nan


def _without_points(scatter: Scatter, folds: Folds) -> Iterator[float]:
    """NC1 as each fold of points is left out, or NaN if a whole manifold would go with it."""
    for fold in np.unique(folds.fold_of_block):
        gone = folds.fold_of_point == fold
        codes = scatter.codes[~gone]
        yield _nc1(*scatter.without(gone), codes) if len(np.unique(codes)) == len(scatter.sizes) else np.nan


def _without_features(scatter: Scatter, cell: Stack, folds: Folds) -> Iterator[float]:
    """NC1 as each fold of features is left out."""
    for (features,) in features_by_fold(cell.cloud, folds):
        offsets, centers = scatter.apart(features)
        cross = scatter.cross - to_host(offsets @ centers.T)
        yield _nc1(scatter.centers - to_host(centers @ centers.T), cross, scatter.codes)


def _changes(values: Iterator[float], nc1: float) -> np.ndarray:
    return np.log(np.maximum(list(values), _COLLAPSED) / nc1)


def _pseudoinverse(centers: np.ndarray) -> np.ndarray:
    """Of the centres' inner products (P, P), about the mean of the centres."""
    centers = centers - centers.mean(axis=0)
    variances, axes = np.linalg.eigh(centers - centers.mean(axis=1, keepdims=True))
    # The points have a mean square of 1, so the tolerance is a share of their variance.
    kept = variances > RANK_TOLERANCE * len(centers)
    return (axes[:, kept] / variances[kept]) @ axes[:, kept].T


def cost(size: Size) -> Cost:
    n = size.n_points
    return Cost(n**2 * (size.width + 4 * size.n_manifolds) / 4e10, 16 * n * (n + 4 * size.n_manifolds))


register(
    Measure(
        name="collapse",
        version=1,
        rank=80,
        function=measure,
        cost=cost,
        values=(
            Value(
                "nc1",
                "Neural collapse (NC1)",
                meaning="The variance within manifolds over that between their centres; 0 is full collapse.",
                heading="NC1",
            ),
        ),
        method="Neural collapse (NC1) was the trace of the within-class covariance times the pseudoinverse "
        "of the between-class covariance, over the number of classes (Papyan et al., 2020).",
        references=(
            "Papyan, V., Han, X. Y. and Donoho, D. L. (2020). Prevalence of neural collapse during the "
            "terminal phase of deep learning training. Proceedings of the National Academy of Sciences, "
            "117, 24652–24663.",
        ),
    )
)
