"""Networks that name the word or the speaker at the centre of a clip of fixed length."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from manicap.capture.placement import device_of
from manicap.networks.contract import SpeechNetwork
from manicap.networks.sizes import check_clip_seconds
from manicap.speech.audio import SAMPLE_RATE
from manicap.speech.frontends.waveforms import as_waveforms, each_clip


class ClipClassifier(SpeechNetwork):
    """`labels` gives each head's classes, as in `{"word": [...], "speaker": [...]}`.

    `forward` returns `{head: (clips, classes)}`. A clip of another length than `clip_seconds` is cut or
    padded about its centre, since resizing it would change the speed of speech.
    """

    def __init__(self, labels: Mapping[str, Sequence[str]], clip_seconds: float, **options: Any) -> None:
        super().__init__()
        self.labels = {head: list(classes) for head, classes in labels.items()}
        self.clip_seconds = check_clip_seconds(clip_seconds)
        self.n_samples = round(clip_seconds * SAMPLE_RATE)
        self.config = {"labels": self.labels, **options, "clip_seconds": self.clip_seconds}

    @abstractmethod
    def features(self, waveforms: torch.Tensor) -> torch.Tensor:
        """The front end alone: (clips, frequencies, frames)."""

    @abstractmethod
    def from_features(self, features: torch.Tensor) -> dict[str, torch.Tensor]:
        """Everything after the front end."""

    def forward(self, waveforms: torch.Tensor) -> dict[str, torch.Tensor]:
        return self.from_features(self.features(waveforms))

    @torch.no_grad()
    def classify(self, clips: Iterable[Any]) -> dict[str, list[str]]:
        """Each head's most likely class for each clip."""
        scores = self(torch.cat([self.fitted(clip) for clip in each_clip(clips)]).to(device_of(self)))
        return {
            head: [self.labels[head][i] for i in rows.argmax(1).tolist()] for head, rows in scores.items()
        }

    def fitted(self, waveforms: torch.Tensor) -> torch.Tensor:
        """The clips at the network's own length."""
        waveforms = as_waveforms(waveforms)
        missing = self.n_samples - waveforms.shape[1]
        return nn.functional.pad(waveforms, (missing // 2, missing - missing // 2))

    def extra_repr(self) -> str:
        return f"clip_seconds={self.clip_seconds:g}"

    def start_time(self, n_samples: int) -> float:
        """Where the fitted clip starts within one of `n_samples`, in milliseconds."""
        return -1000 * ((self.n_samples - n_samples) // 2) / SAMPLE_RATE
