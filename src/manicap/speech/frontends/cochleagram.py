"""The 256 × 256 cochleagram of Kell et al. (2018)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import nn

from manicap.speech.audio import SAMPLE_RATE
from manicap.speech.frontends.waveforms import as_waveforms

SIZE = 256
_HOP = SAMPLE_RATE // 200
_N_BANDPASS = 203
_OVERLAP = 4  # a filter reaches this many centres to each side
_REACH = 10  # frames to each side of the low-pass filter that resamples envelopes


class Cochleagram(nn.Module):
    """(clips, samples) to (clips, 256, 256): frequency from low to high × time, each clip scaled to 0..1."""

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        levels = envelopes(waveforms)
        levels = levels - levels.amin((1, 2), keepdim=True)
        top = levels.amax((1, 2), keepdim=True)
        rows, columns = (torch.from_numpy(_lanczos(n)).to(levels) for n in levels.shape[1:])
        return rows @ (levels / top.where(top > 0, 1) @ columns.T)


def envelopes(waveforms: torch.Tensor) -> torch.Tensor:
    """The cochleagram before resizing: (clips, 211, frames) of envelopes at 200 Hz, raised to 0.3."""
    waveforms = as_waveforms(waveforms)
    waveforms = nn.functional.pad(waveforms, (0, -waveforms.shape[1] % _HOP))
    groups = _band_groups(waveforms.shape[1])
    # A clip at a time stays in the processor's cache, which is faster than the whole batch at once.
    spectra = (torch.fft.rfft(clip) for clip in waveforms)
    levels = torch.stack([torch.cat([group.envelopes(spectrum) for group in groups]) for spectrum in spectra])
    return levels.clamp(min=0) ** 0.3


def filter_bank(frequencies: np.ndarray) -> np.ndarray:
    """The (211, frequencies) gains. Their squares sum to 1 at every frequency."""
    low, high = _erb_number(np.array([20, SAMPLE_RATE / 2]))
    centres, spacing = np.linspace(low, high, _N_BANDPASS + 2, retstep=True)
    offsets = (_erb_number(frequencies) - centres[1:-1, None]) / (_OVERLAP * spacing)
    bands = np.where(np.abs(offsets) < 1, np.cos(np.pi / 2 * offsets), 0)
    lowpass = np.sqrt(1 - bands[:_OVERLAP] ** 2) * (offsets[:_OVERLAP] < 0)
    highpass = np.sqrt(1 - bands[-_OVERLAP:] ** 2) * (offsets[-_OVERLAP:] > 0)
    return np.concatenate([lowpass, bands, highpass]) / np.sqrt(_OVERLAP)


def _erb_number(hertz: np.ndarray) -> np.ndarray:
    return 9.265 * np.log1p(hertz / (24.7 * 9.265))


@dataclass(frozen=True)
class _BandGroup:
    """Neighbouring bands whose envelopes are computed at one rate, far below the audio's.

    Moving a band down to 0 Hz leaves its envelope as it was, so a short inverse FFT is enough.
    """

    bins: np.ndarray  # (bands, width): each band's part of the spectrum
    gains: np.ndarray  # (bands, width)
    taps: np.ndarray  # (2 · reach, samples a frame): the low-pass filter, a frame a row
    n_frames: int

    def envelopes(self, spectrum: torch.Tensor) -> torch.Tensor:
        bins, gains, taps = (
            torch.from_numpy(a).to(spectrum.device) for a in (self.bins, self.gains, self.taps)
        )
        per_frame = taps.shape[1]
        analytic = torch.fft.ifft(spectrum.take(bins) * gains, self.n_frames * per_frame, norm="forward")
        magnitude = (analytic.real.square() + analytic.imag.square()).sqrt()
        frames = nn.functional.pad(magnitude.view(len(bins), -1, per_frame), (0, 0, _REACH, _REACH - 1))
        # Output frame j sums row k of the filter applied to frame j + k: a diagonal of `parts`.
        parts = (taps @ frames.transpose(1, 2)).contiguous()
        band, row, _ = parts.stride()
        return parts.as_strided((len(bins), len(taps), self.n_frames), (band, row + 1, 1)).sum(1)


@lru_cache(maxsize=8)
def _band_groups(n_samples: int) -> list[_BandGroup]:
    n_frames = n_samples // _HOP
    gains = filter_bank(np.fft.rfftfreq(n_samples, 1 / SAMPLE_RATE)) / n_samples
    gains[:, 1:-1] *= 2  # the analytic signal
    starts, widths = (gains > 0).argmax(1), (gains > 0).sum(1)
    # A magnitude is broader than its band. Sampling at twice the width keeps aliasing near 0.1%.
    rates = 2 ** np.ceil(np.log2(np.maximum(2 * np.maximum.accumulate(widths) / n_frames, 4))).astype(int)
    groups = []
    for per_frame in np.unique(rates):
        (bands,) = np.nonzero(rates == per_frame)
        steps = np.arange(max(1, widths[bands].max()))
        bins = starts[bands, None] + steps
        inside = bins < gains.shape[1]
        bins = bins * inside
        # Each slow sample sits in the middle of the audio samples it stands for, so the clip's ends match.
        delay = (_HOP / per_frame - 1) / 2
        shifted = gains[bands[:, None], bins] * inside * np.exp(2j * np.pi * steps * delay / n_samples)
        times = np.arange(-_REACH * per_frame, _REACH * per_frame) / per_frame + delay / _HOP
        # The Kaiser-windowed sinc of scipy.signal.resample_poly, at these times.
        taps = np.sinc(times) * np.i0(5 * np.sqrt(1 - (times / _REACH) ** 2))
        taps = (taps / taps.sum()).reshape(-1, per_frame)
        groups.append(_BandGroup(bins, shifted.astype(np.complex64), taps.astype(np.float32), n_frames))
    return groups


@lru_cache(maxsize=8)
def _lanczos(n_inputs: int) -> np.ndarray:
    """The (256, n_inputs) matrix that resizes one axis, smoothing first where it shrinks."""
    scale = n_inputs / SIZE
    offsets = (np.arange(n_inputs) + 0.5 - (np.arange(SIZE)[:, None] + 0.5) * scale) / max(scale, 1)
    weights = np.sinc(offsets) * np.sinc(offsets / 3) * (np.abs(offsets) < 3)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
