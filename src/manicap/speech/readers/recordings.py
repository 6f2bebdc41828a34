"""Any audio, as for the Montreal Forced Aligner: a folder a speaker, annotations of the same name."""

import re

from manicap.speech.annotations.labels import read_transcript
from manicap.speech.corpus import Utterance
from manicap.speech.folder import Folder

KIND = "recordings"
_BUCKEYE = re.compile(r"s\d{4}[ab]")  # speaker, session and half


def recognises(folder: Folder) -> bool:
    return bool(folder.audio)


def read(folder: Folder) -> list[Utterance]:
    speakers = {path: path.absolute().parent.name for path in folder.audio}
    prefixes = {path: re.split("[_-]", path.stem)[0] for path in folder.audio}
    named = all(prefix != path.stem for path, prefix in prefixes.items())
    # LibriSpeech's SPEAKER/CHAPTER/SPEAKER-... shows that the nearest folder need not be the speaker.
    above = named and all(prefix == path.parent.parent.name for path, prefix in prefixes.items())
    if all(_BUCKEYE.fullmatch(path.stem) for path in folder.audio):
        speakers = {path: path.stem[:3] for path in folder.audio}
    elif above or len(set(speakers.values())) == 1:
        speakers = prefixes if named or len(prefixes) == 1 else folder.unknown_speakers(folder.audio)
    transcripts = folder.transcripts
    texts = dict(folder.read_each(lambda audio: read_transcript(transcripts[audio]), transcripts))
    return folder.utterances(speakers, texts)
