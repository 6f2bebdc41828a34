"""Stored activations as cells, and the index by which a folder of them is opened again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from manicap.capture.tables import DiskTable, MemoryTable, SpillFile
from manicap.data.cells import Cell, Cells
from manicap.data.keys import Key
from manicap.data.manifolds import Manifolds
from manicap.disk import write_atomically
from manicap.errors import InputError

POINTS_FILE, _INDEX = "points.bin", "index.json"


class Labelled(NamedTuple):
    """The label of each point of one labelling, and its group if there are groups."""

    labels: list[Any]
    groups: list[Any] | None


@dataclass(frozen=True)
class Points:
    """The points of one cell: the activations, or coordinates that have their inner products."""

    table: MemoryTable | DiskTable | str  # or the reason why there are none
    columns: slice
    n_features: int

    def manifolds(self, labelled: Labelled) -> Manifolds:
        if isinstance(self.table, str):
            raise InputError(self.table)
        points = self.table.read(self.columns)
        manifolds = Manifolds(points, labelled.labels, groups=labelled.groups, sampled="points")
        manifolds.has_features = manifolds.n_features == self.n_features
        manifolds.n_features = self.n_features
        return manifolds

    def n_bytes(self, n_points: int) -> int:
        """At most what loading them takes."""
        return isinstance(self.table, DiskTable) * 8 * n_points * (self.columns.stop - self.columns.start)


def as_cells(labellings: Mapping[str | None, Labelled], points: Mapping[Key, Points]) -> Cells:
    """The points of each key, under the labelling that the key names."""
    cells = []
    for key, each in points.items():
        labelled = labellings[key.manifolds]
        cells.append(Cell(key, partial(each.manifolds, labelled), each.n_bytes(len(labelled.labels))))
    return Cells(cells)


def write_index(
    folder: Path, labellings: Mapping[str | None, Labelled], points: Mapping[Key, Points]
) -> None:
    """Describe the points in the folder's file. The index comes last, so it marks the folder as complete."""
    on_disk = dict.fromkeys(each.table for each in points.values() if isinstance(each.table, DiskTable))
    numbers: dict[Any, int] = {table: number for number, table in enumerate(on_disk)}
    index = {
        "labellings": [[name, *labelled] for name, labelled in labellings.items()],
        "tables": [[table.dtype.str, table.starts] for table in on_disk],
        "cells": [
            [dict(key), numbers.get(p.table, p.table), p.columns.start, p.columns.stop, p.n_features]
            for key, p in points.items()
        ],
    }
    write_atomically(folder / _INDEX, json.dumps(index, default=str), durable=True)


def remove_index(folder: Path) -> None:
    (folder / _INDEX).unlink(missing_ok=True)


def kept_cells(folder: Path) -> Cells | None:
    """The cells that `extract` left in its folder `keep_in`, or None if it did not finish."""
    if not ((folder / _INDEX).is_file() and (folder / POINTS_FILE).is_file()):
        return None
    index = json.loads((folder / _INDEX).read_bytes())
    file = SpillFile(folder, POINTS_FILE, "rb")
    tables = [DiskTable(file, np.dtype(dtype), starts) for dtype, starts in index["tables"]]
    return as_cells(
        {name: Labelled(labels, groups) for name, labels, groups in index["labellings"]},
        {
            Key(**key): Points(table if isinstance(table, str) else tables[table], slice(start, stop), width)
            for key, table, start, stop, width in index["cells"]
        },
    )
