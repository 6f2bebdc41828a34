"""Which speech is trained on, and which is held out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manicap.errors import InputError, check_count
from manicap.speech.corpus import Corpus, Utterance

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
