"""The one rule by which cells are told apart: a test of their ratio, adjusted for all that was looked at."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from manicap.data.keys import STANDARD_KEYS
from manicap.errors import InputError, check_choice
from manicap.measures.declaration import Value
from manicap.stats.adjustment import holm
from manicap.stats.estimates import Estimates
from manicap.stats.replicates import Replicates
from manicap.study.grouping import members, numbered
from manicap.study.tables import COUNTS
from manicap.wording import abridged

if TYPE_CHECKING:
    from manicap.study.results import Results


class Comparable:
    """The rows of some results, each alone or averaged over the keys `over`, ready to be compared.

    The first key of `over` tells the observations apart, and any others are averaged within each.

    Attributes
    ----------
    rows : DataFrame
        The other keys and `control`, for each row or mean.
    members : list of ndarray
        For each, the rows of the results that it stands for.
    sizes : ndarray
        Equal numbers mark those whose manifolds have the same sizes.
    """

    def __init__(self, results: "Results", over: Sequence[str] = ()) -> None:
        self.results, self.over, self.table = results, list(over), results.to_pandas()
        self.keys = [
            name for name in results.key_names if name not in over and self.table[name].notna().any()
        ]
        self.members = members(
            numbered(self.table, [*self.keys, "control"]) if over else np.arange(len(self.table))
        )
        firsts = [rows[0] for rows in self.members]
        self.rows = self.table.loc[firsts, [*self.keys, "control"]].reset_index(drop=True)
        self.is_true = (self.rows["control"] != "shuffled").to_numpy()
        # The same seed in two models is a coincidence, where the same session in two areas is not.
        own = [name for name in self.keys if name not in STANDARD_KEYS] if self.over[:1] == ["seed"] else []
        self._observations = numbered(self.table, [*own, *self.over[:1]])
        if over:
            self._observations[self.table[over[0]].isna()] = -1
        self.sizes = self._sizes()
        self._estimates: dict[str, Estimates] = {}

    def estimates(self, value: Value) -> Estimates:
        if value.column not in self._estimates:
            arrays, count = self.results.arrays, len(self.table)
            packed, left_out = (
                arrays.get(f"replicates/{value.column}"),
                arrays.get(f"left_out/{value.column}"),
            )
            found = Estimates(
                self.table[value.column].to_numpy(float, na_value=np.nan),
                Replicates.unknown(count) if packed is None else Replicates.unpack(packed),
                np.zeros(count) if left_out is None else np.nan_to_num(left_out[:, 0].astype(float)),
            )
            if self.over:
                # A cell that failed says nothing about its value, where one that is not separable does.
                counted = self.table["error"].isna().to_numpy() | np.isfinite(found.values)
                found = found.averaged(
                    [rows[counted[rows]] for rows in self.members],
                    self._observations,
                    same_points=self.over[0] not in ("subject", "session"),
                )
            self._estimates[value.column] = found
        return self._estimates[value.column]

    def n_observations(self, value: Value) -> np.ndarray:
        """For each row or mean, how many observations have this value."""
        known = self.table[value.column].notna().to_numpy()
        return np.array([len(set(self._observations[rows[known[rows]]])) for rows in self.members], dtype=int)

    def test(self, value: Value, first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
        """`ratio`, `low`, `high` and `p` for pairs of rows. `p` is NaN where a bias could be the cause."""
        estimates = self.estimates(value)
        found = estimates.ratios(first, second)
        found.p[estimates.may_be_bias(first, second, is_score=value.role in ("score", "estimate"))] = np.nan
        return pd.DataFrame(found._asdict())

    def matched(self, key: str, first: Any, second: Any) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of rows that have `first` and `second` for `key`, and agree in all else."""
        lines = numbered(self.rows, [name for name in self.rows if name != key])
        wanted = self.is_true | (key == "control")
        one, other = (np.flatnonzero(wanted & self.rows[key].isin([level])) for level in (first, second))
        _, in_one, in_other = np.intersect1d(lines[one], lines[other], return_indices=True)
        return one[in_one], other[in_other]

    def _sizes(self) -> np.ndarray:
        """Means over sessions of unlike sizes can be compared only if they are over the same sessions."""
        extremes = self.results.arrays.get("sizes", np.zeros((len(self.table), 2)))
        shapes = self.table[["n_manifolds", "n_points"]].assign(least=extremes[:, 0], most=extremes[:, 1])
        sizes, known = numbered(shapes, list(shapes)), self.table["n_points"].notna().to_numpy()
        if not self.over:
            return sizes
        seen: dict[Any, int] = {}
        numbers = []
        for rows in (every[known[every]] for every in self.members):
            kinds: Any = frozenset(sizes[rows])
            if len(kinds) > 1:
                kinds = frozenset(zip(self._observations[rows], sizes[rows], strict=True))
            numbers.append(seen.setdefault(kinds, len(seen)))
        return np.array(numbers)


