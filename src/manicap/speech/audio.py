"""Audio files of any rate and channel count, as 16 kHz mono on a scale of ±1."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from manicap.errors import InputError
from manicap.speech.files import find_files, unreadable

SAMPLE_RATE = 16_000
# libsndfile cannot decode the last few, but listing them lets us say so.
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".nist", ".aif", ".aiff", ".au"),
    *(".wv1", ".m4a", ".aac", ".wma"),
)
SLACK = 0.25  # seconds by which a header or an annotation may outlast the audio
#: Audio on a scale of ±1 may overshoot a little, but speech on a scale of ±32,768 reaches thousands.
HIGHEST_PEAK = 50
_RATES = (1_000, 768_000)
_MOST_HOURS = 24
_MOST_SAMPLES = 2**29  # in one read: 2 GiB
# libsndfile shortens a file that is cut short without an error, but notes it in its log.
_MISSING_BYTES = re.compile(r"(?:data|SSND|Data Size) +: (\d+) \(should be (\d+)\)")
_MISSING_END = re.compile(
    r"lacks an end-of-stream bit.*Junk after|does not match value from 'ds64'", re.DOTALL
)
_STREAMED = 0x7F00_0000  # bytes; a program that writes to a pipe claims this size or more


class Header(NamedTuple):
    """What an audio file says of itself. `duration` is in seconds."""

    duration: float
    rate: int
    n_channels: int

    def channel(self, index: int | None) -> int | None:
        """A channel that an annotation names. A mono file has nothing to choose from, which gives None."""
        if index is None or self.n_channels == 1:
            return None
        if index >= self.n_channels:
            raise InputError(f"it names a channel beyond the {self.n_channels} of its audio")
        return index


def read_header(path: Path) -> Header:
    with open_audio(path) as file:
        return Header(file.frames / file.samplerate, file.samplerate, file.channels)


def find_audio(folder: str | Path) -> list[Path]:
    """The audio files below `folder`, sorted."""
    return [path for path in find_files(folder) if path.suffix.lower() in AUDIO_SUFFIXES]


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    """An open file whose header is sound. Failures to open or decode it name the file and the cause."""
    try:
        # As bytes, since soundfile refuses names from old archives that are not UTF-8.
        with soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path)) as file:
            if fault := _header_fault(path, file):
                raise unreadable(path, fault)
            yield file
    except soundfile.LibsndfileError as error:
        raise unreadable(path, _diagnose(path, error.error_string)) from error


def _header_fault(path: Path, file: soundfile.SoundFile) -> str | None:
    if file.frames <= 0:
        return "it holds no samples"
    if not _RATES[0] <= file.samplerate <= _RATES[1]:
        return (
            f"its header claims {file.samplerate:,} Hz, but a rate must be {_RATES[0]:,} to {_RATES[1]:,} Hz"
        )
    if file.frames > _MOST_HOURS * 3600 * file.samplerate:
        return (
            f"its header gives no length, or one over the limit of {_MOST_HOURS} hours. Convert or split it"
        )
    if _is_cut_short(path, file):
        return f"it is cut short after {file.frames / file.samplerate:.2f} s. Copy or download it again"
    return None


def _is_cut_short(path: Path, file: soundfile.SoundFile) -> bool:
    kind = file.format
    if kind == "FLAC":  # it fails when it is decoded
        return False
    if kind == "NIST":
        count = re.search(rb"sample_count -i (\d+)", _first_bytes(path))
        # Some writers count the samples of all channels.
        return bool(count and file.frames < int(count[1]) != file.frames * file.channels)
    log = file.extra_info
    sizes = _MISSING_BYTES.search(log)
    # Some writers count the header too.
    return bool((sizes and int(sizes[2]) + 128 < int(sizes[1]) < _STREAMED) or _MISSING_END.search(log))


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1024)
    except OSError as error:
        raise unreadable(path, error) from error


def _diagnose(path: Path, reason: str) -> str:
    header = _first_bytes(path)
    if not header:
        return "the file is empty"
    if header.startswith(b"NIST") and b"shorten" in header:
        return "it is SPHERE compressed with shorten. Convert it to WAV with sph2pipe"
    if header.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer. Run git lfs pull"
    return f"it is damaged, or not WAV, FLAC, Ogg, MP3, AIFF or SPHERE audio ({reason.strip('. ')})"


def read_audio(
    path: str | Path, *, start: float = 0.0, end: float | None = None, channel: int | None = None
) -> np.ndarray:
    """Read an audio file as the networks hear it.

    Parameters
    ----------
    path : str or Path
        WAV, FLAC, Ogg, MP3, AIFF or SPHERE, at any rate.
    start, end : float, optional
        The stretch to read, in seconds. By default all of it.
    channel : int, optional
        Counted from 0. By default the mean of the channels.

    Returns
    -------
    ndarray of shape (n_samples,)
        float32 at 16 kHz, on a scale of ±1.

    Examples
    --------
    >>> import soundfile, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/quiet.wav", np.zeros(8000), 8000)
    ...     mc.speech.read_audio(f"{folder}/quiet.wav", end=0.5).shape
    (8000,)
    """
    samples, rate = read_channels(Path(path), start, end)
    n_channels = samples.shape[1]
    if channel is not None and channel not in range(n_channels):
        raise unreadable(path, f"its channels are numbered 0 to {n_channels - 1}, but channel is {channel!r}")
    mono = samples.mean(1) if channel is None and n_channels > 1 else samples[:, channel or 0]
    return resample(np.ascontiguousarray(mono), rate)


def read_channels(path: Path, start: float, end: float | None) -> tuple[np.ndarray, int]:
    """The file's own (samples, channels) from `start` to `end` seconds, and their rate."""
    with open_audio(path) as file:
        rate = file.samplerate
        first = min(round(start * rate), file.frames)
        count = max(0, (file.frames if end is None else min(round(end * rate), file.frames)) - first)
        if count * max(file.channels, SAMPLE_RATE / rate) > _MOST_SAMPLES:
            raise unreadable(
                path,
                f"{count / rate / 3600:.1f} hours of it are over the limit of {_MOST_SAMPLES:,} samples in "
                "one read. Split it, or list its stretches in a manifest",
            )
        if first:
            file.seek(first)
        samples = file.read(count, "float32", always_2d=True)
    if len(samples) < count - SLACK * rate:
        raise unreadable(
            path, "it ends sooner than its header says. It is cut short, or an MP3 to convert to WAV"
        )
    if not np.isfinite(peak := np.abs(samples).max(initial=0)):
        raise unreadable(path, "some of its samples are NaN or infinite")
    if peak > HIGHEST_PEAK:
        raise unreadable(
            path,
            f"it holds floats that reach {peak:,.0f}, where full scale is 1. If they were 16-bit samples, "
            "divide them by 32768 and save it again",
        )
    return samples, rate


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
