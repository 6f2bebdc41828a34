"""`manicap demo`: the paper in miniature."""

from pathlib import Path
from typing import Annotated

from typer import Option

import manicap
from manicap.cli import options
from manicap.cli.output import print_results
from manicap.errors import needs_extra


def demo(
    out: Annotated[
        Path, Option(metavar="FOLDER", help="Where the speech, the network and report.html go.")
    ] = Path("demo"),
    seed: options.Seed = 0,
    device: options.Device = "auto",
    format: options.Format = options.OutputFormat.table,
) -> None:
    """Train a small network on generated speech and see it untangle words. Nothing is downloaded."""
    with needs_extra("demo"):  # first, since this extra brings the others
        import espeakng_loader  # noqa: F401
    print_results(manicap.experiments.demo(out, rng=seed, device=device), format)
