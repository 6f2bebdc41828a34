"""Numbers as they are written in a table's cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

from manicap.errors import InputError

MISSING_MARKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "null", "None", "<NA>")

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
# Also with brackets, groups of thousands or a unit, which are refused later. Dates and times do not match.
_MEANT_AS_NUMBER = re.compile(r"\(?[-+]?\d{0,20}([.,' ]\d{3})*[.,]?\d+(e[-+]?\d+)?( ?[-)%]| [a-zμ/]+)?", re.I)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
EXCEL_ERROR = re.compile(r"#[\w/]+[!?]")  # #DIV/0! and the like, in any language
_ENOUGH_MARKS = 200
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


def decimal_mark(place: str, rows: Iterable[list[str]], separator: str) -> str:
    """The mark that most of the first numbers have. 1,234 does not say whether it has one: 0,234 does."""
    sure: Counter[str] = Counter()
    unsure: dict[int, str] = {}  # an example from each column
    whole = set()
    for row in rows:
        for column, cell in enumerate(row):
            if _MAYBE_THOUSANDS.fullmatch(cell):
                unsure.setdefault(column, cell)
            elif cell.lstrip("+-").isdecimal():
                whole.add(column)
            elif looks_like_number(cell) and (marks := re.findall("[.,]", cell)):
                sure[marks[-1]] += 1
        if sure.total() > _ENOUGH_MARKS:
            break
    if sure:
        return "," if sure[","] > sure["."] else "."
    for column, cell in unsure.items():
        # Numbers that were rounded to three places have no whole ones among them.
        if "," in cell or separator == ";" or column in whole:
            raise InputError(
                f"In {place}, {cell!r} could be a fraction or a number of thousands. Pass --decimal "
                f"'{cell[-4]}' if it is a fraction, or save the file without separators of thousands."
            )
    return "."
