"""What an annotation file says about one speaker in one recording."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from manicap.errors import InputError
from manicap.speech.audio import SLACK
from manicap.speech.spans import NO_SPANS, Spans


class Annotation(NamedTuple):
    """Times count from the start of the file. `sentences` are transcribed stretches without word times."""

    recording: str
    speaker: str = ""
    text: str = ""
    words: Spans = NO_SPANS
    phones: Spans = NO_SPANS
    sentences: Spans = NO_SPANS
    tiers: Mapping[str, Spans] = MappingProxyType({})
    channel: str = ""  # as the file names it

    @property
    def end(self) -> float:
        """The latest time of its speech. Other tiers count only without that, as a note may run on."""
        spoken = max(self.words.end, self.phones.end, self.sentences.end)
        return spoken or max((spans.end for spans in self.tiers.values()), default=0.0)


def check_fit(path: Path, end: float, audio: Path, duration: float) -> None:
    """Labels that outlast a recording belong to another one, or count in another unit."""
    if end > duration + SLACK:
        raise InputError(
            f"Cannot use {path}: its labels run to {end:.2f} s, but {audio.name} lasts {duration:.2f} s."
        )
