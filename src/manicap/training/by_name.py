"""Train a network by its name: the task and the data that suit each."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from manicap.data.arrays import Seed, as_generator
from manicap.errors import InputError, check_choice
from manicap.networks.catalog import NETWORKS
from manicap.networks.sizes import check_width
from manicap.speech.corpus import Corpus
from manicap.training import setups
from manicap.training.loop import fit
from manicap.training.processes import Processes
from manicap.training.recipes import PAPER, lengthened, recipe_for
from manicap.training.run import Run


def train(
    network: str,
    corpus: str | Path | Corpus | None = None,
    *,
    task: str | None = None,
    width: float = 1.0,
    activation: str | None = None,
    cell: str | None = None,
    loss: str | None = None,
    recipe: str = "small",
    optimizer: str | None = None,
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
    device: str = "auto",
) -> Run:
    """Train one of `manicap.networks.NETWORKS` on a corpus, a text file, or else on generated data.

    Parameters
    ----------
    network : str
        Such as "cnn" or "deepspeech2".
    corpus : str, Path or Corpus, optional
    task : str, optional
        "word", "speaker" or "multitask" for a classifier; "text" (from speech) or "translation" for a
        sequence-to-sequence network. By default the first that fits the data.
    width : float, default 1
        The network's size as a multiple of its usual one.
    activation, cell : str, optional
        Its kind of unit.
    loss : {"cross-entropy", "squared"}, optional
        For a classifier.
    recipe : {"small", "paper"}, default "small"
        "small" suits minutes to hours of speech.
    optimizer, epochs, batch_size, learning_rate : optional
        These override the recipe. The optimizers are "adamw", "nesterov", and "sgd" for plain descent.
    clip_seconds : float, optional
        What a classifier hears. By default 2, or 1 for short isolated words.
    held_out : int or sequence of str, optional
        The number or the names of the speakers never trained on.
    test : str, Path or Corpus, optional
        Other data to take error rates on.
    noise, alignments : str or Path, optional
        A folder of background sounds, and one of word times.
    out : str or Path, optional
        Where checkpoints go. The same call again resumes an interrupted run or returns a finished one.
    rng : int or numpy.random.Generator, default 0
    device : str, default "auto"
        "cpu", "cuda" or "cuda:1". By default a GPU if there is one.

    Returns
    -------
    Run

    Examples
    --------
    >>> corpus = mc.speech.generate_corpus("answers", words=["yes", "no"], n_voices=6)
    >>> run = mc.training.train("mlp", corpus, width=0.05, epochs=1, out="run")
    >>> list(run.errors)
    ['word_error']
    """
    # What the main process generates or aligns, the others then find on disk.
    with Processes(device).main_first():
        tasks = setups.TASKS[check_choice("network", network, NETWORKS)]
        task = check_choice(f"task for {network}", task or setups.usual_task(tasks, corpus), tasks)
        check_choice(f"recipe for {network}", recipe, ["small", "paper"][: 1 + (network in PAPER)])
        if activation == "step":
            raise InputError(
                "A step unit's gradient is zero wherever it has one, so gradient descent cannot train it. "
                "Use sigmoid, its smooth form, or hinge."
            )
        overrides: dict[str, Any] = {
            "epochs": epochs,
            "batch_size": batch_size,
            "learning_rate": learning_rate,
        }
        updates = recipe_for(network, check_width(width), recipe == "paper", optimizer)
        updates = replace(updates, **_given(overrides))

        # Separate streams, so that every task and width holds out the same speakers.
        for_speakers, for_examples, for_weights, for_order = as_generator(rng).spawn(4)
        shape = _accepted(network, NETWORKS[network], activation=activation, cell=cell)
        build = partial(NETWORKS[network], width=width, rng=for_weights, **shape)
        options = {
            "clip_seconds": clip_seconds,
            "held_out": held_out,
            "noise": noise,
            "alignments": alignments,
        }
        options = _accepted(
            f"{network} on this task", tasks[task], corpus=corpus, test=test, loss=loss, **options
        )
        job = tasks[task](
            setups.Setting(build, task, recipe == "paper", for_speakers, for_examples), **options
        )
    updates = updates if epochs else lengthened(updates, network, job.n_examples)
    return fit(job, updates, out=out, rng=for_order, device=device)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _accepted(what: str, function: Any, **options: Any) -> dict[str, Any]:
    """The options that were given, unless one of them would have no effect."""
    if unused := sorted(_given(options).keys() - inspect.signature(function).parameters):
        raise InputError(f"{what} takes no {unused[0]} (--{unused[0].replace('_', '-')}). Leave that out.")
    return _given(options)
