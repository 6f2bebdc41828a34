"""Spell out an utterance, by connectionist temporal classification (CTC)."""

import unicodedata
from collections.abc import Callable

import jiwer
import numpy as np
import torch

from manicap.networks.deepspeech2 import CHARACTERS, DeepSpeech2
from manicap.parallel import split
from manicap.training.augment import Augmentation
from manicap.training.features import Noise
from manicap.training.split import Example, Utterances
from manicap.training.task import padded
from manicap.training.tasks.utterances import OnUtterances

_TEST_BATCH = 64
_PACE = 0.1


class Transcription(OnUtterances):
    """`build` makes the network from its characters: the paper's 29, and any others that the corpus uses."""

    def __init__(
        self,
        data: Utterances,
        build: Callable[[str], DeepSpeech2],
        augmentation: Augmentation | None,
        noise: Noise | None,
    ) -> None:
        training = data.training
        self._training, self._test = training, sorted(data.test, key=lambda e: e.utterance.duration)
        characters = CHARACTERS + "".join(
            sorted({c for e in training for c in _spelling(e)} - set(CHARACTERS))
        )
        self._codes = {character: code for code, character in enumerate(characters)}
        self._augment = augmentation
        super().__init__(build(characters), data, augmentation, noise)

    def loss(self, batch: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        examples = [self._training[index] for index in batch]
        features = [self._features.noisy(example, rng) for example in examples]
        if self._augment is not None:
            features = self._stretched(features, self._augment, rng)
        logits, lengths = self._logits(features)
        targets = [[self._codes[character] for character in _spelling(example)] for example in examples]
        return torch.nn.functional.ctc_loss(
            logits.log_softmax(2).transpose(0, 1).cpu(),  # a GPU's gradient of this differs from run to run
            torch.tensor([code for target in targets for code in target]),
            self.network.output_lengths(lengths),
            torch.tensor([len(target) for target in targets]),
            reduction="sum",
            zero_infinity=True,  # for speech too fast to spell at 50 labels a second
        ) / len(examples)

    @staticmethod
    def _stretched(
        features: list[np.ndarray], augment: Augmentation, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Each clip changed, and brought as near to one random length as a plausible pace allows."""
        wanted = np.median([clip.shape[1] for clip in features]) * rng.uniform(1 - _PACE, 1 + _PACE)
        limits = np.array([1 - 2.5 * _PACE, 1 + 2.5 * _PACE])
        return [augment(clip, rng, round(np.clip(wanted, *limits * clip.shape[1]))) for clip in features]

    def errors(self) -> dict[str, float]:
        guesses = []
        for part in split(len(self._test), _TEST_BATCH):
            guesses += self.network.decode(*self._logits([self._features.clean(e) for e in self._test[part]]))
        truths = [_spelling(example) for example in self._test]
        return {
            "word_error": float(jiwer.wer(truths, guesses)),
            "character_error": float(jiwer.cer(truths, guesses)),
        }

    def _logits(self, features: list[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor]:
        """Those of each clip, and the frames of its spectrogram."""
        frames, lengths = padded([torch.from_numpy(clip).T for clip in features])
        masked = None if lengths.min() == lengths.max() else lengths  # clips of one length need no masks
        return self.network.from_features(frames.to(self.device).mT, masked), lengths


def _spelling(example: Example) -> str:
    """Capitals, with a space for any punctuation but the apostrophe."""
    text = example.utterance.text.upper()
    return " ".join(
        "".join(" " if c != "'" and unicodedata.category(c)[0] == "P" else c for c in text).split()
    )
