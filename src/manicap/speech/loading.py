"""Recognise a corpus from its folder."""

import logging
from pathlib import Path

from manicap.errors import InputError
from manicap.speech.annotations.attach import attach_annotations
from manicap.speech.audio import AUDIO_SUFFIXES
from manicap.speech.corpus import Corpus, Utterance
from manicap.speech.folder import Folder
from manicap.speech.readers import librispeech, manifest, recordings, timit, word_folders
from manicap.wording import abridged

logger = logging.getLogger("manicap")

# The first that recognises a folder reads it, so the most particular layouts come first.
_READERS = (librispeech, timit, manifest, word_folders, recordings)
_JSON = (".json", ".jsonl", ".json.gz", ".jsonl.gz")
_NO_JSON = (
    "JSON manifests, such as lhotse's, are not read, and commands in them are never run. Give the folder "
    "that holds the audio, or a CSV manifest with the columns audio, speaker and text."
)


def load_corpus(path: str | Path, *, alignments: str | Path | None = None) -> Corpus:
    """Read LibriSpeech, TIMIT, a folder per word, a CSV manifest, or any audio with its annotations.

    Word and phone times come from the TextGrid and CTM files inside the corpus, or from `alignments`, a
    folder or one such file. A file that cannot be read is left out, with a warning that gives the cause.
    """
    path = _existing(path, "corpus")
    if path.is_file() and not path.name.lower().endswith(manifest.SUFFIXES):
        raise InputError(
            f"A corpus is a folder or a CSV manifest, but {path} is neither. "
            + (_NO_JSON if path.name.lower().endswith(_JSON) else "Give the folder that holds the audio.")
        )
    folder = Folder(path if path.is_dir() else path.parent)
    if path.is_file():
        kind, utterances = manifest.KIND, manifest.read_tables(folder, [path])
    else:
        kind, utterances = _read_folder(folder, annotated=alignments is not None)
    source = None if alignments is None else _existing(alignments, "alignments")
    if utterances:
        # A manifest may lie in a home folder, which is not ours to search.
        utterances = attach_annotations(utterances, folder, source, beside_audio=path.is_file())
    if not utterances:
        raise InputError(f"Nothing in {path} could be read:{folder.summary()}")
    if folder.problems:
        logger.warning(f"Parts of {path} were left out:{folder.summary()}")
    return Corpus(path, kind, tuple(utterances))


def _existing(path: str | Path, role: str) -> Path:
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path of the {role}.")
    return path


def _read_folder(folder: Folder, *, annotated: bool) -> tuple[str, list[Utterance]]:
    for reader in _READERS:
        # Alignments from elsewhere show that the folders are not named after words.
        if not (annotated and reader is word_folders) and reader.recognises(folder):
            return reader.KIND, reader.read(folder)
    held = f", only {abridged((path.name for path in folder.files('')), 3)}" if folder.files("") else ""
    advice = (
        _NO_JSON
        if folder.files(*_JSON)
        else f"A corpus holds files ending in {', '.join(AUDIO_SUFFIXES[:7])} or the like, or a CSV manifest "
        "that lists them with their speakers."
    )
    raise InputError(f"There is no audio in {folder.root}{held}. {advice}{folder.summary()}")
