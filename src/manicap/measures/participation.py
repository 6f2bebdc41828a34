"""The participation ratio, plain and corrected for sample size, and each point's and feature's part in it.

With X the centred points and G = XXᵀ, both are ratios of three sums: (tr G)², ‖G‖² and Σ Gᵢᵢ². The correction
(Chun, Canatar, Chung and Lee) keeps only the products of different points, and of different features.
"""

from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from manicap.data.cloud import Cloud, center
from manicap.data.stack import Stack
from manicap.measures.influence import log_left, point_deviations
from manicap.parallel import split, thread_map
from manicap.solvers.factor import diagonals
from manicap.stats.folds import Folds
from manicap.stats.replicates import Replicates
from manicap.tensors import Array, beside, on_host, to_host

_NAMES = ("participation_ratio", "corrected_participation_ratio")
_CHANCE = 3  # standard deviations by which the variance that features share must pass chance
# The plain ratio hangs on the few features of most variance, and another sample may hold a far larger one.
# So the variance of the most influential fold is added this many times more: the least that gave 90%
# coverage with log-normal rates and gains. The corrected ratio drops a feature's product with itself.
_UNSEEN = 6


class _Sums(NamedTuple):
    """Sums (cells, lines) over each line of X, which is a point or a feature."""

    lengths: np.ndarray  # its squared length
    overlaps: np.ndarray  # its squared inner products with all lines of its kind
    quartics: np.ndarray  # its values to the fourth power
    weighted: np.ndarray  # its squared values, each times the squared length of the line that crosses there


def participation_ratios(
    stack: Stack, products: Array, folds: Folds, n_jobs: int | None
) -> list[tuple[dict[str, float], dict[str, Replicates]]]:
    """For each cell, both ratios and their replicates, by name. `products` is the `smaller_gram`."""
    n, of_features = stack.n_points, "features" in stack.sampled
    points, features = _line_sums(stack.cloud, products, of_features, n_jobs)
    total = points.lengths.sum(axis=1, keepdims=True)
    square = (features if products.shape[1] < n else points).overlaps.sum(axis=1)
    sums = np.stack([total[:, 0] ** 2, square, np.sum(points.lengths**2, axis=1)])
    # The part of each sum that multiplies a feature with itself, and what each point gives to that part.
    own, own_by_point = np.zeros_like(sums), np.zeros((3, 1, 1))
    if of_features:
        own[:2], own[2] = np.sum(features.lengths**2, axis=1), features.quartics.sum(axis=1)
        own_by_point = np.stack([*[2 * points.weighted - points.quartics] * 2, points.quartics])

    # Rows of these turn the three sums into a numerator and a denominator.
    plain = np.array([[1.0, 0, 0], [0, 1, 0]])
    corrected = np.array([[n**2 - 3 * n + 1, 2, -n * (n - 1)], [1, (n - 1) * (n - 2), -n * (n - 1)]], float)
    parts = np.stack([plain @ sums, corrected @ (sums - own)])
    # Independent features would leave a denominator of zero, give or take this.
    chance = 2 / n * np.abs(corrected[1] @ own) + 1e-12 * n**2 * sums[1]
    parts[1][:, (parts[1].min(axis=0) <= _CHANCE * chance) | (n < 4)] = np.nan

    def changes(lost: np.ndarray, own_lost: np.ndarray) -> np.ndarray:
        """In the logarithms of both ratios (2, cells, lines), from what each line gives to the three sums."""
        shares = np.stack([np.tensordot(plain, lost, 1), np.tensordot(corrected, lost - own_lost, 1)])
        logarithms = log_left(shares / parts[..., None])
        return logarithms[:, 0] - logarithms[:, 1]

    deviations = {}
    if "points" in stack.sampled:
        lost = _removed(points, total, points.lengths**2)
        deviations["points"] = point_deviations(folds, changes(lost, own_by_point))
    if of_features:
        lost = _removed(features, total, 2 * features.weighted - features.quartics)
        own_lost = np.stack([features.lengths**2, features.lengths**2, features.quartics])
        deviations["features"] = folds.sum_features(changes(lost, own_lost))
        squares = deviations["features"][0] ** 2
        largest = squares.max(axis=1, keepdims=True) / (squares.sum(axis=1, keepdims=True) + 1e-300)
        deviations["features"][0] *= np.sqrt(1 + _UNSEEN * largest)
    return [
        (
            dict(zip(_NAMES, ratios, strict=True)),
            {
                name: folds.replicates(**{source: found[row, cell] for source, found in deviations.items()})
                for row, name in enumerate(_NAMES)
            },
        )
        for cell, ratios in enumerate((parts[:, 0] / parts[:, 1]).T.tolist())
    ]


