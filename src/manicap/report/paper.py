"""Draw charts with matplotlib, at the width of a journal's page."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from manicap.disk import write_atomically
from manicap.report.chart import BAR_WIDTH, STAND_IN, Axis, Chart, HeatMap, Lines, Series

_WIDTH = 7.0
_MARKERS = {
    "circle": "o",
    "square": "s",
    "triangle-up": "^",
    "triangle-down": "v",
    "cross": "P",
    "diamond": "D",
}
_DASHES = {"data": "-", "control": (0, (4, 2)), "reference": (0, (1, 1.6)), "points": "none"}


class PaperFigure(Figure):
    """A figure whose files keep their text editable, without the Type 3 fonts that journals refuse."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}):
            super().savefig(*arguments, **options)


def draw(charts: Sequence[Chart]) -> Figure:
    """One figure with the charts below one another, or side by side if each is a single panel."""
    single = all(len(chart.panels) == 1 for chart in charts)
    n_columns = _columns(len(charts)) if single else 1
    rows = [charts[start : start + n_columns] for start in range(0, len(charts), n_columns)]
    width = 0.6 * _WIDTH if single and len(charts) == 1 else _WIDTH
    heights = [max(_height(chart, width / n_columns) for chart in row) for row in rows]
    figure = plt.figure(figsize=(width, sum(heights)), dpi=130, layout="constrained", FigureClass=PaperFigure)
    places = figure.add_gridspec(len(rows), n_columns, height_ratios=heights)
    for index, chart in enumerate(charts):
        _draw_chart(figure.add_subfigure(places[divmod(index, n_columns)]), chart, width / n_columns)
    return figure


def save(charts: Sequence[Chart], *paths: Path) -> None:
    """Draw the charts as one figure, and write it in the format of each path."""
    figure = draw(charts)
    for path in paths:
        figure.savefig(content := BytesIO(), format=path.suffix[1:], dpi=300)
        write_atomically(path, content.getvalue())
    plt.close(figure)


def draw_panel(axes: Axes, panel: Lines | HeatMap) -> None:
    """Draw one panel on axes of your own."""
    if isinstance(panel, HeatMap):
        _draw_heat_map(axes, panel)
    else:
        for series in panel.series:
            _draw_series(axes, series)
            if panel.bars and series.role != "reference":
                alpha = 0.5 if series.role == "data" else 0.2
                axes.bar(series.x, series.y, BAR_WIDTH, color=series.color, alpha=alpha)
        axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(_text(panel.title), loc="left", fontsize=9, fontweight="bold")
    axes.set_xlabel(_text(panel.x.title), fontsize=8)
    axes.set_ylabel(_text(panel.y.title), fontsize=8)
    axes.tick_params(labelsize=7, length=2.5, width=0.6)
    axes.spines[:].set_linewidth(0.6)
    _set_axis(axes, "x", panel.x)
    _set_axis(axes, "y", panel.y)


def _columns(n_panels: int) -> int:
    return n_panels if n_panels <= 3 else 2


def _panel_columns(chart: Chart) -> int:
    slim = all(isinstance(panel, Lines) and panel.bars and len(panel.x.ticks) == 1 for panel in chart.panels)
    return min(len(chart.panels), 4) if slim else _columns(len(chart.panels))


def _legend_columns(chart: Chart, width: float) -> int:
    inches = [0.5 + 0.058 * len(series.name) for series in chart.legend]
    return max(1, len(inches) if sum(inches) <= width else int(width / max(inches)))


