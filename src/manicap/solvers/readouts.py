"""The values that a linear readout with a bias can give some points, as features are added one by one."""

from collections.abc import Callable

import numpy as np
from array_api_compat import array_namespace

from manicap.parallel import split
from manicap.solvers.factor import add_to_diagonal
from manicap.solvers.triangles import cholesky, invert_triangle
from manicap.tensors import Array, on_host

_BLOCK = 192  # features added at once on the host: enough for fast products, and few enough for Ctrl-C
_MAGNIFIED = 1e4  # the most by which one pass may magnify errors, on average over the rows


class Readouts:
    """An orthonormal basis whose first k + 1 rows span a constant and the first k features.

    `features(start, stop)` gives those features as rows (stop − start, n). It is asked for each feature once,
    in order, and only when that feature is needed. `like` is any array of n rows on the same device.
    """

    def __init__(self, features: Callable[[int, int], Array], like: Array) -> None:
        xp, n = array_namespace(like), len(like)
        self._features = features
        self._rows = self._quick_rows = xp.full((1, n), n**-0.5, dtype=xp.float64, device=like.device)

    def basis(self, count: int) -> Array:
        """The rows (count + 1, n) for the first `count` features."""
        xp, known = array_namespace(self._rows), len(self._rows)
        if count >= known:
            rows = xp.empty((count + 1, self._rows.shape[1]), dtype=xp.float64, device=self._rows.device)
            rows[:known] = self._rows
            for block in split(count + 1 - known, _BLOCK if on_host(rows) else 4 * _BLOCK):
                start, stop = known + block.start, known + block.stop
                rows[start:stop] = _orthonormal(self._features(start - 1, stop - 1), rows[:start])
            self._rows = rows
            # On a card, single-precision products may silently be TF32, which is too coarse for a proof.
            self._quick_rows = rows.astype(np.float32) if on_host(rows) else rows
        return self._rows[: count + 1]

    def quick_basis(self, count: int) -> Array:
        """`basis`, in the precision that multiplies fastest and still has six digits."""
        self.basis(count)
        return self._quick_rows[: count + 1]


def _orthonormal(block: Array, earlier: Array) -> Array:
    """Gram-Schmidt on the rows of `block`, after the orthonormal rows `earlier`.

    Rows that nearly cancel come out with their rounding errors magnified, and so go through it again.
    """
    xp = array_namespace(block)
    for _ in range(3):
        block = block / xp.sqrt(xp.vecdot(block, block))[:, None]
        block -= (block @ earlier.mT) @ earlier
        inverse = invert_triangle(cholesky(add_to_diagonal((block @ block.mT)[None], 1e-14 * len(block))))[0]
        block = inverse @ block
        if float(xp.sum(inverse**2)) < _MAGNIFIED * len(block):
            break
    return block
