"""Predict each word of a sentence from the ones before it."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch

from manicap.errors import InputError
from manicap.networks.lecture.rnn_lm import RNNLanguageModel
from manicap.networks.lecture.vocabulary import END, PAD, Vocabulary
from manicap.parallel import split
from manicap.training.task import Task
from manicap.training.texts import text_digest
from manicap.wording import counted

logger = logging.getLogger("manicap")

_TEST_BATCH = 32


class Language(Task):
    """`build` makes the network from its words: those that training meets twice. The rest are <unk>."""

    name = "language"

    def __init__(
        self, training: list[str], test: list[str], build: Callable[[Sequence[str]], RNNLanguageModel]
    ) -> None:
        self.network = build(Vocabulary.of(training, least=2).words)
        vocabulary = self.network.vocabulary
        if not vocabulary.words:
            raise InputError(
                "No word occurs twice in this text. It needs more lines, with spaces between words."
            )
        self._training, self._test, self.n_examples = training, sorted(test, key=len), len(training)
        self.lengths = [len(text) for text in training]
        self.settings = {"data": text_digest(training, test)}
        counts = torch.cat([vocabulary.encode(text) for text in training]).bincount(minlength=len(vocabulary))
        counts = torch.where(torch.arange(len(counts)) < END, 1e-6, counts.clamp(min=1))
        unigram = (counts / counts.sum()).log()
        self._unigram = (-unigram[torch.cat([vocabulary.encode(text) for text in test])].mean()).exp().item()
        self.network.logits.bias.data.copy_(unigram)  # so that training has only the context to learn
        logger.info(
            f"Training on {counted(len(training), 'sentence')} with "
            f"{counted(len(vocabulary.words), 'word')}, testing on {len(test):,}."
        )

    def loss(self, batch: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        return self._surprises([self._training[index] for index in batch]).mean()

    def n_terms(self, batch: np.ndarray) -> int:
        return self.network.vocabulary.count(self._training[index] for index in batch)

    def errors(self) -> dict[str, float]:
        surprises = [self._surprises(self._test[part]) for part in split(len(self._test), _TEST_BATCH)]
        return {"perplexity": torch.cat(surprises).mean().exp().item(), "unigram_perplexity": self._unigram}

    def _surprises(self, sentences: list[str]) -> torch.Tensor:
        tokens = self.network.vocabulary.batch(sentences).to(self.device)
        real = tokens != PAD
        return torch.nn.functional.cross_entropy(self.network(tokens)[real], tokens[real], reduction="none")