def compare(
    results: "Results", key: str, first: Any, second: Any, value: str, over: list[str]
) -> pd.DataFrame:
    """See `Results.compare`."""
    check_choice("key to compare by", key, [*results.key_names, "control"])
    described, table = named_value(results, value), results.to_pandas()
    if key in over:
        raise InputError(f"{key} cannot be both what is compared and what is averaged over.")
    for level in (first, second):
        if not table[key].isin([level]).any():
            present = abridged(map(repr, table[key].dropna().unique().tolist()), 30)
            raise InputError(f"The results have no {key} {level!r}. They have: {present or 'none'}.")
    if not over and f"replicates/{value}" not in results.arrays and table[value].notna().any():
        raise InputError(
            f"These results hold no replicates of {value}, so it has no test between single cells. Compare "
            "over sessions or seeds or, if an earlier manicap saved them, measure them again."
        )
    cells = Comparable(results, over)
    one, other = cells.matched(key, first, second)
    if not len(one):
        raise InputError(
            f"No cell with {key} {first!r} has one with {second!r} that agrees in the other keys."
        )
    values = cells.estimates(described).values
    if (unlike := (cells.sizes[one] != cells.sizes[other]) & np.isfinite(values[one] + values[other])).any():
        shapes = (_shapes(table.loc[cells.members[rows[unlike][0]]]) for rows in (one, other))
        raise InputError(
            f"{first!r} has {next(shapes)} and {second!r} has {next(shapes)}. "
            + "They differ in those totals or in how the points are shared out. Size itself moves every "
            "measure, so measure both with match=True (--match), or with the same n_manifolds and n_points."
        )
    tests = cells.test(described, one, other)
    keys = cells.rows.loc[one, [name for name in cells.keys if name != key]].reset_index(drop=True)
    found = pd.concat([keys, tests.assign(p_adjusted=holm(tests["p"].to_numpy()))], axis=1)
    if over:
        counts = cells.n_observations(described)
        found["n_observations"] = np.minimum(counts[one], counts[other])
    return found


def averaged_table(cells: Comparable) -> pd.DataFrame:
    """See `Results.averaged`."""
    results, table = cells.results, cells.table
    firsts = [rows[0] for rows in cells.members]
    averaged = table.loc[firsts, [name for name in results.key_names if name not in cells.over]]
    averaged = averaged.reset_index(drop=True).assign(control=cells.rows["control"])
    groups = table.groupby(numbered(table, [*cells.keys, "control"]))
    loaded = table[cells.over[0]].where(table["n_points"].notna())
    averaged["n_observations"] = loaded.groupby(groups.ngroup()).nunique()
    floors = {"lower_bound", *(value.floor for value in results.values.values())}
    for name in table:
        if name in COUNTS and name != "n_separable":
            averaged[name] = groups[name].median().round().astype("Int64")
        elif name in floors or name in ("null_low", "null_high"):
            averaged[name] = groups[name].mean()
        elif name in results.values:
            value = results.values[name]
            averaged[name] = (estimates := cells.estimates(value)).values
            if value.may_have_interval:
                low, high = estimates.interval()
                averaged[f"{name}_low"], averaged[f"{name}_high"] = (
                    low,
                    np.minimum(high, value.ceiling or np.inf),
                )
    if "separable" in table:
        averaged["separable"] = groups["separable"].min()
    for name in ("incomplete", "reason", "error"):
        averaged[name] = groups[name].first().astype(object).where(lambda column: column.notna(), None)
    if results.headline:
        having = cells.n_observations(results.headline)
        for row in np.flatnonzero((having > 0) & (having < averaged["n_observations"])):
            averaged.loc[row, "incomplete"] = (
                f"{having[row]} of {averaged['n_observations'][row]} {cells.over[0]}s"
            )
    return averaged


def first_common(counts: Mapping[Value, int]) -> Value | None:
    """The first value that at least half as many cells have as have any, and two if two have any."""
    most = max(counts.values(), default=0)
    return next((value for value, n in counts.items() if n and 2 * n >= most and n >= min(2, most)), None)


def named_value(results: "Results", column: str) -> Value:
    return results.values[check_choice("value", column, results.values)]


def _shapes(rows: pd.DataFrame) -> str:
    shapes = rows[["n_manifolds", "n_points"]].dropna().drop_duplicates().to_numpy(int)
    return abridged(
        (f"{n_points:,} points in {n_manifolds} manifolds" for n_manifolds, n_points in shapes), 3
    )
