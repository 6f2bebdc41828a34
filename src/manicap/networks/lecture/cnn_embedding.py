"""One-dimensional convolutions over time, whose average over the clip embeds it."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from manicap.networks.contract import seeded
from manicap.networks.lecture.classifier import EmbeddingClassifier
from manicap.networks.sizes import check_width, scaled
from manicap.speech.frontends.filterbank import N_BANDS


class CNNEmbedding(EmbeddingClassifier):
    """Each layer's filter is spread twice as wide as the last one's, so the third sees 580 ms."""

    def __init__(
        self,
        labels: Mapping[str, Sequence[str]] | None = None,
        *,
        width: float = 1.0,
        clip_seconds: float = 1.0,
        rng: int | np.random.Generator = 0,
    ) -> None:
        super().__init__(labels, clip_seconds, width=check_width(width))
        n_maps = scaled(96, width)
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        with seeded(rng):
            for number, spread in enumerate((1, 2, 4), 1):
                n_inputs = N_BANDS if number == 1 else n_maps
                layers[f"conv{number}"] = nn.Conv1d(n_inputs, n_maps, 5, padding="same", dilation=spread)
                layers[f"relu{number}"] = nn.ReLU()
            self.layers = nn.Sequential(layers)
            self.embedding = nn.Sequential(nn.AdaptiveAvgPool1d(1), nn.Flatten())  # global average pooling
            self.add_heads(n_maps)
        self.hidden = {**{f"layers.{name}": 2 for name in layers}, "embedding": None}

    def embed(self, frames: torch.Tensor) -> torch.Tensor:
        return self.embedding(self.layers(frames))
