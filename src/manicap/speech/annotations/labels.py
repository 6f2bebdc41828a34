"""Lines of START END LABEL, as in TIMIT's .WRD and .PHN and in HTK and HTS .lab files."""

import re
from pathlib import Path

from manicap.errors import InputError
from manicap.speech.annotations.record import Annotation, timed
from manicap.speech.corpus import Span
from manicap.speech.text import plain_phone, plain_text, read_lines

_LINE = re.compile(r"\s*(\d+)\s+(\d+)\s+(\S+).*")
_HTK_TICKS = 10_000_000


def read_labels(path: Path, ticks_per_second: int) -> list[Span]:
    spans = []
    for number, line in read_lines(path):
        match = _LINE.fullmatch(line)
        if not match:
            raise InputError(f"Cannot read {path}: line {number} is {line[:60]!r}, not START END LABEL.")
        spans.append(Span(match[3], int(match[1]) / ticks_per_second, int(match[2]) / ticks_per_second))
    return spans


def read_lab(path: Path) -> list[Annotation]:
    """A .lab file holds timed phones or, for the Montreal Forced Aligner, a transcript."""
    lines = [line for _, line in read_lines(path)]
    if len(lines) < 2 or not _LINE.fullmatch(lines[0]):
        return [Annotation(path.stem, text=plain_text(" ".join(lines)))]
    return [Annotation(path.stem, phones=timed(read_labels(path, _HTK_TICKS), _central_phone))]


def _central_phone(label: str) -> str:
    """HTS writes a phone with its context, as before-phone+after."""
    match = re.search(r"-([^+]+)\+", label)
    return plain_phone(match[1] if match else label)
