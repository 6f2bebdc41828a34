"""The record that every format gives for each thing in a file."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from manicap.disk import Stamp
from manicap.wording import abridged

Name: TypeAlias = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Variable:
    """Something in a file, known by its header.

    Attributes:
        name: its path through folders, groups and sheets. It is empty if the file holds nothing else.
        load: gives an array; for a table, a DataFrame or Series indexed by line; with `parts`, a list of
            their values.
        problem: why it cannot be used, as a phrase that follows "it".
        question: what the user has to settle before it is measured.
        note: why a column is not among the features, or why a table may be no layer.
        alias: what it is called instead, where it stands for its whole file.
        axes: the names of its axes, where the format says which of them belong together.
        columns: the names of a table's features.
        parts: the contents of a MATLAB cell array, or of one field of a struct array.
        unit: that of its values, if the file states one.
        fill: what the format gives in place of values that were never written.
        bins: the edges in milliseconds of the bins along its last axis, if the reader cut them itself.
        session: the session that it belongs to, if the source has several.
        stamps: its file, as it was before anything was read.
    """

    name: Name
    shape: tuple[int, ...] = ()
    load: Callable[[], Any] = tuple
    itemsize: int = 8
    is_text: bool = False
    problem: str = ""
    question: str = ""
    note: str = ""
    alias: str = ""
    axes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    parts: tuple["Variable", ...] = ()
    unit: str = ""
    fill: float | None = None
    bins: tuple[float, ...] = ()
    session: str = ""
    stamps: tuple[Stamp, ...] = ()

    @classmethod
    def of(cls, name: Name, shape: Iterable[int], dtype: np.dtype, load: Callable[[], Any]) -> "Variable":
        problem = "" if dtype.kind in "biufSU" else f"holds values of type {dtype}, not real numbers or text"
        return cls(name, tuple(map(int, shape)), load, dtype.itemsize, dtype.kind in "SU", problem)

    @property
    def title(self) -> str:
        return self.alias or "/".join(self.name)

    @property
    def subject(self) -> str:
        """What a message calls it."""
        return repr(self.title) + (f" of session {self.session!r}" if self.session else "")

    @property
    def dimensions(self) -> str:
        return " × ".join(map(str, self.shape)) or "1"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def n_bytes(self) -> int:
        return sum(part.n_bytes for part in self.parts) or self.size * self.itemsize

    @property
    def is_vector(self) -> bool:
        """True of a single row or column too, which is how MATLAB and pandas hand over labels."""
        is_line = sum(length > 1 for length in self.shape) <= 1
        return is_line and not (self.columns or self.parts or self.bins)

    @property
    def is_list(self) -> bool:
        """A vector, or a cell array of vectors."""
        return self.is_vector or (bool(self.parts) and all(part.is_vector for part in self.parts))

    @property
    def is_matrix(self) -> bool:
        return not (self.is_vector or self.is_text or self.problem)


def listed(variables: Iterable[Variable]) -> str:
    """Names and their shapes, or the details that a dict gives for them. A run of equals shares one."""
    details = variables if isinstance(variables, dict) else {each: each.dimensions for each in variables}
    runs = groupby({each.title: detail for each, detail in details.items()}.items(), itemgetter(1))
    texts = (f"{abridged(repr(title) for title, _ in run)} ({shared})" for shared, run in runs)
    return abridged(texts, 20, "; ") or "nothing"
