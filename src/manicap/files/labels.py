"""Finding the labels that were asked for, and reading them as text."""

import logging
import re
import unicodedata
from collections import Counter
from itertools import takewhile
from typing import Any

import numpy as np

from manicap.data.labelling import is_missing
from manicap.errors import InputError
from manicap.files.request import DEFAULT_LABELS, Request, folded
from manicap.files.variable import Variable, listed
from manicap.wording import abridged

MAX_LABELS = 10_000_000
_SUMMARIES = ("average", "grand total", "mean", "median", "sd", "sem", "std", "sum", "total")
_SAVETXT = re.compile(r"-?\d\.\d{18}e[-+]\d\d")  # how NumPy writes any number

logger = logging.getLogger("manicap")


def candidates(variables: list[Variable], wanted: str | None) -> list[Variable]:
    """The variables with this name, in full or after the last slash. None stands for the usual names."""
    names = {folded(wanted)} if wanted else set(DEFAULT_LABELS)
    return [
        variable
        for variable in variables
        if names & set(map(folded, [variable.title, "/".join(variable.name), *variable.name[-1:]]))
        and not variable.columns
    ]


def nearest(place: str, found: list[Variable], wanted: str | None, layer: Variable) -> Variable:
    """A layer takes the labels of its own table, group or file before any others."""

    def closeness(labels: Variable) -> tuple[int, int, bool]:
        shared = sum(takewhile(bool, map(str.__eq__, labels.name[:-1], layer.name)))
        depth = 1 if labels.alias else len(labels.name)
        return shared, -depth, wanted in (labels.title, *labels.name[-1:])

    best = [each for each in found if closeness(each) == max(map(closeness, found))]
    if len(best) > 1:
        raise InputError(
            f"The labels of {layer.title!r} could be any of {listed(best)} in {place}. "
            "Name one exactly with --labels, or rename the others."
        )
    return best[0]


def not_found(place: str, variables: list[Variable], wanted: str | None) -> InputError:
    vectors = [each for each in variables if each.is_vector and each.size > 1]
    advice = f"they might be {listed(vectors)}" if vectors else f"it holds {listed(variables)}"
    if numbered := [each.columns for each in variables if each.columns and not each.axes]:
        advice += f". It has no header of names, so its columns are called {abridged(numbered[0], 3)}"
    return InputError(
        f"{place} has no column or variable called {wanted or 'labels'!r}; {advice}. "
        "Pass --labels with the name of the labels, or of a file that holds them."
    )


def read_labels(place: str, variable: Variable, request: Request) -> np.ndarray:
    """Text for each point, or "" where it has no label and the request allows that."""
    subject = f"{variable.title!r} in {place}"
    if variable.problem:
        raise InputError(f"{subject} cannot serve as labels: it {variable.problem}.")
    if not variable.is_vector or not 1 < variable.size <= MAX_LABELS:
        raise InputError(
            f"{subject} must hold one label per point, and at most {MAX_LABELS:,}, but its shape is "
            f"{variable.shape}.{'' if variable.is_vector else ' Save one-hot labels as labels.argmax(1).'}"
        )
    values = variable.load()
    rows = values.index if hasattr(values, "isna") else None
    if rows is not None:
        values = values.astype(object).where(values.notna(), None)
    spellings: dict[str, str] = {}  # equal labels share one object, and so pickle small
    texts = map(_as_text, values if isinstance(values, list) else np.ravel(values))
    labels = np.array([spellings.setdefault(text, text) for text in texts], object)

    def where(label: str) -> str:
        index = int(np.argmax(labels == label))
        return f"row {index} (counting from 0)" if rows is None else f"{rows.name} {rows[index]}"

    counts = Counter(labels)
    if (n_missing := counts.pop("", 0)) and request.missing != "drop-rows":
        raise InputError(
            f"{subject} lacks {n_missing:,} of its labels, first at {where('')}. Fill them in, or leave "
            "those points out with --missing drop-rows."
        )
    if len(counts) < 2:
        raise InputError(f"{subject} has only the labels {list(counts)}. At least two manifolds are needed.")
    if rows is not None and counts[labels[-1]] == 1 and folded(labels[-1]).rstrip(":") in _SUMMARIES:
        raise InputError(f"{subject} ends in {labels[-1]!r}, at {where(labels[-1])}. Remove rows of totals.")
    for rare, usual in _near_twins(counts):
        # Letter case tells some labels apart, as in phonetic alphabets. A lone one in a table is a slip.
        if counts[rare] == 1 < counts[usual] and rows is not None:
            raise InputError(
                f"{subject} has {rare!r} only at {where(rare)}, and {usual!r} {counts[usual]:,} times. "
                "Spell them alike, or more differently if they are two labels."
            )
        logger.warning("%r and %r are taken as different labels.", usual, rare)
    return labels


def _as_text(value: Any) -> str:
    if isinstance(value, np.ndarray):  # a cell of a cell array
        value = value.flat[0] if value.size else None
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str) and _SAVETXT.fullmatch(value):
        value = float(value)
    if is_missing(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).strip().strip("\0")


def _near_twins(counts: Counter[str]) -> list[tuple[str, str]]:
    """Labels that differ from one at least as frequent only in case, width, or a final "." or ".0"."""
    first: dict[str, str] = {}
    stems = {label: re.sub(r"\.0*$", "", folded(label)) for label, _ in counts.most_common()}
    pairs = [(label, first.setdefault(stem, label)) for label, stem in stems.items()]
    return [(rare, usual) for rare, usual in pairs if rare != usual]
