"""`manicap analyze`: measure the activations or recordings in a file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import manicap
from manicap.cli import options
from manicap.cli.output import print_results


def analyze(
    file: Annotated[
        Path, Argument(metavar="FILE", help="An .npz file: labels, and for each layer a row per point.")
    ],
    labels: Annotated[
        list[str] | None,
        Option(
            metavar="NAMES",
            help="The array that labels the points, or several with commas between. By default labels.",
        ),
    ] = None,
    measures: options.Measures = None,
    control: options.Control = True,
    n_manifolds: options.NManifolds = None,
    n_points: options.NPoints = None,
    repeats: options.Repeats = 1,
    n_draws: options.NDraws = None,
    margin: Annotated[float, Option(min=0, metavar="X", help="The margin of the mean-field measures.")] = 0.0,
    center_rank: Annotated[
        str,
        Option(metavar="N", help="Shared directions that mean-field removes from the centers; 0 for none."),
    ] = "auto",
    n_dichotomies: Annotated[int, Option(metavar="N", help="Trials for empirical capacity.")] = 101,
    seed: options.Seed = 0,
    n_jobs: options.NJobs = None,
    out: options.Out = None,
    format: options.Format = options.OutputFormat.table,
) -> None:
    """Measure the activations or recordings in a file, layer by layer."""
    from manicap.data.files import read

    results = manicap.analyze(
        read(file, labels=",".join(labels or ["labels"])),
        measures=measures,
        control=control,
        n_manifolds=n_manifolds,
        n_points=n_points,
        repeats=repeats,
        n_draws=n_draws,
        margin=margin,
        center_rank=int(center_rank) if center_rank.isdecimal() else center_rank,
        n_dichotomies=n_dichotomies,
        rng=seed,
        out=out,
        settings={"file": file.name},
        n_jobs=n_jobs,
    )
    print_results(results, format)
