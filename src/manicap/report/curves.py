"""Charts of the measured values along one key: layers, time, epochs or one of the user's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from manicap.measures.declaration import Value
from manicap.report.chart import (
    BAR_WIDTH,
    COLORS,
    GREY,
    INK,
    MARKERS,
    Axis,
    Chart,
    Lines,
    Role,
    Series,
    shades,
)
from manicap.report.view import LABELLING, PLACE_KEYS, Group, View, numbers, split, varying
from manicap.report.wording import capitalized, plural, span
from manicap.study.grouping import numbered
from manicap.wording import counted

TRUE_LABELS = "True labels"
CONTROL = "Shuffled labels"
NULL = "95% of permuted labels"
FLOOR = "Floor"

_MOST_LINES = 8
_WIDEST = 2  # times the highest value of a panel


@dataclass(frozen=True)
class _Line:
    """Cells that are drawn as one line in every panel. `whole` is the group that they were taken from."""

    name: str
    cells: pd.DataFrame
    whole: pd.DataFrame
    color: str
    marker: str
    with_control: bool = True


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
        groups = [group for group in groups if group.cells[LABELLING].isin([focus[LABELLING]]).any()]

    def centre(group: Group) -> pd.Series:
        return focus if focus is not None and focus.name in group.cells.index else view.best(group.cells)

    if not own and (across := _across(view, along)):
        sets = [
            (group.name, list(_lines_across(view, group, centre(group), along, across))) for group in groups
        ]
        return [_chart(view, title, lines, along, across, values, control) for title, lines in sets]

    # Runs are compared labelling by labelling, unless each has only one.
    by_labelling = bool(own) and len(groups) > len(split(view.cells, own))
    apart = along == "step" and len(view.step_units) > 1
    charts: dict[str, list[_Line]] = {}
    for group in groups:
        cell = centre(group)
        labelling = view.place(cell, [LABELLING])
        name = view.place(cell, own, " · ") if by_labelling else group.name
        cells = view.through(group.cells, cell, [along])
        line = _Line(name or labelling or TRUE_LABELS, cells, group.cells, *style(view, cell, own))
        charts.setdefault(group.name if apart else labelling * by_labelling, []).append(line)
    return [_chart(view, title, lines, along, "", values, control) for title, lines in charts.items()]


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


def key_axis(view: View, key: str) -> Axis:
    """The axis of a key whose values are numbers."""
    whole = bool(np.ptp(view.cells[key].dropna()) >= 1)
    if key != "step":
        return Axis(capitalized(key), whole=whole)
    if view.step_unit:
        return Axis(f"Time ({view.step_unit})")
    return Axis("Time step", whole=whole) if view.counts_steps else Axis("Time")


def spread(n: int, most: int, *, keep: int) -> list[int]:
    """At most `most` evenly spaced places out of `n`, among them `keep`."""
    places = np.linspace(0, n - 1, min(n, most)).round().astype(int)
    if keep not in places:
        places[1 + np.abs(places[1:-1] - keep).argmin()] = keep
    return sorted(places.tolist())


def _across(view: View, along: str) -> str:
    """The key that gets a line for each of its values when there is only one run."""
    return next((key for key in ("layer", "epoch") if key != along and view.varies(key)), "")


def _lines_across(view: View, group: Group, centre: pd.Series, along: str, key: str) -> Iterator[_Line]:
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
        yield _Line(name, parts[place], group.cells, color, marker, with_control=place == main)


def _chart(
    view: View,
    title: str,
    lines: list[_Line],
    along: str,
    across: str,
    values: Sequence[Value],
    control: bool,
) -> Chart:
    # A figure in a paper loses its caption, so it names the cells itself.
    held = [varying(line.whole, [key for key in PLACE_KEYS if key not in (along, across)]) for line in lines]
    # Each layer has its own nearest step, so the line with the control speaks for those beside it.
    sources = [next(ln for ln in lines if ln.with_control) if across else line for line in lines]
    places = [view.at(view.best(line.cells), keys) for line, keys in zip(sources, held, strict=True)]
    if len(set(places)) == 1:
        title = f"{title} {places[0]}".strip() if title else capitalized(places[0])
        places = [""] * len(lines)
    caption = _caption(view, lines, across, {key for keys in held for key in keys}, control)
    lines = [replace(line, name=_full_name(view, line, at)) for line, at in zip(lines, places, strict=True)]
    if view.is_ordered(along):
        lines = [replace(line, cells=line.cells.sort_values(along)) for line in lines]
    x, positions = _positions(view, lines, along)
    panels = [_panel(view, value, x, along, lines, positions, control) for value in values]
    caption += " Intervals that would dwarf the values are cut off." * any(panel.y.limits for panel in panels)
    return Chart(title, [panel for panel in panels if panel.series], caption)


def _full_name(view: View, line: _Line, place: str) -> str:
    details = [place] * bool(place)
    if view.observation:
        low, high = line.cells["n_observations"].clip(lower=1).agg(["min", "max"])
        details.append(
            counted(low, view.observation) if low == high else f"{span(low, high)} {view.observation}s"
        )
    return f"{line.name} ({', '.join(details)})" if details else line.name


def _is_bars(lines: list[_Line], along: str) -> bool:
    return along == "layer" and all(line.whole["layer"].nunique() <= 1 for line in lines)


def _positions(view: View, lines: list[_Line], along: str) -> tuple[Axis, list[np.ndarray]]:
    if view.is_ordered(along):
        return key_axis(view, along), [numbers(line.cells, along) for line in lines]
    levels = [line.whole[along].fillna("").map(str) for line in lines]
    if _is_bars(lines, along):
        names = [line.name for line in lines] if len(lines) > 1 else [levels[0].iloc[0]]
        return Axis("", names), [np.full(len(line.cells), place) for place, line in enumerate(lines)]
    each = [pd.Index(own.unique()) for own in levels]
    drawn = [own[line.cells.index] for own, line in zip(levels, lines, strict=True)]
    if view.has_areas or along != "layer":
        every = pd.Index(pd.concat(levels).unique())
        axis = Axis(capitalized(along), list(every), every_name=len(every) <= 40)
        return axis, [every.get_indexer(own) for own in drawn]
    longest = max(each, key=len)
    if all((np.diff(longest.get_indexer(own), prepend=-1) > 0).all() for own in each):
        return Axis("Layer", list(longest)), [longest.get_indexer(own) for own in drawn]
    # Different networks share only the order of their layers.
    depths = [own.get_indexer(names) / max(len(own) - 1, 1) for own, names in zip(each, drawn, strict=True)]
    return Axis("Depth (0: first layer, 1: last)"), depths


def _panel(
    view: View,
    value: Value,
    x: Axis,
    along: str,
    lines: list[_Line],
    positions: list[np.ndarray],
    control: bool,
) -> Lines:
    series: list[Series] = []
    baselines: dict[bytes, Series] = {}
    one_control, bars = sum(line.with_control for line in lines) == 1, _is_bars(lines, along)
    loose = not view.is_ordered(along) and not bars and (along != "layer" or view.has_areas)
    for line, places in zip(lines, positions, strict=True):
        if line.cells[value.column].isna().all():
            continue
        shuffled = view.control.loc[line.cells.index]
        has_control = control and line.with_control and bool(shuffled[value.column].notna().any())
        shift = 0.55 * BAR_WIDTH * (bars and has_control)
        series.append(_series(view, line, line.cells, places - shift, value, "points" if loose else "data"))
        if has_control:
            twin = (
                replace(line, name=CONTROL, color=GREY)
                if one_control
                else replace(line, name=f"{line.name}, shuffled")
            )
            series.append(
                _series(view, twin, shuffled, places + shift, value, "points" if loose else "control")
            )
        for baseline in (
            _baselines(view, line, places, value, 0.5 if x.names else 0.1) if line.with_control else ()
        ):
            if baseline.role == "reference" or control:
                baselines[np.r_[baseline.x, baseline.y, baseline.low].tobytes()] = baseline
    series += baselines.values()
    from_zero = bool(value.floor) or bars
    return Lines(value.title, x, Axis(value.unit, None, _limits(series, from_zero), from_zero), series, bars)


def _limits(series: list[Series], from_zero: bool) -> tuple[float, float] | None:
    """None, unless an interval is so wide that showing it whole would flatten every line."""
    means, highs = (
        pd.Series(np.concatenate([[], *(getattr(s, part) for s in series)])) for part in ("y", "high")
    )
    if not highs.max() > _WIDEST * means.max() > 0:
        return None
    margin = 0.4 * (np.ptp(means.dropna()) or means.max())
    return 0 if from_zero else max(0, means.min() - margin), means.max() + margin


def _series(
    view: View, line: _Line, rows: pd.DataFrame, places: np.ndarray, value: Value, role: Role
) -> Series:
    keys = [key for key in PLACE_KEYS if key in view.keys] + varying(line.cells, view.own_keys)
    notes = [view.place(cell, keys) for cell in line.cells[keys].to_dict("records")] or None
    if view.observation and notes:
        counts = line.cells["n_observations"].clip(lower=1)
        notes = [f"{note} ({counted(n, view.observation)})" for note, n in zip(notes, counts, strict=True)]
    banded = bool(view.observation) and role != "points"
    low, high = (numbers(rows, f"{value.column}_{end}") for end in ("low", "high"))
    if banded:
        too_few = numbers(line.cells, "n_observations") < _fewest_for_band(view)
        low, high = np.where(too_few, np.nan, [low, high])
    return Series(
        line.name,
        places,
        numbers(rows, value.column),
        line.color,
        line.marker,
        role,
        low=low,
        high=high,
        banded=banded,
        hollow=view.is_incomplete(rows, value),
        notes=notes,
    )


def _fewest_for_band(view: View) -> int:
    """The band of two observations is so wide that it would bury the lines that have more."""
    return 3 if view.cells["n_observations"].max() > 2 else 2


def _baselines(view: View, line: _Line, places: np.ndarray, value: Value, reach: float) -> Iterator[Series]:
    """The floor, and the band of the permutations, which are those of the first score."""
    cells = line.cells
    if len(cells) == 1:
        cells, places = cells.iloc[[0, 0]], places + np.array([-reach, reach])
    # The floor is that of manifolds of one size. For others the control is the fair baseline.
    floor = np.where(view.is_uneven[cells.index], np.nan, numbers(cells, value.floor))
    if np.isfinite(floor).any():
        yield Series(FLOOR, places, floor, INK, role="reference")
    low, high = numbers(cells, "null_low"), numbers(cells, "null_high")
    if value in view.results.scores[:1] and np.isfinite(low).any():
        yield Series(NULL, places, np.full(len(low), np.nan), GREY, role="band", low=low, high=high)


def _caption(view: View, lines: list[_Line], across: str, held: set[str], control: bool) -> str:
    """Say what the intervals are, and which cells were left out."""
    sentences = []
    if view.observation:
        sentences.append(f"Means over {plural(view.observation)}, with 95% intervals.")
        if min(line.cells["n_observations"].min() for line in lines) < (fewest := _fewest_for_band(view)):
            sentences.append(f"A mean of fewer than {fewest} has no band.")
    elif any(name.endswith("_low") and lines[0].cells[name].notna().any() for name in view.cells):
        sentences.append("Bars and bands are 95% intervals.")
    if "step" in held and view.cells.groupby("layer")["step"].agg(frozenset).nunique() > 1:
        sentences.append("Layers differ in their steps, so each is shown at its nearest.")
    if across and (n_levels := lines[0].whole[across].nunique()) > len(lines):
        sentences.append(f"{len(lines)} of the {n_levels} {plural(across)} are drawn.")
    if across and len(lines) > 1 and control and view.control["control"].notna().any():
        sentences.append(f"The control is that of {next(line.name for line in lines if line.with_control)}.")
    return " ".join(sentences)
