"""A CSV manifest: a row an utterance, with its audio file and any of speaker, word, text, start and end."""

import math
from dataclasses import replace
from pathlib import Path

from manicap.errors import InputError
from manicap.speech.audio import AUDIO_SUFFIXES
from manicap.speech.corpus import Utterance
from manicap.speech.folder import Folder
from manicap.speech.readers.word_folders import as_word
from manicap.speech.text import abridged, plain_text, read_text, split_rows

KIND = "manifest"
SUFFIXES = (".csv", ".tsv")
_COLUMNS = {
    "audio": (
        "audio",
        "file",
        "path",
        "wav",
        "filename",
        "filepath",
        "audiopath",
        "audiofile",
        "wavfilename",
    ),
    "speaker": ("speaker", "speakerid", "spkid", "clientid", "talker"),
    "word": ("word", "label", "class", "keyword"),
    "text": ("text", "transcript", "transcription", "sentence"),
    "start": ("start", "starttime"),
    "end": ("end", "endtime"),
}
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
            f"{', '.join(_COLUMNS['audio'][:2])} or path, and below it a row for each recording."
        )
    files = {place: folder.root / row["audio"].replace("\\", "/") for place, row in rows.items()}
    named = all("speaker" in row for row in rows.values())
    speakers = dict.fromkeys(files.values(), "") if named else folder.unknown_speakers(files.values())
    recordings = {utterance.audio: utterance for utterance in folder.utterances(speakers)}
    utterances = {}
    spellings: dict[str, str] = {}
    for place, row in rows.items():
        if named:
            # "Ann" and "ann" as two speakers would put one voice on both sides of a split.
            row["speaker"] = spellings.setdefault(row["speaker"].casefold(), row["speaker"])
        if files[place] in recordings:
            try:
                utterance = _utterance(recordings[files[place]], row)
            except InputError as error:
                folder.problems.append(f"Cannot read {place}: {error}.")
            else:
                # Tables often overlap (all.csv beside train.csv), and a clip must not count twice.
                utterances[utterance.audio, utterance.id, utterance.speaker] = utterance
    return list(utterances.values())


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
        value = float(row[column].replace(",", ".")) if row.get(column) else default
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
                return _below(path, lines[index + 1 :], header, columns)
    return {}


def _find_columns(header: list[str]) -> dict[str, int]:
    names = ["".join(filter(str.isalpha, cell.lower())) for cell in header]
    found = {ours: [names.index(n) for n in theirs if n in names] for ours, theirs in _COLUMNS.items()}
    return {ours: places[0] for ours, places in found.items() if places}


def _below(
    path: Path, lines: list[tuple[int, list[str]]], header: list[str], columns: dict[str, int]
) -> dict[int, Row]:
    rows = {}
    for number, cells in lines:
        if any(cells[len(header) :]):
            raise InputError(
                f"Cannot read {path}: line {number} has {len(cells)} cells under {len(header)} column names. "
                "Put text that holds the separator in double quotes."
            )
        row = {name: cells[place] if place < len(cells) else "" for name, place in columns.items()}
        if row["audio"] and cells != header:
            rows[number] = row
    return rows
