"""What was found, in plain sentences. They only put into words what the results' own tests say."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from manicap.measures.declaration import Value
from manicap.report.caveats import caveats, without_claims
from manicap.report.controls import against_controls
from manicap.report.courses import Course, Finding
from manicap.report.explanations import explanations
from manicap.report.runs import Runs
from manicap.report.view import LABELLING, PLACE_KEYS, Group, View, numbers, varying
from manicap.report.wording import in_sentence, listed, number

COMPARISON = "Comparison"

_MOST_HEADINGS = 8
# A study over training is about training, whatever else varies.
_ORDER = ("epoch", "layer", "step")


def findings(runs: Runs) -> dict[str, list[str]]:
    """The report's sentences: what differs, why, and what could not be measured.

    Parameters
    ----------
    runs : Results or dict of Results

    Returns
    -------
    dict
        Sentences under a heading for each labelling and run, which is "" if there is only one. Those that
        set runs or models against each other come first, under "Comparison".

    Examples
    --------
    >>> results = mc.analyze(mc.synthetic.gaussian(5, 8, 60), measures="capacity")
    >>> mc.report.findings(results)[""][0].startswith("Capacity is")
    True
    """
    return {heading: [each.text for each in found] for heading, found in describe(View(runs)).items()}


def describe(view: View) -> dict[str, list[Finding]]:
    """See `findings`."""
    groups = headed_groups(view)
    found: dict[str, list[Finding]] = {}
    if between := [key for key in view.own_keys if not any(varying(group.cells, [key]) for group in groups)]:
        for group in view.groups([]):
            heading = " · ".join(filter(None, [COMPARISON, group.name]))
            keys = varying(group.cells, between)
            found[heading] = [
                *_claims(view, group.cells, keys),
                *_prominent(without_claims(view, group.cells, keys)),
            ]
    for group in groups:
        cells = group.cells
        keys = varying(cells, [*view.own_keys, *_ORDER])
        claims = list(_claims(view, cells, keys))
        found.setdefault(group.name, []).extend(
            [
                *(claims or map(Finding, _values(view, cells))),
                *_prominent(against_controls(view, cells)),
                *_prominent(without_claims(view, cells, keys)),
                *map(Finding, caveats(view, cells)),
            ]
        )
    return {heading: sentences for heading, sentences in found.items() if sentences}


def headed_groups(view: View) -> list[Group]:
    """Each run or model gets a heading, unless there are many or each is a single cell."""
    groups = view.groups()
    return groups if len(groups) <= _MOST_HEADINGS and any(map(view.varies, PLACE_KEYS)) else view.groups([])


def _prominent(texts: Iterable[str]) -> list[Finding]:
    return [Finding(text, is_prominent=True) for text in texts]


def _claims(view: View, cells: pd.DataFrame, keys: list[str]) -> Iterator[Finding]:
    """The course along each key. The first claim is followed by its explanation."""
    if view.headline is None:
        return
    is_explained = False
    for key in keys:
        course = list(Course(view, cells, key, view.headline).findings())
        if course and not is_explained:
            is_explained = True
            after = sum(finding.pair is not None for finding in course)
            course[after:after] = map(Finding, explanations(view, key, course[0].pair))
        yield from course


def _values(view: View, cells: pd.DataFrame) -> Iterator[str]:
    """The numbers themselves, where no difference is claimed."""
    if view.headline is None or (known := cells.dropna(subset=view.headline.column)).empty:
        return
    headline, keys = view.headline, varying(cells, view.keys) or view.keys
    keys = [key for key in keys if key != LABELLING]

    def reading(row: int) -> str:
        return f"{_with_interval(cells.loc[row], headline)} {view.at(cells.loc[row], keys)}".strip()

    if len(known) > 1:
        # A value from a single session is too unsure to be singled out beside means of several.
        sure = known[np.isfinite(numbers(known, f"{view.headline.column}_low"))]
        heights = (sure if len(sure) > 1 else known)[view.headline.column]
        lowest, highest = heights.sort_values(kind="stable").index[[0, -1]]
        ends = f"{reading(lowest)} and {reading(highest)}"
        which = " that have an interval" * (len(heights) < len(known))
        yield f"The measured values of {in_sentence(headline.title)}{which} lie between {ends}."
        return
    yield f"{headline.title} is {reading(known.index[0])}."
    cell = known.iloc[0]
    parts = [
        part
        for part in (view.explaining(view.explained) if view.explained else [])
        if pd.notna(cell[part.column])
    ]
    if parts:
        readings = [f"{in_sentence(part.title)} {_with_interval(cell, part)}" for part in parts]
        yield f"The manifolds have {listed(readings)}."


def _with_interval(cell: pd.Series, value: Value) -> str:
    low, high = (cell.get(f"{value.column}_{end}") for end in ("low", "high"))
    return number(cell[value.column]) + (
        "" if pd.isna(low) else f" (95% interval {number(low)}–{number(high)})"
    )