def _height(chart: Chart, width: float) -> float:
    """Inches, with room for slanted labels, the title and the legend."""
    slant = max(0.04 * max(map(len, panel.x.labels)) if panel.x.slanted else 0 for panel in chart.panels)
    n_rows = -(-len(chart.panels) // _panel_columns(chart))
    n_lines = -(-len(chart.legend) // _legend_columns(chart, width))
    return n_rows * (2.2 + slant) + 0.25 * bool(chart.title) + 0.2 * n_lines


def _draw_chart(figure: SubFigure, chart: Chart, width: float) -> None:
    n_columns = _panel_columns(chart)
    places = figure.add_gridspec(-(-len(chart.panels) // n_columns), n_columns)
    for index, panel in enumerate(chart.panels):
        draw_panel(figure.add_subplot(places[divmod(index, n_columns)]), panel)
    if chart.title:
        figure.suptitle(_text(chart.title), fontsize=10, color="#444444")
    if chart.legend:
        legend = figure.legend(
            [Line2D([], [], **_style(series)) for series in chart.legend],
            ["" for _ in chart.legend],
            loc="outside lower center",
            ncols=_legend_columns(chart, width),
            fontsize=7.5,
            frameon=False,
        )
        # Named afterwards, since some versions of matplotlib drop a name that starts with an underscore.
        for text, series in zip(legend.get_texts(), chart.legend, strict=True):
            text.set_text(_text(series.name))


def _style(series: Series) -> dict[str, Any]:
    size = 3 if series.role == "control" else 4
    width = 1.4 if series.role == "data" else 1.0
    return {
        "color": series.color,
        "linestyle": _DASHES[series.role],
        "linewidth": width,
        "marker": "none" if series.role == "reference" else _MARKERS[series.marker],
        # On a long line, a marker shows only where it has no neighbours.
        "markersize": (2 if series.role == "points" else width / 2) if series.dense else size,
        "markeredgewidth": 0.7,
        "markerfacecolor": "white" if series.name == STAND_IN else series.color,
        "zorder": 3 if series.role in ("data", "points") else 2,
    }


def _draw_series(axes: Axes, series: Series) -> None:
    x, y = np.asarray(series.x, dtype=float), np.asarray(series.y, dtype=float)
    axes.plot(x, y, label=_text(series.name), **_style(series))
    if series.arms is not None:
        below, above = series.arms
        if series.dense:
            axes.fill_between(x, y - below, y + above, color=series.color, alpha=0.2, linewidth=0)
        else:
            axes.errorbar(x, y, series.arms, fmt="none", color=series.color, elinewidth=0.8, zorder=2)
    if series.stand_in is not None:
        marked = np.asarray(series.stand_in, dtype=bool)
        size = 2.5 if series.dense else 4.5
        axes.plot(x[marked], y[marked], "D", color=series.color, mfc="white", mew=0.8, ms=size, zorder=4)


def _draw_heat_map(axes: Axes, panel: HeatMap) -> None:
    rows = np.arange(len(panel.values) + 1) - 0.5
    low, high = panel.limits
    # As an image, since PDF viewers draw hairlines between vector cells.
    mesh = axes.pcolormesh(
        panel.edges, rows, panel.values, cmap="viridis", vmin=low, vmax=high, rasterized=True
    )
    bar = axes.figure.colorbar(mesh, ax=axes, pad=0.02, aspect=25)
    bar.ax.tick_params(labelsize=7, length=2.5, width=0.6)
    bar.ax.spines[:].set_visible(False)
    if panel.stand_in is not None:
        row, column = np.nonzero(panel.stand_in)
        size = np.clip(80 / max(panel.values.shape), 1.5, 4)
        axes.plot(panel.steps[column], row, "D", color="black", mfc="white", mew=0.3, ms=size)


def _set_axis(axes: Axes, which: str, axis: Axis) -> None:
    drawn = getattr(axes, f"{which}axis")
    if axis.names:
        slant = (
            {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
            if axis.slanted and which == "x"
            else {}
        )
        drawn.set_ticks(axis.ticks, [_text(label) for label in axis.labels], **slant)
    elif axis.whole:
        drawn.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if axis.limits:
        axes.set(**{f"{which}lim": axis.limits})
    elif axis.from_zero:
        axes.set(**{f"{which}lim": (0, 1.06 * drawn.get_data_interval()[1] or 1)})


def _text(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")
