"""The charts that set predicted capacity against measured capacity."""

import numpy as np

from manicap.measures.declaration import Value
from manicap.report.chart import INK, Axis, Chart, Lines, Series, shades
from manicap.report.curves import TRUE_LABELS, spread, style
from manicap.report.view import LABELLING, PLACE_KEYS, View, numbers, split
from manicap.report.wording import in_sentence

_MOST_CURVES = 6


def theory_charts(view: View) -> list[Chart]:
    """Each cell's estimates against its most direct measurement, and some of the curves behind that."""
    return [*_agreement(view), *_separable_fractions(view)]


def _agreement(view: View) -> list[Chart]:
    # Values with one floor and unit estimate the same thing, and measures run from theory to experiment.
    scores = [value for value in view.values if value.floor and value.role == "score"]
    if not scores:
        return []
    truth = [value for value in scores if value.unit == scores[0].unit][-1]
    estimates = [
        value
        for value in view.values
        if value != truth and value.floor and value.unit == truth.unit
        if len(view.cells[[truth.column, value.column]].dropna())
    ]
    caption = " ".join(_distance(view, truth, estimate) for estimate in estimates)
    return [Chart("", [_panel(view, truth, estimate) for estimate in estimates], caption)]


def _distance(view: View, truth: Value, estimate: Value) -> str:
    gaps = (view.cells[estimate.column] / view.cells[truth.column] - 1).dropna().abs()
    typical = f", with a median gap of {gaps.median():.1%}" * (len(gaps) > 1)
    return f"{estimate.title} lies within {gaps.max():.1%} of {in_sentence(truth.title)}{typical}."


def _panel(view: View, truth: Value, estimate: Value) -> Lines:
    series = []
    for group in view.groups():
        cells = group.cells.dropna(subset=[truth.column, estimate.column])
        if len(cells):
            series.append(
                Series(
                    group.name or view.place(cells.iloc[0], [LABELLING]) or TRUE_LABELS,
                    numbers(cells, truth.column),
                    numbers(cells, estimate.column),
                    *style(view, cells.iloc[0], view.own_keys),
                    "points",
                    hollow=view.is_incomplete(cells, truth) | view.is_incomplete(cells, estimate),
                    notes=[view.place(cell, PLACE_KEYS) for cell in cells[PLACE_KEYS].to_dict("records")],
                )
            )
    top = 1.1 * max(np.max([points.x, points.y]) for points in series)
    series.append(Series("Equality", [0, top], [0, top], INK, role="reference"))
    x, y = (Axis(value.title, limits=(0, top)) for value in (truth, estimate))
    return Lines(f"{estimate.title} against {in_sentence(truth.title)}", x, y, series)


def _separable_fractions(view: View) -> list[Chart]:
    """The curves of empirical capacity through the layers of each group, from the first sample of each."""
    rows = view.results.tables.get("curves")
    if rows is None or rows.empty:
        return []
    owners, charts = view.owners("curves"), []
    for group in view.groups():
        cells = view.through(group.cells, view.best(group.cells), ["layer"])
        if (cells := cells[cells.index.isin(owners)]).empty:
            continue
        places, series = spread(len(cells), _MOST_CURVES, keep=0), []
        for place, color in zip(places, shades(len(places)), strict=True):
            cell = cells.iloc[place]
            samples = [name for name in ("repeat", *view.results.observations) if name in rows]
            curve = split(rows[owners == cell.name], samples)[0].sort_values("dimension")
            name = view.place(cell, PLACE_KEYS) or "Measured"
            series.append(
                Series(name, numbers(curve, "dimension"), numbers(curve, "separable_fraction"), color)
            )
        x, y = Axis("Dimensions kept", from_zero=True, whole=True), Axis("Fraction", limits=(-0.03, 1.03))
        caption = (
            "Empirical capacity is the number of manifolds over the dimension at which a curve crosses 0.5."
        )
        charts.append(Chart(group.name, [Lines("Separable splits", x, y, series)], caption))
    return charts
