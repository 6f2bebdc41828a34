"""Excel workbooks. Each sheet is a table, read as its export to text would be."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from manicap.errors import InputError
from manicap.files.guards import check_archive
from manicap.files.request import Request
from manicap.files.tables.text import parse
from manicap.files.variable import Variable

MAX_CELLS = 50_000_000
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def scan(path: Path, request: Request) -> Iterator[Variable]:
    with zipfile.ZipFile(path) as archive:
        check_archive(path, archive)
        merged = [each for name in archive.namelist() for each in _MERGED.findall(archive.read(name))]
    corners: list[Any] = [range_boundaries(each.decode()) for each in merged]
    _check_span(path, sum((right - left + 1) * (bottom - top + 1) for left, top, right, bottom in corners))
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it would not save again
        # The read-only mode is faster, but does not list merged cells.
        book = load_workbook(file, read_only=not merged, data_only=True, keep_links=False)
        sheets = {sheet.title: _lines(path, sheet, request) for sheet in book.worksheets}
    for name, lines in sheets.items():
        for variable in parse(f"sheet {name!r} of {path.name}", lines.copy, request, "\t"):
            yield replace(variable, name=(name, *variable.name))


def _lines(path: Path, sheet: Any, request: Request) -> list[str]:
    if sheet.parent.read_only:
        sheet.reset_dimensions()  # some programs write wrong ones
    else:
        _check_span(path, sheet.max_row * sheet.max_column)
    rows, width = [], 1
    for row in sheet.iter_rows(values_only=True):
        rows.append(["" if value is None else _quoted(value) for value in row])
        width = max(width, len(row) if any(rows[-1]) else 0)
        _check_span(path, len(rows) * width)
    # A cell that is merged downwards gives each of its rows its value, as pandas saves a MultiIndex.
    for left, top, right, bottom in (
        () if sheet.parent.read_only else (each.bounds for each in sheet.merged_cells)
    ):
        value = rows[top - 1][left - 1]
        if left == right and not request.is_label(value.strip('"')):  # a header may span its row of units
            for row in rows[top:bottom]:
                row[left - 1] = value
    return ["\t".join(row + [""] * (width - len(row))) + "\n" for row in rows]


def _check_span(path: Path, n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise InputError(f"A sheet of {path.name} spans over {MAX_CELLS:,} cells. Save it as CSV.")


def _quoted(value: Any) -> str:
    if not isinstance(value, str):
        return str(value)
    return '"' + " ".join(value.splitlines()).replace('"', '""') + '"'
