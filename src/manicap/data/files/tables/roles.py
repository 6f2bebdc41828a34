"""Which columns of numbers are features, and which only describe the trials.

Spike counts are whole numbers too, so no single sign decides. A column is left out where its name or values
leave no doubt, and the user is asked where they only raise one.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from manicap.data.files.cleaning import FEWEST_ROWS
from manicap.data.files.request import Request, folded, matches

_TRIAL_WORDS = """
    animal block category class cond condition date day epoch fold group item label monkey mouse onset
    participant presentation rep repeat repetition row run sample sess session speaker split stim stimulus
    subj subject target time timestamp trial unnamed word
"""
_TOO_COMMON = frozenset({"id", "idx", "ind", "index", "level", "n", "no", "nr", "num", "number", "type"})
_BOOKKEEPING = frozenset(_TRIAL_WORDS.split()) | _TOO_COMMON
_INDEXES = ("id", "idx", "index", "level_0", "__index_level_0__")
_FEW_COLUMNS = 8  # a series this short, beside a longer one, may be the factors of a design


class Column(NamedTuple):
    name: str
    values: np.ndarray
    series: str  # see numbered_columns; empty for a name of its own


def numbered_columns(names: list[str]) -> dict[int, str]:
    """By position, the series that a name belongs to: "unit#" for unit1, unit2, unit3."""
    stems = [re.sub(r"[-+]?\d+(\.\d+)?", "#", folded(name)) for name in names]
    counts = Counter(stem for stem in stems if "#" in stem and not stem.startswith("unnamed"))
    longest = max(counts.values(), default=0)
    # time1 to time90 are features, but label1 and label2 beside them are not.
    series = {
        stem
        for stem, count in counts.items()
        if count > 2 and (count == longest or not _words(stem) & (_BOOKKEEPING - _TOO_COMMON))
    }
    return {at: stem for at, stem in enumerate(stems) if stem in series}


def sort_columns(
    columns: list[Column], labels: list[np.ndarray], request: Request
) -> tuple[dict[int, str], list[int]]:
    """The positions of the columns to leave out, with reasons, and of those to ask about."""
    named = tuple(pattern for pattern in request.features if pattern != "*")
    whole = [_is_whole(column.values) for column in columns]
    mostly_fractions = 2 * sum(whole) < len(columns)
    sizes = Counter(column.series for column in columns if column.series)
    mostly_numbered, longest = 2 * sizes.total() >= len(columns), max(sizes.values(), default=0)
    codes = [pd.factorize(values)[0] for values in labels]
    left_out, doubtful = {}, []
    for index, (name, values, series) in enumerate(columns):
        if named and matches(name, named):
            continue
        odd_whole = whole[index] and mostly_fractions and values.min() < values.max()
        if series and sizes[series] < longest and sizes[series] <= _FEW_COLUMNS:
            doubt = odd_whole or _is_design(values, codes)
        elif series:
            # A mere position says nothing of what the column is.
            doubt = odd_whole and name.isdecimal() and len(values) >= FEWEST_ROWS
        elif reason := _reason(name, values, whole[index], codes):
            left_out[index] = reason
            continue
        else:
            hinted = not name or bool(_words(name) & (_BOOKKEEPING - _TOO_COMMON))
            doubt = mostly_numbered or odd_whole or hinted or _is_design(values, codes)
        if doubt and not request.features:
            doubtful.append(index)
    return left_out, doubtful


def _words(name: str) -> set[str]:
    words = re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    return {word.removesuffix("s") if word[:-1] in _BOOKKEEPING else word for word in words}


@np.errstate(invalid="ignore")
def _is_whole(values: np.ndarray) -> bool:
    """Missing values aside. The first value settles most columns."""
    return not (float(values[0]) % 1 > 0 or (np.abs(values - np.round(values)) > 0).any())


def _reason(name: str, values: np.ndarray, is_whole: bool, codes: list[np.ndarray]) -> str:
    if np.isnan(values).all():
        return "empty"
    if not name:
        return "an index" if is_whole else ""
    if _words(name) <= _BOOKKEEPING and (_words(name) - _TOO_COMMON or folded(name) in _INDEXES):
        return "describes the trials, by its name"
    if not is_whole or len(values) < FEWEST_ROWS:
        return ""
    if (np.diff(np.sort(values)) == 1).all():
        return "counts the rows"
    for code in codes:
        repeats = pd.Series(code).groupby(code).cumcount()
        if repeats.max() > 1 and np.ptp(values - repeats) == 0:
            return "counts the points of each label"
    return ""


def _is_design(values: np.ndarray, codes: list[np.ndarray]) -> bool:
    """Whether it only rises, has each of its values equally often, or follows from the labels."""
    levels, counts = np.unique(values, return_counts=True)
    if len(values) < FEWEST_ROWS or len(levels) < 2:
        return False
    follows = any(
        2 * len(set(code)) <= len(code) and len(set(zip(code, values, strict=True))) == len(set(code))
        for code in codes
    )
    return follows or counts.min() == counts.max() > 1 or bool((np.diff(values) >= 0).all())
