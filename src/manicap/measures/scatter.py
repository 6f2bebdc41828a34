"""The inner products of points, taken apart into those of the manifolds' centres and of the rest."""

import numpy as np

from manicap.parallel import split
from manicap.tensors import Array, beside, block_values, to_host, zeros


class Scatter:
    """One cell's `gram` (n, n), with each point written as its manifold's centre plus an **offset**.

    Attributes
    ----------
    centers : ndarray of shape (n_manifolds, n_manifolds)
        The inner products of the centres.
    cross : ndarray of shape (n_points, n_manifolds)
        Those of each offset with each centre.
    averaging : array of shape (n_manifolds, n_points)
        The matrix that turns points into centres, on the device of `gram`.
    """

    def __init__(self, gram: Array, codes: np.ndarray) -> None:
        self.gram, self.codes, self.sizes = gram, codes, np.bincount(codes)
        members = codes == np.arange(len(self.sizes))[:, None]
        self.averaging = beside(members / self.sizes[:, None], gram)
        self._with_centers = gram @ self.averaging.T
        self.centers = to_host(self.averaging @ self._with_centers)
        self.cross = to_host(self._with_centers) - self.centers[codes]

    def without(self, gone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`centers` and `cross` for the points that are left once those of a mask are gone."""
        shares = self.averaging[:, gone]
        left = 1 - shares.sum(1)
        with_centers = (self._with_centers - (shares @ self.gram[gone]).T) / left
        centers = to_host((self.averaging @ with_centers - shares @ with_centers[gone]) / left[:, None])
        return centers, (to_host(with_centers) - centers[self.codes])[~gone]

    def within(self) -> Array:
        """The inner products (n, n) of the offsets, on the device of `gram`."""
        products, cross = zeros(self.gram.shape, self.gram), beside(self.cross.T.copy(), self.gram)
        for rows in self.strips():
            products[rows] = (
                self.gram[rows] - self._with_centers[rows][:, self.codes] - cross[self.codes[rows]]
            )
        return products

    def strips(self) -> list[slice]:
        """Runs of rows, so that work on an (n, n) matrix needs no second one."""
        return split(len(self.codes), block_values(self.gram.device, 2**17) // len(self.codes))

    def apart(self, values: Array) -> tuple[Array, Array]:
        """Columns of `values` (n, any), such as features, as their offsets (n, any) and centres (P, any)."""
        centers = self.averaging @ values
        return values - centers[self.codes], centers
