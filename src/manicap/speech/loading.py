"""Recognise a corpus from its folder."""

import logging
from pathlib import Path

from manicap.errors import InputError
from manicap.speech.annotations.attach import attach_annotations
from manicap.speech.audio import AUDIO_SUFFIXES
from manicap.speech.channels import assign_channels
from manicap.speech.corpus import Corpus, Utterance
from manicap.speech.folder import Folder
from manicap.speech.readers import librispeech, manifest, recordings, tables, timit, vctk, word_folders
from manicap.wording import abridged

logger = logging.getLogger("manicap")

# The first that recognises a folder reads it, so the most particular layouts come first.
_READERS = (librispeech, timit, manifest, vctk, word_folders, recordings)
_HOW_TO_LIST = (
    "A manifest is a CSV, TSV or JSON-lines file with a column named audio, path or audio_filepath, and a "
    "row for each recording. lhotse's manifests are not read, and commands in them are never run."
)


def load_corpus(path: str | Path, *, alignments: str | Path | None = None) -> Corpus:
    """Read a corpus of speech, as it was downloaded or as a manifest lists it.

    A file that cannot be read is left out, with a warning that gives the cause.

    Parameters
    ----------
    path : str or Path
        A folder of LibriSpeech, TIMIT, Common Voice, VCTK, Buckeye, a folder per word, or any audio with its
        annotations. Or a manifest in CSV, TSV or JSON.
    alignments : str or Path, optional
        A TextGrid or CTM file, or a folder of them. By default those inside the corpus.

    Returns
    -------
    Corpus

    Examples
    --------
    >>> import soundfile, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("ann_1", "ann_2", "bob_1"):
    ...         soundfile.write(f"{folder}/{name}.wav", np.zeros(16_000), 16_000)
    ...     mc.speech.load_corpus(folder)
    Corpus(recordings, 3 utterances, 2 speakers, 3 s)
    """
    path = _existing(path, "corpus")
    folder = Folder(path if path.is_dir() else path.parent)
    if path.is_file():
        if path.suffix.lower() not in tables.SUFFIXES:
            raise InputError(f"A corpus is a folder or a manifest, but {path} is neither. {_HOW_TO_LIST}")
        if not (table := tables.read_table(path)).rows:
            raise InputError(f"{path} lists no audio. {_HOW_TO_LIST}")
        kind, utterances = manifest.KIND, manifest.read_tables(folder, [table])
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
    return Corpus(path, kind, tuple(assign_channels(utterances, folder.headers)))


def _existing(path: str | Path, role: str) -> Path:
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path of the {role}.")
    return path


def _read_folder(folder: Folder, *, annotated: bool) -> tuple[str, list[Utterance]]:
    for reader in _READERS:
        # Alignments from elsewhere show that the folders are not named after words.
        if not (annotated and reader is word_folders) and reader.recognises(folder):
            utterances = reader.read(folder)
            return reader.KIND, utterances if reader is manifest else manifest.add_columns(folder, utterances)
    held = f", only {abridged((path.name for path in folder.files('')), 3)}" if folder.files("") else ""
    advice = (
        f"A corpus holds files ending in {', '.join(AUDIO_SUFFIXES[:7])} or the like, or a manifest that "
        f"lists them. {_HOW_TO_LIST}"
    )
    raise InputError(f"There is no audio in {folder.root}{held}. {advice}{folder.summary()}")
