"""Results arranged for reading: each cell beside its control, in groups, with names for a reader."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from manicap.data.keys import STANDARD_KEYS
from manicap.errors import InputError
from manicap.measures.declaration import Value
from manicap.report.runs import Runs, joined, named_runs, selected
from manicap.report.wording import plain_number
from manicap.study.comparisons import Comparable
from manicap.study.grouping import members, numbered

#: The keys that say where in a network or a recording, and when, a cell was taken.
LABELLING, *PLACE_KEYS = STANDARD_KEYS


@dataclass(frozen=True, eq=False)
class Group:
    """The cells of one labelling and, say, one model."""

    name: str
    cells: pd.DataFrame


class View:
    """One or several runs, averaged over their observations. Sentences and charts read nothing else.

    Attributes
    ----------
    results : Results
        The runs as one.
    cells : DataFrame
        The rows with true labels. Their index is the one that `differences` and `above_control` refer to.
    control : DataFrame
        With the same index, each cell's row with shuffled labels, or gaps.
    keys : list of str
        The keys that some cell has.
    own_keys : list of str
        The user's keys in which cells differ, such as "model" or "run".
    observation : str
        What the cells are means over, such as "session", or "".
    """

    def __init__(self, runs: Runs, /, **wanted: Any) -> None:
        self.runs = named_runs(runs)
        self.results = results = selected(joined(self.runs), wanted)
        table = results.averaged()
        self.keys = [name for name in results.key_names if name in table and table[name].notna().any()]
        self.observation = "".join(results.observations[:1])

        shuffled, numbers = (table["control"] == "shuffled").to_numpy(), numbered(table, self.keys)
        self.cells = table[~shuffled]
        if self.cells.empty:
            raise InputError("These results hold no measured cell, so there is nothing to show.")
        controls = table[shuffled].set_axis(numbers[shuffled])
        self.control = controls.reindex(numbers[~shuffled]).set_axis(self.cells.index)
        self.own_keys = varying(self.cells, [name for name in self.keys if name not in STANDARD_KEYS])
        self.headline = results.headline
        self._numeric_keys = set(self.cells.select_dtypes("number"))
        self._owners: dict[str, np.ndarray] = {}

    @cached_property
    def differences(self) -> pd.DataFrame:
        return self.results.differences()

    @cached_property
    def above_control(self) -> pd.DataFrame:
        return self.results.above_control()

    @cached_property
    def above_control_in_each(self) -> pd.DataFrame:
        """The same tests within each observation."""
        return self.results.above_control(over=())

    @cached_property
    def sizes(self) -> np.ndarray:
        """By a cell's index, a number that it shares with those whose manifolds have the same sizes."""
        return Comparable(self.results, self.results.observations).sizes

    @cached_property
    def values(self) -> list[Value]:
        """The values that some cell has."""
        return [value for value in self.results.values.values() if self.cells[value.column].notna().any()]

    def explaining(self, value: Value) -> list[Value]:
        return [part for part in self.values if part.explains == value.column]

    @cached_property
    def explained(self) -> Value | None:
        """The value whose parts stand beside the headline: the headline if it has any, or else a score."""
        candidates = [*filter(None, [self.headline]), *self.results.scores]
        return next(filter(self.explaining, candidates), None)

    @cached_property
    def step_units(self) -> set[str | None]:
        """Runs may count time differently."""
        return {run.step_unit for run in self.runs.values() if run.to_pandas()["step"].notna().any()}

    @property
    def step_unit(self) -> str | None:
        return next(iter(self.step_units)) if len(self.step_units) == 1 else None

    @cached_property
    def counts_steps(self) -> bool:
        """Whether the steps are 0, 1, 2 and so on. Others are times, even if their unit was not given."""
        steps = np.unique(self.cells["step"].dropna())
        return bool(np.all(steps % 1 == 0) and np.all(steps >= 0) and np.diff(steps).min(initial=2) <= 1)

    @property
    def has_areas(self) -> bool:
        """Layers that come in sessions or subjects are parts of a brain, and no line should join them."""
        return self.observation not in ("", "seed")

    def is_ordered(self, key: str) -> bool:
        """Only numbers have an order. Layers are names, which may be those of brain areas."""
        return key in self._numeric_keys

    def groups(self, keys: Sequence[str] | None = None) -> list[Group]:
        """The cells split by labelling and by `keys`, which by default are the user's own."""
        keys = varying(self.cells, [*(self.own_keys if keys is None else keys), LABELLING])
        return [Group(self.place(cells.iloc[0], keys, " · "), cells) for cells in split(self.cells, keys)]

    def varies(self, key: str) -> bool:
        """Whether there is a line along this key: cells of one labelling and run that differ in it."""
        others = [LABELLING, *(name for name in self.own_keys if name != key)]
        return bool(self.cells[key].groupby(numbered(self.cells, others)).nunique().max() > 1)

    def best(self, cells: pd.DataFrame) -> pd.Series:
        """The last epoch's cell with the highest headline or, with nothing to rank by, its last cell."""
        cells = last_epoch(cells)
        if self.headline and cells[self.headline.column].notna().any():
            return cells.loc[cells[self.headline.column].idxmax()]
        return cells.iloc[-1]

    def through(self, cells: pd.DataFrame, cell: pd.Series, free: Collection[str]) -> pd.DataFrame:
        """Those of one group's `cells` that differ from `cell` in the `free` keys alone."""
        for key in ("epoch", "layer"):
            if key not in free:
                same = cells[cells[key] == cell[key]]
                cells = same if len(same) else having(cells, key, self.best(cells)[key])
        timed = cells[cells["step"].notna()]
        if "step" in free or timed.empty:
            return cells
        # Layers differ in their frame rates, and some have no steps, so each gives its nearest.
        step = self.best(timed)["step"] if pd.isna(cell["step"]) else cell["step"]
        nearest_first = cells.loc[(cells["step"] - step).abs().sort_values(kind="stable").index]
        return nearest_first.drop_duplicates([key for key in self.keys if key != "step"]).sort_index()

    def is_incomplete(self, rows: pd.DataFrame, value: Value) -> np.ndarray:
        """Which means of `value` lack some of their parts."""
        names = {f"{measure.name}:" for measure in self.results.measures if value in measure.values}
        # A remark names its measures, unless it counts the observations that the whole row lacks.
        remarks = rows["incomplete"].dropna()
        marked = [text for text in set(remarks) if text[0].isdigit() or names & set(text.split())]
        return (rows["incomplete"].isin(marked) & rows[value.column].notna()).to_numpy()

    @cached_property
    def is_uneven(self) -> pd.Series:
        """For each cell, whether its manifolds differ in size. The floor is then no fair baseline."""
        uneven = pd.Series(numbers(self.cells, "n_points") % numbers(self.cells, "n_manifolds") > 0)
        uneven.index = self.cells.index
        for name, rows in self.results.tables.items():
            if "n_points" in rows:
                sizes = rows["n_points"].groupby(
                    [self.owners(name), numbered(rows, self.results.observations)]
                )
                spread = (sizes.max() > sizes.min()).fillna(False)
                uneven |= uneven.index.isin(spread[spread].index.get_level_values(0))
        return uneven

    def owners(self, name: str) -> np.ndarray:
        """For each row of one of the further tables, the index of its cell, or -1 if it is a control's."""
        if name not in self._owners:
            keys, rows = [*self.keys, "control"], self.results.tables[name]
            numbers = numbered(pd.concat([self.cells[keys], rows[keys]], ignore_index=True), keys)
            owners = np.full(numbers.max() + 1, -1)
            owners[numbers[: len(self.cells)]] = self.cells.index
            self._owners[name] = owners[numbers[len(self.cells) :]]
        return self._owners[name]

    def level(self, key: str, value: Any) -> str:
        """One value of a key, as the reader sees it."""
        if pd.isna(value):
            return ""
        if isinstance(value, str):
            # A Sequential names its layers 0, 1, 2, which alone would read as measured values.
            return f"{key} {value}" if value[:1].isdigit() and key != LABELLING else value
        text = str(value) if isinstance(value, bool) else plain_number(value)
        if key != "step":
            return f"{key} {text}"
        return (
            f"{text} {self.step_unit}"
            if self.step_unit
            else f"{'step' if self.counts_steps else 'time'} {text}"
        )

    def place(self, cell: Any, keys: Sequence[str], joint: str = ", ") -> str:
        """A cell's name, from some of its keys."""
        return joint.join(filter(None, (self.level(key, cell[key]) for key in keys)))

    def at(self, cell: Any, keys: Sequence[str]) -> str:
        """The same with prepositions, as in "in IT at 120 ms", or "" if it has none of these keys."""
        places = {
            word: self.place(cell, [key for key in keys if self.preposition(key) == word])
            for word in ("in", "at")
        }
        return " ".join(f"{word} {place}" for word, place in places.items() if place)

    def preposition(self, key: str) -> str:
        return "at" if self.is_ordered(key) else "in"

    def noun(self, cells: pd.DataFrame, but: str = "") -> str:
        """What to count these cells as: "layer" if they differ in nothing else, and so on."""
        keys = [key for key in varying(cells, self.keys) if key != but]
        return keys[0] if len(keys) == 1 else "condition"


def varying(cells: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    """Those of `keys` in which the cells differ."""
    return [key for key in keys if cells[key].nunique(dropna=False) > 1]


def having(cells: pd.DataFrame, key: str, level: Any) -> pd.DataFrame:
    """The cells with this value of a key. A missing value is a value like any other."""
    return cells[cells[key].isna() if pd.isna(level) else cells[key] == level]


def split(rows: pd.DataFrame, keys: Sequence[str]) -> list[pd.DataFrame]:
    """The rows for each combination of `keys`, in order of first appearance."""
    return [rows.iloc[places] for places in members(numbered(rows, keys))]


def last_epoch(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[(cells["epoch"] == cells["epoch"].max()) | cells["epoch"].isna()]


def numbers(rows: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats. One that the results lack is all gaps."""
    return rows[column].to_numpy(float, na_value=np.nan) if column in rows else np.full(len(rows), np.nan)
