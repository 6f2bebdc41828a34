"""Awkward point sets, and slow, obvious solvers to check ours against."""

import numpy as np
from scipy.optimize import linprog, lsq_linear, nnls

from manicap.data.devices import named_device
from manicap.tensors import to_device

KINDS = [
    "plain",
    "low rank",
    "repeated",
    "collinear",
    "ill-conditioned",
    "nearly singular",
    "two scales",
    "heavy-tailed",
    "tight",
    "counts",
]


def awkward_points(kind, seed, size=1):
    """Points (n, N) and their manifolds' indices."""
    rng = np.random.default_rng(seed)
    n_manifolds = rng.integers(2, 9) * size
    codes = np.repeat(np.arange(n_manifolds), rng.integers(1, 12, n_manifolds))
    n_features = rng.integers(2, 2 * len(codes) + 3)
    points = rng.standard_normal((len(codes), n_features))
    centers = rng.standard_normal((n_manifolds, n_features))[codes]
    if kind == "low rank":
        rank = rng.integers(1, n_features)
        points = (points + centers)[:, :rank] @ rng.standard_normal((rank, n_features))
    elif kind == "repeated":
        points = centers + points[np.searchsorted(codes, codes) + rng.integers(0, 2, len(codes)) - 1]
    elif kind == "collinear":
        points = centers + points[:, :1] * rng.standard_normal((n_manifolds, n_features))[codes]
    elif kind == "ill-conditioned":
        points = (points + centers) * np.logspace(0, -rng.uniform(1, 6), n_features)
    elif kind == "nearly singular":  # along no axis, and with a condition number of up to 1e12
        turn = np.linalg.qr(rng.standard_normal((n_features, n_features))).Q
        points = (points + centers) * np.logspace(0, -rng.uniform(6, 12), n_features) @ turn
    elif kind == "two scales":
        points[:, 3:] *= 10 ** -rng.uniform(2, 6)
    elif kind == "heavy-tailed":
        points = (points + centers) * np.exp(1.5 * rng.standard_normal((len(codes), 1)))
    elif kind == "tight":
        points = centers + points * 10 ** rng.uniform(-5, -1)
    elif kind == "counts":
        points = rng.poisson(np.exp(centers)) + 1e-3 * centers
    return points, codes


def placed(array, device):
    return to_device(array, named_device(device))


def dichotomies(codes, count, rng):
    n_manifolds = codes.max() + 1
    return np.array(
        [np.where(rng.permutation(n_manifolds) < n_manifolds // 2, 1.0, -1.0)[codes] for _ in range(count)]
    )


def project_on_cone(generators, target):
    """The projection of `target` on the cone of the columns, and its weights."""
    weights = lsq_linear(generators, target, (0, np.inf), method="bvls", tol=1e-13, max_iter=10_000).x
    return generators @ weights, weights


def cone_length(points, signs, target):
    """‖projection‖² on the cone with a bias, which the differences of opposite points generate."""
    differences = (points[signs > 0, None] - points[signs < 0]).reshape(-1, points.shape[1])
    lengths = np.linalg.norm(differences, axis=1)
    projection, _ = project_on_cone((differences[lengths > 0] / lengths[lengths > 0, None]).T, target)
    return projection @ projection


def nnls_dimension(manifolds, count):
    """The critical dimension for balanced splits and its standard error, from `count` plain draws."""
    generator, points = np.random.default_rng(1), np.asarray(manifolds.points, dtype=float)
    points = points - points.mean(axis=0)
    # A heavy last row, whose goal is zero, holds the sum of the signed weights at zero.
    columns = np.vstack([points.T / np.sqrt(np.mean(points**2)), np.full(len(points), 1e4)])
    lengths = []
    for signs in dichotomies(manifolds.codes, count, generator):
        goal = np.append(generator.standard_normal(points.shape[1]), 0)
        lengths.append(goal @ goal - nnls(columns * signs, goal, maxiter=50 * len(signs))[1] ** 2)
    return np.mean(lengths), np.std(lengths) / np.sqrt(count)


def is_separable(points, signs):
    """By linear programming: the largest margin of a bounded readout of the whitened points."""
    axes, strengths, _ = np.linalg.svd(np.column_stack([points, np.ones(len(points))]), full_matrices=False)
    signed = signs[:, None] * axes[:, strengths > 1e-10 * strengths[0]]
    n_axes = signed.shape[1]
    constraints = np.column_stack([-signed, np.ones(len(signed))])
    best = linprog(-np.eye(n_axes + 1)[-1], constraints, np.zeros(len(signed)), bounds=(-1, 1))
    return -best.fun > 1e-7
