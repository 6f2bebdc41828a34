"""Charts of the measures over layers and time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manicap.report.chart import Axis, Chart, HeatMap
from manicap.report.curves import readings, step_axis
from manicap.report.groups import TITLES, Group


def heat_map_charts(groups: list[Group], measures: Sequence[str], *, every_epoch: bool) -> list[Chart]:
    """A chart for each group and epoch, or its first and last. A group's epochs share their colour scales."""
    charts = []
    for group in groups:
        timed = group.cells[group.cells["step"].notna()]
        if timed["layer"].nunique() < 2 or timed["step"].nunique() < 2:
            continue
        values = {measure: readings(timed, measure)[0] for measure in measures}
        limits = {
            measure: (float(np.nanmin(column)), float(np.nanmax(column)))
            for measure, column in values.items()
            if np.isfinite(column).any()
        }
        caption = "Colours mean the same at every epoch." * group.varies("epoch")
        epochs = list(timed.groupby("epoch", dropna=False))
        for epoch, cells in epochs if every_epoch else epochs[:: max(len(epochs) - 1, 1)]:
            title = " · ".join(filter(None, [group.name, group.level("epoch", epoch)]))
            steps = np.unique(timed["step"])
            panels = [_heat_map(group, cells, steps, measure, limits[measure]) for measure in limits]
            charts.append(Chart(title, panels, caption, featured=cells is epochs[-1][1]))
    return charts


def _heat_map(
    group: Group, cells: pd.DataFrame, steps: np.ndarray, measure: str, limits: tuple[float, float]
) -> HeatMap:
    values, _, stand_in = readings(cells, measure)
    layers, own_steps = cells["layer"].to_numpy(), cells["step"].to_numpy()
    names = list(dict.fromkeys(layers))
    grid = np.full((len(names), len(steps)), np.nan)
    marks = np.zeros(grid.shape, dtype=bool)
    for row, name in enumerate(names):
        (places,) = np.nonzero(layers == name)
        own = own_steps[places]
        # A layer with a lower frame rate fills the columns around each of its frames.
        nearest = np.searchsorted((own[1:] + own[:-1]) / 2, steps)
        reach = 0.5001 * np.median(np.diff(own)) if len(own) > 1 else 0
        grid[row] = np.where(np.abs(own[nearest] - steps) <= reach, values[places[nearest]], np.nan)
        marks[row, np.searchsorted(steps, own)] = stand_in[places]
    title = TITLES[measure]
    if stand_in.any() and np.array_equal(stand_in, np.isfinite(values)):
        title, marks = f"{TITLES['meanfield_capacity']} (not separable)", np.zeros_like(marks)
    return HeatMap(
        title, step_axis(group), Axis("", names), steps, grid, limits, marks if marks.any() else None
    )
