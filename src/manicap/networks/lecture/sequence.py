"""What the three sequence-to-sequence networks share: their input layer, and greedy and beam search."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from manicap.capture.placement import device_of
from manicap.errors import InputError, check_count
from manicap.networks.contract import SpeechNetwork
from manicap.networks.lecture.vocabulary import END, PAD, START, Vocabulary, numbered_words
from manicap.speech.frontends.filterbank import N_BANDS, Filterbank
from manicap.speech.frontends.waveforms import each_clip

_STRIDE = 4  # frames of 20 ms to a step of the encoder


class SequenceModel(SpeechNetwork):
    """Writes `words` from speech or, given `source_words`, from text.

    A subclass calls `add_input`, and has an encoder and a decoder. `mask` (batch, steps) is False on padding.
    """

    #: The encoder's layers, each (batch, steps, units).
    encoder_layers: Sequence[str]

    def __init__(
        self, words: Sequence[str] | None, source_words: Sequence[str] | None, **options: Any
    ) -> None:
        super().__init__()
        self.vocabulary = Vocabulary(numbered_words(20) if words is None else words)
        self.source = None if source_words is None else Vocabulary(source_words)
        self.config = {
            "words": self.vocabulary.words,
            "source_words": self.source and self.source.words,
            **options,
        }

    def add_input(self, n_units: int) -> None:
        if self.source:
            self.embedding: nn.Module = nn.Embedding(len(self.source), n_units)
        else:
            self.filterbank = Filterbank()
            self.embedding = _Frames(n_units)

    @abstractmethod
    def encode(self, steps: Tensor, mask: Tensor) -> Tensor:
        """The input's steps (batch, steps, units) to the memory that the decoder reads, of the same shape."""

    @abstractmethod
    def decode(self, memory: Tensor, mask: Tensor, before: Tensor) -> Tensor:
        """The logits (batch, length, vocabulary) of the token that follows each token in `before`."""

    def forward(self, inputs: Tensor, before: Tensor | None = None) -> Tensor:
        """From clips (batch, samples) or `source.batch(sentences)`. By default, the first word's logits."""
        if self.source:
            memory, mask = self.remember(inputs, (inputs != PAD).sum(1))
        else:
            frames = self.features(inputs).mT
            memory, mask = self.remember(frames, frames.new_full((len(frames),), frames.shape[1]))
        return self.decode(memory, mask, _starts(memory) if before is None else before)

    def features(self, waveforms: Tensor) -> Tensor:
        return self.filterbank(waveforms)

    def remember(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The memory and its mask, for tokens or frames (batch, steps, bands) that are padded with zeros."""
        device = device_of(self)
        steps = self.embedding(inputs.to(device))
        places = torch.arange(steps.shape[1], device=device) * (1 if self.source else _STRIDE)
        mask = places < lengths.to(device)[:, None]
        return self.encode(steps, mask), mask

    @torch.no_grad()
    def search(self, memory: Tensor, mask: Tensor, beam: int = 1) -> list[str]:
        """Keep the `beam` likeliest beginnings of each output at every step. With one, that is greedy."""
        batch, n_tokens = len(memory), len(self.vocabulary)
        arange = partial(torch.arange, device=memory.device)
        memory, mask = (x.repeat_interleave(check_count("beam", beam), 0) for x in (memory, mask))
        tokens = _starts(memory)
        scores = torch.where(arange(beam) == 0, 0, -torch.inf).repeat(batch)
        ended = tokens[:, -1] == END
        while not ended.all():
            next_scores = self.decode(memory, mask, tokens)[:, -1].log_softmax(1)
            next_scores[:, :END] = -torch.inf
            ended |= tokens.shape[1] > 2 * mask.sum(1) + 10  # an untrained network may never stop
            next_scores[ended] = torch.where(arange(n_tokens) == END, 0, -torch.inf).to(next_scores)
            scores, best = (scores[:, None] + next_scores).view(batch, -1).topk(beam)
            parents = (best // n_tokens + beam * arange(batch)[:, None]).flatten()
            tokens = torch.cat([tokens[parents], best.view(-1, 1) % n_tokens], dim=1)
            scores, ended = scores.flatten(), tokens[:, -1] == END
        return [self.vocabulary.decode(row) for row in tokens[::beam].tolist()]

    def translate(self, sentence: str, *, beam: int = 1) -> str:
        if not self.source:
            raise InputError("This network was trained on speech. Use transcribe.")
        return self.search(*self.remember_one(sentence), beam)[0]

    def transcribe(self, clips: Iterable[Any], *, beam: int = 1) -> list[str]:
        """The text of each clip. Their lengths may differ."""
        if self.source:
            raise InputError("This network was trained on text. Use translate.")
        return [self.search(*self.remember_one(clip[0]), beam)[0] for clip in each_clip(clips)]

    @torch.no_grad()
    def remember_one(self, one: Any) -> tuple[Tensor, Tensor]:
        """The memory of one sentence or clip."""
        steps = self.source.encode(one) if self.source else self.features(*each_clip([one]))[0].T
        return self.remember(steps[None], torch.tensor([len(steps)]))

    @property
    def time_axes(self) -> dict[str, int | None]:
        if self.source:
            raise InputError("This network reads text, not speech. Measure it with manicap.extract.")
        return {"filterbank": 2, **dict.fromkeys(["embedding", *self.encoder_layers], 1)}

    def frame_times(self, layer: str, n_samples: int) -> np.ndarray:
        return Filterbank.frame_times(n_samples)[:: 1 if layer == "filterbank" else _STRIDE]


def _starts(memory: Tensor) -> Tensor:
    return torch.full((len(memory), 1), START, device=memory.device)


class _Frames(nn.Conv1d):
    """(batch, frames, bands) to fewer steps (batch, steps, units), each of which hears 260 ms."""

    def __init__(self, n_units: int) -> None:
        super().__init__(N_BANDS, n_units, 13, stride=_STRIDE, padding=6)

    def forward(self, frames: Tensor) -> Tensor:
        return super().forward(frames.mT).mT.relu()
