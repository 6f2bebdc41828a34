"""The files of a corpus while it is being read, and those that could not be."""

import logging
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from manicap.errors import InputError
from manicap.progress import progress
from manicap.speech.audio import AUDIO_SUFFIXES, find_files, open_audio
from manicap.speech.corpus import Utterance
from manicap.speech.text import counted

Value = TypeVar("Value")
logger = logging.getLogger("manicap")


class Folder:
    """One bad file should not cost a whole corpus: it is left out, and `problems` says why."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.problems: list[str] = []
        self.durations: dict[Path, float] = {}

    @cached_property
    def _files(self) -> list[Path]:
        return find_files(self.root)

    def files(self, *endings: str) -> list[Path]:
        """The files whose names have one of these lower-case endings, in any letter case."""
        return [path for path in self._files if path.name.lower().endswith(endings)]

    @cached_property
    def audio(self) -> list[Path]:
        """The recordings of speech: Speech Commands keeps noise beside them."""
        return [path for path in self.files(*AUDIO_SUFFIXES) if path.parent.name != "_background_noise_"]

    def read_each(self, read: Callable[[Path], Value], paths: Iterable[Path]) -> list[tuple[Path, Value]]:
        """Each path that `read` accepts, with what it gave."""
        paths = list(paths)
        results = []
        with progress("Reading the corpus", len(paths)) as advance:
            for path in paths:
                try:
                    results.append((path, read(path)))
                except InputError as error:
                    self.problems.append(str(error))
                advance(1)
        return results

    def utterances(self, speakers: dict[Path, str]) -> list[Utterance]:
        """An utterance for each of these audio files that opens, so far without text."""
        durations = dict(self.read_each(_duration, speakers))
        self.durations |= durations
        return [Utterance(self.name_of(path), path, speakers[path], durations[path]) for path in durations]

    def name_of(self, path: Path) -> str:
        inside = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return inside.with_suffix("").as_posix()

    def unknown_speakers(self, paths: Iterable[Path]) -> dict[Path, str]:
        logger.warning(
            f"Nothing in {self.root} says who is speaking, so each recording counts as another speaker. "
            "Name the files SPEAKER_ANYTHING.wav, or list them in a CSV file with a speaker column."
        )
        return {path: self.name_of(path) for path in paths}

    def summary(self, most: int = 10) -> str:
        """The problems, one a line."""
        more = [f"... and {counted(len(self.problems) - most, 'more problem')}."] * (
            len(self.problems) > most
        )
        return "".join(f"\n  {line}" for line in self.problems[:most] + more)


def _duration(path: Path) -> float:
    with open_audio(path) as file:
        return file.frames / file.samplerate
