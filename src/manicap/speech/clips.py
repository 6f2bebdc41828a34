"""Labelled clips of one length: the points of a set of manifolds, before any network has heard them."""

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

_WINDOWS = (0.05, 30.0)


class Clip(NamedTuple):
    label: str
    utterance: Utterance
    center: float  # seconds into the utterance


@dataclass(frozen=True, repr=False)
class ClipSet:
    """`name` is what results call the set, `kind` what its labels are, and `window` a clip's seconds."""

    name: str
    kind: str
    window: float
    clips: tuple[Clip, ...]

    @property
    def labels(self) -> list[str]:
        return [clip.label for clip in self.clips]

    def with_window(self, window: float, *, name: str | None = None) -> Self:
        """The same moments with more or less context on both sides."""
        return replace(self, window=check_window(window), name=name or self.name)

    def read(self, *, n_jobs: int | None = None) -> np.ndarray:
        """The audio: (clips, samples), float32 at 16 kHz."""
        return read_clips(self.clips, self.window, n_jobs=n_jobs)

    def describe(self) -> str:
        n_manifolds = len(set(self.labels))
        return f"{n_manifolds} manifolds × {len(self.clips) / n_manifolds:g} clips of {self.window:g} s"

    def __repr__(self) -> str:
        return f"ClipSet({self.name}: {self.describe()})"


def check_window(window: float) -> float:
    if not (isinstance(window, Real) and _WINDOWS[0] <= window <= _WINDOWS[1]):
        raise InputError(
            f"window must be from {_WINDOWS[0]} to {_WINDOWS[1]:g} seconds, but it is {window!r}."
        )
    return float(window)


def read_clips(clips: Sequence[Clip], window: float, *, n_jobs: int | None = None) -> np.ndarray:
    """Only the stretches that are needed are decoded, so recordings may be hours long."""
    audio = np.empty((len(clips), round(window * SAMPLE_RATE)), np.float32)
    with progress("Reading clips", len(clips)) as advance:

        def read(row: int) -> None:
            audio[row] = clips[row].utterance.read_clip(clips[row].center, window)
            advance(1)

        thread_map(read, range(len(clips)), n_jobs)
    return audio
