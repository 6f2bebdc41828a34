"""Train a network by its name: the task and the recipe that suit each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from manicap import speech
from manicap.data.arrays import Seed, as_generator
from manicap.errors import InputError
from manicap.networks.cnn import CNN
from manicap.networks.deepspeech2 import DeepSpeech2
from manicap.networks.sizes import check_clip_seconds, check_width
from manicap.speech.corpus import Corpus
from manicap.training.augment import Augmentation
from manicap.training.features import Noise
from manicap.training.loop import fit
from manicap.training.recipe import Recipe
from manicap.training.run import Run
from manicap.training.split import choose_held_out
from manicap.training.task import Task
from manicap.training.tasks.classification import Classification
from manicap.training.tasks.transcription import Transcription

_HEADS = {"word": ["word"], "speaker": ["speaker"], "multitask": ["word", "speaker"]}
_TASKS = {"cnn": list(_HEADS), "deepspeech2": ["text"]}


def train(
    network: str,
    corpus: str | Path | Corpus,
    *,
    task: str | None = None,
    width: float = 1.0,
    recipe: str = "small",
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    clip_seconds: float | None = None,
    held_out: int | Sequence[str] | None = None,
    test: str | Path | Corpus | None = None,
    noise: str | Path | None = None,
    alignments: str | Path | None = None,
    out: str | Path | None = None,
    rng: Seed = 0,
) -> Run:
    """Train "cnn" (its `task` is "word", "speaker" or "multitask") or "deepspeech2" on a corpus.

    `recipe` is "small", which suits minutes to hours of speech, or "paper"; `epochs`, `batch_size` and
    `learning_rate` override it. `held_out` names or counts the speakers never trained on, and `test` is
    another corpus to take error rates on. `noise` is a folder of background sounds.

    Checkpoints go to `out`. The same call again resumes an interrupted run or returns a finished one.
    """
    _check_choice("network", network, list(_TASKS))
    task = _TASKS[network][0] if task is None else task
    _check_choice(f"task for {network}", task, _TASKS[network])
    _check_choice("recipe", recipe, ["small", "paper"])
    if clip_seconds is not None and network != "cnn":
        raise InputError(f"{network} trains on whole utterances, so it takes no clip length. Leave that out.")
    width, paper = check_width(width), recipe == "paper"
    overrides: dict[str, Any] = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    updates = replace(_recipe(network, width, paper), **{k: v for k, v in overrides.items() if v is not None})

    # Separate streams, so that every task and width holds out the same speakers.
    for_speakers, for_clips, for_weights, for_order = as_generator(rng).spawn(4)
    needs_words = "word" in _HEADS.get(task, [])
    corpus = _corpus(corpus, alignments, needs_words)
    common: dict[str, Any] = {
        "test": None if test is None else _corpus(test, alignments, needs_words),
        "held_out": choose_held_out(corpus, 0 if held_out is None and test else held_out, for_speakers),
        "noise": None if noise is None else Noise(noise),
        "rng": for_clips,
    }
    job: Task
    if network == "cnn":
        seconds = _clip_seconds(corpus) if clip_seconds is None else check_clip_seconds(clip_seconds)
        job = Classification(
            corpus,
            partial(CNN, width=width, clip_seconds=seconds, rng=for_weights),
            heads=_HEADS[task],
            clip_seconds=seconds,
            augmentation=_clip_augmentation(task, corpus.isolated, seconds, paper),
            **common,
        )
    else:
        augmentation = None if paper else Augmentation(scale=0.12, frequency_mask=0.08)
        build = partial(DeepSpeech2, width=width, rng=for_weights)
        job = Transcription(corpus, build, augmentation=augmentation, **common)
    return fit(job, updates, out=out, rng=for_order)


def _recipe(network: str, width: float, paper: bool) -> Recipe:
    # Adam moves every weight equally far, so a wider layer's output moves further at the same rate.
    narrowness = 0.125 / max(width, 0.125)
    if network == "cnn":
        size = 64 if paper else 16
        return Recipe(epochs=40, batch_size=size, learning_rate=2e-3 * narrowness, weight_decay=0.05)
    if paper:
        return Recipe(
            epochs=68,
            batch_size=20,
            learning_rate=3e-4,
            optimizer="nesterov",
            anneal=1.1,
            max_gradient_norm=400,
        )
    return Recipe(
        epochs=10, batch_size=16, learning_rate=4e-3 * narrowness, weight_decay=0.01, max_gradient_norm=20
    )


def _clip_augmentation(task: str, isolated: bool, seconds: float, paper: bool) -> Augmentation:
    # In running speech, a long shift would put another word at the centre.
    jitter = 0.1 if isolated or task == "speaker" else min(0.1, 0.05 / seconds)
    if paper:
        return Augmentation(jitter=jitter)
    masked = Augmentation(jitter=jitter, stretch=0.2, frequency_mask=0.12, time_mask=jitter)
    # A changed voice or microphone is what a speaker head must notice, not ignore.
    return replace(masked, shift=0.04, tilt=0.2) if task == "word" else masked


def _clip_seconds(corpus: Corpus) -> float:
    """The paper's two seconds, or one for isolated words that fit in it."""
    lengths = [word.end - word.start for utterance in corpus.utterances for word in utterance.words]
    return 1.0 if corpus.isolated and np.quantile(lengths, 0.9) < 1.05 else 2.0


def _corpus(source: str | Path | Corpus, alignments: str | Path | None, needs_words: bool) -> Corpus:
    if isinstance(source, Corpus) and alignments is not None:
        raise InputError("The corpus is already loaded. Pass alignments to load_corpus instead.")
    corpus = source if isinstance(source, Corpus) else speech.load_corpus(source, alignments=alignments)
    unaligned = needs_words and not any(utterance.words for utterance in corpus.utterances)
    return speech.align(corpus) if unaligned else corpus


def _check_choice(name: str, value: object, choices: list[str]) -> None:
    if value not in choices:
        raise InputError(f"The {name} is {value!r}. It must be {' or '.join(choices)}.")
