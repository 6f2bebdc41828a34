"""A manifest: a row for each utterance, with its audio file and any other columns."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from manicap.errors import InputError
from manicap.speech.channels import channel_indices
from manicap.speech.corpus import Utterance
from manicap.speech.files import unreadable
from manicap.speech.folder import Folder
from manicap.speech.readers.tables import SUFFIXES, Row, Table, read_table
from manicap.speech.readers.times import HOW_TO_NAME_UNITS, TimeColumns, find_time_columns
from manicap.speech.readers.word_folders import as_word
from manicap.speech.text import plain_label, plain_name, plain_text
from manicap.wording import abridged

KIND = "manifest"
_OVERRUN = 0.1  # seconds by which a row may outlast its file
_NO_VALUE = {"", "n/a", "nan"}
_ROW_NUMBERS = {"id", "index", "unnamed_0"}
_PLACEHOLDER = re.compile(r"^(\{\w+\}|\$data_\w+)/")  # SpeechBrain's stand-in for the corpus's folder


def recognises(folder: Folder) -> bool:
    return bool(_manifests(folder))


def read(folder: Folder) -> list[Utterance]:
    return read_tables(folder, _manifests(folder))


def _tables(folder: Folder) -> list[Table]:
    """The tables at the top of a folder that list audio."""
    if folder.tables is None:
        # Common Voice keeps a folder for each language, and its other tables list rejected clips too.
        paths = [path for path in folder.files("validated.tsv") if path.name == "validated.tsv"]
        paths = paths or [path for path in folder.files(*SUFFIXES) if path.parent == folder.root]
        folder.tables = [table for _, table in folder.read_each(read_table, paths) if table.rows]
    return folder.tables


def _manifests(folder: Folder) -> list[Table]:
    """A table without speakers or times says less than the layout does, so it only adds its columns."""
    tables = _tables(folder)
    with_speakers = [table for table in tables if "speaker" in table.roles]
    return with_speakers or [table for table in tables if find_time_columns(table).start or not folder.audio]


def add_columns(folder: Folder, utterances: list[Utterance]) -> list[Utterance]:
    """Utterances that a layout gave, with what the folder's tables say about their whole files."""
    tables = [table for table in _tables(folder) if not find_time_columns(table).start]
    recordings = {utterance.audio: utterance for utterance in utterances}
    spellings = _Spellings()
    described = defaultdict(list)
    for table in tables:
        for place, row in table.rows.items():
            if utterance := recordings.get(_audio_path(table, row)):
                text = plain_text(table.cell(row, "text")) or utterance.text
                columns = spellings.columns(table, row, TimeColumns()) | utterance.columns
                described[utterance.audio].append(
                    (f"{table.path}, {place}", replace(utterance, text=text, columns=columns))
                )
    agreed = {path: _agreed(rows, folder) for path, rows in described.items()}
    return [agreed.get(utterance.audio) or utterance for utterance in utterances]


def read_tables(folder: Folder, tables: list[Table]) -> list[Utterance]:
    files = [[_audio_path(table, row) for row in table.rows.values()] for table in tables]
    paths = [path for listed in files for path in listed]
    named = all("speaker" in table.roles for table in tables)
    speakers = dict.fromkeys(paths, "") if named else folder.unknown_speakers(paths)
    recordings = {utterance.audio: utterance for utterance in folder.utterances(speakers)}
    spellings = _Spellings()
    by_stretch = defaultdict(list)
    for table, listed in zip(tables, files, strict=True):
        for place, each in _read_rows(table, [recordings.get(path) for path in listed], spellings, folder):
            by_stretch[each.source, each.speaker].append((place, each))
    return [utterance for rows in by_stretch.values() if (utterance := _agreed(rows, folder))]