def _removed(lines: _Sums, total: np.ndarray, from_diagonal: np.ndarray) -> np.ndarray:
    """What the three sums lose with each line (3, cells, lines)."""
    own = lines.lengths**2
    return np.stack([2 * total * lines.lengths - own, 2 * lines.overlaps - own, from_diagonal])


def _line_sums(cloud: Cloud, products: Array, of_features: bool, n_jobs: int | None) -> tuple[_Sums, _Sums]:
    """Those of the points and of the features. Unless `of_features`, only the points' first two are made.

    The lines of the shorter side have their inner products in `products`. The others are read in tiles.
    """
    xp, (n_cells, n_points, n_features) = array_namespace(products), cloud.shape
    narrow = products.shape[1] < n_points
    short = np.zeros((4, n_cells, products.shape[1]))
    short[:2] = diagonals(products), to_host(xp.vecdot(products, products))
    long = np.zeros((4, n_cells, n_points if narrow else n_features * of_features))
    if narrow or of_features:
        # Only an interval rests on the long side's overlaps, so single precision will do for them.
        single, lengths = xp.astype(products, xp.float32), beside(short[0][:, None], products)
        mean = _mean(cloud) if narrow else None

        def read(lines: slice) -> np.ndarray:
            if narrow:
                tile = (cloud.read(lines, slice(None)) - mean).mT
            else:
                tile = center(cloud.read(slice(None), lines))[0]
            squares = tile**2
            own = xp.sum(squares, axis=1)
            # The points may be in units that single precision cannot square.
            unit = xp.max(own, axis=1, keepdims=True) + 1e-300
            tile = xp.astype(tile / xp.sqrt(unit[:, None]), xp.float32)
            overlaps = unit * xp.sum(tile * (single @ tile), axis=1)
            weighted, crossing = (lengths @ squares)[:, 0], (squares @ own[..., None])[..., 0]
            squares *= squares
            long[..., lines] = to_host(xp.stack([own, overlaps, xp.sum(squares, axis=1), weighted]))
            return to_host(xp.stack([xp.sum(squares, axis=2), crossing]))

        tiles = split(long.shape[2], max(128, cloud.block_length(short.shape[2], 2**16)))
        for some in split(len(tiles), 64):
            short[2:] += sum(thread_map(read, tiles[some], n_jobs if on_host(products) else 1))
        # `products` are scaled to a trace of n_points, and the tiles were not.
        scale = n_points / long[0].sum(axis=1, keepdims=True)
        long *= scale ** np.array([1, 1, 2, 1])[:, None, None]
        short[2:] *= scale**2
    return (_Sums(*long), _Sums(*short)) if narrow else (_Sums(*short), _Sums(*long))


def _mean(cloud: Cloud) -> Array:
    """The mean point (cells, 1, N), exact where a feature is constant."""
    _, n_points, n_features = cloud.shape
    first = cloud.read(slice(1), slice(None))
    runs = (cloud.read(rows, slice(None)) - first for rows in split(n_points, cloud.block_length(n_features)))
    return first + sum(run.sum(1)[:, None] for run in runs) / n_points
