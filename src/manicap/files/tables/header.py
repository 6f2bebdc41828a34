"""Which of a table's first rows names the columns."""

from collections import Counter
from statistics import median_high

from manicap.files.request import Request
from manicap.files.tables.numbers import MISSING_MARKS, looks_like_number

Row = list[str]


def column_titles(names: Row) -> Row:
    return [name or f"column {at + 1}" for at, name in enumerate(names)]


def find_header(rows: list[Row], request: Request) -> tuple[Row | None, int]:
    """The column names, if there are any, and the index of the first row of data.

    Titles and notes above the table are told by being narrower than it.
    """
    filled = [sum(bool(cell) for cell in row) for row in rows]
    width = median_high(filled[len(rows) // 2 :])
    for index, row in enumerate(rows):
        named = any(request.is_label(cell) for cell in row if not looks_like_number(cell))
        if named and 2 * filled[index] > width:
            has_units = _gives_units(row, rows[index + 1 :], request)
            return _aligned(row, rows[index + 1 :]), index + 1 + has_units
    # A header may lack the name of an index column.
    index = next(at for at, count in enumerate(filled) if count >= width - _may_lack_a_name(rows[at:]))
    if _is_header(rows[index]) or _numbers_the_units(rows[index], rows[index + 1 :]):
        return _aligned(rows[index], rows[index + 1 :]), index + 1
    # Numbers with gaps are no title.
    return None, next(at for at, row in enumerate(rows) if _is_data(row) or at == index)


def _gives_units(header: Row, below: list[Row], request: Request) -> bool:
    """Whether the row below the header is part of it: words, and neither a label nor a number."""
    if len(below) < 2 or any(map(looks_like_number, below[0])) or _is_data(below[0]):
        return False
    labelled = any(cell for name, cell in zip(header, below[0], strict=False) if request.is_label(name))
    return not labelled and any(map(looks_like_number, below[1]))


def _may_lack_a_name(rows: list[Row]) -> bool:
    return not rows[0][0] or (len(rows[0]) > 2 and _lacks_first_name(rows[0], rows[1:]))


def _lacks_first_name(header: Row, below: list[Row]) -> bool:
    """R's write.table gives the column of row names no place in the header."""
    return bool(below) and all(len(row) == len(header) + 1 for row in below) and any(row[-1] for row in below)


def _aligned(header: Row, below: list[Row]) -> Row:
    return ["", *header] if _lacks_first_name(header, below) else header


def _is_data(row: Row) -> bool:
    return all(looks_like_number(cell) or cell in MISSING_MARKS for cell in row)


def _is_header(row: Row) -> bool:
    numbers = [cell for cell in row if looks_like_number(cell)]
    words = [cell for cell in row if cell not in MISSING_MARKS and not looks_like_number(cell)]
    # pandas calls unnamed columns 0, 1, 2, ...
    counts = any(numbers == [str(start + at) for at in range(len(numbers))] for start in (0, 1))
    return len(words) > len(numbers) or (counts and len(numbers) > (1 if row[0] else 0))


def _numbers_the_units(row: Row, below: list[Row]) -> bool:
    """Distinct whole numbers, such as a spike sorter's clusters, above rows of fractions."""
    names = row[1:] if not row[0] else row
    if len(below) < 2 or len(names) < 3 or len({name for name in names if name.isdecimal()}) < len(names):
        return False
    return all(2 * sum("." in cell or "," in cell for cell in each) > len(each) for each in below)


def heads_a_list(values: list[str], request: Request) -> bool:
    """Whether the first of a single column of labels is its name: it alone is never repeated."""
    counts = Counter(values)
    lone = [value for value, count in counts.items() if count == 1]
    return request.is_label(values[0]) or (lone == values[:1] and len(counts) > 2)
