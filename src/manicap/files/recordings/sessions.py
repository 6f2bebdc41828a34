"""Finding the sessions of a source: its files, groups or sheets, the cells of an array, or a column."""

from collections import Counter
from dataclasses import replace

import numpy as np

from manicap.errors import InputError
from manicap.files.columns import Columns
from manicap.files.labels import as_texts, candidates, nearest
from manicap.files.layers import Recording
from manicap.files.recordings.time import check_rows_are_trials
from manicap.files.request import SESSION_WORDS, Request, folded, words
from manicap.files.variable import Variable
from manicap.wording import abridged


def with_sessions(variables: list[Variable], request: Request, folder: str) -> list[Variable]:
    """The variables with their `session` set, and known by their name within it. `folder` may be empty."""

    def labels() -> list[Variable]:
        return [each for name in request.labels or [None] for each in candidates(variables, name)]

    def are_wanted() -> bool:
        return bool(
            request.sessions and not request.sessions_by and not any(each.session for each in variables)
        )

    if are_wanted():
        variables = _by_first_name(variables, labels(), folder)
    # Cells are sessions if each has labels of its own. With a label for each cell, they are trials.
    lengths = {len(each.parts) for each in labels()}
    if are_wanted():
        lengths |= {len(each.parts) for each in variables} - {each.size for each in labels()}
    divided = (_cells(each) if each.parts and len(each.parts) in lengths else [each] for each in variables)
    return [each for some in divided for each in some]


def _by_first_name(variables: list[Variable], labels: list[Variable], folder: str) -> list[Variable]:
    """Each file of a folder is a session. So is each group or sheet that has labels of its own."""
    matrices = [each for each in variables if each.is_matrix and each.name]
    # A session with one unit has a vector where the others have a matrix.
    layers = {each.name[1:] for each in matrices} - {()}
    sessions = {each.name[0] for each in matrices} | {
        each.name[0] for each in variables if each.name[1:] in layers
    }
    if not folder:
        sessions &= {each.name[0] for each in labels if len(each.name) > 1}
    spellings: dict[str, str] = {}

    def placed(variable: Variable) -> Variable:
        if not sessions.intersection(variable.name[:1]):
            return variable
        title = "/".join(variable.name[1:]) or folder or "data"
        return _within(variable, variable.name[0], spellings.setdefault(folded(title), title))

    return list(map(placed, variables)) if folder or len(sessions) > 1 else variables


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

    def named(name: str) -> Variable:
        if column := nearest(columns.place, columns.named[name], name, matrix):
            return column
        raise InputError(f"{matrix.subject} has no {name!r}. Add it, or pass --ignore {matrix.session!r}.")

    groups = named(request.groups) if request.groups else None
    sessions = list(map(named, request.sessions_by))
    if labels and not sessions:
        beside = dict.fromkeys([*columns.beside(matrix), *columns.beside(labels)])
        sessions = _columns_of_sessions(recording, list(beside), request)
    if matrix.columns and not groups:
        check_rows_are_trials(matrix, columns.beside(matrix), request)

    def read(column: Variable) -> np.ndarray:
        values = columns.for_each_point(column, matrix, is_labels=False)
        if len(values) != len(recording.labels):
            raise InputError(
                f"{column.subject} has {len(values):,} values for {len(recording.labels):,} points."
            )
        return values

    stamps = (stamp for each in (matrix, labels, groups, *sessions) if each for stamp in each.stamps)
    variable = replace(recording.variable, stamps=tuple(dict.fromkeys(stamps)))
    whole = replace(recording, variable=variable, groups=read(groups) if groups else None)
    if not sessions:
        return [whole]
    values = np.array(["/".join(each) * all(each) for each in zip(*map(read, sessions), strict=True)], object)
    return [
        replace(whole, variable=replace(variable, session=name), rows=np.flatnonzero(values == name))
        for name in dict.fromkeys(filter(None, values))
    ]


def _columns_of_sessions(recording: Recording, columns: list[Variable], request: Request) -> list[Variable]:
    """Among the `columns` that describe its trials, those that seem to tell sessions apart.

    Different animals have different units, so their rows must not be measured together unasked.
    """
    labels, are_wanted = recording.labels, request.sessions and not recording.variable.session
    columns = [each for each in columns if each.size == len(labels) and not request.is_label(each.name[-1])]
    found = [each for each in columns if _is_named_for_sessions(each, labels)]
    if not found and len(recording.variable.columns) > 1:
        found = [each for each in columns if each.axes and _repeats_the_experiment(each, labels)]
        # Unless sessions were asked for, such a column is as likely to be a second factor.
        found = [each for each in found if are_wanted or _changes_the_units(each, recording)][:1]
    if found and not are_wanted:
        names, values = ",".join(each.name[-1] for each in found), dict.fromkeys(as_texts(found[0].load()))
        raise InputError(
            f"{found[0].subject} has the values {abridged(values, 5)}, whose rows would be measured as one "
            f"population. If each has units of its own, pass --sessions-by {names!r}. If the features are "
            f"the same throughout, pass --groups {found[0].name[-1]!r} or --ignore {names!r}."
        )
    return found


def _is_named_for_sessions(column: Variable, labels: np.ndarray) -> bool:
    """Whether it has a name such as subject_id, and two of its values repeat the same label."""
    name = words(column.name[-1]) - {"date", "id", "idx", "index", "name", "no", "nr", "num", "number"}
    if not name or not all({word, word.removesuffix("s")} & SESSION_WORDS for word in name):
        return False
    repeated = _repeated(labels, column)
    return len({label for label, _ in repeated}) < len(repeated)


def _repeats_the_experiment(column: Variable, labels: np.ndarray) -> bool:
    """Whether a table's column cuts it into stretches that each hold every label several times."""
    from manicap.files.tables.roles import names_trials

    values = column.load()
    n_stretches = values.ne(values.shift()).sum()
    if names_trials(column.name[-1]) or not 1 < values.nunique() == n_stretches:
        return False
    return len(_repeated(labels, column)) == len(set(labels)) * n_stretches


def _changes_the_units(column: Variable, recording: Recording) -> bool:
    """Whether its stretches lack different features, or respond differently and share no tuning."""
    points, stretches = recording.variable.load().astype(float), as_texts(column.load())
    if (points.notna().groupby(stretches).any().nunique() > 1).any():
        return True
    points = points.loc[:, points.std() > 0]
    conditions = (points / points.std()).groupby([stretches, recording.labels])
    means, noise = conditions.mean(), conditions.var().div(conditions.size(), axis=0).mean(axis=None)
    # Twice the variance that noise gives is far beyond chance, unless the table is tiny.
    if not means.groupby(level=1).var().mean(axis=None) > 2 * noise:
        return False
    tuning = (means - means.groupby(level=0).transform("mean")).unstack().T
    return not tuning.corr().min(axis=None) > max(0.3, 3 / len(tuning) ** 0.5)


def _repeated(labels: np.ndarray, column: Variable) -> list[tuple[str, str]]:
    pairs = Counter(zip(labels, as_texts(column.load()), strict=True))
    return [pair for pair, count in pairs.items() if count > 1]
