"""Lines of START END LABEL, as in TIMIT's .WRD and .PHN and in .lab files, and plain transcripts."""

import re
from pathlib import Path

from manicap.speech.annotations.record import Annotation
from manicap.speech.files import bad_line, read_some_lines, unreadable
from manicap.speech.spans import Spans
from manicap.speech.text import plain_phone, plain_text, plain_word

Lines = list[tuple[int, str]]

_TIME = r"(\d{1,18}(?:[.,]\d+)?)"
# Audacity leaves the label of a silence out.
_LINE = re.compile(rf"\s*{_TIME}\s+{_TIME}(?:\s+(\S+).*|\t)")
_HTK_TICKS = 10_000_000
_BRIEFEST = 0.001  # seconds that a label lasts on average; less means that its unit is another


def read_labels(path: Path, ticks_per_second: int) -> Spans:
    """Whole numbers count ticks, and decimals seconds."""
    return _timed(path, read_some_lines(path), ticks_per_second)


def read_lab(path: Path) -> list[Annotation]:
    """A .lab file holds timed phones, timed words if it is NAME_words.lab, or a transcript."""
    lines = read_some_lines(path)
    if not _have_times(lines):
        return [Annotation(path.stem, text=_joined(lines))]
    spans = _timed(path, lines, _HTK_TICKS)
    if re.search(r"[_.-]words?$", path.stem.lower()):
        return [Annotation(path.stem, words=spans.tidied(plain_word))]
    return [Annotation(path.stem, phones=spans.tidied(_central_phone))]


def read_transcript(path: Path) -> str:
    lines = read_some_lines(path)
    if _have_times(lines):
        raise unreadable(
            path, f"it holds times, not a transcript. Name it {path.stem}_words.lab or {path.stem}_phones.lab"
        )
    return _joined(lines)


def _joined(lines: Lines) -> str:
    return plain_text(" ".join(line for _, line in lines))


def _have_times(lines: Lines) -> bool:
    """A transcript's line may open with numbers, but not half its lines, nor with so many digits."""
    pairs = [match[1] + match[2] for _, line in lines if (match := _LINE.fullmatch(line))]
    return 2 * len(pairs) >= len(lines) and any(len(pair) > 5 or not pair.isdigit() for pair in pairs)


def _timed(path: Path, lines: Lines, ticks_per_second: int) -> Spans:
    # Festival's and ARCTIC's files have a header that ends in #, then lines of END COLOUR LABEL.
    header = next((count for count, (_, line) in enumerate(lines, 1) if line.strip() == "#"), 0)
    labels: list[str] = []
    times: list[float] = []
    in_seconds = bool(header)
    for number, line in lines[header:]:
        if line.lstrip().startswith("#"):
            continue
        if not (match := _LINE.fullmatch(line)):
            raise bad_line(path, number, line, "END COLOUR LABEL" if header else "START END LABEL")
        start, end = float(match[1].replace(",", ".")), float(match[2].replace(",", "."))
        if header:
            start, end = times[-1] if times else 0.0, start
        if end < start:
            raise bad_line(path, number, line, "a label that ends after it starts")
        in_seconds |= not (match[1] + match[2]).isdigit()
        labels.append(match[3] or "")
        times += start, end
    spans = Spans(labels, times if in_seconds else [time / ticks_per_second for time in times])
    if spans.end < _BRIEFEST * len(spans):
        raise unreadable(
            path,
            f"its labels would end at {spans.end:g} s, since whole numbers count {ticks_per_second:,} to a "
            "second here. Write the times in seconds, with a decimal point",
        )
    return spans


def _central_phone(label: str) -> str:
    """HTS writes a phone with its context, as before-phone+after."""
    match = re.match(r"[^-]*-([^+]+)\+", label)
    return plain_phone(match[1] if match else label)
