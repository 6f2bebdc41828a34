"""Numbers as they are written in a table's cells."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from manicap.errors import InputError

MISSING_MARKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "null", "None", "<NA>")

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
# Also with brackets, groups of thousands or a unit, which are refused later. Dates and times do not match.
_MEANT_AS_NUMBER = re.compile(r"\(?[-+]?\d{0,20}([.,' ]\d{3})*[.,]?\d+(e[-+]?\d+)?( ?[-)%]| [a-zμ/]+)?", re.I)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
EXCEL_ERROR = re.compile(r"#[\w/]+[!?]")  # #DIV/0! and the like, in any language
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
    """The mark that most of the numbers have. 1,234 alone does not say whether it is one."""
    numbers = [cell.strip() for cell in cells if looks_like_number(cell)]
    commas = [number for number in numbers if number.rfind(",") > number.rfind(".")]
    points = [number for number in numbers if number.rfind(".") > number.rfind(",")]
    mark, marked = (",", commas) if len(commas) > len(points) else (".", points)
    usual = "," if separator == ";" else "."
    if marked and mark != usual and all(map(_MAYBE_THOUSANDS.fullmatch, marked)):
        raise InputError(
            f"In {place}, {marked[0]!r} could be a fraction or a number of thousands. Pass "
            f"--decimal '{mark}' if it is a fraction, or save the file without separators of thousands."
        )
    return mark
