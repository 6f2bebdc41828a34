"""What a study may claim: which cells differ from each other, and which stand above their controls."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from manicap.data.keys import STANDARD_KEYS
from manicap.measures.declaration import Value
from manicap.stats.adjustment import ALPHA, holm
from manicap.study.comparisons import Comparable, first_common
from manicap.study.grouping import members, numbered
from manicap.study.permutations import family_keys

_LONG_LINE = 16  # cells. In a longer one, only the ends and the extremes are set against the rest.


def differences(cells: Comparable, headline: Value | None) -> pd.DataFrame:
    """See `Results.differences`."""
    pairs, n_possible = _pairs(cells, headline) if headline else (_as_pairs([]), 0)
    found = _tested(cells, headline, pairs)
    found["p_adjusted"] = holm(found["p"].to_numpy(), n_possible - len(found))
    found = found[found["p_adjusted"] < ALPHA]

    # The other values are looked at only where the headline differs, so they add no false studies.
    others = [
        value for value in cells.results.values.values() if value.may_have_interval and value != headline
    ]
    if others and len(found):
        further = pd.concat([_tested(cells, value, found[list(pairs)]) for value in others])
        gates = np.tile(found["p_adjusted"], len(others))
        further["p_adjusted"] = np.maximum(holm(further["p"].to_numpy()), gates)
        found = pd.concat([found, further[further["p_adjusted"] < ALPHA]])
    return _with_keys(cells, found.reset_index(drop=True))


def above_control(cells: Comparable, value: Value | None) -> pd.DataFrame:
    """See `Results.above_control`."""
    true = np.flatnonzero(cells.is_true)
    controls, controlled = cells.matched("control", "shuffled", "none")
    value = value or _first_with_controls(cells, controls, controlled)
    found = cells.rows.loc[true, cells.keys].assign(value=value and value.column, test="control")
    tests = cells.test(value, controls, controlled).set_index(controlled) if value else pd.DataFrame()
    found = found.join(tests.reindex(columns=["ratio", "low", "high", "p"]).astype(float))
    found["p_adjusted"] = holm(found["p"].to_numpy())
    by_permutation = _by_permutation(cells) if value and value.column == "capacity" else pd.DataFrame()
    if len(by_permutation):
        # Each family of permutations is adjusted in itself, and so are the cells that have none.
        rest = found.index.difference(by_permutation.index)
        found.loc[rest, "p_adjusted"] = holm(found.loc[rest, "p"].to_numpy())
        found.loc[by_permutation.index, ["test", "p", "p_adjusted"]] = by_permutation[
            ["test", "p", "p_adjusted"]
        ]
        n_families = by_permutation["family"].nunique() + found.loc[rest, "p"].notna().any()
        found["p_adjusted"] = np.minimum(1, n_families * found["p_adjusted"])
    rises = (found["ratio"] > 1) | (found["test"] == "permutation")
    return found.assign(above=rises & (found["p_adjusted"] <= ALPHA))


def _by_permutation(cells: Comparable) -> pd.DataFrame:
    """The permutation tests of single cells, unless there are too few permutations for any to pass."""
    if cells.over or "null" not in cells.results.arrays:
        return pd.DataFrame()
    tested = cells.table[cells.table["p"].notna()]
    families = numbered(tested, family_keys(cells.results.key_names))
    n_labellings = np.isfinite(cells.results.arrays["null"]).sum(axis=1)[tested.index]
    n_families = len(set(families)) + (len(tested) < cells.is_true.sum())
    return tested.assign(test="permutation", family=families)[n_families / n_labellings <= ALPHA]


def _first_with_controls(cells: Comparable, controls: np.ndarray, controlled: np.ndarray) -> Value | None:
    """The first score that most cells have an interval of, for both their true and their shuffled labels."""
    if len(_by_permutation(cells)):
        return cells.results.values["capacity"]
    by_score = {value: cells.estimates(value).interval()[0] for value in cells.results.scores}
    return first_common(
        {v: np.isfinite(each[controls] + each[controlled]).sum() for v, each in by_score.items()}
    )


def _pairs(cells: Comparable, headline: Value) -> tuple[pd.DataFrame, int]:
    """The pairs of rows to test, with the key in which they differ, and how many they were picked from."""
    estimates = cells.estimates(headline)
    usable = cells.is_true & np.isfinite(estimates.values) & np.isfinite(estimates.interval()[0])
    parts, n_possible = [], 0
    # Two labellings are different questions, and never compared unless the user asks.
    for key in (name for name in cells.keys if name != "manifolds"):
        for line in _lines(cells, usable, key):
            n_possible += len(line) * (len(line) - 1) // 2
            first, second = _along(estimates.values[line])
            parts.append((key, line[first], line[second]))
        for one, other, n_unlike in _best_of_each(cells, usable, key, estimates.values):
            n_possible += n_unlike
            parts.append((key, np.array([one]), np.array([other])))
    return _as_pairs(parts), n_possible


def _as_pairs(parts: list[tuple[str, np.ndarray, np.ndarray]]) -> pd.DataFrame:
    keys, first, second = zip(("", np.arange(0), np.arange(0)), *parts, strict=True)
    names = np.repeat(np.array(keys, dtype=object), list(map(len, first)))
    return pd.DataFrame(
        {"key": names, "first_row": np.concatenate(first), "second_row": np.concatenate(second)}
    )


def _lines(
    cells: Comparable, usable: np.ndarray, key: str, free: tuple[str, ...] = ()
) -> Iterator[np.ndarray]:
    """Sets of rows of one size that differ only in `key` and the `free` keys, in the order of `key`."""
    rows = np.flatnonzero(usable & cells.rows[key].notna())
    if pd.api.types.is_numeric_dtype(cells.rows[key]):
        rows = rows[np.argsort(cells.rows[key].to_numpy()[rows], kind="stable")]
    held = [name for name in cells.keys if name != key and name not in free]
    lines = numbered(cells.rows.assign(n_points=cells.sizes), [*held, "n_points"])
    return (rows[places] for places in members(lines[rows]) if len(places) > 1)


def _along(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in a line to compare, the earlier of each pair first."""
    first, second = np.triu_indices(len(values), 1)
    if len(values) <= _LONG_LINE:
        return first, second
    landmarks = np.array([0, len(values) - 1, values.argmax(), values.argmin()])
    kept = np.isin(first, landmarks) | np.isin(second, landmarks)
    return first[kept], second[kept]


