"""LibriSpeech: SPEAKER-CHAPTER-NUMBER.flac, with one transcript file a chapter."""

from manicap.speech.corpus import Utterance
from manicap.speech.files import read_some_lines
from manicap.speech.folder import Folder
from manicap.speech.text import plain_text

KIND = "LibriSpeech"


def recognises(folder: Folder) -> bool:
    return bool(folder.files(".trans.txt") and folder.audio)


def read(folder: Folder) -> list[Utterance]:
    texts = {}
    for _, lines in folder.read_each(read_some_lines, folder.files(".trans.txt")):
        for _, line in lines:
            name, *words = line.split(maxsplit=1)
            texts[name] = plain_text(" ".join(words))
    # People convert the FLAC files in place, which must not double the corpus.
    audio = {path.stem: path for path in reversed(folder.audio)}
    speakers = {audio[name]: name.split("-")[0] for name in sorted(audio)}
    return folder.utterances(speakers, {path: texts.get(name, "") for name, path in audio.items()})
