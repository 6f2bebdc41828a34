"""Which cells make the lines of a chart along one key: layers, time, epochs or one of the user's."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from manicap.measures.declaration import Value
from manicap.report.chart import (
    COLORS,
    MARKERS,
    Chart,
    shades,
)
from manicap.report.lines import Line, line_chart
from manicap.report.view import LABELLING, Group, View, having, split
from manicap.study.grouping import numbered

TRUE_LABELS = "True labels"

_MOST_LINES = 8


def curve_charts(
    view: View, along: str, values: Sequence[Value], *, control: bool = True, focus: pd.Series | None = None
) -> list[Chart]:
    """A panel for each value, and a line for each run or, if there is one run, for each layer or epoch.

    The remaining keys are held where each group is best, or else at the cell `focus`, whose labelling is
    then the only one drawn.
    """
    own = [key for key in view.own_keys if key != along]
    groups = view.groups(own)
    # A run without epochs is a fair line by layer, but no line by epoch.
    groups = [group for group in groups if along == "layer" or group.cells[along].nunique() > 1]
    if focus is not None and len(view.groups([])) > 1 and (own or _across(view, along)):
        groups = [group for group in groups if len(having(group.cells, LABELLING, focus[LABELLING]))]

    def centre(group: Group) -> pd.Series:
        return focus if focus is not None and focus.name in group.cells.index else view.best(group.cells)

    if not own and (across := _across(view, along)):
        sets = [
            (group.name, list(_lines_across(view, group, centre(group), along, across))) for group in groups
        ]
        return [line_chart(view, title, lines, along, across, values, control) for title, lines in sets]

    # Runs are compared labelling by labelling, unless each has only one.
    by_labelling = bool(own) and len(groups) > len(split(view.cells, own))
    apart = along == "step" and len(view.step_units) > 1
    charts: dict[str, list[Line]] = {}
    for group in groups:
        cell = centre(group)
        labelling = view.place(cell, [LABELLING])
        name = view.place(cell, own, " · ") if by_labelling else group.name
        cells = view.through(group.cells, cell, [along])
        line = Line(name or labelling or TRUE_LABELS, cells, group.cells, *style(view, cell, own))
        charts.setdefault(group.name if apart else labelling * by_labelling, []).append(line)
    return [line_chart(view, title, lines, along, "", values, control) for title, lines in charts.items()]


def style(view: View, cell: pd.Series, keys: Sequence[str]) -> tuple[str, str]:
    """The colour and marker of a cell's run or labelling, which are the same in every chart."""
    places = pd.Series(numbered(view.cells, keys or [LABELLING]), view.cells.index)
    if len(keys) == 1 and view.is_ordered(keys[0]):
        places = view.cells[keys[0]].rank(method="dense", na_option="top").astype(int) - 1
        colors: Sequence[str] = shades(places.max() + 1)
    else:
        colors = COLORS
    place = places[cell.name]
    return colors[place % len(colors)], MARKERS[place % len(MARKERS)]


def spread(n: int, most: int, *, keep: int) -> list[int]:
    """At most `most` evenly spaced places out of `n`, among them `keep`."""
    places = np.linspace(0, n - 1, min(n, most)).round().astype(int)
    if keep not in places:
        places[1 + np.abs(places[1:-1] - keep).argmin()] = keep
    return sorted(places.tolist())


def _across(view: View, along: str) -> str:
    """The key that gets a line for each of its values when there is only one run."""
    return next((key for key in ("layer", "epoch") if key != along and view.varies(key)), "")


def _lines_across(view: View, group: Group, centre: pd.Series, along: str, key: str) -> Iterator[Line]:
    cells = view.through(group.cells, centre, [along, key])
    parts = split(cells.sort_values(key, kind="stable") if view.is_ordered(key) else cells, [key])
    if along != "layer":
        parts = [part for part in parts if len(part) > 1] or parts
    levels = [part[key].iloc[0] for part in parts]
    main = levels.index(centre[key]) if centre[key] in levels else len(levels) - 1
    places = spread(len(parts), _MOST_LINES, keep=main)
    if view.observation and len(set(counts := [part["n_observations"].max() for part in parts])) > 1:
        # Of many brain areas, those that were recorded most often have the most to show.
        ranked = sorted(range(len(parts)), key=lambda place: (place != main, -counts[place]))
        places = sorted(ranked[:_MOST_LINES])
    in_order = view.is_ordered(key) or (len(parts) > _MOST_LINES and not view.has_areas)
    for index, (place, color) in enumerate(
        zip(places, shades(len(places)) if in_order else COLORS, strict=False)
    ):
        name, marker = view.level(key, levels[place]) or TRUE_LABELS, MARKERS[index % len(MARKERS)]
        yield Line(name, parts[place], group.cells, color, marker, with_control=place == main)