class _Spellings:
    """The first spelling of each value: "Ann" and "ann" as two speakers would split one voice in two."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], str] = {}

    def of(self, column: str, cell: str) -> str:
        folded = " ".join(unicodedata.normalize("NFKC", cell).casefold().rstrip(".").split())
        return "" if folded in _NO_VALUE else self._first.setdefault((column, folded), plain_label(cell))

    def columns(self, table: Table, row: Row, times: TimeColumns) -> dict[str, str]:
        """The cells that may be labels, by the plain names of their columns."""
        others = {*times.names, table.roles["audio"], table.roles.get("speaker")}
        cells = ((plain_name(name), cell) for name, cell in row.items() if name not in others)
        return {
            name: label for name, cell in cells if name not in _ROW_NUMBERS and (label := self.of(name, cell))
        }


def _read_rows(
    table: Table, recordings: list[Utterance | None], spellings: _Spellings, folder: Folder
) -> list[tuple[str, Utterance]]:
    """Each row's place and utterance. `recordings` has each row's whole file, or None if it did not open."""
    times = find_time_columns(table)
    channels = channel_indices(table.cell(row, "channel") for row in table.rows.values())
    found, n_timed, n_overlong = [], 0, 0
    for (place, row), recording in zip(table.rows.items(), recordings, strict=True):
        if recording is None:
            continue
        header = folder.headers[recording.audio]
        try:
            start, end = times.stretch(row, header.rate, header.duration)
            n_timed += (start, end) != (0, header.duration)
            n_overlong += max(start, end) > header.duration + _OVERRUN
            utterance = _stretch_of(recording, start, end)
            if "speaker" in table.roles and not table.cell(row, "speaker"):
                raise InputError("its speaker is blank")
            utterance = replace(
                utterance,
                # GigaSpeech gives N/A where it does not know.
                speaker=recording.speaker or spellings.of("", table.cell(row, "speaker")) or recording.id,
                text=plain_text(table.cell(row, "text")),
                columns=spellings.columns(table, row, times),
                channel=header.channel(channels.get(table.cell(row, "channel"))),
            )
        except InputError as error:
            folder.problems.append(f"Cannot read {table.path}, {place}: {error}.")
            continue
        word = plain_text(table.cell(row, "word"))
        # Beside a sentence, "label" is something else, such as an emotion.
        is_word = word and utterance.text in ("", word)
        found.append((f"{table.path}, {place}", as_word(utterance, word) if is_word else utterance))
    if n_overlong and 2 * n_overlong >= n_timed:
        raise unreadable(
            table.path,
            f"by its {' and '.join(times.names)}, {n_overlong:,} of {n_timed:,} rows would outlast their "
            f"audio. Are these milliseconds or samples? {HOW_TO_NAME_UNITS}",
        )
    return found


def _stretch_of(recording: Utterance, start: float, end: float) -> Utterance:
    if not 0 <= start < min(end, recording.duration) or end > recording.duration + _OVERRUN:
        raise InputError(
            f"{start:g} to {end:g} s is not a stretch of {recording.audio.name}, which lasts "
            f"{recording.duration:.2f} s"
        )
    name = recording.id + (f"@{start:g}" if start else "")
    return replace(recording, id=name, offset=start, duration=min(end, recording.duration) - start)


def _agreed(rows: list[tuple[str, Utterance]], folder: Folder) -> Utterance | None:
    """One utterance from the rows that name the same stretch, or None if they give it different labels.

    Tables often overlap, as all.csv does with train.csv, and a clip must not count twice.
    """
    (first_place, merged), *others = rows
    for place, other in others:
        differing = [
            name for name, label in other.columns.items() if merged.columns.get(name, label) != label
        ]
        if merged.text and other.text not in ("", merged.text) and not differing:
            differing = ["text"]
        if differing:
            folder.problems.append(
                f"{first_place} and {place} name the same stretch of {merged.audio.name}, but differ in "
                f"{abridged(differing, 4)}. Keep one row, or give each its own times in columns named start "
                "and end."
            )
            return None
        merged = replace(merged if merged.text else other, columns=merged.columns | other.columns)
    return merged


def _audio_path(table: Table, row: Row) -> Path:
    """A path counts from the table's folder, or from `clips` beside it, as in Common Voice."""
    name = _PLACEHOLDER.sub("", table.cell(row, "audio").replace("\\", "/"))
    # A file that has been on a Mac may spell its accents otherwise than the manifest does.
    names = dict.fromkeys([name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))])
    root = table.path.parent
    candidates = (folder / each for folder in (root, root / "clips") for each in names)
    return next(filter(os.path.exists, candidates), root / name)
