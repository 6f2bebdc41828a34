"""Giving each matrix its labels, and noting why others were left out."""

from dataclasses import replace
from itertools import product
from pathlib import Path

from manicap.errors import InputError
from manicap.files.columns import Columns
from manicap.files.formats import is_readable
from manicap.files.labels import as_texts, candidates, nearest, not_found
from manicap.files.layers import Recording, as_recordings
from manicap.files.recordings.axes import oriented
from manicap.files.recordings.sessions import described
from manicap.files.recordings.time import time_vectors
from manicap.files.request import DEFAULT_LABELS, Request, folded, matches
from manicap.files.variable import Variable, listed
from manicap.wording import abridged


def pair(
    place: str, variables: list[Variable], request: Request, labels_place: str, apart: list[Variable]
) -> tuple[list[Recording], dict[Variable, str]]:
    """The recordings in `variables`, and a reason for each variable that was left out.

    The labels are among the variables, unless files of labels gave some `apart`.
    """
    _check_patterns(place, [*variables, *apart], request)
    labels_place, times = labels_place or place, time_vectors(variables, request)
    columns = Columns(labels_place, [*apart, *variables], request)
    found = {wanted: candidates(apart or variables, wanted) for wanted in request.labels or [None]}
    used = {each for some in (*found.values(), *columns.named.values(), times) for each in some}
    others = [each for each in variables if each not in used and _is_chosen(each, request)]
    # A session may have one unit, which makes a vector of what is a matrix in the others.
    titles = {each.title for each in others if each.is_matrix and each.session}
    matrices = [each for each in others if each.is_matrix or (each.title in titles and not each.problem)]
    for wanted, some in (*found.items(), *columns.named.items()):
        if matrices and not some and (wanted or not any(matrix.parts for matrix in matrices)):
            raise not_found(labels_place, apart or variables, wanted)
    if not any(found.values()):
        _check_unlabelled(matrices, others)

    recordings, reasons = [], {}
    for wanted, some in found.items():
        chosen = {matrix: nearest(labels_place, some, wanted, matrix) for matrix in matrices}
        labelling = _labelling(some, wanted, len(found))
        for matrix, labels in chosen.items():
            if some and not labels and matrix.session:
                raise InputError(
                    f"{matrix.subject} has no {wanted or 'labels'!r}. "
                    f"Add them, or pass --ignore {matrix.session!r}."
                )
            if (some and not labels) or (labels and matrix.note and _lends_labels(matrix, labels, chosen)):
                reasons[matrix] = matrix.note or "it belongs to no session"
                continue
            values = columns.for_each_point(labels, matrix, is_labels=True) if labels else None
            fitted = as_recordings(matrix, values, labels.axes if labels else (), request)
            if fitted and matrix.question:
                raise InputError(matrix.question)
            if not fitted:
                reasons[matrix] = _misfit(matrix, labels)
            for each in fitted:
                recordings += described(replace(each, labelling=labelling), matrix, labels, columns, request)
    recordings = oriented(
        recordings, lambda each: nearest(place, times, request.time or "time", each), request
    )
    used |= columns.used | set(matrices)
    if not any(each.time for each in recordings):
        used -= set(times)
    reasons = {each: _reason(each) for each in variables if each not in used} | reasons
    if not recordings:
        held = listed(reasons) if reasons else "no rows or arrays of numbers"
        raise InputError(
            f"{place} has nothing to measure: it needs labels and a matrix of points, and holds {held}."
        )
    return recordings, reasons


def _names(variable: Variable) -> list[str]:
    return [variable.title, "/".join(variable.name), *variable.name, variable.session]


def _is_chosen(variable: Variable, request: Request) -> bool:
    wanted = not request.layers or any(matches(name, request.layers) for name in _names(variable))
    return wanted and not any(matches(name, request.ignore) for name in _names(variable))


def _check_patterns(place: str, variables: list[Variable], request: Request) -> None:
    """A mistyped name would leave in what was meant to go, or the reverse."""
    names = {name for each in variables for name in (*_names(each), *each.columns)}
    for option in ("layers", "features", "ignore"):
        for pattern in getattr(request, option):
            if not is_readable(Path(pattern)) and not any(matches(name, (pattern,)) for name in names):
                raise InputError(f"--{option} {pattern!r} matches nothing in {place}: {listed(variables)}.")


def _check_unlabelled(matrices: list[Variable], others: list[Variable]) -> None:
    """Cells need no labels if they are manifolds, but they could be layers, sessions or trials."""
    for matrix, other in product(sorted(matrices, key=lambda each: each.is_list), others):
        if not matrix.parts or other is matrix or not other.is_list or other.problem or other.size < 2:
            continue
        lists = other.parts or [other] * len(matrix.parts)
        of_points = all(each.size in part.shape for each, part in zip(lists, matrix.parts, strict=False))
        of_trials = other.is_vector and len(set(as_texts(other.load()))) < other.size == len(matrix.parts)
        if of_points or of_trials:
            raise InputError(
                f"If {other.title!r} labels the points of {matrix.title!r}, pass --labels {other.title}. If "
                f"each cell is a manifold, pass --ignore {other.title}."
            )


def _lends_labels(table: Variable, labels: Variable, chosen: dict[Variable, Variable | None]) -> bool:
    """A table whose labels serve other files or sheets too lists the trials, and is no layer."""
    return labels.name[:-1] == table.name and list(chosen.values()).count(labels) > 1


def _labelling(found: list[Variable], wanted: str | None, n_labellings: int) -> str | None:
    """Its name as the file spells it; none for the usual name alone."""
    spellings = (name for each in found for name in (*each.name[-1:], each.title))
    name = next((name for name in spellings if folded(name) == folded(wanted or "")), wanted)
    return None if name is None or (n_labellings == 1 and folded(name) in DEFAULT_LABELS) else name


def _reason(variable: Variable) -> str:
    if variable.is_matrix:
        return "as asked"
    if variable.problem:
        return f"it {variable.problem}"
    numbers = "one number" if variable.size == 1 else f"a list of {variable.size:,}, not a matrix"
    return variable.note or ("text" if variable.is_text else numbers)


def _misfit(matrix: Variable, labels: Variable | None) -> str:
    shapes = abridged((each.dimensions for each in matrix.parts or [matrix]), 3)
    if labels is None:
        return f"{shapes}, with no labels" + (" or no common number of features" if matrix.parts else "")
    hint = ": below a header, each point needs a row" if matrix.columns and matrix.axes else ""
    if labels.size - 1 in matrix.shape:
        hint = ": if the first of them is a header, such as pandas' 0, change it to 'labels'"
    return f"{shapes}, which does not fit the {labels.size:,} labels of {labels.subject}{hint}"
