"""LibriSpeech: SPEAKER-CHAPTER-NUMBER.flac, with one transcript file a chapter."""

from dataclasses import replace

from manicap.speech.corpus import Utterance
from manicap.speech.folder import Folder
from manicap.speech.text import plain_text, read_lines

KIND = "LibriSpeech"


def recognises(folder: Folder) -> bool:
    return bool(folder.files(".trans.txt") and folder.audio)


def read(folder: Folder) -> list[Utterance]:
    texts = {}
    for _, lines in folder.read_each(read_lines, folder.files(".trans.txt")):
        for _, line in lines:
            name, *words = line.split()
            texts[name] = plain_text(" ".join(words))
    # People convert the FLAC files in place, which must not double the corpus.
    audio = {path.stem: path for path in reversed(folder.audio)}
    utterances = folder.utterances({audio[name]: name.split("-")[0] for name in sorted(audio)})
    return [replace(utterance, text=texts.get(utterance.audio.stem, "")) for utterance in utterances]
