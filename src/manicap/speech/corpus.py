"""What every reader gives, whatever the corpus looks like on disk. Times are in seconds."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from manicap.errors import InputError
from manicap.speech.audio import cut, read_audio
from manicap.speech.spans import NO_SPANS, Span, Spans
from manicap.wording import abridged, counted


@dataclass(frozen=True, slots=True)
class Utterance:
    """One speaker's stretch of one audio file, beginning `offset` seconds into it.

    `text` is lower-case words without punctuation. It, `words` and `phones` are empty where unknown.
    Those two may be given as any sequence of `Span`.
    """

    id: str
    audio: Path
    speaker: str
    duration: float
    text: str = ""
    words: Spans = field(default=NO_SPANS, hash=False)
    phones: Spans = field(default=NO_SPANS, hash=False)
    offset: float = 0.0

    def __post_init__(self) -> None:
        for tier in ("words", "phones"):
            if type(spans := getattr(self, tier)) is not Spans:
                object.__setattr__(self, tier, Spans.of(spans))

    @property
    def speech(self) -> Span:
        """The stretch from its first word to its last; all of it if they have no times."""
        if not self.words:
            return Span(self.text, 0.0, self.duration)
        times = self.words.times
        return Span(self.text, max(0.0, times.item(0)), min(self.duration, times.item(-1)))

    def read(self) -> np.ndarray:
        """All of it: float32, mono, 16 kHz."""
        return read_audio(self.audio, start=self.offset, end=self.offset + self.duration)

    def read_clip(self, center: float, duration: float) -> np.ndarray:
        """`duration` seconds around `center`, with silence past the ends of the utterance."""
        # Whole seconds fall on a sample at every rate, and the slack hides the resampler's edges.
        start = max(0, int(center - duration / 2 - 0.05))
        end = min(self.duration, center + duration / 2 + 0.05)
        samples = read_audio(self.audio, start=self.offset + start, end=self.offset + end)
        return cut(samples, center - start, duration)


@dataclass(frozen=True, repr=False)
class Corpus:
    """Utterances, where they were found, and the name of the layout that they were found in."""

    path: Path
    kind: str
    utterances: tuple[Utterance, ...]

    @property
    def speakers(self) -> list[str]:
        return sorted({utterance.speaker for utterance in self.utterances})

    @property
    def isolated(self) -> bool:
        """Whether each utterance is a single word, as opposed to running speech."""
        return {len(u.words or u.text.split()) for u in self.utterances} - {0} == {1}

    def select(self, *, speakers: Iterable[str]) -> Self:
        """The utterances of `speakers` alone."""
        wanted = {speakers} if isinstance(speakers, str) else set(map(str, speakers))
        unknown = sorted(wanted.difference(self.speakers))
        if unknown or not wanted:
            raise InputError(
                f"{self.path} has no speaker {abridged(unknown) or 'in an empty list'}. "
                f"Its speakers are {abridged(self.speakers)}."
            )
        return replace(self, utterances=tuple(u for u in self.utterances if u.speaker in wanted))

    def describe(self) -> str:
        seconds = sum(utterance.duration for utterance in self.utterances)
        length = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
        utterances, speakers = (
            counted(len(self.utterances), "utterance"),
            counted(len(self.speakers), "speaker"),
        )
        return f"{self.kind}, {utterances}, {speakers}, {length}"

    def __repr__(self) -> str:
        return f"Corpus({self.describe()})"
