"""The syntax of a TextGrid, long or short.

Only quoted texts and free-standing numbers count, and all else is comment. praatio is not used: it takes a
file that is cut short for a whole one, and is several times slower.
"""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from manicap.speech.files import read_text, unreadable
from manicap.speech.spans import Spans

_TEXT = re.compile(r'"([^"]*(?:""[^"]*)*)"')
_TEXT_OR_COMMENT = re.compile(r'("[^"]*")|!.*')
_SHORT_NUMBER = re.compile(r"\s([-+.\d]\S*)")
_LONG_NUMBER = re.compile(r"=[ \t]*+([!-~]++)")  # the long form names each, which is much faster to find
_float = lru_cache(maxsize=1 << 15)(float)  # most times recur
_TIMES_AN_ENTRY = {"IntervalTier": 2, "TextTier": 1}


def read_tiers(path: Path) -> list[tuple[str, Spans]]:
    """Each tier's name and intervals, the blank ones included. A point is an interval of no length."""
    content = read_text(path)
    if not content.strip():
        raise unreadable(path, "the file is empty")
    texts, rest = _split(content)
    if texts[:2] not in (["ooTextFile", "TextGrid"], ["ooTextFile short", "TextGrid"]):
        raise unreadable(path, "it is damaged, or not a TextGrid. In Praat, use Save as text file")
    try:
        numbers = (_LONG_NUMBER if "xmax" in rest else _SHORT_NUMBER).findall(rest)
        return _tiers(texts[2:], np.fromiter(map(_float, numbers), float, len(numbers)))
    except IndexError as error:
        raise unreadable(path, "it is cut short, or has fewer intervals than it says") from error
    except ValueError as error:
        raise unreadable(path, f"it is damaged ({str(error)[:100]})") from error


def _split(content: str) -> tuple[list[str], str]:
    """The quoted texts, and all that is between them. Within a text, "" stands for a quotation mark."""
    if "!" in content:
        content = _TEXT_OR_COMMENT.sub(r"\1", content)
    pieces = content.split('"')
    if len(pieces) % 2 and all(pieces[2:-1:2]):
        return pieces[1::2], "\n".join(pieces[::2])
    pieces = _TEXT.split(content)
    return [text.replace('""', '"') for text in pieces[1::2]], "\n".join(pieces[::2])


def _tiers(texts: list[str], numbers: np.ndarray) -> list[tuple[str, Spans]]:
    """The numbers are the grid's start, end and size, then each tier's start, end, size and times."""
    if not np.isfinite(numbers).all():
        raise ValueError("one of its numbers is not finite")
    tiers = []
    n_tiers, numbers = int(numbers[2]) if len(numbers) != 2 else 0, numbers[3:]
    for _ in range(n_tiers):
        kind, name, size = texts[0], texts[1], int(numbers[2])
        if kind not in _TIMES_AN_ENTRY or size < 0:
            raise ValueError("a tier does not have as many intervals as it says")
        n_times = size * _TIMES_AN_ENTRY[kind]
        labels, times = texts[2 : 2 + size], numbers[3 : 3 + n_times]
        if len(labels) < size or len(times) < n_times:
            raise IndexError
        texts, numbers = texts[2 + size :], numbers[3 + n_times :]
        times = times if kind == "IntervalTier" else times.repeat(2)
        if not (times[::2] <= times[1::2]).all():
            raise ValueError(f"an interval of the tier {name!r} ends before it starts")
        tiers.append((name, Spans(labels, times)))
    if texts or len(numbers):
        raise ValueError("it has more tiers or intervals than it says")
    return tiers
