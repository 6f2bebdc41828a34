"""The columns that describe the trials, matched by trial number with the responses in another table."""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from itertools import product

import numpy as np

from manicap.errors import InputError
from manicap.files.labels import as_texts, candidates, read_labels, without_lone_rows
from manicap.files.request import Request, folded, matches, words
from manicap.files.variable import Name, Variable
from manicap.wording import abridged

_FRACTION = re.compile(r"-?\d*[.,]\d+(e[-+]?\d+)?")

logger = logging.getLogger("manicap")


class Columns:
    """The vectors among some variables, each of which is read once.

    Attributes:
        named: the candidates for the groups and for the sessions, by the name that the request gives.
    """

    def __init__(self, place: str, variables: list[Variable], request: Request) -> None:
        self.place, self._request = place, request
        names = filter(None, (request.groups, *request.sessions_by))
        self.named = {name: candidates(variables, name) for name in names}
        self._texts: dict[Variable, np.ndarray] = {}
        self._tables: dict[tuple[str, Name], list[Variable]] = defaultdict(list)
        for each in variables:
            if each.is_vector and each.name and not (each.problem or matches(each.name[-1], request.ignore)):
                self._tables[_table(each)].append(each)

    @property
    def used(self) -> set[Variable]:
        return set(self._texts)

    def beside(self, variable: Variable) -> list[Variable]:
        return self._tables[_table(variable)]

    def for_each_point(self, column: Variable, matrix: Variable, *, is_labels: bool) -> np.ndarray:
        """Its values as text, in the order of the matrix's points."""
        if column not in self._texts:
            texts = read_labels(self.place, column, self._request, least=2 if is_labels else 1)
            if is_labels and matrix.columns:
                texts = without_lone_rows(self.place, column, texts, self._request)
            self._texts[column] = texts
        if _table(column) == _table(matrix):
            return self._texts[column]
        # Beside an array, only its name tells that a vector runs over the trials and not the units.
        ours = [each for each in self.beside(matrix) if matrix.columns or "trial" in words(each.name[-1])]
        ours = [each for each in ours if each.size in matrix.shape]
        theirs = [each for each in self.beside(column) if each.size == column.size]
        rows = _joined_rows(matrix.subject, ours, theirs, self._request) if ours and theirs else None
        return self._texts[column] if rows is None else np.append(self._texts[column], "")[rows]


def _table(variable: Variable) -> tuple[str, Name]:
    """What a matrix has in common with the columns or vectors beside it."""
    return variable.session, variable.name if variable.columns else variable.name[:-1]


def _joined_rows(
    subject: str, ours: list[Variable], theirs: list[Variable], request: Request
) -> np.ndarray | None:
    """For each row of responses its row of labels, or -1. None if the rows are to be paired in order."""
    values = {each: list(map(_as_trial, as_texts(each.load()))) for each in (*ours, *theirs)}
    unique = {each for each in values if _identifies(values[each])}
    pairs = list(product(ours, theirs))
    shared = [(a, b) for a, b in pairs if folded(a.name[-1]) == folded(b.name[-1]) and not _is_index(a)]
    of_trials = [(a, b) for a, b in pairs if "trial" in words(a.name[-1]) & words(b.name[-1])]
    of_trials.sort(key=lambda pair: pair not in shared)  # trial goes with trial before trial_start
    keys = [pair for pair in of_trials + shared if unique.issuperset(pair)][:1]
    if not keys and set(shared) & set(of_trials):
        keys = shared  # trials may be numbered within each block
    if not keys:
        alike = [(a, b) for a, b in pairs if {a, b} <= unique and set(values[a]) == set(values[b])]
        # A column that both have shows another order even if its values repeat.
        moved = [(a, b) for a, b in shared + of_trials if values[a] != values[b]]
        alike = [(a, b) for a, b in moved if sorted(values[a]) == sorted(values[b])] or alike
        if alike and all(values[a] != values[b] for a, b in alike):
            first, second = (each.name[-1] for each in alike[0])
            raise InputError(
                f"{first!r} of {subject} and {second!r} beside its labels hold the same values in another "
                "order. To join the tables, give both a column 'trial' that differs in every row. To pair "
                f"the rows as they stand, pass --ignore {second!r}."
            )
        return None
    name = ", ".join(a.name[-1] for a, _ in keys)
    wanted, offered = (
        list(zip(*(values[each] for each in side), strict=True)) for side in zip(*keys, strict=True)
    )
    if wanted == offered:
        return None
    rows = {trial: row for row, trial in enumerate(offered)}
    odd = [trial for trial in dict.fromkeys(wanted) if trial not in rows] + sorted(rows.keys() - set(wanted))
    if len(rows) < len(offered) or (odd and request.missing != "drop-rows"):
        cause = f"only one has {abridged(map('/'.join, odd), 5)}" if odd else "some numbers occur twice"
        raise InputError(
            f"{subject} and its labels both number their trials by {name!r}, but {cause}. Mend the numbers, "
            "keep the trials that both have with --missing drop-rows, or pair the rows as they stand with "
            f"--ignore {name!r}."
        )
    logger.info("%s was joined to its labels on %r.", subject, name)
    return np.array([rows.get(trial, -1) for trial in wanted])


def _as_trial(text: str) -> str:
    """One table may have been read as numbers and the other as text, so 007 and 7.0 are both 7."""
    with suppress(ValueError):
        return str(int(text)) if text.isdecimal() else str(float(text)).removesuffix(".0")
    return text


def _identifies(values: list[str]) -> bool:
    """Whether each row has a value of its own that is no measurement."""
    return len(set(values)) == len(values) and not any(map(_FRACTION.fullmatch, values))


def _is_index(column: Variable) -> bool:
    """pandas numbers the rows of any table, whatever their order."""
    return words(column.name[-1]) <= {"column", "unnamed", "index", "level"}
