"""Excel workbooks. Each sheet is a table, read as its export to text would be."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import column_index_from_string

from manicap.errors import InputError
from manicap.files.guards import check_archive, keep_last
from manicap.files.request import Request
from manicap.files.tables.table import Table, variables
from manicap.files.tables.text import parse
from manicap.files.variable import Variable

MAX_CELLS = 50_000_000
_MAX_ROWS = 2**20  # Excel's own
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):\1(\d{1,7})"')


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
        lines = {sheet.title: list(_lines(path, sheet, request)) for sheet in book.worksheets}
    return {name: parse(f"sheet {name!r} of {path.name}", lines[name].copy, request, "\t") for name in lines}


def _lines(path: Path, sheet: Any, request: Request) -> Iterator[str]:
    rows, width = [], 0
    for row in _rows(sheet, request):
        cells = ["" if value is None else _quoted(value) for value in row]
        rows.append(("\t".join(cells), len(cells)))
        width = max(width, len(cells) if any(cells) else 0)
        if len(rows) > _MAX_ROWS or len(rows) * width > MAX_CELLS:
            raise InputError(f"Sheet {sheet.title!r} of {path.name} spans over {MAX_CELLS:,} cells. Use CSV.")
    return (text + "\t" * (width - max(length, 1)) + "\n" for text, length in rows)


def _rows(sheet: Any, request: Request) -> Iterator[list[Any]]:
    """A cell that is merged downwards gives each of its rows its value, as pandas saves a MultiIndex."""
    sheet.reset_dimensions()  # some programs write wrong ones
    with sheet._get_source() as source:  # openpyxl lists merged cells only if it builds every cell
        merges = _MERGED_DOWN.findall(source.read())
    starts: dict[int, list[tuple[int, int]]] = {}
    for letters, first, last in merges:
        starts.setdefault(int(first), []).append((column_index_from_string(letters.decode()) - 1, int(last)))
    held: dict[int, tuple[Any, int]] = {}
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        row = list(values)
        for at, last in starts.get(number, ()):
            if at < len(row) and not request.is_label(str(row[at])):  # a header may span its row of units
                held[at] = row[at], last
        for at, (value, last) in held.items():
            if number <= last and at < len(row):
                row[at] = value
        yield row


def _quoted(value: Any) -> str:
    if not isinstance(value, str):
        return str(value)
    return '"' + " ".join(value.splitlines()).replace('"', '""') + '"'
