"""Results on standard output."""

import os
import shutil
import sys
from typing import TYPE_CHECKING, TextIO

from manicap.cli.options import OutputFormat

if TYPE_CHECKING:
    import pandas as pd

    from manicap.study.results import Results


def print_results(results: "Results", format: OutputFormat) -> None:
    """Print a summary that fits the terminal, or the whole table."""
    print_table(
        results.to_pandas(), results.summary(width=shutil.get_terminal_size((100, 24)).columns), format
    )


def print_table(table: "pd.DataFrame", summary: str, format: OutputFormat) -> None:
    """Print `summary` for a reader, or `table` for a program."""
    from manicap.study.tables import to_csv, to_json

    if format == OutputFormat.csv:
        write(to_csv(table), sys.stdout)
    else:
        write((to_json(table) if format == OutputFormat.json else summary) + "\n", sys.stdout)


def write(text: str, stream: TextIO) -> None:
    """Write at once, so that a closed pipe or a full disk fails here, and not again when Python exits."""
    try:
        print(text, end="", file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise OSError(error.errno, error.strerror, stream.name) from error
