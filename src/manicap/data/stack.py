"""Cells of one shape under one labelling: what the measures work on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Seed, as_generator
from manicap.data.cloud import Cloud
from manicap.data.devices import Cost, Size, choose_device, with_fallback
from manicap.data.labelling import Labelling
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError
from manicap.stats.folds import Folds
from manicap.tensors import Device, to_device, to_host


@dataclass(eq=False)
class Stack(Labelling):
    """The labels that some cells share, and their points as one `cloud`. On the host there is one cell."""

    names: tuple[Hashable, ...]
    codes: np.ndarray
    n_features: int
    cloud: Cloud
    groups: np.ndarray | None = None
    sampled: tuple[str, ...] = ()  # what the measures' replicates must cover
    copies: np.ndarray | None = None  # `originals`, which the cells share; None if no two points are equal

    @property
    def originals(self) -> np.ndarray:
        return np.arange(self.n_points) if self.copies is None else self.copies

    def folds(self, rng: Seed) -> Folds:
        """The folds for replicates. They depend on the labels, the groups and the seed, and on no point."""
        generator = as_generator(rng)
        return Folds.deal(self.codes, self.blocks, self.groups, self.cloud.shape[2], self.sampled, generator)

    @classmethod
    def on(cls, device: Device, cells: Sequence[Manifolds]) -> Self:
        first = cells[0]
        if len(cells) == 1:
            cloud = first.cloud(device)
        else:
            points = [to_device(cell.points, device) for cell in cells]
            cloud = Cloud(array_namespace(*points).stack(points), device)
        return cls(
            first.names, first.codes, first.n_features, cloud, first.groups, first.sampled, first.originals
        )

    @classmethod
    def measure(
        cls,
        function: Callable[..., list[Any]],
        manifolds: Manifolds,
        device: Any,
        cost: Callable[[Size], Cost],
        **options: Any,
    ) -> Any:
        """A measure's result for what a user gave it, on the device that suits a job of that `cost`."""
        if not isinstance(manifolds, Manifolds):
            raise InputError(
                f"A measure takes Manifolds, not a {type(manifolds).__name__}. Pass Manifolds(points, "
                "labels) or Manifolds.from_arrays(arrays); for several layers, use analyze."
            )
        chosen = choose_device(
            device, manifolds.points, cost(Size(manifolds.n_manifolds, *manifolds.points.shape))
        )
        return with_fallback(device, chosen, lambda where: function(cls.on(where, [manifolds]), **options)[0])

    @property
    def n_cells(self) -> int:
        return self.cloud.shape[0]

    def take(self, cells: np.ndarray) -> Self:
        """The cells at these rising indices."""
        if len(cells) == self.n_cells:
            return self
        return replace(self, cloud=Cloud(self.cloud.points[cells], self.cloud.device))

    def sound_parts(self) -> list[np.ndarray]:
        """The indices of the cells that vary and are finite, and then each other cell alone."""
        if self.n_cells == 1:
            return [np.arange(1)]
        points = self.cloud.points
        xp = array_namespace(points)
        sound = to_host(
            xp.any(points != points[:, :1], axis=(1, 2)) & xp.all(xp.isfinite(points), axis=(1, 2))
        )
        return [part for part in (np.flatnonzero(sound), *np.flatnonzero(~sound)[:, None]) if len(part)]
