"""Generated manifolds whose capacity is known, to try the measures on and to test them against."""

import math

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError, check_count
from manicap.measures.ball import ball_capacity


class KnownManifolds(Manifolds):
    """Manifolds with the `known_capacity` that theory gives when there are many of them.

    Examples
    --------
    >>> mc.synthetic.gaussian(5, 10, 100).known_capacity
    0.2
    """

    known_capacity: float

    @classmethod
    def _of(cls, points: np.ndarray, known_capacity: float) -> "KnownManifolds":
        """From points (P, M, N)."""
        n_manifolds, n_points, n_features = points.shape
        manifolds = cls(points.reshape(-1, n_features), np.repeat(np.arange(n_manifolds), n_points))
        manifolds.known_capacity = known_capacity
        return manifolds


def gaussian(n_manifolds: int, n_points: int, n_features: int, *, rng: Seed = 0) -> KnownManifolds:
    """Independent Gaussian points, `n_points` to a manifold: no structure, and capacity 2 / n_points.

    Parameters
    ----------
    n_manifolds, n_points, n_features : int
    rng : int or Generator, default 0

    Returns
    -------
    KnownManifolds

    Examples
    --------
    >>> mc.synthetic.gaussian(5, 10, 100)
    Manifolds(5 manifolds × 10 points × 100 features)
    """
    shape = _check_shape(n_manifolds, n_points, n_features)
    return KnownManifolds._of(as_generator(rng).standard_normal(shape, dtype=np.float32), 2 / n_points)


def points(n_manifolds: int, n_features: int, *, rng: Seed = 0) -> KnownManifolds:
    """One Gaussian point to a manifold, which has Cover's capacity of 2.

    Parameters
    ----------
    n_manifolds, n_features : int
    rng : int or Generator, default 0

    Returns
    -------
    KnownManifolds

    Examples
    --------
    >>> mc.synthetic.points(50, 100).known_capacity
    2.0
    """
    return gaussian(n_manifolds, 1, n_features, rng=rng)


def balls(
    n_manifolds: int, n_points: int, n_features: int, *, radius: float, dimension: int, rng: Seed = 0
) -> KnownManifolds:
    """`n_points` on each of some randomly turned spheres, whose centres have length 1.

    The known capacity is that of the whole ball. A sample of its surface has more, and comes close only
    when `n_points` is far above 2 ** `dimension`. Each manifold spans so few dimensions that shuffled labels
    may not be separable.

    Parameters
    ----------
    n_manifolds, n_points, n_features : int
    radius : float
        In lengths of the centre. It moves the radius that `geometry` and `meanfield` find.
    dimension : int
        Of the space that each sphere spans. It moves their dimension.
    rng : int or Generator, default 0

    Returns
    -------
    KnownManifolds

    Examples
    --------
    >>> spheres = mc.synthetic.balls(20, 20, 200, radius=0.3, dimension=4)
    >>> round(mc.geometry(spheres, n_together=None, n_draws=64).radius, 1)
    0.3
    """
    _check_shape(n_manifolds, n_points, n_features)
    if check_count("dimension", dimension) >= n_features or not radius >= 0:
        raise InputError(
            f"A ball needs a radius of 0 or more and a dimension below n_features ({n_features}), "
            f"but they are {radius} and {dimension}."
        )
    generator = as_generator(rng)
    frames = np.linalg.qr(generator.standard_normal((n_manifolds, n_features, dimension + 1))).Q
    frames *= generator.choice([-1, 1], (n_manifolds, 1, dimension + 1))  # QR favours one sign
    # Opposite points come in pairs, so that a sample's mean is the ball's centre.
    surface = generator.standard_normal((n_manifolds, (n_points + 1) // 2, dimension))
    surface = np.concatenate([surface, -surface], axis=1)[:, :n_points]
    surface *= radius / np.linalg.norm(surface, axis=2, keepdims=True)
    lifted = np.concatenate([surface, np.ones((n_manifolds, n_points, 1))], axis=2)
    return KnownManifolds._of(lifted @ frames.mT, _whole_ball_capacity(radius, dimension))


def correlated_centers(
    n_manifolds: int,
    n_points: int,
    n_features: int,
    *,
    radius: float,
    dimension: int,
    center_rank: int,
    strength: float = 1.0,
    rng: Seed = 0,
) -> KnownManifolds:
    """`balls` whose centres are moved within `center_rank` shared directions, by about `strength` in all.

    A readout can ignore a few directions at almost no cost, so the known capacity stays that of the balls.

    Parameters
    ----------
    n_manifolds, n_points, n_features, radius, dimension, rng
        As for `balls`.
    center_rank : int
        The fewer the shared directions, the more the centres are aligned.
    strength : float, default 1
        How far a centre is moved, in its own lengths. Further aligns the centres more.

    Returns
    -------
    KnownManifolds

    Examples
    --------
    >>> shared = mc.synthetic.correlated_centers(20, 6, 99, radius=1, dimension=2, center_rank=1, strength=4)
    >>> mc.geometry(shared, n_together=None, n_draws=64).center_alignment > 0.5
    True
    """
    generator = as_generator(rng)
    plain = balls(n_manifolds, n_points, n_features, radius=radius, dimension=dimension, rng=generator)
    shared = generator.standard_normal((check_count("center_rank", center_rank), n_features))
    shifts = generator.standard_normal((n_manifolds, 1, center_rank)) @ shared
    shifts *= strength / math.sqrt(center_rank * n_features)
    return KnownManifolds._of(plain.points.reshape(n_manifolds, n_points, -1) + shifts, plain.known_capacity)


def _whole_ball_capacity(radius: float, dimension: int) -> float:
    """Chung, Lee and Sompolsky's capacity of balls in any dimension; equation 2 is its limit for a large one.

    Given ‖t‖, the distance from T to the allowed cone is that to its side, unless its tip is nearer.
    """
    if radius == 0:
        return 2.0
    nodes, weights = np.polynomial.legendre.leggauss(200)
    low, high = max(0, math.sqrt(dimension) - 9), math.sqrt(dimension) + 9
    lengths = low + (high - low) * (nodes + 1) / 2
    log_density = (dimension - 1) * np.log(lengths) - lengths**2 / 2
    weights = weights * np.exp(log_density - log_density.max())
    side = 1 / ball_capacity(radius, lengths**2)
    # E (t₀ − ‖t‖/R)₊², as the whole second moment less the other tail.
    past_tip = (lengths / radius) ** 2 + 1 - (1 + radius**-2) / ball_capacity(1 / radius, lengths**2)
    return float(weights.sum() / (weights @ (side + past_tip * radius**2 / (1 + radius**2))))


def _check_shape(n_manifolds: int, n_points: int, n_features: int) -> tuple[int, int, int]:
    return (
        check_count("n_manifolds", n_manifolds, least=2),
        check_count("n_points", n_points),
        check_count("n_features", n_features),
    )
