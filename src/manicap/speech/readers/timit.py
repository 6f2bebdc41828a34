"""TIMIT: SPEAKER/SENTENCE.WAV, with .WRD and .PHN files whose times count samples."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from manicap.speech.annotations.labels import read_labels
from manicap.speech.annotations.record import check_fit
from manicap.speech.corpus import Utterance
from manicap.speech.folder import Folder
from manicap.speech.spans import NO_SPANS, Spans
from manicap.speech.text import plain_phone, plain_word

KIND = "TIMIT"


def recognises(folder: Folder) -> bool:
    return bool(folder.files(".wrd", ".phn") and folder.audio)


def read(folder: Folder) -> list[Utterance]:
    labels = {(_sentence(path), path.suffix.lower()): path for path in folder.files(".wrd", ".phn")}
    # Some copies hold each recording twice, as SA1.WAV and SA1.WAV.wav.
    audio = {_sentence(path): path for path in reversed(folder.audio)}
    speakers = {path: path.absolute().parent.name for path in sorted(audio.values())}
    utterances = {utterance.audio: utterance for utterance in folder.utterances(speakers)}

    def labelled(path: Path) -> Utterance:
        rate = folder.headers[path].rate

        def tier(suffix: str, plain: Callable[[str], str]) -> Spans:
            if not (label_file := labels.get((_sentence(path), suffix))):
                return NO_SPANS
            spans = read_labels(label_file, rate).tidied(plain)
            check_fit(label_file, spans.end, path, utterances[path].duration)
            return spans

        words, phones = tier(".wrd", plain_word), tier(".phn", plain_phone)
        return replace(utterances[path], text=" ".join(words.labels), words=words, phones=phones)

    return [utterance for _, utterance in folder.read_each(labelled, utterances)]


def _sentence(path: Path) -> tuple[Path, str]:
    return path.parent, path.name.split(".")[0].lower()
