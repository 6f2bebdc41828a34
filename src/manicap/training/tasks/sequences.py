"""Write a sentence word by word, from speech or from a sentence of another language."""

import logging
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import jiwer
import numpy as np
import torch

from manicap.networks.lecture.sequence import SequenceModel
from manicap.networks.lecture.vocabulary import PAD, Vocabulary, shifted
from manicap.parallel import split
from manicap.training.augment import Augmentation
from manicap.training.features import Noise
from manicap.training.split import Utterances
from manicap.training.task import Task, padded
from manicap.training.tasks.utterances import OnUtterances
from manicap.training.texts import text_digest
from manicap.wording import counted

logger = logging.getLogger("manicap")

_TEST_BATCH = 100
_N_GROUPS = 3


class _Sequences(Task):
    """Pairs of an input and its sentence. The error is in words, overall and by the words in the input."""

    _training: list[tuple[Any, str]]
    _test: list[tuple[Any, str]]

    @abstractmethod
    def _steps(self, source: Any, rng: np.random.Generator | None) -> torch.Tensor:
        """One input as the network takes it, changed at random if there is an `rng`."""

    @abstractmethod
    def _n_words(self, source: Any) -> int: ...

    def loss(self, batch: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        pairs = [self._training[index] for index in batch]
        tokens = self.network.vocabulary.batch(sentence for _, sentence in pairs).to(self.device)
        logits = self.network.decode(*self._remember(pairs, rng), shifted(tokens))
        return torch.nn.functional.cross_entropy(logits.mT, tokens, ignore_index=PAD, label_smoothing=0.1)

    def n_terms(self, batch: np.ndarray) -> int:
        return self.network.vocabulary.count(self._training[index][1] for index in batch)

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
        return self.network.remember(*padded([self._steps(source, rng) for source, _ in pairs]))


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
        self.lengths = [self._n_words(source) for source in sources]
        self.settings = {"data": text_digest(training, test)}
        logger.info(f"Training on {counted(len(training), 'sentence pair')}, testing on {len(test):,}.")

    def _steps(self, source: str, rng: np.random.Generator | None) -> torch.Tensor:
        return self.network.source.encode(source)

    def _n_words(self, source: str) -> int:
        return len(source.split())


class Dictation(OnUtterances, _Sequences):
    """Speech to text. `build` makes the network from the words of the transcripts."""

    def __init__(
        self,
        data: Utterances,
        build: Callable[..., SequenceModel],
        augmentation: Augmentation,
        noise: Noise | None,
    ) -> None:
        words = Vocabulary.of(example.utterance.text for example in data.training).words
        super().__init__(build(words), data, augmentation, noise)
        self._training, self._test = (
            [(e, e.utterance.text) for e in part] for part in (data.training, data.test)
        )
        self._augment = augmentation

    def _steps(self, source: Any, rng: np.random.Generator | None) -> torch.Tensor:
        if rng is None:
            return torch.from_numpy(self._features.clean(source).T)
        frames = self._features.noisy(source, rng)
        return torch.from_numpy(
            self._augment(frames, rng, round(frames.shape[1] * rng.uniform(0.85, 1.15))).T
        )

    def _n_words(self, source: Any) -> int:
        return len(source.utterance.text.split())
