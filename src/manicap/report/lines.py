"""Lines of cells as a chart: their axes, intervals, controls and baselines, and a caption."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from manicap.measures.declaration import Value
from manicap.report.chart import (
    BAR_WIDTH,
    GREY,
    INK,
    Axis,
    Chart,
    Lines,
    Role,
    Series,
)
from manicap.report.view import PLACE_KEYS, View, numbers, varying
from manicap.report.wording import capitalized, plural, span
from manicap.wording import counted

CONTROL = "Shuffled labels"
NULL = "95% of permuted labels"
FLOOR = "Floor"

_WIDEST = 2  # times the highest value of a panel


@dataclass(frozen=True)
class Line:
    """Cells that are drawn as one line in every panel. `whole` is the group that they were taken from."""

    name: str
    cells: pd.DataFrame
    whole: pd.DataFrame
    color: str
    marker: str
    with_control: bool = True


def key_axis(view: View, key: str) -> Axis:
    """The axis of a key whose values are numbers."""
    whole = bool(np.ptp(view.cells[key].dropna()) >= 1)
    if key != "step":
        return Axis(capitalized(key), whole=whole)
    if view.step_unit:
        return Axis(f"Time ({view.step_unit})")
    return Axis("Time step", whole=whole) if view.counts_steps else Axis("Time")


def line_chart(
    view: View,
    title: str,
    lines: list[Line],
    along: str,
    across: str,
    values: Sequence[Value],
    control: bool,
) -> Chart:
    """A panel for each value. `across` is the key that tells the lines apart within one group, if any."""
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


def _full_name(view: View, line: Line, place: str) -> str:
    details = [place] * bool(place)
    if (counts := _observed(line.cells)).any():
        low, high = int(counts[counts > 0].min()), int(counts.max())
        details.append(
            counted(low, view.observation) if low == high else f"{span(low, high)} {view.observation}s"
        )
    return f"{line.name} ({', '.join(details)})" if details else line.name


def _is_bars(lines: list[Line], along: str) -> bool:
    return along == "layer" and all(line.whole["layer"].nunique() <= 1 for line in lines)


def _positions(view: View, lines: list[Line], along: str) -> tuple[Axis, list[np.ndarray]]:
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
    lines: list[Line],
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
    view: View, line: Line, rows: pd.DataFrame, places: np.ndarray, value: Value, role: Role
) -> Series:
    keys = [key for key in PLACE_KEYS if key in view.keys] + varying(line.cells, view.own_keys)
    notes = [view.place(cell, keys) for cell in line.cells[keys].to_dict("records")] or None
    if (counts := _observed(line.cells)).all() and notes:
        notes = [f"{note} ({counted(n, view.observation)})" for note, n in zip(notes, counts, strict=True)]
    banded = bool(view.observation) and role != "points"
    low, high = (numbers(rows, f"{value.column}_{end}") for end in ("low", "high"))
    if banded:
        too_few = _too_few(view, line)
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


def _observed(cells: pd.DataFrame) -> np.ndarray:
    """How many observations each cell is the mean of, or 0 if it is no such mean."""
    return np.nan_to_num(numbers(cells, "n_observations")).astype(int)


def _too_few(view: View, line: Line) -> np.ndarray:
    return np.isin(_observed(line.cells), range(1, _fewest_for_band(view)))


def _fewest_for_band(view: View) -> int:
    """The band of two observations is so wide that it would bury the lines that have more."""
    return 3 if view.cells["n_observations"].max() > 2 else 2


def _baselines(view: View, line: Line, places: np.ndarray, value: Value, reach: float) -> Iterator[Series]:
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


def _caption(view: View, lines: list[Line], across: str, held: set[str], control: bool) -> str:
    """Say what the intervals are, and which cells were left out."""
    sentences = []
    if view.observation:
        sentences.append(f"Means over {plural(view.observation)}, with 95% intervals.")
        if any(_too_few(view, line).any() for line in lines):
            sentences.append(f"A mean of fewer than {_fewest_for_band(view)} has no band.")
    elif any(name.endswith("_low") and lines[0].cells[name].notna().any() for name in view.cells):
        sentences.append("Bars and bands are 95% intervals.")
    if "step" in held and view.cells.groupby("layer")["step"].agg(frozenset).nunique() > 1:
        sentences.append("Layers differ in their steps, so each is shown at its nearest.")
    if across and (n_levels := lines[0].whole[across].nunique()) > len(lines):
        sentences.append(f"{len(lines)} of the {n_levels} {plural(across)} are drawn.")
    if across and len(lines) > 1 and control and view.control["control"].notna().any():
        sentences.append(f"The control is that of {next(line.name for line in lines if line.with_control)}.")
    return " ".join(sentences)
