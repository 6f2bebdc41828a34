"""Examples through a network's front end: remembered where possible, and over noise if there is any."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from manicap.errors import InputError
from manicap.speech.audio import find_audio, read_audio, read_header
from manicap.training.augment import Augmentation
from manicap.training.split import Example

_MEMORY = 2 << 30
_SIGNAL_TO_NOISE = (0.0, 20.0)  # decibels
_CLEAN_SHARE = 0.2


class Noise:
    """Background sounds: the audio files below a folder."""

    def __init__(self, folder: str | Path) -> None:
        self.files = find_audio(Path(folder).expanduser())
        if not self.files:
            raise InputError(f"There is no audio in {folder}. noise must be a folder of background sounds.")
        self._seconds = [read_header(path).duration for path in self.files]

    def mix(self, speech: np.ndarray, seconds: float, rng: np.random.Generator) -> np.ndarray:
        """`speech`, which lasts `seconds`, over a random piece of noise at a random level."""
        index = rng.integers(len(self.files))
        start = rng.uniform(0, max(0, self._seconds[index] - seconds))
        noise = np.resize(read_audio(self.files[index], start=start, end=start + seconds), len(speech))
        if not (level := np.linalg.norm(noise)):
            return speech
        gain = np.linalg.norm(speech) / level * 10 ** (-rng.uniform(*_SIGNAL_TO_NOISE) / 20)
        return speech + np.float32(gain) * noise


class Features:
    """`frontend` applied to clips of `seconds`, or to whole utterances if that is None.

    Clips go through one at a time, so a clip's features are the same to the bit whenever they are computed.
    """

    def __init__(
        self, frontend: Callable[[torch.Tensor], torch.Tensor], seconds: float | None, noise: Noise | None
    ) -> None:
        self._frontend, self._seconds, self._noise = frontend, seconds, noise
        self._kept: dict[tuple[Any, ...], np.ndarray] = {}
        self._room = _MEMORY

    def clean(self, example: Example) -> np.ndarray:
        """(frequencies, frames). The caller must not change it."""
        key = (example.utterance.source, example.center)
        if (features := self._kept.get(key)) is None:
            features = self._hear(self._read(example))
            if features.nbytes <= self._room:
                self._kept[key] = features
                self._room -= features.nbytes
        return features

    def noisy(self, example: Example, rng: np.random.Generator) -> np.ndarray:
        if self._noise is None or rng.random() < _CLEAN_SHARE:
            return self.clean(example)
        return self._hear(
            self._noise.mix(self._read(example), self._seconds or example.utterance.duration, rng)
        )

    def _read(self, example: Example) -> np.ndarray:
        utterance = example.utterance
        return (
            utterance.read() if self._seconds is None else utterance.read_clip(example.center, self._seconds)
        )

    def _hear(self, samples: np.ndarray) -> np.ndarray:
        return self._frontend(torch.from_numpy(samples)[None])[0].numpy()


def speech_settings(
    sets: Iterable[list[Example]], augmentation: Augmentation | None, noise: Noise | None
) -> dict[str, Any]:
    """What a task on speech records of its data and their treatment."""
    return {
        "augmentation": augmentation and asdict(augmentation),
        "noise": noise is not None,
        "data": data_digest(sets, noise),
    }


def data_digest(sets: Iterable[list[Example]], noise: Noise | None) -> str:
    """Changes when the examples, their labels or their audio do, but not when a corpus is moved."""
    sample = cache(_sample)
    digest = hashlib.sha256(b"".join(map(_sample, noise.files if noise else [])))
    for examples in sets:
        for e in examples:
            said = e.utterance
            digest.update(repr((e.speaker, e.word, e.center, said.text, said.offset, said.duration)).encode())
            digest.update(sample(said.audio) + (b"" if said.channel is None else b"%d" % said.channel))
        digest.update(b"\n")
    return digest.hexdigest()[:16]


def _sample(path: Path) -> bytes:
    """A digest of a file's size and its middle. Reading all of a large corpus would take many minutes."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size // 2 - 8192))
        return hashlib.sha256(b"%d" % size + file.read(16384)).digest()
