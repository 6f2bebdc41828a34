"""How far the critical dimension falls when a block of points is left out.

Against the readout that the other points call for, a point lies at a nearly Gaussian distance z on the wrong
side. It has weight when z > 0, and then adds z² to the projection. So the share of draws in which it has
weight gives the mean of z, and with that what it adds on average.

That assumes that no other point can do its job. On a manifold of few dimensions a neighbour can. Handing the
point's weight to its best neighbour bounds the loss in that case, and the smaller estimate is taken.
"""

import numpy as np
from scipy.special import ndtri

from manicap.data.stack import Stack
from manicap.measures.exact.cones import Cones
from manicap.measures.exact.draws import Batch
from manicap.parallel import split
from manicap.solvers.compiled import kernel

_N_NEIGHBOURS = 20
_HANDOVER = 0.6  # the true loss over that bound, where it applies: the other weights adjust too
# Points that leave together cannot cover for each other, so a block of k costs k to this power times more.
_TOGETHER = 0.1
_MOST_LOSS = 20.0  # in one draw; far more than any z²


class PointInfluence:
    """Sums over draws, for each cell, each portion of the draws and each block."""

    def __init__(self, stack: Stack, cones: Cones, blocks: np.ndarray, n_portions: int) -> None:
        self._blocks, rows = blocks, np.arange(stack.n_points)
        # Copies are one point to a cone, however a solver shares the weight among them.
        self._originals = np.where(blocks[stack.originals] == blocks, stack.originals, rows)
        self._sizes = np.bincount(blocks, self._originals == rows)
        self._neighbours, self._distances = _nearest_neighbours(stack, cones, blocks)
        self._n_draws = np.zeros((len(cones.ranks), n_portions))
        self._sums = np.zeros((len(cones.ranks), 3, n_portions, len(self._sizes)))

    def add(self, cells: np.ndarray, batch: Batch, portions: np.ndarray) -> None:
        self._n_draws[cells] += np.bincount(portions, minlength=self._n_draws.shape[1])
        found, layout = batch.projections, (portions, self._originals, self._blocks)
        for cell, weights, slacks in zip(np.flatnonzero(cells), found.weights, found.slacks, strict=True):
            _add_draws(
                weights, slacks, *layout, self._neighbours[cell], self._distances[cell], self._sums[cell]
            )

    def falls(self, cell: int) -> np.ndarray:
        """(portions, blocks): each portion's estimate of the fall."""
        counts, squares, handovers = self._sums[cell] / self._n_draws[cell, :, None]
        count, sizes = counts.mean(axis=0), self._sizes
        # The points of a block compete for weight, so they act as fewer independent points. The spread of
        # their count says how many: k points, each with chance c / k, give it a variance of c − c² / k.
        several = sizes > 1
        spared = (count - squares.mean(axis=0) + count**2)[several].sum()
        n_independent = np.maximum(sizes * min(1, (count**2 / sizes)[several].sum() / max(spared, 1e-9)), 1)
        chances = np.clip(count / n_independent, 0.25 / self._n_draws[cell].sum(), 0.75)
        means = ndtri(chances)
        densities = np.exp(-(means**2) / 2) / np.sqrt(2 * np.pi)
        # E z₊² and its slope against the chance, which keeps each portion's estimate linear in its draws.
        added, slopes = (1 + means**2) * chances + means * densities, 2 * (1 + means * chances / densities)
        alone = n_independent * added + slopes * (counts - n_independent * chances)
        handovers *= _HANDOVER
        return np.where(handovers.mean(axis=0) < alone.mean(axis=0), handovers, alone) * sizes**_TOGETHER


def _nearest_neighbours(stack: Stack, cones: Cones, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(cells, n, k): the nearest points in other blocks of the same manifold, and their squared distances."""
    shape = len(cones.ranks), stack.n_points, _N_NEIGHBOURS
    neighbours, distances = np.zeros(shape, np.int32), np.full(shape, np.inf, np.float32)
    for rows in stack.members:
        for some in split(len(rows), max(1, 2**21 // len(rows))):
            squares = cones.squared_distances(rows[some], rows)
            squares[:, blocks[rows[some], None] == blocks[rows]] = np.inf
            chosen = rows
            if len(rows) > _N_NEIGHBOURS:
                nearest = np.argpartition(squares, _N_NEIGHBOURS, axis=2)[..., :_N_NEIGHBOURS]
                chosen, squares = rows[nearest], np.take_along_axis(squares, nearest, axis=2)
            neighbours[:, rows[some], : len(rows)], distances[:, rows[some], : len(rows)] = chosen, squares
    return neighbours, distances


@kernel
def _add_draws(
    weights: np.ndarray,
    slacks: np.ndarray,
    portions: np.ndarray,
    originals: np.ndarray,
    blocks: np.ndarray,
    neighbours: np.ndarray,
    distances: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums` (3, portions, blocks) the count of points with weight, its square, and the bound."""
    merged, counts = np.zeros(len(blocks)), np.zeros(sums.shape[2])
    for row in range(len(weights)):
        for i in range(len(blocks)):
            merged[originals[i]] += abs(weights[row, i])
        for i in range(len(blocks)):
            weight = merged[i]
            if weight > 0:
                loss = _MOST_LOSS
                for k in range(neighbours.shape[1]):
                    loss = min(loss, weight * (2 * slacks[row, neighbours[i, k]] + weight * distances[i, k]))
                sums[0, portions[row], blocks[i]] += 1
                sums[1, portions[row], blocks[i]] += 2 * counts[blocks[i]] + 1
                sums[2, portions[row], blocks[i]] += loss
                counts[blocks[i]] += 1
                merged[i] = 0
        for block in range(len(counts)):
            counts[block] = 0
