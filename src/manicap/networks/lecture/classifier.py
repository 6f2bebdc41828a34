"""What the three small classifiers share: the front end, an embedding of the clip, and a softmax layer."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from manicap.networks.classifier import ClipClassifier
from manicap.speech.frontends.filterbank import Filterbank


class EmbeddingClassifier(ClipClassifier):
    """A subclass turns a clip's frames into one vector, and ends its `__init__` with `add_heads`."""

    #: The layers between the filterbank and the logits, each with its time axis or None.
    hidden: dict[str, int | None]

    def __init__(
        self, labels: Mapping[str, Sequence[str]] | None, clip_seconds: float, **options: Any
    ) -> None:
        super().__init__(labels or {"word": list("0123456789")}, clip_seconds, **options)
        self.filterbank = Filterbank()

    def add_heads(self, n_units: int) -> None:
        self.dropout = nn.Dropout(0.2)
        self.logits = nn.ModuleDict({head: nn.Linear(n_units, len(c)) for head, c in self.labels.items()})

    @abstractmethod
    def embed(self, frames: torch.Tensor) -> torch.Tensor:
        """(clips, bands, frames) to (clips, units)."""

    def features(self, waveforms: torch.Tensor) -> torch.Tensor:
        return self.filterbank(self.fitted(waveforms))

    def from_features(self, features: torch.Tensor) -> dict[str, torch.Tensor]:
        embedding = self.dropout(self.embed(features))
        return {head: layer(embedding) for head, layer in self.logits.items()}

    @property
    def time_axes(self) -> dict[str, int | None]:
        return {"filterbank": 2, **self.hidden, **{f"logits.{head}": None for head in self.labels}}

    def frame_times(self, layer: str, n_samples: int) -> np.ndarray:
        return Filterbank.frame_times(self.n_samples) + self.start_time(n_samples)
