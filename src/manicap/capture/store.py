"""The store of activations: on a card, in memory or on disk, where wide layers end up as inner products."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch

from manicap.capture.points import POINTS_FILE, Labelled, Points, as_cells, remove_index, write_index
from manicap.capture.reduce import Reduction
from manicap.capture.tables import DiskTable, MemoryTable, SpillFile, check_space, spill_folder
from manicap.data.arrays import is_card
from manicap.data.cells import Cells
from manicap.data.cloud import MAX_GRAM_POINTS, MOST_ROUNDING, Cloud, centered_gram
from manicap.data.devices import free_bytes, named_device
from manicap.data.keys import Key
from manicap.parallel import serial_blas, split, thread_count, thread_map
from manicap.progress import progress
from manicap.solvers.factor import Factor
from manicap.tensors import Device, to_device, to_host

log = logging.getLogger("manicap")
_BLOCK_VALUES = 2**22
_SHARE_OF_CARD = 1 / 3  # of its free memory; the model and the measures need the rest


@dataclass(eq=False)
class Recording:
    """One layer under one reduction. Its rows hold `n_features` values for each of `steps`, or just once."""

    reduction: Reduction
    labellings: list[str | None]  # those that read it
    n_features: int
    steps: list[int]
    dtype: np.dtype
    device: torch.device  # where the layer gives its output
    n_points: int = 0  # 0 while it is unknown, as for a stream of inputs
    table: MemoryTable | DiskTable = field(init=False)

    @property
    def width(self) -> int:
        return self.n_features * max(1, len(self.steps))

    @property
    def n_bytes(self) -> int:
        return self.n_points * self.width * self.dtype.itemsize

    def columns(self) -> Iterator[tuple[int | None, slice]]:
        for index, step in enumerate([*self.steps] or [None]):
            yield step, slice(index * self.n_features, (index + 1) * self.n_features)


class Store:
    """Gives each recording a table. Use it as a context, so that an error leaves no file open.

    The parameters are those of `extract`. With `keep_in`, every table goes to one file in that folder.
    """

    def __init__(
        self,
        memory: float,
        spill_dir: str | Path | None,
        device: str,
        *,
        keep_in: str | Path | None,
        keep_features: bool,
    ) -> None:
        self._kept = keep_in is not None
        self._keep_features = keep_features
        self._free = -1 if self._kept else memory
        self._device = device
        self._free_on_card: dict[Device, float] = {}
        self._wanted_folder = keep_in if self._kept else spill_dir
        self._files: dict[bool, SpillFile] = {}  # by whether the cells will read from it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for lasting, file in self._files.items():
            if error or not lasting:
                file.close()

    def open(self, recordings: list[Recording]) -> None:
        """The narrowest recordings stay on the card, and the next in memory. The rest start on disk."""
        spilled, n_bytes = [], 0
        for recording in sorted(recordings, key=lambda recording: recording.width):
            if recording.n_points and (table := self._on_card(recording)):
                recording.table = table
            elif recording.n_points and self._fits(recording.n_bytes):
                shape = (recording.n_points, recording.width)
                recording.table = MemoryTable(np.empty(shape, recording.dtype))
            else:
                spilled.append(recording)
                inner_products = 8 * recording.n_points**2 * max(1, len(recording.steps))
                n_bytes += recording.n_bytes + inner_products * self._is_wide(recording)
        if spilled:
            check_space(self._folder, n_bytes)
        if self._kept:
            remove_index(self._folder)
        if n_bytes > 1e8:
            log.info("Writing %.1f GB of activations to %s.", n_bytes / 1e9, self._folder)
        for recording in spilled:
            recording.table = self._on_disk(recording.dtype, lasting=not self._is_wide(recording))

    def finish(
        self, recordings: list[Recording], n_jobs: int | None
    ) -> dict[Recording, dict[int | None, Points]]:
        """The points of each recording, by step. Each must know its number of points by now."""
        points: dict[Recording, dict[int | None, Points]] = {}
        wide = []
        for recording in recordings:
            table = recording.table
            if isinstance(table, DiskTable):
                if self._fits(recording.n_bytes):
                    table = MemoryTable(table.read(slice(0, recording.width)))
                elif self._is_wide(recording):
                    wide += [(recording, step, columns) for step, columns in recording.columns()]
            points[recording] = {s: Points(table, c, recording.n_features) for s, c in recording.columns()}
        # Each cell under way holds a few n × n matrices and a few blocks.
        n_points = max(recording.n_points for recording in recordings)
        at_once = min(thread_count(n_jobs), max(1, 2**30 // (32 * n_points**2 + 24 * _BLOCK_VALUES)))
        wide.sort(key=lambda cell: -cell[0].n_features)
        with progress("Inner products", sum(cell[0].n_features for cell in wide)) as advance:
            for wave in split(len(wide), at_once):
                factors = thread_map(
                    lambda cell: _coordinates(cell[0], cell[2], self._card(cell[0]), n_jobs, advance),
                    wide[wave],
                    n_jobs,
                )
                for (recording, step, _), factor in zip(wide[wave], factors, strict=True):
                    points[recording][step] = self._keep(factor, recording.n_features)
        return points

    def cells(self, labellings: Mapping[str | None, Labelled], points: Mapping[Key, Points]) -> Cells:
        """The finished points as cells. A folder that keeps them gets its index."""
        if self._kept:
            self._file(lasting=True).sync()
            write_index(self._folder, labellings, points)
        return as_cells(labellings, points)

    @cached_property
    def _folder(self) -> Path:
        return spill_folder(self._wanted_folder)

    def _file(self, *, lasting: bool) -> SpillFile:
        if lasting not in self._files:
            self._files[lasting] = SpillFile(self._folder, POINTS_FILE if lasting and self._kept else None)
        return self._files[lasting]

    def _on_disk(self, dtype: np.dtype, *, lasting: bool) -> DiskTable:
        return DiskTable(self._file(lasting=lasting), dtype)

    def _fits(self, n_bytes: int) -> bool:
        """Whether memory has room for so many bytes, which are then taken."""
        fits = n_bytes <= self._free
        self._free -= n_bytes * fits
        return fits

    def _card(self, recording: Recording) -> Device:
        """Where a recording would be measured, if that is known by now. Otherwise "cpu"."""
        if self._device != "auto":
            return named_device(self._device)
        return recording.device if is_card(recording.device) else "cpu"

    def _on_card(self, recording: Recording) -> MemoryTable | None:
        if self._kept or (card := self._card(recording)) == "cpu":
            return None
        if recording.n_bytes > self._free_on_card.setdefault(card, _SHARE_OF_CARD * free_bytes(card)):
            return None
        self._free_on_card[card] -= recording.n_bytes
        dtype = getattr(torch, recording.dtype.name)
        return MemoryTable(torch.empty((recording.n_points, recording.width), dtype=dtype, device=card))

    def _is_wide(self, recording: Recording) -> bool:
        """Whether to keep n coordinates in double precision, which take less room than the features."""
        smaller = 8 * recording.n_points < recording.n_features * recording.dtype.itemsize
        return smaller and 0 < recording.n_points <= MAX_GRAM_POINTS and not self._keep_features

    def _keep(self, factor: np.ndarray | str, n_features: int) -> Points:
        if isinstance(factor, str):
            return Points(factor, slice(0, 0), n_features)
        table = (
            MemoryTable(factor) if self._fits(factor.nbytes) else self._on_disk(factor.dtype, lasting=True)
        )
        if isinstance(table, DiskTable):
            table.write(list(range(len(factor))), factor)
        return Points(table, slice(0, factor.shape[1]), n_features)


def _coordinates(
    recording: Recording, columns: slice, device: Device, n_jobs: int | None, advance: Callable[[int], None]
) -> np.ndarray | str:
    """Coordinates (n, rank) with the inner products of the centred features, or why there are none."""
    n_points = recording.n_points
    gram, rounding = to_device(np.zeros((n_points, n_points)), device), 0.0
    for part in split(columns.stop - columns.start, max(1024, _BLOCK_VALUES // n_points)):
        block = recording.table.read(slice(columns.start + part.start, columns.start + part.stop))
        cloud = Cloud(block[None], device)
        unit = float(cloud.units[0])
        gram += centered_gram(cloud, n_jobs)[0] * unit**2
        if not math.isfinite(gram.trace()):
            row, feature = np.unravel_index(np.argmax(np.nan_to_num(np.abs(block), nan=np.inf)), block.shape)
            return (
                f"The activations contain {block[row, feature]}, at point {row}, feature "
                f"{part.start + feature}. Every value must be finite: check that input and the weights."
            )
        rounding += cloud.rounding()[0] * unit**2
        advance(block.shape[1])
    # The coordinates no longer show the precision of the activations, so their rounding is cut off here.
    floor = min(rounding, MOST_ROUNDING * float(gram.trace()) / n_points)
    with serial_blas:
        factor = to_host(Factor(gram[None], floor).of_cell(0))
    return factor if factor.size else np.zeros((n_points, 1))
