"""Sentences on how the headline moves along one key. Each comparison in them is a row of `differences`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from manicap.measures.declaration import Value
from manicap.report import wording
from manicap.report.view import View, last_epoch, varying
from manicap.report.wording import capitalized, in_sentence, listed, number, share
from manicap.study.grouping import numbered


class Finding(NamedTuple):
    """A sentence. If it claims a difference, `key` names what differs and `pair` is its main comparison.

    One that `is_prominent` stands on the page's first screen, beside the main claim.
    """

    text: str
    key: str = ""
    pair: Any = None
    is_prominent: bool = False


def claimed_pairs(view: View, cells: pd.DataFrame, key: str, value: Value) -> pd.DataFrame:
    """The rows of `differences` among `cells` for one key, with the `higher` and `lower` cell of each."""
    found = view.differences
    found = found[(found["key"] == key) & (found["value"] == value.column)]
    found = found[found["first_row"].isin(cells.index) & found["second_row"].isin(cells.index)]
    first, second, rises = found["first_row"], found["second_row"], found["ratio"] > 1
    lines = pd.Series(numbered(cells, [name for name in view.keys if name != key]), cells.index)
    return pd.DataFrame(
        {name: found[name] for name in ("first_row", "second_row", "ratio", "low", "high")}
        | {"rises": rises, "higher": second.where(rises, first), "lower": first.where(rises, second)}
        | {"line": lines[first].to_numpy(), "crosses": lines[first].to_numpy() != lines[second].to_numpy()}
    )


def ratio_of(pair: Any, *, over: int | None = None) -> str:
    """A pair's ratio with its interval: the second cell over the first, or the other one `over` a given."""
    if over == pair.second_row:
        return wording.ratio(1 / pair.ratio, 1 / pair.high, 1 / pair.low)
    return wording.ratio(pair.ratio, pair.low, pair.high)


def _verb(pair: Any) -> str:
    return "rises" if pair.rises else "falls"


