"""`manicap analyze`: measure the activations or recordings in a file."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import manicap
from manicap.cli import options
from manicap.cli.output import print_results


def _reading(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Reading the file")


def _names(help: str) -> Any:
    return _reading("NAMES", f"{help} Put commas between several.")


def analyze(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="Points and labels in .npz, .npy, .mat, .h5, .pt, .safetensors, .parquet, .csv, .tsv or "
            ".xlsx, or a folder with a file for each layer.",
        ),
    ],
    labels: Annotated[
        list[str] | None,
        _names("The columns or variables that label the points, or a file of labels. By default labels."),
    ] = None,
    groups: Annotated[
        str | None, _reading("NAME", "The column or variable that gives each point's run or block.")
    ] = None,
    layers: Annotated[list[str] | None, _names("The variables, sheets or files to measure.")] = None,
    features: Annotated[list[str] | None, _names("The columns that are features, as in 'unit*'.")] = None,
    ignore: Annotated[list[str] | None, _names("Columns, variables or files to leave out.")] = None,
    point_axis: Annotated[
        int | None, _reading("N", "The axis of the points, where the number of labels does not tell.")
    ] = None,
    missing: Annotated[
        str, _reading("HOW", "For missing values: error, drop-rows or drop-features.")
    ] = "error",
    decimal: Annotated[
        str | None, _reading("MARK", "The decimal mark, where the numbers do not tell.")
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
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    n_jobs: options.NJobs = None,
    out: options.Out = None,
    format: options.Format = options.OutputFormat.table,
) -> None:
    """Measure the activations or recordings in a file, layer by layer."""
    given = {"labels": labels, "layers": layers, "features": features, "ignore": ignore}
    reading: dict[str, Any] = {option: ",".join(names) for option, names in given.items() if names}
    reading |= {"groups": groups, "point_axis": point_axis, "missing": missing, "decimal": decimal}
    results = manicap.analyze(
        manicap.read(file, **reading),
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
        settings={"file": file.name}
        | {key: value for key, value in reading.items() if value not in (None, "error")},
        device=device,
        scheduler=scheduler,
        n_jobs=n_jobs,
    )
    print_results(results, format)
