"""Buckeye's .words and .phones: a header that ends in #, then lines of END COLOUR LABEL; NOTES."""

import re
from pathlib import Path

from manicap.speech.annotations.record import Annotation
from manicap.speech.files import bad_line, read_some_lines
from manicap.speech.spans import Spans
from manicap.speech.text import plain_phone, plain_word

_LINE = re.compile(r"\s*(\d{1,9}(?:\.\d+)?)\s+\d+(?:\s+([^;]*).*)?")


def read_buckeye(path: Path) -> list[Annotation]:
    lines = read_some_lines(path)
    header = next((count for count, (_, line) in enumerate(lines, 1) if line.strip() == "#"), None)
    if header is None:
        raise bad_line(path, *lines[0], "the start of a header that ends in #")
    spans, start = [], 0.0
    for number, line in lines[header:]:
        if not (match := _LINE.fullmatch(line)):
            raise bad_line(path, number, line, "END COLOUR LABEL")
        # A label starts where the last one ended, so one that is out of order has no stretch of its own.
        if (end := float(match[1])) > start:
            spans.append((match[2] or "", start, end))
            start = end
    if path.suffix.lower() == ".words":
        return [Annotation(path.stem, words=Spans.of(spans).tidied(plain_word))]
    return [Annotation(path.stem, phones=Spans.of(spans).tidied(_phone))]


def _phone(label: str) -> str:
    """Capitals mark what is not the speaker's speech: SIL, VOCNOISE, IVER for the interviewer."""
    return "" if label.isupper() else plain_phone(label.partition("+")[0])
