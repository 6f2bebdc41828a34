"""The recurrent language model: P(sentence) is the product of each word's probability given the last ones."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from manicap.capture.placement import device_of
from manicap.errors import InputError
from manicap.networks.contract import seeded
from manicap.networks.lecture.vocabulary import END, PAD, START, UNKNOWN, Vocabulary, numbered_words, shifted
from manicap.networks.recurrent import recurrent
from manicap.networks.sizes import check_width, scaled


class RNNLanguageModel(nn.Module):
    """`forward` takes `vocabulary.batch(sentences)`, and gives each token's logits from those before it."""

    def __init__(
        self,
        words: Sequence[str] | None = None,
        *,
        cell: str = "gru",
        width: float = 1.0,
        rng: int | np.random.Generator = 0,
    ) -> None:
        super().__init__()
        self.vocabulary = Vocabulary(numbered_words(1000) if words is None else words)
        self.config = {"words": self.vocabulary.words, "cell": cell, "width": check_width(width)}
        n_units = scaled(128, width)
        with seeded(rng):
            self.embedding = nn.Embedding(len(self.vocabulary), n_units)
            self.states = recurrent(cell, n_units, n_units)
            self.dropout = nn.Dropout(0.5)
            self.logits = nn.Linear(n_units, len(self.vocabulary))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states, _ = self.states(self.dropout(self.embedding(shifted(tokens))))
        return self.logits(self.dropout(states))

    @torch.no_grad()
    def log_probability(self, sentence: str) -> float:
        """ln P(<s>, its words, </s>). Any word outside the vocabulary counts as <unk>."""
        tokens = self.vocabulary.encode(sentence).to(device_of(self))
        return -nn.functional.cross_entropy(self(tokens[None])[0], tokens, reduction="sum").item()

    def perplexity(self, sentences: str | Sequence[str]) -> float:
        """Per token, counting </s>."""
        sentences = [sentences] if isinstance(sentences, str) else sentences
        if not (n_tokens := self.vocabulary.count(sentences)):
            raise InputError("Perplexity needs at least one sentence.")
        return math.exp(-sum(map(self.log_probability, sentences)) / n_tokens)

    @torch.no_grad()
    def sample(self, start: str = "", *, max_words: int = 50, rng: int | np.random.Generator = 0) -> str:
        """A random sentence of known words that begins with `start`."""
        tokens = self.vocabulary.encode(start)[:-1].tolist()
        with seeded(rng):
            while len(tokens) < max_words and END not in tokens:
                logits = self(torch.tensor([[*tokens, PAD]], device=device_of(self)))[0, -1].cpu()
                logits[[PAD, START, UNKNOWN]] = -math.inf
                tokens.append(int(torch.multinomial(logits.softmax(0), 1)))
        return self.vocabulary.decode(tokens)
