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
    "repeat repetition row run sample speaker split stim stimulus target time timestamp trial trl "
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
    is_sure = {at for at, stem in series.items() if stem == longest or sizes[stem] > _FEW_COLUMNS}
    named = tuple(pattern for pattern in request.features if pattern != "*")
    kinds, left_out = {}, {}
    for at, (name, values, is_boolean) in enumerate(columns):
        kind = "truth" if is_boolean else "whole" if signs.is_whole(values) else "fraction"
        if at in is_sure or matches(name, named):
            kinds[at] = kind
        elif np.isnan(values).all():
            left_out[at] = "empty"
        elif kind != "fraction" and (not name or names_trials(name)):
            left_out[at] = "describes the trials, by its name" if name else "an index"
        elif signs.is_counter(values, codes) or (signs.is_clock(values, []) and not request.features):
            left_out[at] = "a counter or a clock"
        else:
            kinds[at] = kind
    usual = [kind for kind, count in Counter(kinds.values()).items() if 2 * count > len(kinds)]
    spread = signs.usual_spread([columns[at].values for at in kinds])
    orders = [*codes, *(columns[at].values for at in left_out)]

    def is_doubtful(at: int) -> bool:
        name, values, _ = columns[at]
        if at in is_sure and not name.isdecimal():
            return False
        is_odd = usual not in ([], [kinds[at]]) and values.min() < values.max()
        if at in is_sure:  # a mere position says nothing of what a column is
            is_odd = (is_odd and usual == ["fraction"]) or (signs.dwarfs(values, spread) and values.min() > 0)
            return bool(is_odd and len(values) >= signs.FEWEST_ROWS)
        is_odd |= at not in series and (2 * len(series) >= len(kinds) or signs.dwarfs(values, spread))
        hints = words(name) & (_MEASURED if kinds[at] == "fraction" else _MEASURED | _COUNTED)
        return bool(
            is_odd or hints or not name or signs.is_design(values, codes) or signs.is_clock(values, orders)
        )

    return left_out, [] if request.features else list(filter(is_doubtful, kinds))
