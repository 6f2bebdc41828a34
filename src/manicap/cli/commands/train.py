"""manicap train"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from manicap.cli.options import Device, Format, OutputFormat, Seed
from manicap.cli.output import print_table

_BY_RECIPE = "by the recipe"


def train(
    network: Annotated[
        str,
        Argument(
            help="The paper's cnn or deepspeech2. Or the lecture's mlp, rnn-embedding, cnn-embedding, "
            "memory-network, rnn-lm, encoder-decoder, attention or transformer."
        ),
    ],
    corpus: Annotated[
        Path | None,
        Argument(
            help="A speech corpus, a text file, or a file of sentence pairs. By default generated data."
        ),
    ] = None,
    task: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For a classifier, word (the default), speaker or multitask. For an encoder and decoder, "
            "text (from speech) or translation.",
        ),
    ] = None,
    width: Annotated[
        float,
        Option(metavar="X", help="A multiple of the usual size. At 0.125 the paper's networks take minutes."),
    ] = 1.0,
    activation: Annotated[
        str | None, Option(metavar="NAME", help="The mlp's units: hinge (the default), sigmoid or linear.")
    ] = None,
    cell: Annotated[
        str | None, Option(metavar="NAME", help="Recurrent units: gru (the default), lstm or rnn.")
    ] = None,
    loss: Annotated[
        str | None,
        Option(metavar="NAME", help="A classifier's error: cross-entropy (the default) or squared."),
    ] = None,
    optimizer: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="adamw, nesterov, or sgd for plain gradient descent.",
            show_default=_BY_RECIPE,
        ),
    ] = None,
    recipe: Annotated[
        str, Option(metavar="NAME", help="small, for minutes to hours of speech, or paper.")
    ] = "small",
    epochs: Annotated[
        int | None, Option(metavar="N", help="Passes over the corpus.", show_default=_BY_RECIPE)
    ] = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="Examples a step.", show_default=_BY_RECIPE)
    ] = None,
    learning_rate: Annotated[
        float | None, Option(metavar="X", help="The peak rate.", show_default=_BY_RECIPE)
    ] = None,
    clip_seconds: Annotated[
        float | None,
        Option(metavar="X", help="What a classifier hears. By default 2, or 1 for isolated words."),
    ] = None,
    held_out: Annotated[
        int | None,
        Option(metavar="N", help="Speakers never trained on. With 0, utterances are held out instead."),
    ] = None,
    test: Annotated[Path | None, Option(metavar="CORPUS", help="Take error rates on this corpus.")] = None,
    noise: Annotated[Path | None, Option(metavar="FOLDER", help="Background sounds to train over.")] = None,
    alignments: Annotated[
        Path | None, Option(metavar="FOLDER", help="TextGrid or CTM files kept outside the corpus.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where checkpoints go. By default in runs/. The same command resumes."),
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    format: Format = OutputFormat.table,
) -> None:
    """Train a network, keeping checkpoints from before, during and after."""
    from manicap import training

    run = training.train(
        network,
        corpus,
        task=task,
        width=width,
        activation=activation,
        cell=cell,
        loss=loss,
        optimizer=optimizer,
        recipe=recipe,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        clip_seconds=clip_seconds,
        held_out=held_out,
        test=test,
        noise=noise,
        alignments=alignments,
        out=out,
        rng=seed,
        device=device,
    )
    if not training.processes.is_main():
        return
    summary = repr(run)
    if run.corpus:
        measure = [
            "manicap",
            "speech",
            run.folder,
            run.corpus,
            *(["--alignments", alignments] * bool(alignments)),
        ]
        summary += f"\n\nTo measure it: {shlex.join(map(str, measure))}"
    else:
        summary += f"\n\nTo use it in Python: manicap.networks.load({str(run.folder)!r})"
    print_table(run.to_pandas(), summary, format)
