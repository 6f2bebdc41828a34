"""What an annotation file says about one speaker in one recording."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from manicap.speech.corpus import Span


@dataclass(frozen=True)
class Annotation:
    """Times count from the start of the file. `sentences` are transcribed stretches without word times."""

    recording: str
    speaker: str = ""
    text: str = ""
    words: tuple[Span, ...] = ()
    phones: tuple[Span, ...] = ()
    sentences: tuple[Span, ...] = ()


def timed(entries: Iterable[Span], plain: Callable[[str], str]) -> tuple[Span, ...]:
    """The entries in order of time and in `plain` spelling, without the silences."""
    spans = (Span(plain(label), start, end) for label, start, end in entries)
    return tuple(sorted((span for span in spans if span.label), key=lambda span: span.start))
