"""A set of points, without labels, and what the measures need of it: inner products and coordinates."""

import threading
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Array
from manicap.errors import InputError
from manicap.parallel import serial_blas, split, thread_map
from manicap.solvers.factor import Factor

MAX_GRAM_POINTS = 20_000
_BLOCK_VALUES = 2**22  # 32 MB of doubles at a time, however wide the layer is


class Cloud:
    """Points (n, N), and whatever has been derived from them so far. Threads may share one."""

    def __init__(self, points: Array) -> None:
        self.points = points
        self.xp = array_namespace(points)
        self._derived: dict[str, Any] = {}
        self._lock = threading.RLock()

    def derive(self, name: str, compute: Callable[[], Any]) -> Any:
        """`compute()`, worked out once for all the labellings of these points."""
        with self._lock:
            if name not in self._derived:
                with serial_blas:
                    self._derived[name] = compute()
            return self._derived[name]

    def read(self, rows: Any, columns: slice) -> Array:
        """A copy of part of the points in double precision, at a scale whose squares cannot overflow."""
        part = self.points[rows, columns]
        block = self.xp.empty(part.shape, dtype=self.xp.float64)  # in one memory order, which rounds one way
        block[...] = part
        if self._unit != 1:
            block /= self._unit
        return block

    def column_blocks(self, n_rows: int) -> list[slice]:
        """Slices of the features, each small enough to read for `n_rows` points at once."""
        return split(self.points.shape[1], max(1024, _BLOCK_VALUES // n_rows))

    def gram(self, n_jobs: int | None = None) -> Array:
        """Inner products (n, n) of the centred points, scaled to a mean diagonal of 1."""
        return self._gram_and_variance(n_jobs)[0]

    def smaller_gram(self, n_jobs: int | None = None) -> Array:
        """A matrix with the spectrum of `gram`, up to scale: the features' (N, N) if they are few."""
        n_points, n_features = self.points.shape
        if 2 * n_features > n_points:
            return self.gram(n_jobs)
        blocks = split(n_points, _BLOCK_VALUES // n_features)
        origin = self.read(slice(0, 1), slice(None))
        with np.errstate(invalid="ignore", over="ignore"):
            shifts = [self.xp.sum(self.read(rows, slice(None)) - origin, axis=0) for rows in blocks]
            shift = sum(shifts) / n_points
            centered = (self.read(rows, slice(None)) - origin - shift for rows in blocks)
            products: Array = sum(block.T @ block for block in centered)
        variance = float(self.xp.linalg.trace(products)) / n_points
        self.check_spread(variance)
        return products / variance

    def factor(self, n_jobs: int | None = None) -> Factor:
        """Coordinates (n, rank) with the inner products of `gram`."""

        def compute() -> Factor:
            gram, variance = self._gram_and_variance(n_jobs)
            return Factor(np.asarray(gram), min(self._rounding() / variance, 1e-3))

        return self.derive("factor", compute)

    def check_spread(self, variance: float) -> None:
        """Name the cause if the points' total variance is not a positive number."""
        if not np.isfinite(variance):
            self._raise_not_finite()
        if variance <= 0:
            raise InputError(
                f"All {self.points.shape[0]} points are the same: every feature is constant, "
                "so there is nothing to measure."
            )

    def _gram_and_variance(self, n_jobs: int | None) -> tuple[Array, float]:
        def compute() -> tuple[Array, float]:
            gram = centered_gram(self, n_jobs)
            variance = float(self.xp.linalg.trace(gram)) / gram.shape[0]
            self.check_spread(variance)
            gram /= variance
            return gram, variance

        return self.derive("gram", compute)

    @property
    def _sample(self) -> np.ndarray:
        """Magnitudes of a few thousand values from all over the array."""
        n_points, n_features = self.points.shape
        some = self.points[:: n_points // 8 + 1, :: n_features // 512 + 1]
        return np.abs(np.nan_to_num(np.asarray(some, dtype=float), posinf=0, neginf=0))

    @property
    def _unit(self) -> float:
        if "unit" not in self._derived:  # not under the lock: threads read blocks while it is held
            largest = self._sample.max() if self.points.dtype == self.xp.float64 else 1.0
            self._derived["unit"] = 1.0 if largest == 0 or 1e-30 < largest < 1e30 else largest
        return self._derived["unit"]

    def _rounding(self) -> float:
        """The squared length below which a direction may be only the rounding of the stored values.

        Low-rank data would otherwise look separable through that noise. The median keeps a few huge
        features from hiding all the others.
        """
        if not self.xp.isdtype(self.points.dtype, "real floating"):
            return 0.0
        step = float(self.xp.finfo(self.points.dtype).eps) * np.median(self._sample) / self._unit
        return float(self.points.shape[1] * step**2)

    def _raise_not_finite(self) -> NoReturn:
        n_points = self.points.shape[0]
        for rows in split(n_points, _BLOCK_VALUES // self.points.shape[1]):
            block = np.asarray(self.points[rows])
            if len(bad := np.argwhere(~np.isfinite(block))):
                row, column = bad[0]
                kind = "NaN" if np.isnan(block[row, column]) else "an infinite value"
                raise InputError(
                    f"The points contain {kind}, first at row {rows.start + row}, feature {column}. "
                    "Every value must be finite: drop those rows or features, or fill them in."
                )
        raise InputError("The points are too large to square in double precision. Rescale them.")


def centered_gram(cloud: Cloud, n_jobs: int | None = None) -> Array:
    """Inner products (n, n) of the points after their mean is removed, a block of features at a time."""
    xp, n_points = cloud.xp, cloud.points.shape[0]
    if n_points > MAX_GRAM_POINTS:
        raise InputError(
            f"{n_points:,} points are more than the {MAX_GRAM_POINTS:,} that this measure takes, since it "
            "holds all their inner products. Use fewer: --n-manifolds 50 --n-points 50, or in Python "
            "manifolds.subsample(n_manifolds=50, n_points=50)."
        )
    gram = xp.zeros((n_points, n_points), dtype=xp.float64)
    strips = split(n_points, 512)
    tiles = [(rows, columns) for i, rows in enumerate(strips) for columns in strips[: i + 1]]
    tiles.sort(key=lambda tile: tile[0] == tile[1])  # the cheaper, symmetric tiles go last

    def add_tile(block: Array, rows: slice, columns: slice) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            gram[rows, columns] += block[rows] @ block[columns].T

    for features in cloud.column_blocks(n_points):
        block = cloud.read(slice(None), features)
        with np.errstate(invalid="ignore", over="ignore"):
            block -= xp.asarray(block[0], copy=True)  # leaves constant features exactly zero
            block -= xp.mean(block, axis=0)
        thread_map(lambda tile, block=block: add_tile(block, *tile), tiles, n_jobs)  # type: ignore[misc]
    for rows, columns in tiles:
        if rows != columns:
            gram[columns, rows] = gram[rows, columns].T
    return gram
