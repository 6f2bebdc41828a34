"""The files of a corpus while it is being read, and those that could not be."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from manicap.errors import InputError
from manicap.progress import progress
from manicap.speech.audio import AUDIO_SUFFIXES, Header, read_header
from manicap.speech.corpus import Utterance
from manicap.speech.files import find_files, unreadable
from manicap.speech.readers.tables import Table
from manicap.wording import counted

Value = TypeVar("Value")
_MOST_SHOWN = 10
_BAR_STEP = 64  # files; moving the bar costs a fifth of reading one
logger = logging.getLogger("manicap")


class Folder:
    """One bad file should not cost a whole corpus: it is left out, and `problems` says why."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.problems: list[str] = []
        self.headers: dict[Path, Header] = {}
        self.tables: list[Table] | None = None  # once they have been read

    def find(self, folder: Path) -> list[Path]:
        return find_files(folder, lambda error: self.problems.append(str(unreadable(error.filename, error))))

    @cached_property
    def _names(self) -> list[tuple[str, Path]]:
        return [(path.name.lower(), path) for path in self.find(self.root)]

    def files(self, *endings: str) -> list[Path]:
        """The files whose names have one of these lower-case endings, in any letter case."""
        return [path for name, path in self._names if name.endswith(endings)]

    @cached_property
    def audio(self) -> list[Path]:
        """The recordings of speech: Speech Commands keeps noise beside them."""
        return [path for path in self.files(*AUDIO_SUFFIXES) if "_background_noise_" not in path.parts[-2:]]

    @cached_property
    def transcripts(self) -> dict[Path, Path]:
        """Each recording's NAME.txt: beside it, or anywhere in the corpus if no other has that name."""
        if not (texts := self.files(".txt")):
            return {}
        beside = {path.with_suffix(""): path for path in texts}
        n_named = Counter(path.stem for path in (*texts, *self.audio))
        elsewhere = {path.stem: path for path in texts if n_named[path.stem] == 2}
        found = {path: beside.get(path.with_suffix("")) or elsewhere.get(path.stem) for path in self.audio}
        return {path: text for path, text in found.items() if text}

    def read_each(self, read: Callable[[Path], Value], paths: Iterable[Path]) -> list[tuple[Path, Value]]:
        """Each path that `read` accepts, with what it gave."""
        paths = list(paths)
        results = []
        with progress("Reading the corpus", len(paths)) as advance:
            for count, path in enumerate(paths, 1):
                try:
                    results.append((path, read(path)))
                except InputError as error:
                    self.problems.append(str(error))
                if count % _BAR_STEP == 0:
                    advance(_BAR_STEP)
        return results

    def utterances(self, speakers: dict[Path, str], texts: Mapping[Path, str] = {}) -> list[Utterance]:
        """An utterance for each of these audio files that opens."""
        headers = self.read_each(read_header, speakers)
        self.headers.update(headers)
        return [
            Utterance(self.name_of(path), path, speakers[path], header.duration, texts.get(path, ""))
            for path, header in headers
        ]

    def name_of(self, path: Path) -> str:
        """Its path within the corpus, without the suffix. relative_to would take longer than opening it."""
        root = self.root.parts
        inside = path.parts[len(root) :] if path.parts[: len(root)] == root else path.parts
        return "/".join((*inside[:-1], path.stem)).replace("//", "/")

    def unknown_speakers(self, paths: Iterable[Path]) -> dict[Path, str]:
        logger.warning(
            f"Nothing in {self.root} says who is speaking, so each recording counts as another speaker. "
            "Name the files SPEAKER_ANYTHING.wav, or list them in a CSV file with a speaker column."
        )
        return {path: self.name_of(path) for path in paths}

    def summary(self) -> str:
        """The problems, one a line."""
        n_more = len(self.problems) - _MOST_SHOWN
        more = [f"... and {counted(n_more, 'more problem')}."] if n_more > 0 else []
        return "".join(f"\n  {line}" for line in self.problems[:_MOST_SHOWN] + more)
