"""`manicap reproduce`: the paper's experiments."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import manicap
from manicap.cli import options
from manicap.cli.output import print_table


def reproduce(
    experiments: Annotated[
        list[str] | None,
        Argument(
            metavar="[EXPERIMENT]...",
            help="Any of theory, error-rate, speaker, multitask, time-steps, epochs, context, probe and "
            "shuffled, or a figure such as SM5. By default all of those. Or architectures, to compare every "
            "speech network on one task.",
        ),
    ] = None,
    scale: Annotated[
        str, Option(metavar="NAME", help="small, for a laptop, or paper: full-size networks on your corpora.")
    ] = "small",
    words: Annotated[
        Path | None, Option(metavar="CORPUS", help="Train the CNNs on this. By default generated speech.")
    ] = None,
    sentences: Annotated[
        Path | None,
        Option(metavar="CORPUS", help="Train Deep Speech 2 on this. By default generated speech."),
    ] = None,
    test: Annotated[
        list[Path] | None,
        Option(metavar="CORPUS", help="Measure Deep Speech 2 on this, not on held-out speakers. Repeatable."),
    ] = None,
    noise: Annotated[Path | None, Option(metavar="FOLDER", help="Background sounds for the CNNs.")] = None,
    model: Annotated[
        str | None,
        Option(
            "--model",
            metavar="MODEL",
            help="Measure this pretrained model on --test, in place of Deep Speech 2.",
        ),
    ] = None,
    seeds: Annotated[
        int,
        Option(
            metavar="N", help="Do everything this many times, from --seed on. Claims are tested over them."
        ),
    ] = 3,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="Where figures and networks go. The same command resumes.")
    ] = Path("reproduction"),
    seed: options.Seed = 0,
    device: options.Device = "auto",
    format: options.Format = options.OutputFormat.table,
) -> None:
    """Run the paper's experiments, draw their figures, and test its claims."""
    claims = manicap.experiments.reproduce(
        experiments,
        scale=scale,
        words=words,
        sentences=sentences,
        test=test or (),
        noise=noise,
        model=model,
        seeds=seeds,
        out=out,
        rng=seed,
        device=device,
    )
    print_table(claims, "\n".join(_described(**row) for row in claims.to_dict("records")), format)


def _described(figure: str, claim: str, found: str, verdict: str | None) -> str:
    if not isinstance(verdict, str):
        return f"{claim}: {found}."
    return f"{figure} {verdict.upper()}. {claim}.\n    Found: {found}."
