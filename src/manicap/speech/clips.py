"""Labelled clips: the points of a set of manifolds, before any network has heard them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from manicap.errors import InputError
from manicap.parallel import thread_map
from manicap.progress import progress
from manicap.speech.audio import SAMPLE_RATE
from manicap.speech.corpus import Utterance
from manicap.speech.units import fits

SHORTEST_CLIP, LONGEST_CLIP = 0.05, 30.0  # seconds


class Clip(NamedTuple):
    label: str
    utterance: Utterance
    center: float  # seconds into the utterance

    def fills(self, window: float) -> bool:
        """Whether the window around it lies inside its utterance, to within a sample."""
        return bool(fits(self.center, self.utterance.duration, window - 2 / SAMPLE_RATE))

    def read(self, window: float, *, padded: bool) -> np.ndarray:
        """The window around it. What lies outside its utterance is silence if `padded`, and else left off."""
        if padded or self.fills(window):
            return self.utterance.read_clip(self.center, window)
        return self.utterance.read(self.center - window / 2, self.center + window / 2)


@dataclass(frozen=True, repr=False)
class ClipSet:
    """Labelled clips, as `choose_clips` gives them.

    Attributes
    ----------
    name : str
        What results call the set.
    kind : str
        What its labels are: "word", "speaker", "phoneme", "character", "pos", "column" or "tier".
    window : float
        The seconds of a clip. For a column, the most that is heard of an utterance.
    clips : tuple of Clip
        Each has a `label`, an `utterance` and a `center`.

    Examples
    --------
    >>> from manicap.speech import Corpus, Utterance
    >>> takes = [Utterance(name, f"{name}.wav", name, 6.0) for name in ("ann", "bob")]
    >>> corpus = Corpus("talks", "recordings", takes)
    >>> clips = mc.speech.choose_clips(corpus, "speaker", n_manifolds=2, n_points=3)
    >>> clips.with_window(0.5)
    ClipSet(speaker: 2 manifolds × 3 clips of 0.5 s)
    """

    name: str
    kind: str
    window: float
    clips: tuple[Clip, ...]

    @property
    def labels(self) -> list[str]:
        return [clip.label for clip in self.clips]

    @property
    def n_points(self) -> int:
        """The clips of each manifold; of the smallest, if they differ."""
        return min(Counter(self.labels).values())

    @property
    def groups(self) -> list[str] | None:
        """Each clip's speaker, since one voice's clips are not independent: the `groups` of `Manifolds`.

        None where the speakers are the labels, or where there is only one and so nothing to tell apart.
        """
        speakers = [clip.utterance.speaker for clip in self.clips]
        return None if self.kind == "speaker" or len(set(speakers)) == 1 else speakers

    def with_window(self, window: float, *, name: str | None = None) -> Self:
        """The same moments with more or less context on both sides."""
        return replace(self, window=check_window(window), name=name or self.name)

    def read(self, *, n_jobs: int | None = None) -> np.ndarray:
        """The audio as (clips, samples), float32 at 16 kHz, with silence where an utterance falls short."""
        return np.stack(read_clips(self.clips, self.window, padded=True, n_jobs=n_jobs))

    def read_unpadded(self, *, n_jobs: int | None = None) -> list[np.ndarray]:
        """Each clip's own samples, without added silence, as a mean over frames needs them."""
        return read_clips(self.clips, self.window, padded=False, n_jobs=n_jobs)

    def describe(self) -> str:
        n_manifolds = len(set(self.labels))
        clips = "utterances" if self.kind == "column" else f"clips of {self.window:g} s"
        return f"{n_manifolds} manifolds × {self.n_points} {clips}"

    def __repr__(self) -> str:
        return f"ClipSet({self.name}: {self.describe()})"


def check_window(window: float) -> float:
    if not (isinstance(window, Real) and SHORTEST_CLIP <= window <= LONGEST_CLIP):
        raise InputError(
            f"window must be from {SHORTEST_CLIP} to {LONGEST_CLIP:g} seconds, but it is {window!r}."
        )
    return float(window)


def read_clips(clips: Sequence[Clip], window: float, *, padded: bool, n_jobs: int | None) -> list[np.ndarray]:
    """Only the stretches that are needed are decoded, so recordings may be hours long."""
    with progress("Reading clips", len(clips)) as advance:

        def read(clip: Clip) -> np.ndarray:
            samples = clip.read(window, padded=padded)
            advance(1)
            return samples

        return thread_map(read, clips, n_jobs)
