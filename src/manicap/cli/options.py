"""Options that several commands share, so that each has one spelling and one help text."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Measures = Annotated[
    str | None,
    Option(
        "--measures",
        metavar="NAMES",
        help="Any of capacity, meanfield, total_dimension, empirical_capacity and probe, with commas "
        "between, or all. By default the first three.",
    ),
]
Control = Annotated[bool, Option("--control/--no-control", help="Also measure with the labels shuffled.")]
NManifolds = Annotated[
    int | None, Option("--n-manifolds", min=2, metavar="N", help="Measure this many of the manifolds.")
]
NPoints = Annotated[
    int | None, Option("--n-points", min=1, metavar="N", help="Measure this many points of each manifold.")
]
Repeats = Annotated[
    int, Option("--repeats", min=1, metavar="N", help="Average over this many such samples, for error bars.")
]
NDraws = Annotated[
    int | None,
    Option("--n-draws", metavar="N", help="Random draws for exact and mean-field capacity; more is finer."),
]
Seed = Annotated[int, Option("--seed", min=0, metavar="N", help="The same seed gives the same numbers.")]
NJobs = Annotated[int | None, Option("--n-jobs", metavar="N", help="Threads to use. By default every core.")]
Out = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="FOLDER",
        help="Write results.csv and report.html here. A stopped run resumes; earlier results are kept.",
    ),
]
Format = Annotated[
    OutputFormat,
    Option("--format", case_sensitive=False, help="A summary to read, or the whole table as CSV or JSON."),
]
Device = Annotated[
    str,
    Option(
        "--device", metavar="NAME", help="cpu, cuda or one such as cuda:1. auto takes a GPU where it helps."
    ),
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Measure on the workers of this Dask scheduler."),
]
