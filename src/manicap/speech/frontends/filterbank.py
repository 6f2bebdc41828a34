"""A small mel filterbank, for networks that must train in minutes."""

import numpy as np
import torch
from torch import nn

from manicap.speech.audio import SAMPLE_RATE
from manicap.speech.frontends.waveforms import as_waveforms

N_BANDS = 40
_WINDOW, _HOP = 512, 320
_FLOOR = 1e-6  # of a clip's strongest band, so that digital silence looks like a quiet room


class Filterbank(nn.Module):
    """(clips, samples) to (clips, 40, frames) of log energies, frame j centred at 20·j ms.

    Each clip is standardised, so its level does not matter.
    """

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        waveforms = as_waveforms(waveforms)
        window = torch.hann_window(_WINDOW, device=waveforms.device)
        power = torch.stft(waveforms, _WINDOW, _HOP, window=window, return_complex=True).abs().square()
        bands = _TRIANGLES.to(power) @ power
        levels = (bands / bands.amax((1, 2), keepdim=True).clamp(min=1e-30) + _FLOOR).log()
        spread, mean = torch.std_mean(levels, dim=(1, 2), keepdim=True)
        return (levels - mean) / spread.clamp(min=1e-3)

    @staticmethod
    def frame_times(n_samples: int) -> np.ndarray:
        """In milliseconds."""
        return np.arange(1 + n_samples // _HOP) * _HOP * 1000 / SAMPLE_RATE


def _triangles() -> torch.Tensor:
    """(bands, bins), evenly spaced in mels."""
    mels = np.log1p(np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE) / 700)
    places = mels / mels[-1] * (N_BANDS + 1)
    return torch.from_numpy(np.maximum(0, 1 - np.abs(places - np.arange(1, N_BANDS + 1)[:, None])))


_TRIANGLES = _triangles()
