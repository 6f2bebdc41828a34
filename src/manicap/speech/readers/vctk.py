"""VCTK: p225/p225_001_mic1.flac, with the transcripts in txt/ and the speakers in speaker-info.txt."""

import re
from dataclasses import replace

from manicap.speech.annotations.labels import read_transcript
from manicap.speech.corpus import Utterance
from manicap.speech.files import read_lines
from manicap.speech.folder import Folder

KIND = "VCTK"
_TAKE = re.compile(r"(?P<take>(?P<speaker>[ps]\d+)_\d{3})(_mic[12])?", re.IGNORECASE)


def recognises(folder: Folder) -> bool:
    return bool(folder.audio) and all(_TAKE.fullmatch(path.stem) for path in folder.audio)


def read(folder: Folder) -> list[Utterance]:
    # Two microphones recorded each take, which must count once. The first one's file is kept.
    matches = {path: match for path in folder.audio if (match := _TAKE.fullmatch(path.stem))}
    audio = {matches[path]["take"]: path for path in reversed(folder.audio)}
    transcripts = {audio[path.stem]: path for path in folder.files(".txt") if path.stem in audio}
    texts = dict(folder.read_each(lambda path: read_transcript(transcripts[path]), transcripts))
    speakers = {path: matches[path]["speaker"] for path in sorted(audio.values())}
    columns = _speaker_columns(folder)
    return [
        replace(utterance, columns=columns.get(utterance.speaker.removeprefix("p"), {}))
        for utterance in folder.utterances(speakers, texts)
    ]


def _speaker_columns(folder: Folder) -> dict[str, dict[str, str]]:
    """By each speaker's ID without its "p", which the first release of the corpus leaves out."""
    tables = folder.read_each(read_lines, folder.files("speaker-info.txt"))
    rows = (line.split() for _, lines in tables for _, line in lines[1:])
    return {
        row[0].removeprefix("p"): dict(zip(("age", "gender", "accent"), row[1:], strict=False))
        for row in rows
    }
