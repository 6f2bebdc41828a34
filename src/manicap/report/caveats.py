"""Sentences on what could not be measured or compared, why, and what helps."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manicap.measures.declaration import Value
from manicap.report.controls import NO_EVIDENCE
from manicap.report.view import LABELLING, View, numbers, varying
from manicap.report.wording import in_sentence, listed, number, plural, share, span
from manicap.study.grouping import numbered

_MOST_LISTED = 3
_FEWEST_MANIFOLDS = 5  # for mean-field theory
_FAR = 1.5  # times the floor, or as many times below it
_MATCH = "--match (match=True)"


def caveats(view: View, cells: pd.DataFrame) -> Iterator[str]:
    """All that a reader must know about these cells before trusting what was found."""
    control = view.control.loc[cells.index]
    yield from _without_intervals(view, cells)
    yield from _not_separable(view, cells, control)
    leading = filter(None, dict.fromkeys([view.headline, view.explained]))
    marked = {in_sentence(v.title): rows for v in leading if (rows := view.is_incomplete(cells, v)).any()}
    if marked:
        which = _which(view, cells, np.any(list(marked.values()), axis=0))
        yield (
            f"In {which}, {' or '.join(marked)} is a mean of only the parts that could be separated or "
            "measured, so it may be too high. Figures draw it hollow."
        )
    failed = cells["error"].notna()
    yield from _messages(view, cells, cells["error"], "Measuring failed")
    yield from _messages(view, cells, control["error"].mask(failed), "Measuring the control failed")
    yield from _messages(view, cells, cells["reason"].mask(_is_inseparable(cells)), "Values are missing")
    for value in view.results.values.values():
        if value.role == "estimate":
            yield from beyond_theory(view, cells, value)


def without_claims(view: View, cells: pd.DataFrame, keys: list[str]) -> Iterator[str]:
    """Say along which of `keys` cells were compared in vain, and along which their sizes forbade it."""
    if view.headline is None:
        return
    found = view.differences
    claimed = set(found.loc[found["first_row"].isin(cells.index), "key"])
    cells = cells[np.isfinite(numbers(cells, f"{view.headline.column}_low"))]
    sizes, silent, unlike = view.sizes[cells.index], [], []
    for key in keys:
        # Two models are compared at their best, in whichever layers those are.
        held = [LABELLING, *view.own_keys] if key in view.own_keys else view.keys
        lines = numbered(cells, [name for name in held if name != key])
        n_levels = cells[key].groupby(lines).transform("nunique")
        n_alike = cells[key].groupby([lines, sizes]).transform("nunique")
        silent += [plural(key)] * bool(key not in claimed and (n_alike > 1).any())
        unlike += [plural(key)] * bool((n_alike < n_levels).any())
    if silent:
        name = in_sentence(view.headline.title)
        yield f"No difference in {name} between {' or '.join(silent)} passes the test. {NO_EVIDENCE}"
    if unlike:
        yield (
            f"The {listed(unlike)} differ in their numbers of manifolds or points, which itself moves every "
            f"measure, so those of unlike size could not be compared. Measure them with {_MATCH}."
        )


def beyond_theory(view: View, cells: pd.DataFrame, estimate: Value) -> Iterator[str]:
    """Say where the assumptions of an estimate, which is to say of mean-field theory, do not hold."""
    name, has_value = in_sentence(estimate.title), cells[estimate.column].notna().to_numpy()
    few = numbers(cells, "n_manifolds") < _FEWEST_MANIFOLDS
    if (few & has_value).any():
        yield (
            f"In {_which(view, cells, few)}, the theory behind {name} does not apply: it assumes many "
            f"manifolds, and there are fewer than {_FEWEST_MANIFOLDS}."
        )
    control, uneven = view.control.loc[cells.index], view.is_uneven[cells.index].to_numpy()
    if not estimate.floor:
        return
    exact = next((score for score in view.results.scores if score.floor == estimate.floor), estimate)
    expected = np.where(uneven, numbers(control, exact.column), numbers(cells, estimate.floor))
    found = numbers(control, estimate.column)
    if (far := has_value & ~few & ((found > _FAR * expected) | (expected > _FAR * found))).any():
        row = far.argmax()
        baseline = "the exact value for them" if uneven[row] else "the floor"
        yield (
            f"In {_which(view, cells, far)}, the theory behind {name} does not apply: with shuffled "
            f"labels it gives {number(found[row])}, far from {baseline}, {number(expected[row])}. A few "
            "dominant features can cause that, and --normalize zscore evens them out."
        )


def _without_intervals(view: View, cells: pd.DataFrame) -> Iterator[str]:
    if view.headline is None or (known := cells[view.headline.column].notna().to_numpy()).sum() == 0:
        return
    bare = known & np.isnan(numbers(cells, f"{view.headline.column}_low"))
    # A model beside a brain's sessions has no observations, and stands on its own replicates.
    counts = np.nan_to_num(numbers(cells, "n_observations"))
    is_mean = known & (counts > 0)
    if (is_mean & ~bare).any():
        yield (
            f"Values are means over {span(counts[is_mean].min(), counts[is_mean].max())} "
            f"{plural(view.observation)}, and each {view.observation} counts as one observation."
        )
    if (alone := bare & is_mean).any():
        yield (
            f"There is only one {view.observation} with a value for {_which(view, cells, alone)}. One gives "
            "no interval, so nothing is claimed from it."
        )
    if (untestable := bare & ~is_mean).any():
        yield (
            f"In {_which(view, cells, untestable)}, {in_sentence(view.headline.title)} has no replicates, so "
            "there is no interval or test, and nothing is claimed. Results that an earlier manicap saved "
            "have none: measure them again. Nor do manifolds with too few points or groups to leave some out."
        )


def _is_inseparable(rows: pd.DataFrame) -> np.ndarray:
    return numbers(rows, "separable") == 0


def _not_separable(view: View, cells: pd.DataFrame, control: pd.DataFrame) -> Iterator[str]:
    first = view.results.scores[0].column if view.results.scores else ""
    true, shuffled = (_is_inseparable(rows) & np.isnan(numbers(rows, first)) for rows in (cells, control))
    remedy = f"{_MATCH} chooses samples that are small enough to separate."
    if view.results.settings.get("match") is True:
        remedy = "Fewer points in each manifold (--n-points) help."
    if true.any():
        yield (
            f"In {_which(view, cells, true)}, the manifolds are not separable even with all the features, so "
            f"there is no exact capacity. {remedy}"
        )
    if (shuffled & ~true).any():
        yield (
            f"The shuffled control is not separable in {_which(view, cells, shuffled & ~true)}. It needs "
            f"more features than half the number of points. {remedy}"
        )


def _messages(view: View, cells: pd.DataFrame, messages: pd.Series, opening: str) -> Iterator[str]:
    distinct = messages.dropna().unique().tolist()
    for message in distinct[:_MOST_LISTED]:
        yield f"{opening} in {_which(view, cells, (messages == message).to_numpy())}: {message}"
    if rest := int(messages.isin(distinct[_MOST_LISTED:]).sum()):
        yield f"{opening} in {rest:,} more for other reasons, which the table of all results gives."


def _which(view: View, cells: pd.DataFrame, chosen: np.ndarray) -> str:
    if len(cells) == 1:
        return "these data"
    counted = share(n := int(chosen.sum()), len(cells), view.noun(cells))
    keys = varying(cells, view.keys)
    places = [view.place(cell, keys) for cell in cells[chosen].head(_MOST_LISTED).to_dict("records")]
    return counted if n == len(cells) else f"{counted} ({'such as ' * (n > _MOST_LISTED)}{listed(places)})"
