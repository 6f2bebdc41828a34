"""Results regrouped for reading: one group for each labelling of each run."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from manicap.errors import InputError
from manicap.report.uncertainty import critical_value
from manicap.study.results import Results
from manicap.wording import abridged

CELL = ("manifolds", "layer", "step", "epoch")
KEYS = (*CELL, "control")
CAPACITIES = ("capacity", "meanfield_capacity", "empirical_capacity")
SCORES = (*CAPACITIES, "probe_accuracy")
GEOMETRY = ("radius", "dimension", "center_correlation")
Runs = Results | Mapping[str, Results]

TITLES = {
    "capacity": "Capacity",
    "meanfield_capacity": "Mean-field capacity",
    "empirical_capacity": "Empirical capacity",
    "radius": "Radius",
    "dimension": "Dimension",
    "center_correlation": "Centre correlation",
    "participation_ratio": "Participation ratio",
    "explained_variance_dimension": "Explained-variance dimension",
    "probe_accuracy": "Probe accuracy",
}
CELL_KEYS = list(CELL[1:])

_NUMBERS = [
    *("step", "epoch", "n_manifolds", "n_points", "n_features", "lower_bound"),
    *TITLES,
    *(f"{measure}_se" for measure in TITLES),
]


@dataclass(frozen=True)
class Group:
    """`cells` has a row for each layer, step and epoch; `control` has its shuffled twin, or NaN, in that row.

    Both have every measure's column, and `depth`, the layer's place in `layers`.
    """

    run: str
    labelling: str
    name: str
    layers: list[str]
    cells: pd.DataFrame
    control: pd.DataFrame
    per_manifold: pd.DataFrame
    curves: pd.DataFrame
    step_unit: str | None
    repeats: int

    def has(self, column: str) -> bool:
        return bool(self.cells[column].notna().any())

    def varies(self, key: str) -> bool:
        return self.cells[key].nunique() > 1

    @cached_property
    def latest(self) -> pd.DataFrame:
        """The cells of the last epoch."""
        epochs = self.cells["epoch"]
        return self.cells[epochs == epochs.max()] if self.has("epoch") else self.cells

    @cached_property
    def headline(self) -> str | None:
        """The measure that ranks cells: the first that at least half as many cells have as have any other."""
        counts = self.latest[list(SCORES)].count()
        return str(counts.index[2 * counts >= counts.max()][0]) if counts.any() else None

    @cached_property
    def peak(self) -> pd.Series:
        """The last epoch's best cell."""
        return self.best(self.latest)

    @cached_property
    def focus(self) -> dict[str, Any]:
        """The peak's keys. If its layer has no time axis, the step is the best of the other layers."""
        timed = self.latest[self.latest["step"].notna()]
        return {**self.peak[CELL_KEYS], "step": self.best(timed)["step"] if len(timed) else np.nan}

    def best(self, cells: pd.DataFrame) -> pd.Series:
        """The cell with the highest headline or, with nothing to rank by, the last layer's middle step."""
        if self.headline and cells[self.headline].notna().any():
            return cells.loc[cells[self.headline].idxmax()]
        last = cells[cells["depth"] == cells["depth"].max()]
        return last.iloc[len(last) // 2]

    def section(self, *free: str) -> pd.DataFrame:
        """The cells that differ from the peak in the `free` keys alone."""
        cells = self.cells if "epoch" in free else self.latest
        if "layer" not in free:
            cells = cells[cells["layer"] == self.peak["layer"]]
        return cells if "step" in free else nearest_step(cells, self.focus["step"])

    def level(self, key: str, value: Any) -> str:
        """A layer, step or epoch as the reader sees it."""
        if key == "layer":
            # A Sequential names its layers 0, 1, 2, which would read as values.
            return f"layer {value}" if value[:1].isdigit() else value
        if pd.isna(value):
            return ""
        return f"{value:.6g} {self.step_unit}" if key == "step" and self.step_unit else f"{key} {value:.4g}"

    def place(self, cell: Mapping[str, Any], keys: list[str] = CELL_KEYS) -> str:
        return ", ".join(filter(None, (self.level(key, cell[key]) for key in keys)))


def nearest_step(cells: pd.DataFrame, step: float) -> pd.DataFrame:
    """One cell for each layer and epoch. Layers differ in their frame rates, and some have no steps."""
    distance = (cells["step"] - step).abs().sort_values(kind="stable")
    return cells.loc[distance.index].drop_duplicates(["layer", "epoch"]).sort_index()


def named_runs(runs: Runs) -> dict[str, Results]:
    if isinstance(runs, Results):
        return {"": runs}
    if isinstance(runs, Mapping) and runs and all(isinstance(run, Results) for run in runs.values()):
        return {str(name): run for name, run in runs.items()}
    raise InputError(
        f"This needs Results, or a dict of them by name, but got {runs!r:.80}. "
        "mc.analyze makes them, and mc.Results.load(folder) reads saved ones."
    )


def gather(runs: Runs, **wanted: Any) -> list[Group]:
    """Split runs into groups, keeping the cells whose keys have the `wanted` value or values."""
    named = named_runs(runs)
    tables = {run: _tidy(results.to_pandas()) for run, results in named.items()}
    for key, values in wanted.items():
        if values is not None:
            tables = _select(tables, key, values)
    parts = [
        (run, labelling, table)
        for run, whole in tables.items()
        for labelling, table in whole.groupby("manifolds", sort=False)
        if (table["control"] == "none").any()
    ]
    if not parts:
        raise InputError("These results hold no measured cell, so there is nothing to show.")
    several_labellings = len({labelling for _, labelling, _ in parts}) > 1
    groups = []
    for run, labelling, table in parts:
        name = " · ".join(filter(None, [run * (len(named) > 1), labelling * several_labellings]))
        groups.append(_group(named[run], run, labelling, name, table))
    return groups


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    """Every column present and of one type, whichever measures ran."""
    texts = (
        table.reindex(columns=["manifolds", "layer", "control", "error"]).astype(object).fillna("").map(str)
    )
    tidy = pd.concat([texts, table.reindex(columns=_NUMBERS).astype(float)], axis=1)
    tidy["inseparable"] = table.reindex(columns=["separable"])["separable"].astype(float) == 0
    return tidy


def _select(tables: dict[str, pd.DataFrame], key: str, values: Any) -> dict[str, pd.DataFrame]:
    present = list(pd.concat(table[key] for table in tables.values()).dropna().unique().tolist())
    values = list(values) if pd.api.types.is_list_like(values) else [values]
    for value in values:
        if value not in present:
            listed = abridged(map(repr, present), 30)
            raise InputError(f"The results have no {key} {value!r}. They have: {listed or 'none'}.")
    # A run or layer without steps or epochs stays, as a baseline.
    return {run: table[table[key].isin(values) | table[key].isna()] for run, table in tables.items()}


def _group(results: Results, run: str, labelling: str, name: str, table: pd.DataFrame) -> Group:
    real = table["control"] == "none"
    layers = list(table.loc[real, "layer"].unique())
    cells = table[real].assign(depth=pd.Index(layers).get_indexer(table.loc[real, "layer"]))
    cells = cells.sort_values(["epoch", "depth", "step"], ignore_index=True)
    control = cells[[*CELL_KEYS, "depth"]].merge(table[~real], on=CELL_KEYS, how="left")
    control = control.assign(inseparable=control["inseparable"].eq(True), error=control["error"].fillna(""))

    per_manifold = _by_cell(results.per_manifold, cells)
    # As in the paper, a mean over manifolds takes its error from their spread, unless repeats gave one.
    for measure in ("radius", "dimension"):
        values = per_manifold[measure].astype(float).groupby(per_manifold["cell"])
        sizes = values.count()
        # Widened, since the spread of a few manifolds is itself uncertain.
        widening = sizes.map({size: critical_value(size) / critical_value(1) for size in set(sizes) - {0}})
        cells[f"{measure}_se"] = cells[f"{measure}_se"].fillna(values.sem() * widening)
    return Group(
        run,
        labelling,
        name,
        layers,
        cells,
        control,
        per_manifold,
        _by_cell(results.curves, cells),
        results.settings.get("step_unit"),
        results.settings.get("repeats") or 1,
    )


def _by_cell(details: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """The rows of `details` that belong to `cells`, with their cell's row number in place of its keys."""
    # A cell's rows follow each other, so only the first of each stretch needs looking up.
    first = np.arange(len(details)) == 0
    for key in KEYS:
        values = details[key].to_numpy()
        # NaN differs from itself, but two gaps are the same key.
        values = np.nan_to_num(values, nan=-np.inf) if values.dtype.kind == "f" else values
        first[1:] |= values[1:] != values[:-1]
    keys = _tidy(details.loc[first, list(KEYS)])[list(KEYS)]
    numbered = cells[list(KEYS)].reset_index(names="cell")
    found = keys.merge(numbered.drop_duplicates(KEYS), how="left")["cell"].to_numpy(float)[first.cumsum() - 1]
    kept = np.flatnonzero(np.isfinite(found))
    kept = kept[found[kept].argsort(kind="stable")]
    return details.drop(columns=list(KEYS)).take(kept).assign(cell=found[kept].astype(int))
