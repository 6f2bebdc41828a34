"""The encoder and decoder with attention: for each word, the decoder looks back over the whole input."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from manicap.errors import InputError
from manicap.networks.contract import seeded
from manicap.networks.lecture.encoder_decoder import EncoderDecoder
from manicap.networks.lecture.vocabulary import shifted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class AttentionDecoder(EncoderDecoder):
    def __init__(
        self,
        words: Sequence[str] | None = None,
        source_words: Sequence[str] | None = None,
        *,
        width: float = 1.0,
        rng: int | np.random.Generator = 0,
    ) -> None:
        rng = np.random.default_rng(rng)
        super().__init__(words, source_words, width=width, rng=rng)
        with seeded(rng):
            self.query = nn.Linear(self.decoder.hidden_size, self.decoder.hidden_size)
            self.attention = nn.Softmax(dim=2)

    def context(self, last: Tensor, state: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        """The mean of the memory, weighted by how well each step matches the decoder's state."""
        scores = self.query(state)[:, None] @ memory.mT / state.shape[1] ** 0.5
        return (self.attention(scores.masked_fill(~mask[:, None], -torch.inf)) @ memory)[:, 0]

    @torch.no_grad()
    def attention_weights(self, one: Any) -> tuple[list[str], np.ndarray]:
        """For a sentence or a clip, the output's tokens and the weights (tokens, input steps) behind each."""
        memory, mask = self.remember_one(one)
        words = self.search(memory, mask)[0].split()
        numbers = [self.vocabulary.tokens.index(token) for token in [*words, "</s>"]]
        rows: list[Tensor] = []
        with self.attention.register_forward_hook(lambda _, __, weights: rows.append(weights[0, 0])):
            self.decode(memory, mask, shifted(torch.tensor([numbers], device=memory.device)))
        return [*words, "</s>"], torch.stack(rows).cpu().numpy()

    def plot_attention(self, one: Any) -> "Figure":
        """Which part of a sentence or a clip each word of the output came from."""
        from manicap.report import Axis, Chart, HeatMap, draw

        words, weights = self.attention_weights(one)
        if weights.shape[1] < 2:
            raise InputError("This input is too short to attend over. Give a word, or 100 ms of speech.")
        if self.source:
            names = [self.source.tokens[number] for number in self.source.encode(one)]
            x, steps = Axis("Input", names), np.arange(len(names))
        else:
            x, steps = Axis("Time (ms)"), self.frame_times("encoder", len(one))
        return draw([Chart("", [HeatMap("Attention", x, Axis("Output", words), steps, weights, (0, 1))])])
