"""Audio files of any rate and channel count, as 16 kHz mono."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from manicap.errors import InputError

SAMPLE_RATE = 16_000
# libsndfile cannot decode the last few, but listing them lets us say so.
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".nist", ".aif", ".aiff", ".au"),
    *(".wv1", ".m4a", ".aac", ".wma"),
)


def find_files(folder: str | Path) -> list[Path]:
    """Every file below `folder` that is not hidden, sorted. Links are followed, each folder once."""
    found: list[Path] = []
    seen = {os.path.realpath(folder)}
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = {os.path.realpath(Path(parent, name)): name for name in sorted(folders) if name[0] != "."}
        folders[:] = [name for path, name in real.items() if path not in seen]
        seen.update(real)
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(found, key=lambda path: path.parts)


def find_audio(folder: str | Path) -> list[Path]:
    """The audio files below `folder`, sorted."""
    return [path for path in find_files(folder) if path.suffix.lower() in AUDIO_SUFFIXES]


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    """An open file that holds samples. Failures to open or decode it name the file and the cause."""
    try:
        with soundfile.SoundFile(path) as file:
            if file.frames == 0:
                raise InputError(f"Cannot read {path}: it holds no samples.")
            yield file
    except soundfile.LibsndfileError as error:
        raise InputError(f"Cannot read {path}: {_diagnose(path, error.error_string)}.") from error


def _diagnose(path: Path, reason: str) -> str:
    try:
        with path.open("rb") as file:
            header = file.read(1024)
    except OSError as error:
        return str(error.strerror).lower()
    if not header:
        return "the file is empty"
    if header.startswith(b"NIST") and b"shorten" in header:
        return "it is SPHERE compressed with shorten. Convert it to WAV with sph2pipe"
    if header.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer. Run git lfs pull"
    return f"it is damaged, or not WAV, FLAC, Ogg, MP3, AIFF or SPHERE audio ({reason.strip('. ')})"


def read_audio(path: str | Path, *, start: float = 0.0, end: float | None = None) -> np.ndarray:
    """The samples from `start` to `end` seconds: float32, 16 kHz, the mean of the channels."""
    with open_audio(Path(path)) as file:
        rate = file.samplerate
        first = min(round(start * rate), file.frames)
        if first:
            file.seek(first)
        samples = file.read(
            -1 if end is None else max(0, round(end * rate) - first), "float32", always_2d=True
        )
    mono = samples[:, 0] if samples.shape[1] == 1 else samples.mean(1)
    if not np.isfinite(mono).all():
        raise InputError(f"Cannot read {path}: some of its samples are NaN or infinite.")
    return resample(mono, rate)


def resample(samples: np.ndarray, rate: int) -> np.ndarray:
    """Mono samples at `rate`, brought to 16 kHz."""
    return samples if rate == SAMPLE_RATE else soxr.resample(samples, rate, SAMPLE_RATE)


def cut(samples: np.ndarray, center: float, duration: float) -> np.ndarray:
    """`duration` seconds of 16 kHz samples around `center`, with silence past either end."""
    clip = np.zeros(round(duration * SAMPLE_RATE), np.float32)
    first = round(center * SAMPLE_RATE) - len(clip) // 2
    inside = samples[max(first, 0) : max(first + len(clip), 0)]
    clip[max(-first, 0) :][: len(inside)] = inside
    return clip
