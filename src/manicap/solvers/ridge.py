"""Ridge regression on the points, which is the linear half of a cone projection.

Each point is divided by its own scale s = √ρ, so that the penalty is 1 and single precision suffices. With F
the scaled coordinates and G = F Fᵀ, `step` is S = (G + I)⁻¹ on the plane Σ μ / s = 0, which makes the bias
free. Arrays of problems are laid out as (cells, rows, ...).
"""

import numpy as np
from array_api_compat import array_namespace

from manicap.solvers.admm_steps import in_fast_precision, invert_on_plane
from manicap.solvers.factor import Factor, PerCell, add_to_diagonal
from manicap.solvers.triangles import cholesky, invert_triangle
from manicap.tensors import Array, beside, to_host

_MOST_CONDITION = 3e4  # of G + I, for it to be inverted in single precision


class Ridge(PerCell):
    """The base of the two ways to get S.

    Attributes
    ----------
    scales : array of shape (cells, n)
    step : array of shape (cells, n, n)
    dimensions : ndarray of shape (cells,)
        The trace of S G, which is the mean of `start`'s second result over Gaussian targets.
    """

    scales: Array
    step: Array
    dimensions: np.ndarray

    def start(self, targets: Array) -> tuple[Array, np.ndarray]:
        """For each target t, with b = F t: the weights S b, and their value bᵀ S b."""
        raise NotImplementedError

    def point(self, targets: Array, start: Array, reflected: Array) -> Array:
        """Fᵀμ (cells, rows, rank), for the weights μ = start + S reflected."""
        raise NotImplementedError


def ridge(factor: Factor, penalties: np.ndarray) -> Ridge:
    """For the `penalties` ρ (cells, n), by the faster way if that is accurate."""
    n, rank = factor.coordinates.shape[1:]
    least = penalties.min(axis=1)
    accurate = (factor.largest_variances < _MOST_CONDITION * least) & (factor.lost_variances < 1e-3 * least)
    kind = _FromGram if accurate.all() and 3 * rank > n else _FromCoordinates
    return kind(factor, beside(penalties, factor.coordinates))


class _FromGram(Ridge):
    """One inverse of size n, in single precision."""

    def __init__(self, factor: Factor, penalties: Array) -> None:
        traces, self.step = invert_on_plane(factor.gram, penalties)
        self.scales, self.dimensions = penalties**0.5, factor.gram.shape[1] - 1 - traces
        self._coordinates = factor.coordinates

    def start(self, targets: Array) -> tuple[Array, np.ndarray]:
        xp = array_namespace(targets)
        linear = xp.astype(targets @ self._coordinates.mT / self.scales[:, None], self.step.dtype)
        start = linear @ self.step
        return start, to_host(xp.sum(start * linear, axis=2, dtype=xp.float64))

    def point(self, targets: Array, start: Array, reflected: Array) -> Array:
        return ((start + reflected @ self.step) / self.scales[:, None]) @ self._coordinates


class _FromCoordinates(Ridge):
    """S = I − F (FᵀF + I)⁻¹ Fᵀ, less the bias.

    The columns of F fall in size, and a Cholesky factorisation is blind to the sizes of columns. So this way
    stays accurate where the directions of the points differ in strength by more than G can hold.
    """

    def __init__(self, factor: Factor, penalties: Array) -> None:
        xp = array_namespace(penalties)
        self.scales = penalties**0.5
        bias = (1 / self.scales / xp.sum(1 / penalties, axis=1, keepdims=True) ** 0.5)[..., None]
        scaled = factor.coordinates / self.scales[..., None]
        scaled -= bias * (bias.mT @ scaled)
        self._inverse = invert_triangle(cholesky(add_to_diagonal(scaled.mT @ scaled, 1.0)))
        self._axes = scaled @ self._inverse.mT
        self.dimensions = to_host(xp.sum(self._axes**2, axis=(1, 2)))
        both = in_fast_precision(xp.concat([self._axes, bias], axis=2))
        self.step = both @ both.mT
        self.step *= -1
        add_to_diagonal(self.step, 1.0)

    def start(self, targets: Array) -> tuple[Array, np.ndarray]:
        xp, turned = array_namespace(targets), targets @ self._inverse.mT
        values = xp.vecdot(targets, targets) - xp.vecdot(turned, turned)
        return xp.astype(turned @ self._axes.mT, self.step.dtype), to_host(values)

    def point(self, targets: Array, start: Array, reflected: Array) -> Array:
        reflected = array_namespace(targets).astype(reflected, targets.dtype)
        return targets + (reflected @ self._axes - targets @ self._inverse.mT) @ self._inverse


def first_penalties(factor: Factor) -> np.ndarray:
    """ρ (cells, n) as it suits labels without structure, for which half of the points have weight."""
    typical = np.exp(np.log(factor.variances).sum(axis=1) / factor.ranks)[:, None]
    # It follows each point's squared length, since the cone ignores lengths.
    lengths = factor.squared_lengths.copy()
    if factor.is_steep.any():
        # A few overwhelming directions cost a readout nothing to ignore, so they must not set the lengths.
        shares = beside((1 / (1 + factor.variances / typical))[..., None], factor.coordinates)
        lengths[factor.is_steep] = to_host(factor.coordinates**2 @ shares)[factor.is_steep, :, 0]
    lengths /= lengths.mean(axis=1, keepdims=True)
    lengths = np.maximum(lengths, 0.02 * np.median(lengths, axis=1, keepdims=True) + 1e-6)
    return 1.5 * typical * lengths / np.exp(np.log(lengths).mean(axis=1, keepdims=True))
