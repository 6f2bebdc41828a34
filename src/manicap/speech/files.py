"""Find a corpus's files and read its text files. A failure names the file and the cause."""

import csv
import io
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from manicap.errors import InputError


def unreadable(path: object, cause: str | OSError) -> InputError:
    return InputError(f"Cannot read {path}: {cause if isinstance(cause, str) else cause_of(cause)}.")


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def bad_line(path: Path, number: int, line: str, wanted: str) -> InputError:
    return unreadable(path, f"line {number} is {line.strip()[:60]!r}, not {wanted}")


def find_files(folder: str | Path, on_error: Callable[[OSError], None] | None = None) -> list[Path]:
    """Every file below `folder` that is not hidden, sorted. Links are followed, each folder once."""
    found: list[Path] = []
    seen = {os.path.realpath(folder)}
    for top, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        parent = Path(top)
        real = {os.path.realpath(parent / name): name for name in sorted(folders) if name[0] != "."}
        folders[:] = [name for path, name in real.items() if path not in seen]
        seen.update(real)
        found += [parent / name for name in names if name[0] != "."]
    return sorted(found, key=lambda path: path.parts)


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that Praat and Windows write, with any line endings."""
    try:
        with io.FileIO(path) as file:
            data = file.read()
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError as error:
        raise unreadable(path, "it is not UTF-8 or UTF-16 text. Save it as UTF-8") from error
    except OSError as error:
        raise unreadable(path, error) from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a text file that are not blank, with their numbers."""
    return [(number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]


def read_some_lines(path: Path) -> list[tuple[int, str]]:
    """The same, of a file that should not be empty."""
    if lines := read_lines(path):
        return lines
    raise unreadable(path, "the file is empty")


def split_rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """A table's rows with their line numbers; none if `delimiter` cannot be its separator."""
    # Tab-separated sentences, such as Common Voice's, hold stray quotation marks.
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    reader = csv.reader(
        io.StringIO(text.replace("\0", "")), delimiter=delimiter, quoting=quoting, skipinitialspace=True
    )
    try:
        return [(reader.line_num, [cell.strip().strip('"') for cell in cells]) for cells in reader]
    except csv.Error:
        return []
