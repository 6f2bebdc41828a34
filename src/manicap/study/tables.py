"""The columns of the three tables of results, and their plain forms: rows, JSON and CSV."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from manicap.data.cells import Key

Row: TypeAlias = dict[str, Any]
Rows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]

KEYS = (*Key._fields, "control")
SHAPE = ("n_manifolds", "n_points", "n_features")
PER_MANIFOLD = (*KEYS, "label", "n_points", "capacity", "radius", "dimension")
CURVES = (*KEYS, "repeat", "dimension", "separable_fraction")
COUNTS = {*SHAPE, "n_repeats", "repeat", "center_rank", "explained_variance_dimension"}

_TEXT = {"manifolds", "layer", "control", "label", "error"}


def plain(value: Any) -> Any:
    """A value that JSON holds. What is missing is None, and what is no number is text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if value is None or value is pd.NA:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if type(value) in (bool, int, str) else str(value)


def to_columns(rows: Rows) -> dict[str, list[Any]]:
    """Plain values by column."""
    if isinstance(rows, pd.DataFrame):
        return {name: [plain(value) for value in rows[name].tolist()] for name in rows}
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [plain(row.get(name)) for row in rows] for name in names}


def to_rows(frame: pd.DataFrame) -> list[Row]:
    """Plain values by row."""
    columns = to_columns(frame)
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def to_frame(columns: Mapping[str, list[Any]], first: Iterable[str]) -> pd.DataFrame:
    """A frame that starts with the columns `first`. Types follow from names, so text is never reread."""
    n_rows = max(map(len, columns.values()), default=0)
    names = dict.fromkeys([*first, *columns])
    return pd.DataFrame({name: _typed(name, columns.get(name, [None] * n_rows)) for name in names})


def _typed(name: str, values: list[Any]) -> pd.Series:
    if name in COUNTS:
        return pd.Series(values, dtype="Int64")
    if name == "separable":
        return pd.Series(values, dtype="boolean")
    kinds = set(map(type, values))
    if name in _TEXT or str in kinds:
        return pd.Series(values, dtype=object)
    return pd.Series(values, dtype=int if kinds == {int} else float)


def to_json(frame: pd.DataFrame) -> str:
    """A list of rows in strict JSON, which has null for what is missing and no infinity."""
    rows = json.loads(json.dumps(to_rows(frame)), parse_constant=lambda _: None)
    return json.dumps(rows, indent=2)


def to_csv(frame: pd.DataFrame) -> str:
    """CSV with numbers in full, text in quotes, and nothing where a value is missing."""
    rows = zip(*to_columns(frame).values(), strict=True)
    return "".join(",".join(fields) + "\n" for fields in [frame.columns, *(map(_field, row) for row in rows)])


def _field(value: Any) -> str:
    # The csv module cannot quote text and leave missing values bare before Python 3.12.
    if not isinstance(value, str):
        return "" if value is None else str(value)
    # An apostrophe keeps a spreadsheet from running text. Text that starts with one gets another,
    # so that dropping the first always restores it.
    guard = "'" if value.lstrip().startswith(("=", "+", "-", "@", "'")) else ""
    return '"' + guard + value.replace('"', '""') + '"'
