"""Write a sentence word by word, from speech or from a sentence of another language."""

import logging
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import jiwer
import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from manicap.networks.lecture.sequence import SequenceModel
from manicap.networks.lecture.vocabulary import PAD, Vocabulary, shifted
from manicap.parallel import split
from manicap.speech.text import counted
from manicap.training.augment import Augmentation
from manicap.training.features import Features, Noise, data_digest
from manicap.training.split import Utterances
from manicap.training.task import Task, batches_by_length
from manicap.training.texts import text_digest

logger = logging.getLogger("manicap")

_TEST_BATCH = 100
_N_GROUPS = 3


class _Sequences(Task):
    """Pairs of an input and its sentence. The error is in words, overall and by the words in the input."""

    _training: list[tuple[Any, str]]
    _test: list[tuple[Any, str]]
    _lengths: list[float]

    @abstractmethod
    def _steps(self, source: Any, rng: np.random.Generator | None) -> torch.Tensor:
        """One input as the network takes it, changed at random if there is an `rng`."""

    @abstractmethod
    def _n_words(self, source: Any) -> int: ...

    def batches(self, n_batches: int, rng: np.random.Generator) -> list[np.ndarray]:
        return batches_by_length(self._lengths, n_batches, rng)

    def loss(self, batch: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        pairs = [self._training[index] for index in batch]
        tokens = self.network.vocabulary.batch(sentence for _, sentence in pairs)
        logits = self.network.decode(*self._remember(pairs, rng), shifted(tokens))
        return torch.nn.functional.cross_entropy(logits.mT, tokens, ignore_index=PAD, label_smoothing=0.1)

    def errors(self) -> dict[str, float]:
        pairs = sorted(self._test, key=lambda pair: self._n_words(pair[0]))
        parts = split(len(pairs), _TEST_BATCH)
        guesses = np.concatenate([self.network.search(*self._remember(pairs[part], None)) for part in parts])
        truths = np.array([sentence for _, sentence in pairs])
        lengths = np.array([self._n_words(source) for source, _ in pairs])
        errors = {"word_error": jiwer.wer(truths.tolist(), guesses.tolist())}
        distinct = np.unique(lengths)
        for group in np.array_split(distinct, _N_GROUPS) if len(distinct) >= _N_GROUPS else []:
            rows = np.isin(lengths, group)
            errors[f"error_{group[0]}_to_{group[-1]}_words"] = jiwer.wer(
                truths[rows].tolist(), guesses[rows].tolist()
            )
        return errors

    def _remember(self, pairs: list[tuple[Any, str]], rng: np.random.Generator | None) -> Any:
        inputs = [self._steps(source, rng) for source, _ in pairs]
        return self.network.remember(
            pad_sequence(inputs, batch_first=True), torch.tensor([*map(len, inputs)])
        )


class Translation(_Sequences):
    """`build` makes the network from the words of the outputs and of the inputs."""

    name = "translation"

    def __init__(
        self,
        training: list[tuple[str, str]],
        test: list[tuple[str, str]],
        build: Callable[..., SequenceModel],
    ) -> None:
        sources, targets = zip(*training, strict=True)
        self.network = build(Vocabulary.of(targets).words, Vocabulary.of(sources).words)
        self._training, self._test, self.n_examples = training, test, len(training)
        self._lengths = [self._n_words(source) for source in sources]
        self.settings = {"data": text_digest(training, test)}
        logger.info(f"Training on {counted(len(training), 'sentence pair')}, testing on {len(test):,}.")

    def _steps(self, source: str, rng: np.random.Generator | None) -> torch.Tensor:
        return self.network.source.encode(source)

    def _n_words(self, source: str) -> int:
        return len(source.split())


class Dictation(_Sequences):
    """Speech to text. `build` makes the network from the words of the transcripts."""

    def __init__(
        self,
        data: Utterances,
        build: Callable[..., SequenceModel],
        augmentation: Augmentation,
        noise: Noise | None,
    ) -> None:
        self.network = build(Vocabulary.of(example.utterance.text for example in data.training).words)
        self._training, self._test = (
            [(e, e.utterance.text) for e in part] for part in (data.training, data.test)
        )
        self._lengths = [example.utterance.duration for example in data.training]
        self._features, self._augment = Features(self.network.features, None, noise), augmentation
        self.n_examples, self.name, self.corpus = len(data.training), f"{data.name}-text", data.test_path
        self.training_speakers, self.held_out_speakers = data.training_speakers, data.held_out
        digest = data_digest([data.training, data.test], noise)
        self.settings = {"augmentation": asdict(augmentation), "noise": noise is not None, "data": digest}

    def _steps(self, source: Any, rng: np.random.Generator | None) -> torch.Tensor:
        if rng is None:
            return torch.from_numpy(self._features.clean(source).T)
        frames = self._features.noisy(source, rng)
        return torch.from_numpy(
            self._augment(frames, rng, round(frames.shape[1] * rng.uniform(0.85, 1.15))).T
        )

    def _n_words(self, source: Any) -> int:
        return len(source.utterance.text.split())
