"""Draw charts with matplotlib, at the width of a journal's page."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from manicap.disk import write_atomically
from manicap.report.chart import INK, Axis, Chart, HeatMap, Lines, Series
from manicap.report.wording import plain_number

_WIDTH = 7.0
_MARKERS = {
    "circle": "o",
    "square": "s",
    "triangle-up": "^",
    "triangle-down": "v",
    "cross": "P",
    "diamond": "D",
}


class PaperFigure(Figure):
    """A figure whose files keep their text editable, without the Type 3 fonts that journals refuse."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}):
            super().savefig(*arguments, **options)


def draw(charts: Sequence[Chart]) -> Figure:
    """One matplotlib figure of some charts: below one another, or side by side if each is a single panel.

    Parameters
    ----------
    charts : sequence of Chart

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> results = mc.analyze(mc.synthetic.gaussian(5, 8, 60), measures="capacity")
    >>> len(mc.report.draw(mc.report.charts(results)).axes)
    1
    """
    single = all(len(chart.panels) == 1 and not _is_matrix(chart) for chart in charts)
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
    """Draw one panel on axes of your own.

    Parameters
    ----------
    axes : matplotlib.axes.Axes
    panel : Lines or HeatMap

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> results = mc.analyze(mc.synthetic.gaussian(5, 8, 60), measures="capacity")
    >>> mc.report.draw_panel(Figure().add_subplot(), mc.report.charts(results)[0].panels[0])
    """
    if isinstance(panel, HeatMap):
        _draw_heat_map(axes, panel)
    else:
        for series in panel.series:
            _draw_series(axes, series)
            if panel.bars and (opacity := series.look.bar_opacity):
                axes.bar(series.x, series.y, panel.bar_width, color=series.color, alpha=opacity)
        axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(_text(panel.title), loc="left", fontsize=9, fontweight="bold")
    axes.set_xlabel(_text(panel.x.title), fontsize=8)
    axes.set_ylabel(_text(panel.y.title), fontsize=8)
    axes.tick_params(labelsize=7, length=2.5, width=0.6)
    axes.spines[:].set_linewidth(0.6)
    _set_axis(axes, "x", panel.x)
    _set_axis(axes, "y", panel.y)


def _is_matrix(chart: Chart) -> bool:
    """Whether it has so many names along both axes that it needs the page's whole width."""
    return chart.panels[0].x.slant == 90 and isinstance(chart.panels[0], HeatMap)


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
    slant = max(0.04 * max(map(len, panel.x.labels)) if panel.x.slant else 0 for panel in chart.panels)
    n_rows = -(-len(chart.panels) // _panel_columns(chart))
    n_lines = -(-len(chart.legend) // _legend_columns(chart, width))
    names = max(0.6 + 0.1 * len(panel.y.ticks) for panel in chart.panels)
    height = 0.82 * width if _is_matrix(chart) else max(2.2, names)
    return n_rows * (height + slant) + 0.25 * bool(chart.title) + 0.2 * n_lines


def _draw_chart(figure: SubFigure, chart: Chart, width: float) -> None:
    n_columns = _panel_columns(chart)
    places = figure.add_gridspec(-(-len(chart.panels) // n_columns), n_columns)
    for index, panel in enumerate(chart.panels):
        draw_panel(figure.add_subplot(places[divmod(index, n_columns)]), panel)
    if chart.title:
        figure.suptitle(_text(chart.title), fontsize=10, color="#444444")
    if chart.legend:
        legend = figure.legend(
            [_legend_entry(series) for series in chart.legend],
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
    look = series.look
    return {
        "color": series.color,
        "linestyle": (0, look.dashes) if look.line_width else "none",
        "linewidth": look.line_width,
        "marker": _MARKERS[series.marker] if look.marker_size else "none",
        "markersize": look.marker_size,
        "markeredgewidth": 0.7,
        "zorder": 2 + look.on_top,
    }


def _legend_entry(series: Series) -> Line2D | Patch:
    if not (series.look.line_width or series.look.marker_size):
        return Patch(color=series.color, alpha=series.look.band_opacity, linewidth=0)
    return Line2D(
        [], [], **_style(series), markerfacecolor="white" if np.any(series.hollow) else series.color
    )


def _draw_series(axes: Axes, series: Series) -> None:
    x, y, low, high, hollow = map(np.asarray, (series.x, series.y, series.low, series.high, series.hollow))
    style = _style(series)
    axes.plot(x, y, label=_text(series.name), markevery=series.markers, **style)
    if hollow.any():
        style.update(linestyle="none", markerfacecolor="white")
        axes.plot(x[hollow], y[hollow], **style)
    for start, stop in series.bands:
        part = slice(start, stop)
        axes.fill_between(
            x[part], low[part], high[part], color=series.color, alpha=series.look.band_opacity, lw=0
        )
    if places := series.whiskers:
        axes.vlines(x[places], low[places], high[places], color=series.color, linewidth=0.8, zorder=2)


def _draw_heat_map(axes: Axes, panel: HeatMap) -> None:
    rows = np.arange(len(panel.values) + 1) - 0.5
    low, high = panel.limits
    colors = LinearSegmentedColormap.from_list("", panel.colors)
    # As an image, since PDF viewers draw hairlines between vector cells.
    mesh = axes.pcolormesh(panel.edges, rows, panel.values, cmap=colors, vmin=low, vmax=high, rasterized=True)
    bar = axes.figure.colorbar(mesh, ax=axes, pad=0.02, aspect=25)
    bar.ax.tick_params(labelsize=7, length=2.5, width=0.6)
    bar.ax.spines[:].set_visible(False)
    x, y, size = panel.marks
    axes.plot(x, y, "o", color=INK, markerfacecolor="white", markeredgewidth=0.5, markersize=size)


def _set_axis(axes: Axes, which: str, axis: Axis) -> None:
    drawn = getattr(axes, f"{which}axis")
    if axis.names:
        slant = {"rotation": axis.slant, "ha": "right", "rotation_mode": "anchor"}
        slant |= {"va": "center"} if axis.slant == 90 else {}
        labels = [_text(label) for label in axis.labels]
        drawn.set_ticks(axis.ticks, labels, **slant if axis.slant and which == "x" else {})
    elif axis.whole:
        drawn.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        drawn.set_major_formatter(FuncFormatter(lambda tick, _: plain_number(round(tick, 9))))
    if axis.limits:
        axes.set(**{f"{which}lim": axis.limits})
    elif axis.from_zero:
        axes.set(**{f"{which}lim": (0, 1.06 * drawn.get_data_interval()[1] or 1)})


def _text(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")
