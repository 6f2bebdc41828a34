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
    out: Annotated[
        Path, Option(metavar="FOLDER", help="Where figures and networks go. The same command resumes.")
    ] = Path("reproduction"),
    seed: options.Seed = 0,
    device: options.Device = "auto",
    format: options.Format = options.OutputFormat.table,
) -> None:
    """Run the paper's experiments, draw their figures, and say which of its claims held."""
    claims = manicap.experiments.reproduce(
        experiments,
        scale=scale,
        words=words,
        sentences=sentences,
        test=test or (),
        noise=noise,
        out=out,
        rng=seed,
        device=device,
    )
    print_table(claims, "\n".join(_described(**row) for row in claims.to_dict("records")), format)


def _described(figure: str, claim: str, found: str, held: bool | None) -> str:
    if held is None:
        return f"{claim}: {found}."
    return f"{figure} {'held' if held else 'DID NOT HOLD'}. {claim}.\n    Found: {found}."
