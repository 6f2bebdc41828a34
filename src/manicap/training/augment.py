"""Random changes to features, which are far cheaper than changing the audio and hearing it again."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """The largest change of each kind, as a share of the axis that it acts on."""

    jitter: float = 0.0  # a shift in time
    stretch: float = 0.0  # of time, about the centre
    shift: float = 0.0  # in frequency: another voice, on a cochleagram's nearly logarithmic axis
    scale: float = 0.0  # of frequency: another voice, on a spectrogram's linear axis
    tilt: float = 0.0  # a smooth gain across frequency: another microphone
    frequency_mask: float = 0.0
    time_mask: float = 0.0

    def __call__(
        self, features: np.ndarray, rng: np.random.Generator, n_frames: int | None = None
    ) -> np.ndarray:
        """A changed copy of (frequencies, frames), spread over `n_frames` if given."""
        height, width = features.shape
        n_frames = n_frames or width
        jitter, stretch, shift, scale, slope, bend = rng.uniform(-1, 1, 6)
        rows = np.arange(height) * (1 + self.scale * scale) + self.shift * shift * height
        times = (np.arange(n_frames) + 0.5) / n_frames - 0.5
        columns = (times * (1 + self.stretch * stretch) + 0.5 + self.jitter * jitter) * width - 0.5
        changed = features[_inside(rows, height)].take(_inside(columns, width), axis=1)
        if self.tilt:
            angles = np.linspace(0, np.pi, height, dtype=np.float32)[:, None]
            changed *= np.exp(self.tilt * (float(slope) * np.cos(angles) + float(bend) * np.cos(2 * angles)))
        level = changed.mean()
        for axis, share in ((changed, self.frequency_mask), (changed.T, self.time_mask)):
            size = round(rng.uniform(0, share) * len(axis))
            axis[rng.integers(len(axis) - size + 1) :][:size] = level
        return changed


def _inside(positions: np.ndarray, size: int) -> np.ndarray:
    """The nearest indices, mirrored at the ends."""
    return size - 1 - np.abs(size - 1 - np.abs(np.rint(positions).astype(int)))
