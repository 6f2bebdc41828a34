"""Finding the sessions of a source: its files, groups or sheets, the cells of an array, or a column."""

from collections import Counter
from dataclasses import replace

import numpy as np

from manicap.errors import InputError
from manicap.files.columns import Columns
from manicap.files.labels import as_texts, candidates, nearest
from manicap.files.layers import Recording
from manicap.files.request import SESSION_WORDS, Request, folded, words
from manicap.files.variable import Variable
from manicap.wording import abridged


def with_sessions(variables: list[Variable], request: Request, folder: str) -> list[Variable]:
    """The variables with their `session` set, and known by their name within it. `folder` may be empty."""
    labels = [each for name in request.labels or [None] for each in candidates(variables, name)]
    wanted = (
        bool(request.sessions) and not request.sessions_by and not any(each.session for each in variables)
    )
    matrices = [each for each in variables if each.is_matrix and each.name]
    # A session with one unit has a vector where the others have a matrix.
    layers = {each.name[1:] for each in matrices} - {()}
    heads = {each.name[0] for each in (*matrices, *(each for each in variables if each.name[1:] in layers))}
    if not folder:  # a group or a sheet is a session if it has labels of its own
        heads &= {each.name[0] for each in labels if len(each.name) > 1}
    if wanted and (folder or len(heads) > 1):
        spellings: dict[str, str] = {}
        titles = ["/".join(each.name[1:]) or folder or "data" for each in variables]
        variables = [
            _within(each, each.name[0], spellings.setdefault(folded(title), title))
            if each.name and each.name[0] in heads
            else each
            for each, title in zip(variables, titles, strict=True)
        ]
        wanted = False
    # Cells are sessions if each has labels of its own. With a label for each cell, they are trials.
    counts = {len(each.parts) for each in labels}
    if wanted:
        counts |= {len(each.parts) for each in variables} - {each.size for each in labels}
    return [
        part
        for each in variables
        for part in (_cells(each) if each.parts and len(each.parts) in counts else [each])
    ]


def _within(variable: Variable, session: str, title: str) -> Variable:
    parts = tuple(_within(part, session, f"{title}/{part.name[-1]}") for part in variable.parts)
    return replace(variable, session=session, alias=title, parts=parts)


def _cells(variable: Variable) -> list[Variable]:
    prefix = f"{variable.session}/" if variable.session else ""
    return [
        _within(replace(part, name=variable.name), f"{prefix}{number}", variable.title)
        for number, part in enumerate(variable.parts, 1)
    ]


def described(
    recording: Recording, matrix: Variable, labels: Variable | None, columns: Columns, request: Request
) -> list[Recording]:
    """The recording that `matrix` and `labels` made, with its groups, and divided by a column of sessions."""
    names = request.groups, request.sessions_by
    groups, sessions = (nearest(columns.place, columns.named.get(name, []), name, matrix) for name in names)
    if request.groups and not groups:
        raise InputError(f"{matrix.subject} has no {request.groups!r} to give its groups.")
    if labels and not sessions:
        sessions = _column_of_sessions(recording, [*columns.beside(matrix), *columns.beside(labels)], request)

    def read(column: Variable) -> np.ndarray:
        values = columns.for_each_point(column, matrix, is_labels=False)
        if len(values) != len(recording.labels):
            raise InputError(
                f"{column.subject} has {len(values):,} values for {len(recording.labels):,} points."
            )
        return values

    stamps = (stamp for each in (matrix, labels, groups, sessions) if each for stamp in each.stamps)
    variable = replace(recording.variable, stamps=tuple(dict.fromkeys(stamps)))
    whole = replace(recording, variable=variable, groups=read(groups) if groups else None)
    if not sessions:
        return [whole]
    values = read(sessions)
    return [
        replace(whole, variable=replace(variable, session=name), rows=np.flatnonzero(values == name))
        for name in dict.fromkeys(filter(None, values))
    ]


def _column_of_sessions(recording: Recording, columns: list[Variable], request: Request) -> Variable | None:
    """Among the `columns` that describe its trials, one that seems to tell sessions apart.

    Different animals have different units, so their rows must not be measured together unasked.
    """
    for column in columns:
        name, labels = column.name[-1], recording.labels
        if column.size != len(labels) or request.is_label(name):
            continue
        if words(name) & SESSION_WORDS:
            values = as_texts(column.load())
            repeated = Counter(label for label, _ in _repeated(labels, values))
            is_found = max(repeated.values(), default=0) > 1
        elif recording.variable.columns[1:] and column.axes and _is_in_stretches(column):
            # Whatever its name, it cuts the table into stretches that each repeat the whole experiment.
            values = as_texts(column.load())
            is_found = len(_repeated(labels, values)) == len(set(labels)) * len(set(values))
        else:
            continue
        if is_found and request.sessions and not recording.variable.session:
            return column
        if is_found:
            raise InputError(
                f"{name!r} has the values {abridged(dict.fromkeys(values), 5)}, whose rows would be measured "
                f"as one population. If each has units of its own, pass --sessions-by {name!r}. If the "
                f"features are the same throughout, pass --groups {name!r} or --ignore {name!r}."
            )
    return None


def _repeated(labels: np.ndarray, values: np.ndarray) -> list[tuple[str, str]]:
    return [pair for pair, count in Counter(zip(labels, values, strict=True)).items() if count > 1]


def _is_in_stretches(column: Variable) -> bool:
    from manicap.files.tables.roles import names_trials

    values = column.load()
    return not names_trials(column.name[-1]) and 1 < values.nunique() == values.ne(values.shift()).sum()
