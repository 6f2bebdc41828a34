"""A recurrent network whose last state embeds the clip. Autograd unfolds it through time."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from manicap.networks.contract import seeded
from manicap.networks.lecture.classifier import EmbeddingClassifier
from manicap.networks.recurrent import recurrent
from manicap.networks.sizes import check_width, scaled
from manicap.speech.frontends.filterbank import N_BANDS


class RNNEmbedding(EmbeddingClassifier):
    """`cell` is "rnn" (plain tanh units), "gru" or "lstm"."""

    def __init__(
        self,
        labels: Mapping[str, Sequence[str]] | None = None,
        *,
        cell: str = "gru",
        width: float = 1.0,
        clip_seconds: float = 1.0,
        rng: int | np.random.Generator = 0,
    ) -> None:
        super().__init__(labels, clip_seconds, cell=cell, width=check_width(width))
        n_units = scaled(128, width)
        with seeded(rng):
            self.states = recurrent(cell, N_BANDS, n_units)
            _start_by_remembering(self.states)
            self.embedding = nn.Identity()  # names the last state, so that it can be measured
            self.add_heads(n_units)
        self.hidden = {"states": 1, "embedding": None}

    def embed(self, frames: torch.Tensor) -> torch.Tensor:
        states, _ = self.states(frames.mT)
        return self.embedding(states[:, -1])


@torch.no_grad()
def _start_by_remembering(layer: nn.RNNBase) -> None:
    """With torch's first weights, the state and its gradient fade within the silence after a word."""
    weights, n_units = dict(layer.named_parameters()), layer.hidden_size
    if isinstance(layer, nn.RNN):
        weights["weight_hh_l0"].copy_(torch.eye(n_units))
        for name in ("weight_ih_l0", "bias_ih_l0", "bias_hh_l0"):
            weights[name].mul_(0.1)
    else:
        # The second gate keeps the state, in a GRU and an LSTM alike. This gives memories of 2 to 50 frames.
        weights["bias_hh_l0"][n_units : 2 * n_units] = torch.linspace(1, 49, n_units).log()
