"""Several results as one, and a part of one."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from manicap.data.keys import Key, key_names
from manicap.errors import InputError
from manicap.study.grouping import numbered
from manicap.study.permutations import with_permutation_tests
from manicap.study.tables import REMARKS, refuse_taken_names, to_rows

if TYPE_CHECKING:
    from manicap.study.results import Results


def concat(
    build: type["Results"], given: Mapping[Any, "Results"] | Iterable["Results"], key: str
) -> "Results":
    """See `Results.concat`."""
    named: dict[Any, Any] = dict(given.items() if isinstance(given, Mapping) else enumerate(given))
    parts = list(named.values())
    if not parts or not all(isinstance(part, build) for part in parts):
        raise InputError(f"concat needs a dict or a list of Results, but got {given!r:.80}.")
    added = [Key(**{key: name}) if isinstance(given, Mapping) else Key() for name in named]
    for part, new in zip(parts, added, strict=True):
        if new and key in (table := part.to_pandas()) and table[key].notna().any():
            raise InputError(
                f"These results already have a column {key!r}. Choose another key, or pass a list."
            )
        of_tables = [name for frame in part.tables.values() for name in frame if name not in part.key_names]
        refuse_taken_names(new, of_tables)
    keys = key_names([*(part.key_names for part in parts), *added])

    def joined(frames: list[pd.DataFrame | None]) -> pd.DataFrame:
        present = [(frame, new) for frame, new in zip(frames, added, strict=True) if frame is not None]
        # As objects, so that whole numbers and texts stay what they are beside the gaps of other parts.
        return pd.concat([frame.assign(**new).astype(object) for frame, new in present], ignore_index=True)

    table = joined([part.to_pandas() for part in parts])
    table = table[sorted(table, key=lambda name: name in REMARKS)]
    _check_unique(table[[*keys, "control"]])
    arrays = {name: _joined_array(name, parts) for name in dict.fromkeys(n for p in parts for n in p.arrays)}
    further = dict.fromkeys(name for part in parts for name in part.tables)
    return build(
        with_permutation_tests(table, keys, arrays.get("null")),
        keys=keys,
        tables={name: joined([part.tables.get(name) for part in parts]) for name in further},
        arrays=arrays,
        measures=list(dict.fromkeys(measure for part in parts for measure in part.measures)),
        settings=_merged({name: part.settings for name, part in named.items()}),
        versions=_merged({name: part.versions for name, part in named.items()}),
        devices=sorted({device for part in parts for device in part.devices}),
    )


def select(results: "Results", rows: Any) -> "Results":
    """See `Results.select`."""
    table, keys = results.to_pandas(), [*results.key_names, "control"]
    if (kept := np.asarray(rows)).dtype != bool or kept.shape != (len(table),):
        raise InputError(f"select needs True or False for each of the table's {len(table):,} rows.")

    def belonging(frame: pd.DataFrame) -> pd.DataFrame:
        cells = numbered(pd.concat([table[keys].astype(object), frame[keys].astype(object)]), keys)
        return frame[np.isin(cells[len(table) :], cells[: len(table)][kept])]

    return type(results)(
        table[kept],
        keys=results.key_names,
        tables={name: belonging(frame) for name, frame in results.tables.items()},
        arrays={name: array[kept] for name, array in results.arrays.items()},
        measures=results.measures,
        settings=results.settings,
        versions=results.versions,
        devices=results.devices,
    )


def _check_unique(keys: pd.DataFrame) -> None:
    if (repeated := pd.Series(numbered(keys, list(keys))).duplicated()).any():
        (row,) = to_rows(keys[repeated].head(1).drop(columns="control"))
        raise InputError(f"Two of these results hold {Key(**row)}. Pass a dict, whose names tell them apart.")


def _joined_array(name: str, parts: list["Results"]) -> np.ndarray:
    arrays = [part.arrays.get(name, np.empty((len(part.to_pandas()), 0), np.float32)) for part in parts]
    width = max(array.shape[1] for array in arrays)
    return np.concatenate(
        [np.pad(a, [(0, 0), (0, width - a.shape[1])], constant_values=np.nan) for a in arrays]
    )


def _merged(by_part: dict[Any, Mapping[str, Any]]) -> dict[str, Any]:
    """Each entry's value or, where the parts differ in it, a dict of its values by part."""
    merged = {}
    for name in dict.fromkeys(name for entries in by_part.values() for name in entries):
        values = {str(part): entries[name] for part, entries in by_part.items() if name in entries}
        first = next(iter(values.values()))
        merged[name] = first if all(value == first for value in values.values()) else values
    return merged
