"""Sets of points, without labels, and what the measures need of them: inner products and coordinates."""

import copy
import threading
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import relative_step
from manicap.data.scales import fine_coordinates, has_faint_features, usable_features
from manicap.errors import InputError
from manicap.parallel import serial_blas, split, thread_map
from manicap.solvers.factor import Factor, diagonals
from manicap.tensors import Array, Device, beside, block_values, on_host, to_device, to_host, zeros

MAX_GRAM_POINTS = 20_000
MOST_ROUNDING = 1e-3  # the largest share of the variance that is ever put down to rounding
FEWER_POINTS = (
    "Use fewer points: --n-manifolds 50 --n-points 50, or in Python "
    "manifolds.subsample(n_manifolds=50, n_points=50)."
)
_BLOCK_VALUES = 2**22  # 32 MB of doubles at a time, however wide the layer is
_MOVED_WHOLE = 2**30  # bytes; more go to the device a block at a time


class Cloud:
    """Points (cells, n, N) to be measured on `device`, and whatever has been derived from them so far.

    Threads may share one.
    """

    def __init__(self, points: Array, device: Device = "cpu") -> None:
        self.points = to_device(points, device) if points.nbytes <= _MOVED_WHOLE else points
        self.shape: tuple[int, int, int] = tuple(points.shape)
        self.device = device
        self._derived: dict[str, Any] = {}
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @property
    def is_wide(self) -> bool:
        """Whether the inner products take so much less room than the points that they are worth making."""
        return self.shape[2] > 8 * self.shape[1]

    def without_points(self, n_jobs: int | None) -> "Cloud":
        """The inner products alone, which serve every measure of wide points that does not `read` them."""
        self.factor(n_jobs)  # finds the coordinates that only the points can give
        other = copy.copy(self)
        other.points, other._derived = None, {name: self._derived[name] for name in ("gram", "fine")}
        return other

    def moved(self, device: Device) -> "Cloud":
        """The same points, or inner products, to be measured on `device`."""
        if self.points is not None:
            return Cloud(self.points, device)
        other, (gram, floors) = copy.copy(self), self._derived["gram"]
        other.device = device
        other._derived = {"gram": (to_device(gram, device), floors), "fine": self._derived["fine"]}
        return other

    @property
    def n_bytes(self) -> int:
        return (self.gram() if self.points is None else self.points).nbytes

    def derive(self, name: str, compute: Callable[[], Any]) -> Any:
        """`compute()`, worked out once for all the labellings of these points."""
        with self._lock:
            if name not in self._derived:
                with serial_blas:
                    self._derived[name] = compute()
            return self._derived[name]

    def read(self, rows: Any, columns: Any) -> Array:
        """A copy of part of the points in double precision, in `units`."""
        part = to_device(self.points[:, rows, columns], self.device)
        xp = array_namespace(part)
        block = xp.empty(part.shape, dtype=xp.float64, device=part.device)  # one memory order rounds one way
        block[...] = part
        if (self.units != 1).any():
            block /= beside(self.units[:, None, None], block)
        return block

    def block_length(self, other_length: int, in_cache: int = _BLOCK_VALUES) -> int:
        """How far to read along one axis of the points, when reading `other_length` along the other."""
        return block_values(self.device, in_cache) // (self.shape[0] * other_length)

    def gram(self, n_jobs: int | None = None) -> Array:
        """Inner products (cells, n, n) of the centred points, scaled to a mean diagonal of 1."""
        return self.gram_and_floors(n_jobs)[0]

    def smaller_gram(self, n_jobs: int | None = None) -> Array:
        """Matrices with the spectra of `gram`, up to scale: the features' (cells, N, N) if they are few."""
        _, n_points, n_features = self.shape
        if 2 * n_features > n_points:
            return self.gram(n_jobs)
        check_size(n_features, "features of so many points")
        blocks = split(n_points, max(1024, self.block_length(n_features)))
        origin = self.read(slice(0, 1), slice(None))
        with np.errstate(invalid="ignore", over="ignore"):
            shift: Array = sum((self.read(rows, slice(None)) - origin).sum(1) / n_points for rows in blocks)
            centered = (self.read(rows, slice(None)) - origin - shift[:, None] for rows in blocks)
            products = _sum_products((block.mT for block in centered), n_jobs)
        return self._normalize(products)[0]

    def factor(self, n_jobs: int | None = None) -> Factor:
        """Coordinates (cells, n, rank) with the inner products of `gram`."""

        def compute() -> Factor:
            factor = Factor(*self.gram_and_floors(n_jobs), may_span_all=self.shape[2] >= self.shape[1] - 1)
            for cell, found in self.derive("fine", lambda: self._fine_coordinates(factor.ranks)).items():
                factor.replace_cell(cell, *found)
            return factor

        return self.derive("factor", compute)

    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The features' means and variances (cells, N) in `units`, and which of them a readout can use."""
        _, n_points, n_features = self.shape
        origin, sums, squares = self.read(slice(0, 1), slice(None)), 0.0, 0.0
        with np.errstate(invalid="ignore", over="ignore"):
            for rows in split(n_points, self.block_length(n_features, 2**20)):
                block = self.read(rows, slice(None)) - origin
                sums, squares = sums + to_host(block.sum(1)), squares + to_host((block**2).sum(1))
            shifts = np.divide(sums, n_points)
            means, variances = to_host(origin)[:, 0] + shifts, np.maximum(squares / n_points - shifts**2, 0)
        self.check_spread(variances.sum(axis=1))
        return means, variances, np.array([*map(usable_features, means, variances, self._steps())])

    def check_spread(self, variances: np.ndarray) -> None:
        """Name the cause if some cell's total variance is not a positive number."""
        if not np.isfinite(variances).all():
            self._raise_not_finite(int(np.argmin(np.isfinite(variances))))
        if variances.min() <= 0:
            raise InputError(
                f"All {self.shape[1]} points are the same: every feature is constant, "
                "so there is nothing to measure."
            )

    @property
    def units(self) -> np.ndarray:
        """For each cell, a scale at which its squares cannot overflow."""
        if "units" not in self._derived:  # not under the lock: threads read blocks while it is held
            double = self.points.dtype == array_namespace(self.points).float64
            largest = self._sample().max(axis=1) if double else np.zeros(self.shape[0])
            plain = (largest == 0) | ((largest > 1e-30) & (largest < 1e30))
            self._derived["units"] = np.where(plain, 1.0, largest)
        return self._derived["units"]

    def gram_and_floors(self, n_jobs: int | None) -> tuple[Array, np.ndarray]:
        def compute() -> tuple[Array, np.ndarray]:
            gram, variances = self._normalize(centered_gram(self, n_jobs))
            return gram, np.minimum(self.rounding() / variances, MOST_ROUNDING)

        return self.derive("gram", compute)

    def _fine_coordinates(self, ranks: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """By cell, coordinates from the points themselves, where `gram` may have lost some directions."""
        _, n_points, n_features = self.shape
        doubtful, found = np.flatnonzero(ranks < min(n_points - 1, n_features)).tolist(), {}
        if doubtful:
            (_, variances, usable), steps = self.moments(), self._steps()
        for cell in doubtful:
            if has_faint_features(variances[cell], usable[cell]):
                features = np.flatnonzero(usable[cell])
                runs = (features[some] for some in split(len(features), max(1024, n_points)))
                blocks = (center(to_host(self.read(slice(None), run)[cell]))[0] for run in runs)
                found[cell] = fine_coordinates(blocks, steps[cell])
        return found

    def _normalize(self, products: Array) -> tuple[Array, np.ndarray]:
        variances = diagonals(products).sum(axis=1) / self.shape[1]
        self.check_spread(variances)
        products /= beside(variances[:, None, None], products)
        return products, variances

    def _sample(self) -> np.ndarray:
        """Magnitudes of a few thousand values from all over each cell."""
        n_cells, n_points, n_features = self.shape
        some = to_host(self.points[:, :: n_points // 8 + 1, :: n_features // 512 + 1]).astype(float)
        return np.abs(np.nan_to_num(some, posinf=0, neginf=0)).reshape(n_cells, -1)

    def rounding(self) -> np.ndarray:
        """For each cell, the squared length below which a direction may be only the rounding of its values.

        Low-rank data would otherwise look separable through that noise. The median keeps a few huge
        features from hiding all the others, and zeros, as after a ReLU, are exact.
        """
        floors = np.zeros(self.shape[0])
        for cell, (sample, step) in enumerate(zip(self._sample(), self._steps(), strict=True)):
            if len(values := sample[sample > 0]):
                n_rounded = self.shape[2] * len(values) / len(sample)
                floors[cell] = n_rounded * (step * np.median(values) / self.units[cell]) ** 2
        return floors

    def _steps(self) -> np.ndarray:
        """For each cell, the relative size of the rounding of its values."""
        xp, steps = array_namespace(self.points), np.zeros(self.shape[0])
        if xp.isdtype(self.points.dtype, "real floating"):
            for cell, sample in enumerate(self._sample()):
                found = relative_step(sample[sample > 0]) if sample.any() else 0.0
                steps[cell] = max(float(xp.finfo(self.points.dtype).eps), found)
        return steps

    def _raise_not_finite(self, cell: int) -> NoReturn:
        for rows in split(self.shape[1], _BLOCK_VALUES // self.shape[2]):
            block = to_host(self.points[cell, rows])
            if len(bad := np.argwhere(~np.isfinite(block))):
                row, column = bad[0]
                kind = "NaN" if np.isnan(block[row, column]) else "an infinite value"
                raise InputError(
                    f"The points contain {kind}, first at row {rows.start + row}, feature {column}. "
                    "Every value must be finite: drop those rows or features, or fill them in."
                )
        raise InputError("The points are too large to square in double precision. Rescale them.")


def centered_gram(cloud: Cloud, n_jobs: int | None = None) -> Array:
    """Inner products (cells, n, n) of the points less their mean, a block of features at a time."""
    _, n_points, n_features = cloud.shape
    check_size(n_points, "points")
    blocks = split(n_features, max(1024, cloud.block_length(n_points)))
    return _sum_products((center(cloud.read(slice(None), features))[0] for features in blocks), n_jobs)


def center(points: Array) -> tuple[Array, Array]:
    """`points` (..., n, N), moved in place about their mean; and that mean. Constant features end at 0."""
    xp = array_namespace(points)
    with np.errstate(invalid="ignore", over="ignore"):
        first = xp.asarray(points[..., :1, :], copy=True)
        points -= first
        offsets = xp.mean(points, axis=-2, keepdims=True)
        points -= offsets
        return points, (first + offsets)[..., 0, :]


def _sum_products(blocks: Iterable[Array], n_jobs: int | None) -> Array:
    """The sum of B Bᵀ over blocks (cells, n, any). On the host, threads share the tiles of one triangle."""
    total: Array = None

    def add(block: Array, rows: slice, columns: slice) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            total[:, rows, columns] += block[:, rows] @ block[:, columns].mT

    for block in blocks:
        if total is None:
            n = block.shape[1]
            total, strips = zeros((len(block), n, n), block), split(n, 512 if on_host(block) else n)
            tiles = [(rows, columns) for i, rows in enumerate(strips) for columns in strips[: i + 1]]
            tiles.sort(key=lambda tile: tile[0] == tile[1])  # the cheaper, symmetric tiles go last
        thread_map(lambda tile, block=block: add(block, *tile), tiles, n_jobs)  # type: ignore[misc]
    for rows, columns in tiles:
        if rows != columns:
            total[:, columns, rows] = total[:, rows, columns].mT
    return total


def check_size(count: int, of_what: str) -> None:
    if count > MAX_GRAM_POINTS:
        raise InputError(
            f"{count:,} {of_what} are more than the {MAX_GRAM_POINTS:,} that this measure takes, since it "
            f"holds all their inner products. {FEWER_POINTS}"
        )
