"""Sentences on which cells stand above their controls, and from when. They come from `above_control`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manicap.report import wording
from manicap.report.view import View, last_epoch, varying
from manicap.report.wording import capitalized, in_sentence, listed, plural, share
from manicap.study.grouping import members, numbered

_MOST_ONSETS = 6
NO_EVIDENCE = "That is no evidence that there is none."


def against_controls(view: View, cells: pd.DataFrame) -> Iterator[str]:
    if view.headline is None:
        return
    tests = view.above_control.loc[cells.index]
    tested = tests[tests["p"].notna()]
    if tested.empty:
        if view.control.loc[cells.index, "control"].isna().all():
            yield "There is no shuffled control to compare with."
        return
    name = in_sentence(view.results.values[tested["value"].iloc[0]].title)
    baselines = {"permutation": "its null of permuted labels", "control": "its shuffled control"}
    baseline = " or ".join(baselines[test] for test in tested["test"].unique())
    above = tested[tested["above"]]
    if above.empty:
        where = "" if len(cells) == 1 else f" in any of the {len(tested):,} tested {plural(view.noun(cells))}"
        yield f"No excess of {name} over {baseline} passes the test{where}. {NO_EVIDENCE}"
        yield from _within_observations(view, cells)
        return

    best = view.best(cells.loc[above.index])
    keys, test = varying(cells, view.keys), above.loc[best.name]
    evidence = []
    if test.ratio > 1:
        evidence.append(f"the ratio to the control is {wording.ratio(test.ratio, test.low, test.high)}")
    if test["test"] == "permutation":
        evidence.append(f"the adjusted p is {test.p_adjusted:.2g}")
    example = capitalized(", ".join(filter(None, [view.at(best, keys), ", and ".join(evidence)])))
    if len(cells) == 1:
        yield f"{capitalized(name)} is above {baseline}. {example}."
        return
    extent = share(len(above), len(tested), noun := view.noun(cells))
    extent += " that could be tested" * (len(tested) < len(cells))
    if len(keys) == 1 and not view.is_ordered(keys[0]) and len(above) < len(tested):
        extent += f" ({listed([view.place(cells.loc[row], keys) for row in above.index])})"
    yield f"{capitalized(name)} is above {baseline} {view.preposition(noun)} {extent}. {example}."
    for key in filter(view.is_ordered, keys):
        rows = cells.loc[tested.index]
        yield from _onsets(view, rows if key == "epoch" else last_epoch(rows), key, tested["above"])


def _within_observations(view: View, cells: pd.DataFrame) -> Iterator[str]:
    """A few sessions can seldom show that a result generalises, but each can show what is true of itself."""
    if not view.observation:
        return
    each = view.above_control_in_each.dropna(subset="p")
    # As objects, so that a missing key matches a missing key.
    shown = cells[view.keys].astype(object)
    each = each.astype(dict.fromkeys(view.keys, object)).merge(shown) if view.keys else each
    if each["above"].any():
        name = in_sentence(view.results.values[each["value"].iloc[0]].title)
        units = plural(view.observation)
        yield (
            f"Within single {units}, {name} is above its baseline in {each['above'].sum():,} of "
            f"{len(each):,} tests. That holds for those {units}, and not for {units} in general."
        )
    elif not (each["test"] == "permutation").any():
        yield f"A permutation test (--permutations 999) of each {view.observation} by itself is sharper."


def _onsets(view: View, cells: pd.DataFrame, key: str, above: pd.Series) -> Iterator[str]:
    """For each line along `key`, the first value at which it is above its control, and how long it stays."""
    others = [name for name in varying(cells, view.keys) if name != key]
    cells = cells.dropna(subset=key).sort_values(key, kind="stable")
    levels, is_above = cells[key].to_numpy(), above[cells.index].to_numpy()
    lines = [rows for rows in members(numbered(cells, others)) if len(rows) > 1 and is_above[rows].any()]

    def stretch(rows: np.ndarray) -> str:
        found = np.flatnonzero(is_above[rows])
        first, last = (view.level(key, levels[rows[place]]) for place in found[[0, -1]])
        text = f"at {first}"
        if len(found) > 1:
            text = f"from {first} " + ("on" if found[-1] == len(rows) - 1 else f"to {last}")
            text += " with gaps" * bool(np.diff(found).max() > 1)
        return f"{text} {view.at(cells.iloc[rows[0]], others)}".strip()

    if not all(is_above[rows[0]] for rows in lines):
        lines.sort(key=lambda rows: levels[rows[is_above[rows].argmax()]])
        later = f" So it is in {len(lines) - _MOST_ONSETS:,} more, from then or later." * (
            len(lines) > _MOST_ONSETS
        )
        yield f"It is found above that baseline {listed(list(map(stretch, lines[:_MOST_ONSETS])))}.{later}"

    early = above[cells.index[cells[key] < 0]]
    if key == "step" and len(early) and lines:
        zero = view.level(key, 0)
        if early.any():
            extent = share(int(early.sum()), len(early), view.noun(cells))
            yield f"Before {zero}, it is already above it {view.preposition(view.noun(cells))} {extent}."
        else:
            yield f"Nothing before {zero} is found above it."
