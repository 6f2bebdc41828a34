"""manicap train"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from manicap.cli.options import Format, OutputFormat, Seed
from manicap.cli.output import print_table

_BY_RECIPE = "by the recipe"


def train(
    network: Annotated[str, Argument(help="cnn or deepspeech2.")],
    corpus: Annotated[Path, Argument(help="A folder of speech, or a CSV manifest.")],
    task: Annotated[
        str | None,
        Option(metavar="NAME", help="What the CNN names: word (the default), speaker or multitask."),
    ] = None,
    width: Annotated[
        float,
        Option(metavar="X", help="A multiple of the paper's size. 0.125 trains in minutes on a laptop."),
    ] = 1.0,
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
        float | None, Option(metavar="X", help="What the CNN hears. By default 2, or 1 for isolated words.")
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
    format: Format = OutputFormat.table,
) -> None:
    """Train one of the paper's networks, keeping checkpoints from before, during and after."""
    from manicap import training

    run = training.train(
        network,
        corpus,
        task=task,
        width=width,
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
    )
    measure = ["manicap", "speech", run.folder, test or corpus, *(["--alignments", alignments] * bool(alignments))]
    print_table(run.to_pandas(), f"{run}\n\nTo measure it: {shlex.join(map(str, measure))}", format)
