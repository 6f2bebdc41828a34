"""Which recording an annotation file is named after."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from manicap.speech.audio import AUDIO_SUFFIXES

_TIER = re.compile(r"[_.-](words?|phones?)$", re.IGNORECASE)


class RecordingIndex:
    """Recordings by the ends of their paths, since a name such as SA1 may recur in every folder."""

    def __init__(self, recordings: Iterable[Path]) -> None:
        self._endings = cache(_endings)
        self._by_ending: dict[str, dict[str, list[Path]]] = defaultdict(dict)
        for recording in recordings:
            name = _folded(recording.stem)
            # VCTK's alignments are named after the take, whichever microphone recorded it.
            for alias in {name, name.removesuffix("_mic1").removesuffix("_mic2")}:
                for ending in self._endings(recording.parts[:-1]):
                    self._by_ending[ending].setdefault(alias, []).append(recording)

    def find(self, file: Path, name: str) -> tuple[int, list[Path]]:
        """How closely the path of `name` beside `file` ends like a recording's, and the closest ones."""
        *folders, name = name.split("/")
        stem, dot, suffix = name.rpartition(".")
        # NAME.wav.TextGrid and NAME_words.TextGrid both belong to NAME.wav.
        name = _folded(stem if dot + suffix.lower() in AUDIO_SUFFIXES else name)
        name = name if name in self._by_ending[""] else _TIER.sub("", name)
        for ending in self._endings((*file.parts[:-1], *folders)):
            if found := self._by_ending[ending].get(name):
                return len(ending), found
        return 0, []


def _endings(folder: tuple[str, ...]) -> list[str]:
    """The folder's whole path, then each shorter end of it, down to nothing."""
    parts = Path(*folder).absolute().parts
    return [_folded("/".join(parts[skipped:])) for skipped in range(len(parts) + 1)]


def _folded(name: str) -> str:
    """macOS writes an accent apart from its letter, and other systems with it."""
    return unicodedata.normalize("NFC", name).lower()
