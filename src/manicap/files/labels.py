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
from manicap.wording import abridged, counted

MAX_LABELS = 10_000_000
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


def nearest(place: str, found: list[Variable], wanted: str | None, layer: Variable) -> Variable | None:
    """A layer takes the labels of its own table, group or file first, and never another session's."""

    def closeness(labels: Variable) -> tuple[int, int, bool]:
        shared = sum(takewhile(bool, map(str.__eq__, labels.name[:-1], layer.name)))
        depth = 1 if labels.alias and not labels.session else len(labels.name)
        return shared, -depth, wanted in (labels.title, *labels.name[-1:])

    near = {
        each: closeness(each)
        for each in found
        if not each.session or f"{layer.session}/".startswith(f"{each.session}/")
    }
    closest = max(near.values(), default=None)
    best = [each for each in near if near[each] == closest]
    if len(best) > 1:
        raise InputError(
            f"The {wanted or 'labels'} of {layer.subject} could be any of {listed(best)} in {place}. "
            "Name one exactly, or rename the others."
        )
    return best[0] if best else None


def not_found(place: str, variables: list[Variable], wanted: str | None) -> InputError:
    vectors = [each for each in variables if each.is_list and each.size > 1]
    advice = f"they might be {listed(vectors)}" if vectors else f"it holds {listed(variables)}"
    if numbered := [each.columns for each in variables if each.columns and not each.axes]:
        advice += f". It has no header of names, so its columns are called {abridged(numbered[0], 3)}"
    return InputError(
        f"{place} has no column or variable called {wanted or 'labels'!r}; {advice}. "
        "Pass --labels with the name of the labels, or of a file that holds them."
    )


def read_labels(place: str, variable: Variable, request: Request, *, least: int) -> np.ndarray:
    """Text for each point, of `least` kinds, or "" where it has no label and the request allows that."""
    subject = f"{variable.subject} in {place}"
    if variable.problem:
        raise InputError(f"{subject} cannot serve as labels: it {variable.problem}.")
    if not variable.is_vector or not 1 < variable.size <= MAX_LABELS:
        raise InputError(
            f"{subject} must hold one label per point, and at most {MAX_LABELS:,}, but its shape is "
            f"{variable.shape}.{'' if variable.is_vector else ' Save one-hot labels as labels.argmax(1).'}"
        )
    values = variable.load()
    labels = as_texts(values)
    counts = Counter(labels)
    if (n_missing := counts.pop("", 0)) and request.missing != "drop-rows":
        raise InputError(
            f"{subject} lacks {n_missing:,} of its labels, first at {_where(values, labels, '')}. Fill them "
            "in, or leave those points out with --missing drop-rows."
        )
    if len(counts) < least:
        raise InputError(f"{subject} has only the labels {list(counts)}. At least two manifolds are needed.")
    for rare, usual in _near_twins(counts):
        # Letter case tells some labels apart, as in phonetic alphabets. A lone one that was typed is a slip.
        if counts[rare] == 1 < counts[usual] and hasattr(values, "isna") and request.lone_rows == "error":
            raise InputError(
                f"{subject} has {rare!r} only at {_where(values, labels, rare)}, and {usual!r} "
                f"{counts[usual]:,} times. Spell them alike, or pass --lone-rows keep if they are two labels."
            )
        logger.warning("%r and %r are taken as different labels.", usual, rare)
    return labels


def without_lone_rows(place: str, variable: Variable, labels: np.ndarray, request: Request) -> np.ndarray:
    """In a table, a category of one row among larger ones is likely a summary, a note or a slip."""
    counts = Counter(filter(None, labels))
    lone = [label for label, count in counts.items() if count == 1]
    if request.lone_rows == "keep" or len(lone) in (0, len(counts)):
        return labels
    values = variable.load()
    shown = "; ".join(f"{label!r}, at {_where(values, labels, label)}" for label in lone[:5])
    if request.lone_rows == "error":
        raise InputError(
            f"{variable.subject} in {place} has {counted(len(lone), 'label')} with just one row: {shown}. If "
            "such rows are summaries or notes, pass --lone-rows drop. If they are categories, pass "
            "--lone-rows keep."
        )
    logger.warning("Left out %s, each with a label of its own: %s.", counted(len(lone), "row"), shown)
    return np.where([counts[label] == 1 for label in labels], "", labels)


def _where(values: Any, labels: np.ndarray, label: str) -> str:
    row = int(np.argmax(labels == label))
    return (
        f"{values.index.name} {values.index[row]}"
        if hasattr(values, "isna")
        else f"row {row} (counting from 0)"
    )


def as_texts(values: Any) -> np.ndarray:
    """The values of a vector or a column as text, with "" for those that are missing."""
    if hasattr(values, "isna"):
        values = values.astype(object).where(values.notna(), None)
    spellings: dict[str, str] = {}  # equal labels share one object, and so pickle small
    texts = map(_as_text, values if isinstance(values, list) else np.ravel(values))
    return np.array([spellings.setdefault(text, text) for text in texts], object)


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
