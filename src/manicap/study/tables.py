"""The tables of results, and their plain forms: rows, JSON and CSV."""

import base64
import json
import math
from collections.abc import Collection, Iterable, Mapping
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from manicap.errors import InputError

Row: TypeAlias = dict[str, Any]
Rows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]

SHAPE = ("n_manifolds", "n_points", "n_features")
#: The study's own columns that hold whole numbers. A measure declares its own.
COUNTS = (*SHAPE, "n_groups", "n_repeats", "n_separable", "repeat")
#: The columns that end the table, with what a reader must know about a row.
REMARKS = ("incomplete", "reason", "error")

# The columns of the tests, which stand beside the keys too.
_OF_TESTS = """key first second value first_value second_value first_row second_row ratio low high p
p_adjusted null_low null_high test above n_observations"""
_TEXT = {"manifolds", "layer", "control", "label", "other_label", *REMARKS}
_ALWAYS_PLAIN = {NoneType, bool, int, str}


def refuse_taken_names(keys: Iterable[str], columns: Iterable[str]) -> None:
    """Raise if a key would take the place of one of these `columns`, or of one that any results may have."""
    taken = {*columns, *COUNTS, *REMARKS, "control", *_OF_TESTS.split()}
    if clashes := [name for name in keys if name in taken]:
        raise InputError(f"The key {clashes[0]!r} has the name of a column of the results. Choose another.")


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


def to_frame(rows: Rows, first: Iterable[str], counts: Collection[str] = ()) -> pd.DataFrame:
    """A frame that starts with the columns `first`. Types follow from names, so text is never reread."""
    given = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows), dtype=object)
    names = dict.fromkeys([*first, *given])
    columns = (_plain_column(given[name]) if name in given else [None] * len(given) for name in names)
    typed = {name: _typed(name, values, name in counts) for name, values in zip(names, columns, strict=True)}
    return pd.DataFrame(typed, copy=False)


def _typed(name: str, values: list[Any], is_count: bool) -> pd.Series:
    array = np.fromiter(values, object, len(values))
    if is_count or name in COUNTS or name == "separable":
        return pd.Series(array, dtype="boolean" if name == "separable" else "Int64")
    if name in _TEXT or {str, bool} & (kinds := set(map(type, values))):
        return pd.Series(array, dtype=object, copy=False)
    return pd.Series(array.astype(int if kinds == {int} else float), copy=False)


def array_to_text(array: np.ndarray) -> str:
    """Numbers as little-endian single precision in base 64, which JSON holds in a third of the room."""
    return base64.b64encode(np.asarray(array, "<f4").tobytes()).decode()


def text_to_array(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f4")


def to_json(frame: pd.DataFrame) -> str:
    """A list of rows in strict JSON, which has null for what is missing and no infinity."""
    rows = json.loads(json.dumps(to_rows(frame)), parse_constant=lambda _: None)
    return json.dumps(rows, indent=2)


def to_csv(frame: pd.DataFrame) -> str:
    """CSV with numbers in full, text in quotes, and nothing where a value is missing."""
    rows = zip(*map(_fields, to_columns(frame).values()), strict=True)
    return "\n".join(
        [",".join(name if name.isidentifier() else _quoted(name) for name in frame), *map(",".join, rows), ""]
    )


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
