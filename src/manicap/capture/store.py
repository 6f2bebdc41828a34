"""Keep every layer's rows within a memory budget. Wide layers that exceed it end up as inner products."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from manicap.capture.reduce import Reduction
from manicap.capture.spill import DiskTable, MemoryTable, SpillFile, check_space, spill_folder
from manicap.data.arrays import is_card
from manicap.data.cloud import MAX_GRAM_POINTS, Cloud, centered_gram
from manicap.data.devices import free_bytes, named_device
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError
from manicap.parallel import split, thread_count, thread_map
from manicap.progress import progress
from manicap.tensors import Device, to_device

log = logging.getLogger("manicap")
_BLOCK_VALUES = 2**22
_SHARE_OF_CARD = 1 / 3  # of its free memory; the model and the measures need the rest


@dataclass(eq=False)
class Recording:
    """One layer under one reduction. Its rows hold `n_features` values for each of `steps`, or just once."""

    reduction: Reduction
    n_features: int
    steps: list[int]
    dtype: np.dtype
    device: torch.device  # where the layer gives its output
    table: MemoryTable | DiskTable = field(init=False)

    @property
    def width(self) -> int:
        return self.n_features * max(1, len(self.steps))

    def columns(self) -> Iterator[tuple[int | None, slice]]:
        steps: list[Any] = self.steps or [None]
        for index, step in enumerate(steps):
            yield step, slice(index * self.n_features, (index + 1) * self.n_features)


@dataclass(frozen=True)
class Points:
    """The points of one cell: the activations, or coordinates that have their inner products."""

    table: MemoryTable | DiskTable | str  # or the reason why there are none
    columns: slice
    n_features: int

    def manifolds(self, labels: Any, groups: Any) -> Manifolds:
        if isinstance(self.table, str):
            raise InputError(self.table)
        manifolds = Manifolds(self.table.read(self.columns), labels, groups=groups, sampled="points")
        manifolds.has_features = manifolds.n_features == self.n_features
        manifolds.n_features = self.n_features
        return manifolds

    def n_bytes(self, n_inputs: int) -> int:
        """At most what loading them takes."""
        return isinstance(self.table, DiskTable) * 8 * n_inputs * (self.columns.stop - self.columns.start)


class Store:
    """Gives each recording a table. Use it as a context, so that an error leaves no file behind."""

    def __init__(self, memory: float, folder: str | Path | None, device: str) -> None:
        self._free, self._device = memory, device
        self._free_on_card: dict[Device, float] = {}
        self._wanted_folder = folder
        self._files: dict[bool, SpillFile] = {}  # by whether results will be read from it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for lasting, file in self._files.items():
            if error or not lasting:
                file.close()

    @cached_property
    def _folder(self) -> Path:
        return spill_folder(self._wanted_folder)

    def _on_disk(self, dtype: np.dtype, *, lasting: bool) -> DiskTable:
        if lasting not in self._files:
            self._files[lasting] = SpillFile(self._folder)
        return DiskTable(self._files[lasting], dtype)

    def _fits(self, n_bytes: int) -> bool:
        fits = n_bytes <= self._free
        self._free -= n_bytes * fits
        return fits

    def _card(self, recording: Recording) -> Device:
        """Where a recording would be measured, if that is known by now. Otherwise "cpu"."""
        if self._device != "auto":
            return named_device(self._device)
        return recording.device if is_card(recording.device) else "cpu"

    def _on_card(self, recording: Recording, n_inputs: int) -> MemoryTable | None:
        if (card := self._card(recording)) == "cpu":
            return None
        free = self._free_on_card.setdefault(card, _SHARE_OF_CARD * free_bytes(card))
        if (size := n_inputs * recording.width * recording.dtype.itemsize) > free:
            return None
        self._free_on_card[card] -= size
        dtype = getattr(torch, recording.dtype.name)
        return MemoryTable(torch.empty((n_inputs, recording.width), dtype=dtype, device=card))

    def open(self, recordings: list[Recording], n_inputs: int | None) -> None:
        """The narrowest recordings stay on the card, and the next in memory.

        With an unknown number of inputs, all start on disk.
        """
        spilled, n_bytes = [], 0
        for recording in sorted(recordings, key=lambda recording: recording.width):
            size = (n_inputs or 0) * recording.width * recording.dtype.itemsize
            if n_inputs and (table := self._on_card(recording, n_inputs)):
                recording.table = table
            elif n_inputs and self._fits(size):
                recording.table = MemoryTable(np.empty((n_inputs, recording.width), recording.dtype))
            else:
                spilled.append(recording)
                n_bytes += size
                if n_inputs and _is_wide(recording, n_inputs):
                    n_bytes += 8 * n_inputs**2 * max(1, len(recording.steps))
        if spilled:
            check_space(self._folder, n_bytes)
        if n_bytes:
            log.info("Spilling %.1f GB of activations to %s.", n_bytes / 1e9, self._folder)
        for recording in spilled:
            lasting = not (n_inputs and _is_wide(recording, n_inputs))
            recording.table = self._on_disk(recording.dtype, lasting=lasting)

    def finish(
        self, recordings: list[Recording], n_inputs: int, n_jobs: int | None
    ) -> dict[Recording, dict[int | None, Points]]:
        """The points of each recording, by step."""
        points: dict[Recording, dict[int | None, Points]] = {}
        wide = []
        for recording in recordings:
            table = recording.table
            if isinstance(table, DiskTable):
                if self._fits(n_inputs * recording.width * recording.dtype.itemsize):
                    table = MemoryTable(table.read(slice(0, recording.width)))
                elif _is_wide(recording, n_inputs):
                    wide += [(recording, step, columns) for step, columns in recording.columns()]
            points[recording] = {s: Points(table, c, recording.n_features) for s, c in recording.columns()}
        # Each cell under way holds a few n × n matrices and a few blocks.
        at_once = min(thread_count(n_jobs), max(1, 2**30 // (32 * n_inputs**2 + 24 * _BLOCK_VALUES)))
        wide.sort(key=lambda cell: -cell[0].n_features)
        with progress("Inner products", sum(cell[0].n_features for cell in wide)) as advance:
            for wave in split(len(wide), at_once):
                factors = thread_map(
                    lambda cell: _coordinates(
                        cell[0].table, cell[2], n_inputs, self._card(cell[0]), n_jobs, advance
                    ),
                    wide[wave],
                    n_jobs,
                )
                for (recording, step, _), factor in zip(wide[wave], factors, strict=True):
                    points[recording][step] = self._keep(factor, recording.n_features)
        return points

    def _keep(self, factor: np.ndarray | str, n_features: int) -> Points:
        if isinstance(factor, str):
            return Points(factor, slice(0, 0), n_features)
        table = (
            MemoryTable(factor) if self._fits(factor.nbytes) else self._on_disk(factor.dtype, lasting=True)
        )
        if isinstance(table, DiskTable):
            table.write(list(range(len(factor))), factor)
        return Points(table, slice(0, factor.shape[1]), n_features)


def _is_wide(recording: Recording, n_inputs: int) -> bool:
    """Whether n coordinates in double precision take less room than an input's features."""
    return n_inputs <= MAX_GRAM_POINTS and recording.n_features * recording.dtype.itemsize > 8 * n_inputs


def _coordinates(
    table: MemoryTable | DiskTable,
    columns: slice,
    n_inputs: int,
    device: Device,
    n_jobs: int | None,
    advance: Callable[[int], None],
) -> np.ndarray | str:
    """Coordinates (n, rank) with the inner products of the centred features, or why there are none."""
    gram = to_device(np.zeros((n_inputs, n_inputs)), device)
    for part in split(columns.stop - columns.start, max(1024, _BLOCK_VALUES // n_inputs)):
        block = table.read(slice(columns.start + part.start, columns.start + part.stop))
        cloud = Cloud(block[None], device)
        gram += centered_gram(cloud, n_jobs)[0] * float(cloud.units[0]) ** 2
        if not math.isfinite(gram.trace()):
            row, feature = np.unravel_index(np.argmax(np.nan_to_num(np.abs(block), nan=np.inf)), block.shape)
            return (
                f"The activations contain {block[row, feature]}, at input {row}, feature "
                f"{part.start + feature}. Every value must be finite: check that input and the weights."
            )
        advance(block.shape[1])
    return Manifolds.from_gram(gram, range(n_inputs)).points
