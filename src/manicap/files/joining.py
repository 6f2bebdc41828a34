"""Matching the rows of a table of responses with those of a table of labels, by their trial numbers."""

import logging
from itertools import product

import numpy as np

from manicap.errors import InputError
from manicap.files.labels import as_texts
from manicap.files.request import Request, folded, words
from manicap.files.variable import Variable
from manicap.wording import abridged

logger = logging.getLogger("manicap")


def joined_rows(
    subject: str, ours: list[Variable], theirs: list[Variable], request: Request
) -> np.ndarray | None:
    """For each row of responses its row of labels, or -1. None if the rows are to be paired in order.

    `ours` and `theirs` are the columns that describe the trials in each.
    """
    if not (ours and theirs):
        return None
    values = {each: _numbers_as_text(each) for each in (*ours, *theirs)}
    unique = {each for each in values if _identifies(values[each])}
    pairs = list(product(ours, theirs))
    shared = [(a, b) for a, b in pairs if folded(a.name[-1]) == folded(b.name[-1]) and not _is_index(a)]
    of_trials = [(a, b) for a, b in pairs if "trial" in words(a.name[-1]) & words(b.name[-1])]
    keys = [pair for pair in shared + of_trials if unique.issuperset(pair)][:1]
    if not keys and set(shared) & set(of_trials):
        keys = shared  # trials may be numbered within each block
    if not keys:
        alike = [(a, b) for a, b in pairs if {a, b} <= unique and set(values[a]) == set(values[b])]
        if alike and all(values[a] != values[b] for a, b in alike):
            first, second = (each.name[-1] for each in alike[0])
            raise InputError(
                f"{first!r} of {subject} and {second!r} beside its labels hold the same numbers in another "
                "order. To join on them, call both 'trial'. To pair the rows as they stand, pass --ignore "
                f"{second!r}."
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


def _numbers_as_text(column: Variable) -> list[str]:
    """One table may have been read as numbers and the other as text, so 007 and 7.0 are both 7."""
    texts = (text.removesuffix(".0") for text in as_texts(column.load()))
    return [text.lstrip("0") or "0" if text.isdecimal() else text for text in texts]


def _identifies(values: list[str]) -> bool:
    """Whether each row has a value of its own that is no measurement."""
    is_fraction = (
        value.lstrip("-").replace(",", ".").replace(".", "", 1).isdecimal()
        and not value.lstrip("-").isdecimal()
        for value in values
    )
    return len(set(values)) == len(values) and not any(is_fraction)


def _is_index(column: Variable) -> bool:
    """pandas numbers the rows of any table, whatever their order."""
    return words(column.name[-1]) <= {"column", "unnamed", "index", "level"}
