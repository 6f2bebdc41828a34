"""Sentences on what could not be measured, why, and what helps."""

from collections.abc import Iterator

import pandas as pd

from manicap.report.groups import Group
from manicap.report.wording import count, listed

_MOST_LISTED = 3
_FEW_MANIFOLDS = 10


def caveats(group: Group) -> Iterator[str]:
    cells, control = group.cells, group.control
    stand_in = " Figures show mean-field capacity there, marked as such." * group.has("meanfield_capacity")
    if cells["inseparable"].any():
        yield (
            f"In {_which(group, cells, cells['inseparable'])}, the manifolds are not separable even with all "
            f"the features, so there is no exact capacity.{stand_in} Fewer points or manifolds help, and so "
            "does removing any point that stands in two manifolds."
        )
    if (only_control := control["inseparable"] & ~cells["inseparable"]).any():
        example = cells[only_control].iloc[0]
        too_few = 2 * example["n_features"] <= example["n_points"]
        sizes = f" ({example['n_features']:,.0f} features, {example['n_points']:,.0f} points)" * int(too_few)
        yield (
            f"The shuffled control is not separable in {_which(group, cells, only_control)}. It needs more "
            f"features than half the number of points{sizes}, so fewer points or manifolds help.{stand_in}"
        )
    failed = cells["error"] != ""
    yield from _failures(group, cells, failed, "Measuring failed")
    yield from _failures(group, control, (control["error"] != "") & ~failed, "Measuring the control failed")
    if group.has("meanfield_capacity") and (fewest := cells["n_manifolds"].min()) < _FEW_MANIFOLDS:
        yield f"Mean-field theory assumes many manifolds. With {fewest:.0f}, it is only a rough guide."


def _failures(group: Group, cells: pd.DataFrame, failed: pd.Series, opening: str) -> Iterator[str]:
    messages = list(cells.loc[failed, "error"].unique())
    for message in messages[:_MOST_LISTED]:
        yield f"{opening} in {_which(group, cells, failed & (cells['error'] == message))}: {message}"
    if rest := int((failed & cells["error"].isin(messages[_MOST_LISTED:])).sum()):
        yield f"{opening} in {rest:,} more for other reasons, which the table's error column gives."


def _which(group: Group, cells: pd.DataFrame, chosen: pd.Series) -> str:
    n = int(chosen.sum())
    if len(cells) == 1:
        return "these data"
    places = [group.place(cell) for cell in cells[chosen].head(_MOST_LISTED).to_dict("records")]
    by_layer = not (group.varies("step") or group.varies("epoch"))
    counted = count(n, len(cells), "layer" if by_layer else "cell")
    if n == len(cells):
        return counted
    examples = listed(places) if by_layer else "; ".join(places)
    return f"{counted} ({'such as ' * (n > _MOST_LISTED)}{examples})"
