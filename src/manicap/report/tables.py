"""The page's tables, as plain data."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from manicap.report.groups import CELL_KEYS, Group
from manicap.study.results import Results

_PER_MANIFOLD = {
    "label": "Manifold",
    "n_points": "Points",
    "capacity": "Mean-field capacity",
    "radius": "Radius",
    "dimension": "Dimension",
}


def plain(values: Any) -> list[Any]:
    """An array as JSON holds it: numbers to the five digits that a screen can use, and None for gaps."""
    array = np.asarray(values)
    if array.dtype.kind != "f":
        return array.tolist()
    finite = np.isfinite(array)
    array = np.where(finite, array, 0)
    magnitude = np.floor(np.log10(np.abs(array), where=array != 0, out=np.zeros(array.shape)))
    scale = 10.0 ** np.clip(4 - magnitude, 0, 20)
    return np.where(finite, np.round(array * scale) / scale, np.array(None)).tolist()


def manifold_table(groups: list[Group]) -> dict[str, Any] | None:
    """Each cell's manifolds, with the keys by which the reader picks a cell. It opens at the first peak."""
    cells: list[dict[str, Any]] = []
    parts, start, opening = [], 0, None
    for group in groups:
        sizes = group.per_manifold.groupby("cell").size()
        keys = group.cells.loc[sizes.index, CELL_KEYS].to_dict("records")
        for (row, size), cell in zip(sizes.items(), keys, strict=True):
            if opening is None and row == group.peak.name:
                opening = len(cells)
            levels = [group.level(key, cell[key]) for key in CELL_KEYS]
            cells.append(
                {"keys": [group.run, group.labelling, *levels], "start": start, "stop": start + size}
            )
            start += size
        parts += [group.per_manifold] * bool(len(sizes))
    if not cells:
        return None
    rows = pd.concat(parts)
    return {
        "keys": ["Run", "Manifolds", "Layer", "Time", "Epoch"],
        "cells": cells,
        "opening": opening or 0,
        "columns": [_column(title, rows[name]) for name, title in _PER_MANIFOLD.items()],
    }


def cell_table(runs: Mapping[str, Results]) -> list[dict[str, Any]]:
    """The result table's columns, without those that are empty."""
    tables = [results.to_pandas().assign(run=name or None) for name, results in runs.items()]
    table = pd.concat([table.dropna(axis="columns", how="all") for table in tables])
    names = sorted(table, key=lambda name: {"run": 0, "error": 2}.get(name, 1))
    return [_column(name, table[name]) for name in names]


def settings_table(runs: Mapping[str, Results]) -> list[tuple[str, list[str]]]:
    """Each setting and version, with its value in each run."""
    flat = [dict(_flatten({**results.settings, "version": results.versions})) for results in runs.values()]
    names = dict.fromkeys(name for settings in flat for name in settings)
    return [(name, [settings.get(name, "") for settings in flat]) for name in names]


def _column(title: str, values: pd.Series) -> dict[str, Any]:
    if pd.api.types.is_float_dtype(values):
        return {"title": title, "values": plain(values), "measured": title not in CELL_KEYS}
    items = values.to_numpy(object, na_value=None).tolist()
    # JavaScript would round a long identifier.
    long = {item: str(item) for item in set(items) if isinstance(item, int) and abs(item) > 2**53}
    return {"title": title, "values": list(map(long.get, items, items))}


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}: ")
        else:
            items = value if isinstance(value, list) else [value]
            texts = (
                item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in items
            )
            yield f"{prefix}{name}", "not set" if value is None else ", ".join(texts)
