"""The recurrent encoder and decoder. All that the decoder knows of the input is one vector."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from manicap.networks.contract import seeded
from manicap.networks.lecture.sequence import SequenceModel
from manicap.networks.recurrent import Bidirectional
from manicap.networks.sizes import check_width, scaled


class EncoderDecoder(SequenceModel):
    encoder_layers = ("encoder",)

    def __init__(
        self,
        words: Sequence[str] | None = None,
        source_words: Sequence[str] | None = None,
        *,
        width: float = 1.0,
        rng: int | np.random.Generator = 0,
    ) -> None:
        super().__init__(words, source_words, width=check_width(width))
        n_units = scaled(128, width)
        with seeded(rng):
            self.add_input(n_units)
            self.encoder = Bidirectional("gru", n_units, n_units)
            self.previous = nn.Embedding(len(self.vocabulary), n_units)
            self.decoder = nn.GRUCell(2 * n_units, n_units)
            self.logits = nn.Linear(2 * n_units, len(self.vocabulary))

    def encode(self, steps: Tensor, mask: Tensor) -> Tensor:
        return self.encoder(steps, mask.sum(1))

    def decode(self, memory: Tensor, mask: Tensor, before: Tensor) -> Tensor:
        # One direction of the encoder ends at the first step, and the other at the last.
        rows = torch.arange(len(memory), device=memory.device)
        state = context = memory[:, 0] + memory[rows, mask.sum(1) - 1]
        outputs = []
        for word in self.previous(before).unbind(1):
            state = self.decoder(torch.cat([word, context], dim=1), state)
            context = self.context(context, state, memory, mask)
            outputs.append(torch.cat([state, context], dim=1))
        return self.logits(torch.stack(outputs, dim=1))

    def context(self, last: Tensor, state: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        """What the decoder sees of the input at each step: here, always the same summary."""
        return last
