"""The kinds of figure, and `plot`, which draws one with matplotlib."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manicap.errors import InputError, check_choice
from manicap.measures.declaration import Value
from manicap.report.chart import Chart
from manicap.report.confusion import confusion_charts
from manicap.report.curves import curve_charts
from manicap.report.heatmaps import heat_map_charts
from manicap.report.runs import Runs
from manicap.report.theory import theory_charts
from manicap.report.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The kinds that run along a standard key. A key of the user's is a kind under its own name.
ALONG = {"layers": "layer", "steps": "step", "epochs": "epoch"}
_NEEDS = {
    "layers": "a measured cell",
    "heatmap": "several layers and time steps",
    "steps": "several time steps",
    "epochs": "several epochs",
    "confusion": "the geometry of three or more manifolds",
    "theory": "two kinds of capacity in the same cell",
}


def plot(runs: Runs, kind: str | None = None, **options: Any) -> "Figure":
    """A figure for a paper, whose text stays editable when it is saved.

    Parameters
    ----------
    runs : Results or dict of Results
    kind, **options
        As for `charts`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> results = mc.analyze(mc.synthetic.gaussian(5, 8, 60), measures="capacity")
    >>> mc.report.plot(results).axes[0].get_title("left")
    'Capacity'
    """
    from manicap.report.paper import draw  # The page needs no matplotlib, which is slow to import.

    return draw(charts(runs, kind, **options))


def save_figures(runs: Runs, stem: str | Path, *, format: str = "pdf") -> list[Path]:
    """Save every kind of figure that the results allow.

    Parameters
    ----------
    runs : Results or dict of Results
    stem : str or Path
        Each file is called `stem`-KIND.`format`.
    format : str, default "pdf"

    Returns
    -------
    list of Path

    Examples
    --------
    >>> import tempfile
    >>> results = mc.analyze(mc.synthetic.gaussian(5, 8, 60), measures="capacity")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [path.name for path in mc.report.save_figures(results, f"{folder}/noise", format="svg")]
    ['noise-layers.svg']
    """
    from manicap.report.paper import save

    view, paths = View(runs), []
    for kind in fitting_kinds(view):
        if found := build(view, kind, main_values(view), every_epoch=False):
            name = re.sub(r"\W", "_", kind)
            path = Path(f"{stem}-{name}.{format}").expanduser()
            path.parent.mkdir(parents=True, exist_ok=True)
            save(found, path)
            paths.append(path)
    return paths


def charts(
    runs: Runs,
    kind: str | None = None,
    *,
    measures: str | Sequence[str] | None = None,
    control: bool = True,
    **keys: Any,
) -> list[Chart]:
    """What `plot` draws, as plain data.

    Parameters
    ----------
    runs : Results or dict of Results
        The names of a dict become the values of the key `run`.
    kind : str, optional
        "layers", "steps", "epochs" or a key of your own to draw along; or "heatmap", "confusion" or
        "theory". By default, along the first of those keys that varies, but over time for sessions.
    measures : str or sequence of str, optional
        The table's columns to give a panel each. By default, the headline and the geometry that explains it.
    control : bool, default True
        Whether to draw the shuffled control and the band of any permutations.
    **keys
        Keep only the cells whose key has this value, or one of these values, as in `layer="IT"`.

    Returns
    -------
    list of Chart

    Examples
    --------
    >>> layers = {name: mc.synthetic.gaussian(5, 8, 60) for name in ("V1", "V4", "IT")}
    >>> (chart,) = mc.report.charts(mc.analyze(layers, measures="capacity"), layer=["V4", "IT"])
    >>> chart.panels[0].x.names
    ['V4', 'IT']
    """
    view = View(runs, **keys)
    kind = check_choice("kind of figure", kind or default_kind(view), [*_NEEDS, *view.own_keys])
    values = _named_values(view, measures) if measures else main_values(view)
    found = build(view, kind, values, control=control, every_epoch=keys.get("epoch") is not None)
    if not found:
        needs = _NEEDS.get(kind, f"cells that differ in {kind} alone")
        raise InputError(f"The {kind!r} figure needs {needs}, which these results do not have.")
    return found


def build(
    view: View, kind: str, values: Sequence[Value], *, control: bool = True, every_epoch: bool = True
) -> list[Chart]:
    """The charts of one kind; none if the results do not have what it needs."""
    if kind == "theory":
        found = theory_charts(view)
    elif kind == "confusion":
        found = confusion_charts(view)
    elif kind == "heatmap":
        found = heat_map_charts(view, values, every_epoch=every_epoch)
    else:
        found = curve_charts(view, ALONG.get(kind, kind), values, control=control)
    return [chart for chart in found if chart.panels]


def default_kind(view: View) -> str:
    kinds = ["steps"] * view.has_areas + _along_kinds(view)
    return next((kind for kind in kinds if view.varies(ALONG.get(kind, kind))), "layers")


def fitting_kinds(view: View) -> list[str]:
    """The kinds worth trying, in the page's order. One layer's steps or epochs make no figure by layer."""
    by_layer = view.varies("layer") or default_kind(view) == "layers"
    return [
        *(kind for kind in _along_kinds(view) if kind != "layers" or by_layer),
        "heatmap",
        "confusion",
        "theory",
    ]


def _along_kinds(view: View) -> list[str]:
    """A key whose values are names, such as the run, gets lines of its own rather than an axis."""
    return [*ALONG, *filter(view.is_ordered, view.own_keys)]


def drawable(view: View) -> list[Value]:
    return [value for value in view.values if value.role != "detail"]


def main_values(view: View) -> list[Value]:
    """The headline and the geometry that explains it or, without geometry, whatever was measured."""
    if view.headline and view.explained:
        return [view.headline, *view.explaining(view.explained)]
    return drawable(view)


def _named_values(view: View, measures: str | Sequence[str]) -> list[Value]:
    names = [name.strip() for name in measures.split(",")] if isinstance(measures, str) else list(measures)
    present = {value.column: value for value in view.values}
    if absent := [name for name in names if name not in present]:
        raise InputError(
            f"These results have no {absent[0]!r} to draw. They have: {', '.join(present) or 'none'}."
        )
    return [present[name] for name in names]
