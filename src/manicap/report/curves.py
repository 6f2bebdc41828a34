"""Charts of the measures along layers, time steps or epochs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import pandas as pd

from manicap.report.chart import BAR_WIDTH, COLORS, GREY, MARKERS, Axis, Chart, Lines, Series, shades
from manicap.report.groups import CAPACITIES, CELL_KEYS, TITLES, Group
from manicap.report.uncertainty import critical_value

CONTROL = "Shuffled labels"
FLOOR = "Floor, 2/M"

_MOST_SHADES = 8


@dataclass
class _Line:
    """Cells that are drawn as one line in every panel."""

    name: str
    group: Group
    cells: pd.DataFrame
    color: str
    marker: str = MARKERS[0]
    with_control: bool = True


def curve_charts(groups: list[Group], along: str, measures: Sequence[str], *, control: bool) -> list[Chart]:
    """A panel a measure. One run gets a line for each epoch or layer; otherwise each group is one line."""
    several_runs = len({group.run for group in groups}) > 1
    # A run without epochs is a fair line by layer, but no line by epoch.
    groups = [group for group in groups if along == "layer" or group.varies(along)]
    others = {"layer": ["epoch"], "step": ["layer", "epoch"], "epoch": ["layer"]}[along]
    shaded = next((key for key in others if any(group.varies(key) for group in groups)), None)
    if shaded and not several_runs:
        return [
            _chart(group.name, _shaded_lines(group, along, shaded), along, shaded, measures, control)
            for group in groups
        ]
    # Runs are compared labelling by labelling, unless each has only one.
    split = several_runs and len(groups) > len({group.run for group in groups})
    styles = _styles([group.run if split else group.name for group in groups])
    lines: dict[tuple[str, str | None], list[_Line]] = {}
    for group in groups:
        name = group.run if split else group.name
        line = _Line(name or group.labelling or "True labels", group, group.section(along), *styles[name])
        lines.setdefault((group.labelling * split, group.step_unit if along == "step" else None), []).append(
            line
        )
    return [_chart(title, drawn, along, None, measures, control) for (title, _), drawn in lines.items()]


def readings(cells: pd.DataFrame, measure: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, standard errors, and where mean-field capacity stands in because there is no exact one."""
    values, errors = cells[measure].to_numpy(), cells[f"{measure}_se"].to_numpy()
    meanfield = cells["meanfield_capacity"].to_numpy()
    stand_in = cells["inseparable"].to_numpy() & np.isfinite(meanfield) & (measure == "capacity")
    errors = np.where(stand_in, cells["meanfield_capacity_se"].to_numpy(), errors)
    return np.where(stand_in, meanfield, values), errors, stand_in


def step_axis(group: Group) -> Axis:
    return Axis(f"Time ({group.step_unit})") if group.step_unit else Axis("Time step", whole=True)


def spread(n: int, most: int, *, keep: int) -> list[int]:
    """At most `most` evenly spaced places out of `n`, among them `keep`."""
    places = np.linspace(0, n - 1, min(n, most)).round().astype(int)
    if keep not in places:
        places[1 + np.abs(places[1:-1] - keep).argmin()] = keep
    return sorted(places.tolist())


def _styles(names: list[str]) -> dict[str, tuple[str, str]]:
    unique = list(dict.fromkeys(names))
    return dict(zip(unique, zip(cycle(COLORS), cycle(MARKERS)), strict=False))


def _shaded_lines(group: Group, along: str, key: str) -> list[_Line]:
    parts = list(group.section(along, key).groupby(key, sort=False, dropna=False))
    if along != "layer":
        parts = [(level, cells) for level, cells in parts if len(cells) > 1] or parts
    levels = [level for level, _ in parts]
    focus = levels.index(group.peak[key]) if group.peak[key] in levels else len(levels) - 1
    places = spread(len(parts), _MOST_SHADES, keep=focus)
    return [
        _Line(
            group.level(key, levels[place]) or "True labels",
            group,
            parts[place][1],
            color,
            with_control=place == focus,
        )
        for place, color in zip(places, shades(len(places)), strict=True)
    ]


def _chart(
    title: str, lines: list[_Line], along: str, shaded: str | None, measures: Sequence[str], control: bool
) -> Chart:
    # A figure in a paper loses its caption, so it names the cells itself.
    held = [line.group.place(line.group.focus, _held(line.group, along, shaded)) for line in lines]
    if len(set(held)) == 1:
        if held[0]:
            title = f"{title} at {held[0]}" if title else f"At {held[0]}"
    else:
        lines = [
            replace(line, name=f"{line.name} ({at})") if at else line
            for line, at in zip(lines, held, strict=True)
        ]
    x, positions = _positions(lines, along)
    panels = [_panel(measure, x, lines, positions, control) for measure in measures]
    return Chart(title, [panel for panel in panels if panel.series], _caption(lines, along, shaded))


