"""Deep Speech 2 as in Table 2, with the strides of the code that the paper used."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from manicap.capture.placement import device_of
from manicap.errors import InputError, check_count
from manicap.networks.contract import SpeechNetwork, seeded
from manicap.networks.convolution import FoldedConv2d
from manicap.networks.recurrent import Bidirectional
from manicap.networks.sizes import check_width, scaled
from manicap.speech.frontends.spectrogram import HOP, Spectrogram
from manicap.speech.frontends.waveforms import each_clip

#: The paper's 29 labels. The first is CTC's blank.
CHARACTERS = "_'ABCDEFGHIJKLMNOPQRSTUVWXYZ "
_CONVOLUTIONS = ["conv1", "norm1", "hardtanh1", "conv2", "norm2", "hardtanh2"]


class FrameNorm(nn.BatchNorm1d):
    """Batch normalisation of (clips, frames, features), over clips and frames alike."""

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return super().forward(frames.flatten(0, 1)).view_as(frames)


class DeepSpeech2(SpeechNetwork):
    """Transcribes speech. `forward` returns (clips, frames, characters) of logits, a frame every 20 ms.

    For clips padded to one length, pass their true `lengths` in samples. `n_units`, `n_layers` and
    `cell` describe the recurrent layers where they are not the paper's five GRUs of 800 × `width`.

    Examples
    --------
    >>> network = mc.networks.DeepSpeech2(width=1 / 32).eval()
    >>> network(np.zeros((3, 16_000))).shape
    torch.Size([3, 51, 29])
    """

    def __init__(
        self,
        characters: Sequence[str] = CHARACTERS,
        *,
        width: float = 1.0,
        n_units: int | None = None,
        n_layers: int = 5,
        cell: str = "gru",
        rng: int | np.random.Generator = 0,
    ) -> None:
        super().__init__()
        self.labels = {"character": list(characters)}
        width, self.n_layers = check_width(width), check_count("n_layers", n_layers)
        self.n_units = scaled(800, width) if n_units is None else check_count("n_units", n_units)
        sizes = {"width": width, "n_units": self.n_units, "n_layers": self.n_layers}
        self.config = {"characters": list(characters), "cell": cell, **sizes}
        channels = scaled(32, width)
        with seeded(rng):
            self.spectrogram = Spectrogram()
            self.conv1 = FoldedConv2d(1, channels, (41, 11), stride=(2, 2), padding=(20, 5))
            self.norm1 = nn.BatchNorm2d(channels)
            self.hardtanh1 = nn.Hardtanh(0, 20)
            # Table 2 says "stride 2 in time only", but its code strides in frequency.
            self.conv2 = FoldedConv2d(channels, channels, (21, 11), stride=(2, 1), padding=(10, 5))
            self.norm2 = nn.BatchNorm2d(channels)
            self.hardtanh2 = nn.Hardtanh(0, 20)
            for index in range(1, n_layers + 1):
                n_inputs = 41 * channels if index == 1 else self.n_units
                self.add_module(f"rnn{index}", Bidirectional(cell, n_inputs, self.n_units))
                self.add_module(f"rnn_norm{index}", FrameNorm(self.n_units))
            self.logits = nn.Linear(self.n_units, len(characters), bias=False)

    def forward(self, waveforms: torch.Tensor, lengths: torch.Tensor | None = None) -> torch.Tensor:
        lengths = None if lengths is None else torch.as_tensor(lengths)
        return self.from_features(self.spectrogram(waveforms, lengths), _spectrogram_frames(lengths))

    def features(self, waveforms: torch.Tensor) -> torch.Tensor:
        """The front end alone: (clips, 161, frames)."""
        return self.spectrogram(waveforms)

    def from_features(self, spectrograms: torch.Tensor, lengths: torch.Tensor | None = None) -> torch.Tensor:
        """Everything after the front end. `lengths` counts frames of the spectrograms."""
        lengths = None if lengths is None else self.output_lengths(lengths)
        maps = spectrograms[:, None]
        ends = None if lengths is None else lengths.to(maps.device).view(-1, 1, 1, 1)
        for name in _CONVOLUTIONS:
            maps = self.get_submodule(name)(maps)
            if ends is not None:
                maps = maps.masked_fill(torch.arange(maps.shape[3], device=maps.device) >= ends, 0)
        frames = maps.flatten(1, 2).transpose(1, 2)
        for index in range(1, self.n_layers + 1):
            frames = self.get_submodule(f"rnn{index}")(frames, lengths)
            frames = self.get_submodule(f"rnn_norm{index}")(frames)
        return self.logits(frames)

    @staticmethod
    def output_lengths(lengths: torch.Tensor) -> torch.Tensor:
        """The frames of logits for so many frames of spectrogram."""
        return (lengths + 1) // 2

    def decode(self, logits: torch.Tensor, lengths: torch.Tensor | None = None) -> list[str]:
        """Greedy decoding: each frame's best label, without repeats and blanks. `lengths` as above."""
        characters = self.labels["character"]
        ends = [None] * len(logits) if lengths is None else self.output_lengths(lengths).tolist()
        best = logits.argmax(2).cpu()
        paths = (path[:end].unique_consecutive().tolist() for path, end in zip(best, ends, strict=True))
        return [" ".join("".join(characters[label] for label in path if label).split()) for path in paths]

    @torch.no_grad()
    def transcribe(self, clips: Iterable[Any]) -> list[str]:
        """The text of each clip. Their lengths may differ."""
        return [self.decode(self(clip.to(device_of(self))))[0] for clip in each_clip(clips)]

    @property
    def time_axes(self) -> dict[str, int | None]:
        recurrent = [f"{kind}{index + 1}" for index in range(self.n_layers) for kind in ("rnn", "rnn_norm")]
        return {
            "spectrogram": 2,
            **dict.fromkeys(_CONVOLUTIONS, 3),
            **dict.fromkeys([*recurrent, "logits"], 1),
        }

    def frame_times(self, layer: str, n_samples: int) -> np.ndarray:
        if layer not in self.time_axes:
            raise InputError(f"{layer!r} has no time steps. These layers do: {', '.join(self.time_axes)}.")
        times = 10.0 * np.arange(Spectrogram.n_frames(n_samples))
        return times if layer == "spectrogram" else times[::2]


def _spectrogram_frames(lengths: torch.Tensor | None) -> torch.Tensor | None:
    return None if lengths is None else 1 + lengths // HOP
