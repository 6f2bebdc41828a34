"""Geometry the slow and obvious way: one call to SciPy's NNLS for each draw, and the formulas as written."""

import numpy as np
from scipy.optimize import nnls

_BIAS = 1e3  # the weight of the row that keeps Σ μ = 0


def pair_means(first, second, n_draws, generator, *, reduced=True):
    """The means of a, b, c and the two alignments, for the points (any, n_features) of two manifolds.

    If `reduced`, the points first get coordinates in their own span, which makes each call to NNLS faster.
    """
    points = np.vstack([first, second]) - (first.mean(axis=0) + second.mean(axis=0)) / 2
    points = points / np.sqrt(np.mean(points**2) * points.shape[1])
    if reduced:
        points = np.linalg.qr(points.T, mode="r").T
    sides = np.arange(len(points)) < len(first)
    columns = np.vstack([points.T, np.full(len(points), _BIAS)]) * np.where(sides, 1, -1)
    targets = generator.standard_normal((n_draws, points.shape[1]))
    weights = np.array([nnls(columns, np.append(target, 0), maxiter=10_000)[0] for target in targets])
    a = np.sum((weights @ columns[:-1].T) ** 2) / n_draws
    solved = np.minimum(weights @ sides, weights @ ~sides) > 0
    weights, targets = weights[solved], targets[solved]
    anchors = np.stack([weights * side @ points / (weights @ side)[:, None] for side in (sides, ~sides)], 1)
    centers = anchors.mean(axis=0)
    axes = anchors - centers
    u, among_axes = axes @ targets[..., None], axes @ axes.mT
    b = np.sum(u.mT @ np.linalg.pinv(among_axes) @ u) / n_draws
    c = np.sum(u.mT @ np.linalg.pinv(among_axes + centers @ centers.T) @ u) / n_draws
    axes, centers = (each / np.linalg.norm(each, axis=-1, keepdims=True) for each in (axes, centers))
    between_axes, with_centers = np.vecdot(axes[:, 0], axes[:, 1]), np.vecdot(axes, centers[::-1])
    return np.array([a, b, c, np.abs(between_axes).mean(), np.abs(with_centers).mean()])


def values(means):
    """By attribute, from what `pair_means` gives."""
    a, b, c, between_axes, with_centers = means
    return {
        "capacity": 2 / a,
        "dimension": b / 2,
        "radius": np.sqrt(c / (b - c)),
        "utility": c / a,
        "axis_alignment": between_axes,
        "center_axis_alignment": with_centers,
    }
