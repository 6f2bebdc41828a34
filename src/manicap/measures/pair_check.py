"""A quick check that the features are enough to separate two manifolds from each other."""

import itertools

import numpy as np
from array_api_compat import array_namespace

from manicap.data.cloud import Cloud, center, centered_gram
from manicap.data.stack import Stack
from manicap.parallel import serial_blas, split
from manicap.solvers.factor import Factor, diagonals
from manicap.solvers.separability import mostly_separable
from manicap.tensors import beside, to_host

_N_PAIRS = 5
_MOST_POINTS = 500  # of a manifold. If so many cannot be separated, all cannot.


@serial_blas
def pairs_separable(stack: Stack, generator: np.random.Generator, n_jobs: int | None) -> np.ndarray:
    """For each cell, whether a hyperplane separates at least half of a few random pairs of manifolds."""
    # Neighbours in a random order, so that the pairs share as few manifolds as they can.
    order = generator.permutation(stack.n_manifolds)[: 2 * _N_PAIRS].tolist()
    pairs = list(itertools.pairwise(order))
    pairs, members = (pairs[::2] + pairs[1::2])[:_N_PAIRS], stack.members
    separated, needed = np.zeros(stack.n_cells, int), len(pairs) / 2
    for done, pair in enumerate(pairs, 1):
        first, second = (members[code][:_MOST_POINTS] for code in pair)
        rows = np.concatenate([first, second])
        if (found := _apart_along_centers(stack.cloud, rows, len(first))).all():
            separated += found
        else:
            signs = np.repeat([[1.0, -1.0]], [len(first), len(second)], axis=1)
            separated += found | _separable(
                Cloud(stack.cloud.points[:, rows], stack.cloud.device), signs, n_jobs
            )
        if ((separated >= needed) | (separated + len(pairs) - done < needed)).all():
            break
    return separated >= needed


def _apart_along_centers(cloud: Cloud, rows: np.ndarray, n_first: int) -> np.ndarray:
    """Whether the line through the centres separates the first rows from the others: a quick proof."""
    places = np.zeros((cloud.shape[0], len(rows)))
    for features in split(cloud.shape[2], cloud.block_length(len(rows))):
        points = center(cloud.read(rows, features))[0]
        places += to_host(points @ array_namespace(points).sum(points[:, :n_first], axis=1)[..., None])[
            ..., 0
        ]
    gaps = places[:, :n_first].min(axis=1) - places[:, n_first:].max(axis=1)
    return gaps > 1e-9 * np.abs(places).max(axis=1)


def _separable(cloud: Cloud, signs: np.ndarray, n_jobs: int | None) -> np.ndarray:
    gram = centered_gram(cloud, n_jobs)
    variances = diagonals(gram).mean(axis=1)
    found = variances > 0  # two manifolds may be one and the same point
    if found.any():
        gram = gram[found] / beside(variances[found, None, None], gram)
        factor = Factor(gram, may_span_all=cloud.shape[2] >= cloud.shape[1] - 1)
        found[found] = factor.spans_all.all() or mostly_separable(factor, signs, n_jobs)
    return found
