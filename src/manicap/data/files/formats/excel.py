"""Excel workbooks. Each sheet is a table, read as its export to text would be."""

import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from manicap.data.files.guards import check_archive, keep_last
from manicap.data.files.request import Request
from manicap.data.files.tables.table import Table, variables
from manicap.data.files.tables.text import parse
from manicap.data.files.variable import Variable
from manicap.errors import InputError

MAX_CELLS = 50_000_000
_MAX_ROWS = 2**20  # Excel's own


def scan(path: Path, request: Request) -> Iterator[Variable]:
    for sheet in _tables(path, request):
        yield from variables((sheet,), partial(_table, path, request, sheet))


def _table(path: Path, request: Request, sheet: str) -> Table:
    return _tables(path, request)[sheet]


@keep_last
def _tables(path: Path, request: Request) -> dict[str, Table]:
    with zipfile.ZipFile(path) as archive:
        check_archive(path, archive)
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it would not save again
        book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        lines = {sheet.title: list(_lines(path, sheet)) for sheet in book.worksheets}
    return {name: parse(f"sheet {name!r} of {path.name}", lines[name].copy, request, "\t") for name in lines}


def _lines(path: Path, sheet: Any) -> Iterator[str]:
    sheet.reset_dimensions()  # some programs write wrong ones
    rows, width = [], 0
    for row in sheet.iter_rows(values_only=True):
        cells = ["" if value is None else _quoted(value) for value in row]
        rows.append(("\t".join(cells), len(cells)))
        width = max(width, len(cells) if any(cells) else 0)
        if len(rows) > _MAX_ROWS or len(rows) * width > MAX_CELLS:
            raise InputError(f"Sheet {sheet.title!r} of {path.name} spans over {MAX_CELLS:,} cells. Use CSV.")
    return (text + "\t" * (width - max(length, 1)) + "\n" for text, length in rows)


def _quoted(value: Any) -> str:
    if not isinstance(value, str):
        return str(value)
    return '"' + " ".join(value.splitlines()).replace('"', '""') + '"'
