"""Options that several commands share, so that each has one spelling and one help text."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from manicap.measures import declaration


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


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

_METAVARS = {int: "N", float: "X", str: "TEXT"}


def analysis_options(command: Callable[..., Any]) -> Callable[..., None]:
    """Give a command every option of `analyze`, and print the `Results` that it returns.

    The command takes them as `**options`, under their names in Python, and may pass them on as they are. It
    can declare any of them itself instead. Options that the user left out arrive with their defaults.
    """

    @wraps(command)
    def printing(*, format: OutputFormat = OutputFormat.table, **options: Any) -> None:
        from manicap.cli.output import print_results

        print_results(command(**options), format)

    printing.takes_analysis_options = True  # type: ignore[attr-defined]
    return printing


def signature_of(command: Callable[..., Any], *, whole: bool) -> inspect.Signature:
    """What the command line offers for a command.

    The measures declare their options, and take a second to import. So only a command that is being run gets
    the `whole` list.
    """
    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    shared = _shared_options() if whole and hasattr(command, "takes_analysis_options") else {}
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
        for name, (annotation, default) in shared.items()
        if name not in [each.name for each in own]
    ]
    return inspect.Signature([*own, *added])


def _shared_options() -> dict[str, tuple[Any, Any]]:
    from manicap.measures.registry import registered
    from manicap.study.plan import STUDY_OPTIONS, measure_options

    measures = registered()
    defaults = ", ".join(name for name, measure in measures.items() if measure.default)
    choice = f"Any of {', '.join(measures)}, with commas between, or all. By default {defaults}."
    of_measures = [
        declaration.Option("measures", None, str, choice),
        *measure_options(measures.values()).values(),
    ]
    return {
        **{option.name: _declared(option, "Samples and statistics") for option in STUDY_OPTIONS},
        **{option.name: _declared(option, "Measures") for option in of_measures},
        "device": (Device, "auto"),
        "scheduler": (Scheduler, None),
        "n_jobs": (NJobs, None),
        "out": (Out, None),
        "format": (Format, OutputFormat.table),
    }


def _declared(option: declaration.Option, panel: str) -> tuple[Any, Any]:
    flag = option.flag or f"--{option.name.replace('_', '-')}"
    if option.default is True:
        flag += f"/--no-{flag[2:]}"
    shown = Option(flag, metavar=_METAVARS.get(option.kind), help=option.help, rich_help_panel=panel)
    return Annotated[option.kind | None, shown], option.default
