"""The audio that every front end takes."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from manicap.data.arrays import as_numbers
from manicap.errors import InputError
from manicap.speech.audio import HIGHEST_PEAK

_FEWEST_SAMPLES = 320


def as_waveforms(audio: torch.Tensor | ArrayLike) -> torch.Tensor:
    """`audio` as float32 (clips, samples)."""
    waveforms = audio if isinstance(audio, torch.Tensor) else torch.tensor(_samples(audio))
    if waveforms.ndim != 2 or len(waveforms) == 0 or waveforms.shape[1] < _FEWEST_SAMPLES:
        raise InputError(
            f"The audio has shape {tuple(waveforms.shape)}. It must be (clips, samples), with at least "
            f"{_FEWEST_SAMPLES} samples (20 ms at 16 kHz). For one clip, pass clip[None]."
        )
    if not waveforms.is_floating_point():
        raise InputError(
            f"The audio is {waveforms.dtype}. It must be floats scaled to ±1: divide 16-bit samples by 32768."
        )
    # Level matters even to a front end that normalises, since Deep Speech 2's takes a logarithm first.
    if not waveforms.is_meta and (peak := waveforms.detach().abs().max().item()) > HIGHEST_PEAK:
        raise InputError(
            f"The audio reaches {peak:,.0f}. It must be scaled to ±1: divide 16-bit samples by 32768."
        )
    return waveforms.float()


def each_clip(audio: Any) -> list[torch.Tensor]:
    """Clips of any lengths, each as a batch of one."""
    # Numbers in place of clips are one clip's samples, which as_waveforms explains.
    return [as_waveforms(_samples(clip)[None] if np.ndim(clip) else audio) for clip in audio]


def _samples(audio: Any) -> np.ndarray:
    try:
        return np.ascontiguousarray(as_numbers(audio))
    except InputError as error:
        raise InputError(
            "The audio must be arrays of samples at 16 kHz, of one length to a batch. "
            "manicap.speech.read_audio gives those of a file."
        ) from error
