"""Results on standard output."""

import shutil
import sys
from typing import TYPE_CHECKING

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
        sys.stdout.write(to_csv(table))
    else:
        print(to_json(table) if format == OutputFormat.json else summary)
