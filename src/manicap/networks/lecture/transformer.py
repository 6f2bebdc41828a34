"""The transformer: attention in place of recurrence, within the input, within the output and between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from manicap.networks.contract import seeded
from manicap.networks.lecture.sequence import SequenceModel
from manicap.networks.sizes import check_width, scaled

_HEADS, _DEPTH = 4, 2


class Transformer(SequenceModel):
    encoder_layers = tuple(f"encoder.{index}" for index in range(_DEPTH))

    def __init__(
        self,
        words: Sequence[str] | None = None,
        source_words: Sequence[str] | None = None,
        *,
        width: float = 1.0,
        rng: int | np.random.Generator = 0,
    ) -> None:
        super().__init__(words, source_words, width=check_width(width))
        n_units = 2 * _HEADS * scaled(12, width)
        sizes = n_units, _HEADS, 2 * n_units
        options: dict[str, Any] = {"dropout": 0.0, "batch_first": True, "norm_first": True}
        with seeded(rng):
            self.add_input(n_units)
            self.encoder = nn.ModuleList(nn.TransformerEncoderLayer(*sizes, **options) for _ in range(_DEPTH))
            self.previous = nn.Embedding(len(self.vocabulary), n_units)
            self.decoder = nn.ModuleList(nn.TransformerDecoderLayer(*sizes, **options) for _ in range(_DEPTH))
            self.norm = nn.LayerNorm(n_units)
            self.logits = nn.Linear(n_units, len(self.vocabulary))

    def encode(self, steps: Tensor, mask: Tensor) -> Tensor:
        steps = _with_positions(steps)
        for layer in self.encoder:
            steps = layer(steps, src_key_padding_mask=~mask)
        return steps

    def decode(self, memory: Tensor, mask: Tensor, before: Tensor) -> Tensor:
        steps = _with_positions(self.previous(before))
        future = mask.new_ones(before.shape[1], before.shape[1]).triu(1)
        for layer in self.decoder:
            steps = layer(steps, memory, tgt_mask=future, memory_key_padding_mask=~mask)
        return self.logits(self.norm(steps))


def _with_positions(steps: Tensor) -> Tensor:
    """Attention by itself ignores order, so each step gets sines and cosines of its position."""
    _, length, n_units = steps.shape
    rates = torch.logspace(0, -2.5, n_units // 2, device=steps.device)
    angles = torch.arange(length, device=steps.device)[:, None] * rates
    return steps + torch.cat([angles.sin(), angles.cos()], dim=1)
