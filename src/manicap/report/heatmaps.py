"""Charts of the measured values over layers and time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manicap.measures.declaration import Value
from manicap.report.chart import Axis, Chart, HeatMap
from manicap.report.lines import key_axis
from manicap.report.view import LABELLING, View, having, numbers, split


def heat_map_charts(view: View, values: Sequence[Value], *, every_epoch: bool) -> list[Chart]:
    """A chart for each group and epoch, or for its first and last. A labelling has one colour scale."""
    charts = []
    for group in view.groups():
        timed = group.cells[group.cells["step"].notna()]
        if timed["layer"].nunique() < 2 or timed["step"].nunique() < 2:
            continue
        # Labellings differ in their floors. Runs that each have their own are still meant to be compared.
        scaled = view.cells[view.cells["step"].notna()]
        if len(view.groups()) > len(split(view.cells, view.own_keys)):
            scaled = having(scaled, LABELLING, timed[LABELLING].iloc[0])
        caption = "Colours mean the same in every run and epoch." * (
            len(split(scaled, ["epoch", *view.own_keys])) > 1
        )
        epochs = split(timed.sort_values("epoch", kind="stable"), ["epoch"])
        for cells in epochs if every_epoch else epochs[:: max(len(epochs) - 1, 1)]:
            title = " · ".join(filter(None, [group.name, view.place(cells.iloc[0], ["epoch"])]))
            panels = [
                _heat_map(view, cells, np.unique(numbers(timed, "step")), value, scaled[value.column])
                for value in values
                if timed[value.column].notna().any()
            ]
            charts.append(Chart(title, panels, caption, featured=cells is epochs[-1]))
    return charts


def _heat_map(view: View, cells: pd.DataFrame, steps: np.ndarray, value: Value, scaled: pd.Series) -> HeatMap:
    names = cells["layer"].fillna("").unique().tolist()
    cells = cells.sort_values("step", kind="stable")
    layers, own_steps = cells["layer"].fillna("").to_numpy(), numbers(cells, "step")
    heights, incomplete = numbers(cells, value.column), view.is_incomplete(cells, value)
    grid, measured_at = np.full((2, len(names), len(steps)), np.nan)
    marked = np.zeros(grid.shape, dtype=bool)
    for row, name in enumerate(names):
        (places,) = np.nonzero(layers == name)
        own = own_steps[places]
        # A layer with a lower frame rate fills the columns around each of its frames.
        nearest = np.searchsorted((own[1:] + own[:-1]) / 2, steps)
        reach = 0.5001 * np.median(np.diff(own)) if len(own) > 1 else 0
        grid[row] = np.where(np.abs(own[nearest] - steps) <= reach, heights[places[nearest]], np.nan)
        measured_at[row] = own[nearest]
        marked[row, np.searchsorted(steps, own)] = incomplete[places]
    limits = float(scaled.min()), float(scaled.max())
    x, y = key_axis(view, "step"), Axis("", names, every_name=len(names) <= 40)
    return HeatMap(value.title, x, y, steps, grid, limits, marked, measured_at=measured_at)
