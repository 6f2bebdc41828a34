"""The 161-bin spectrogram of Deep Speech 2."""

import torch
from torch import nn

from manicap.speech.frontends.waveforms import as_waveforms

WINDOW = 320
HOP = 160


class Spectrogram(nn.Module):
    """(clips, samples) to (clips, 161, frames), frame j centred at 10·j ms.

    With `lengths`, the samples of each clip that are not padding, its further frames are zero.
    """

    def forward(self, waveforms: torch.Tensor, lengths: torch.Tensor | None = None) -> torch.Tensor:
        waveforms = as_waveforms(waveforms)
        if lengths is not None:
            # The reflection and the normalisation both depend on where a clip ends.
            clips = [self.forward(clip[None, :n])[0] for clip, n in zip(waveforms, lengths, strict=True)]
            n_frames = self.n_frames(waveforms.shape[1])
            return torch.stack([nn.functional.pad(clip, (0, n_frames - clip.shape[1])) for clip in clips])
        window = torch.hamming_window(WINDOW, periodic=False, device=waveforms.device)
        levels = torch.stft(waveforms, WINDOW, HOP, window=window, return_complex=True).abs().log1p()
        spread, mean = torch.std_mean(levels, dim=(1, 2), keepdim=True)
        return (levels - mean) / spread.where(spread > 0, 1)

    @staticmethod
    def n_frames(n_samples: int) -> int:
        return 1 + n_samples // HOP
