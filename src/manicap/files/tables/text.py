"""Lines of text as a table. The csv module finds the separator, and pandas reads the rows."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeAlias

import pandas as pd

from manicap.errors import InputError
from manicap.files.request import Request, natural_order
from manicap.files.tables.header import column_titles, find_header, heads_a_list
from manicap.files.tables.numbers import MISSING_MARKS, decimal_mark
from manicap.files.tables.roles import names_trials
from manicap.files.tables.table import table_variables
from manicap.files.variable import Variable

_SEPARATORS = "\t;,| "  # in order of preference: commas may be decimal marks, and spaces may be padding
_SAMPLE_LINES = 40
_FILLED = re.compile(r'[^\s;,|"]')
# Before 3.1, pandas gets the last digit wrong unless it is asked not to.
_EXACT = {"float_precision": "round_trip"} if natural_order(pd.__version__) < natural_order("3.1") else {}

Lines: TypeAlias = Callable[[], Iterable[str]]  # gives them anew at each call, with their ends


def parse(place: str, lines: Lines, request: Request, separator: str | None = None) -> list[Variable]:
    """`place` names the file or sheet in messages."""
    # np.savetxt puts "# " before its header.
    sample = [line.rstrip("\n").removeprefix("# ") for _, line in islice(_filled(lines), _SAMPLE_LINES)]
    if not sample:
        return table_variables(place, [], pd.DataFrame(), request)
    separator = separator or _separator(sample, request)
    rows = [_cells(line, separator) for line in sample] if separator else []
    if not separator or (request.only_labels and 1 in (len(rows), max(map(len, rows)))):
        return _single_column(place, lines, request)
    header, start = find_header(rows, request)
    width = max(map(len, [header or [], *rows[start:]]))
    names = header or [str(number) for number in range(1, width + 1)]
    names = names + [""] * (width - len(names))
    titles = column_titles(names)
    texts = {at for at, name in enumerate(titles) if request.only_labels or request.is_label(name)}
    # Trial 987 is no sign that 1.043 is in thousands.
    counters = {at for at, name in enumerate(names) if not name or names_trials(name)}
    marked = _marked(lines, start, separator, texts, counters)
    decimal = request.decimal or decimal_mark(place, marked, separator)

    body, numbers = io.BytesIO(), [0]
    for number, line in islice(_filled(lines), start, None):
        if (
            header and line.rstrip("\n").lstrip("\ufeff") in sample[:start]
        ):  # joined files repeat their header
            continue
        # Other lines stay as empty ones, so that pandas' errors count lines as an editor does.
        body.writelines([b"\n" * (number - numbers[-1] - 1), line.encode()])
        numbers.append(number)
    body.seek(0)
    del numbers[0]
    try:
        frame = pd.read_csv(
            body,
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            names=range(width),
            dtype=dict.fromkeys(texts, object),
            keep_default_na=False,
            na_values={at: MISSING_MARKS for at in range(width) if at not in texts},
            skipinitialspace=True,
            low_memory=False,
            **_EXACT,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise InputError(f"The rows of {place} do not line up: {cause}. Mend or remove that row.") from error
    if header and (extra := frame.iloc[:, len(header) :].replace("", None).notna().any(axis=1)).any():
        line = numbers[extra.argmax()]
        raise InputError(f"Line {line} of {place} has more values than the header. Mend or remove it.")
    if len(frame) == len(numbers):
        frame.index = pd.Index(numbers, name="line")
        _check_lengths(place, lines, frame, names, separator)
    else:  # a quoted cell has a line break
        frame.index = pd.RangeIndex(1, len(frame) + 1, name="data row")
    return table_variables(place, names, frame, request, decimal, has_header=header is not None)


def _filled(lines: Lines) -> Iterator[tuple[int, str]]:
    """The lines that hold more than separators, with their numbers."""
    return ((number, line) for number, line in enumerate(lines(), 1) if _FILLED.search(line))


def _marked(lines: Lines, start: int, separator: str, texts: set[int], counters: set[int]) -> Iterator[str]:
    """The cells, other than labels and trial numbers, of the rows of data that could hold a decimal mark."""
    for _, line in islice(_filled(lines), start, None):
        if "." in line or ('"' if separator == "," else ",") in line:
            for at, cell in enumerate(_cells(line, separator)):
                if at not in texts and not (at in counters and cell.isdecimal()):
                    yield cell


def _separator(sample: list[str], request: Request) -> str | None:
    # The longest of the later lines are rows of data, not titles or footnotes.
    rows = sorted(sample[len(sample) // 2 :], key=len)[-5:]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    unquoted = "\n".join(re.sub(r'"[^"]*"|[\'"]', "x", re.sub(" +", " ", row.strip(" "))) for row in rows)
    try:
        return sniffer.sniff(unquoted, _SEPARATORS.strip(" " * request.only_labels)).delimiter
    except csv.Error:
        return None if request.only_labels else max(_SEPARATORS[:-1], key=unquoted.count)


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _single_column(place: str, lines: Lines, request: Request) -> list[Variable]:
    found = dict(_filled(lines))
    numbers, values = list(found), [_cells(line.removeprefix("# "), "\0")[0] for line in found.values()]
    if len(values) == 1:  # all on one line
        values = _cells(values[0], max(_SEPARATORS, key=lambda separator: separator in values[0]))
        numbers *= len(values)
    start = int(heads_a_list(values, request))
    frame = pd.DataFrame(values[start:], pd.Index(numbers[start:], name="line"), dtype=object)
    return table_variables(place, values[:start] or ["1"], frame, request, has_header=bool(start))


def _check_lengths(place: str, lines: Lines, frame: pd.DataFrame, names: list[str], separator: str) -> None:
    """pandas fills a short row up at its end, wherever the gap was."""
    last = max((at for at, name in enumerate(names) if name), default=0)
    open_ended = set(frame.index[frame[last].isna() | (frame[last] == "")])
    for number, line in _filled(lines) if open_ended else ():
        if number in open_ended and (length := len(_cells(line, separator))) <= last:
            raise InputError(
                f"Line {number} of {place} has {length} of {last + 1} values, so it is cut short or is no "
                "row of the table. Mend or remove it."
            )
