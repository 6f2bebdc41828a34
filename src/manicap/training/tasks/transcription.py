"""Spell out an utterance, by connectionist temporal classification (CTC)."""

import unicodedata
from collections.abc import Callable
from dataclasses import asdict

import jiwer
import numpy as np
import torch

from manicap.networks.deepspeech2 import CHARACTERS, DeepSpeech2
from manicap.training.augment import Augmentation
from manicap.training.features import Features, Noise, data_digest
from manicap.training.split import Example, Utterances
from manicap.training.task import Task, batches_by_length

_TEST_BATCH = 64
_PACE = 0.1


class Transcription(Task):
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
        self._durations = np.array([example.utterance.duration for example in training])

        self.network = build(characters)
        self._features = Features(self.network.features, None, noise)
        self._augment = augmentation
        self.n_examples = len(training)
        self.training_speakers, self.held_out_speakers = data.training_speakers, data.held_out
        self.name, self.corpus = f"{data.name}-text", data.test_path
        self.settings = {
            "augmentation": augmentation and asdict(augmentation),
            "noise": noise is not None,
            "data": data_digest([training, data.test], noise),
        }

    def batches(self, n_batches: int, rng: np.random.Generator) -> list[np.ndarray]:
        return batches_by_length(self._durations, n_batches, rng)

    def loss(self, batch: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        examples = [self._training[index] for index in batch]
        features = [self._features.noisy(example, rng) for example in examples]
        if self._augment is not None:
            features = self._stretched(features, self._augment, rng)
        spectrograms, lengths = _padded(features)
        # Clips of one length need no masks.
        logits = self.network.from_features(spectrograms, None if lengths.min() == lengths.max() else lengths)
        targets = [[self._codes[character] for character in _spelling(example)] for example in examples]
        return torch.nn.functional.ctc_loss(
            logits.log_softmax(2).transpose(0, 1),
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
        for start in range(0, len(self._test), _TEST_BATCH):
            spectrograms, lengths = _padded(
                [self._features.clean(e) for e in self._test[start : start + _TEST_BATCH]]
            )
            guesses += self.network.decode(self.network.from_features(spectrograms, lengths), lengths)
        truths = [_spelling(example) for example in self._test]
        return {
            "word_error": float(jiwer.wer(truths, guesses)),
            "character_error": float(jiwer.cer(truths, guesses)),
        }


def _spelling(example: Example) -> str:
    """Capitals, with a space for any punctuation but the apostrophe."""
    text = example.utterance.text.upper()
    return " ".join(
        "".join(" " if c != "'" and unicodedata.category(c)[0] == "P" else c for c in text).split()
    )


def _padded(features: list[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor]:
    clips = torch.nn.utils.rnn.pad_sequence([torch.from_numpy(clip).T for clip in features], batch_first=True)
    return clips.transpose(1, 2), torch.tensor([clip.shape[1] for clip in features])
