"""Giving each matrix its labels, groups and sessions, and saying why others were left out."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from manicap.errors import InputError
from manicap.files import sessions
from manicap.files.axes import oriented
from manicap.files.formats import is_readable
from manicap.files.joining import joined_rows
from manicap.files.labels import as_texts, candidates, nearest, not_found, read_labels, without_lone_rows
from manicap.files.layers import Recording, as_recordings
from manicap.files.request import DEFAULT_LABELS, Request, folded, matches
from manicap.files.time import is_time
from manicap.files.variable import Name, Variable, listed
from manicap.wording import abridged


class Pairing:
    """The recordings in `variables`. The labels are among those, unless files of labels gave some `apart`.

    Attributes:
        reasons: why each variable that is not used was left out.
    """

    def __init__(
        self,
        place: str,
        variables: list[Variable],
        request: Request,
        labels_place: str,
        apart: list[Variable],
    ) -> None:
        self._place, self._request, self._all = labels_place or place, request, [*apart, *variables]
        _check_patterns(place, self._all, request)
        self._read, self._joined = cache(self._read), cache(self._joined)  # type: ignore[method-assign]
        found = {wanted: candidates(apart or variables, wanted) for wanted in request.labels or [None]}
        self._named = {
            name: candidates(self._all, name) for name in (request.groups, request.sessions_by) if name
        }
        times = (
            candidates(variables, request.time)
            if request.time
            else [each for each in variables if each.name and is_time(each.name[-1])]
        )
        times = [each for each in times if each.is_list and not each.is_text and not each.problem]
        used = {each for some in (*found.values(), *self._named.values(), times) for each in some}
        others = [each for each in variables if each not in used and _is_chosen(each, request)]
        # A session may have one unit, which makes a vector of what is a matrix in the others.
        titles = {each.title for each in others if each.is_matrix and each.session}
        matrices = [each for each in others if each.is_matrix or (each.title in titles and not each.problem)]
        for wanted, some in (*found.items(), *self._named.items()):
            if matrices and not some and (wanted or not any(matrix.parts for matrix in matrices)):
                raise not_found(self._place, apart or variables, wanted)
        if not any(found.values()):
            _check_unlabelled(matrices, others)
        self._columns: dict[tuple[str, Name], list[Variable]] = defaultdict(list)
        for each in self._all:
            if (
                each.is_vector
                and each.name
                and not each.problem
                and not matches(each.name[-1], request.ignore)
            ):
                self._columns[_table(each)].append(each)
        used |= set(matrices)
        self.reasons = {each: _reason(each) for each in variables if each not in used}
        recordings = [
            replace(each, labelling=_labelling(some, wanted, len(found)))
            for wanted, some in found.items()
            for each in self._labelled(matrices, some, wanted)
        ]
        if not recordings:
            held = (
                listed(self.reasons, self.reasons.__getitem__)
                if self.reasons
                else "no rows or arrays of numbers"
            )
            raise InputError(
                f"{place} has nothing to measure: it needs labels and a matrix of points, and holds {held}."
            )
        self.recordings = oriented(
            recordings, lambda each: nearest(place, times, request.time, each), request
        )
        if not any(each.time for each in self.recordings):
            self.reasons |= {each: _reason(each) for each in times}

    def _labelled(
        self, matrices: list[Variable], found: list[Variable], wanted: str | None
    ) -> list[Recording]:
        chosen = {matrix: nearest(self._place, found, wanted, matrix) for matrix in matrices}
        recordings = []
        for matrix, labels in chosen.items():
            if found and not labels and matrix.session:
                raise InputError(
                    f"Session {matrix.session!r} has no {wanted or 'labels'!r}. Add them, or pass --ignore "
                    f"{matrix.session!r}."
                )
            if labels and matrix.note and _lends_labels(matrix, labels, chosen):
                self.reasons[matrix] = matrix.note
                continue
            if found and not labels:
                self.reasons[matrix] = "it belongs to no session"
                continue
            values = self._for_each_point(labels, matrix) if labels else None
            fitted = as_recordings(matrix, values, labels.axes if labels else (), self._request)
            if fitted and matrix.question:
                raise InputError(matrix.question)
            if not fitted:
                self.reasons[matrix] = _misfit(matrix, labels)
            recordings += [part for each in fitted for part in self._described(each, matrix, labels)]
        return recordings

    def _described(self, recording: Recording, matrix: Variable, labels: Variable | None) -> list[Recording]:
        """With its groups, and divided if a column gives its sessions."""
        request = self._request
        groups, column = (
            nearest(self._place, self._named.get(name, []), name, matrix)
            for name in (request.groups, request.sessions_by)
        )
        if request.groups and not groups:
            raise InputError(f"{matrix.subject} has no {request.groups!r} to give its groups.")
        if labels and not column:
            beside = dict.fromkeys([*self._columns[_table(matrix)], *self._columns[_table(labels)]])
            column = sessions.column_of_sessions(recording, list(beside), request)

        def fitting(variable: Variable) -> np.ndarray:
            self.reasons.pop(variable, None)
            values = self._for_each_point(variable, matrix, is_labels=False)
            if len(values) != len(recording.labels):
                raise InputError(
                    f"{variable.subject} has {len(values):,} values for {len(recording.labels):,} points."
                )
            return values

        sources = [each for each in (matrix, labels, groups, column) if each]
        stamps = tuple(dict.fromkeys(stamp for each in sources for stamp in each.stamps))
        variable = replace(recording.variable, stamps=stamps)
        recording = replace(recording, variable=variable, groups=fitting(groups) if groups else None)
        return sessions.split(recording, fitting(column)) if column else [recording]

    def _for_each_point(self, column: Variable, matrix: Variable, is_labels: bool = True) -> np.ndarray:
        values = self._read(column, is_labels, is_labels and bool(matrix.columns))
        rows = self._joined(matrix, _table(column)) if _table(column) != _table(matrix) else None
        return values if rows is None else np.append(values, "")[rows]

    def _read(self, column: Variable, is_labels: bool, is_of_table: bool) -> np.ndarray:
        values = read_labels(self._place, column, self._request, least=2 if is_labels else 1)
        return without_lone_rows(self._place, column, values, self._request) if is_of_table else values

    def _joined(self, matrix: Variable, table: tuple[str, Name]) -> np.ndarray | None:
        n_rows = matrix.shape[:1] if matrix.columns else matrix.shape
        ours = [each for each in self._columns[_table(matrix)] if each.size in n_rows]
        ours, theirs = (
            [each for each in some if not self._request.is_label(each.name[-1])]
            for some in (ours, self._columns[table])
        )
        return joined_rows(matrix.subject, ours, theirs, self._request)


def _table(variable: Variable) -> tuple[str, Name]:
    """What a matrix has in common with the columns or vectors beside it."""
    return variable.session, variable.name if variable.columns else variable.name[:-1]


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
    for matrix, other in product(matrices, others):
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
