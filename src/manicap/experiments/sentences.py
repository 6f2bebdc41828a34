"""Files of labelled text: CoNLL-U, with labels for words, and tables, with labels for sentences."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import conllu
import pandas as pd

from manicap.data.labelling import is_missing
from manicap.errors import InputError, needs_extra
from manicap.wording import abridged

_WORD_COLUMNS = ("lemma", "upos", "xpos", "deprel")
_TEXT_COLUMNS = ("text", "sentence")
_MOST_TITLE_ROWS = 20
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


class Word(NamedTuple):
    """Where a word is in its sentence, in characters, and its label in each labelling that gives it one."""

    start: int
    end: int
    labels: dict[str, str]


class Sentence(NamedTuple):
    text: str
    words: list[Word]


def is_conllu(path: Path) -> bool:
    return path.suffix.lower() in (".conllu", ".conll")


def read_conllu(path: Path, by: list[str]) -> Iterator[Sentence]:
    """Each sentence as it was written, with its words labelled by form, by a column or by a feature."""
    unused = list(by)
    with _opened(path) as file:
        for number, tokens in enumerate(_parsed(path, file), 1):
            text, words, joined = "", [], range(0)
            for index, token in enumerate(tokens):
                if not token.get("form") or "misc" not in token:
                    raise InputError(
                        f"Sentence {number} of {path.name} has a line without the 10 columns of CoNLL-U."
                    )
                if isinstance(token["id"], tuple) and token["id"][1] == "-":  # "don't" is "do" and "n't"
                    joined = range(token["id"][0], token["id"][2] + 1)
                    parts = [part for part in tokens[index:] if part["id"] in joined]
                    # Where it is not spelled as its parts are, as Spanish "del", they have no letters.
                    spelled = "".join(part["form"] for part in parts) == token["form"]
                    parts = parts if spelled else []
                elif isinstance(token["id"], int) and token["id"] not in joined:
                    parts = [token]
                else:  # a part of the token before, or a word that was left unsaid
                    continue
                start = len(text)
                for part in parts:
                    words.append(Word(start, start := start + len(part["form"]), _word_labels(part, by)))
                text += token["form"] + " " * ((token["misc"] or {}).get("SpaceAfter") != "No")
            unused = [name for name in unused if not any(name in word.labels for word in words)]
            yield Sentence(text.rstrip(), words)
    if unused:
        raise InputError(
            f"No word of {path.name} has a label {unused[0]!r}. Choose word, {', '.join(_WORD_COLUMNS)}, or "
            "a feature such as Number."
        )


def _parsed(path: Path, file: Any) -> Iterator[Any]:
    try:
        yield from conllu.parse_incr(file)
    except conllu.exceptions.ParseException as error:
        raise InputError(f"{path.name} is not CoNLL-U: {error}") from error


def _word_labels(token: Any, by: list[str]) -> dict[str, str]:
    notes = (token["misc"] or {}) | (token["feats"] or {})
    known = {name.lower(): value for name, value in notes.items()} | {n: token[n] for n in _WORD_COLUMNS}
    if any(letter.isalnum() for letter in token["form"]):  # punctuation is no word
        known["word"] = token["form"].lower()
    return {name: known[name.lower()] for name in by if known.get(name.lower()) not in (None, "", "_")}


def read_table(path: Path, text: str | None, columns: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's sentence, and its values in `columns`. A value that is missing is left out."""
    with _rows(path, columns) as rows:
        header = _header(path, rows, columns)
        names = [name.casefold() for name in header]
        candidates = [text.casefold()] if text else _TEXT_COLUMNS
        if (at := next((names.index(name) for name in candidates if name in names), None)) is None:
            raise InputError(
                f"{path.name} has no column {text or 'called text or sentence'}. It has {abridged(header)}. "
                "Name the column of sentences with --text."
            )
        places = {column: names.index(column.casefold()) for column in columns}
        for number, row in rows:
            if not any(row) or row == header:
                continue
            if any(row[len(header) :]) or len(row) <= max(at, *places.values()):
                raise InputError(
                    f"Row {number} of {path.name} has {len(row)} values, but the header has {len(header)}. "
                    "A sentence that holds the separator must be in quotes."
                )
            if row[at]:
                yield row[at], {column: row[place] for column, place in places.items() if row[place]}


def _header(path: Path, rows: Iterator[tuple[int, list[str]]], columns: list[str]) -> list[str]:
    """The first row that names all the columns. Any above it are titles."""
    widest: list[str] = []
    for _, row in islice(rows, _MOST_TITLE_ROWS):
        if _names_all(row, columns):
            return row
        widest = max(widest, [cell for cell in row if cell], key=len)
    raise InputError(
        f"{path.name} has no header with the columns {', '.join(columns)}. "
        f"Its own seem to be: {abridged(f'{cell:.30}' for cell in widest) or 'none'}."
    )


def _names_all(row: Iterable[str], columns: list[str]) -> bool:
    return {column.casefold() for column in columns} <= {cell.strip(' "\n').casefold() for cell in row}


@contextmanager
def _rows(path: Path, columns: list[str]) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """The numbered rows of a table of any format, as text."""
    with _opened(path) as file:
        rows: Iterable[Iterable[Any]]
        try:
            if (suffix := path.suffix.lower()) == ".xlsx":
                rows = pd.read_excel(path, header=None, dtype=object, keep_default_na=False).to_numpy()
            elif suffix in (".parquet", ".jsonl"):
                with needs_extra("parquet"):
                    frame = pd.read_parquet(path) if suffix == ".parquet" else _json_lines(file)
                rows = [frame.columns, *frame.astype(object).to_numpy()]
            else:
                rows = _delimited(file, columns)
            yield enumerate(([_as_text(cell) for cell in row] for row in rows), 1)
        except (InputError, UnicodeError):
            raise
        except (csv.Error, ValueError, BadZipFile) as error:
            raise InputError(f"Cannot read {path.name} as a table: {error}.") from error


def _json_lines(file: Iterable[str]) -> pd.DataFrame:
    return pd.DataFrame([json.loads(line) for line in file if line.strip()], dtype=object)


def _delimited(file: Any, columns: list[str]) -> Iterable[list[str]]:
    """Sentences are full of commas, so the separator is the one by which the header names the columns."""
    start = list(islice(file, _MOST_TITLE_ROWS))
    file.seek(0)
    separators = (each for line in start for each in "\t;,|" if _names_all(line.split(each), columns))
    if (separator := next(separators, "\t" if any("\t" in line for line in start) else ",")) != "\t":
        return csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    # Most corpora with tabs leave quotation marks as they are, while spreadsheets quote whole cells.
    return (
        [match[1].replace('""', '"') if (match := _QUOTED.fullmatch(cell)) else cell for cell in cells]
        for cells in (line.rstrip("\n").split("\t") for line in file)
    )


def _as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if is_missing(cell) else unicodedata.normalize("NFC", str(cell)).strip()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Name a CoNLL-U file, or a table of sentences.")
    try:
        with path.open("rb") as raw, io.TextIOWrapper(raw, json.detect_encoding(raw.peek())) as file:
            yield file
    except UnicodeError as error:
        raise InputError(f"{path.name} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
