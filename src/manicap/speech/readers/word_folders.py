"""Isolated words: WORD/SPEAKER_ANYTHING.wav as in Speech Commands, or DIGIT_SPEAKER_TAKE.wav as in FSDD."""

import re
from dataclasses import replace
from pathlib import Path

from manicap.speech.annotations.attach import ANNOTATION_SUFFIXES
from manicap.speech.corpus import Utterance
from manicap.speech.folder import Folder
from manicap.speech.spans import Spans
from manicap.speech.text import plain_text

KIND = "isolated words"
_DIGIT_FILE = re.compile(r"(\d)_([^_]+)_\d+")
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def recognises(folder: Folder) -> bool:
    if folder.files(*ANNOTATION_SUFFIXES) or folder.transcripts:
        return False
    return _are_digits(folder.audio) or (
        len({path.parent.name for path in folder.audio}) > 1 and not _are_speakers(folder.audio)
    )


def read(folder: Folder) -> list[Utterance]:
    if _are_digits(folder.audio):
        words = {path: _DIGITS[int(path.stem[0])] for path in folder.audio}
        speakers = {path: path.stem.split("_")[1] for path in folder.audio}
    else:
        words = {path: plain_text(path.parent.name) or path.parent.name for path in folder.audio}
        speakers = {path: _speaker(path) for path in folder.audio}
        if not all(speakers.values()):
            speakers = folder.unknown_speakers(folder.audio)
    return [as_word(utterance, words[utterance.audio]) for utterance in folder.utterances(speakers)]


def as_word(utterance: Utterance, word: str) -> Utterance:
    """The utterance as one word that fills it."""
    return replace(utterance, text=word, words=Spans([word], [0.0, utterance.duration]))


def _are_digits(paths: list[Path]) -> bool:
    matches = [_DIGIT_FILE.fullmatch(path.stem) for path in paths]
    # WORD/SPEAKER_TAKE_1.wav looks the same where speakers are numbered from 0 to 9.
    return bool(paths) and all(
        match and (path.parent == paths[0].parent or path.parent.name in match.groups())
        for match, path in zip(matches, paths, strict=True)
    )


def _are_speakers(paths: list[Path]) -> bool:
    """Whether the folders have names such as 1089 or p225, which no vocabulary has throughout."""
    return all(re.fullmatch(r"[A-Za-z_-]*\d{2,}", path.parent.name) for path in paths)


def _speaker(path: Path) -> str:
    """What comes before the first underscore, after the word if the name begins with that."""
    name = re.sub(rf"^{re.escape(path.parent.name)}_", "", path.stem, flags=re.IGNORECASE)
    speaker, underscore, _ = name.partition("_")
    return speaker if underscore else ""
