"""A CSV manifest: a row an utterance, with its audio file and any of speaker, word, text, start and end."""

import math
import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from manicap.errors import InputError
from manicap.speech.audio import AUDIO_SUFFIXES
from manicap.speech.corpus import Utterance
from manicap.speech.files import read_text, split_rows, unreadable
from manicap.speech.folder import Folder
from manicap.speech.readers.word_folders import as_word
from manicap.speech.text import plain_text
from manicap.wording import abridged

KIND = "manifest"
SUFFIXES = (".csv", ".tsv")
_COLUMNS = {
    "audio": "audio file path wav filename filepath audiopath audiofile wavfilename",
    "speaker": "speaker speakerid spkid clientid talker",
    "word": "word label class keyword",
    "text": "text transcript transcription sentence",
    "start": "start starttime",
    "end": "end endtime",
}
_AUDIO_NAME = re.compile(rf"\w({'|'.join(map(re.escape, AUDIO_SUFFIXES))})\b", re.IGNORECASE)
Row = dict[str, str]


def recognises(folder: Folder) -> bool:
    return bool(_tables(folder))


def read(folder: Folder) -> list[Utterance]:
    return read_tables(folder, _tables(folder))


def _tables(folder: Folder) -> list[Path]:
    """The manifests at the top of a folder. Without speakers, a table says less than the layout does."""
    tables = folder.read_each(_read_rows, (p for p in folder.files(*SUFFIXES) if p.parent == folder.root))
    return [path for path, rows in tables if any("speaker" in row for row in rows.values())]


def read_tables(folder: Folder, paths: list[Path]) -> list[Utterance]:
    rows = {f"{path}, line {line}": row for path in paths for line, row in _read_rows(path).items()}
    if not rows:
        raise InputError(
            f"{abridged(paths)} lists no audio. A manifest needs a header with a column named "
            "audio, file or path, and below it a row for each recording."
        )
    files = {place: _audio_path(folder.root, row["audio"]) for place, row in rows.items()}
    named = all("speaker" in row for row in rows.values())
    speakers = dict.fromkeys(files.values(), "") if named else folder.unknown_speakers(files.values())
    recordings = {utterance.audio: utterance for utterance in folder.utterances(speakers)}
    utterances = {}
    spellings: dict[str, str] = {}
    for place, row in rows.items():
        if named:
            # "Ann" and "ann" as two speakers would put one voice on both sides of a split.
            row["speaker"] = spellings.setdefault(
                _typed(row["speaker"]).casefold().rstrip("."), row["speaker"]
            )
        if files[place] in recordings:
            try:
                utterance = _utterance(recordings[files[place]], row)
            except InputError as error:
                folder.problems.append(f"Cannot read {place}: {error}.")
            else:
                # Tables often overlap (all.csv beside train.csv), and a clip must not count twice.
                utterances[utterance.audio, utterance.id, utterance.speaker] = utterance
    return list(utterances.values())


def _typed(cell: str) -> str:
    """One spelling of accents, and of full-width letters and digits."""
    return unicodedata.normalize("NFKC", cell)


def _audio_path(root: Path, cell: str) -> Path:
    """A file that has been on a Mac may spell its accents otherwise than the manifest does."""
    name = cell.replace("\\", "/")
    spellings = (root / unicodedata.normalize(form, name) for form in ("NFC", "NFD") if not name.isascii())
    return next(filter(os.path.exists, spellings), root / name)


def _utterance(recording: Utterance, row: Row) -> Utterance:
    if row.get("speaker") == "":
        raise InputError("its speaker is blank")
    start, end = _seconds(row, "start", 0.0), _seconds(row, "end", recording.duration)
    if not 0 <= start < min(end, recording.duration) or end > recording.duration + 0.1:
        raise InputError(
            f"{start:g} to {end:g} s is not a stretch of {recording.audio.name}, which lasts "
            f"{recording.duration:.2f} s. Give start and end in seconds"
        )
    utterance = replace(
        recording,
        id=recording.id + (f"@{start:g}" if start else ""),
        speaker=recording.speaker or row["speaker"],
        offset=start,
        duration=min(end, recording.duration) - start,
        text=plain_text(row.get("text", "")),
    )
    word = plain_text(row.get("word", ""))
    # Beside a sentence, "label" is something else, such as an emotion.
    return as_word(utterance, word) if word and utterance.text in ("", word) else utterance


def _seconds(row: Row, column: str, default: float) -> float:
    try:
        value = float(_typed(row[column]).replace(",", ".")) if row.get(column) else default
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"its {column} is {row[column]!r}, not a number of seconds")
    return value


def is_manifest(path: Path) -> bool:
    """Whether a text file lists audio files, under a header that says so."""
    return any(row["audio"].lower().endswith(AUDIO_SUFFIXES) for row in _read_rows(path).values())


def _read_rows(path: Path) -> dict[int, Row]:
    """The rows by line number, under our names for the columns. None if no line is a manifest's header."""
    text = read_text(path)
    for delimiter in ",;\t|":
        lines = split_rows(text, delimiter)
        for index, (_, header) in enumerate(lines[:20]):
            columns = _find_columns(header)
            if "audio" in columns and (len(columns) > 1 or index == 0):
                rows = lines[index + 1 :]
                _check_rows(path, rows, len(header), text.endswith("\n"))
                return _named(rows, header, columns)
    return {}


def _find_columns(header: list[str]) -> dict[str, int]:
    names = ["".join(filter(str.isalpha, cell.lower())) for cell in header]
    found = {
        ours: [names.index(n) for n in theirs.split() if n in names] for ours, theirs in _COLUMNS.items()
    }
    return {ours: places[0] for ours, places in found.items() if places}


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


def _named(lines: list[tuple[int, list[str]]], header: list[str], columns: dict[str, int]) -> dict[int, Row]:
    rows = {}
    for number, cells in lines:
        row = {name: cells[place] if place < len(cells) else "" for name, place in columns.items()}
        if row["audio"] and cells != header:
            rows[number] = row
    return rows
