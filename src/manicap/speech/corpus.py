"""What every reader gives, whatever the corpus looks like on disk. Times are in seconds."""

import math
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
    """One speaker's stretch of one audio file.

    Attributes
    ----------
    id, speaker : str
    audio : Path
    offset, duration : float
        Where in the file it starts, and its length, in seconds.
    channel : int or None
        The speaker's own channel, from 0; or None for the mean of the channels.
    text : str
        Lower-case words without punctuation; empty where unknown.
    words, phones : sequence of Span
        Timed from the start of the utterance; empty where unknown.
    columns : dict of str to str
        Its labels from a manifest, such as ``{"accent": "Scottish"}``.
    tiers : dict of str to sequence of Span
        Its other tiers of annotation, such as tones.

    Examples
    --------
    >>> said = [mc.speech.Span("hello", 0.5, 1.0)]
    >>> mc.speech.Utterance("take1", "take1.wav", "ann", 2.0, "hello", said).speech
    Span(label='hello', start=0.5, end=1.0)
    """

    id: str
    audio: Path
    speaker: str
    duration: float
    text: str = ""
    words: Spans = field(default=NO_SPANS, hash=False)
    phones: Spans = field(default=NO_SPANS, hash=False)
    offset: float = 0.0
    channel: int | None = None
    columns: dict[str, str] = field(default_factory=dict, hash=False)
    tiers: dict[str, Spans] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for tier in ("words", "phones"):
            if type(spans := getattr(self, tier)) is not Spans:
                object.__setattr__(self, tier, Spans.of(spans))

    @property
    def source(self) -> tuple[Path, float, float, int | None]:
        """All that decides its samples."""
        return self.audio, self.offset, self.duration, self.channel

    @property
    def speech(self) -> Span:
        """The stretch from its first word to its last; all of it if they have no times."""
        if not self.words:
            return Span(self.text, 0.0, self.duration)
        times = self.words.times
        return Span(self.text, max(0.0, times.item(0)), min(self.duration, times.item(-1)))

    def read(self, start: float = 0.0, end: float = math.inf) -> np.ndarray:
        """As much of `start` to `end` seconds as lies inside it, by default all: float32, mono, 16 kHz."""
        start, end = self.offset + max(start, 0.0), self.offset + min(end, self.duration)
        return read_audio(self.audio, start=start, end=end, channel=self.channel)

    def read_clip(self, center: float, duration: float) -> np.ndarray:
        """`duration` seconds around `center`, with silence past the ends of the utterance."""
        # Whole seconds fall on a sample at every rate, and the slack hides the resampler's edges.
        start = max(0, int(center - duration / 2 - 0.05))
        return cut(self.read(start, center + duration / 2 + 0.05), center - start, duration)


@dataclass(frozen=True, repr=False)
class Corpus:
    """Utterances, as `load_corpus` finds them.

    Attributes
    ----------
    path : Path
        The folder or manifest.
    kind : str
        The name of its layout, such as "LibriSpeech".
    utterances : tuple of Utterance

    Examples
    --------
    >>> take = mc.speech.Utterance("take1", "take1.wav", "ann", 2.0, columns={"accent": "Irish"})
    >>> corpus = mc.speech.Corpus("takes", "manifest", (take,))
    >>> corpus.speakers, corpus.columns
    (['ann'], ['accent'])
    """

    path: Path
    kind: str
    utterances: tuple[Utterance, ...]

    @property
    def speakers(self) -> list[str]:
        return sorted({utterance.speaker for utterance in self.utterances})

    @property
    def columns(self) -> list[str]:
        """The names of its manifest's columns of labels."""
        return sorted({name for utterance in self.utterances for name in utterance.columns})

    @property
    def tiers(self) -> list[str]:
        """The names of its tiers of annotation, besides words and phones."""
        return sorted({name for utterance in self.utterances for name in utterance.tiers})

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
