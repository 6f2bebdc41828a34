"""Transcripts and labels in one spelling, and lists of them short enough for a message."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from manicap.errors import InputError

# Aligners' marks for noise and unknown words: <unk>, [laughter], {SL}, !SIL, +NSN+.
_MARK = re.compile(r"<[^>]*>|\[[^\]]*\]|\{[^}]*\}|^!sil$|^\+\S+\+$")
_SILENCE = {"", "sil", "sp", "spn", "h#"}


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {str(error.strerror).lower()}.") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a text file that are not blank, with their numbers."""
    return [(number, line) for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()]


def split_rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """A table's rows with their line numbers; none if `delimiter` cannot be its separator."""
    # Tab-separated sentences, such as Common Voice's, hold stray quotation marks.
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, quoting=quoting, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip().strip('"') for cell in cells]) for cells in reader]
    except csv.Error:
        return []


def plain_text(text: str) -> str:
    """Lower-case words between single spaces. Punctuation survives only inside a word, as in "don't"."""
    text = _MARK.sub(" ", unicodedata.normalize("NFC", text).lower().replace("’", "'"))
    return " ".join(filter(None, map(_trim, re.split(r"\s+|--|—", text))))


@lru_cache(maxsize=1 << 16)
def _trim(word: str) -> str:
    return word.strip("".join(letter for letter in word if unicodedata.category(letter)[0] == "P"))


@lru_cache(maxsize=1 << 16)
def plain_word(label: str) -> str:
    """An aligner's word without its pronunciation number; empty for silence and noise."""
    word = plain_text(re.sub(r"\(\d+\)$", "", label.strip()))
    return "" if word in _SILENCE else word


@lru_cache(maxsize=1 << 12)
def plain_phone(label: str) -> str:
    """A phone without its stress or Kaldi's position mark; empty for silence and noise.

    Letter case is kept, since it tells phones apart in SAMPA. So are TIMIT's closures and pauses.
    """
    phone = re.sub(r"_[BIES]$", "", label.strip()).lstrip("ˈˌ")
    if phone.lower() in _SILENCE or _MARK.fullmatch(phone.lower()):
        return ""
    return re.sub(r"(?<=^[AEIOU][A-Z])[012]$", "", phone)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def abridged(names: Iterable[object], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    items = [str(name) for name in names]
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
