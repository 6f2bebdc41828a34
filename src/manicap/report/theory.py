"""The chart that sets predicted capacity against measured capacity."""

import numpy as np

from manicap.report.chart import COLORS, MARKERS, Axis, Chart, Lines, Series, shades
from manicap.report.curves import spread
from manicap.report.groups import CELL_KEYS, Group
from manicap.report.uncertainty import critical_value

NAMES = {"capacity": "Exact", "meanfield_capacity": "Mean-field", "empirical_capacity": "Empirical"}

_MOST_CURVES = 6


def _comparisons(groups: list[Group]) -> tuple[str, list[str]]:
    """The most direct capacity that was measured, and the estimates that some cell has beside it."""
    truth = "empirical_capacity" if any(group.has("empirical_capacity") for group in groups) else "capacity"
    return truth, [
        estimate
        for estimate in ("capacity", "meanfield_capacity")
        if estimate != truth and any(len(group.cells[[truth, estimate]].dropna()) for group in groups)
    ]


def theory_charts(groups: list[Group]) -> list[Chart]:
    """Each cell's estimates against its measured capacity, and some of the curves that measured it."""
    truth, estimates = _comparisons(groups)
    charts = []
    if estimates:
        sentences = [_distance(groups, truth, estimate) for estimate in estimates]
        if truth == "capacity":
            sentences.append("Add empirical_capacity to the measures to set both against a direct test.")
        charts.append(Chart("", [_agreement(groups, truth, estimates)], " ".join(sentences)))
    caption = "Empirical capacity is the number of manifolds over the dimension at which a curve crosses 0.5."
    return [*charts, Chart("", _separable_fractions(groups), caption)]


def _distance(groups: list[Group], truth: str, estimate: str) -> str:
    ratios = np.concatenate([(group.cells[estimate] / group.cells[truth]).dropna() for group in groups])
    gaps = np.abs(ratios - 1)
    size = (
        f"a median of {np.median(gaps):.1%}, and at most {gaps.max():.1%}"
        if len(gaps) > 1
        else f"{gaps[0]:.1%}"
    )
    return f"{NAMES[estimate]} capacity differs from the {NAMES[truth].lower()} one by {size}."


def _name(group: Group, cell: dict) -> str:
    return " · ".join(filter(None, [group.name, group.place(cell)]))


def _agreement(groups: list[Group], truth: str, estimates: list[str]) -> Lines:
    series = []
    for estimate in estimates:
        x, y, interval, notes = [], [], [], []
        for group in groups:
            cells = group.cells.dropna(subset=[truth, estimate])
            x += cells[truth].tolist()
            y += cells[estimate].tolist()
            interval += (critical_value(group.repeats) * cells[f"{estimate}_se"]).tolist()
            notes += [_name(group, cell) for cell in cells[CELL_KEYS].to_dict("records")]
        style = int(estimate != "capacity")
        look = COLORS[style], MARKERS[style]
        series.append(Series(NAMES[estimate], x, y, *look, "points", np.array(interval), notes=notes))
    top = 1.1 * max(np.max([points.x, points.y]) for points in series)
    series.append(Series("Equality", [0, top], [0, top], "#222222", role="reference"))
    x_axis = Axis(f"{NAMES[truth]} capacity", limits=(0, top))
    y_axis = Axis(f"{NAMES[estimates[0]] if len(estimates) == 1 else 'Predicted'} capacity", limits=(0, top))
    return Lines("Agreement", x_axis, y_axis, series)


def _separable_fractions(groups: list[Group]) -> list[Lines]:
    curves = [
        (
            _name(group, group.cells.loc[cell].to_dict()) or "Measured",
            group.curves[group.curves["cell"] == cell],
        )
        for group in groups
        for cell in group.section("layer").index.intersection(group.curves["cell"].unique())
    ]
    if not curves:
        return []
    places = spread(len(curves), _MOST_CURVES, keep=0)
    series = []
    for place, color in zip(places, shades(len(places)), strict=True):
        name, curve = curves[place]
        _, curve = next(iter(curve.groupby("repeat", dropna=False)))
        curve = curve.sort_values("dimension")
        series.append(
            Series(name, curve["dimension"].to_numpy(), curve["separable_fraction"].to_numpy(), color)
        )
    x = Axis("Dimensions kept", from_zero=True, whole=True)
    return [Lines("Separable dichotomies", x, Axis("Fraction", limits=(-0.03, 1.03)), series)]
