"""Any audio, as for the Montreal Forced Aligner: a folder a speaker, annotations of the same name."""

import re
from dataclasses import replace

from manicap.speech.corpus import Utterance
from manicap.speech.folder import Folder
from manicap.speech.text import plain_text, read_lines

KIND = "recordings"


def recognises(folder: Folder) -> bool:
    return bool(folder.audio)


def read(folder: Folder) -> list[Utterance]:
    speakers = {path: path.absolute().parent.name for path in folder.audio}
    prefixes = {path: re.split("[_-]", path.stem)[0] for path in folder.audio}
    named = all(prefix != path.stem for path, prefix in prefixes.items())
    # LibriSpeech's SPEAKER/CHAPTER/SPEAKER-... shows that the nearest folder need not be the speaker.
    above = named and all(prefix == path.parent.parent.name for path, prefix in prefixes.items())
    if above or len(set(speakers.values())) == 1:
        speakers = prefixes if named or len(prefixes) == 1 else folder.unknown_speakers(folder.audio)
    stems = {path.with_suffix("") for path in folder.audio}
    transcripts = [path for path in folder.files(".txt") if path.with_suffix("") in stems]
    texts = {
        path.with_suffix(""): plain_text(" ".join(line for _, line in lines))
        for path, lines in folder.read_each(read_lines, transcripts)
    }
    return [replace(u, text=texts.get(u.audio.with_suffix(""), "")) for u in folder.utterances(speakers)]
