"""The page's tables, as plain data."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from manicap.report.view import View, numbers, varying
from manicap.report.wording import plain_number
from manicap.study.results import Results
from manicap.study.tables import plain

# A page must stay light enough to open. The folder of the results has the whole of each table.
_MOST_ROWS = 50_000
_MOST_DIFFERENCES = 5_000


@dataclass
class Table:
    """The first `n_keys` columns tell rows apart. `opening` has, by column, what a filter starts at."""

    name: str
    columns: list[dict[str, Any]]
    n_keys: int
    opening: dict[str, Any] = field(default_factory=dict)
    note: str = ""


def cell_table(view: View, *, averaged: bool = False) -> Table:
    """Every row of the results or, if `averaged`, their means over observations."""
    rows = view.results.averaged() if averaged else view.results.to_pandas()
    return _table("means" if averaged else "results", rows, [*view.results.key_names, "control"])


def difference_table(view: View) -> Table | None:
    """What `Results.differences` gives, the headline first."""
    rows = view.differences.drop(columns=["first_row", "second_row"])
    if rows.empty:
        return None
    table = _table(
        "differences", rows.head(_MOST_DIFFERENCES), ["value", "key", "first", "second", *view.keys]
    )
    table.opening = {"value": rows["value"].iloc[0]}
    if len(rows) > _MOST_DIFFERENCES:
        table.note = (
            f"These are the first {_MOST_DIFFERENCES:,} of {len(rows):,}. Results.differences() has all."
        )
    return table


def further_table(view: View, name: str) -> Table | None:
    """One of the measures' own tables, for true labels. It opens at the best cell."""
    owners = view.owners(name)
    if (cells := view.cells[view.cells.index.isin(owners)]).empty:
        return None
    best, note = view.best(cells), ""
    if (owners >= 0).sum() > _MOST_ROWS:
        sizes = np.bincount(owners[owners >= 0], minlength=cells.index.max() + 1)
        # The cells that share the most keys with the best one are those that the figures show.
        likeness = (
            (cells[view.keys] == best[view.keys]).sum(axis=1).sort_values(ascending=False, kind="stable")
        )
        kept = likeness.index[: max(1, int((sizes[likeness.index].cumsum() <= _MOST_ROWS).sum()))]
        note = f"This page holds the rows of {len(kept):,} of {len(cells):,} conditions. {name}.csv has all."
        cells = cells.loc[kept]
    rows = view.results.tables[name][np.isin(owners, cells.index)].drop(columns="control")
    keys = varying(rows, view.results.key_names)
    rows = rows.drop(columns=[key for key in view.results.key_names if key not in keys])
    labels = [column for column in rows if column not in keys and rows[column].dtype == object]
    table = _table(name, rows, [*keys, *labels])
    table.opening, table.note = {key: _level(best[key]) for key in keys if key in view.keys}, note
    return table


def settings_table(runs: Mapping[str, Results]) -> list[tuple[str, list[str]]]:
    """Each setting and version, with its value in each run."""
    flat = [dict(_flatten({**results.settings, "version": results.versions})) for results in runs.values()]
    names = dict.fromkeys(name for settings in flat for name in settings)
    return [(name, [settings.get(name, "") for settings in flat]) for name in names]


def _table(name: str, rows: pd.DataFrame, keys: Sequence[str]) -> Table:
    rows = rows.dropna(axis="columns", how="all")
    keys = [key for key in keys if key in rows]
    names = [*keys, *(column for column in rows if column not in keys)]
    return Table(name, [_column(rows, column, column in keys) for column in names], len(keys))


def _column(rows: pd.DataFrame, name: str, is_key: bool) -> dict[str, Any]:
    """Measured numbers in full, so that the page rounds them only once. Others by their distinct values."""
    if rows[name].dtype.kind == "f" and not is_key:
        return {
            "title": name,
            "numbers": base64.b64encode(numbers(rows, name).astype("<f8").tobytes()).decode(),
        }
    codes, distinct = pd.factorize(rows[name], use_na_sentinel=False)
    levels = [_level(value) for value in distinct]
    return {"title": name, "codes": codes.tolist(), "levels": levels, "texts": list(map(_text, levels))}


def _text(level: Any) -> str:
    """Without separators between thousands, since a number here may be the name of a session."""
    return (
        ""
        if level is None
        else plain_number(level).replace(",", "")
        if isinstance(level, float)
        else str(level)
    )


def _level(value: Any) -> Any:
    value = plain(value)
    # JavaScript would round a long identifier.
    return str(value) if isinstance(value, int | float) and abs(value) > 2**53 else value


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
