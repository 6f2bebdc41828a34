"""The kinds of figure, and `plot`, which draws one with matplotlib."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manicap.errors import InputError, check_choice
from manicap.report.chart import Chart
from manicap.report.curves import curve_charts
from manicap.report.groups import CAPACITIES, CELL_KEYS, GEOMETRY, TITLES, Group, Runs, gather
from manicap.report.heatmaps import heat_map_charts
from manicap.report.theory import theory_charts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each kind, and what it needs.
KINDS = {
    "layers": "a measured cell",
    "heatmap": "several layers and time steps",
    "steps": "several time steps",
    "epochs": "several epochs",
    "theory": "two kinds of capacity in the same cell",
}


def plot(runs: Runs, kind: str | None = None, **options: Any) -> "Figure":
    """A matplotlib figure of one run, or of several in a dict by name. `charts` lists the options."""
    from manicap.report.paper import draw  # The page needs no matplotlib, which is slow to import.

    return draw(charts(runs, kind, **options))


def save_figures(runs: Runs, stem: str | Path, *, format: str = "pdf") -> list[Path]:
    """Save every kind of figure that the results allow, as `stem`-KIND.`format`."""
    from manicap.report.paper import save

    groups = gather(runs)
    paths = []
    for kind in fitting_kinds(groups):
        if found := build(groups, kind, main_measures(groups), every_epoch=False):
            path = Path(f"{stem}-{kind}.{format}").expanduser()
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
    manifolds: str | Sequence[str] | None = None,
    layer: str | Sequence[str] | None = None,
    step: float | Sequence[float] | None = None,
    epoch: float | Sequence[float] | None = None,
) -> list[Chart]:
    """What `plot` draws, as plain data.

    Args:
        kind: "layers", "heatmap", "steps", "epochs" or "theory". By default, by layer if there are several,
            and otherwise along whatever varies.
        measures: the table's columns to give a panel each. By default, capacity, radius, dimension and
            centre correlation.
        control: whether to draw the shuffled control.
        manifolds, layer, step, epoch: keep only the cells with this value, or one of these values.
    """
    groups = gather(runs, manifolds=manifolds, layer=layer, step=step, epoch=epoch)
    kind = check_choice("kind of figure", kind or default_kind(groups), KINDS)
    chosen = _checked(groups, measures) if measures else main_measures(groups)
    found = build(groups, kind, chosen, control=control, every_epoch=epoch is not None)
    if not found:
        raise InputError(f"The {kind!r} figure needs {KINDS[kind]}, which these results do not have.")
    return found


def build(
    groups: list[Group], kind: str, measures: Sequence[str], *, control: bool = True, every_epoch: bool = True
) -> list[Chart]:
    """The charts of one kind; none if the results do not have what it needs."""
    if kind == "theory":
        found = theory_charts(groups)
    elif kind == "heatmap":
        found = heat_map_charts(groups, measures, every_epoch=every_epoch)
    else:
        found = curve_charts(groups, kind.removesuffix("s"), measures, control=control)
    return [chart for chart in found if chart.panels]


def default_kind(groups: list[Group]) -> str:
    varying = (key for key in CELL_KEYS if any(group.varies(key) for group in groups))
    return f"{next(varying, 'layer')}s"


def fitting_kinds(groups: list[Group]) -> list[str]:
    """One layer's time steps or epochs make no figure by layer."""
    return [kind for kind in KINDS if kind != "layers" or default_kind(groups) == "layers"]


def measured(groups: list[Group]) -> list[str]:
    """The measures that can be drawn. Capacity can wherever the mean-field value stands in for it."""
    stands_in = any(group.has("meanfield_capacity") and group.cells["inseparable"].any() for group in groups)
    return [
        measure
        for measure in TITLES
        if any(group.has(measure) for group in groups) or (measure == "capacity" and stands_in)
    ]


def main_measures(groups: list[Group]) -> list[str]:
    """One capacity and the geometry that explains it or, without geometry, whatever was measured."""
    present = measured(groups)
    geometry = [measure for measure in GEOMETRY if measure in present]
    return [measure for measure in CAPACITIES if measure in present][:1] + geometry if geometry else present


def _checked(groups: list[Group], measures: str | Sequence[str]) -> list[str]:
    names = [name.strip() for name in measures.split(",")] if isinstance(measures, str) else list(measures)
    present = measured(groups)
    for name in names:
        if name not in present:
            raise InputError(
                f"These results have no {name!r} to draw. They have: {', '.join(present) or 'none'}."
            )
    return names
