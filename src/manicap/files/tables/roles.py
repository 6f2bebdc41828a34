"""Which columns of numbers are features, and which only describe the trials.

Spike counts are whole numbers too, so no single sign decides. A column is left out where its name or values
leave no doubt, and the user is asked where they only raise one.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from manicap.files.request import Request, folded, matches
from manicap.files.signs import FEWEST_ROWS, is_design, is_whole, what_it_counts

_TRIAL_WORDS = """
    animal block category class cond condition date day epoch fold group item label monkey mouse onset
    participant presentation rep repeat repetition row run sample sess session speaker split stim stimulus
    subj subject target time timestamp trial trl unnamed word
"""
# Often covariates, but units are named after what they prefer too.
_COVARIATE_WORDS = """
    accuracy angle choice contrast correct direction duration eye latency ori orientation outcome pos position
    pupil reward rt side speed velocity
"""
_TOO_COMMON = frozenset({"id", "idx", "ind", "index", "level", "n", "no", "nr", "num", "number", "type"})
_BOOKKEEPING = frozenset(_TRIAL_WORDS.split()) | _TOO_COMMON
_HINTS = frozenset(_TRIAL_WORDS.split() + _COVARIATE_WORDS.split())
_INDEXES = ("id", "idx", "index", "level_0", "__index_level_0__")
_FEW_COLUMNS = 8  # a series this short, beside a longer one, may be the factors of a design


class Column(NamedTuple):
    name: str
    values: np.ndarray
    series: str  # see numbered_columns; empty for a name of its own
    is_boolean: bool


def numbered_columns(names: list[str]) -> dict[int, str]:
    """By position, the series that a name belongs to: "unit#" for unit1, unit2, unit3."""
    stems = [re.sub(r"[-+]?\d+(\.\d+)?", "#", folded(name)) for name in names]
    counts = Counter(stem for stem in stems if "#" in stem and not stem.startswith("unnamed"))
    long_enough = [stem for stem, count in counts.items() if count > 2]
    plain = {stem for stem in long_enough if not _words(stem) & (_BOOKKEEPING - _TOO_COMMON)}
    # time1 to time90 are features, but stim1 to stim3 beside as many units are not.
    longest = max((counts[stem] for stem in plain), default=0)
    most = max(counts.values(), default=0)
    series = plain | {stem for stem in long_enough if counts[stem] == most > longest}
    return {at: stem for at, stem in enumerate(stems) if stem in series}


def sort_columns(
    columns: list[Column], labels: list[np.ndarray], request: Request
) -> tuple[dict[int, str], list[int]]:
    """The positions of the columns to leave out, with reasons, and of those to ask about."""
    named = tuple(pattern for pattern in request.features if pattern != "*")
    whole = [is_whole(column.values) for column in columns]
    mostly_fractions = 2 * sum(whole) < len(columns)
    mostly_boolean = 2 * sum(column.is_boolean for column in columns) > len(columns)
    sizes = Counter(column.series for column in columns if column.series)
    mostly_numbered, longest = 2 * sizes.total() >= len(columns), max(sizes.values(), default=0)
    codes = [pd.factorize(values)[0] for values in labels]
    left_out, doubtful = {}, []
    for index, (name, values, series, is_boolean) in enumerate(columns):
        if named and matches(name, named):
            continue
        odd_whole = whole[index] and mostly_fractions and values.min() < values.max()
        hinted = not name or bool(_words(name) & _HINTS) or (is_boolean and not mostly_boolean)
        if series and sizes[series] < longest and sizes[series] <= _FEW_COLUMNS:
            doubt = odd_whole or hinted or is_design(values, codes)
        elif series:
            # A mere position says nothing of what the column is.
            doubt = odd_whole and name.isdecimal() and len(values) >= FEWEST_ROWS
        elif reason := _reason(name, values, codes):
            left_out[index] = reason
            continue
        else:
            doubt = mostly_numbered or odd_whole or hinted or is_design(values, codes)
        if doubt and not request.features:
            doubtful.append(index)
    return left_out, doubtful


def _words(name: str) -> set[str]:
    words = re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    return {word.removesuffix("s") if word[:-1] in _BOOKKEEPING else word for word in words}


def _reason(name: str, values: np.ndarray, codes: list[np.ndarray]) -> str:
    if np.isnan(values).all():
        return "empty"
    if not name:
        return "an index" if is_whole(values) else ""
    if _words(name) <= _BOOKKEEPING and (_words(name) - _TOO_COMMON or folded(name) in _INDEXES):
        return "describes the trials, by its name"
    return what_it_counts(values, codes)
