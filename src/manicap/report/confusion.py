"""The chart of which categories are confused: the capacity of each pair, with alike manifolds adjacent."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from manicap.report.chart import Axis, Chart, HeatMap
from manicap.report.view import PLACE_KEYS, View, numbers
from manicap.report.wording import listed, number

TABLE, COLUMN = "per_pair", "pair_capacity"
NOT_SEPARABLE = "Not separable"

_MOST_MANIFOLDS = 64


class _Pairs(NamedTuple):
    """Square arrays over `labels`. A pair that was not sampled has no capacity, and is not `inseparable`."""

    labels: np.ndarray
    capacities: np.ndarray
    inseparable: np.ndarray

    def take(self, places: np.ndarray) -> "_Pairs":
        square = np.ix_(places, places)
        return _Pairs(self.labels[places], self.capacities[square], self.inseparable[square])


def confusion_charts(view: View) -> list[Chart]:
    """A chart for the best cell of each group, all on one colour scale."""
    rows = view.results.tables.get(TABLE)
    if rows is None or COLUMN not in rows or rows.empty:
        return []
    owners, found = view.owners(TABLE), []
    for group in view.groups():
        if len(cells := group.cells[group.cells.index.isin(owners)]):
            cell = view.best(cells)
            pairs, n_manifolds = _squares(rows[owners == cell.name])
            if n_manifolds > 2:
                title = " · ".join(filter(None, [group.name, view.place(cell, PLACE_KEYS)]))
                found.append((title, _clustered(pairs), n_manifolds))
    every = pd.Series(np.concatenate([[], *(pairs.capacities.ravel() for _, pairs, _ in found)])).dropna()
    limits = (every.min(), every.max()) if len(every) else (0, 1)
    return [_chart(view, *each, limits) for each in found]


def _squares(rows: pd.DataFrame) -> tuple[_Pairs, int]:
    """The pairs of one cell, averaged over its observations, and the number of manifolds among them."""
    # Labels in the order of the least separable pairs, so that those are the ones kept if there are many.
    rows = rows.sort_values(COLUMN, na_position="first", kind="stable")
    codes, labels = pd.factorize(rows[["label", "other_label"]].to_numpy().ravel())
    kept = (codes.reshape(-1, 2) < _MOST_MANIFOLDS).all(axis=1)
    (one, other), capacities = codes.reshape(-1, 2)[kept].T, numbers(rows, COLUMN)[kept]
    n = min(len(labels), _MOST_MANIFOLDS)

    def summed(weights: np.ndarray) -> np.ndarray:
        square = np.bincount(one * n + other, weights, n * n).reshape(n, n)
        return square + square.T

    missing = np.isnan(capacities)
    with np.errstate(invalid="ignore"):
        means = summed(np.nan_to_num(capacities)) / summed(~missing)
    return _Pairs(labels[:n], means, summed(missing) > 0), len(labels)


def _clustered(pairs: _Pairs) -> _Pairs:
    from scipy.cluster.hierarchy import leaves_list, linkage  # It is slow to import, and few reports need it.

    known = pairs.capacities[np.isfinite(pairs.capacities)]
    distances = (
        np.nan_to_num(pairs.capacities, nan=np.median(known) if len(known) else 1) * ~pairs.inseparable
    )
    condensed = distances[np.triu_indices(len(distances), 1)]
    return pairs.take(leaves_list(linkage(condensed, "average", optimal_ordering=True)))


def _chart(view: View, title: str, pairs: _Pairs, n_manifolds: int, limits: tuple[float, float]) -> Chart:
    names, n = list(map(str, pairs.labels)), len(pairs.labels)
    x, y = Axis("", names, every_name=True), Axis("", names, (n - 0.5, -0.5), every_name=True)
    mark = NOT_SEPARABLE + f" in some {view.observation}" * bool(view.observation)
    panel = HeatMap("Pair capacity", x, y, np.arange(n), pairs.capacities, limits, pairs.inseparable, mark)

    one, other = np.triu_indices(n, 1)
    capacities, inseparable = pairs.capacities[one, other], pairs.inseparable[one, other]
    sentences = ["Darker pairs are harder to tell apart, and manifolds that are confused stand together."]
    if inseparable.any():
        named = [f"{names[one[at]]}–{names[other[at]]}" for at in np.flatnonzero(inseparable)]
        sentences.append(f"{mark}, and so the most confused: {listed(named)}.")
    if lowest := [at for at in np.argsort(capacities)[:3] if np.isfinite(capacities[at])]:
        named = [f"{names[one[at]]}–{names[other[at]]} ({number(capacities[at])})" for at in lowest]
        sentences.append(
            f"The lowest measured values are those of {listed(named)}; single pairs are not tested."
        )
    if (np.isnan(capacities) & ~inseparable).any():
        sentences.append("Blank pairs were not sampled.")
    if n < n_manifolds:
        sentences.append(f"Of {n_manifolds:,} manifolds, the {n} in the most confused pairs are drawn.")
    return Chart(title, [panel], " ".join(sentences))
