"""The rows of a manifest, from CSV or JSON. Every cell is text, and nothing in it is ever run."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from manicap.speech.audio import AUDIO_SUFFIXES
from manicap.speech.files import read_text, split_rows, unreadable

JSON_SUFFIXES = (".json", ".jsonl")
SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES)
#: What a column is for, and the letters of each name that it goes by.
_ROLES = {
    "audio": "audio audiofilepath file path wav filename filepath audiopath audiofile wavfilename wavpath",
    "speaker": "speaker speakerid spkid spk clientid talker",
    "word": "word label class keyword",
    "text": "text transcript transcription sentence texttn wrd words",
    "channel": "channel",
}
_AUDIO_NAME = re.compile(rf"\w({'|'.join(map(re.escape, AUDIO_SUFFIXES))})\b", re.IGNORECASE)
_NOT_BLANK = re.compile(r"\S")

Row = dict[str, str]


@dataclass(frozen=True)
class Table:
    """`rows` are keyed by their place, such as "line 3". `roles` gives the column that has each role."""

    path: Path
    header: list[str]
    roles: dict[str, str]
    rows: dict[str, Row]

    def cell(self, row: Row, role: str) -> str:
        """The row's text in the column of that role; empty if there is none."""
        return row.get(self.roles[role], "") if role in self.roles else ""


def read_table(path: Path) -> Table:
    """A file that lists no audio gives a table without rows."""
    read = _json_rows if path.suffix.lower() in JSON_SUFFIXES else _delimited_rows
    rows = read(path, read_text(path))
    header = list(dict.fromkeys(name for row in rows.values() for name in row))
    roles = _find_roles(header)
    return Table(
        path, header, roles, {at: row for at, row in rows.items() if row.get(roles.get("audio", ""))}
    )


def is_manifest(path: Path) -> bool:
    """Whether a text file lists audio files, under a header that says so."""
    table = read_table(path)
    return any(table.cell(row, "audio").lower().endswith(AUDIO_SUFFIXES) for row in table.rows.values())


@cache
def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))


def _find_roles(header: list[str]) -> dict[str, str]:
    by_letters = {_letters(name): name for name in reversed(header)}
    return {
        role: by_letters[spelling]
        for role, spellings in _ROLES.items()
        for spelling in reversed(spellings.split())
        if spelling in by_letters
    }


def _delimited_rows(path: Path, text: str) -> dict[str, Row]:
    for delimiter in ",;\t|":
        lines = split_rows(text, delimiter)
        for index, (_, header) in enumerate(lines[:20]):
            # A title above the header may hold the word "audio", but hardly two names of columns.
            roles = _find_roles(header)
            if "audio" in roles and (index == 0 or len(roles) > 1 or _lists_audio(lines[index + 1 :][:1])):
                body = lines[index + 1 :]
                _check_rows(path, body, len(header), text.endswith("\n"))
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise unreadable(path, f"it has two columns named {twice[0]!r}. Rename one")
                return {
                    f"line {number}": {
                        name: cells[place] if place < len(cells) else ""
                        for place, name in enumerate(header)
                        if name
                    }
                    for number, cells in body
                    if cells != header
                }
    return {}


def _lists_audio(lines: list[tuple[int, list[str]]]) -> bool:
    return any(cell.lower().endswith(AUDIO_SUFFIXES) for _, cells in lines for cell in cells)


def _check_rows(path: Path, lines: list[tuple[int, list[str]]], width: int, ends_a_line: bool) -> None:
    for number, cells in lines:
        if any(cells[width:]):
            raise unreadable(
                path,
                f"line {number} has {len(cells)} cells under {width} column names. "
                "Put text that holds the separator in double quotes",
            )
        if any("\n" in cell and _AUDIO_NAME.search(cell) for cell in cells):
            raise unreadable(path, f"a quotation mark before line {number} is not closed")
    # Rows may leave their last cells out, but only a cut makes the last row alone do so.
    widths = [len(cells) for _, cells in lines if any(cells)]
    if not ends_a_line and len(widths) > 1 and 1 < widths[-1] < width <= min(widths[:-1]):
        raise unreadable(path, f"it is cut short: line {lines[-1][0]} has {widths[-1]} of {width} cells")


def _json_rows(path: Path, text: str) -> dict[str, Row]:
    """From one JSON value, or from several in a row, as JSON lines are."""
    if not _AUDIO_NAME.search(text):
        return {}
    # Numbers stay as they were written, like the cells of a CSV file.
    decoder, position = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str), 0
    rows: list[Row] = []
    try:
        while start := _NOT_BLANK.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            rows += _entries(value)
    except (ValueError, RecursionError) as error:
        raise unreadable(path, f"it is not JSON, or is cut short ({error})") from error
    return {f"entry {number}": row for number, row in enumerate(rows, 1)}


def _entries(value: Any) -> Iterator[Row]:
    """The objects that name an audio file, however they are nested: in a list, or under their IDs."""
    if isinstance(value, list):
        for item in value:
            yield from _entries(item)
    elif isinstance(value, dict):
        audio = value.get(_find_roles(list(value)).get("audio"))
        if isinstance(audio, dict) and "file" in audio:  # SpeechBrain's stretch of a file
            times = {f"{name}_sample": audio[name] for name in ("start", "stop") if name in audio}
            yield _cells(value | {"audio": audio["file"]} | times)
        elif isinstance(audio, str):
            segments = value.get("segments")  # GigaSpeech lists the stretches of each file
            for segment in segments if isinstance(segments, list) else [{}]:
                yield _cells(value | segment if isinstance(segment, dict) else value)
        else:
            yield from _entries(list(value.values()))


def _cells(entry: dict[str, Any]) -> Row:
    return {name: str(value).strip() for name, value in entry.items() if isinstance(value, str | bool)}
