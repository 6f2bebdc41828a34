"""From a user's data, or none, to each kind of task. A function's keywords are the options that it takes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from manicap import speech
from manicap.errors import InputError, check_choice
from manicap.networks.deepspeech2 import DeepSpeech2
from manicap.networks.sizes import check_clip_seconds
from manicap.speech.alignment import cache_folder
from manicap.speech.corpus import Corpus
from manicap.speech.readers.tables import is_manifest
from manicap.training import texts
from manicap.training.augment import Augmentation
from manicap.training.features import Noise
from manicap.training.grammar import generate_pairs
from manicap.training.recipes import clip_augmentation
from manicap.training.split import choose_held_out, split_utterances
from manicap.training.task import Task
from manicap.training.tasks.classification import LOSSES, Classification
from manicap.training.tasks.language import Language
from manicap.training.tasks.recall import Recall
from manicap.training.tasks.sequences import Dictation, Translation
from manicap.training.tasks.transcription import Transcription

logger = logging.getLogger("manicap")

Source: TypeAlias = str | Path | Corpus | None
_HEADS = {"word": ["word"], "speaker": ["speaker"], "multitask": ["word", "speaker"]}
#: Options of `generate_corpus` for the speech that is used when none is given.
GENERATED: dict[str, dict[str, Any]] = {
    "words": {"words": 20, "n_voices": 60, "n_utterances": 40},
    "sentences": {"words": 20, "n_voices": 60, "n_utterances": 50, "sentence_length": (1, 6)},
}
_N_GENERATED_PAIRS = 6000


@dataclass(frozen=True)
class Setting:
    """`build` makes the network from what the data decides, such as its labels."""

    build: "partial[Any]"
    task: str
    paper: bool
    for_speakers: np.random.Generator
    for_examples: np.random.Generator


def classify(
    setting: Setting,
    *,
    corpus: Source = None,
    test: Source = None,
    held_out: int | Sequence[str] | None = None,
    alignments: str | Path | None = None,
    noise: str | Path | None = None,
    clip_seconds: float | None = None,
    loss: str = "cross-entropy",
) -> Task:
    check_choice("loss", loss, LOSSES)
    heads = _HEADS[setting.task]
    corpus, test, unheard = _speech(
        setting, corpus or _generated("words"), test, held_out, alignments, needs_words="word" in heads
    )
    seconds = _clip_seconds(corpus) if clip_seconds is None else check_clip_seconds(clip_seconds)
    return Classification(
        corpus,
        partial(setting.build, clip_seconds=seconds),
        heads=heads,
        clip_seconds=seconds,
        held_out=unheard,
        test=test,
        augmentation=clip_augmentation(setting.task, corpus.isolated, seconds, setting.paper),
        noise=None if noise is None else Noise(noise),
        loss=loss,
        rng=setting.for_examples,
    )


def transcribe(
    setting: Setting,
    *,
    corpus: Source = None,
    test: Source = None,
    held_out: int | Sequence[str] | None = None,
    alignments: str | Path | None = None,
    noise: str | Path | None = None,
) -> Task:
    corpus, test, unheard = _speech(
        setting, corpus or _generated("sentences"), test, held_out, alignments, needs_words=False
    )
    sounds = None if noise is None else Noise(noise)
    data = split_utterances(corpus, unheard, test, setting.for_examples)
    if setting.build.func is DeepSpeech2:
        augmentation = None if setting.paper else Augmentation(scale=0.12, frequency_mask=0.08)
        return Transcription(data, setting.build, augmentation, sounds)
    return Dictation(data, setting.build, Augmentation(shift=0.05, tilt=0.2, frequency_mask=0.1), sounds)


def translate(setting: Setting, *, corpus: Source = None, test: Source = None) -> Task:
    generated = partial(generate_pairs, _N_GENERATED_PAIRS)
    return Translation(*_texts(texts.read_pairs, generated, corpus, test, setting), setting.build)


def predict(setting: Setting, *, corpus: Source = None, test: Source = None) -> Task:
    def generated(rng: np.random.Generator) -> list[str]:
        return [english for english, _ in generate_pairs(_N_GENERATED_PAIRS, rng)]

    return Language(*_texts(texts.read_sentences, generated, corpus, test, setting), setting.build)


def recall(setting: Setting) -> Task:
    return Recall(setting.build(), setting.for_examples)


#: Each network's tasks, the usual one first.
TASKS: dict[str, dict[str, Callable[..., Task]]] = {
    **{name: dict.fromkeys(_HEADS, classify) for name in ("cnn", "mlp", "rnn-embedding", "cnn-embedding")},
    **{
        name: {"text": transcribe, "translation": translate}
        for name in ("encoder-decoder", "attention", "transformer")
    },
    "deepspeech2": {"text": transcribe},
    "rnn-lm": {"language": predict},
    "memory-network": {"recall": recall},
}


def usual_task(tasks: dict[str, Any], source: Source) -> str:
    """Translation for a file that lists no audio."""
    path = Path(source).expanduser() if isinstance(source, str | Path) else None
    if "translation" in tasks and path and path.is_file() and not is_manifest(path):
        return "translation"
    return next(iter(tasks))


def _generated(kind: str) -> Corpus:
    folder = cache_folder() / "generated" / kind
    logger.info(f"No data was given, so this trains on generated {kind}, kept in {folder}.")
    return speech.generate_corpus(folder, **GENERATED[kind])


def _speech(
    setting: Setting,
    source: str | Path | Corpus,
    test: Source,
    held_out: int | Sequence[str] | None,
    alignments: str | Path | None,
    *,
    needs_words: bool,
) -> tuple[Corpus, Corpus | None, tuple[str, ...]]:
    """The corpus to train on, the test corpus if there is one, and the speakers to hold out."""
    test = None if test is None else _corpus(test, alignments, needs_words)
    corpus = _apart(_corpus(source, alignments, needs_words), test)
    held_out = 0 if held_out is None and test else held_out
    return corpus, test, choose_held_out(corpus, held_out, setting.for_speakers)


def _corpus(source: str | Path | Corpus, alignments: str | Path | None, needs_words: bool) -> Corpus:
    if isinstance(source, Corpus) and alignments is not None:
        raise InputError("The corpus is already loaded. Pass alignments to load_corpus instead.")
    corpus = source if isinstance(source, Corpus) else speech.load_corpus(source, alignments=alignments)
    unaligned = needs_words and not any(utterance.words for utterance in corpus.utterances)
    return speech.align(corpus) if unaligned else corpus


def _clip_seconds(corpus: Corpus) -> float:
    """The paper's two seconds, or one for isolated words that fit in it."""
    lengths = [word.end - word.start for utterance in corpus.utterances for word in utterance.words]
    return 1.0 if corpus.isolated and np.quantile(lengths, 0.9) < 1.05 else 2.0


def _texts(
    read: Callable[[Any], list[Any]],
    generate: Callable[[np.random.Generator], list[Any]],
    source: Source,
    test: Source,
    setting: Setting,
) -> tuple[list[Any], list[Any]]:
    """What to train on, and what to test on."""
    if source is None:
        logger.info("No data was given, so this trains on sentences from a small grammar.")
    items = generate(setting.for_examples) if source is None else read(source)
    return texts.split_texts(items, None if test is None else read(test), setting.for_examples, source)


def _apart(corpus: Corpus, test: Corpus | None) -> Corpus:
    """The corpus without the recordings of the test."""
    tested = {(u.audio.resolve(), u.offset) for u in test.utterances} if test else set()
    kept = tuple(u for u in corpus.utterances if not tested or (u.audio.resolve(), u.offset) not in tested)
    if not kept:
        raise InputError(
            f"All of {corpus.path} is in the test corpus too. Leave the test out, or name another."
        )
    if len(kept) < len(corpus.utterances):
        logger.warning(f"Not training on the {len(corpus.utterances) - len(kept):,} utterances of the test.")
    return replace(corpus, utterances=kept)
