"""A table, split into labels, features and the rest."""

import numpy as np
import pandas as pd

from manicap.files import signs
from manicap.files.request import Request, matches
from manicap.files.tables.header import column_titles
from manicap.files.tables.numbers import EXCEL_ERROR, as_number, looks_like_number
from manicap.files.tables.roles import Column, numbered_columns, sort_columns
from manicap.files.variable import Variable
from manicap.wording import abridged

ROWS = "rows"


def table_variables(
    place: str,
    names: list[str],
    frame: pd.DataFrame,
    request: Request,
    decimal: str = ".",
    *,
    has_header: bool = True,
) -> list[Variable]:
    """The features as one variable, and each other column as one. Rows are indexed as messages name them."""
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    kinds = [dtype.kind for dtype in frame.dtypes]
    reasons: dict[int, str] = {}
    faults: dict[int, str] = {}
    numbered = numbered_columns(names)
    titles = column_titles(names)
    for at, name in enumerate(titles):
        if request.only_labels or request.is_label(name):
            reasons[at] = "describes the trials"
        elif matches(name, request.ignore) or (request.features and not matches(name, request.features)):
            reasons[at] = "as asked"
        elif kinds[at] in "mM":
            reasons[at] = "dates or times"
        elif kinds[at] not in "biuf" and not _holds_numbers(frame[at], decimal, at in numbered):
            reasons[at] = "text"
        elif kinds[at] not in "biuf":
            numbers = [as_number(cell, decimal) for cell in frame[at].astype(object)]
            if None in numbers:
                faults[at] = _fault(place, name, frame[at], numbers.index(None), decimal)
            frame[at] = np.array(numbers, float)

    candidates = [at for at in range(len(names)) if at not in reasons]
    values = _matrix(frame, candidates)
    labels = [pd.factorize(frame[at])[0] for at, name in enumerate(titles) if request.is_label(name)]
    columns = [Column(names[at], values[:, index], kinds[at] == "b") for index, at in enumerate(candidates)]
    left_out, doubtful = sort_columns(columns, labels, request) if len(frame) else ({}, [])
    reasons |= {candidates[index]: reason for index, reason in left_out.items()}
    features = [at for at in candidates if at not in reasons]
    if left_out:
        values = _matrix(frame, features)

    questions = [faults[at] for at in features if at in faults]
    if request.lone_rows == "error" and (row := signs.first_summary(values, labels)) is not None:
        questions.append(
            f"In {place}, {frame.index.name} {frame.index[row]} is the mean or sum of the rows above it. "
            "Remove rows of summaries, or pass --lone-rows keep if it is a trial."
        )
    if doubtful:
        questions.append(_doubt(place, [titles[candidates[index]] for index in doubtful]))
    if len(features) == 1 and len(names) > 2 and not request.features:
        questions.append(_one_feature(place, titles[features[0]]))
    # A header of mere numbers, as pandas gives any matrix, does not say which way the points lie.
    is_oriented = has_header and (bool(labels) or not all(names[at].isdecimal() for at in features))
    points = pd.DataFrame(values, frame.index, [titles[at] for at in features], copy=False)
    table = Variable(
        (),
        points.shape,
        lambda: points,
        values.itemsize,
        question=questions[0] if questions else "",
        note="" if numbered.keys() & features else "the table of labels",
        axes=(ROWS, "columns") if is_oriented else (),
        columns=tuple(points.columns),
    )
    return [table] * bool(points.size) + [
        Variable((titles[at],), (len(frame),), frame[at].copy, is_text=True, note=reasons[at], axes=(ROWS,))
        for at in sorted(reasons)
        if names[at] or (frame[at].notna() & (frame[at] != "")).any()
    ]


def _matrix(frame: pd.DataFrame, columns: list[int]) -> np.ndarray:
    chosen = frame.iloc[:, columns]
    # The precision of the stored values tells the measures what is only rounding.
    types = set(chosen.dtypes)
    return chosen.to_numpy(types.pop() if types in ({np.dtype("f2")}, {np.dtype("f4")}) else float)


def _holds_numbers(column: pd.Series, decimal: str, is_numbered: bool) -> bool:
    """A column of numbers with a few bad cells is to be mended, not dropped as text."""
    cells = column.dropna()[:200]
    count = sum(looks_like_number(cell) or as_number(cell, decimal) is not None for cell in cells)
    n_errors = sum(bool(EXCEL_ERROR.fullmatch(str(cell))) for cell in cells)
    return 2 * (count + n_errors) >= len(cells) or (is_numbered and count > 0)


def _fault(place: str, name: str, column: pd.Series, row: int, decimal: str) -> str:
    return (
        f"In {place}, {column.index.name} {column.index[row]}, column {name!r} has {column.iloc[row]!r} "
        f"where a plain number such as -1234{decimal}5 is needed. Mend it, or leave the column out with "
        "--ignore."
    )


def _one_feature(place: str, name: str) -> str:
    return (
        f"{place} has only one feature, {name!r}. If it has a row for each trial and unit, pivot it to a row "
        f"for each trial and a column for each unit. Otherwise pass --features {name!r}."
    )


def _doubt(place: str, names: list[str]) -> str:
    return (
        f"In {place}, {abridged(map(repr, names))} may describe the trials rather than be features. Leave "
        f"such columns out with --ignore {','.join(names[:12])!r}, or name the features with --features "
        "(as in 'unit*', or '*' to keep these too)."
    )
