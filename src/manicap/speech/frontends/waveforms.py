"""The audio that every front end takes."""

import torch
from numpy.typing import ArrayLike

from manicap.errors import InputError

_FEWEST_SAMPLES = 320


def as_waveforms(audio: torch.Tensor | ArrayLike) -> torch.Tensor:
    """`audio` as float32 (clips, samples)."""
    waveforms = audio if isinstance(audio, torch.Tensor) else torch.tensor(audio)
    if waveforms.ndim != 2 or len(waveforms) == 0 or waveforms.shape[1] < _FEWEST_SAMPLES:
        raise InputError(
            f"The audio has shape {tuple(waveforms.shape)}. It must be (clips, samples), with at least "
            f"{_FEWEST_SAMPLES} samples (20 ms at 16 kHz). For one clip, pass clip[None]."
        )
    if not waveforms.is_floating_point():
        raise InputError(
            f"The audio is {waveforms.dtype}. It must be floats scaled to ±1: divide 16-bit samples by 32768."
        )
    return waveforms.float()
