"""The columns of the three tables of results, and their plain forms: rows, JSON and CSV."""

import json
import math
from collections.abc import Iterable, Mapping
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Row: TypeAlias = dict[str, Any]
Rows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]

# The fields of `data.cells.Key`, whose import would load the solvers just to read a table.
CELL = ("manifolds", "layer", "step", "epoch")
KEYS = (*CELL, "control")
SHAPE = ("n_manifolds", "n_points", "n_features")
PER_MANIFOLD = (*KEYS, "label", "n_points", "capacity", "radius", "dimension")
CURVES = (*KEYS, "repeat", "dimension", "separable_fraction")
CAPACITIES = ("capacity", "meanfield_capacity", "empirical_capacity")
SCORES = (*CAPACITIES, "probe_accuracy")
GEOMETRY = ("radius", "dimension", "center_correlation")
COUNTS = {*SHAPE, "n_repeats", "repeat", "center_rank", "explained_variance_dimension"}

_TEXT = {"manifolds", "layer", "control", "label", "error"}
_ALWAYS_PLAIN = {NoneType, bool, int, str}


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
    return value if type(value) in _ALWAYS_PLAIN else str(value)


def to_columns(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """Plain values by column."""
    return {name: _plain_column(column) for name, column in frame.items()}


def _plain_column(column: pd.Series) -> list[Any]:
    """A million values take too long one by one, and most columns need nothing but their gaps marked."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(object, na_value=None).tolist()
    values = column.tolist()
    kinds = set(map(type, values))
    if kinds <= _ALWAYS_PLAIN or (kinds == {float} and not any(map(math.isnan, values))):
        return values
    return list(map(plain, values))


def to_rows(frame: pd.DataFrame) -> list[Row]:
    """Plain values by row."""
    columns = to_columns(frame)
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def to_frame(rows: Rows, first: Iterable[str]) -> pd.DataFrame:
    """A frame that starts with the columns `first`. Types follow from names, so text is never reread."""
    given = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows), dtype=object)
    names = dict.fromkeys([*first, *given])
    columns = (_plain_column(given[name]) if name in given else [None] * len(given) for name in names)
    return pd.DataFrame(dict(zip(names, map(_typed, names, columns), strict=True)), copy=False)


def _typed(name: str, values: list[Any]) -> pd.Series:
    array = np.fromiter(values, object, len(values))
    if name in COUNTS or name == "separable":
        return pd.Series(array, dtype="Int64" if name in COUNTS else "boolean")
    if name in _TEXT or str in (kinds := set(map(type, values))):
        return pd.Series(array, dtype=object, copy=False)
    return pd.Series(array.astype(int if kinds == {int} else float), copy=False)


def to_json(frame: pd.DataFrame) -> str:
    """A list of rows in strict JSON, which has null for what is missing and no infinity."""
    rows = json.loads(json.dumps(to_rows(frame)), parse_constant=lambda _: None)
    return json.dumps(rows, indent=2)


def to_csv(frame: pd.DataFrame) -> str:
    """CSV with numbers in full, text in quotes, and nothing where a value is missing."""
    rows = zip(*map(_fields, to_columns(frame).values()), strict=True)
    return "\n".join([",".join(frame.columns), *map(",".join, rows), ""])


def _fields(values: list[Any]) -> Iterable[str]:
    # The csv module cannot quote text and leave missing values bare before Python 3.12.
    texts = set(values) if str in set(map(type, values)) else ()
    written = {None: ""} | {text: _quoted(text) for text in texts if isinstance(text, str)}
    return map(str, map(written.get, values, values))


def _quoted(value: str) -> str:
    # An apostrophe keeps a spreadsheet from running text. Text that starts with one gets another,
    # so that dropping the first always restores it.
    guard = "'" if value.lstrip().startswith(("=", "+", "-", "@", "'")) else ""
    return '"' + guard + value.replace('"', '""') + '"'
