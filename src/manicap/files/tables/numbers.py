"""Numbers as they are written in a table's cells."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice
from typing import Any

from manicap.errors import InputError

MISSING_MARKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "null", "None", "<NA>")

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
# Also with brackets, groups of thousands or a unit, which are refused later. Dates and times do not match.
_MEANT_AS_NUMBER = re.compile(r"\(?[-+]?\d{0,20}([.,' ]\d{3})*[.,]?\d+(e[-+]?\d+)?( ?[-)%]| [a-zμ/]+)?", re.I)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
EXCEL_ERROR = re.compile(r"#[\w/]+[!?]")  # #DIV/0! and the like, in any language
_MOST_CELLS, _ENOUGH_MARKS = 200_000, 200
_TRUTH = {"true": 1.0, "false": 0.0}


def _plain(cell: Any) -> str:
    return unicodedata.normalize("NFKC", str(cell)).strip().replace("−", "-")


def as_number(cell: Any, decimal: str) -> float | None:
    """NaN for a missing value, and None for anything that is not a number."""
    if not isinstance(cell, str) and isinstance(cell, float | None):
        return float("nan") if cell is None else cell
    text = _plain(cell)
    if text in MISSING_MARKS:
        return float("nan")
    if decimal == ",":
        text = text.translate(str.maketrans(",.", ".,"))
    return float(text) if _NUMBER.fullmatch(text) else _TRUTH.get(text.lower())


def looks_like_number(cell: Any) -> bool:
    text = _plain(cell)
    return len(text) < 64 and bool(_NUMBER.fullmatch(text) or _MEANT_AS_NUMBER.fullmatch(text))


def decimal_mark(place: str, cells: Iterable[str], separator: str) -> str:
    """The mark that most of the first numbers have. 1,234 does not say whether it has one: 0,234 does."""
    marks, unsure, has_hundreds = "", "", False
    for cell in islice(cells, _MOST_CELLS):
        if _MAYBE_THOUSANDS.fullmatch(cell):
            unsure = unsure or cell
        elif cell.isdecimal():
            has_hundreds |= len(cell) == 3
        elif looks_like_number(cell) and len(marks := marks + re.sub("[^.,]", "", cell)[-1:]) > _ENOUGH_MARKS:
            break
    # 1.043 is a plain fraction, unless it stands beside 987 or in a file from where commas are decimal marks.
    if unsure and not marks and ("," in unsure or separator == ";" or has_hundreds):
        raise InputError(
            f"In {place}, {unsure!r} could be a fraction or a number of thousands. Pass --decimal "
            f"'{unsure[-4]}' if it is a fraction, or save the file without separators of thousands."
        )
    return max(".,", key=marks.count)
