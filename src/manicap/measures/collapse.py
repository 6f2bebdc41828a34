"""Neural collapse: how far the manifolds spread along the directions in which their centres differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from manicap.data.arrays import Seed
from manicap.data.devices import Cost, Size
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import InputError
from manicap.measures.declaration import Measure, Value
from manicap.measures.influence import features_by_fold, fold_deviations, point_deviations
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.measures.scatter import Scatter
from manicap.parallel import serial_blas
from manicap.solvers.factor import RANK_TOLERANCE
from manicap.tensors import beside, to_host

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
    return measure(Stack.of(manifolds, device, cost), rng=rng, n_jobs=n_jobs)[0]


@serial_blas
def measure(stack: Stack, *, rng: Seed, n_jobs: int | None) -> list[Collapse]:
    """`collapse` for each cell."""
    cells = [_Cell(Scatter(gram, stack.codes)) for gram in stack.cloud.gram(n_jobs)]
    folds = stack.folds(rng)
    if "features" in stack.sampled:
        without = [list(map(_Cell.without, cells, some)) for some in features_by_fold(stack.cloud, folds)]
    results = []
    for index, cell in enumerate(cells):
        if cell.nc1 < _COLLAPSED:
            results.append(Collapse(0.0))
            continue
        points = features = None
        if "points" in stack.sampled:
            points = point_deviations(folds, cell.point_changes() / cell.nc1)
        if "features" in stack.sampled:
            left = np.array(without)[:, index]
            features = fold_deviations(folds, np.log(np.where(left > 0, left, np.nan) / cell.nc1))
        results.append(
            Collapse(cell.nc1, replicates={"nc1": folds.replicates(points=points, features=features)})
        )
    return results


class _Cell:
    """NC1 is the mean squared length of the coefficients that best mix the centres into a point's offset."""

    def __init__(self, scatter: Scatter) -> None:
        self.scatter = scatter
        self.weights = 1 / (len(scatter.sizes) * scatter.sizes[scatter.codes])
        self.inverse = _pseudoinverse(scatter.centers)
        if not self.inverse.any():
            raise InputError(
                "All manifolds have the same centre, so NC1, which is measured in distances between "
                "centres, is undefined. Was each category centred?"
            )
        self.mixtures = scatter.cross @ self.inverse
        self.nc1 = self._mean_square(self.mixtures)

    def without(self, features: Any) -> float:
        """NC1 once these features (n_points, some) are left out."""
        offsets, centers = self.scatter.apart(features)
        inverse = _pseudoinverse(self.scatter.centers - to_host(centers @ centers.T))
        return self._mean_square((self.scatter.cross - to_host(offsets @ centers.T)) @ inverse)

    def point_changes(self) -> np.ndarray:
        """The change in NC1, to first order, as each point's weight is taken away."""
        scatter, mixtures = self.scatter, self.mixtures
        weighted, own = self.weights[:, None] * mixtures, (np.arange(len(mixtures)), scatter.codes)
        # The point's centre moves away from it. That turns the span of the centres towards or away from the
        # other offsets, and it stretches the centres within their span.
        pulls = weighted @ self.inverse
        with_offsets = scatter.apart(scatter.gram @ scatter.apart(beside(pulls, scatter.gram))[0])[0]
        turned = to_host(with_offsets) - scatter.cross @ (mixtures.T @ pulls)
        stretched = mixtures @ (mixtures.T @ weighted)
        moved = 2 * (stretched - turned)[own] / scatter.sizes[scatter.codes]
        return moved - np.vecdot(weighted, mixtures)

    def _mean_square(self, mixtures: np.ndarray) -> float:
        return float(self.weights @ np.vecdot(mixtures, mixtures))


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
