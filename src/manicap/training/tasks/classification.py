"""Name the word at the centre of a clip, or its speaker, or both."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import cross_entropy, one_hot

from manicap.errors import InputError
from manicap.parallel import split
from manicap.speech.corpus import Corpus
from manicap.training.augment import Augmentation
from manicap.training.balance import balance
from manicap.training.features import Features, Noise, speech_settings
from manicap.training.split import Example, by_speaker, by_utterance
from manicap.training.task import Task
from manicap.wording import counted

logger = logging.getLogger("manicap")

_TEST_BATCH = 16
LOSSES: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "cross-entropy": partial(cross_entropy, label_smoothing=0.1),
    "squared": lambda outputs, right: (
        0.5 * (outputs - one_hot(right, outputs.shape[1])).square().sum(1).mean()
    ),
}


class Classification(Task):
    """One of `LOSSES`, summed over `heads`. `build` makes the network from each head's classes.

    Words are tested on the `held_out` speakers. Speakers can only be tested on further utterances of
    theirs, and so are words if no speaker is held out. A `test` corpus replaces both.
    """

    def __init__(
        self,
        corpus: Corpus,
        build: Callable[[Mapping[str, Sequence[str]]], Any],
        *,
        heads: Sequence[str],
        clip_seconds: float,
        held_out: tuple[str, ...],
        test: Corpus | None,
        augmentation: Augmentation,
        noise: Noise | None,
        loss: str,
        rng: np.random.Generator,
    ) -> None:
        training, unheard = by_speaker(_clips(corpus, heads, clip_seconds), held_out)
        if test is not None:
            tests = dict.fromkeys(heads, _clips(test, heads, clip_seconds))
        elif held_out and "speaker" not in heads:
            tests = {"word": unheard}
        else:
            training, further = by_utterance(training, rng)
            tests = {head: unheard if head == "word" and held_out else further for head in heads}
        table = pd.DataFrame([(e.word, e.speaker) for e in training], columns=["word", "speaker"])
        self._training = [training[row] for row in balance(table, heads, rng)] if training else []

        labels = {head: sorted({getattr(e, head) for e in self._training}) for head in heads}
        self._classes = {head: {label: i for i, label in enumerate(labels[head])} for head in heads}
        self._tests = {
            head: [e for e in tests[head] if getattr(e, head) in self._classes[head]] for head in heads
        }
        for head in heads:
            if len(labels[head]) < 2:
                raise InputError(
                    f"{corpus.path} leaves {counted(len(labels[head]), head)} with enough clips. "
                    "Training needs at least two: use a larger corpus, or hold out fewer speakers."
                )
            if not self._tests[head]:
                raise InputError(
                    f"No clip in {test.path if test else 'the held-out speech'} has a {head} that the "
                    f"network is trained on, so it cannot be tested. Give a test corpus with its {head}s."
                )

        self.network = build(labels)
        self._features = Features(self.network.features, clip_seconds, noise)
        self._augment, self._loss = augmentation, LOSSES[loss]
        self.n_examples = len(self._training)
        self.training_speakers = tuple(sorted({e.speaker for e in self._training}))
        self.held_out_speakers, self.corpus = held_out, (test or corpus).path
        self.name = "-".join([corpus.path.resolve().stem, *heads])
        self.settings = speech_settings([self._training, *self._tests.values()], augmentation, noise)
        self.settings["loss"] = loss
        for head, examples in self._tests.items():
            logger.info(
                f"{counted(len(labels[head]), head)}: training on {counted(self.n_examples, 'clip')} of "
                f"{counted(len(self.training_speakers), 'speaker')}, testing on {len(examples):,} of "
                f"{counted(len({e.speaker for e in examples}), 'speaker')}."
            )

    def loss(self, batch: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        examples = [self._training[index] for index in batch]
        logits = self._logits([self._augment(self._features.noisy(e, rng), rng) for e in examples])
        losses = [self._loss(scores, self._targets(examples, head)) for head, scores in logits.items()]
        return torch.stack(losses).sum()

    def errors(self) -> dict[str, float]:
        errors = {}
        for head, examples in self._tests.items():
            guesses = [
                self._logits([self._features.clean(e) for e in examples[part]])[head].argmax(1)
                for part in split(len(examples), _TEST_BATCH)
            ]
            wrong = torch.cat(guesses) != self._targets(examples, head)
            errors[f"{head}_error"] = int(wrong.sum()) / len(examples)
        return errors

    def _logits(self, features: list[np.ndarray]) -> dict[str, torch.Tensor]:
        return self.network.from_features(torch.from_numpy(np.stack(features)).to(self.device))

    def _targets(self, examples: list[Example], head: str) -> torch.Tensor:
        return torch.tensor([self._classes[head][getattr(e, head)] for e in examples], device=self.device)


def _clips(corpus: Corpus, heads: Sequence[str], seconds: float) -> list[Example]:
    """A clip around each word. For speakers alone, clips side by side, which need no alignment."""
    if "word" in heads or corpus.isolated:
        return [Example(u, word.middle, word.label) for u in corpus.utterances for word in u.words]
    counts = (max(1, int(utterance.duration / seconds)) for utterance in corpus.utterances)
    return [
        Example(utterance, (index + 0.5) * utterance.duration / count)
        for utterance, count in zip(corpus.utterances, counts, strict=True)
        for index in range(count)
    ]
