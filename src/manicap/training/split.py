"""Which speech is trained on, and which is held out."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manicap.errors import InputError, check_count
from manicap.speech.corpus import Corpus, Utterance
from manicap.wording import counted

logger = logging.getLogger("manicap")

_SHORTEST, _LONGEST = 0.1, 40  # seconds of an utterance to transcribe
_STRETCH = 30  # seconds of a long recording that stay together, since its clips overlap


@dataclass(frozen=True, slots=True)
class Example:
    """An utterance, or the clip of it around `center` seconds."""

    utterance: Utterance
    center: float = 0.0
    word: str = ""

    @property
    def speaker(self) -> str:
        return self.utterance.speaker


def choose_held_out(
    corpus: Corpus, held_out: int | Sequence[str] | None, rng: np.random.Generator
) -> tuple[str, ...]:
    """The speakers never to train on: those named, or so many at random.

    The default is a third of them, up to the 20 that the paper's word manifolds need, or else a tenth.
    """
    speakers = corpus.speakers
    if held_out is None:
        held_out = max(min(20, len(speakers) // 3), len(speakers) // 10)
    if isinstance(held_out, Sequence | np.ndarray):
        chosen = corpus.select(speakers=held_out).speakers
    else:
        chosen = rng.permutation(speakers)[: check_count("held_out", held_out, least=0)].tolist()
    if len(chosen) == len(speakers):
        raise InputError(
            f"That holds out all {len(speakers)} speakers of {corpus.path}. Leave some to train on."
        )
    return tuple(sorted(chosen))


def by_speaker(examples: list[Example], held_out: Sequence[str]) -> tuple[list[Example], list[Example]]:
    """The examples to train on, and those of the held-out speakers."""
    unheard = set(held_out)
    return [e for e in examples if e.speaker not in unheard], [e for e in examples if e.speaker in unheard]


def by_utterance(examples: list[Example], rng: np.random.Generator) -> tuple[list[Example], list[Example]]:
    """The examples to train on, and those from a fifth of each speaker's utterances."""
    speakers: dict[str, dict[tuple[str, float], list[Example]]] = defaultdict(lambda: defaultdict(list))
    for example in examples:
        speakers[example.speaker][example.utterance.id, example.center // _STRETCH].append(example)
    training: list[Example] = []
    test: list[Example] = []
    for groups in speakers.values():
        n_held = max(1, len(groups) // 5) if len(groups) > 1 else 0
        for rank, group in zip(rng.permutation(len(groups)), groups.values(), strict=True):
            (test if rank < n_held else training).extend(group)
    return training, test


@dataclass(frozen=True)
class Utterances:
    """Transcribed speech to train and to test on, and the name of its corpus."""

    name: str
    test_path: Path
    training: list[Example]
    test: list[Example]
    training_speakers: tuple[str, ...]
    held_out: tuple[str, ...]


def split_utterances(
    corpus: Corpus, held_out: tuple[str, ...], test: Corpus | None, rng: np.random.Generator
) -> Utterances:
    """The test is the `test` corpus, or the `held_out` speakers, or else a fifth of the utterances."""
    training, unheard = by_speaker(_transcribed(corpus), held_out)
    if test is not None:
        unheard = _transcribed(test)
    elif not held_out:
        training, unheard = by_utterance(training, rng)
    if not training or not unheard:
        raise InputError(
            f"{corpus.path} leaves {counted(len(training), 'transcribed utterance')} to train on and "
            f"{len(unheard)} to test on. Hold out other speakers, or give a test corpus."
        )
    speakers = tuple(sorted({example.speaker for example in training}))
    logger.info(
        f"Training on {counted(len(training), 'utterance')} of {counted(len(speakers), 'speaker')}, "
        f"testing on {len(unheard):,} of {counted(len({e.speaker for e in unheard}), 'speaker')}."
    )
    return Utterances(
        corpus.path.resolve().stem, (test or corpus).path, training, unheard, speakers, held_out
    )


def _transcribed(corpus: Corpus) -> list[Example]:
    examples = [Example(u) for u in corpus.utterances if u.text and _SHORTEST <= u.duration <= _LONGEST]
    if not examples:
        raise InputError(
            f"{corpus.path} has no transcribed utterance of {_SHORTEST} to {_LONGEST} seconds. "
            "Add transcripts, or list shorter pieces of its recordings in a CSV manifest."
        )
    if left_out := len(corpus.utterances) - len(examples):
        logger.warning(
            f"Left out {counted(left_out, 'utterance')} of {corpus.path} with no transcript, or outside "
            f"{_SHORTEST} to {_LONGEST} seconds."
        )
    return examples
