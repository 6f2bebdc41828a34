"""CSV, TSV and other text with a row on each line."""

import io
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from manicap.errors import InputError
from manicap.files.guards import check_size
from manicap.files.request import Request
from manicap.files.tables.text import parse
from manicap.files.variable import Variable


def scan(path: Path, request: Request) -> list[Variable]:
    check_size(path, path.stat().st_size)
    try:
        return parse(path.name, partial(_lines, path), request)
    except UnicodeError as error:
        raise InputError(f"{path.name} is not UTF-8 or UTF-16 text. Save it as CSV UTF-8.") from error


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file, io.TextIOWrapper(file, json.detect_encoding(file.peek())) as text:
        yield from text
