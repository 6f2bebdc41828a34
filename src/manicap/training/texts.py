"""Sentences and sentence pairs to train on, from users' files."""

import hashlib
import logging
from collections import Counter
from pathlib import Path
from typing import TypeVar

import numpy as np

from manicap import speech
from manicap.errors import InputError
from manicap.speech.corpus import Corpus
from manicap.speech.files import read_lines, read_text, split_rows
from manicap.speech.readers.tables import is_manifest
from manicap.speech.text import plain_text
from manicap.wording import abridged, counted

Item = TypeVar("Item")
logger = logging.getLogger("manicap")

_LONGEST = 100  # words; a longer line is cut into pieces, and a longer pair left out
_MOST_TESTED = 1000
_HEADERS = ({"source", "src", "input"}, {"target", "tgt", "output", "translation"})


def read_sentences(source: str | Path | Corpus) -> list[str]:
    """The lines of a text file, or the transcripts of a corpus."""
    if not isinstance(source, Corpus):
        path = Path(source).expanduser()
        source = speech.load_corpus(path) if path.is_dir() or is_manifest(path) else path
    if isinstance(source, Corpus):
        lines = [utterance.text for utterance in source.utterances]
    else:
        lines = [plain_text(line) for _, line in read_lines(source)]
    return [
        " ".join(words[start : start + _LONGEST])
        for words in map(str.split, lines)
        for start in range(0, len(words), _LONGEST)
    ]


def read_pairs(source: str | Path | Corpus) -> list[tuple[str, str]]:
    """The columns headed source and target, or else the first two that hold text."""
    if isinstance(source, Corpus):
        raise InputError("Translation takes a file of sentence pairs, not a speech corpus.")
    rows = _rows(path := Path(source).expanduser())
    n_columns = Counter(map(len, rows.values())).most_common(1)[0][0]
    if number := next((number for number, cells in rows.items() if any(cells[n_columns:])), None):
        raise InputError(
            f"Line {number} of {path} has {len(rows[number])} columns, and most have {n_columns}. "
            "Separate the columns with tabs, and keep tabs out of the sentences."
        )
    table = {
        n: [plain_text(cell) for cell in (cells + [""] * n_columns)[:n_columns]] for n, cells in rows.items()
    }
    header, columns = _layout(table, n_columns)
    pairs = {n: (cells[columns[0]], cells[columns[1]]) for n, cells in table.items() if n > header}
    if unfit := {
        n for n, pair in pairs.items() if not all(0 < len(text.split()) <= _LONGEST for text in pair)
    }:
        logger.warning(
            f"Left out lines that are no pair of 1 to {_LONGEST} words each: {abridged(sorted(unfit))}."
        )
    return [pair for number, pair in pairs.items() if number not in unfit]


def _rows(path: Path) -> dict[int, list[str]]:
    """By the first separator that most lines have. Sentences themselves often hold the later ones."""
    text = read_text(path).replace("|||", "\t")
    for separator in "\t|;,":
        rows = {number: cells for number, cells in split_rows(text, separator) if any(cells)}
        if 2 * sum(len(cells) > 1 for cells in rows.values()) > len(rows):
            return rows
    raise InputError(
        f"{path} holds no sentence pairs. Put a sentence, a tab and its translation on each line."
    )


def _layout(table: dict[int, list[str]], n_columns: int) -> tuple[int, list[int]]:
    """The header's line, or 0, and the columns of the sentences and their translations."""
    for number, cells in list(table.items())[:20]:
        named = [place for names in _HEADERS for place, cell in enumerate(cells) if cell in names]
        if len(named) == 2:
            return number, named
    numbered = [
        2 * sum(row[place].isdecimal() for row in table.values()) > len(table) for place in range(n_columns)
    ]
    worded = [place for place in range(n_columns) if not numbered[place]]
    if len(worded) < 2 or not any(numbered):
        return 0, [0, 1]
    # Whatever stands above the first row number is a title or a header.
    first = next(number for number, row in table.items() if row[numbered.index(True)].isdecimal())
    return first - 1, worded[:2]


def split_texts(
    items: list[Item], test: list[Item] | None, rng: np.random.Generator, source: object
) -> tuple[list[Item], list[Item]]:
    """What to train and to test on: by default a tenth of the distinct sentences. None is in both."""

    def sentence(item: Item) -> object:
        return item[0] if isinstance(item, tuple) else item

    if test is None:
        distinct = list(dict.fromkeys(map(sentence, items)))
        chosen = {
            distinct[i] for i in rng.permutation(len(distinct))[: min(len(distinct) // 10, _MOST_TESTED)]
        }
        test = [item for item in items if sentence(item) in chosen]
    tested = set(map(sentence, test))
    training = [item for item in items if sentence(item) not in tested]
    if len(untested := set(map(sentence, training))) < 9 or not test:
        raise InputError(
            f"{source} leaves {counted(len(untested), 'different sentence')} to train on, and {len(tested)} "
            "to test on. Training needs 9 or more, and others for the test."
        )
    return training, test


def text_digest(training: list[Item], test: list[Item]) -> str:
    return hashlib.sha256(repr((training, test)).encode()).hexdigest()[:16]
