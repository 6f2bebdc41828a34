"""Results on standard output."""

import shutil
import sys
from typing import TYPE_CHECKING

from manicap.cli.options import OutputFormat

if TYPE_CHECKING:
    from manicap.study.results import Results


def print_results(results: "Results", format: OutputFormat = OutputFormat.table) -> None:
    """Print a summary that fits the terminal, or the whole table."""
    if format == OutputFormat.csv:
        sys.stdout.write(results.to_csv())
    elif format == OutputFormat.json:
        print(results.to_json())
    else:
        print(results.summary(width=shutil.get_terminal_size((100, 24)).columns))
