"""Results on standard output."""

import os
import shutil
import sys
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, TextIO

from manicap.cli.options import OutputFormat
from manicap.wording import printable

if TYPE_CHECKING:
    import pandas as pd

    from manicap.study.results import Results


def print_results(results: "Results", format: OutputFormat) -> None:
    """Print a summary that fits the terminal and what was found, or the whole table."""
    width = shutil.get_terminal_size((100, 24)).columns
    summary = (
        f"{results.summary(width=width)}\n\n{found(results, width)}" if format == OutputFormat.table else ""
    )
    print_table(results.to_pandas(), summary, format)


def found(runs: "Results | Mapping[str, Results]", width: int) -> str:
    """The report's sentences, as a list under their headings."""
    from manicap.report import findings

    lines = []
    for heading, sentences in findings(runs).items():
        lines += [printable(heading)] * bool(heading)
        lines += [textwrap.fill(f"- {printable(each)}", width, subsequent_indent="  ") for each in sentences]
    return "\n".join(lines)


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