def _best_of_each(
    cells: Comparable, usable: np.ndarray, key: str, values: np.ndarray
) -> Iterator[tuple[int, int, int]]:
    """The best rows of two models, or of two layers with no time step in common, which lie on no one line.

    Each comes with the number of such pairs that it was picked from.
    """
    may_differ = ["step"] if key == "layer" else [] if key in STANDARD_KEYS else STANDARD_KEYS[1:]
    if not (free := tuple(name for name in may_differ if name in cells.keys)):
        return
    places, levels = numbered(cells.rows, free), numbered(cells.rows, [key])
    for rows in _lines(cells, usable, key, free):
        parts = [rows[some] for some in members(pd.factorize(levels[rows])[0])]
        each = [(part[values[part].argmax()], set(places[part].tolist())) for part in parts]
        for (one, its_places), (other, other_places) in combinations(each, 2):
            n_shared = len(its_places & other_places)
            if places[one] != places[other] and not (key == "layer" and n_shared):
                yield one, other, len(its_places) * len(other_places) - n_shared


def _tested(cells: Comparable, value: Value | None, pairs: pd.DataFrame) -> pd.DataFrame:
    pairs = pairs.reset_index(drop=True)
    if value is None:
        return pairs.assign(
            value="", **dict.fromkeys(["first_value", "second_value", "ratio", "low", "high", "p"], 0.0)
        )
    first, second = pairs["first_row"].to_numpy(), pairs["second_row"].to_numpy()
    values = cells.estimates(value).values
    named = pairs.assign(value=value.column, first_value=values[first], second_value=values[second])
    return pd.concat([named, cells.test(value, first, second)], axis=1)


def _with_keys(cells: Comparable, found: pd.DataFrame) -> pd.DataFrame:
    """Name each pair: the two values of the key in which it differs, and the keys that both cells share."""
    one, other = (cells.rows.loc[found[name]].reset_index(drop=True) for name in ("first_row", "second_row"))
    named = found[["key"]].assign(first=None, second=None)
    for key in cells.keys:
        chosen = found["key"] == key
        named.loc[chosen, "first"], named.loc[chosen, "second"] = one[key][chosen], other[key][chosen]
        named[key] = one[key].where(one[key] == other[key], None)
    rest = found.drop(columns=["key", "first_row", "second_row"])
    return pd.concat([named, rest, found[["first_row", "second_row"]]], axis=1)