class Course:
    """What is claimed of `value` along `key`, among some cells.

    Cells that differ in that key alone form a line. The line that holds the highest cell with a claim is
    described, and the other lines are counted.
    """

    def __init__(self, view: View, cells: pd.DataFrame, key: str, value: Value) -> None:
        self.view, self.cells, self.key = view, cells, key
        self.heights, self.name = cells[value.column], in_sentence(value.title)
        self.others = [name for name in varying(cells, view.keys) if name != key]
        self.pairs = claimed_pairs(view, cells, key, value)
        self._scope = {"step": "over time", "epoch": "over training"}.get(key, f"with growing {key}")

    def findings(self) -> Iterator[Finding]:
        crossing, along = self.pairs[self.pairs["crosses"]], self.pairs[~self.pairs["crosses"]]
        if len(crossing):
            yield self._between_bests(crossing)
        if along.empty:
            return
        latest = along[along["higher"].isin(last_epoch(self.cells).index)]
        top = self._highest(latest if len(latest) and self.key != "epoch" else along)
        line = along[along["line"] == along.loc[along["higher"] == top, "line"].iloc[0]]
        described = list(
            self._ordered(line, top) if self.view.is_ordered(self.key) else self._named(line, top)
        )
        yield from described
        if self.others:
            yield from self._in_other_lines(along, described[0].pair)

    def _highest(self, pairs: pd.DataFrame) -> int:
        return int(self.heights[pairs["higher"].unique()].idxmax())

    def _turn(self, line: pd.DataFrame, row: int, side: str) -> list[Any]:
        """Pairs in which a cell is the `side` one: with the earliest cell before it, and the last after."""
        own = line[line[side] == row]
        before, after = own[own["second_row"] == row], own[own["first_row"] == row]
        chosen = []
        for pairs, other, end in ((before, "first_row", np.argmin), (after, "second_row", np.argmax)):
            if len(pairs):
                places = (
                    self.cells.loc[pairs[other], self.key] if self.view.is_ordered(self.key) else pairs[other]
                )
                chosen.append(pairs.iloc[end(places.to_numpy())])
        return chosen

    def _dip(self, line: pd.DataFrame) -> list[Any]:
        turn = self._turn(line, int(self.heights[line["lower"].unique()].idxmin()), "lower")
        return turn if len(turn) == 2 else []

    def _line_of(self, row: int) -> pd.Series:
        """The values of all the cells in a cell's line, also those of which nothing is claimed."""
        lines = pd.Series(numbered(self.cells, self.others), self.cells.index)
        return self.heights[lines == lines[row]].dropna()

    def _is_inner_maximum(self, row: int) -> bool:
        line = self._line_of(row)
        places, others = self.cells.loc[line.index, self.key], line.drop(row)
        return bool(places[row] < places.max() and line[row] > others.max())

    def _at(self, row: int) -> str:
        return self.view.at(self.cells.loc[row], [self.key])

    def _reading(self, row: int) -> str:
        return f"{number(self.heights[row])} {self._at(row)}"

    def _opening(self, row: int, *phrases: str) -> str:
        """What the sentence is about, as in "Over time in IT, capacity"."""
        scope = " ".join(filter(None, [*phrases, self.view.at(self.cells.loc[row], self.others)]))
        return capitalized(f"{scope}, {self.name}" if scope else self.name)

    def _ordered(self, line: pd.DataFrame, top: int) -> Iterator[Finding]:
        """Rises, falls, peaks and dips."""
        peak, dip = self._turn(line, top, "higher"), self._dip(line)
        turns = [turn for turn in (peak, dip) if len(turn) == 2] or [peak]
        opposite = line[~line["rises"].isin([pair.rises for turn in turns for pair in turn])]
        if len(opposite):
            turns.append([opposite.iloc[np.abs(np.log(opposite["ratio"])).argmax()]])
        for place, (pair, *then) in enumerate(turns):
            levels_off = not (then or place) and self._is_inner_maximum(pair.second_row)
            turning = ("a peak of " if pair.rises else "a dip of ") * bool(then or levels_off)
            subject = "It also" if place else self._opening(top, self._scope)
            text = (
                f"{subject} {_verb(pair)} from {self._reading(pair.first_row)} to "
                f"{turning}{self._reading(pair.second_row)} ({ratio_of(pair)})"
            )
            for back in then:
                text += f", then {_verb(back)} to {self._reading(back.second_row)} ({ratio_of(back)})"
            ending = ". No fall from there passes the test." if levels_off else "."
            yield Finding(text + ending, self.key, pair)

    def _named(self, line: pd.DataFrame, top: int) -> Iterator[Finding]:
        """The same in words that need no order, since layers may be brain areas."""
        peak, dip = self._turn(line, top, "higher"), self._dip(line)
        heights = self._line_of(top)
        where = f"{self._at(top)} ({number(self.heights[top])})"
        if len(peak) == 2 and self.heights[top] == heights.max():
            opening = f"{self._opening(top)} peaks {where}. It is higher there"
        else:
            opening = f"{self._opening(top)} is higher {where}"
        text = f"{opening} than {self._against(peak, 'lower')}."
        named = {pair.lower for pair in peak}
        if rest := sorted(set(line.loc[line["higher"] == top, "lower"]) - named):
            names = [self.view.place(self.cells.loc[row], [self.key]) for row in rest]
            text += f" It is also higher than in {listed(names, 4)}."
        yield Finding(text, self.key, peak[0])
        if dip:
            bottom = dip[0].lower
            extreme = "dips to its lowest" if self.heights[bottom] == heights.min() else "is low"
            opening = f"It {extreme} {self._at(bottom)} ({number(self.heights[bottom])})"
            yield Finding(f"{opening}, lower than {self._against(dip, 'higher')}.", self.key, dip[0])

    def _against(self, pairs: list[Any], side: str) -> str:
        return " and ".join(
            f"{self._at(row)} ({number(self.heights[row])}; ratio {ratio_of(pair, over=row)})"
            for pair in pairs
            for row in [pair[side]]
        )

    def _between_bests(self, pairs: pd.DataFrame) -> Finding:
        """The best cells of two models, say, which need not be in the same layer."""
        pairs = pairs[pairs["higher"] == (top := self._highest(pairs))]
        pair = pairs.loc[self.heights[pairs["lower"]].set_axis(pairs.index).idxmax()]

        def best(row: int) -> str:
            where = self.view.at(self.cells.loc[row], self.others)
            return f"{self._at(row)} ({number(self.heights[row])} {where}".rstrip()

        text = f"At its best, {self.name} is higher {best(top)}) than {best(pair.lower)}; "
        text += f"ratio {ratio_of(pair, over=pair.lower)})."
        if rest := sorted(set(pairs["lower"]) - {pair.lower}):
            names = [self.view.place(self.cells.loc[row], [self.key]) for row in rest]
            text += f" It is also higher than the best in {listed(names, 4)}."
        return Finding(text, self.key, pair)

    def _in_other_lines(self, pairs: pd.DataFrame, main: Any) -> Iterator[Finding]:
        """How far what was described holds in the other layers, say."""
        lengths = np.bincount(numbered(self.cells, self.others))
        if (n_lines := int((lengths > 1).sum())) < 2:
            return
        if self.view.is_ordered(self.key):
            opening = f"{self._scope}, {self.name}"
            kinds = {"rises": pairs[pairs["rises"]], "falls": pairs[~pairs["rises"]]}
        else:
            high, low = self.cells.loc[[main.higher, main.lower], self.key]
            highs, lows = (self.cells.loc[pairs[side], self.key].to_numpy() for side in ("higher", "lower"))
            opening = f"{self.name} {self._at(main.higher)} is"
            kinds = {
                f"above that {self._at(main.lower)}": pairs[(highs == high) & (lows == low)],
                "below it": pairs[(highs == low) & (lows == high)],
            }
        noun, parts = self.view.noun(self.cells, but=self.key), []
        for verb, found in kinds.items():
            if rows := found.drop_duplicates("line")["higher"].tolist():
                names = (self.view.place(self.cells.loc[row], self.others) for row in rows)
                which = f" ({listed(list(names))})" if len(rows) <= 4 and len(rows) < n_lines else ""
                parts.append(f"{verb} {self.view.preposition(noun)} {share(len(rows), n_lines, noun)}{which}")
        yield Finding(capitalized(f"{opening} {', and '.join(parts)}."), self.key)
