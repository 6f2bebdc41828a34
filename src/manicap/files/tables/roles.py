"""Which columns of numbers are features, and which only describe the trials.

1. A numbered series, such as unit1, unit2, unit3, is features.
2. Counters and clocks are left out, and so are whole numbers that are named like `trial` or not at all.
3. A column that is unlike most others, follows the design, or is named like `pupil` is asked about.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from manicap.files import signs
from manicap.files.request import SESSION_WORDS, Request, folded, matches, words

# What experimenters count. A name that has only these words, and perhaps "id" or "no", is that of no unit.
_COUNTED = SESSION_WORDS | words(
    "block category class cond condition date day epoch fold group index item label onset presentation rep "
    "repeat repetition row run sample sess speaker split stim stimulus target time timestamp trial trl "
    "unnamed word"
)
_NUMBER = words("id idx level n no nr num number type")
# What they measure besides. Values cannot tell these from responses, and units are named after them too.
_MEASURED = words(
    "angle choice clock contrast correct direction duration eye latency onset ori orientation outcome pos "
    "position pupil reward rt side speed time timestamp velocity"
)
_FEW_COLUMNS = 8  # a series this short, beside a longer one, may be the factors of a design


class Column(NamedTuple):
    name: str
    values: np.ndarray
    is_boolean: bool


def numbered_columns(names: list[str]) -> dict[int, str]:
    """By position, the series that a name belongs to: "unit#" for unit1, unit2, unit3."""
    stems = [re.sub(r"[-+]?\d+(\.\d+)?", "#", folded(name)) for name in names]
    counts = Counter(stem for stem in stems if "#" in stem and not stem.startswith("unnamed"))
    return {at: stem for at, stem in enumerate(stems) if counts[stem] > 2}


def names_trials(name: str) -> bool:
    own = {word.removesuffix("s") if word[:-1] in _COUNTED else word for word in words(name)}
    return own <= _COUNTED | _NUMBER and bool(own & _COUNTED or folded(name) in ("id", "idx", "level_0"))


def sort_columns(
    columns: list[Column], codes: list[np.ndarray], request: Request
) -> tuple[dict[int, str], list[int]]:
    """The positions of the columns to leave out, with reasons, and of those to ask about."""
    series = numbered_columns([column.name for column in columns])
    sizes = Counter(series.values())
    longest = max(sizes, key=lambda stem: (sizes[stem], not names_trials(stem)), default="")
    kinds = [
        "truth" if each.is_boolean else "whole" if signs.is_whole(each.values) else "fraction"
        for each in columns
    ]
    usual = max(("whole", "fraction", "truth"), key=kinds.count)
    named = tuple(pattern for pattern in request.features if pattern != "*")
    others = [
        at
        for at in range(len(columns))
        if series.get(at) != longest and sizes[series.get(at, "")] <= _FEW_COLUMNS
    ]
    counters = {at: columns[at].values for at in others if signs.is_counter(columns[at].values, codes)}
    left_out, doubtful = {}, []
    for at in others:
        name, values, _ = columns[at]
        if matches(name, named):
            continue
        if np.isnan(values).all():
            left_out[at] = "empty"
        elif kinds[at] != "fraction" and (not name or names_trials(name)):
            left_out[at] = "describes the trials, by its name" if name else "an index"
        elif at in counters:
            left_out[at] = "counts the trials"
        elif at not in series and signs.is_clock(values, []) and not request.features:
            left_out[at] = "rises like a clock"
        elif (
            (at not in series and 2 * len(series) >= len(columns))
            or (kinds[at] != usual and values.min() < values.max())
            or signs.is_design(values, codes)
            or signs.is_clock(values, [*codes, *counters.values()])
            or not name
            or words(name) & (_MEASURED if kinds[at] == "fraction" else _MEASURED | _COUNTED)
        ):
            doubtful.append(at)
    # A mere position says nothing of what a column is, so among fractions whole numbers stand out.
    for at in (
        at for at in series if columns[at].name.isdecimal() and (kinds[at], usual) == ("whole", "fraction")
    ):
        if len(columns[at].values) >= signs.FEWEST_ROWS and np.ptp(columns[at].values) > 0:
            doubtful.append(at)
    return left_out, [] if request.features else doubtful