def _held(group: Group, along: str, shaded: str | None) -> list[str]:
    return [key for key in CELL_KEYS if key not in (along, shaded) and group.varies(key)]


def _positions(lines: list[_Line], along: str) -> tuple[Axis, list[np.ndarray]]:
    if along != "layer":
        axis = step_axis(lines[0].group) if along == "step" else Axis("Epoch", whole=True)
        return axis, [line.cells[along].to_numpy() for line in lines]
    if all(len(line.group.layers) == 1 for line in lines):
        names = [line.name for line in lines]
        names = lines[0].group.layers if len(lines) == 1 else names
        return Axis("", names), [np.array([place]) for place in range(len(lines))]
    names = max((line.group.layers for line in lines), key=len)
    positions = [pd.Index(names).get_indexer(line.cells["layer"]) for line in lines]
    if all((np.diff(places, prepend=-1) > 0).all() for places in positions):
        return Axis("Layer", names), positions
    # Different networks share only the order of their layers.
    positions = [line.cells["depth"].to_numpy() / max(len(line.group.layers) - 1, 1) for line in lines]
    return Axis("Depth (0: first layer, 1: last)"), positions


def _panel(measure: str, x: Axis, lines: list[_Line], positions: list[np.ndarray], control: bool) -> Lines:
    series: list[Series] = []
    floors: dict[bytes, Series] = {}
    one_control = sum(line.with_control for line in lines) == 1
    bars = bool(x.names) and all(len(line.group.layers) == 1 for line in lines)
    for line, places in zip(lines, positions, strict=True):
        drawn = _series(line, line.cells, places, measure)
        if not np.isfinite(drawn.y).any():
            continue
        series.append(drawn)
        if control and line.with_control:
            twin = _series(line, line.group.control.loc[line.cells.index], places, measure)
            twin.name = CONTROL if one_control else f"{line.name}, shuffled"
            twin.role, twin.color = "control", GREY if one_control else line.color
            if np.isfinite(twin.y).any():
                series.append(twin)
                if bars:
                    drawn.x, twin.x = places - 0.55 * BAR_WIDTH, places + 0.55 * BAR_WIDTH
        floor = line.cells["lower_bound"].to_numpy()
        known = np.isfinite(floor)
        if measure in CAPACITIES and known.any():
            ends, floor = places[known], floor[known]
            if len(ends) == 1:
                ends, floor = ends + np.array([-0.5, 0.5]) * (1 if x.names else 0.1), floor.repeat(2)
            floors[ends.tobytes() + floor.tobytes()] = Series(FLOOR, ends, floor, "#222222", role="reference")
    data = [drawn for drawn in series if drawn.role == "data"]
    only_meanfield = all(np.all(drawn.stand_in == np.isfinite(drawn.y)) for drawn in data)
    y = Axis("Manifolds per feature" * (measure in CAPACITIES), from_zero=measure in CAPACITIES or bars)
    return Lines(
        TITLES["meanfield_capacity" if only_meanfield else measure], x, y, [*series, *floors.values()], bars
    )


def _series(line: _Line, cells: pd.DataFrame, places: np.ndarray, measure: str) -> Series:
    values, errors, stand_in = readings(cells, measure)
    keys = zip(*(cells[key].tolist() for key in CELL_KEYS), strict=True)
    return Series(
        line.name,
        places,
        values,
        line.color,
        line.marker,
        interval=critical_value(line.group.repeats) * errors if np.isfinite(errors).any() else None,
        stand_in=stand_in if stand_in.any() else None,
        notes=[line.group.place(dict(zip(CELL_KEYS, key, strict=True))) for key in keys],
        ceiling=1 if measure in ("center_correlation", "probe_accuracy") else np.inf,
    )


def _caption(lines: list[_Line], along: str, shaded: str | None) -> str:
    """Say which cells were left out, and why these were kept."""
    reasons = {
        "layer": "The layer shown is that of the peak.",
        "step": "Each layer is shown at its step nearest to the peak.",
        "epoch": "The epoch shown is the last.",
    }
    group = lines[0].group
    sentences = list({reasons[key]: None for line in lines for key in _held(line.group, along, shaded)})
    if shaded and (n_levels := group.cells[shaded].nunique()) > len(lines):
        sentences.append(f"{len(lines)} of the {n_levels} {shaded}s are drawn.")
    if shaded and len(lines) > 1 and group.control[list(TITLES)].notna().any(axis=None):
        sentences.append(f"The control is that of {next(line.name for line in lines if line.with_control)}.")
    return " ".join(sentences)
